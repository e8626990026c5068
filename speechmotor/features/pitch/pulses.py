"""Whether the periods of a pitch track hold more than one glottal pulse.

The pulses show once the spectrum is divided by its envelope, so that no formant rings.
"""

from typing import NamedTuple

import numpy as np

from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.pitch.candidates import HOP, TINY_POWER
from speechmotor.schemas.arrays import F32, Ints

_FRAMES = 20  # so many stand for all
_PERIODS, _SAMPLES = 5, 2048  # of a frame, and of the FFT that holds them at the lowest pitch
_BINS = _SAMPLES // 4  # to 4 kHz. Above, most voices are noise
_LAGS = np.linspace(0.25, 2.35, 421)  # in periods
_INNER_REACH, _WHOLE_REACH = 0.2, 0.05  # of a lag, to each side of it
_PAIR_REACH = 0.35  # periods, to each side of two
_LEAST_WHOLE = 0.15  # of the correlation after a period. In a noisier voice, the ratio of two is chance


class Pulses(NamedTuple):
    alike: float  # how well the excitation repeats at the inner pulses, beside a whole period: 1 if all match
    beat_db: float  # the swing of its power at their rate, over that at the track's. Timing matters little
    pair: float  # the length of two cycles, in periods of the track: 2, unless it follows every other cycle


def inner_pulses(signal: F32, f0_hz: F32, frames: Ints, count: int) -> Pulses:
    """The signs of `count` pulses in each period of some voiced frames."""
    total, swings = np.zeros(len(_LAGS)), np.zeros(2)
    frames = frames[:: len(frames) // _FRAMES + 1]
    for frame in frames.tolist():
        period = ANALYSIS_RATE_HZ / float(f0_hz[frame])
        piece = signal[max(0, round(frame * HOP - _PERIODS / 2 * period)) :][: round(_PERIODS * period)]
        spectrum = np.fft.rfft(piece * np.hanning(len(piece)), _SAMPLES)[:_BINS]
        spacing = _SAMPLES / period
        # A window of four partials is blind to a pattern that repeats every two.
        envelope = np.convolve(np.abs(spectrum) ** 2, np.hanning(int(4 * spacing) | 1), "same")
        flat = spectrum / np.sqrt(envelope + TINY_POWER)
        correlation = np.fft.irfft(np.abs(flat) ** 2, _SAMPLES)
        total += np.interp(_LAGS * period, np.arange(_SAMPLES), correlation / (correlation[0] + TINY_POWER))
        # The power swings as the partials beat. The lowest two would do so for a weak first one alone.
        upper = flat[round(3 * spacing) :]
        for place, shift in enumerate((round(spacing), round(count * spacing))):
            swings[place] += abs(np.vdot(upper[:-shift], upper[shift:])) ** 2
    inner = total[np.abs(_LAGS * count - 1) <= _INNER_REACH].max()
    whole = max(total[np.abs(_LAGS - 1) <= _WHOLE_REACH].max(), _LEAST_WHOLE * len(frames))
    slow_db, fast_db = 10 * np.log10(swings + TINY_POWER)
    pairs = total * (np.abs(_LAGS - 2) <= _PAIR_REACH)
    pair = _LAGS[pairs.argmax()] if pairs.max() > whole / 2 else 2.0  # the window alone takes off a third
    return Pulses(float(inner / whole), float(fast_db - slow_db), float(pair))
