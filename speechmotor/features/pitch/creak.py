"""Frames off the speaker's modal voice: creak and deep period doubling under it, and breaks above it.

Lively intonation goes as far from the median, but it glides there.
"""

import numpy as np

from speechmotor.dsp.frames import runs
from speechmotor.features.timebase import median
from speechmotor.schemas.arrays import F32, Ints, Mask

# In semitones.
_ASIDE = 4.0  # from the median, where a stretch that may be off the modal voice begins
_FAR = 9.0  # from the median. No intonation stays so low
_LEAP, _GLIDE = 5.0, 0.15  # between two voiced frames, and more for each frame from one to the other


def modal_f0(f0_hz: F32) -> F32:
    """The track, with NaN in the stretches that drop under the modal voice by a leap or lie far under it."""
    modal_hz = f0_hz
    for _ in range(2):  # the first median is pulled down by the creak itself
        frames, semitones, leaps = _steps(f0_hz, modal_hz)
        modal_hz = f0_hz.copy()
        for first, stop in zip(*runs(semitones < -_ASIDE), strict=True):
            if leaps[first : stop + 1].any() or np.mean(semitones[first:stop] < -_FAR) > 0.5:
                modal_hz[frames[first:stop]] = np.nan
    return modal_hz


def high_breaks(f0_hz: F32) -> Mask:
    """The frames far above the median, in stretches with a leap."""
    frames, semitones, leaps = _steps(f0_hz, f0_hz)
    found = np.zeros(len(f0_hz), bool)
    for first, stop in zip(*runs(semitones > _ASIDE), strict=True):
        if leaps[first : stop + 1].any():
            found[frames[first:stop]] = semitones[first:stop] > _FAR
    return found


def _steps(f0_hz: F32, usual_hz: F32) -> tuple[Ints, F32, Mask]:
    """The voiced frames, their semitones above the median of `usual_hz`, and whether a leap precedes each."""
    frames = np.flatnonzero(f0_hz > 0)
    semitones = 12 * np.log2(f0_hz[frames] / np.float32(median(usual_hz)))
    return (
        frames,
        semitones,
        np.r_[False, np.abs(np.diff(semitones)) > _LEAP + _GLIDE * np.diff(frames), False],
    )
