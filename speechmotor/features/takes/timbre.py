"""How unlike two stretches of speech sound: in spectrum, level and pitch, and to the voice encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from speechmotor.dsp.frames import moving_average
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.levels import decibels
from speechmotor.features.detection.syllables import nuclei
from speechmotor.features.pitch import FRAME_STEP_S, pitch
from speechmotor.features.takes.sounds import (
    TIMBRE_ORDERS,
    length_s,
    loud_frames,
    phrases,
    samples_of,
    semitones,
    short_spectra,
)
from speechmotor.features.takes.voice_encoder import VoiceEncoder, unit
from speechmotor.schemas.arrays import F32, F64, Ints, Mask
from speechmotor.schemas.recording import Interval

ONE_PERSON_SIMILARITY = 0.9
_SHORTEST_EMBEDDED_S = 3.0  # less speech than this does not show who is speaking
_MOST_EMBEDDED_S = 60.0  # and more adds nothing

_SPEECH_RANGE_DB = 20.0
_SOUND_FRAMES = 5  # what changes faster than this is flicker, which a phrase's mean loses
_SHRINKAGE = 0.1  # of each variance, as a few seconds give poor covariances
_STRENGTH_DB = 10.0  # puts periodicity on the scale of the decibels beside it
_PITCH_WEIGHT = 0.8  # of a difference in pitch, beside that in cepstra, each in squared standard deviations
_LEAST_PITCH_SD = 1.5  # semitones: even a monotone speaker's phrases differ by about this
_LEAST_VOICED_S = 0.3  # a pitch from less than this counts for less

# The columns of `Voices.rows`, after seconds and syllables. Those of pitch start with the voiced seconds.
_PITCH, _SHARE = slice(2, 5), 5
_TIMBRE = slice(6, 6 + TIMBRE_ORDERS + 2)
_EMBEDDING = slice(_TIMBRE.stop, None)


class _Scale(NamedTuple):
    limit: float  # the distance that counts as 1
    # In this many, what is said changes a description as much as the occasion does. Counting syllables
    # and not seconds spares slow speakers, whose seconds hold fewer kinds of sound.
    syllables: float

    def of(self, distance: F64, per_syllable: F64 | float) -> F64:
        return distance / self.limit / (1 + self.syllables * per_syllable)


_ALONE = _Scale(2.1, 20)
# The two seldom err together, so the sum of their evidence is better than either's.
_BESIDE_ENCODER, _ENCODER = _Scale(4.45, 20), _Scale(0.143, 8)


@dataclass(frozen=True)
class Voices:
    """A row for each phrase, such that a sum of rows describes those phrases together."""

    rows: F64

    @property
    def seconds(self) -> F64:
        return self.rows[:, 0]

    @property
    def encoded(self) -> bool:
        return bool(self.rows.shape[1] > _EMBEDDING.start)

    def distance(self, first: F64, second: F64, per_syllable: F64 | float = 0.0) -> F64:
        """Between sums of rows."""
        cepstral = _cepstral_distance(first, second)
        if not self.encoded:
            return _ALONE.of(cepstral, per_syllable)
        encoded = _cosine_distance(first, second)
        return _BESIDE_ENCODER.of(cepstral, per_syllable) + _ENCODER.of(encoded, per_syllable)

    def contrast(self, first: F64, second: F64) -> F64:
        """The distance less what shortness explains. One person's opening phrases seldom exceed 1."""
        return self.distance(first, second, 1 / first[:, 1] + 1 / second[:, 1])

    def between(self, first: Mask, second: Mask) -> float:
        """The contrast of two sets of phrases."""
        one, other = (self.rows[some].sum(axis=0, keepdims=True) for some in (first, second))
        return float(self.contrast(one, other)[0])

    def joined(self, firsts: Ints) -> "Voices":
        """With the rows from each of these places to the next as one."""
        return Voices(np.add.reduceat(self.rows, firsts))


def voices_of(analysis: Analysis, spans: Sequence[Interval], encoder: VoiceEncoder | None) -> Voices:
    seconds = np.array([length_s(span) for span in spans])[:, None]
    syllables = np.array([[max(1, len(nuclei(analysis, span)))] for span in spans], float)
    pitches = [semitones(analysis, span) for span in spans]
    voiced_s = np.array([len(each) * FRAME_STEP_S for each in pitches])[:, None]
    medians = np.array([np.median(each) if len(each) else 0 for each in pitches], float)[:, None]
    squares = np.array([np.var(each) if len(each) else 0 for each in pitches])[:, None] + medians**2
    columns = [seconds, syllables, voiced_s, voiced_s * medians, voiced_s * squares]
    columns.append(_timbres(analysis, spans))
    if encoder:
        columns.append(seconds * encoder.embed([analysis.signal[samples_of(span)] for span in spans]))
    return Voices(np.hstack(columns))


def _timbres(analysis: Analysis, spans: Sequence[Interval]) -> F64:
    """Each span's share of the loud frames, and that times its mean, in the take's standard deviations.

    Level is among the columns, as an examiner sits at another distance from the microphone.
    """
    loud = [loud_frames(analysis, span, _SPEECH_RANGE_DB) for span in spans]
    frames, spectra = np.concatenate(loud), analysis.shared(short_spectra)
    level_db, strength = decibels(spectra.mel.sum(axis=1)[frames]), analysis.shared(pitch).strength[frames]
    every = np.column_stack([spectra.timbre_db[frames], _unfaded_db(level_db), _STRENGTH_DB * strength])
    every -= every.mean(axis=0)
    slow = moving_average(every, _SOUND_FRAMES).astype(np.float64)
    spread = slow.T @ slow / len(slow)
    # A little is added, so that a spectrum that never changes in some direction does not magnify it.
    variances, axes = np.linalg.eigh(spread + np.diag(_SHRINKAGE * np.diag(spread) + 1e-3))
    counts = np.array([len(each) for each in loud])
    sums = np.add.reduceat(every, counts.cumsum() - counts, dtype=np.float64)
    shares: F64 = np.column_stack([counts, sums @ (axes / np.sqrt(variances))]) / len(frames)
    return shares


def _unfaded_db(level_db: F32) -> F32:
    """Without a steady fall, which is common in Parkinson's. A median is blind to one turn's level."""
    lag = max(1, len(level_db) // 3)
    fall_db = np.float32(max(0, float(np.median(level_db[:-lag] - level_db[lag:]))) / lag)
    return level_db + fall_db * np.arange(len(level_db), dtype=np.float32)


def _cosine_distance(first: F64, second: F64) -> F64:
    first, second = first[:, _EMBEDDING], second[:, _EMBEDDING]
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    distance: F64 = 1 - np.sum(first * second, axis=-1) / np.maximum(lengths, 1e-12)
    return distance


def _cepstral_distance(first: F64, second: F64) -> F64:
    share, other_share = first.T[_SHARE], second.T[_SHARE]
    apart = np.sum((first.T[_TIMBRE] / share - second.T[_TIMBRE] / other_share) ** 2, axis=0)
    # The cepstra were whitened by the spread of both groups together. This takes out the part between them.
    apart /= np.maximum(1 - share * other_share / (share + other_share) * apart, 0.05)
    distance: F64 = apart + _PITCH_WEIGHT * _pitch_distance(first.T[_PITCH], second.T[_PITCH])
    return distance


def _pitch_distance(first: F64, second: F64) -> F64:
    """In squared standard deviations: a voice that creaks, breaks or drifts must differ by more."""
    (voiced_s, total, squares), (other_s, other_total, other_squares) = first + 1e-9, second + 1e-9
    pitch, other_pitch = total / voiced_s, other_total / other_s
    variance = (squares - total * pitch + other_squares - other_total * other_pitch) / (voiced_s + other_s)
    trust = np.clip(np.minimum(voiced_s, other_s) / _LEAST_VOICED_S, 0, 1)
    distance: F64 = trust * (pitch - other_pitch) ** 2 / (variance + _LEAST_PITCH_SD**2)
    return distance


def speaker_embedding(analyses: Sequence[Analysis], encoder: VoiceEncoder) -> F32 | None:
    """One unit vector for a person's connected speech, or None where there are under 3 s of it.

    Two ids sound like one person where the dot product of theirs exceeds `ONE_PERSON_SIMILARITY`.
    That is a reason to ask, and no proof.

    Parameters
    ----------
    analyses
        The person's readings, phrases and monologues. Vowels and syllable trains do not compare with these.
    encoder
        From `read_voice_encoder`.

    Examples
    --------
    >>> first, second = (speaker_embedding(takes, encoder) for takes in (hers, his))  # doctest: +SKIP
    >>> first @ second > ONE_PERSON_SIMILARITY  # doctest: +SKIP
    False
    """
    spoken = [(analysis, span) for analysis in analyses for span in phrases(analysis)]
    total_s = length_s(*(span for _, span in spoken))
    if total_s < _SHORTEST_EMBEDDED_S:
        return None
    spoken = spoken[:: int(total_s // _MOST_EMBEDDED_S) + 1]
    embeddings = encoder.embed([analysis.signal[samples_of(span)] for analysis, span in spoken])
    return unit(np.array([length_s(span) for _, span in spoken], np.float32) @ embeddings)
