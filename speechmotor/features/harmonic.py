"""The harmonic model along a recording: contours of HNR, H1/H2, shimmer and jitter, or one frame in full."""

from dataclasses import dataclass

import numpy as np

from speechmotor.dsp.frames import BLOCK_VALUES, frame_count
from speechmotor.features.analysis import Analysis
from speechmotor.features.harmonic_model import BASES, HarmonicFit, fit_periods
from speechmotor.features.harmonic_warp import Phase
from speechmotor.features.pitch import FRAME_STEP_S, checked_signal, pitch, track_pitch
from speechmotor.features.pitch_candidates import HOP
from speechmotor.schemas.arrays import F32, F64, Ints
from speechmotor.schemas.errors import UsageError

PERIODS = 6

_F0_RANGE_HZ = (40, 2000)
# Samples a period: odd, quick to transform, and few, because each size is a batch of its own.
_SIZES = np.array([27, 45, 75, 135, 225, 375])


@dataclass(frozen=True)
class HarmonicContours:
    """One value for each pitch frame, NaN where it is unvoiced. Shimmer and jitter are fractions."""

    hnr_db: F32
    h1_h2_db: F32
    shimmer: F32
    jitter: F32


@dataclass(frozen=True)
class HarmonicFrame:
    """One window, on samples that are evenly spaced in phase, and so not quite in time."""

    time_s: F64
    observed: F32
    fitted: F32  # by the time-varying model
    fitted_constant: F32  # by the constant-amplitude model
    envelopes: F32  # harmonics x samples, from the first harmonic: c_h(t)
    constant_amplitudes: F32  # one a harmonic: c_h
    hnr_db: float
    h1_h2_db: float
    shimmer: float
    jitter: float


def harmonics(analysis: Analysis) -> HarmonicContours:
    """The recording's contours. Get them with `analysis.shared(harmonics)`."""
    return harmonic_contours(analysis.signal, analysis.shared(pitch).f0_hz)


def harmonic_contours(signal: F32, f0_hz: F32 | None = None, *, periods: int = PERIODS) -> HarmonicContours:
    """Fit `periods` pitch periods around every voiced frame of a 16 kHz signal.

    `f0_hz` has a value every 10 ms from time 0, and NaN or 0 where unvoiced. It is tracked if not given.
    """
    signal, f0_hz = _checked(signal, f0_hz, periods)
    contours = np.full((4, len(f0_hz)), np.nan, np.float32)
    if (f0_hz > 0).any():
        phase = Phase.of(f0_hz)
        sizes = _sizes(phase)
        starts = phase.window_starts(periods, sizes, len(signal))
        sizes[np.isnan(starts)] = 0
        for size in _SIZES.tolist():
            alike, step = np.flatnonzero(sizes == size), max(1, 2 * BLOCK_VALUES // (periods * size))
            for first in range(0, len(alike), step):
                block = alike[first : first + step]
                fit = fit_periods(phase.resample(signal, starts[block], periods, size))
                contours[:, phase.voiced[block]] = _measures(fit, phase, starts[block])
    return HarmonicContours(*contours)


def harmonic_frame(
    signal: F32, time_s: float, f0_hz: F32 | None = None, *, periods: int = PERIODS
) -> HarmonicFrame | None:
    """Both models at the voiced frame nearest to a time. None if the signal has no window to fit."""
    signal, f0_hz = _checked(signal, f0_hz, periods)
    if not (f0_hz > 0).any():
        return None
    phase = Phase.of(f0_hz)
    nearest = np.abs(phase.voiced * FRAME_STEP_S - time_s).argmin()
    sizes = _sizes(phase)
    starts, size = phase.window_starts(periods, sizes, len(signal))[[nearest]], int(sizes[nearest])
    if np.isnan(starts[0]):
        return None
    fit = fit_periods(phase.resample(signal, starts, periods, size))
    return HarmonicFrame(
        phase.time_s(starts + np.arange(periods * size) / size),
        fit.observed.ravel(),
        fit.fitted.ravel(),
        fit.constant.fitted.ravel(),
        fit.envelopes()[0],
        np.abs(fit.constant.amplitudes[0, 0, 1:]),
        *(float(measure[0]) for measure in _measures(fit, phase, starts)),
    )


def _checked(signal: F32, f0_hz: F32 | None, periods: int) -> tuple[F32, F32]:
    signal = checked_signal(signal)
    if periods <= BASES:
        raise UsageError(f"{periods} periods leave no noise to measure. Give {BASES + 1} or more.")
    f0_hz = track_pitch(signal).f0_hz if f0_hz is None else np.asarray(f0_hz, np.float32)
    frames = frame_count(len(signal), HOP, HOP, centred=True)
    if f0_hz.shape != (frames,):
        raise UsageError(f"The F0 track has shape {f0_hz.shape}. Give {frames} values, one every 10 ms.")
    low_hz, high_hz = _F0_RANGE_HZ
    if ((f0_hz != 0) & ((f0_hz < low_hz) | (f0_hz > high_hz))).any():
        raise UsageError(
            f"The F0 track leaves {low_hz}-{high_hz} Hz. Give hertz, and NaN or 0 where unvoiced."
        )
    return signal, f0_hz


def _sizes(phase: Phase) -> Ints:
    """For each voiced frame, the first size that loses none of the signal's bandwidth."""
    return _SIZES[np.searchsorted(_SIZES[:-1], 1 / phase.rate[phase.voiced])]


def _measures(fit: HarmonicFit, phase: Phase, starts: F64) -> tuple[F32, F32, F32, F32]:
    periods_s = np.diff(phase.time_s(starts[:, None] + fit.matches()))
    jitter = periods_s.std(axis=1) / periods_s.mean(axis=1)
    return fit.hnr_db(), fit.h1_h2_db(), fit.shimmer(), jitter.astype(np.float32)
