"""Finding the syllables of diadochokinesis (DDK): pa-pa-pa or pa-ta-ka, repeated quickly."""

from bisect import bisect, insort
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.activity import activity, stretches
from speechmotor.features.detection.levels import STEP_S, decibels, frames_of, levels
from speechmotor.features.detection.syllables import Sonority, bursts_s, sonority
from speechmotor.schemas.arrays import F32, F64, Ints, Mask
from speechmotor.schemas.recording import Interval

WEAKEST_CLOSURE_DB = 2.0
SHORTEST_REST_S = 0.5
_SMOOTHING_S = 0.015
_SHORTEST_BEAT_S = 0.085  # nobody says twelve syllables a second
_CLEAR_DIP_DB = 6.0  # a full closure: no ripple inside a vowel is this deep
_CORE_DB = 6.0  # under its peak, where a vowel's core begins and ends
_TAIL_DB = 20.0  # under its peak, where a vowel has died away

# Rests. A beat is the time from one syllable to the next.
_REST_BEATS = 1.5  # a longer wait has missed a syllable
_SLOWEST_BEAT_S = 0.7  # slower voiceless sounds cannot be told from breaths
_RHYTHM_SYLLABLES = 6  # two triplets on each side of a gap give its rhythm

# Which peaks are syllables. Shares are of the trial's usual dip, as weak closures are all shallow.
_CLEAR_DIP_SHARE = 0.4  # enough to set the beat
_FAINT_DIP_SHARE = 0.15  # enough to fill a hole in the beat
_DEEP_DIP_SHARE = 0.6  # a true closure, after which a syllable may come early
_FAINT_PEAK_DB = 15  # under its neighbours: a fainter peak between them is a burst or a breath
_OUTER_PEAK_DB = 8  # the same before the first and after the last, where no beat vouches for it
_ROOM_BEATS = 0.6  # over half, so that no syllable is split in two
_SOONEST_DEEP_BEATS = 0.45  # a hurried syllable after a true closure
_SOONEST_SHALLOW_BEATS = 0.65  # after a shallow dip, anything sooner is the same syllable
_BURST_ENERGY_SHARE = 0.25  # of the weaker neighbour's: a burst is brief, even where it is loud
_CLICK_ENERGY_SHARE = 0.02  # of the strongest nearby, for clicks that come in pairs

# Triplets.
_FEWEST_TRIPLET_SYLLABLES = 8  # fewer leave under five pairs that are three apart
_LEAST_TIMING_S = 0.004  # bursts are timed no better than this
_LEAST_SPECTRUM_DB = 1.0  # repeats of one syllable differ by about this much
_TRIPLET_EVIDENCE = 4.0  # roughly in standard errors, so that chance seldom reaches it


def spans_between_rests(analysis: Analysis, within: Interval) -> list[Interval]:
    """The stretches of speech between rests. A rest is long beside the rhythm on either side of it."""
    found = analysis.shared(activity)
    contour = sonority(analysis, within, _SMOOTHING_S)
    vowels = _without_bursts(contour, contour.peaks(_CLEAR_DIP_DB))
    vowels_s = (contour.first + vowels) * STEP_S
    # The last syllables of a fading train may have lost their voice. They count while they keep the beat.
    spoken = found.speech.copy()
    rises, falls = (contour.first + edge for edge in _edges(contour, vowels, _TAIL_DB))
    for place in 2 + np.flatnonzero(~spoken[contour.first + vowels[2:]]):
        beat_s, wait_s = np.diff(vowels_s[place - 2 : place + 1])
        if spoken[contour.first + vowels[place - 1]] and wait_s < _REST_BEATS * min(beat_s, _SLOWEST_BEAT_S):
            spoken[rises[place] : falls[place] + 1] = True
    spans: list[Interval] = []
    for stretch in stretches(spoken, within, SHORTEST_REST_S):
        following = np.searchsorted(vowels_s, stretch.start_s)
        sides_s = (
            vowels_s[max(0, following - _RHYTHM_SYLLABLES) : following],
            vowels_s[following : following + _RHYTHM_SYLLABLES],
        )
        beats_s = [np.median(np.diff(side_s)) for side_s in sides_s if len(side_s) > 2]
        if spans and beats_s and stretch.start_s - spans[-1].end_s < _REST_BEATS * min(beats_s):
            spans[-1] = Interval(spans[-1].start_s, stretch.end_s)
        else:
            spans.append(stretch)
    return spans


def ddk_syllables(analysis: Analysis, span: Interval) -> list[Interval]:
    """The syllables of one train, each from its burst to the end of its vowel."""
    contour = sonority(analysis, span, _SMOOTHING_S)
    peaks = _one_peak_a_syllable(contour)
    if not len(peaks):
        return []
    closures = contour.first + np.append(1, _edges(contour, peaks, _CORE_DB)[1][:-1] + 1)
    ends = contour.first + _edges(contour, peaks, _TAIL_DB)[1]
    ends = np.minimum(ends, contour.first + np.append(peaks[1:] - 1, len(contour.level_db)))
    peaks_s = (contour.first + peaks) * STEP_S
    starts_s = bursts_s(analysis, closures, np.maximum(ends, closures))
    starts_s = starts_s.clip(np.append(span.start_s, peaks_s[:-1] + STEP_S / 2), peaks_s)
    ends_s = np.minimum((ends + 1) * STEP_S, np.append(starts_s[1:], span.end_s))
    return list(map(Interval, starts_s.tolist(), ends_s.tolist()))


def closure_depth_db(analysis: Analysis, syllables: Sequence[Interval]) -> float:
    """How far the level falls between one vowel and the next, at the lower quartile."""
    contour = sonority(analysis, Interval(syllables[0].start_s, syllables[-1].start_s), _SMOOTHING_S)
    starts = np.array([frames_of(syllable).start for syllable in syllables]) - contour.first
    beats_db = [contour.level_db[start:stop] for start, stop in pairwise(starts.tolist()) if stop > start]
    return float(np.percentile([float(np.ptp(beat_db)) for beat_db in beats_db] or [0.0], 25))


def _one_peak_a_syllable(contour: Sonority) -> Ints:
    """No one depth of dip serves: the dip between a /k/ and its vowel can be deeper than a weak closure.

    So the clear peaks set the beat, and any other counts only where the beat leaves room for it.
    """
    every = contour.peaks(WEAKEST_CLOSURE_DB)
    if len(every) < 3:
        return every
    dips_db = _dips_db(contour, every)
    # The first dip is the silence before the train. Of the rest, many ripples must not outvote the closures.
    ordered_db = np.sort(dips_db[1:])
    usual_db = ordered_db[np.searchsorted(np.cumsum(ordered_db), ordered_db.sum() / 2)]
    clear = _without_bursts(
        contour, contour.peaks(np.clip(_CLEAR_DIP_SHARE * usual_db, WEAKEST_CLOSURE_DB, _CLEAR_DIP_DB))
    )
    if len(clear) < 3:
        return clear
    beat = np.median(np.diff(_edges(contour, clear, _CORE_DB)[0]))
    if beat * STEP_S < _SHORTEST_BEAT_S:  # every burst has made a peak of its own
        beat *= 2
    clear = _merged(contour, clear, beat, usual_db)
    peaks, taken = clear.tolist(), _edges(contour, clear, _CORE_DB)[0].tolist()

    under_db = np.interp(every, clear, contour.level_db[clear]) - contour.level_db[every]
    # Outside the clear syllables there is always room, so only a loud peak after a deep dip counts there.
    inside = (
        (every > clear[0])
        & (every < clear[-1])
        & (under_db < _FAINT_PEAK_DB)
        & (dips_db > _FAINT_DIP_SHARE * usual_db)
    )
    likely = np.flatnonzero(
        inside | ((under_db < _OUTER_PEAK_DB) & (dips_db > min(_CLEAR_DIP_DB, _CLEAR_DIP_SHARE * usual_db)))
    )
    onsets = _edges(contour, every, _CORE_DB)[0]
    for place in likely[np.argsort(-dips_db[likely], kind="stable")]:
        peak, onset = int(every[place]), int(onsets[place])
        if _has_room(taken, onset, _ROOM_BEATS * beat) and _has_room(peaks, peak, _ROOM_BEATS * beat):
            insort(taken, onset)
            insort(peaks, peak)
    return np.array(peaks)


def _has_room(frames: list[int], frame: int, room: float) -> bool:
    slot = bisect(frames, frame)
    return all(abs(frame - other) > room for other in frames[max(0, slot - 1) : slot + 1])


def _without_bursts(contour: Sonority, peaks: Ints) -> Ints:
    """Bursts, clicks and breaths hold far less energy than the vowels around them."""
    if len(peaks) < 2:
        return peaks
    energy = _energies(contour, peaks)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(energy, 3, "reflect"), 7)
    strong: Mask = energy > np.maximum(
        _BURST_ENERGY_SHARE * around[:, [2, 4]].min(axis=1), _CLICK_ENERGY_SHARE * around.max(axis=1)
    )
    return peaks[strong]


def _merged(contour: Sonority, peaks: Ints, beat: float, usual_db: float) -> Ints:
    """Of peaks that come too soon after each other, the strongest: the others are loud bursts or breaks."""
    onsets, energy = _edges(contour, peaks, _CORE_DB)[0], _energies(contour, peaks)
    deep = _dips_db(contour, peaks) > _DEEP_DIP_SHARE * usual_db
    kept, began = [0], onsets[0]
    for place in range(1, len(peaks)):
        if onsets[place] - began > (_SOONEST_DEEP_BEATS if deep[place] else _SOONEST_SHALLOW_BEATS) * beat:
            kept.append(place)
            began = onsets[place]
        elif energy[place] > energy[kept[-1]]:
            kept[-1] = place
    return peaks[kept]


def _dips_db(contour: Sonority, peaks: Ints) -> F32:
    return contour.level_db[peaks] - contour.level_db[contour.valleys(peaks)[:-1]]


def _energies(contour: Sonority, peaks: Ints) -> F64:
    power = 10 ** (contour.level_db.astype(np.float64) / 10)
    energies: F64 = np.add.reduceat(power, contour.valleys(peaks))[:-1]
    return energies


def _edges(contour: Sonority, peaks: Ints, down_db: float) -> tuple[Ints, Ints]:
    """The first and last frame of each peak's hill: `down_db` under it, or half-way to the valley."""

    def reach(slope_db: F32) -> int:
        lower = slope_db < max(slope_db[0] - down_db, (slope_db[0] + slope_db[-1]) / 2)
        return max(0, int(lower.argmax()) - 1)

    valleys = contour.valleys(peaks).tolist()
    rises, falls = [], []
    for left, peak, right in zip(valleys, peaks.tolist(), valleys[1:], strict=False):
        rises.append(peak - reach(contour.level_db[left : peak + 1][::-1]))
        falls.append(peak + reach(contour.level_db[peak : right + 1]))
    return np.array(rises, np.int64), np.array(falls, np.int64)


def alternates(analysis: Analysis, syllables: Sequence[Interval], cycle: int = 3) -> bool:
    """Whether a train repeats in threes, as pa-ta-ka does, or in twos: in its timing or in its bursts."""
    bands = analysis.shared(levels).bands
    starts = np.array([frames_of(syllable).start for syllable in syllables])
    if len(starts) < _FEWEST_TRIPLET_SYLLABLES or not len(bands):
        return False
    # A burst's spectrum, and that of the start of its vowel, show where the mouth was closed.
    sounds_db = [
        decibels(bands[np.clip(starts[:, None] + offsets, 0, len(bands) - 1)].mean(axis=1))
        for offsets in (np.arange(3), np.arange(6, 12))
    ]
    traits = [np.diff([syllable.start_s for syllable in syllables])[:, None]]
    traits += [sound_db - sound_db.mean(axis=1, keepdims=True) for sound_db in sounds_db]
    return any(
        _recurs(trait, least, cycle)
        for trait, least in zip(
            traits, (_LEAST_TIMING_S, _LEAST_SPECTRUM_DB, _LEAST_SPECTRUM_DB), strict=True
        )
    )


def _recurs(trait: F32 | F64, least: float, cycle: int) -> bool:
    """Whether rows a cycle apart are far more alike than other neighbours, who differ by more than `least`.

    Unlike a mean for each third row, this survives a dropped syllable and a change of pace.
    """
    apart = {lag: np.mean((trait[lag:] - trait[:-lag]) ** 2) + least**2 for lag in (1, 2, 3)}
    own = apart.pop(cycle)
    evidence = np.log(min(apart.values()) / own) * np.sqrt(len(trait) * min(trait.shape[1], 2))
    return bool(evidence > _TRIPLET_EVIDENCE)
