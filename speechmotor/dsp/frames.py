"""Cutting a signal into frames, and working along a contour of one value a frame."""

from collections.abc import Iterator
from functools import cache
from typing import Literal

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.schemas.arrays import F32, Ints, Mask

Padding = Literal["constant", "reflect"]  # zeros, or the signal mirrored about its end samples

BLOCK_VALUES = 1 << 16  # a block, its spectra and their powers stay in a core's second-level cache


def frame_count(samples: int, length: int, shift: int, *, centred: bool = False) -> int:
    """How many frames lie wholly inside a signal or, if `centred`, have their centre inside it."""
    return -(-samples // shift) if centred else max(0, (samples - length) // shift + 1)


def padded_slice(signal: F32, start: int, stop: int, *, padding: Padding = "constant") -> F32:
    """`signal[start:stop]`, continued past either end. A view where it lies inside the signal."""
    samples = len(signal)
    if start >= 0 and stop <= samples:
        return signal[start:stop]
    if padding == "reflect" and samples:
        period = max(1, 2 * samples - 2)
        places = np.arange(start, stop) % period
        return signal[np.minimum(places, period - places)]
    piece = np.zeros(stop - start, signal.dtype)
    first, last = max(start, 0), min(stop, samples)
    if first < last:
        piece[first - start : last - start] = signal[first:last]
    return piece


def frame_blocks(
    signal: F32,
    length: int,
    shift: int,
    *,
    centred: bool = False,
    padding: Padding = "constant",
) -> Iterator[tuple[slice, F32]]:
    """Every frame, a block at a time: the block's frame numbers, and a read-only frames x samples view.

    Frame i starts on sample i * shift or, if `centred`, has that sample at index length // 2.
    """
    count = frame_count(len(signal), length, shift, centred=centred)
    step = max(16, BLOCK_VALUES // length // 16 * 16)  # whole SIMD batches for the FFT
    for first in range(0, count, step):
        frames = min(step, count - first)
        start = first * shift - (length // 2 if centred else 0)
        piece = np.ascontiguousarray(
            padded_slice(signal, start, start + (frames - 1) * shift + length, padding=padding)
        )
        # sliding_window_view gives the same view, at ten times the cost of this call.
        view = np.ndarray((frames, length), piece.dtype, piece, 0, (shift * piece.itemsize, piece.itemsize))
        view.flags.writeable = False
        yield slice(first, first + frames), view


@cache
def hann_window(length: int) -> F32:
    """Periodic, so symmetric about index length / 2. Shared between callers, so read-only."""
    weights = (0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / length)).astype(np.float32)
    weights.flags.writeable = False
    return weights


def runs(mask: Mask) -> tuple[Ints, Ints]:
    """The starts and the (exclusive) stops of the stretches where `mask` is true."""
    bounded = np.zeros(len(mask) + 2, np.bool_)
    bounded[1:-1] = mask
    edges = np.flatnonzero(bounded[1:] != bounded[:-1])
    return edges[::2].copy(), edges[1::2].copy()


def moving_average(contours: F32, width: int = 3) -> F32:
    """The mean of an odd number of frames around each frame. Frames are the first axis.

    NaN stays NaN. Beside a NaN, as at the ends, the last valid value stands in for those beyond it.
    """
    return _filter(contours, np.full(width, 1 / width, np.float32))


def deltas(contours: F32, reach: int = 2) -> F32:
    """The slope, per frame, of the line fitted to `reach` frames either side. NaN as in `moving_average`."""
    offsets = np.arange(-reach, reach + 1, dtype=np.float32)
    return _filter(contours, offsets / (offsets @ offsets), level=0.0)


def _filter(contours: F32, taps: F32, level: float = 1.0) -> F32:
    columns = np.require(contours[:, None] if contours.ndim == 1 else contours, np.float32, ("C", "W"))
    filtered = np.empty_like(columns)
    _filter_runs(columns, taps, np.float32(level), filtered)
    return filtered.reshape(contours.shape)


@kernel
def _filter_runs(columns: F32, taps: F32, level: np.float32, filtered: F32) -> None:
    """Taps that sum to `level` are applied to differences from the centre, so a constant stays exact."""
    frames, count = columns.shape
    reach = len(taps) // 2
    change = np.empty(count, np.float32)
    inside = np.empty(count, np.bool_)  # whether the centre's run of valid frames reaches this far
    for frame in range(frames):
        for column in range(count):
            filtered[frame, column] = level * columns[frame, column]
        for direction in range(-1, 2, 2):
            for column in range(count):
                change[column] = 0.0
                inside[column] = True
            for step in range(1, reach + 1):
                other = min(max(frame + direction * step, 0), frames - 1)
                tap = taps[reach + direction * step]
                for column in range(count):
                    further, nearer = columns[other, column] - columns[frame, column], change[column]
                    valid = inside[column] & (further == further)
                    inside[column] = valid
                    change[column] = further if valid else nearer
                    filtered[frame, column] += tap * change[column]
