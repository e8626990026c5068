"""What long spectra show: slow noise reduction, and the ends of the band."""

from math import nan
from typing import NamedTuple

import numpy as np

from speechmotor.dsp.frames import frame_blocks, hann_window
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import power_spectra
from speechmotor.features.detection.levels import BAND_EDGES_HZ, decibels
from speechmotor.schemas.arrays import F32, Mask

_LENGTH = 4096  # 256 ms, which holds a sound together with its echoes
BIN_HZ = ANALYSIS_RATE_HZ / _LENGTH
_LOUD_DB = 8.0  # under the loudest frame: vowels

_HOLE_DB = 30.0  # a bin of Gaussian noise changes by more than this in 2 frames of 1,001
_HOLE_NEIGHBOURS = 127  # of every other bin: 1 kHz
_FEWEST_FRAMES = 6

_LOW_BAND_HZ = (45, 230)  # under a telephone's band
_TREBLE_HZ = (4500, 7000)  # and over it
_LINE_TOP_HZ = (2500, 3300)  # the top of the band itself
_TREBLE_BINS = 32  # 125 Hz
_STEADY = 1.3  # the loudest frame of a steady hiss, over its quietest


class LongSpectra(NamedTuple):
    power: F32  # frames x bins; the frames overlap by half
    under_db: F32  # of each frame, under the loudest

    @property
    def loud(self) -> Mask:
        return self.under_db < _LOUD_DB


def long_spectra(signal: F32) -> LongSpectra:
    """Of a 16 kHz signal. One that is shorter than a frame is padded."""
    signal = np.pad(signal, (0, max(0, _LENGTH - len(signal))))
    blocks = frame_blocks(signal, _LENGTH, _LENGTH // 2)
    power = np.concatenate([power_spectra(frames, hann_window(_LENGTH), _LENGTH) for _, frames in blocks])
    power += np.float32(max(float(power.max()) * 1e-12, 1e-30))
    level_db = decibels(power[:, bins(BAND_EDGES_HZ[0], BAND_EDGES_HZ[-1])].sum(axis=1))
    return LongSpectra(power, level_db.max() - level_db)


def slow_hole_percent(spectra: LongSpectra, top_hz: float) -> float:
    """The share of the upper band's bins that jump by 30 dB against their neighbours in a quarter second.

    An editor's noise reduction switches bins too smoothly for `processing.holes`, but much further.
    """
    power = spectra.power[:, bins(top_hz / 2, top_hz)][:, ::2]  # neighbours say much the same
    if len(power) < _FEWEST_FRAMES:
        return nan
    change_db = decibels(power[2:] / power[:-2])
    return 100 * float(np.mean(np.abs(change_db - around(change_db, _HOLE_NEIGHBOURS)) > _HOLE_DB))


def low_band_db(spectra: LongSpectra) -> float:
    """The power under 230 Hz over all of it, in the vowels that have most, where a high voice dips."""
    loud = spectra.power[spectra.loud]
    return float(np.percentile(decibels(loud[:, bins(*_LOW_BAND_HZ)].sum(axis=1) / loud.sum(axis=1)), 90))


def edge_db(spectra: LongSpectra) -> float:
    """The fall across a telephone's upper edge. It shows where a poor resampler has left no emptiness."""
    inside, above = (spectra.power[:, bins(*band)].mean() for band in (_LINE_TOP_HZ, _TREBLE_HZ))
    return float(10 * np.log10(inside / above))


def treble_db(spectra: LongSpectra) -> float:
    """The loudest sound over a telephone's band, less any steady hiss, against the vowels."""
    treble = spectra.power[:, bins(*_TREBLE_HZ)].sum(axis=1)
    share = (treble.max() - _STEADY * treble.min()) / spectra.power[spectra.loud].sum(axis=1).mean()
    return float(10 * np.log10(max(share, 1e-9)))


def treble_ripple_db(spectra: LongSpectra) -> float:
    """The SD of a vowel's spectrum over a telephone's band, about a smooth curve. Hiss has no formants."""
    treble = np.median(spectra.power[spectra.loud, bins(*_TREBLE_HZ)], axis=0)
    level_db = decibels(treble.reshape(-1, _TREBLE_BINS).mean(axis=1))
    places = np.linspace(-1, 1, len(level_db))
    return float(np.std(level_db - np.polyval(np.polyfit(places, level_db, 2), places)))


def around(rows: F32, width: int) -> F32:
    """The mean of an odd number of neighbours in each row. Unlike `moving_average`, width costs nothing."""
    sums = np.cumsum(np.pad(rows, ((0, 0), (width // 2 + 1, width // 2)), mode="reflect"), axis=1)
    return (sums[:, width:] - sums[:, :-width]) / np.float32(width)


def bins(low_hz: float, high_hz: float) -> slice:
    return slice(round(low_hz / BIN_HZ), round(high_hz / BIN_HZ))
