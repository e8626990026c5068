"""mview: a MATLAB struct array of named signals, with the sound and its labels among them."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from speechmotor.ingest.audio import audio_from_samples
from speechmotor.ingest.channels import MAX_COORDINATE_MM, listed, mask_unmeasured, require_within_limits
from speechmotor.ingest.mat_file import read_mat
from speechmotor.ingest.source import source_of
from speechmotor.schemas.audio import Audio
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.motion import RawMotion
from speechmotor.schemas.recording import Annotations, Interval

Struct = dict[str, Any]

_logger = logging.getLogger(__name__)


def read_mview(path: Path, channel: int | None) -> tuple[RawMotion, Audio | None, Annotations | None]:
    """The sensors by their names, the sound, and its words and phones."""
    signals = _signals(path)
    source = source_of(path, "mview")
    sound = next((signal for name, signal in signals.items() if name.upper() == "AUDIO"), None)
    sensors = {
        name: signal
        for name, signal in signals.items()
        if signal is not sound and signal["SIGNAL"].ndim == 2 and signal["SIGNAL"].shape[1] >= 3
    }
    if not sensors:
        raise InputError(
            f"{path}: none of its signals ({listed(signals)}) has columns for x, y and z. "
            "Pass an articulograph's recording in three dimensions."
        )
    [(rate_hz, _)] = Counter(float(signal["SRATE"]) for signal in sensors.values()).most_common(1)
    if others := [name for name, signal in sensors.items() if signal["SRATE"] != rate_hz]:
        _logger.warning(
            "%s: left out %s, whose rate is not the others' %g Hz.", path, listed(others), rate_hz
        )
    tracks = {name: signal["SIGNAL"][:, :3] for name, signal in sensors.items() if name not in others}
    samples = max(map(len, tracks.values()), default=0)
    require_within_limits(path, channels=len(tracks), samples=samples * len(tracks), rate_hz=rate_hz)
    require_within_limits(path, seconds=samples / rate_hz)
    positions_mm = {}
    for name, track in tracks.items():
        padded = np.full((samples, 3), np.nan, np.float32)
        with np.errstate(invalid="ignore"):
            padded[: len(track)] = track.astype(np.float64).clip(-MAX_COORDINATE_MM, MAX_COORDINATE_MM)
        mask_unmeasured(padded)
        if not np.isnan(padded).all():
            positions_mm[name] = padded
    details = {"channels": len(tracks), "usually_corrected": True}
    raw = RawMotion(np.arange(samples) / rate_hz, positions_mm, {}, rate_hz, source, details)
    if sound is None:
        return raw, None, None
    tiers = {tier: _intervals(sound.get(tier.upper())) for tier in ("words", "phones")}
    audio = audio_from_samples(sound["SIGNAL"], float(sound["SRATE"]), source, channel=channel)
    return raw, audio, {tier: intervals for tier, intervals in tiers.items() if intervals} or None


def _signals(path: Path) -> dict[str, Struct]:
    """The elements that have a name, a rate and samples, by name."""
    arrays = [[item for item in _structs(value) if _is_signal(item)] for value in read_mat(path).values()]
    recordings = [array for array in arrays if array]
    if len(recordings) != 1:
        raise InputError(
            f"{path}: it holds {len(recordings)} struct arrays with NAME, SRATE and SIGNAL, where an mview "
            "file has one. Save each recording in a file of its own."
        )
    names = [signal["NAME"].strip() for signal in recordings[0]]
    if len({name.casefold() for name in names}) < len(names):
        raise InputError(f"{path}: two of its signals have the same name: {listed(names)}. Rename one.")
    return dict(zip(names, recordings[0], strict=True))


def _structs(value: object) -> list[Struct]:
    """scipy gives a struct array as a list, or as a dict where it has one element."""
    items = value if isinstance(value, list) else [value]
    return [{key.upper(): field for key, field in item.items()} for item in items if isinstance(item, dict)]


def _is_signal(item: Struct) -> bool:
    named = isinstance(item.get("NAME"), str) and isinstance(item.get("SRATE"), int | float)
    return named and _is_numeric(item.get("SIGNAL"))


def _is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.size > 0


def _intervals(labels: object) -> tuple[Interval, ...]:
    """Each label has its text in LABEL, and its start and end in OFFS."""
    intervals = (
        Interval(float(item["OFFS"][0]), float(item["OFFS"][1]), item["LABEL"])
        for item in _structs(labels)
        if isinstance(item.get("LABEL"), str) and _is_numeric(item.get("OFFS")) and item["OFFS"].shape == (2,)
    )
    return tuple(sorted(item for item in intervals if 0 <= item.start_s <= item.end_s < np.inf))
