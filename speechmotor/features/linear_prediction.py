"""Linear prediction by the covariance method, which can keep to the closed phase of each glottal cycle."""

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.schemas.arrays import F32, F64, Ints

# The folds are open for about this share of a period before the closure that excites the vocal tract.
_OPEN_SHARE = 0.45
_REFITS = 2
_QUIET_RESIDUAL = 0.02  # of the mean residual power: samples predicted better than this weigh no more
# A mean cycle has no noise, so it bears more refits and a sharper view of where the tract is driven.
_CYCLE_OPEN_SHARE, _CYCLE_REFITS, _CYCLE_QUIET_RESIDUAL, _CYCLE_FLOOR = 0.25, 5, 0.003, 1e-6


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


def cycle_inverse_filter(cycle: F64, order: int) -> F64:
    """The same for a mean cycle, given with `order` samples before it."""
    count = len(cycle) - order
    ahead = int(_CYCLE_OPEN_SHARE * count) + 1
    weights, taps = np.ones(count), np.empty(order + 1)
    for _ in range(1 + _CYCLE_REFITS):
        _fit(cycle, weights, _CYCLE_FLOOR, np.empty(count), np.empty((order + 1, order + 1)), taps)
        power = np.convolve(cycle, taps, "valid") ** 2
        coming = np.convolve(np.concatenate([power, power[: ahead - 1]]), np.ones(ahead), "valid")
        weights = 1 / (coming / coming.mean() + _CYCLE_QUIET_RESIDUAL)
    return taps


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
        _fit(sound, taper, floor, scratch, covariance, filters[frame])
        for _ in range(_REFITS if open_samples[frame] else 0):
            _weigh_closed_phase(sound, filters[frame], open_samples[frame], taper, scratch, weights)
            _fit(sound, weights, floor, scratch, covariance, filters[frame])


@kernel
def _fit(sound: F64, weights: F64, floor: float, weighted: F64, covariance: F64, taps: F64) -> None:
    """The taps that leave the least weighted residual."""
    count, order = len(weights), len(taps) - 1
    for row in range(order + 1):
        delayed = sound[order - row :]
        for i in range(count):
            weighted[i] = weights[i] * delayed[i]
        for column in range(row, order + 1):
            other = sound[order - column :]
            total = 0.0
            for i in range(count):
                total += weighted[i] * other[i]
            covariance[row, column] = total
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
