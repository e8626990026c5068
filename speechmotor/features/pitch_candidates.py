"""The pitch tracker's first stage: each frame's likeliest periods, as peaks of the NCCF.

The search runs at 4 kHz, on the band that holds the strongest harmonics. Array indices in the inner
loops are unsigned, because a loop that might index from the end is not vectorised.
"""

from typing import NamedTuple

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.schemas.arrays import F32, F64

HOP = 160  # samples between frames, at 16 kHz
FLOOR_HZ = 50.0
CEILING_HZ = 700.0

_CANDIDATES = 6
_BLOCK_FRAMES = 512
_DECIMATION = 4
_RATE_HZ = 4000
_STEP = HOP // _DECIMATION
_SHORTEST = int(_RATE_HZ / CEILING_HZ)
_LONGEST = int(_RATE_HZ / FLOOR_HZ) + 1
_LAGS = _LONGEST + 5  # interpolation reads four lags past a peak


def _low_pass(taps: int, cutoff: float, beta: float) -> F64:
    """A windowed sinc with unit gain. `cutoff` is in cycles a sample."""
    weights = np.sinc(2 * cutoff * (np.arange(taps) - (taps - 1) / 2)) * np.kaiser(taps, beta)
    return np.asarray(weights / weights.sum())


_ANTI_ALIAS = _low_pass(32, 1100 / 16_000, 4.0).astype(np.float32)
_TREND = _low_pass(65, 0.0, 3.0).astype(np.float32)
_HALF_SAMPLE = _low_pass(8, 0.5, 4.0).astype(np.float32)
_WINDOW = (np.hanning(98)[1:-1] ** 0.5).astype(np.float32)
_REACH = (len(_WINDOW) + _LAGS) // 2 + 1  # of a frame, to each side of its centre
_MARGIN = _DECIMATION * (_REACH + len(_TREND) // 2) + len(_ANTI_ALIAS) // 2


class Candidates(NamedTuple):
    """Frames by candidates, the best first. An unused place has a peak of 0."""

    f0_hz: F32
    peak: F32
    level_db: F32  # of the searched band, a value a frame
    total_db: F32


def find_candidates(signal: F32) -> Candidates:
    """The NCCF peaks of every frame of a 16 kHz signal."""
    frames = -(-len(signal) // HOP)
    f0_hz = np.full((frames, _CANDIDATES), FLOOR_HZ, np.float32)
    peak = np.zeros((frames, _CANDIDATES), np.float32)
    power = np.empty(frames, np.float32)
    for first in range(0, frames, _BLOCK_FRAMES):
        block = slice(first, min(first + _BLOCK_FRAMES, frames))
        band = _search_band(_extended(signal, first * HOP - _MARGIN, block.stop * HOP + _MARGIN))
        _correlate(band, f0_hz[block], peak[block], power[block])
    level_db = 10 * np.log10(power + np.float32(1e-30))
    return Candidates(f0_hz, peak, level_db, level_db)


def _extended(signal: F32, start: int, stop: int) -> F32:
    """A stretch that may overhang the signal. Holding the end values keeps an offset from making a step."""
    piece = np.empty(stop - start, np.float32)
    before, inside = max(-start, 0), signal[max(start, 0) : stop]
    piece[:before] = inside[0]
    piece[before : before + len(inside)] = inside
    piece[before + len(inside) :] = inside[-1]
    return piece


@kernel
def _search_band(piece: F32) -> F32:
    """Decimate to 4 kHz, and take out offset and rumble."""
    low = np.empty((len(piece) - len(_ANTI_ALIAS)) // _DECIMATION, np.float32)
    for n in range(len(low)):
        total = np.float32(0)
        for tap in range(len(_ANTI_ALIAS)):
            total += _ANTI_ALIAS[tap] * piece[np.uint64(_DECIMATION * n + tap)]
        low[n] = total
    band = np.empty(len(low) - len(_TREND) + 1, np.float32)
    for n in range(len(band)):
        total, centre = np.float32(0), low[np.uint64(n + len(_TREND) // 2)]
        for tap in range(len(_TREND)):
            total += _TREND[tap] * (centre - low[np.uint64(n + tap)])
        band[n] = total
    return band


@kernel
def _windowed_product(band: F32, first: int, second: int) -> np.float32:
    total = np.float32(0)
    for n in range(len(_WINDOW)):
        total += _WINDOW[n] * band[np.uint64(first + n)] * band[np.uint64(second + n)]
    return total


@kernel
def _correlate(band: F32, f0_hz: F32, peak: F32, power: F32) -> None:
    scale = np.empty(len(band) - len(_WINDOW), np.float32)
    for n in range(len(scale)):
        scale[n] = _windowed_product(band, n, n)
    for frame in range(len(power)):
        power[frame] = scale[frame * _STEP + _REACH - len(_WINDOW) // 2]
    for n in range(len(scale)):
        scale[n] = np.float32(1) / np.sqrt(scale[n] + np.float32(1e-30))
    nccf = np.ones(_LAGS, np.float32)
    merit = np.empty(_CANDIDATES, np.float32)
    for frame in range(len(power)):
        start = frame * _STEP + _REACH - len(_WINDOW) // 2
        for lag in range(1, _LAGS):
            early = start - lag // 2  # the two windows straddle the frame's centre at every lag
            nccf[lag] = _windowed_product(band, early, early + lag) * scale[early] * scale[early + lag]
        for place in range(_CANDIDATES):
            merit[place] = 0
        for lag in range(_SHORTEST, _LONGEST + 1):
            if nccf[lag] > 0.1 and nccf[lag] > nccf[lag - 1] and nccf[lag] >= nccf[lag + 1]:
                period, height = _interpolated_peak(nccf, lag)
                value = height * (1 - 0.002 * period)
                place = _CANDIDATES
                while place > 0 and value > merit[place - 1]:
                    place -= 1
                    if place + 1 < _CANDIDATES:
                        merit[place + 1] = merit[place]
                        f0_hz[frame, place + 1] = f0_hz[frame, place]
                        peak[frame, place + 1] = peak[frame, place]
                if place < _CANDIDATES:
                    merit[place], f0_hz[frame, place], peak[frame, place] = value, _RATE_HZ / period, height


@kernel
def _interpolated_peak(nccf: F32, lag: int) -> tuple[float, float]:
    """Place and height of the peak near `lag`: a parabola through band-limited half-sample values."""
    left = right = np.float32(0)
    for tap in range(len(_HALF_SAMPLE)):
        left += _HALF_SAMPLE[tap] * nccf[np.uint64(lag - 4 + tap)]
        right += _HALF_SAMPLE[tap] * nccf[np.uint64(lag - 3 + tap)]
    place, middle = float(lag), nccf[lag]
    if right > middle and right >= left:
        place, left, middle, right = lag + 0.5, middle, right, nccf[lag + 1]
    elif left > middle:
        place, left, middle, right = lag - 0.5, nccf[lag - 1], left, middle
    shift = 0.5 * (right - left) / (2 * middle - left - right + 1e-12)
    return place + 0.5 * shift, min(middle + 0.25 * (right - left) * shift, 1.0)
