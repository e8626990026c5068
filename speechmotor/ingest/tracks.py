"""Looking at raw tracks: a channel's samples, where a sensor usually is, and how much it moves."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from speechmotor.schemas.arrays import F32, F64
from speechmotor.schemas.motion import Channel, RawMotion

Floats = TypeVar("Floats", F32, F64)

_SURVEY_SAMPLES = 500


def is_wave(raw: RawMotion) -> bool:
    return raw.source.format.startswith("wave")


def key_of(raw: RawMotion, channel: Channel) -> str | None:
    """The channel as the file spells it. None if it has no valid sample."""
    wanted = str(channel).casefold()
    return next((key for key in raw.positions_mm if key.casefold() == wanted), None)


def live_keys(raw: RawMotion, channels: Iterable[Channel]) -> list[str]:
    return [key for channel in channels if (key := key_of(raw, channel))]


def stacked(raw: RawMotion, channels: Iterable[Channel]) -> F32:
    """Channels x samples x 3, NaN for a dead channel."""
    keys = [key_of(raw, channel) for channel in channels]
    tracks_mm = np.empty((len(keys), len(raw.time_s), 3), np.float32)
    for track_mm, key in zip(tracks_mm, keys, strict=True):
        track_mm[:] = raw.positions_mm[key] if key else np.nan
    return tracks_mm


def survey_step(samples: int) -> int:
    """The stride that leaves enough samples to judge a whole recording by."""
    return -(-samples // _SURVEY_SAMPLES) or 1


def surveyed(raw: RawMotion) -> RawMotion:
    """A few hundred samples, spread evenly."""
    step = survey_step(len(raw.time_s))
    return replace(
        raw,
        time_s=raw.time_s[::step],
        positions_mm={key: track[::step] for key, track in raw.positions_mm.items()},
        quaternions={key: track[::step] for key, track in raw.quaternions.items()},
        rate_hz=raw.rate_hz / step,
    )


def typical(tracks: Floats) -> Floats:
    """The median over the valid samples of ... x samples x axes. NaN where there are none."""
    ordered = np.sort(tracks, axis=-2)  # NaN comes last
    middle = np.count_nonzero(~np.isnan(ordered), axis=-2, keepdims=True) // 2
    return np.take_along_axis(ordered, middle, axis=-2)[..., 0, :]


def length(vectors: F32) -> F32:
    """Along the last axis."""
    lengths: F32 = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return lengths


def scatter_mm(tracks_mm: F32) -> F32:
    """Each track's mean distance from its typical place, which a few wild samples hardly change."""
    distances_mm = length(tracks_mm - typical(tracks_mm)[..., None, :])
    counts = np.count_nonzero(~np.isnan(distances_mm), axis=-1)
    scatter: F32 = np.nansum(distances_mm, axis=-1) / np.where(counts, counts, np.nan)
    return scatter


def six_d_channels(raw: RawMotion) -> list[str]:
    """Those that the sidecar names, or else those that measure roll."""
    if "six_d_channels" in raw.details:
        return [key for key in map(str, raw.details["six_d_channels"]) if key in raw.quaternions]
    return [key for key, turns in raw.quaternions.items() if (np.abs(turns[:, 3]) > 0).any()]
