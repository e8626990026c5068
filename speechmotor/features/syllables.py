"""Finding the syllables of connected speech, as peaks of sonority."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from speechmotor.dsp.peaks import swings
from speechmotor.features.activity import activity
from speechmotor.features.analysis import Analysis
from speechmotor.features.levels import STEP_S, frames_of, levels, smoothed, smoothed_db
from speechmotor.schemas.arrays import F32, F64, Ints, Mask
from speechmotor.schemas.recording import Interval

NUCLEUS_DIP_DB = 2.5
_SILENCE_DB = -45.0
# The first formant's band rises in each vowel. Under it lie nasals and voiced closures, over it bursts.
_BAND_WEIGHTS = np.array([0.2, 1, 0.1, 0, 0], np.float32)


@dataclass(frozen=True)
class Sonority:
    """The level of the vowel bands against the speech level, with a frame of silence added at each end."""

    first: int  # the frame of `Levels` at which it starts
    level_db: F32
    audible: Mask

    def peaks(self, dip_db: float) -> Ints:
        peaks, _ = swings(self.level_db, dip_db)
        return peaks[self.audible[peaks]]

    def valleys(self, peaks: Ints) -> Ints:
        """The lowest frame before, between and after the peaks."""
        bounds = [0, *peaks.tolist(), len(self.level_db)]
        return np.array([start + self.level_db[start:stop].argmin() for start, stop in pairwise(bounds)])


def sonority(analysis: Analysis, span: Interval, smoothing_s: float) -> Sonority:
    sound, found = analysis.shared(levels), analysis.shared(activity)
    frames = frames_of(span)
    # Twice, because one flat average leaves the ripple of a low voice's pulses.
    level_db = (
        smoothed_db(smoothed(sound.bands[frames] @ _BAND_WEIGHTS, smoothing_s), smoothing_s) - found.speech_db
    )
    return Sonority(
        frames.start - 1,
        np.concatenate([[_SILENCE_DB], level_db.clip(min=_SILENCE_DB), [_SILENCE_DB]], dtype=np.float32),
        np.concatenate([[False], found.audible[frames], [False]]),
    )


def nuclei(analysis: Analysis, span: Interval, dip_db: float = NUCLEUS_DIP_DB) -> list[Interval]:
    """The syllables in a span, each from the dip before its vowel to the dip after."""
    contour = sonority(analysis, span, 0.035)
    peaks = contour.peaks(dip_db)
    voiced = analysis.shared(levels).voiced
    near = np.clip(contour.first + peaks[:, None] + np.arange(-2, 3), 0, len(voiced) - 1)
    # A peak as loud as the vowels is one, voiced or not: some speakers have no voice.
    peaks = peaks[voiced[near].any(axis=1) | (contour.level_db[peaks] > -12)]
    times_s = np.clip((contour.first + contour.valleys(peaks)) * STEP_S, span.start_s, span.end_s)
    return [Interval(*ends) for ends in pairwise(times_s.tolist())]


def peak_levels_db(analysis: Analysis, syllables: Sequence[Interval]) -> F64:
    """The highest level in each syllable. One that was marked as a point is taken to last 0.1 s."""
    level_db = analysis.shared(levels).level_db
    spans = (span if span.end_s > span.start_s else Interval(span[0], span[0] + 0.1) for span in syllables)
    return np.array([max(level_db[frames_of(span)].tolist(), default=np.nan) for span in spans])
