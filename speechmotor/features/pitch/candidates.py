"""The pitch tracker's first stage: each frame's likeliest periods, as peaks of the NCCF.

The search runs at 4 kHz, on the band that holds the strongest harmonics. Array indices in the inner
loops are unsigned, because a loop that might index from the end is not vectorised.
"""

from typing import NamedTuple

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.frames import frame_count
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.schemas.arrays import F32, Ints
from speechmotor.schemas.recording import WIDEST_PITCH_RANGE_HZ

HOP = 160  # samples between frames, at 16 kHz
FLOOR_HZ, CEILING_HZ = WIDEST_PITCH_RANGE_HZ
TINY_POWER = np.float32(1e-30)  # keeps digital silence from dividing by zero

_CANDIDATES = 6
_PARTIALS = 8
_TOP_HZ = 1500.0  # above, the band holds little but aliases
_BLOCK_FRAMES = 512
_DECIMATION = 4
_RATE_HZ = ANALYSIS_RATE_HZ // _DECIMATION
_STEP = HOP // _DECIMATION
_SHORTEST = int(_RATE_HZ / CEILING_HZ)
_LONGEST = int(_RATE_HZ / FLOOR_HZ) + 1
_LAGS = _LONGEST + 5  # interpolation reads four lags past a peak
_WEAKEST = 0.2  # no path takes a lower peak
_SHORTEST_WINDOW = 64
_VECTOR = 32  # a loop over a multiple of this many samples leaves no scalar remainder
_WIDEST = -(-2 * _LAGS // _VECTOR) * _VECTOR


def _low_pass(taps: int, cutoff: float, beta: float, *, centre: float) -> F32:
    """A Kaiser-windowed sinc with unit gain. `cutoff` is in cycles a sample."""
    distance = np.arange(taps) - centre
    weights = np.sinc(2 * cutoff * distance) * np.i0(beta * np.sqrt(1 - (distance / centre) ** 2))
    scaled: F32 = (weights / weights.sum()).astype(np.float32)
    return scaled


def _windows() -> tuple[F32, Ints, Ints]:
    """For each lag: a Hann window, its start relative to the frame's centre, and its padded length.

    Two periods weigh every part of the cycle alike, wherever the pulses fall. The window and its
    lagged copy straddle the frame's centre, so that the track has no delay at any F0.
    """
    lags = np.arange(_LAGS)
    widths = np.maximum(2 * lags, _SHORTEST_WINDOW)
    starts = 1 - (widths + lags + 1) // 2
    position = (np.arange(_WIDEST) + (starts + lags / 2)[:, None]) / widths[:, None]
    weights = np.where(np.abs(position) < 0.5, np.cos(np.pi * position) ** 2, 0)
    return weights.astype(np.float32), starts, -(-widths // _VECTOR) * _VECTOR


_ANTI_ALIAS = _low_pass(32, 1300 / ANALYSIS_RATE_HZ, 4.0, centre=16)
_TREND = _low_pass(49, 0.0, 3.0, centre=24)
_HALF_SAMPLE = _low_pass(8, 0.5, 4.0, centre=3.5)
_WINDOWS = _windows()
_REACH = (_WIDEST + _LAGS) // 2 + _VECTOR  # of a frame, to each side of its centre
_MARGIN = _DECIMATION * (_REACH + len(_TREND) // 2) + len(_ANTI_ALIAS) // 2


class Candidates(NamedTuple):
    """Frames x candidates, in no order. An unused place has a peak of 0."""

    f0_hz: F32
    peak: F32
    imbalance: F32  # 0 where the two windows have the same energy, towards 1 where one has it all
    rival: F32  # the NCCF at a half or a third of the period, whichever is higher; 0 at least
    power: F32  # of the searched band, one value a frame
    best_peak: F32  # the highest of each frame
    band: F32  # the searched band itself, for `partials`


def find_candidates(signal: F32) -> Candidates:
    """The NCCF peaks of every frame of a 16 kHz signal."""
    frames = frame_count(len(signal), HOP, HOP, centred=True)
    f0_hz = np.full((frames, _CANDIDATES), FLOOR_HZ, np.float32)
    peak, imbalance, rival = np.zeros((3, *f0_hz.shape), np.float32)
    power, whole = np.empty(frames, np.float32), np.zeros(frames * _STEP, np.float32)
    for first in range(0, frames, _BLOCK_FRAMES):
        block = slice(first, min(first + _BLOCK_FRAMES, frames))
        piece = _extended(signal, first * HOP - _MARGIN, block.stop * HOP + _MARGIN)
        band = _search_band(piece, _ANTI_ALIAS, _TREND)
        _correlate(band, *_WINDOWS, *(array[block] for array in (f0_hz, peak, imbalance, rival, power)))
        whole[first * _STEP : block.stop * _STEP] = band[_REACH : _REACH + (block.stop - first) * _STEP]
    best_peak = np.ascontiguousarray(peak.T).max(axis=0)  # numpy is slow to reduce a short last axis
    return Candidates(f0_hz, peak, imbalance, rival, power, best_peak, whole)


def partials(band: F32, spacing_hz: F32, periods: float) -> F32:
    """Frames x 8: the power at the multiples of each frame's frequency, over so many of its periods.

    NaN above the searched band, and where the frequency is NaN.
    """
    power = np.full((len(spacing_hz), _PARTIALS), np.nan, np.float32)
    _goertzel(band, spacing_hz, float(periods), power)
    return power


@kernel
def _goertzel(band: F32, spacing_hz: F32, periods: float, power: F32) -> None:
    """Under a Hann window. Its cosine, like those of the multiples, comes by recurrence."""
    twice_cos = np.empty(_PARTIALS, np.float32)
    last, before = np.empty(_PARTIALS, np.float32), np.empty(_PARTIALS, np.float32)
    for frame in range(len(spacing_hz)):
        if not spacing_hz[frame] > 0:
            continue
        angle = 2 * np.pi * spacing_hz[frame] / _RATE_HZ
        length = min(int(2 * np.pi * periods / angle + 0.5), len(band))
        start = min(max(frame * _STEP - length // 2, 0), len(band) - length)
        first, previous = 2 * np.cos(angle), 2.0
        now = first
        for k in range(_PARTIALS):
            twice_cos[k], last[k], before[k] = now, 0, 0
            now, previous = first * now - previous, now
        turn = np.cos(2 * np.pi / length)
        now, previous = 1.0, turn
        for n in range(length):
            sample = np.float32(1 - now) * band[np.uint64(start + n)]
            now, previous = 2 * turn * now - previous, now
            for k in range(_PARTIALS):
                last[k], before[k] = sample - before[k] + twice_cos[k] * last[k], last[k]
        for k in range(min(_PARTIALS, int(_TOP_HZ / spacing_hz[frame]))):
            total = last[k] ** 2 + before[k] ** 2 - twice_cos[k] * last[k] * before[k]
            power[frame, k] = max(total, 0) + TINY_POWER


def _extended(signal: F32, start: int, stop: int) -> F32:
    """A stretch that may overhang the signal. Holding the end values keeps an offset from making a step."""
    piece = np.empty(stop - start, np.float32)
    before, inside = max(-start, 0), signal[max(start, 0) : stop]
    piece[:before] = inside[0]
    piece[before : before + len(inside)] = inside
    piece[before + len(inside) :] = inside[-1]
    return piece


@kernel
def _search_band(piece: F32, anti_alias: F32, trend: F32) -> F32:
    """Decimate to 4 kHz, and take out offset and rumble.

    The taps are arguments: a loop of a known length is unrolled, and then vectorised far worse.
    """
    low = np.empty((len(piece) - len(anti_alias)) // _DECIMATION, np.float32)
    for n in range(len(low)):
        total = np.float32(0)
        for tap in range(len(anti_alias)):
            total += anti_alias[tap] * piece[np.uint64(_DECIMATION * n + tap)]
        low[n] = total
    band = np.empty(len(low) - len(trend) + 1, np.float32)
    for n in range(len(band)):
        total, centre = np.float32(0), low[np.uint64(n + len(trend) // 2)]
        for tap in range(len(trend)):
            total += trend[tap] * (centre - low[np.uint64(n + tap)])
        band[n] = total
    return band


@kernel
def _correlate(
    band: F32,
    windows: F32,
    starts: Ints,
    lengths: Ints,
    f0_hz: F32,
    peak: F32,
    imbalance: F32,
    rival: F32,
    power: F32,
) -> None:
    nccf, early, late = np.empty(_LAGS, np.float32), np.empty(_LAGS, np.float32), np.empty(_LAGS, np.float32)
    merit = np.empty(_CANDIDATES, np.float32)
    for frame in range(len(power)):
        for lag in range(_LAGS):
            start = frame * _STEP + _REACH + starts[lag]
            first = second = product = np.float32(0)
            for n in range(lengths[lag]):
                one, other = band[np.uint64(start + n)], band[np.uint64(start + lag + n)]
                first += windows[lag, n] * one * one
                second += windows[lag, n] * other * other
                product += windows[lag, n] * one * other
            nccf[lag], early[lag], late[lag] = product, first, second
        power[frame] = early[0]
        for lag in range(_LAGS):
            early[lag], late[lag] = np.sqrt(early[lag] + TINY_POWER), np.sqrt(late[lag] + TINY_POWER)
            nccf[lag] /= early[lag] * late[lag]
        for place in range(_CANDIDATES):
            merit[place] = 0
        worst = 0
        for lag in range(_SHORTEST, _LONGEST + 1):
            if (nccf[lag] > _WEAKEST) & (nccf[lag] > nccf[lag - 1]) & (nccf[lag] >= nccf[lag + 1]):
                period, height = _interpolated_peak(nccf, lag)
                # A high voice has more equally good multiples of its period than there are places.
                value = height * (1 - 0.002 * period)
                if value > merit[worst] and period * CEILING_HZ > 0.98 * _RATE_HZ:
                    merit[worst], f0_hz[frame, worst], peak[frame, worst] = value, _RATE_HZ / period, height
                    imbalance[frame, worst] = (early[lag] - late[lag]) ** 2 / (
                        early[lag] ** 2 + late[lag] ** 2
                    )
                    rival[frame, worst] = max(_near(nccf, period / 2), _near(nccf, period / 3), 0.0)
                    for place in range(_CANDIDATES):
                        worst = place if merit[place] < merit[worst] else worst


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


@kernel
def _near(nccf: F32, period: float) -> float:
    """The NCCF between lags, by a parabola. 0 for a period above the range."""
    if period < _SHORTEST:
        return 0.0
    lag = int(period + 0.5)
    left, middle, right, shift = nccf[lag - 1], nccf[lag], nccf[lag + 1], period - lag
    return float(middle + shift / 2 * (right - left + shift * (left + right - 2 * middle)))
