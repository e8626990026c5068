"""Tidying a yes or no for each frame of `Levels`."""

import numpy as np

from speechmotor.dsp.frames import runs
from speechmotor.features.levels import to_frames
from speechmotor.schemas.arrays import Ints, Mask


def lasting(mask: Mask, seconds: float) -> Mask:
    """Without the runs that are shorter than `seconds`."""
    starts, stops = runs(mask)
    kept = stops - starts >= to_frames(seconds)
    return _mask(starts[kept], stops[kept], len(mask))


def bridged(mask: Mask, seconds: float) -> Mask:
    """With the gaps between runs filled where they are shorter than `seconds`."""
    starts, stops = runs(mask)
    short = starts[1:] - stops[:-1] < to_frames(seconds)
    return mask | _mask(stops[:-1][short], starts[1:][short], len(mask))


def widened(mask: Mask, seconds: float) -> Mask:
    """With `seconds` added to both ends of each run."""
    starts, stops = runs(mask)
    return _mask(starts - to_frames(seconds), stops + to_frames(seconds), len(mask))


def holding(mask: Mask, cores: Mask) -> Mask:
    """The runs of `mask` that hold a frame of `cores`."""
    starts, stops = runs(mask)
    places = np.flatnonzero(cores)
    kept = np.searchsorted(places, stops) > np.searchsorted(places, starts)
    return _mask(starts[kept], stops[kept], len(mask))


def _mask(starts: Ints, stops: Ints, length: int) -> Mask:
    """True from each start to its stop. They may overlap, and lie past the ends."""
    steps = np.zeros(length + 1, np.int32)
    np.add.at(steps, np.clip(starts, 0, length), 1)
    np.add.at(steps, np.clip(stops, 0, length), -1)
    return np.cumsum(steps[:-1], dtype=np.int32) > 0
