"""Jitter and shimmer: how much period and amplitude change from one glottal cycle to the next."""

from typing import NamedTuple

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.features.cycles import Cycles
from speechmotor.schemas.arrays import F64, Ints

# A larger step between neighbours is a break or a change of register. These are Praat's standard limits.
_MAX_PERIOD_FACTOR = 1.3
_MAX_AMPLITUDE_FACTOR = 1.6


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
