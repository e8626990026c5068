"""Glottal cycles, timed to a fraction of a sample, and their jitter and shimmer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch import checked_signal, pitch
from speechmotor.features.pitch.candidates import HOP
from speechmotor.features.pitch.rumble import without_rumble
from speechmotor.schemas.arrays import F32, F64, Ints

_SEARCH = 0.15  # how far a period may lie from the pitch track's, as a share of it
# Below this correlation, or beyond this change of amplitude, what follows a pulse is noise or its own echo.
_MIN_MATCH = 0.3
_MAX_GROWTH = 2.0

_LANES = 32  # loops over a multiple of this many samples are vectorised with no remainder
_REACH = 6  # lags either side from which the correlation is interpolated
_STEPS = 8  # interpolated points to a lag
_LAGS = np.arange(-_REACH, _REACH + 1)[:, None]
_SHIFTS = np.arange(-_STEPS, _STEPS + 1) / _STEPS
_BAND = 5 / 8  # of the Nyquist frequency
# Lags x shifts: the interpolator with the least squared error up to 5 kHz. A windowed sinc's ripple of 0.2%
# would pull periods towards half samples, and hide any mismatch smaller than itself.
_INTERPOLATOR = np.linalg.solve(np.sinc(_BAND * (_LAGS - _LAGS.T)), np.sinc(_BAND * (_LAGS - _SHIFTS))).copy()

# A larger step between neighbours is a break or a change of register. These are Praat's standard limits.
_MAX_PERIOD_FACTOR = 1.3
_MAX_AMPLITUDE_FACTOR = 1.6


@dataclass(frozen=True)
class Cycles:
    """One entry per glottal pulse. Period, growth and match are NaN where no pulse follows directly."""

    time_s: F64  # the centre of the pulse's energy
    amplitude: F64  # RMS around the pulse
    period_s: F64  # the delay at which the next pulse matches this one best
    growth: F64  # the next pulse's amplitude over this one's
    match: F64  # their normalised correlation, up to 1


def cycles(analysis: Analysis) -> Cycles:
    """The recording's glottal cycles. Get them with `analysis.shared(cycles)`."""
    return mark_cycles(analysis.shared(without_rumble), analysis.shared(pitch).f0_hz)


def mark_cycles(signal: F32, f0_hz: F32) -> Cycles:
    """The cycles of a 16 kHz signal, wherever its pitch track is voiced."""
    marks = _mark(checked_signal(signal), np.float32(ANALYSIS_RATE_HZ) / f0_hz, HOP)
    time, amplitude, period, growth, match = marks.T.copy()
    return Cycles(time / ANALYSIS_RATE_HZ, amplitude, period / ANALYSIS_RATE_HZ, growth, match)


@kernel
def _mark(signal: F32, periods: F32, hop: int) -> F64:
    """Pulses x the fields of `Cycles`, with times in samples."""
    longest = turns = 1.0
    for period in periods:
        if period > 0:
            longest = max(longest, period)
            turns += 2 * hop / period + 1
    marks = np.empty((int(turns), 5))
    size = 3 * int(longest) + 4 * _LANES
    sound, weights, weighted = (
        np.zeros(size, np.float32),
        np.zeros(size, np.float32),
        np.zeros(size, np.float32),
    )
    products, fine = np.zeros(size, np.float32), np.zeros(2 * _STEPS + 1)

    count, at, following = 0, 0.0, False
    while count < len(marks):
        frame = int(at / hop + 0.5)
        if frame >= len(periods):
            break
        period = float(periods[frame])
        if not period > 0:
            at, following = (frame + 0.501) * hop, False
            continue
        if not following:
            at = _loudest(signal, max(at, period / 2), period)
        start = max(0, int(at - period / 2) + 1)
        if start + (2 + _SEARCH) * period + _REACH + 2 > len(signal):
            break

        length = (int(period) + _LANES) // _LANES * _LANES
        _copy_centred(
            signal[start : start + int(1.25 * period) + length + 2 * _REACH], int(2 * period), sound
        )
        energy, pull = _weigh(sound, at - start, period / 2, length, weights, weighted)
        lag, next_energy, product = _best_lag(sound, weights, weighted, length, period, products, fine)
        growth, match = np.sqrt(next_energy / energy), product / np.sqrt(energy * next_energy)
        next_frame = min(int((at + lag) / hop + 0.5), len(periods) - 1)
        following = match > _MIN_MATCH and 1 / _MAX_GROWTH < growth < _MAX_GROWTH and periods[next_frame] > 0

        marks[count, 0] = at
        marks[count, 1] = np.sqrt(energy / (period * 8 / 15))  # the window's area
        marks[count, 2] = lag if following else np.nan
        marks[count, 3] = growth if following else np.nan
        marks[count, 4] = min(match, 1.0) if following else np.nan
        count += 1
        # The window creeps towards the centre of the pulse's energy, wherever the stretch began. It moves
        # between measurements only, so none of this reaches a period.
        at += lag + pull / 2 if following else period / 2
    return marks[:count]


@kernel
def _loudest(signal: F32, start: float, period: float) -> float:
    """The sample of one period that lies furthest from their mean."""
    piece = signal[int(start) : int(start + period)]
    mean = 0.0
    for value in piece:
        mean += value / len(piece)
    best = 0
    for i in range(len(piece)):
        if abs(piece[i] - mean) > abs(piece[best] - mean):
            best = i
    return float(int(start) + best)


@kernel
def _copy_centred(piece: F32, two_periods: int, sound: F32) -> None:
    """Take off any offset. What lies in `sound` past the piece only ever meets a weight of 0."""
    mean = np.float32(0)
    for i in range(two_periods):
        mean += piece[i]
    mean /= np.float32(two_periods)
    for i in range(len(piece)):
        sound[i] = piece[i] - mean


@kernel
def _weigh(
    sound: F32, centre: float, half_width: float, length: int, weights: F32, weighted: F32
) -> tuple[float, float]:
    """Lay a bell over one pulse. Gives the energy under it, and how far off centre that lies."""
    middle, scale, one = np.float32(centre), np.float32(1 / half_width**2), np.float32(1)
    energy = moment = np.float32(0)
    for i in range(length):
        offset = np.float32(np.int32(i)) - middle
        root = max(one - offset * offset * scale, np.float32(0))
        weights[i] = root * root
        weighted[i] = root * root * sound[i]
        energy += weighted[i] * sound[i]
        moment += weighted[i] * sound[i] * offset
    return float(energy), float(moment / energy)


@kernel
def _best_lag(
    sound: F32, weights: F32, weighted: F32, length: int, period: float, products: F32, fine: F64
) -> tuple[float, float, float]:
    """The lag of the highest normalised correlation, with the energy and the product there."""
    low, high = int((1 - _SEARCH) * period), int((1 + _SEARCH) * period) + 1
    for first in range(low - _REACH, high + _REACH + 1, 4):
        _four_products(weighted, sound, first, length, products)
    lag = low
    for other in range(low + 1, high + 1):
        if products[other] > products[lag]:
            lag = other

    # Normalising moves the peak a little: climb to it.
    before, here, after = _energies(sound, weights, lag, length)
    direction = 1 if products[lag + 1] / np.sqrt(after) > products[lag - 1] / np.sqrt(before) else -1
    while low <= lag + direction <= high:
        beside = after if direction == 1 else before
        if not products[lag + direction] / np.sqrt(beside) > products[lag] / np.sqrt(here):
            break
        lag += direction
        before, here, after = _energies(sound, weights, lag, length)

    # The product is band-limited like the sound. The energy, under a smooth window, is nearly a parabola.
    slope, bend = (after - before) / 2, (after + before) / 2 - here
    for step in range(len(fine)):
        fine[step] = 0.0
    for tap in range(2 * _REACH + 1):
        product = products[lag - _REACH + tap]
        for step in range(2 * _STEPS + 1):
            fine[step] += _INTERPOLATOR[tap, step] * product
    for step in range(2 * _STEPS + 1):
        shift = step / _STEPS - 1
        fine[step] /= np.sqrt(here + shift * (slope + shift * bend))
    best = 1
    for step in range(2, 2 * _STEPS):
        if fine[step] > fine[best]:
            best = step
    rise, fall = (fine[best + 1] - fine[best - 1]) / 2, 2 * fine[best] - fine[best - 1] - fine[best + 1]
    vertex = rise / fall if abs(rise) < fall else 0.0
    shift = (best + vertex) / _STEPS - 1
    energy = here + shift * (slope + shift * bend)
    return lag + shift, energy, (fine[best] + rise * vertex / 2) * np.sqrt(energy)


@kernel
def _four_products(weighted: F32, sound: F32, lag: int, length: int, products: F32) -> None:
    """Four lags at once share their loads. Unsigned places need no check for a negative index."""
    first = second = third = fourth = np.float32(0)
    for i in range(length):
        first += weighted[i] * sound[np.uint64(i + lag)]
        second += weighted[i] * sound[np.uint64(i + lag + 1)]
        third += weighted[i] * sound[np.uint64(i + lag + 2)]
        fourth += weighted[i] * sound[np.uint64(i + lag + 3)]
    products[lag], products[lag + 1], products[lag + 2], products[lag + 3] = first, second, third, fourth


@kernel
def _energies(sound: F32, weights: F32, lag: int, length: int) -> tuple[float, float, float]:
    """Under the window moved by `lag` - 1, `lag` and `lag` + 1."""
    before = here = after = np.float32(0)
    for i in range(length):
        before += weights[i] * sound[np.uint64(i + lag - 1)] ** 2
        here += weights[i] * sound[np.uint64(i + lag)] ** 2
        after += weights[i] * sound[np.uint64(i + lag + 1)] ** 2
    return float(before), float(here), float(after)


class Perturbation(NamedTuple):
    """One value per window, as a fraction of the mean period or amplitude. NaN with too few cycles."""

    jitter_local: F64  # mean absolute difference of consecutive periods
    jitter_rap: F64  # mean absolute difference of a period from the mean of the three around it
    jitter_ppq5: F64  # the same, of five
    shimmer_local: F64
    shimmer_apq5: F64

    @property
    def jitter_ddp(self) -> F64:
        """Mean absolute difference of consecutive differences of periods."""
        return 3 * self.jitter_rap


def perturbation(cycles: Cycles, starts_s: F64, ends_s: F64) -> Perturbation:
    """Jitter and shimmer of the pulses in each window. The cost depends on the windows alone."""
    values = np.empty((len(Perturbation._fields), len(starts_s)))
    firsts, stops = cycles.time_s.searchsorted(starts_s), cycles.time_s.searchsorted(ends_s)
    _perturbation(cycles.period_s, cycles.amplitude, cycles.growth, firsts, stops, values)
    return Perturbation(*values)


@kernel
def _perturbation(period: F64, amplitude: F64, growth: F64, firsts: Ints, stops: Ints, values: F64) -> None:
    for window in range(len(firsts)):
        local = rap = ppq5 = shimmer = apq5 = 0.0
        local_base = rap_base = ppq5_base = shimmer_base = apq5_base = 0.0
        steady_periods = steady_amplitudes = 0  # how many steps in a row, up to this one, are within limits
        for i in range(firsts[window], stops[window] - 1):
            steady = 1 / _MAX_AMPLITUDE_FACTOR < growth[i] < _MAX_AMPLITUDE_FACTOR
            steady_amplitudes = steady_amplitudes + 1 if steady else 0
            if steady_amplitudes >= 1:
                shimmer += amplitude[i] * abs(growth[i] - 1)
                shimmer_base += amplitude[i] * (growth[i] + 1) / 2
            if steady_amplitudes >= 4:  # five pulses around pulse i - 1, relative to it
                mean = (1 + (1 + 1 / growth[i - 3]) / growth[i - 2] + growth[i - 1] * (1 + growth[i])) / 5
                apq5 += amplitude[i - 1] * abs(1 - mean)
                apq5_base += amplitude[i - 1] * mean

            steady = (
                i > firsts[window] and 1 / _MAX_PERIOD_FACTOR < period[i] / period[i - 1] < _MAX_PERIOD_FACTOR
            )
            steady_periods = steady_periods + 1 if steady else 0
            if steady_periods >= 1:
                local += abs(period[i] - period[i - 1])
                local_base += (period[i] + period[i - 1]) / 2
            if steady_periods >= 2:
                mean = (period[i - 2] + period[i - 1] + period[i]) / 3
                rap += abs(period[i - 1] - mean)
                rap_base += mean
            if steady_periods >= 4:
                mean = (period[i - 4] + period[i - 3] + period[i - 2] + period[i - 1] + period[i]) / 5
                ppq5 += abs(period[i - 2] - mean)
                ppq5_base += mean
        # Without a single term, 0 / 0 gives NaN.
        values[0, window] = local / local_base
        values[1, window] = rap / rap_base
        values[2, window] = ppq5 / ppq5_base
        values[3, window] = shimmer / shimmer_base
        values[4, window] = apq5 / apq5_base
