"""What software leaves in a spectrogram: the holes or the knee of noise suppression, and a codec's frames."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from speechmotor.dsp.frames import frame_blocks, hann_window, moving_average
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import fft_size, power_of, power_spectra
from speechmotor.features.detection.levels import STEP_S, decibels, to_frames
from speechmotor.features.timebase import FRAME_STEP_S
from speechmotor.schemas.arrays import F32, Mask

_STEP = round(STEP_S * ANALYSIS_RATE_HZ)
_HOLE_LENGTH, SHORT_EVERY = 512, 4  # samples, and frames of `Levels`: 32 ms every 20 ms
_HOLE_DB = 20.0  # a bin of Gaussian noise changes by more than this in 2 frames of 101
_HOLE_NEIGHBOURS = 31  # bins: 1 kHz
_LOW_HOLES_HZ = (125, 2000)
_FEWEST_BINS = 2000
_CHANCE = 0.5  # over the root of the number of bins: three standard errors of natural noise's share
_CELL_BINS = 4  # 125 Hz, which is half a cell
_LOWEST_CELL_HZ = 500  # under it, single harmonics move in and out of the cells
_CELL_LAG = 2  # 40 ms, so that the frames do not overlap
_ONSET_DB = 6.0  # over that lag. An onset or a click sweeps through the middle levels by itself
_LEVEL_STEP_DB = 6.0
_FEWEST_CELLS = 80  # at one level, so that no single moment of speech counts
_FEWEST_VOWEL_CELLS = 30  # few of a vowel's lie over a high threshold
_STILL_PITCH = 0.015  # of a vowel, over that lag. In a wide tremor, its harmonics' flanks flutter too
_FRAME_LENGTH = 256
_BEAT_SHIFT = 40  # samples. At twice this, the pulses of a voice near 125 or 150 Hz would alias to the beat
_SHAPE_LAG = 4  # shifts: half of a codec's frame
_HINT = 1.5  # of a beat. Most recordings have less, and are spared the rest of the work
_REST_SHAPE_WEIGHT, _REST_LEVEL_WEIGHT = 0.5, 0.3  # by how much they tell in vowels coded by Opus
_CODEC_HZ = 50.0  # Opus, AMR, GSM and Speex all code 20 ms at a time
_AROUND_HZ = 10.0
_FEWEST_S = 1.0
_SUBFRAME_HZ = 200.0  # Speex sets its gains every 5 ms
_ENVELOPE_HZ = 1000  # the width of a band, and so the rate of its envelope
_SAME_PITCH = 0.03  # a voice this near to 200 Hz, or to a whole part of it, beats there by itself


class Holes(NamedTuple):
    """The share of bins, in percent, that jump by 20 dB against their neighbours. NaN with too few bins.

    Breath and room noise give 2%, and steady harmonics less. Suppression and coarse coding switch single
    bins on and off. What chance could add in a short stretch is taken off.
    """

    speech_hole_percent: float  # in the upper half of the band, where moving harmonics do so least
    pause_hole_percent: float  # the same band, in the pauses
    low_hole_percent: float  # in the pauses under 2 kHz, where a codec spends its bits and leaves none


def short_spectra(signal: F32, top_hz: float) -> F32:
    """The power in frames x bins, 32 ms long and one to every 20 ms."""
    return spectrogram(
        signal, _HOLE_LENGTH, SHORT_EVERY * _STEP, slice(short_bin(max(top_hz, _LOW_HOLES_HZ[1])))
    )


def holes(power: F32, top_hz: float, speech: Mask, pauses: Mask) -> Holes:
    """Within the frames of `Levels` that hold speech at a level pitch, and those that hold none."""
    low, upper = slice(*map(short_bin, _LOW_HOLES_HZ)), slice(short_bin(top_hz / 2), short_bin(top_hz))

    def percent(band: slice, chosen: Mask) -> float:
        first = np.flatnonzero(chosen[::SHORT_EVERY][1:] & chosen[::SHORT_EVERY][:-1])
        if len(first) * (band.stop - band.start) < _FEWEST_BINS:
            return nan
        change_db = decibels(power[first + 1, band] / power[first, band]).T
        jumps = np.abs(change_db - moving_average(change_db, _HOLE_NEIGHBOURS)) > _HOLE_DB
        return 100 * (float(jumps.mean()) - _CHANCE / sqrt(jumps.size))

    return Holes(percent(upper, speech), percent(upper, pauses), percent(low, pauses))


def knee_db(power: F32, f0_hz: F32, sounding: Mask, *, is_vowel: bool) -> float:
    """How much more the spectrum flutters at one level than both above and under that level.

    Smooth noise suppression leaves no holes. It keeps what is over its threshold and turns down what is under
    it, and so magnifies every change at the threshold itself. No voice or room singles out one level.
    """
    chosen = sounding[::SHORT_EVERY]
    f0_hz = f0_hz.repeat(to_frames(FRAME_STEP_S))[: len(sounding) : SHORT_EVERY]
    glides = np.abs(np.log(f0_hz[_CELL_LAG:] / f0_hz[:-_CELL_LAG])) > _STILL_PITCH
    first = np.flatnonzero(chosen[_CELL_LAG:] & chosen[:-_CELL_LAG] & ~(glides & is_vowel))
    starts = np.arange(short_bin(_LOWEST_CELL_HZ), power.shape[1], _CELL_BINS)
    halves = np.add.reduceat(power, starts, axis=1)[:, :-1]  # the last may be short
    cells_db = decibels(halves[:, 1:] + halves[:, :-1])
    before_db, after_db = cells_db[first], cells_db[first + _CELL_LAG]
    swell_db = np.median(after_db - before_db, axis=1, keepdims=True)  # of the whole voice
    if not (steady := np.abs(swell_db[:, 0]) < _ONSET_DB).any():
        return nan
    change_db = (after_db - before_db - swell_db)[steady]
    level_db = (after_db + before_db)[steady].ravel() / 2
    steps = ((level_db.max() - level_db) / _LEVEL_STEP_DB).astype(int)
    counts, totals_db = np.bincount(steps), np.bincount(steps, np.abs(change_db).ravel())
    enough = counts >= (_FEWEST_VOWEL_CELLS if is_vowel else _FEWEST_CELLS)
    flutter_db = totals_db[enough] / counts[enough]
    above_db, under_db = np.minimum.accumulate(flutter_db), np.minimum.accumulate(flutter_db[::-1])[::-1]
    return float((flutter_db - np.maximum(above_db, under_db)).max(initial=0))


def frame_beat(signal: F32, f0_hz: F32, top_hz: float, loud: Mask) -> float:
    """How strongly the sound changes in time with a speech codec's frames. About 1 by chance.

    It is the power of that change at exactly 50 Hz, over the mean power around it. Each frame brings a new
    spectral shape. Strong harmonics hide that, so what one pitch period does not predict of the next is
    examined too: it also changes its shape then, and is loudest just afterwards.
    """
    bands = round(top_hz * _FRAME_LENGTH / ANALYSIS_RATE_HZ) // 4 - 1  # of 4 bins, from 250 Hz
    if (loud[2:] & loud[:-2]).sum() < to_frames(_FEWEST_S) or bands < 2:
        return nan
    loud = loud.repeat(_STEP // _BEAT_SHIFT)[: len(signal) // _BEAT_SHIFT]
    both = loud[_SHAPE_LAG:] & loud[:-_SHAPE_LAG]
    step_s = _BEAT_SHIFT / ANALYSIS_RATE_HZ

    def spectra(sound: F32) -> F32:
        return spectrogram(sound, _FRAME_LENGTH, _BEAT_SHIFT, slice(4, 4 + 4 * bands))[: len(loud)]

    def flutter(contour: F32) -> F32:
        quick: F32 = (contour - moving_average(contour, 17)) * both
        quick /= quick.std() + np.float32(1e-20)
        return quick

    def reshaping(power: F32) -> F32:
        level_db = decibels(power[:, ::4] + power[:, 1::4] + power[:, 2::4] + power[:, 3::4])
        return flutter(np.log((level_db[_SHAPE_LAG:] - level_db[:-_SHAPE_LAG]).var(axis=1) + np.float32(0.1)))

    signal = np.diff(signal, prepend=signal[:1])
    change = reshaping(spectra(signal))
    beat = _beat(change, _CODEC_HZ * step_s, _AROUND_HZ * step_s)
    if beat < _HINT or not len(voiced := np.flatnonzero(f0_hz > 0)):
        return beat
    now = np.arange(len(signal))
    period = np.interp(now, voiced * FRAME_STEP_S * ANALYSIS_RATE_HZ, ANALYSIS_RATE_HZ / f0_hz[voiced])
    rest = spectra((signal - np.interp(now - period, now, signal)).astype(np.float32))
    swell = flutter(np.log(rest[_SHAPE_LAG - 1 : -1]).mean(axis=1))
    change += _REST_SHAPE_WEIGHT * reshaping(rest) + _REST_LEVEL_WEIGHT * swell
    return _beat(change, _CODEC_HZ * step_s, _AROUND_HZ * step_s)


def subframe_beat(signal: F32, f0_hz: F32, loud: Mask) -> float:
    """As `frame_beat`, of the level from 1 to 7 kHz at 200 Hz: Speex shows only its frames' quarters."""
    periods = _SUBFRAME_HZ / f0_hz
    is_near = np.abs(periods - np.round(periods)) < _SAME_PITCH * periods
    chosen = loud & ~is_near.repeat(to_frames(FRAME_STEP_S))[: len(loud)]
    if chosen.sum() < to_frames(_FEWEST_S):
        return nan
    each = round(STEP_S * _ENVELOPE_HZ)
    size = each * fft_size(len(chosen))
    spectrum = np.fft.rfft(signal, size * ANALYSIS_RATE_HZ // _ENVELOPE_HZ, norm="ortho")
    bands = spectrum[size : 7 * size].reshape(-1, size) * hann_window(size) ** np.float32(0.3)
    power = power_of(np.asarray(np.fft.ifft(bands, norm="ortho"), np.complex64))[:, : each * len(chosen)]
    level = np.log(power + np.float32(1e-12 * power.max() + 1e-30)).sum(axis=0)
    flutter = (level - moving_average(level, each)) * chosen.repeat(each)
    return _beat(flutter, _SUBFRAME_HZ / _ENVELOPE_HZ, _AROUND_HZ / _ENVELOPE_HZ)


def _beat(contour: F32, cycles: float, around: float) -> float:
    """The power at so many cycles a point, over the mean power around that."""
    period = round(1 / cycles)
    size = period * fft_size(-(-len(contour) // period))  # so that the beat lies on a bin
    beats = np.abs(np.fft.rfft(contour, size)) ** 2
    at, reach = size // period, round(around * size)
    # The median of an exponential variable is ln 2 of its mean, and is unmoved by the beat itself.
    return float(beats[at] * np.log(2) / (np.median(beats[at - reach : at + reach + 1]) + 1e-20))


def short_bin(hz: float) -> int:
    return round(hz * _HOLE_LENGTH / ANALYSIS_RATE_HZ)


def spectrogram(signal: F32, length: int, shift: int, band: slice) -> F32:
    blocks = frame_blocks(signal, length, shift, centred=True, padding="reflect")
    power = np.concatenate(
        [power_spectra(frames, hann_window(length), length)[:, band] for _, frames in blocks]
    )
    floored: F32 = power + np.float32(max(float(power.max(initial=0)) * 1e-12, 1e-30))
    return floored
