"""What the page shows of one recording. The cost of a picture depends on its window alone."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import soundfile

from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import wideband_spectrogram_db
from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch import pitch
from speechmotor.report.html.wording import spelled, unit
from speechmotor.report.numbers import number
from speechmotor.schemas.annotations import SIGNATURE, in_force
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.recording import Recording, is_pitch_range, stated_pitch_range_hz
from speechmotor.schemas.signals import to_unit_range
from speechmotor.store.folder import Store
from speechmotor.study.curation.textgrids import shown_tiers
from speechmotor.study.extraction import Extracted
from speechmotor.study.problems import problems_of

LONGEST_WINDOW_S = 120.0
_RANGE_DB = 60.0  # of the spectrogram, under the window's loudest point

View = dict[str, Any]


def stored(store: Store, entry: Entry) -> View:
    """All that is known without a look at the signals."""
    with store.open(entry.label.visit, check_seal=False) as session:
        now = session.annotated(entry.label.key)
    return {
        "seconds": entry.end_s,
        "longest_window_s": LONGEST_WINDOW_S,
        "text": entry.label.text,
        "has_sound": bool(entry.audio),
        "sensors": entry.motion.sensors if entry.motion else (),
        "tiers": {name: tier for name, tier in now.tiers.items() if not is_pitch_range(name)},
        "origins": now.origins,
        "pitch_range": stated_pitch_range_hz(now.tiers),
        "revision": now.revision,
        "is_reviewed": now.is_reviewed,
        "edits": [(edit.time, list(edit.tiers)) for edit in in_force(now.edits).values()],
        "exclusions": [(one.place, one) for one in entry.exclusions if one.scope != "span"],
    }


def measured(store: Store, found: Extracted, settings: FeatureSettings) -> View:
    """The measures with their verdicts, and the tiers that were detected."""
    with store.open(found.entry.label.visit) as session:
        left_out = None if found.refusal else found.assessment.left_out
        tiers, revision = shown_tiers(session, found.entry, settings, left_out)
    view = {
        "revision": revision,
        "tiers": {
            name: tier for name, tier in tiers.items() if not is_pitch_range(name) and name != SIGNATURE
        },
    }
    if found.refusal:
        return view | {"problems": [found.refusal], "measures": []}
    return view | {
        "problems": [problem.finding for problem in problems_of(found.entry, found.assessment.quality)],
        "measures": [
            (
                each.trial,
                each.measure,
                f"{spelled(each.measure)} ({unit(each.unit)})",
                number(each.value),
                each.verdict,
                each.reason,
            )
            for _, part in found.assessment.numbered(found.entry.label.task)
            for each in part.measures
        ],
    }


def picture(store: Store, entry: Entry, start_s: float, end_s: float, steps: int) -> View:
    """Waveform, spectrogram, pitch and sensor tracks, in at most `steps` columns."""
    window, range_hz = _window(store, entry, start_s, end_s)
    view: View = {"start_s": start_s, "end_s": end_s, "sound": None, "sensors": None}
    if window.audio and len(window.audio.samples) > 1:
        analysis = Analysis(window, FeatureSettings(pitch_range_hz=range_hz))
        level_db = wideband_spectrogram_db(analysis.signal, steps)
        darkness = np.nan_to_num(np.clip(1 + (level_db) / _RANGE_DB, 0, 1))
        view["sound"] = {
            "seconds": window.audio.seconds,
            "outline": _outline(to_unit_range(window.audio.samples[:]), steps),
            "spectrogram": (255 * darkness.T[::-1]).astype(np.uint8).tobytes(),
            "bands": level_db.shape[1],
            "f0_hz": np.round(analysis.shared(pitch).f0_hz.astype(float), 1).tolist(),
        }
    if (motion := window.motion) and motion.samples:
        direction, across = ("forward", 2) if "z" in motion.axes else ("left", 0)
        view["sensors"] = {
            "direction": direction,
            "start_s": motion.start_s,
            "seconds": motion.seconds,
            "tracks": {
                name: [_outline(track[:, axis], steps) for axis in (1, across)]
                for name, track in motion.positions_mm.items()
            },
        }
    return view


def sound(store: Store, entry: Entry, start_s: float, end_s: float) -> bytes:
    """A span as a WAV file."""
    audio, file = _window(store, replace(entry, motion=None), start_s, end_s)[0].audio, io.BytesIO()
    samples = to_unit_range(audio.samples[:]).clip(-1, 1) if audio else np.zeros(0)
    soundfile.write(file, samples, audio.rate_hz if audio else ANALYSIS_RATE_HZ, "PCM_16", format="WAV")
    return file.getvalue()


def _window(
    store: Store, entry: Entry, start_s: float, end_s: float
) -> tuple[Recording, tuple[float, float] | None]:
    # The seal covers the whole file, and is checked when the recording is measured.
    with store.open(entry.label.visit, check_seal=False) as session:
        tiers = session.annotated(entry.label.key).tiers
        return session.window(entry, start_s, min(end_s, start_s + LONGEST_WINDOW_S)), stated_pitch_range_hz(
            tiers
        )


def _outline(values: F32, steps: int) -> list[list[float]]:
    """The lowest and the highest value in each column. A gap is NaN, which JSON gives as null."""
    starts = np.unique(np.arange(steps) * len(values) // steps)
    return [np.round(ends.reduceat(values, starts).astype(float), 5).tolist() for ends in (np.fmin, np.fmax)]
