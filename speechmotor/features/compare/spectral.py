"""The 59 energy, auditory, spectral and cepstral contours of `compare`."""

from functools import cache
from math import exp

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.frames import frame_blocks, frame_count, hann_window
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import cosine_basis, fft_size, floored_log, mel_bank, mel_edges_hz
from speechmotor.features.descriptors import (
    FLOOR_DB,
    LOUDNESS_EXPONENT,
    SHAPE_NAMES,
    Analyser,
    blank_shapes,
    is_silent,
    rms_and_crossings,
)
from speechmotor.features.functionals import slopes
from speechmotor.schemas.arrays import F32

_BANDS, _LOW_HZ, _HIGH_HZ = 26, 20.0, 8000.0
_CEPSTRA, _LIFTER = 14, 22
_ENERGY_BANDS_HZ = ((250, 650), (1000, 4000))
_ROLL_OFF_SHARES = (0.25, 0.5, 0.75, 0.9)

_RASTA_DECAY_S = 0.5  # Hermansky and Morgan's pole, 0.98 at 100 frames a second

ENERGY = ("audspec_lengthL1norm", "audspecRasta_lengthL1norm", "pcm_RMSenergy", "pcm_zcr")
AUDITORY = tuple(f"audSpec_Rfilt[{band}]" for band in range(_BANDS))
SPECTRAL = (
    *(f"pcm_fftMag_fband{low}-{high}" for low, high in _ENERGY_BANDS_HZ),
    *(f"pcm_fftMag_spectralRollOff{100 * share:.1f}" for share in _ROLL_OFF_SHARES),
    *SHAPE_NAMES,
    "pcm_fftMag_spectralHarmonicity",
)
CEPSTRAL = tuple(f"mfcc[{order}]" for order in range(1, _CEPSTRA + 1))
CONTOURS = ENERGY + AUDITORY + SPECTRAL + CEPSTRAL


def _span(names: tuple[str, ...]) -> slice:
    return slice(CONTOURS.index(names[0]), CONTOURS.index(names[-1]) + 1)


_LOUDNESS, _RASTA_LOUDNESS, RMS, _CROSSINGS = range(len(ENERGY))
_AUDITORY, _SHAPE, _CEPSTRAL = _span(AUDITORY), _span(SHAPE_NAMES), _span(CEPSTRAL)
_BAND_ENERGY, _ROLL_OFF, _HARMONICITY = _span(SPECTRAL[:2]), _span(SPECTRAL[2:6]), _SHAPE.stop
_IS_LEVEL = np.isin(CONTOURS, (ENERGY[_LOUDNESS], ENERGY[RMS], *CONTOURS[_BAND_ENERGY]))


def spectral_contours(signal: F32, length: int, shift: int) -> F32:
    """Frames x `CONTOURS` of a 16 kHz signal. In digital silence the levels are 0 and the rest is NaN."""
    analyser, energy_weights = _analyser(length)
    basis = cosine_basis(_BANDS, _CEPSTRA + 1, lifter=_LIFTER)[:, 1:]
    contours = np.empty((frame_count(len(signal), length, shift), len(CONTOURS)), np.float32)
    previous = np.full(len(analyser.bank), np.nan, np.float32)
    for numbers, block in frame_blocks(signal, length, shift):
        out = contours[numbers]
        frames = np.array(block, order="C")
        _remove_offsets(frames)
        out[:, RMS : _CROSSINGS + 1] = rms_and_crossings(frames)
        power = analyser.power(frames)
        bands = power @ analyser.bank
        loudness = analyser.loudness(bands)
        log_bands = floored_log(bands, FLOOR_DB)
        out[:, _LOUDNESS] = loudness.sum(axis=1)
        out[:, _AUDITORY] = log_bands
        out[:, _BAND_ENERGY] = power @ energy_weights
        out[:, _ROLL_OFF] = _roll_offs(power) * analyser.frequencies_hz[1]
        out[:, _SHAPE] = analyser.shape(power, loudness, previous)
        out[:, _HARMONICITY] = _harmonicity(power)
        out[:, _CEPSTRAL] = (log_bands - log_bands[:, :1]) @ basis  # the level would only add rounding
    silent = is_silent(contours[:, RMS])
    contours[silent] = np.where(_IS_LEVEL, 0, np.nan)
    blank_shapes(contours[:, _SHAPE], silent)
    auditory = _rasta(contours[:, _AUDITORY], shift / ANALYSIS_RATE_HZ)
    auditory *= analyser.sensitivity**LOUDNESS_EXPONENT
    contours[:, _AUDITORY] = auditory
    contours[:, _RASTA_LOUDNESS] = auditory.sum(axis=1)
    return contours


@cache
def _analyser(length: int) -> tuple[Analyser, F32]:
    size = fft_size(length)
    centres_hz = mel_edges_hz(_BANDS, _LOW_HZ, _HIGH_HZ)[1:-1]
    w2 = (2 * np.pi * centres_hz) ** 2
    equal_loudness = (w2 + 56.8e6) * w2**2 / ((w2 + 6.3e6) ** 2 * (w2 + 0.38e9))  # Hermansky's, for PLP
    bank = mel_bank(_BANDS, size, ANALYSIS_RATE_HZ, _LOW_HZ, _HIGH_HZ)
    analyser = Analyser.of(hann_window(length), size, ANALYSIS_RATE_HZ, bank, centres_hz, equal_loudness)
    return analyser, np.stack([analyser.band_weights(*band) for band in _ENERGY_BANDS_HZ], axis=1)


def _rasta(log_bands: F32, shift_s: float) -> F32:
    """Band-pass each band's log power over time, which takes out gain and channel, and compress it."""
    log_bands = np.ascontiguousarray(log_bands)
    filtered = slopes(log_bands, shift_s)
    _integrate(filtered, log_bands, exp(-shift_s / _RASTA_DECAY_S))
    filtered *= np.float32(LOUDNESS_EXPONENT)
    return np.exp(filtered, out=filtered)


@kernel
def _integrate(changes: F32, log_bands: F32, pole: float) -> None:
    """A leaky sum, in place. Each run of frames starts as if the band had been at its mean until then."""
    frames, bands = changes.shape
    totals, counts, state = np.zeros(bands), np.zeros(bands), np.full(bands, np.nan)
    for frame in range(frames):
        for band in range(bands):
            if log_bands[frame, band] == log_bands[frame, band]:
                totals[band] += log_bands[frame, band]
                counts[band] += 1
    for frame in range(frames):
        for band in range(bands):
            if state[band] == state[band]:
                state[band] = pole * state[band] + changes[frame, band]
            else:
                state[band] = log_bands[frame, band] - totals[band] / counts[band]
            changes[frame, band] = state[band]


@kernel
def _remove_offsets(frames: F32) -> None:
    """Subtract each frame's mean, in place: a recorder's offset is not sound."""
    for number in range(len(frames)):
        frame, total = frames[number], 0.0
        for i in range(len(frame)):
            total += frame[i]
        mean = np.float32(total / len(frame))
        for i in range(len(frame)):
            frame[i] -= mean


@kernel
def _roll_offs(power: F32) -> F32:
    """The fractional bins under which each share of the power lies, with a bin's power spread evenly."""
    results = np.empty((len(power), len(_ROLL_OFF_SHARES)), np.float32)
    for frame in range(len(power)):
        spectrum, total, below, k = power[frame], 0.0, 0.0, 0
        for i in range(len(spectrum)):
            total += spectrum[i]
        for place, share in enumerate(_ROLL_OFF_SHARES):
            while below + spectrum[k] < share * total:
                below += spectrum[k]
                k += 1
            results[frame, place] = k - 0.5 + (share * total - below) / spectrum[k]
    return results


@kernel
def _harmonicity(power: F32) -> F32:
    """All the rises and falls between the magnitude spectrum's peaks and valleys, over its sum."""
    results = np.empty(len(power), np.float32)
    for frame in range(len(power)):
        spectrum, higher = power[frame], power[frame, 1:]
        total, swings = np.sqrt(spectrum[0]), np.float32(0)
        for k in range(len(higher)):
            total += np.sqrt(higher[k])
            swings += abs(np.sqrt(higher[k]) - np.sqrt(spectrum[k]))
        results[frame] = swings / total
    return results
