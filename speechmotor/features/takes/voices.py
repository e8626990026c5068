"""Finding the turns of a second voice in connected speech."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from speechmotor.dsp.frames import runs
from speechmotor.features.analysis import Analysis
from speechmotor.features.takes.sounds import pieces
from speechmotor.features.takes.timbre import Voices, voices_of
from speechmotor.features.takes.voice_encoder import VoiceEncoder
from speechmotor.schemas.arrays import F64, Ints, Mask
from speechmotor.schemas.recording import Interval

_SHORTEST_TURN_S, _LONGEST_TURN_S = 1.0, 6.0  # a turn that opens the take may be longer
# A shorter turn, such as "okay", needs this much voice, and this much of the patient's speech beside it.
_WORD_VOICED_S, _BESIDE_WORD_S = 0.1, 3.0
_PIECE_S = 2.0  # a phrase is searched in such pieces for a patient who starts before the examiner has paused
# In units of `Voices.contrast`. Instructions come first, and chance reaches further among later runs.
_ELSEWHERE = 1.12
_INSIDE_PHRASE = 1.25  # a voice changes more within a sentence than from one to the next
# An examiner's voice is healthy. Later phrases with less voice are more often a patient out of breath.
_HEALTHY_VOICED_SHARE, _FAILING = 0.3, 1.5
# A pause is long if it outlasts so many of the speaker's syllables, and this share of their median pause.
_PAUSE_SYLLABLES, _PAUSE_SHARE = 2.0, 0.7
_PLAIN = 3.0  # times the limit. Even a hoarse or breaking voice stays under this
_KNOWN_S = 5.0  # less speech does not show how much its speaker varies
_HANDOVER_S = 0.35  # a shorter silence is more often a pause within one person's sentence
_DRIFT_S, _EDGE_S = 3.0, 1.5  # a voice needs this long to drift; and this much, to each side, shows a change
_ROUNDS = 4  # of adding phrases to a voice, which are enough to find an interviewer's turns


class _Limits(NamedTuple):
    nearer: float  # a phrase away from a turn joins it at this share of its distance from the rest
    sure: float  # times the limit, which single speakers hardly ever reach


def _limits(voices: Voices) -> _Limits:
    return _Limits(0.85, 1.06) if voices.encoded else _Limits(0.7, 1.33)


class Split(NamedTuple):
    """Two voices among some phrases."""

    spans: Sequence[Interval]  # the phrases. One in which the voice changes is cut there
    lesser: Mask  # those of the voice that speaks less
    sure: Mask  # those of them that are surely another person's
    plain: bool  # enough to withhold every measure, where either voice may be the patient's


class _Turn(NamedTuple):
    phrases: Mask
    contrast: float  # in units of the limit
    suspicion: float  # the same with the evidence of its place, which is too weak to remove speech by


def second_voice(analysis: Analysis, spans: Sequence[Interval], encoder: VoiceEncoder | None) -> Split | None:
    """The phrases of a second voice, if some of them are too unlike the rest to be the same person's.

    A dysarthric or hoarse voice may change as much, so it takes more to be sure.
    """
    cut = [pieces(analysis, span, _PIECE_S) for span in spans]
    if len(short := list(chain(*cut))) < 2:
        return None
    voices = voices_of(analysis, short, encoder)
    firsts = np.cumsum([0, *map(len, cut[:-1])])
    inside = _handovers_inside(voices, firsts)
    firsts = np.union1d(firsts, inside)
    spans = [Interval(short[a].start_s, short[b - 1].end_s) for a, b in pairwise([*firsts, len(short)])]
    voices = voices.joined(firsts)
    if len(spans) < 2 or not (split := _split(voices, spans)):
        return None
    # Inside a phrase, the place of the change is known too roughly to cut there.
    changes = firsts[1:][np.diff(split.lesser)]
    if np.isin(changes, inside).any() or not _takes_turns(voices, spans, split.lesser):
        return Split(spans, split.lesser, np.zeros_like(split.sure), plain=False)
    return split


def _handovers_inside(voices: Voices, firsts: Ints) -> Ints:
    """The pieces, not first in a phrase, at which an opening turn ends or a closing one begins."""
    sums = voices.rows.cumsum(axis=0)
    before, after = sums[:-1], sums[-1] - sums[:-1]
    places, contrasts = np.arange(1, len(sums)), voices.contrast(before, after)
    found = []
    for turn_s, rest_s in ((before[:, 0], after[:, 0]), (after[:, 0], before[:, 0])):
        brief = turn_s <= np.minimum(rest_s, 2 * _LONGEST_TURN_S)
        scores = contrasts * (brief & (turn_s >= _SHORTEST_TURN_S) & (rest_s >= _BESIDE_WORD_S))
        if scores.max() > _INSIDE_PHRASE:
            found.append(places[scores.argmax()])
    return np.setdiff1d(np.array(found, np.int64), firsts)


def _takes_turns(voices: Voices, spans: Sequence[Interval], other: Mask) -> bool:
    """Whether the voice changes at a silence, and all at once. One that tires or warms up drifts."""
    places, seconds = np.arange(len(spans)), voices.seconds
    starts_s = seconds.cumsum() - seconds
    for first, stop in zip(*runs(other), strict=True):
        brief = seconds[first:stop].sum() < _DRIFT_S
        for place in {first, stop} - {0, len(spans)}:
            near = np.maximum(starts_s - starts_s[place], starts_s[place] - starts_s - seconds) < _EDGE_S
            sudden = brief or voices.between(near & (places < place), near & (places >= place)) > 1
            if sudden and spans[place].start_s - spans[place - 1].end_s > _HANDOVER_S:
                return True
    return False


def _split(voices: Voices, spans: Sequence[Interval]) -> Split | None:
    gaps_s = np.array([later.start_s - earlier.end_s for earlier, later in pairwise(spans)])
    turn = max(_oddest_run(voices, gaps_s), _openers_turns(voices), key=lambda each: each.suspicion)
    if turn.suspicion <= 1:
        return None
    other, contrast = _grown(voices, turn.phrases), turn.contrast
    # Taking speech from the middle of a take needs more evidence, and enough of the patient to compare with.
    later = _ELSEWHERE if voices.seconds[~other].sum() >= _KNOWN_S else _PLAIN
    sure, plain = other & (contrast > _limits(voices).sure * (1 if other[0] else later)), contrast > _PLAIN
    # The same voice may have other turns, which were too unlike this one to join it.
    for _ in range(_ROUNDS):
        free = np.flatnonzero(~other)
        rest = Voices(voices.rows[free])
        turn = _oddest_run(rest, gaps_s[free[1:] - 1])
        if turn.suspicion <= 1:
            break
        more = free[_grown(rest, turn.phrases)]
        # As it is unlike the first, it may as well be the patient's own, and must stand out further.
        other[more], sure[more] = True, sure.any() and turn.contrast > _limits(voices).sure ** 2
    lesser = _lesser(voices, other)
    return Split(spans, lesser, sure if lesser is other else lesser & (sure == other).all(), plain)


def _set_off(voices: Voices, gaps_s: F64) -> F64:
    """For each gap, by how much it raises the suspicion on all that lies to its shorter side.

    A reader pauses between sentences, but seldom waits long before a last word, or after a first. An
    examiner's "go" and "thank you" are set off so, and are too short to be told by their sound alone.
    Beyond the length of a turn the weight falls quickly, as the sound then tells enough.
    """
    seconds, syllables = voices.rows.T[:2]
    median_s = float(np.median(gaps_s)) if len(gaps_s) > 1 else 0
    usual_s = max(_PAUSE_SYLLABLES * seconds.sum() / syllables.sum(), _PAUSE_SHARE * median_s)
    before_s = seconds.cumsum()[:-1]
    aside_s = np.minimum(before_s, seconds.sum() - before_s)
    weights = np.maximum(1, gaps_s / usual_s * np.minimum(1, _SHORTEST_TURN_S / aside_s) ** 2)
    return np.where(gaps_s < _HANDOVER_S, 1 / _INSIDE_PHRASE, weights)


def _oddest_run(voices: Voices, gaps_s: F64) -> _Turn:
    """The run of phrases that is least like the rest."""
    set_off = np.pad(_set_off(voices, gaps_s), 1)
    sums = np.vstack([np.zeros(voices.rows.shape[1]), voices.rows.cumsum(axis=0)])
    count, elapsed_s = len(voices.rows), sums[:, 0]
    best, contrast, run = 0.0, 0.0, slice(0)
    for first in range(count):
        reach_s = elapsed_s[first] + _LONGEST_TURN_S if first else np.inf
        stops = np.arange(first + 1, max(first + 2, np.searchsorted(elapsed_s, reach_s)))
        turns = sums[stops] - sums[first]
        seconds, rest_s = turns[:, 0], elapsed_s[-1] - turns[:, 0]
        long = np.minimum(seconds, rest_s) >= _SHORTEST_TURN_S
        fits = long | ((turns[:, 2] >= _WORD_VOICED_S) & (rest_s >= _BESIDE_WORD_S))
        if not fits.any():
            continue
        opening = ((first == 0) & long & (seconds <= max(_LONGEST_TURN_S, elapsed_s[-1] / 2)))[fits]
        stops, turns = stops[fits], turns[fits]
        scores = voices.contrast(turns, sums[-1] - turns) / np.where(opening, 1, _ELSEWHERE)
        lesser = np.where((seconds <= rest_s)[fits, None], turns, sums[-1] - turns)
        later = (first > 0) | (seconds > rest_s)[fits]
        scores[later & (lesser[:, 2] < _HEALTHY_VOICED_SHARE * lesser[:, 0])] /= _FAILING
        suspicions = scores * (np.where(stops == count, set_off[first], 1) if first else set_off[stops])
        if suspicions[at := suspicions.argmax()] > best:
            best, contrast, run = float(suspicions[at]), float(scores[at]), slice(first, stops[at])
    turn = np.zeros(count, np.bool_)
    turn[run] = True
    return _Turn(_lesser(voices, turn), contrast, best)


def _openers_turns(voices: Voices) -> _Turn:
    """The first phrase and the few that set it furthest from the rest.

    An interviewer's question is too short to stand out alone, and the other questions blur the rest.
    """
    rows, total = voices.rows, voices.rows.sum(axis=0)
    turns = np.arange(len(rows)) == 0
    best = 0.0, turns
    for _ in range(min(_ROUNDS, len(rows) - 2)):
        free = np.flatnonzero(~turns)
        sums = rows[turns].sum(axis=0) + rows[free]
        fits = (sums[:, 0] >= _SHORTEST_TURN_S) & (sums[:, 0] <= total[0] / 2)
        scores = np.where(fits, voices.contrast(sums, total - sums), 0) / _ELSEWHERE
        if not scores.any():
            break
        turns = turns | (np.arange(len(rows)) == free[scores.argmax()])
        best = max(best, (float(scores.max()), turns), key=lambda each: each[0])
    return _Turn(best[1], best[0], best[0])


def _lesser(voices: Voices, some: Mask) -> Mask:
    return some if voices.rows[some, 0].sum() <= voices.rows[~some, 0].sum() else ~some


def _grown(voices: Voices, other: Mask) -> Mask:
    """With the phrases that lie nearer to these than to the rest."""
    rows = voices.rows
    for _ in range(_ROUNDS):
        free = np.flatnonzero(~other)
        if len(free) < 2:
            break
        beside = np.convolve(np.pad(other, 1), [1, 0, 1], "valid")[free] > 0
        to_other = voices.distance(rows[free], np.tile(rows[other].sum(axis=0), (len(free), 1)))
        to_rest = voices.distance(rows[free], rows[free].sum(axis=0) - rows[free])
        joining = to_other < np.where(beside, 1, _limits(voices).nearer) * to_rest
        if not joining.any() or joining.all():
            break
        other = other.copy()
        other[free[joining]] = True
    return other
