"""The first three formants of each voiced frame, for any voice, by linear prediction."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.frames import padded_slice
from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch import FRAME_STEP_S, pitch
from speechmotor.features.pitch.candidates import HOP
from speechmotor.schemas.arrays import F32, F64, Ints

# The folds are open for about this share of a period before the closure that excites the vocal tract.
_OPEN_SHARE = 0.45
_REFITS = 2
_QUIET_RESIDUAL = 0.02  # of the mean residual power: samples predicted better than this weigh no more

# Seven resonances under 6 kHz are enough for the longest vocal tract. What a shorter one leaves over is
# spent on broad poles, which are passed by when the formants are chosen.
_RATE_HZ = 12_000
_ORDER = 14
_LENGTH = 374  # 30 ms, and the samples that the first is predicted from
_FLOOR = 1e-7
_BLOCK = 1000  # frames at a time

_LOWEST_HZ, _HIGHEST_HZ = 150.0, 4500.0
# A loose log-normal prior for F1, F2 and F3 over all vowels and speakers.
_USUAL_HZ = np.array([500.0, 1550.0, 2800.0])
_SPREAD = np.array([0.45, 0.38, 0.2])
_BROAD_COST = 3.0  # of choosing a pole, for each factor of e by which it is broader than a formant
_SKIP_COST = 3.0  # of passing one by, for each factor of e by which it is sharper


def inverse_filters(
    signal: F32, starts: Ints, length: int, order: int, *, floor: float, periods: F32 | None = None
) -> F64:
    """Frames x (order + 1) taps, the first of them 1, that flatten each frame's spectrum. NaN for silence.

    Frames must lie inside the signal. `floor` is the power, relative to the frame's, under which the spectrum
    is left unflattened. Plain prediction puts the poles on the harmonics of a high voice. Given each frame's
    period in samples, further fits keep to where the tract rings freely, which shows its own resonances.
    """
    open_samples = np.zeros(len(starts)) if periods is None else np.ceil(_OPEN_SHARE * periods)
    taper = np.sin(np.pi * (np.arange(length - order) + 0.5) / (length - order))
    filters = np.empty((len(starts), order + 1))
    _fit_frames(signal.astype(np.float64), starts, open_samples.astype(np.int64), taper, floor, filters)
    return filters


def filtered(sound: F32, taps: F64) -> F32:
    """The sound through the taps, from where all of them lie inside it. Faster than `np.convolve`."""
    result = np.empty(len(sound) - len(taps) + 1)
    _filter(sound.astype(np.float64), taps, result)
    return result.astype(np.float32)


@kernel
def _filter(sound: F64, taps: F64, result: F64) -> None:
    for i in range(len(result)):
        result[i] = 0.0
    for delay in range(len(taps)):
        delayed, tap = sound[len(taps) - 1 - delay :], taps[delay]
        for i in range(len(result)):
            result[i] += tap * delayed[i]


@kernel
def _fit_frames(
    signal: F64, starts: Ints, open_samples: Ints, taper: F64, floor: float, filters: F64
) -> None:
    count, taps = len(taper), filters.shape[1]
    weights, scratch, covariance = np.empty(count), np.empty(count), np.empty((taps, taps))
    for frame in range(len(starts)):
        sound = signal[starts[frame] : starts[frame] + count + taps - 1]
        _fit(sound, taper, floor, covariance, filters[frame])
        for _ in range(_REFITS if open_samples[frame] else 0):
            _weigh_closed_phase(sound, filters[frame], open_samples[frame], taper, scratch, weights)
            _fit(sound, weights, floor, covariance, filters[frame])


@kernel
def _fit(sound: F64, weights: F64, floor: float, covariance: F64, taps: F64) -> None:
    """The taps that leave the least weighted residual."""
    order = len(taps) - 1
    for row in range(0, order + 1, 3):
        for column in range(row, order + 1, 3):
            _covary(sound, weights, min(row, order - 2), min(column, order - 2), covariance)
    for row in range(1, order + 1):
        covariance[row, row] += floor * covariance[0, 0]
        taps[row] = -covariance[0, row]

    # The matrix is symmetric and positive definite, so elimination needs one triangle and no pivoting.
    for pivot in range(1, order + 1):
        for row in range(pivot + 1, order + 1):
            factor = covariance[pivot, row] / covariance[pivot, pivot]
            taps[row] -= factor * taps[pivot]
            for column in range(row, order + 1):
                covariance[row, column] -= factor * covariance[pivot, column]
    for row in range(order, 0, -1):
        for column in range(row + 1, order + 1):
            taps[row] -= covariance[row, column] * taps[column]
        taps[row] /= covariance[row, row]
    taps[0] = 1.0


@kernel
def _covary(sound: F64, weights: F64, row: int, column: int, covariance: F64) -> None:
    """Three rows and columns of the weighted covariance of delays. Nine sums at once share their loads."""
    order = len(covariance) - 1
    down, across = sound[order - row - 2 :], sound[order - column - 2 :]
    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
    for i in range(len(weights)):
        at, late, later = np.uint64(i + 2), np.uint64(i + 1), np.uint64(i)
        d0, d1, d2 = weights[i] * down[at], weights[i] * down[late], weights[i] * down[later]
        a0, a1, a2 = across[at], across[late], across[later]
        s00, s01, s02 = s00 + d0 * a0, s01 + d0 * a1, s02 + d0 * a2
        s10, s11, s12 = s10 + d1 * a0, s11 + d1 * a1, s12 + d1 * a2
        s20, s21, s22 = s20 + d2 * a0, s21 + d2 * a1, s22 + d2 * a2
    for place, total in enumerate((s00, s01, s02, s10, s11, s12, s20, s21, s22)):
        covariance[row + place // 3, column + place % 3] = total


@kernel
def _weigh_closed_phase(sound: F64, taps: F64, ahead: int, taper: F64, residual: F64, weights: F64) -> None:
    """Low weights for samples that a large residual, which marks a closure, follows within `ahead`."""
    count = len(weights)
    _filter(sound, taps, residual)
    coming = total = 0.0
    for i in range(count - 1, -1, -1):
        coming += residual[i] ** 2 - (residual[i + ahead] ** 2 if i + ahead < count else 0.0)
        weights[i] = coming
        total += coming
    for i in range(count):
        weights[i] = taper[i] / (weights[i] * count / total + _QUIET_RESIDUAL) ** 2


def formants(analysis: Analysis) -> F32:
    """Pitch frames x (F1, F2, F3) in Hz, NaN where unvoiced. Get them with `analysis.shared(formants)`."""
    return analysis.shared(resonances)[:, 0]


def resonances(analysis: Analysis) -> F32:
    """Pitch frames x (centre, bandwidth) x (F1, F2, F3), in Hz."""
    f0_hz = analysis.shared(pitch).f0_hz
    tracks_hz = np.full((len(f0_hz), 2, 3), np.nan, np.float32)
    for first in range(0, len(f0_hz), _BLOCK):
        frames = first + np.flatnonzero(f0_hz[first : first + _BLOCK] > 0)
        if len(frames):
            filters = _tract_filters(analysis.signal, frames, f0_hz[frames])
            tracks_hz[frames] = _formants_of(filters)
    return _without_blips(tracks_hz)


def _tract_filters(signal: F32, frames: Ints, f0_hz: F32) -> F64:
    slow_hop = round(FRAME_STEP_S * _RATE_HZ)
    taps = _decimator()
    piece = padded_slice(signal, (int(frames[0]) - 2) * HOP - 4, (int(frames[-1]) + 2) * HOP + len(taps))
    slow = (sliding_window_view(piece, len(taps))[::4] @ taps).reshape(-1)
    starts = (frames - frames[0] + 2) * slow_hop - (_LENGTH + _ORDER) // 2
    periods = np.float32(_RATE_HZ) / f0_hz
    return inverse_filters(np.diff(slow), starts, _LENGTH, _ORDER, floor=_FLOOR, periods=periods)


@cache
def _decimator() -> F32:
    """Three samples at 12 kHz for every four at 16 kHz. A steep filter would ring into the closed phase."""
    offsets = 3 * np.arange(-4, 8)[:, None] - 4 * np.arange(3)  # in samples at 48 kHz
    window = np.where(np.abs(offsets) <= 12, np.kaiser(25, 4)[np.clip(offsets + 12, 0, 24)], 0)
    taps = np.sinc(offsets / 4) * window
    return np.asarray(taps / taps.sum(axis=0), np.float32)


def _without_blips(tracks_hz: F32) -> F32:
    """The median of three frames, where there are three."""
    before, here, after = tracks_hz[:-2], tracks_hz[1:-1], tracks_hz[2:]
    median = np.clip(here, np.minimum(before, after), np.maximum(before, after))
    np.copyto(here, median, where=~np.isnan(median))
    return tracks_hz


@kernel
def _formants_of(filters: F64) -> F64:
    chosen_hz = np.full((len(filters), 2, 3), np.nan)
    poles = np.empty(_ORDER, np.complex128)
    centres_hz, sharpness = np.empty(_ORDER), np.empty(_ORDER)
    for frame in range(len(filters)):
        _find_roots(filters[frame], poles)
        count = 0
        for pole in poles:
            centre_hz = np.arctan2(pole.imag, pole.real) * _RATE_HZ / (2 * np.pi)
            if _LOWEST_HZ < centre_hz < _HIGHEST_HZ:
                place = count
                while place and centres_hz[place - 1] > centre_hz:
                    centres_hz[place], sharpness[place] = centres_hz[place - 1], sharpness[place - 1]
                    place -= 1
                bandwidth_hz = max(10.0, abs(np.log(abs(pole))) * _RATE_HZ / np.pi)
                centres_hz[place] = centre_hz
                sharpness[place] = np.log(_broadest_formant_hz(centre_hz) / bandwidth_hz)
                count += 1
        _choose(centres_hz[:count], sharpness, chosen_hz[frame])
    return chosen_hz


@kernel
def _broadest_formant_hz(centre_hz: float) -> float:
    return min(700.0, 80 + 0.45 * centre_hz)


@kernel
def _find_roots(taps: F64, roots: NDArray[np.complex128]) -> None:
    """Aberth's method, from points just inside the unit circle and off the symmetry of the real axis."""
    order = len(roots)
    for k in range(order):
        angle = 2 * np.pi * (k + 0.4) / order
        roots[k] = complex(0.9 * np.cos(angle), 0.9 * np.sin(angle))
    for _ in range(50):
        largest = 0.0
        for k in range(order):
            value, slope, repulsion = 1 + 0j, 0j, 0j
            for tap in taps[1:]:
                slope = slope * roots[k] + value
                value = value * roots[k] + tap
            for other in range(order):
                if other != k:
                    repulsion += _reciprocal(roots[k] - roots[other])
            step = value * _reciprocal(slope - value * repulsion)
            roots[k] -= step
            largest = max(largest, step.real**2 + step.imag**2)
        if not largest > 1e-7:  # convergence is cubic, so what remains is far smaller than the last step
            return


@kernel
def _reciprocal(value: complex) -> complex:
    """Compiled complex division is slower, and raises on 0."""
    scale = 1 / (value.real**2 + value.imag**2)
    return complex(value.real * scale, -value.imag * scale)


@kernel
def _choose(centres_hz: F64, sharpness: F64, chosen_hz: F64) -> None:
    """The three poles, given in rising order, that are likeliest as F1 to F3, and their bandwidths."""
    least, passed = np.inf, 0.0
    for third in range(len(centres_hz)):
        passed += _SKIP_COST * max(0.0, sharpness[third])
        cost_of_third = passed + _cost(2, centres_hz[third], sharpness[third])
        for second in range(third):
            cost_of_two = cost_of_third + _cost(1, centres_hz[second], sharpness[second])
            for first in range(second):
                cost = cost_of_two + _cost(0, centres_hz[first], sharpness[first])
                if cost < least:
                    least = cost
                    for formant, pole in enumerate((first, second, third)):
                        chosen_hz[0, formant] = centres_hz[pole]
                        chosen_hz[1, formant] = _broadest_formant_hz(centres_hz[pole]) / np.exp(
                            sharpness[pole]
                        )


@kernel
def _cost(formant: int, centre_hz: float, sharpness: float) -> float:
    """Of taking a pole as this formant, less what passing it by would have cost."""
    unusual = (np.log(centre_hz / _USUAL_HZ[formant]) / _SPREAD[formant]) ** 2 / 2
    return float(unusual - sharpness * (_SKIP_COST if sharpness > 0 else _BROAD_COST))
