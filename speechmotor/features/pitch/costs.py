"""What it costs the pitch tracker to take each candidate, or none.

A candidate costs 1 - NCCF, and every other cost is on that scale. No cost depends on the gain.
Pitch is counted in octaves above the floor of 50 Hz.
"""

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.features.pitch.candidates import TINY_POWER, Candidates
from speechmotor.schemas.arrays import F32, Mask

BARRED = np.float32(1e3)  # a cost that no path pays

_OCTAVE_BONUS = 0.025  # of the NCCF, an octave: twice the period repeats as well as the period does
_IMBALANCE_COST = 0.7  # the ringing after a vowel is periodic too, but it decays
_DEEP_OCTAVE, _DEEP_COST = 0.7, 2.5  # under 80 Hz, a candidate with a rival is likely a doubled period
_SHRILL_OCTAVE, _SHRILL_COST = 3.0, 0.5  # over 400 Hz, a weak candidate is likely a formant
_SUBHARMONIC_COST = 0.6
_TIE, _TIE_COST = 0.03, 3.0  # a rival this near to the candidate's NCCF shows a multiple of the period

_UNVOICED_COST = 0.55
_QUIET_DB = 12.0  # under the loudest voice; from here down, voicing needs a higher NCCF
_QUIET_COST = 0.015  # a decibel

_NEARBY_FRAMES = 200  # voiced ones, to each side
_USUAL_OCTAVES = 0.55  # to each side of the median nearby
_HIGH_COST, _LOW_COST = 0.45, 1.5  # an octave beyond that, for at most half an octave
_UNDER_RANGE_COST = 0.25  # of a candidate under a range that the user stated
_CLEAR, _DOUBT = 0.9, 0.07  # a frame's best NCCF is trusted from here; this much less pays in full

_MAINS_HZ = np.array([50, 60, 100, 120, 150, 180, 200, 240, 250, 300], np.float32)
_HUM_UNDER_DB = 20.0  # the loudest voice, at least
_HUM_SPREAD_DB = 6.0
_HUM_FRAMES = 5


@kernel
def candidate_costs(octave: F32, peak: F32, imbalance: F32, rival: F32) -> F32:
    """Frames x candidates: the cost of each, judged by its own frame alone."""
    cost = np.empty_like(peak)
    for frame in range(len(peak)):
        for place in range(peak.shape[1]):
            above, own, other = octave[frame, place], peak[frame, place], rival[frame, place]
            cost[frame, place] = (
                1
                - own * (1 + _OCTAVE_BONUS * (above - 2))
                + _IMBALANCE_COST * imbalance[frame, place]
                + _DEEP_COST * min(max(_DEEP_OCTAVE - above, 0.0), 0.25) * other
                + _TIE_COST * min(max(other - own + _TIE, 0.0), _TIE) * other
                + _SHRILL_COST * max(above - _SHRILL_OCTAVE, 0.0) * (1 - own)
            )
    return cost


def subharmonic_costs(found: Candidates) -> F32:
    """Against a candidate whose rival falls short of 1 by less than about three times as much as it does."""
    cost: F32 = _SUBHARMONIC_COST * found.rival * np.maximum(found.rival - found.peak * found.peak**2, 0)
    return cost


@kernel
def range_costs(octave: F32, peak: F32, rival: F32, best_peak: F32, usual: F32) -> F32:
    """Against doubtful candidates far from the speaker's usual octave, as an earlier track shows it.

    A clear high candidate and a low one with no rival pay nothing, so a leap or a second voice is followed.
    """
    cost = np.empty_like(peak)
    for frame in range(len(peak)):
        for place in range(peak.shape[1]):
            departure = octave[frame, place] - usual[frame]
            doubt = min((max(best_peak[frame], _CLEAR) - peak[frame, place]) / _DOUBT, 1.0)
            rate = _HIGH_COST * doubt if departure > 0 else _LOW_COST * rival[frame, place]
            cost[frame, place] = rate * min(max(abs(departure) - _USUAL_OCTAVES, 0.0), 0.5)
    return cost


def usual_octave(tracked: F32) -> F32:
    return _nearby_median(tracked, _NEARBY_FRAMES)


def stated_range_costs(f0_hz: F32, range_hz: tuple[float, float]) -> F32:
    """Against candidates outside the user's range. One in the octave under it may yet prove a subharmonic."""
    low_hz, high_hz = range_hz
    outside = np.where((f0_hz > high_hz) | (2 * f0_hz < low_hz), BARRED, np.float32(_UNDER_RANGE_COST))
    cost: F32 = outside * ((f0_hz < low_hz) | (f0_hz > high_hz))
    return cost


def under_loudest_voice_db(found: Candidates) -> F32:
    """Each frame's level, downwards from the loudest 50 ms that are periodic: a knock is no voice."""
    level_db = 10 * np.log10(found.power + TINY_POWER)
    voice_db = level_db - 30 * (1 - found.best_peak)
    for _ in range(min(4, len(voice_db) - 1)):
        voice_db = np.minimum(voice_db[1:], voice_db[:-1])
    quiet_db: F32 = voice_db.max(initial=-np.inf) - level_db
    return quiet_db


def unvoiced_costs(quiet_db: F32) -> F32:
    cost: F32 = _UNVOICED_COST - _QUIET_COST * np.maximum(quiet_db - _QUIET_DB, 0)
    return cost


def hum_frames(found: Candidates, quiet_db: F32, tracked_hz: F32) -> Mask:
    """The frames at the level of the background, if that is faint and has the pitch of the mains."""
    ordered = np.sort(quiet_db[found.power > TINY_POWER])
    floor_db = ordered[len(ordered) * 19 // 20] if len(ordered) else 0
    background = quiet_db > floor_db - _HUM_SPREAD_DB
    heard = background & (tracked_hz > 0)
    if floor_db > _HUM_UNDER_DB and heard.sum() >= _HUM_FRAMES:
        at_mains = (np.abs(tracked_hz / _MAINS_HZ[:, None] - 1) < 0.03).any(axis=0)
        # A voice that fades at such a pitch spends as long just above the background as in it.
        fading = at_mains & ~background & (quiet_db > floor_db - 2 * _HUM_SPREAD_DB)
        if (at_mains & heard).sum() > max(heard.sum() / 2, 4 * fading.sum()):
            return background
    return np.zeros_like(background)


@kernel
def _nearby_median(octave: F32, reach: int) -> F32:
    """To a semitone, the median of the `reach` voiced frames on each side of every frame."""
    semitones, voiced = np.empty(len(octave), np.int64), 0
    for frame in range(len(octave)):
        if octave[frame] == octave[frame]:
            semitones[voiced] = min(max(int(12 * octave[frame] + 0.5), 0), 47)
            voiced += 1
    counts, medians = np.zeros(48, np.int64), np.empty(len(octave), np.float32)
    passed = first = stop = 0
    for frame in range(len(octave)):
        passed += octave[frame] == octave[frame]
        while stop < min(max(passed + reach, 2 * reach), voiced):
            counts[semitones[stop]] += 1
            stop += 1
        while stop - first > 2 * reach:
            counts[semitones[first]] -= 1
            first += 1
        median, below = 0, counts[0]
        while 2 * below < stop - first:
            median += 1
            below += counts[median]
        medians[frame] = median / 12
    return medians
