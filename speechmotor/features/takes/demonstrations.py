"""Telling an examiner's demonstration of a vowel or a train from one of the patient's attempts."""

from collections.abc import Sequence

import numpy as np

from speechmotor.dsp.frames import moving_average
from speechmotor.features.analysis import Analysis
from speechmotor.features.takes.sounds import (
    FINE_BIN_HZ,
    LOUD_DB,
    OTHER_PITCH_SEMITONES,
    length_s,
    loud_frames,
    mean_power,
    pitch_of,
    timbres_db,
)
from speechmotor.features.takes.vowels import SAME_PITCH_SEMITONES
from speechmotor.schemas.arrays import F32, F64
from speechmotor.schemas.findings.takes import Findings
from speechmotor.schemas.recording import Interval

LONGEST_DEMONSTRATION_S = 4.0  # a longer one may be the patient's own, before an attempt at another pitch
LONGER = 1.5  # times as long as a demonstration, for the patient's vowel
_OTHER_MOUTH_DB = 4.4  # the halves of nearly all vowels lie closer, and nine in ten pairs of one sex further
_SURE = 1.2  # times the limits, which the spectra of one vowel's halves do not reach
_ALIKE = 0.7  # of the limit. Two people differ by more, so that another pitch then settles nothing
_OCTAVE_SEMITONES = 10.5, 13.5  # period doubling moves a pitch so far, and its spectrum a little
_USUAL_HZ = 150.0  # the pitch to assume of a voice that has none
_AVERAGED_FRAMES = 100


def demonstrations(
    analysis: Analysis, attempts: Sequence[Interval], slack: float, *, one_task: bool
) -> tuple[set[Interval], Findings]:
    """The attempts in the first one's voice, where there is another voice. The examiner goes first.

    Spectra may differ `slack` times as much as those of one vowel. Unless the attempts are surely at
    `one_task`, two spectra may as well be one person's two vowels, or two syllables.
    """
    if len(attempts) < 2:
        return set(), Findings()
    pitches = np.array([pitch_of(analysis, span) for span in attempts])
    spectral = _from_first_db(analysis, attempts, pitches) / _OTHER_MOUTH_DB
    tonal = np.abs(np.nan_to_num(pitches - pitches[0])) / OTHER_PITCH_SEMITONES
    apart = np.maximum(tonal, spectral / slack)
    if apart.max() <= 1:
        return set(), Findings()
    theirs = apart <= max(1, apart.max() / 2)
    lengths_s = np.array([length_s(span) for span in attempts])
    shown_s, own_s = lengths_s[theirs].max(), lengths_s[~theirs].max()
    # An examiner shows the task briefly. Otherwise the second voice may as well be the examiner's.
    brief = shown_s < min(LONGEST_DEMONSTRATION_S, own_s)
    first = tuple(span for span, shown in zip(attempts, theirs, strict=True) if shown)
    one_pitch = not np.all(np.abs(pitches[~theirs] - pitches[0]) > SAME_PITCH_SEMITONES)
    # If so short a first sound was the patient's after all, it was a false start.
    sure = apart[~theirs].min() > _SURE or (one_task and brief and own_s > LONGER * shown_s)
    octave = np.digitize(tonal * OTHER_PITCH_SEMITONES, _OCTAVE_SEMITONES) == 1
    if (
        not sure
        or (spectral < np.where(octave, 1, _ALIKE))[~theirs].any()
        or (one_pitch and not (brief and one_task))
    ):
        return set(), Findings((), "maybe_two_voices", first)
    return set(first), Findings(doubt=None if brief else "two_voices")


def _from_first_db(analysis: Analysis, attempts: Sequence[Interval], pitches: F64) -> F32:
    """How far each attempt's spectral envelope is from the first one's, whatever its pitch and effort.

    A semitone moves every harmonic, so the spectra are smoothed over the widest spacing of harmonics.
    Their tilt is left out, as it follows how loudly one speaks.
    """
    loud = (loud_frames(analysis, span, LOUD_DB) for span in attempts)
    power = np.array([mean_power(analysis.signal, frames, _AVERAGED_FRAMES) for frames in loud])
    spacing_hz = np.nan_to_num(2 ** (pitches / 12), nan=_USUAL_HZ).max()
    smooth = moving_average(power.T, round(spacing_hz / FINE_BIN_HZ / 2) * 2 + 1).T
    shapes_db = timbres_db(smooth)[:, 1:]
    apart_db: F32 = np.linalg.norm(shapes_db - shapes_db[0], axis=1)
    return apart_db
