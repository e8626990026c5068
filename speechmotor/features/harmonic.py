"""The harmonic model along a recording: contours of HNR, H1/H2, shimmer and jitter, or one frame in full."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.frames import BLOCK_VALUES, frame_count, runs
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.analysis import Analysis
from speechmotor.features.harmonic_model import BASES, HarmonicFit, fit_periods
from speechmotor.features.pitch import FRAME_STEP_S, checked_signal, pitch, track_pitch
from speechmotor.features.pitch.candidates import HOP
from speechmotor.features.pitch.rumble import without_rumble
from speechmotor.schemas.arrays import F32, F64, Ints
from speechmotor.schemas.errors import UsageError

_HOP = 160  # the pitch track's; a kernel may read only constants of its own file
_EDGE_FRAMES = 2  # at each end of a voiced stretch: their F0 was measured partly outside it
_TAPS = 32
_FRACTIONS = 1024  # of a sample; rounding to one of them leaves an error under -60 dB up to 8 kHz

PERIODS = 6

_F0_RANGE_HZ = (40, 2000)
# Samples a period: odd, quick to transform, and few, because each size is a batch of its own.
_SIZES = np.array([27, 45, 75, 135, 225, 375])


@dataclass(frozen=True)
class Phase:
    """The cycles that a voice has completed at each pitch frame. F0 is linear between frames."""

    cycles: F64
    rate: F64  # cycles a sample
    voiced: Ints  # the frames that have an F0 of their own
    run_start: F64  # for each of those, the phase at which its voiced stretch starts
    run_end: F64

    @classmethod
    def of(cls, f0_hz: F32) -> "Phase":
        """Accumulate a track with at least one voiced frame. Gaps take the nearest F0."""
        starts, stops = runs(f0_hz > 0)
        voiced = np.flatnonzero(f0_hz > 0)
        frames = np.arange(-1, len(f0_hz) + 2)  # after smoothing, from 0 to one past the signal's end
        nearest = np.rint(np.interp(frames, voiced, np.arange(len(voiced)))).astype(np.int64)
        # A low voice's track wavers with where the pulses fall in each frame. The fit would call that noise.
        rate = np.convolve(f0_hz[voiced[nearest]], np.array([0.25, 0.5, 0.25]) / ANALYSIS_RATE_HZ, "valid")
        cycles = _HOP * (np.cumsum(rate) - (rate + rate[0]) / 2)
        lengths = stops - starts
        edge = np.minimum(_EDGE_FRAMES, lengths // 2)
        first, last = cycles[starts + edge], cycles[stops - 1 - edge]
        return cls(cycles, rate, voiced, first.repeat(lengths), last.repeat(lengths))

    def window_starts(self, periods: int, sizes: Ints, samples: int) -> F64:
        """The phase at which each voiced frame's window starts; NaN if the signal is too short for one.

        A window is centred on its frame, but slides to stay inside the voiced stretch and the signal.
        It starts on a grid of `sizes` steps a period that is the stretch's own, whatever came before it.
        """
        spare = np.minimum(self.run_end - self.run_start - periods, 0) / 2
        starts = np.clip(
            self.cycles[self.voiced] - periods / 2, self.run_start + spare, self.run_end - periods - spare
        )
        first = _TAPS / 2 * self.rate[0]
        last = self.cycles[-1] - (_HOP * (len(self.cycles) - 1) - samples + _TAPS) * self.rate[-1] - periods
        if first > last:
            return np.full(len(starts), np.nan)
        steps: F64 = np.rint((np.clip(starts, first, last) - self.run_start) * sizes)
        return self.run_start + steps / sizes

    def time_s(self, cycles: F64) -> F64:
        """When the voice reaches each of these phases."""
        places = _places(self.cycles, self.rate, np.ascontiguousarray(cycles).reshape(-1))
        return places.reshape(cycles.shape) / ANALYSIS_RATE_HZ

    def resample(self, signal: F32, starts: F64, periods: int, size: int) -> F32:
        """Windows x periods x `size` samples. Sample n of a window lies at phase start + n / size."""
        windows = np.empty((len(starts), periods * size), np.float32)
        _resample(signal, self.cycles, self.rate, starts, size, _sinc_table(), windows)
        return windows.reshape(len(starts), periods, size)


@cache
def _sinc_table() -> F32:
    """Fractions of a sample x taps."""
    distance = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_FRACTIONS + 1)[:, None] / _FRACTIONS
    # A close relative of Kaiser's window that needs no Bessel function.
    weights = np.sinc(distance) * np.cosh(7 * np.sqrt(1 - (2 * distance / _TAPS) ** 2))
    table: F32 = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return table


@kernel
def _frame_before(cycles: F64, phase: float) -> int:
    low, high = 0, len(cycles) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if cycles[middle] <= phase else (low, middle)
    return low


@kernel
def _place(frame: int, ahead: float, rate: float, next_rate: float) -> float:
    """The sample at which the phase is `ahead` cycles past a frame's: the root of a quadratic."""
    root: float = np.sqrt(max(rate * rate + 2 * ahead * (next_rate - rate) / _HOP, 0.0))
    return frame * _HOP + 2 * ahead / (rate + root)


@kernel
def _places(cycles: F64, rate: F64, phases: F64) -> F64:
    places = np.empty(len(phases))
    for n in range(len(phases)):
        frame = _frame_before(cycles, phases[n])
        places[n] = _place(frame, phases[n] - cycles[frame], rate[frame], rate[frame + 1])
    return places


@kernel
def _resample(signal: F32, cycles: F64, rate: F64, starts: F64, size: int, sinc: F32, windows: F32) -> None:
    """A window on the same grid of phases as the one before it takes from it the samples that they share."""
    length = windows.shape[1]
    places = np.empty(length)
    for row in range(len(starts)):
        moved = (starts[row] - starts[row - 1]) * size if row else -1.0
        on_grid = 0 <= moved < length and abs(moved - np.rint(moved)) < 1e-5
        shared = length - int(np.rint(moved)) if on_grid else 0
        window, previous = windows[row], windows[row - 1, length - shared :]
        for n in range(shared):
            window[n] = previous[n]
        done = shared
        frame = _frame_before(cycles, starts[row] + done / size)
        while done < length:
            stop = int(np.ceil((cycles[frame + 1] - starts[row]) * size))
            stop = length if frame + 2 == len(cycles) else max(min(stop, length), done)
            ahead, now, then = starts[row] - cycles[frame], rate[frame], rate[frame + 1]
            for n in range(done, stop):
                places[np.uint64(n)] = _place(frame, ahead + n / size, now, then)
            done, frame = stop, frame + 1
        for n in range(shared, length):
            place = places[np.uint64(n)]
            fraction = np.uint64(int((place - np.floor(place)) * _FRACTIONS + 0.5))
            start = min(max(int(place) - (_TAPS // 2 - 1), 0), len(signal) - _TAPS)
            total = np.float32(0)
            for tap in range(sinc.shape[1]):
                total += sinc[fraction, tap] * signal[np.uint64(start + tap)]
            window[np.uint64(n)] = total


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
    return harmonic_contours(analysis.shared(without_rumble), analysis.shared(pitch).f0_hz)


def harmonic_contours(signal: F32, f0_hz: F32 | None = None, *, periods: int = PERIODS) -> HarmonicContours:
    """Fit `periods` pitch periods around every voiced frame of a 16 kHz signal.

    Parameters
    ----------
    signal
        The sound at 16 kHz, such as `Analysis.signal`.
    f0_hz
        A value every 10 ms from time 0, and NaN or 0 where unvoiced. It is tracked if not given.
    periods
        The length of a window, in pitch periods.

    Examples
    --------
    >>> hnr_db = harmonic_contours(analysis.signal).hnr_db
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
    """Both models at the voiced frame nearest to a time. None if the signal has no window to fit.

    Parameters
    ----------
    signal
        The sound at 16 kHz, such as `Analysis.signal`.
    time_s
        The time from the start of the signal.
    f0_hz
        A value every 10 ms from time 0, and NaN or 0 where unvoiced. It is tracked if not given.
    periods
        The length of a window, in pitch periods.

    Examples
    --------
    >>> frame = harmonic_frame(analysis.signal, 0.5)
    """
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
