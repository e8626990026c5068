"""Measures of a train of syllables: oral diadochokinesis."""

from collections.abc import Sequence

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.bursts import voice_onset_s
from speechmotor.features.levels import frames_of, levels
from speechmotor.features.segments import Trial
from speechmotor.features.syllables import peak_levels_db
from speechmotor.features.trains import closure_depth_db
from speechmotor.features.verdicts import Flagged, Values, withheld
from speechmotor.schemas.arrays import F64
from speechmotor.schemas.recording import Interval

FEWEST_SYLLABLES = 6
CLEAR_CLOSURE_DB = 6.0
SILENT_CLOSURE_DB = 20.0
_SHORTEST_VOT_S = 0.005


def ddk_measures(analysis: Analysis, trial: Trial) -> Values:
    bursts_s = np.array([syllable.start_s for syllable in trial.syllables])
    count = len(bursts_s)
    if count < 3 or bursts_s[-1] == bursts_s[0]:
        return {"syllable_count": count}
    # The three syllables of pa-ta-ka differ in length and level, so its unit is the triplet.
    unit = 3 if trial.triplets else 1
    beats_s = bursts_s[::unit]
    intervals_s = np.diff(beats_s)
    values = {"ddk_rate": (count - 1) / (bursts_s[-1] - bursts_s[0])}
    if len(intervals_s) >= 2:
        values["ddk_interval_cv"] = 100 * intervals_s.std(ddof=1) / intervals_s.mean()
    if len(intervals_s) >= 3:
        values["ddk_acceleration"] = -100 * _slope(beats_s[:-1], intervals_s) / intervals_s.mean()
    if (units := count // unit) >= 3:
        peaks_db = peak_levels_db(analysis, trial.syllables)[: units * unit].reshape(units, unit)
        values["ddk_intensity_decay"] = -_slope(beats_s[:units], peaks_db.mean(axis=1))
    doubt = f"only {count} syllables" if count < FEWEST_SYLLABLES else ""
    depth_db = closure_depth_db(analysis, trial.syllables)
    shallow = (
        f"closures are only {depth_db:.0f} dB deep: check the count" if depth_db < CLEAR_CLOSURE_DB else ""
    )
    doubt = doubt or shallow
    return {
        "syllable_count": Flagged(count, shallow),
        **{name: Flagged(value, doubt) for name, value in values.items()},
        "voice_onset_time": _voice_onset_time(analysis, trial.syllables, doubt)
        if depth_db >= SILENT_CLOSURE_DB
        else withheld(f"closures are only {depth_db:.0f} dB deep, so the voice has no clear onset"),
    }


def _slope(time_s: F64, values: F64) -> float:
    centred_s = time_s - time_s.mean()
    return float(centred_s @ values / (centred_s @ centred_s))


def _voice_onset_time(analysis: Analysis, syllables: Sequence[Interval], doubt: str) -> Flagged:
    sound = analysis.shared(levels)
    leads_s = np.zeros(len(syllables))
    for place, syllable in enumerate(syllables):
        following_s = syllables[place + 1].start_s if place + 1 < len(syllables) else syllable.start_s + 0.2
        # A syllable that was marked as a point lasts until the next.
        frames = frames_of(
            syllable if syllable.end_s > syllable.start_s else Interval(syllable[0], following_s)
        )
        if sound.voiced[frames].any():
            leads_s[place] = voice_onset_s(sound, frames) - syllable.start_s
    if np.mean(leads_s > _SHORTEST_VOT_S) < 0.5:
        return withheld("in most syllables, no burst stands apart from the voice")
    return Flagged(1000 * float(np.median(leads_s[leads_s > _SHORTEST_VOT_S])), doubt)
