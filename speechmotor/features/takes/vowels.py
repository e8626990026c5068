"""The sustained vowels of a take: where they are, and which vowel each is."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from speechmotor.dsp.frames import moving_average, runs
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.syllables import nuclei
from speechmotor.features.pitch import FRAME_STEP_S
from speechmotor.features.takes.sounds import (
    LOUD_DB,
    TURN_GAP_S,
    VOWEL_ORDERS,
    envelopes_db,
    frames_in,
    length_s,
    loud_frames,
    mean_envelope_db,
    phrases,
    pitch_of,
    semitones,
)
from speechmotor.features.vowel.formants import formants
from speechmotor.schemas.arrays import F64
from speechmotor.schemas.findings.takes import Intrusion
from speechmotor.schemas.recording import Interval

SURE_VOWEL_S = 1.5  # a slow speaker may draw a word out for less than this
UNLIKE_DB = 5.0  # between mean envelopes. The two halves of one vowel stay under it, and /a/ and /i/ do not
ALIKE_DB = 3.6  # under this, other formants or another octave are errors of their tracks

_SHORTEST_VOWEL_S = 0.4
_MOVE_FRAMES = 15  # in this time, speech goes from one sound to the next
_HELD_MOVE_DB = 2.6  # the envelope of a held vowel moves less in that time, and that of speech more
_LONG_HELD_MOVE_DB = 3.3  # a rough vowel of `SURE_VOWEL_S` or longer may move this much
_CONSONANT_DB = 8.0  # a dip in level that a tremor seldom reaches
_HELD_DIPS_PER_S = 0.9  # the slowest trains of syllables have more
# A breaking voice may too, but is loud for more of the time.
_BROKEN_DIPS_PER_S, _BROKEN_LOUD_SHARE = 1.5, 0.8
_BREAK_S = 0.1  # the shortest silence at which a vowel is parted from what is unlike it
_SHORTEST_WORD_S = 0.25  # anything shorter, so close to a vowel, is its own onset or creak
_LONGEST_WORD_S = 0.6  # of one syllable, such as an examiner's "good"
_CHANGE_FRAMES = 70  # on each side of a change of vowel within one breath
_TALK_S, _TALK_MOVE_DB = 0.45, 4.0  # at least, of two syllables
_CORE_FRAMES = 50  # no word stays as close to the vowel for this long
_GLIDE_SEMITONES = 8.0  # from the 10th to the 90th percentile
_MIDWAY_S = 0.15  # a glide or a scale spends longer in the middle half of that range, and a break less

# F1 and F2 in Hz, half-way between men's and women's.
_FORMANTS_HZ = {"a": (700, 1300), "e": (480, 1950), "i": (320, 2300), "o": (480, 850), "u": (340, 850)}
VOWELS = tuple(_FORMANTS_HZ)  # the first is wanted of a task that names none
_SAME_QUALITY = 0.3  # distance in log F1 and F2, within which two vowels are one whatever their names
OTHER_F2 = 0.3  # in log F2. Nineteen in twenty pairs of one sex say /a/ closer than this
_BLURRING = 0.1  # in log F1 and F2: the mean of two sounds this far apart is 5% from each
_CORNERS = frozenset("aiu")
_FRONT_F2_HZ = 1730  # half-way from /a/ to /i/, on a scale of ratios
SAME_PITCH_SEMITONES = 3.0  # most people's /a/ and /i/ lie closer than this


class Vowel(NamedTuple):
    span: Interval
    log_formants: F64  # of F1 and F2. NaN without voice
    pitch: float  # in semitones. NaN without a clear voice

    def distance(self, quality: str) -> float:
        return float(np.linalg.norm(self.log_formants - np.log(_FORMANTS_HZ[quality])))

    def f2_apart(self, other: "Vowel") -> float:
        return float(abs(self.log_formants[1] - other.log_formants[1]))

    @property
    def quality(self) -> str:
        """The nearest of a, e, i, o and u. Empty without voice."""
        return "" if np.isnan(self.log_formants).any() else min(_FORMANTS_HZ, key=self.distance)

    @property
    def corner(self) -> str:
        """Which of a, i and u it is, or was meant to be."""
        if self.quality not in ("e", "o"):
            return self.quality
        return "i" if self.log_formants[1] > np.log(_FRONT_F2_HZ) else "a"


def names(vowels: Sequence[Vowel]) -> list[str]:
    """The `quality` of each of one person's vowels, where the others bear it out.

    Tasks ask for /e/ and /o/ only beside /a/ and /i/, and one /a/ or /i/ in five sounds like those two.
    """

    def is_taken(vowel: Vowel, corner: str) -> bool:
        rivals = (each for each in vowels if each.corner == corner and each.quality != vowel.quality)
        return any(
            each.quality == corner or each.distance(corner) < vowel.distance(corner) for each in rivals
        )

    return [each.quality if is_taken(each, each.corner) else each.corner for each in vowels]


def vowel_label(quality: str) -> Intrusion:
    return cast(Intrusion, f"vowel_{quality}") if quality else "other_vowel"


def vowels_and_rest(analysis: Analysis, within: Interval | None = None) -> tuple[list[Vowel], list[Interval]]:
    """The held vowels of a take, and its other phrases."""
    spans: list[Interval] = []
    last = None
    for piece in phrases(analysis, within, _BREAK_S):
        if last and piece.start_s - last.end_s < TURN_GAP_S and not _parted(analysis, last, piece):
            spans[-1] = Interval(spans[-1].start_s, piece.end_s)
        else:
            spans.append(piece)
        last = piece
    vowels, rest = [], []
    for span in spans:
        core, talk = _apart_from_talk(analysis, span)
        if is_held(analysis, span) or (talk and length_s(core) >= SURE_VOWEL_S and is_held(analysis, core)):
            vowels += _by_quality(analysis, core)
            rest += talk
        else:
            rest.append(span)
    return vowels, rest


def is_held(analysis: Analysis, span: Interval) -> bool:
    """Whether the mouth stays as it is: the spectrum hardly moves, and no consonants cut the level."""
    seconds = length_s(span)
    if seconds < _SHORTEST_VOWEL_S:
        return False
    frames = loud_frames(analysis, span, LOUD_DB)
    dips = len(nuclei(analysis, span, _CONSONANT_DB)) - 1
    unbroken = seconds >= SURE_VOWEL_S and len(frames) * FRAME_STEP_S > _BROKEN_LOUD_SHARE * seconds
    if dips > (_BROKEN_DIPS_PER_S if unbroken else _HELD_DIPS_PER_S) * seconds:
        return False
    return move_db(analysis, span) < (_HELD_MOVE_DB if seconds < SURE_VOWEL_S else _LONG_HELD_MOVE_DB)


def is_talk(analysis: Analysis, span: Interval) -> bool:
    """Whether a sound has syllables and a moving spectrum, unlike the onset or the failing end of a vowel."""
    moves = length_s(span) >= _TALK_S and _TALK_MOVE_DB < move_db(analysis, span) < np.inf
    return moves and len(nuclei(analysis, span, _CONSONANT_DB)) > 1


def is_drawn_out(analysis: Analysis, span: Interval) -> bool:
    """Whether a sound is longer than a word, has fewer consonants than speech, and is no glide."""
    seconds, dips = length_s(span), len(nuclei(analysis, span, _CONSONANT_DB)) - 1
    return seconds > _LONGEST_WORD_S and dips < _BROKEN_DIPS_PER_S * seconds and not _glides(analysis, span)


def move_db(analysis: Analysis, span: Interval) -> float:
    """How far the spectrum of a span's loud part usually moves in the time of one speech sound."""
    frames = loud_frames(analysis, span, LOUD_DB)
    if len(frames) <= _MOVE_FRAMES:
        return np.inf
    shape_db = moving_average(envelopes_db(analysis, frames, VOWEL_ORDERS), 5)
    return float(np.median(np.linalg.norm(shape_db[_MOVE_FRAMES:] - shape_db[:-_MOVE_FRAMES], axis=1)))


def unlike(analysis: Analysis, first: Interval, second: Interval, limit_db: float = UNLIKE_DB) -> bool:
    apart_db = mean_envelope_db(analysis, first) - mean_envelope_db(analysis, second)
    return bool(np.linalg.norm(apart_db) > limit_db)


def _parted(analysis: Analysis, first: Interval, second: Interval) -> bool:
    """Whether a short silence lies between a vowel and something else, and so is no break in the voice."""
    shorter, longer = sorted((first, second), key=length_s)
    held = any(length_s(span) >= SURE_VOWEL_S and is_held(analysis, span) for span in (longer, shorter))
    return held and length_s(shorter) >= _SHORTEST_WORD_S and unlike(analysis, first, second)


def _apart_from_talk(analysis: Analysis, span: Interval) -> tuple[Interval, list[Interval]]:
    """A held sound, without the words that lead into it or follow it with no pause."""
    if length_s(span) < SURE_VOWEL_S:
        return span, []
    frames = frames_in(analysis, [span])
    shape_db = moving_average(envelopes_db(analysis, frames, VOWEL_ORDERS), 5)
    usual_db = np.median(shape_db[loud_frames(analysis, span, LOUD_DB) - frames[0]], axis=0)
    starts, stops = runs(np.linalg.norm(shape_db - usual_db, axis=1) < UNLIKE_DB)
    if not (long := stops - starts >= _CORE_FRAMES).any():
        return span, []
    start_s, end_s = (frames[[starts[long][0], stops[long][-1] - 1]] * FRAME_STEP_S).tolist()
    before, after = Interval(span.start_s, start_s), Interval(end_s, span.end_s)
    talk = [edge for edge in (before, after) if is_talk(analysis, edge)]
    return Interval(start_s if before in talk else span.start_s, end_s if after in talk else span.end_s), talk


def _by_quality(analysis: Analysis, span: Interval) -> list[Vowel]:
    """A held sound, cut where both its spectrum and its formants change to those of another vowel."""
    frames, reach = frames_in(analysis, [span]), _CHANGE_FRAMES
    sums_db = envelopes_db(analysis, frames, VOWEL_ORDERS).cumsum(axis=0, dtype=np.float64)
    means_db = (sums_db[reach:] - sums_db[:-reach]) / reach
    change_db = np.linalg.norm(means_db[reach:] - means_db[:-reach], axis=1)
    cuts_s = [span.start_s]
    for start, stop in zip(*runs(change_db > UNLIKE_DB), strict=True):
        time_s = float(frames[start + change_db[start:stop].argmax() + reach + 1] * FRAME_STEP_S)
        reach_s = reach * FRAME_STEP_S
        sides = Interval(time_s - reach_s, time_s), Interval(time_s, time_s + reach_s)
        before, after = (_vowel(analysis, side) for side in sides)
        if time_s - cuts_s[-1] >= reach_s and other_quality(before, after):
            cuts_s.append(time_s)
    return [_vowel(analysis, Interval(*ends)) for ends in pairwise([*cuts_s, span.end_s])]


def _vowel(analysis: Analysis, span: Interval) -> Vowel:
    tracks_hz = analysis.shared(formants)[frames_in(analysis, [span]), :2].astype(np.float64)
    known_hz = tracks_hz[~np.isnan(tracks_hz).any(axis=1)]
    enough = len(known_hz) > len(tracks_hz) / 4
    log_formants = np.log(np.median(known_hz, axis=0)) if enough else np.full(2, np.nan)
    return Vowel(span, log_formants, pitch_of(analysis, span))


def other_quality(first: Vowel, second: Vowel) -> bool:
    """Whether two sounds are different vowels, and not one vowel from two mouths or two attempts."""
    semitones_apart = abs(first.pitch - second.pitch)
    # Dysarthria draws vowels towards the middle, where two may have one name, and yet differ in F2.
    if first.f2_apart(second) > OTHER_F2 and not semitones_apart > SAME_PITCH_SEMITONES:
        return True
    if first.quality == second.quality:
        return False
    if not np.linalg.norm(first.log_formants - second.log_formants) > _SAME_QUALITY:
        return False
    # One person's /a/ may be another's /o/ or /e/, but is nobody's /i/ or /u/.
    return {first.quality, second.quality} <= _CORNERS or semitones_apart < SAME_PITCH_SEMITONES


def may_be_other_quality(first: Vowel, second: Vowel) -> bool:
    """Whether two unlike sounds may be one person's two vowels: they share a pitch, and not their F2."""
    other_pitch = abs(first.pitch - second.pitch) > SAME_PITCH_SEMITONES
    return not other_pitch and first.f2_apart(second) > 2 * _BLURRING


def is_mixed(analysis: Analysis, span: Interval) -> bool:
    """Whether the two parts of a held sound differ so, that its mean formants are those of neither."""
    frames = loud_frames(analysis, span, LOUD_DB)
    counts = np.arange(_CHANGE_FRAMES, len(frames) - _CHANGE_FRAMES)
    if not len(counts):
        return False
    shape_db = envelopes_db(analysis, frames, VOWEL_ORDERS)
    sums_db = (shape_db - shape_db.mean(axis=0)).cumsum(axis=0, dtype=np.float64)[counts - 1]
    explained = (sums_db**2).sum(axis=1) / (counts * (len(frames) - counts))
    time_s = float(frames[counts[explained.argmax()]] * FRAME_STEP_S)
    sides = Interval(span.start_s, time_s), Interval(time_s, span.end_s)
    if not unlike(analysis, *sides):
        return False
    before, after = (_vowel(analysis, side).log_formants for side in sides)
    return bool(np.linalg.norm(before - after) > _BLURRING)


def asked_for(analysis: Analysis, vowels: Sequence[Vowel], quality: str) -> list[Vowel]:
    """The attempts at a vowel: those like the one that comes nearest to it, and no glides beside them."""
    if voiced := [vowel for vowel in vowels if vowel.quality]:
        nearest = min(voiced, key=lambda vowel: vowel.distance(quality))
        vowels = [
            vowel
            for vowel in vowels
            if not (other_quality(nearest, vowel) and unlike(analysis, nearest.span, vowel.span, ALIKE_DB))
        ]
    return [vowel for vowel in vowels if not _glides(analysis, vowel.span)] or list(vowels)


def _glides(analysis: Analysis, span: Interval) -> bool:
    """Whether the pitch passes through a wide range. One that leaps an octave spends no time in between."""
    values = semitones(analysis, span)
    if len(values) * FRAME_STEP_S < length_s(span) / 2:
        return False
    low, high = np.percentile(values, [10, 90])
    midway = np.abs(values - (low + high) / 2) < (high - low) / 4
    return bool(high - low > _GLIDE_SEMITONES and midway.sum() * FRAME_STEP_S > _MIDWAY_S)
