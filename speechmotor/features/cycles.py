"""Glottal cycles, timed to a fraction of a sample by matching each cycle's waveform to the next."""

from dataclasses import dataclass

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch import pitch
from speechmotor.schemas.arrays import F32, F64


@dataclass(frozen=True)
class Cycles:
    """One entry per glottal pulse. Two pulses are consecutive where the first has a period."""

    time_s: F64
    period_s: F64  # to the next pulse; NaN where none follows
    amplitude: F64  # RMS around the pulse
    growth: F64  # the next pulse's amplitude over this one's; NaN where none follows


def cycles(analysis: Analysis) -> Cycles:
    """The glottal cycles of every voiced stretch."""
    f0_hz = analysis.shared(pitch).f0_hz
    marks = np.empty((4, int(np.nansum(f0_hz) * 0.02) + len(f0_hz)))
    count = _mark(analysis.signal, f0_hz, marks)
    time, period, amplitude, growth = marks[:, :count]
    return Cycles(time / ANALYSIS_RATE_HZ, period / ANALYSIS_RATE_HZ, amplitude.copy(), growth.copy())


@kernel
def _dot(a: F32, b: F32) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@kernel
def _mark(signal: F32, f0_hz: F32, marks: F64) -> int:
    count = 0
    at = 0.0
    scores = np.zeros(1024)
    while True:
        frame = int(at / 160 + 0.5)
        if frame >= len(f0_hz) or count == marks.shape[1]:
            return count
        if not f0_hz[frame] > 0:
            at = (frame + 0.5) * 160
            if count:
                marks[1, count - 1] = marks[3, count - 1] = np.nan
            continue
        period = 16000 / f0_hz[frame]
        first, size = int(at), int(period)
        if first + 3 * size >= len(signal):
            return count
        low, high = int(0.85 * period), int(1.15 * period) + 1
        best = low
        for lag in range(low - 1, high + 2):
            scores[lag] = _dot(signal[first : first + size], signal[first + lag : first + lag + size])
            if low <= lag <= high and scores[lag] > scores[best]:
                best = lag
        bend = 2 * scores[best] - scores[best - 1] - scores[best + 1]
        shift = min(0.5, max(-0.5, 0.5 * (scores[best + 1] - scores[best - 1]) / bend)) if bend > 0 else 0.0
        this, following = signal[first : first + size], signal[first + best : first + best + size]
        marks[0, count] = at
        marks[1, count] = best + shift
        marks[2, count] = np.sqrt(_dot(this, this) / size)
        marks[3, count] = np.sqrt(_dot(following, following) / _dot(this, this))
        count += 1
        at += best + shift
