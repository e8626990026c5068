"""The noise that lies under a held vowel, as the valleys between its harmonics show it."""

from math import nan

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechmotor.dsp.frames import hann_window, moving_average
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import fft_size, power_spectra
from speechmotor.features.channel.spectrum import LongSpectra
from speechmotor.features.detection.levels import BAND_EDGES_HZ, decibels
from speechmotor.features.harmonic import Phase
from speechmotor.features.timebase import FRAME_STEP_S
from speechmotor.schemas.arrays import F32, Mask

_PERIODS = 32  # in a frame, and so bins from one harmonic to the next
_OVERLAP = 3  # frames that hold each period
_LOWEST_HZ = 62.0
_FALLING_HZ = 500.0  # above this a room's noise does not rise, even if it is other people's talk
_STEEPEST = 3.0  # nor does its power fall faster than this power of frequency: 9 dB an octave
_SURE_BAND_HZ = 3000.0  # a higher valley may be a line's or a codec's
_CHANCE_DB = 2.0  # by which the lowest of many bins lies under their true level

_BAND_BINS = 64  # of the long spectra: 250 Hz
_PAUSE_DB = 28.0  # under the loudest frame
_PAUSE_RANGE = 2.5  # of the quietest frame's power: more is a breath, or the vowel's edge
_STRETCH_BANDS = 6  # 1.5 kHz, in which breath has a formant
_PLAIN = 1.7  # the highest power of a stretch over its lowest. A formant gives 2 and more
_AT_FLOOR = 3.0  # and over the lowest of all, since the room's noise is everywhere
_IN_STEP_DB = 0.7  # noise that follows the voice's level so closely is its own. A room's differs by 1 to 3
_SLOPES = (0.0, 0.5, 1.0, 1.5)  # of power against frequency: 0 is white noise, and 1 pink
_FAINT_DB = 32.0  # under the vowel, where noise does no harm. Its valleys show it 2 dB too weak


def least_snr_db(signal: F32, f0_hz: F32, loud: Mask) -> float:
    """The SNR that a vowel has at least: a room's noise lies under the valleys between its harmonics.

    The frames follow the pitch, so a voice that wanders or trembles does not fill its own valleys. Breath has
    the peaks of the formants, and a room's noise has none, so a valley also limits the noise on both sides.
    """
    if not (chosen := loud[f0_hz > 0]).any():
        return nan
    phase, usual_hz = Phase.of(f0_hz), float(np.median(f0_hz[f0_hz > 0][chosen]))
    size = fft_size(round(ANALYSIS_RATE_HZ / usual_hz))
    starts = phase.window_starts(_PERIODS, np.full(len(chosen), size), len(signal))[chosen]
    starts = starts[:: max(1, round(_PERIODS / _OVERLAP / usual_hz / FRAME_STEP_S))]
    if np.isnan(starts[0]):
        return nan
    length = _PERIODS * size
    frames = phase.resample(signal, starts, _PERIODS, size).reshape(-1, length)
    edges_hz = _LOWEST_HZ, _FALLING_HZ, _SURE_BAND_HZ, BAND_EDGES_HZ[-1]
    first, falling, sure, last = (round(hz * _PERIODS / usual_hz) for hz in edges_hz)
    power = power_spectra(frames, hann_window(length), length)
    # The median of noise's power in a bin is ln 2 of its mean, and is unmoved by the vowel's onset.
    typical = np.sort(power, axis=0)[[(len(power) - 1) // 2, len(power) // 2]].mean(axis=0)
    padded = np.pad(moving_average(typical) / np.log(2), _PERIODS // 2, mode="edge")
    valleys = sliding_window_view(padded, _PERIODS + 1).min(axis=1)
    among = np.arange(_PERIODS, sure)  # the harmonics. Under them the noise shows as it is
    tilt = among**_STEEPEST
    valleys[among] = np.minimum.accumulate((valleys[among] * tilt)[::-1])[::-1] / tilt
    noise = valleys[first:falling].sum() + np.minimum.accumulate(valleys[falling:last]).sum()
    return float(10 * np.log10(power[:, first:].sum(axis=1).mean() / max(noise, 1e-30))) - _CHANCE_DB


def vowel_gate_db(spectra: LongSpectra) -> float:
    """How far a room's noise under a vowel lies over the pauses. NaN where its valleys show no such noise.

    A gate turns the noise down and keeps its colour, so the valleys follow the pauses' spectrum. Where a
    quieter start was put before the recording, they follow a plain slope.
    """
    power = spectra.power[:, _BAND_BINS : 28 * _BAND_BINS].reshape(len(spectra.power), -1, _BAND_BINS)
    pauses = power[spectra.under_db > _PAUSE_DB].mean(axis=2)
    if not len(pauses):
        return nan
    pause = pauses[pauses.sum(axis=1) < _PAUSE_RANGE * pauses.sum(axis=1).min()].mean(axis=0)
    frames = power[spectra.loud]
    if decibels(frames[:, -_STRETCH_BANDS:].sum(axis=(1, 2)) / frames.sum(axis=(1, 2))).std() < _IN_STEP_DB:
        return nan
    vowel = frames.mean(axis=0)
    colours = np.stack([pause, *((np.arange(len(pause)) + 1.5) ** -slope for slope in _SLOPES)])
    stretches = sliding_window_view(np.percentile(vowel, 20, axis=1) / colours, _STRETCH_BANDS, axis=1)
    lowest, highest = stretches.min(axis=2), stretches.max(axis=2)
    is_noise = highest < np.minimum(lowest * _PLAIN, lowest.min(axis=1, keepdims=True) * _AT_FLOOR)
    noise = (lowest * colours.mean(axis=1, keepdims=True))[is_noise].max(initial=0)
    is_faint = noise <= vowel.mean() * 10 ** (-_FAINT_DB / 10)
    return nan if is_faint else float(10 * np.log10(noise / pause.mean()))
