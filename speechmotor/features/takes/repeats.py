"""Telling a train of syllables from speech: its vowels and its beat repeat."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from speechmotor.dsp.frames import moving_average
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.ddk import ddk_syllables, spans_between_rests
from speechmotor.features.pitch import FRAME_STEP_S
from speechmotor.features.takes.sounds import (
    OTHER_PITCH_SEMITONES,
    VOWEL_ORDERS,
    envelopes_db,
    frames_in,
    length_s,
    loud_frames,
    phrases,
    pitch_of,
    short_spectra,
    whole,
)
from speechmotor.features.takes.vowels import is_held
from speechmotor.features.timebase import covering
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.recording import Interval

TRAIN_DB = 3.3  # a train's `variety_db` is under this, and that of speech over it
SURE_TRAIN_SYLLABLES = 12  # fewer may be a phrase whose vowels happen to be alike
_SHORTEST_CORE_S = 2.0  # of unbroken train, to tell its syllables from the words beside it
_TRAIN_RECURRENCE = 0.5  # speech of that many syllables stays under this correlation
_WINDOW_FRAMES = 200  # the pace of a train drifts little in this time
_CYCLE_BANDS = 8  # broad enough to hide the harmonics
_LOUDNESS_POWER = 0.2  # lets weak consonants count, but not the background
_IRREGULARITY_DB = 3.0  # what a beat that is e times as long as the last counts for
_FEWEST_REPEATS = 5  # fewer are alike by chance in speech
_NUCLEUS_DB = 4.0  # under a syllable's peak
_EDGE_S = 0.1  # a cut this near a pause is at that pause
_NEIGHBOURS = 6  # two rounds of pa-ta-ka
_TWIN_DB = 2.0  # most syllables of a train have two neighbours this close, and few words do
_TWIN_SPREAD = 2.5  # or this many times as far as the closest quarter, as in a quick pa-ta-ka
_OFF_BEAT = 1.7  # times the beat of the train: a syllable that waits so long is a word
_FEWEST_WORDS = 4  # fewer odd syllables are a train's own start or end
_OTHER_VOWEL_DB = 3.0  # a syllable this far from all those of the trains is not one of theirs


class Stretch(NamedTuple):
    """The sound between two rests."""

    span: Interval
    vowels_db: F32  # the envelope of each syllable's vowel
    variety_db: float  # how far a syllable is from the last, or from the last of its kind in pa-ta-ka
    syllables: list[Interval]
    pitch: float  # in semitones. NaN without a clear voice


def between_rests(analysis: Analysis) -> list[Stretch]:
    spans = [
        span for span in spans_between_rests(analysis, whole(analysis)) if length_s(span) >= 2 * FRAME_STEP_S
    ]
    return [stretch for span in spans for stretch in _apart_from_words(analysis, span)]


def _apart_from_words(analysis: Analysis, span: Interval) -> list[Stretch]:
    """A train may follow its "go" by less than a rest, and "stop" may follow it as closely."""
    entire = stretch_of(analysis, span)
    cuts_s = _ends_of_repeats_s(entire)
    pieces = [
        Interval(*ends)
        for start_s, end_s, _ in phrases(analysis, span)
        for ends in pairwise(
            [start_s, *(s for s in cuts_s if start_s + _EDGE_S < s < end_s - _EDGE_S), end_s]
        )
    ]
    if len(pieces) < 2 or max(map(length_s, pieces)) < _SHORTEST_CORE_S:
        return [entire]
    each = [stretch_of(analysis, piece) for piece in pieces]
    trains = (piece for piece in each if piece.variety_db < TRAIN_DB)
    core = max(trains, key=lambda train: length_s(train.span), default=None)
    if not core or length_s(core.span) < _SHORTEST_CORE_S:
        return [entire]
    first, last = np.flatnonzero([piece is core or made_of(piece, [core]) for piece in each])[[0, -1]]
    if (first, last + 1) == (0, len(each)):
        return [entire]
    start_s = pieces[first].start_s if first else span.start_s
    end_s = pieces[last].end_s if last + 1 < len(pieces) else span.end_s
    return [*each[:first], stretch_of(analysis, Interval(start_s, end_s)), *each[last + 1 :]]


def _ends_of_repeats_s(stretch: Stretch) -> list[float]:
    """Where its syllables begin and cease to be like their neighbours, if other syllables lie beyond."""
    syllables, vowels_db = stretch.syllables, stretch.vowels_db
    if len(syllables) < SURE_TRAIN_SYLLABLES:
        return []
    apart_db = np.full((len(syllables), 2 * _NEIGHBOURS), inf)
    for lag in range(1, _NEIGHBOURS + 1):
        apart_db[lag:, lag - 1] = apart_db[:-lag, -lag] = np.linalg.norm(
            vowels_db[lag:] - vowels_db[:-lag], axis=1
        )
    twin_db, beats_s = np.sort(apart_db)[:, 1], np.diff([syllable.start_s for syllable in syllables])
    odd = twin_db > max(_TWIN_DB, _TWIN_SPREAD * np.percentile(twin_db, 25))
    odd[:-1] |= beats_s > _OFF_BEAT * np.median(beats_s)
    oddness = np.append(0, np.where(odd, 1, -1).cumsum())
    first = int(oddness.argmax())
    stop = first + int(oddness[first:].argmin())
    ends = (first, stop) if stop - first >= SURE_TRAIN_SYLLABLES else ()
    return [syllables[at].start_s for at in ends if _FEWEST_WORDS <= at <= len(syllables) - _FEWEST_WORDS]


def stretch_of(analysis: Analysis, span: Interval) -> Stretch:
    found = ddk_syllables(analysis, span)
    syllables = [each for each in found if length_s(each) >= 2 * FRAME_STEP_S] or [span]
    nuclei = (loud_frames(analysis, syllable, _NUCLEUS_DB) for syllable in syllables)
    vowels_db = np.array([envelopes_db(analysis, frames, VOWEL_ORDERS).mean(axis=0) for frames in nuclei])
    beats = np.log(np.diff([syllable.start_s for syllable in syllables]))
    varieties_db = [
        np.mean(np.linalg.norm(vowels_db[lag:] - vowels_db[:-lag], axis=1))
        + _IRREGULARITY_DB * np.mean(np.abs(beats[lag:] - beats[:-lag]))
        for lag in (1, 3)
        if len(syllables) - lag >= _FEWEST_REPEATS
    ]
    # Where syllables run together, as in a fast "buttercup", their count slips but the sound still recurs.
    if len(syllables) >= SURE_TRAIN_SYLLABLES:
        varieties_db.append(TRAIN_DB * (1 - _recurrence(analysis, span)) / (1 - _TRAIN_RECURRENCE))
    # The swells of a tremor repeat too.
    repeats = varieties_db and not is_held(analysis, span)
    return Stretch(
        span, vowels_db, float(min(varieties_db)) if repeats else inf, syllables, pitch_of(analysis, span)
    )


def _recurrence(analysis: Analysis, span: Interval) -> float:
    """The correlation of the spectrum with itself one cycle later, in the median window."""
    mel = analysis.shared(short_spectra).mel[frames_in(analysis, [span])]
    bands = mel.reshape(len(mel), _CYCLE_BANDS, -1).sum(axis=2)
    loudness = moving_average((bands / bands.max()) ** np.float32(_LOUDNESS_POWER), 5)
    length = min(len(loudness), _WINDOW_FRAMES)
    lags = np.arange(length // 2)
    peaks = []
    for start in covering(len(loudness), length, _WINDOW_FRAMES // 2):
        window = loudness[start : start + length]
        window = window - window.mean(axis=0)
        power = np.abs(np.fft.rfft(window, 2 * length, axis=0)) ** 2
        products = np.fft.irfft(power.sum(axis=1))[lags] / (length - lags)
        # A cycle comes round only after the sound has become unlike itself.
        peaks.append(products[np.maximum.accumulate(products < 0)].max(initial=0) / (products[0] or 1))
    return float(np.median(peaks))


def made_of(stretch: Stretch, trains: Sequence[Stretch]) -> bool:
    """Whether its syllables are those of the nearest trains, as in a short or stumbling attempt."""
    nearest = sorted(trains, key=lambda each: abs(each.span.start_s - stretch.span.start_s))[:3]
    known_db = np.vstack([each.vowels_db[:100] for each in nearest])
    apart_db = np.linalg.norm(stretch.vowels_db[:, None] - known_db, axis=2).min(axis=1)
    other_voice = all(abs(each.pitch - stretch.pitch) > OTHER_PITCH_SEMITONES for each in nearest)
    return bool(np.percentile(apart_db, 75) < _OTHER_VOWEL_DB) and not other_voice
