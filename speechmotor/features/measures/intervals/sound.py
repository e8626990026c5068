"""Pitch, level, formants and voice quality of each interval, from the whole recording's contours."""

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.definitions import VOICED_SHARE
from speechmotor.features.harmonic import harmonics
from speechmotor.features.measures.contours import contours
from speechmotor.features.measures.intervals.columns import Column, Gathered, Spans
from speechmotor.features.measures.octave import (
    HIGHEST_HALVED_HZ,
    WEAK_FIRST_DB,
    leaps_up,
    maybe_doubled,
    outside_range,
)
from speechmotor.features.measures.own_pitch import UNDER_SEMITONES
from speechmotor.features.measures.quality import faults, flaw_faults, quality
from speechmotor.features.measures.resonances import between_harmonics
from speechmotor.features.pitch import pitch
from speechmotor.features.pitch.creak import high_breaks, modal_f0
from speechmotor.features.timebase import FRAME_STEP_S, median
from speechmotor.features.verdicts import Conditions, Fault, judged
from speechmotor.schemas.notes import Note

_FEWEST_VOICED_FRAMES = 3  # fewer may be the edge of a neighbouring vowel
# The clinical measure whose verdicts on the recording's noise, clipping and codec each column shares.
_JUDGED_AS = {
    "voiced_percent": "voiced_percent",
    "f0_median": "f0_median",
    "level_dbfs": "intensity_sd",
    "f1": "f1",
    "f2": "f2",
    "hnr": "hnr",
    "cpps": "cpps",
}
_OF_VOICE = ("f0_median", "f1", "f2", "hnr")
_OF_CYCLES = ("f0_median", "hnr")
_CREAK_SHARE = 0.25  # of an interval's voiced frames. Fewer hardly move its median
_LOW_SEMITONES = 4.0  # under the usual pitch. An accent that is period-doubled lands there without a leap


def sound_columns(analysis: Analysis, spans: Spans) -> dict[str, Column]:
    """`spans` are on the clock of the analysis."""
    found = contours(analysis)
    whole = Gathered(spans, FRAME_STEP_S, len(found["time"]))
    # The first and last quarter of a vowel are transitions.
    quarter_s = (spans.end_s - spans.start_s) / 4
    core = Gathered(
        Spans(spans.start_s + quarter_s, spans.end_s - quarter_s), FRAME_STEP_S, len(found["time"])
    )
    voiced = whole.take(found["f0_hz"] > 0)
    voiced_share, voiced_frames = whole.mean(voiced), whole.total(voiced)
    values = {
        "voiced_percent": 100 * voiced_share,
        "f0_median": whole.median(whole.take(found["f0_hz"])),
        "level_dbfs": 10 * np.log10(whole.mean(10 ** (whole.take(found["level_dbfs"]) / 10))),
        "f1": core.median(core.take(found["f1_hz"])),
        "f2": core.median(core.take(found["f2_hz"])),
        "hnr": whole.mean(whole.take(found["hnr_db"])),
        "cpps": whole.mean(whole.take(found["cpps_db"])),
    }
    track = analysis.shared(pitch)
    modal_hz = modal_f0(track.f0_hz)
    creaky = whole.total(whole.take(track.voiced & np.isnan(modal_hz))) > _CREAK_SHARE * voiced_frames
    is_weak = whole.median(whole.take(analysis.shared(harmonics).h1_h2_db)) < WEAK_FIRST_DB
    creaky |= is_weak & (values["f0_median"] < median(modal_hz) * 2 ** (-_LOW_SEMITONES / 12))
    broken = whole.total(whole.take(high_breaks(modal_hz))) > _CREAK_SHARE * voiced_frames
    frames, leap = slice(0, len(modal_hz)), leaps_up(analysis, 0, modal_hz)
    octave = outside_range(analysis, frames) or maybe_doubled(analysis, frames)
    conditions = Conditions(faults(analysis), flaws=analysis.shared(flaw_faults))
    unusable = analysis.shared(quality).unusable
    columns = {name: Column(each) for name, each in values.items()}
    for name, column in columns.items():
        column.flag_all(Fault(unusable, withholds=True) if unusable else None)
        if name in _OF_VOICE:
            few = voiced_frames < np.minimum(_FEWEST_VOICED_FRAMES, whole.counts)
            column.flag(few | np.isnan(column.values), Note("unvoiced"), withholds=True)
            column.flag(voiced_share < VOICED_SHARE, Note("interval_partly_voiced"))
        if name in _OF_CYCLES:
            column.flag(creaky, Note("interval_creaky")).flag_all(Fault(octave) if octave else None)
            column.flag(broken, Note("interval_leaps")).flag_all(Fault(leap) if leap else None)
        if name in ("f1", "f2"):
            column.flag(
                between_harmonics(values[name], values["f0_median"]), Note("interval_sparse_harmonics")
            )
        column.undefined(Note("interval_silent"))
        verdict = judged(1, _JUDGED_AS[name], 1.0, conditions)
        column.flag_all(Fault(verdict.reason, verdict.value is None) if verdict.reason else None)
    return columns


def may_be_halved(analysis: Analysis) -> bool:
    """Whether the voice is low, and its first harmonic weak, enough to ask its session's other recordings."""
    f0_hz, h1_h2_db = analysis.shared(pitch).f0_hz, analysis.shared(harmonics).h1_h2_db
    return median(f0_hz) < HIGHEST_HALVED_HZ and median(h1_h2_db) < 0


def doubt_under_own_pitch(columns: dict[str, Column], reason: Note) -> None:
    """For the intervals that are as far under the person's pitch as their recording is."""
    is_low = columns["f0_median"].values < reason.values["hz"] * 2 ** (-UNDER_SEMITONES / 12)
    for name in _OF_CYCLES:
        columns[name].flag(is_low, reason)
