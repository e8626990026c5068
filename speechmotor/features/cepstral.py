"""Smoothed cepstral peak prominence (CPPS), on the scale of Praat, where the clinical cut-offs were set."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechmotor.dsp.frames import frame_blocks, frame_count
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import floored_log, inverse_spectra, power_spectra
from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch_candidates import HOP
from speechmotor.features.spans import frames_between, mean
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.recording import Interval

_FRAME = 1600  # 100 ms under a Gaussian, which is effectively three periods of 60 Hz
_SHIFT = 80  # 5 ms. Under so long a window, Praat's 2 ms step costs 2.5 times as much and moves CPPS 0.04 dB
_PRE_EMPHASIS = np.float32(np.exp(-2 * np.pi * 50 / ANALYSIS_RATE_HZ))
_BINS = 501  # up to 5 kHz. Their cepstrum is that of the sound at 10 kHz: one quefrency every 0.1 ms
_PEAK_FIRST, _PEAK_STOP = 31, 167  # 330 Hz to 60 Hz
_TREND_FIRST = 10  # 1 ms
_FLOOR_DB = 140  # the precision of float32

# Praat's means over 10 ms and 1 ms take the cepstrogram as linear between its points. The weights in time
# have the same variance as that mean, 9 square milliseconds.
_TIME_WEIGHTS = np.array([0.18, 0.64, 0.18], np.float32)
_QUEFRENCY_WEIGHTS = np.array([1, *[2] * 9, 1], np.float32) / 20
_STRIDE = HOP // _SHIFT  # after smoothing over 10 ms, one value to a pitch frame loses nothing
_BLOCK = 128  # smoothed frames at a time


def cpps(analysis: Analysis, span: Interval) -> float:
    """The mean prominence in dB of the frames that lie wholly inside `span`, voiced or not."""
    margin_s = _FRAME / 2 / ANALYSIS_RATE_HZ
    inside = frames_between(span.start_s + margin_s, span.end_s - margin_s)
    return mean(analysis.shared(prominence)[inside])


def prominence(analysis: Analysis) -> F32:
    """Each pitch frame's smoothed prominence in dB. NaN in digital silence, and 55 ms from either end."""
    signal = analysis.signal
    reach = (_FRAME + (len(_TIME_WEIGHTS) - 1) * _SHIFT) // 2
    prominence_db = np.full(frame_count(len(signal), _FRAME, HOP, centred=True), np.nan, np.float32)
    stop = (len(signal) - reach) // HOP + 1
    for first in range(reach // HOP + 1, stop, _BLOCK):
        last = min(first + _BLOCK, stop) - 1
        piece = signal[first * HOP - reach - 1 : last * HOP + reach]  # pre-emphasis takes one sample
        prominence_db[first : last + 1] = _prominence_db(_smoothed_db(_power_cepstra(piece)))
    return prominence_db


@cache
def _gaussian() -> F32:
    place = (np.arange(_FRAME) - (_FRAME - 1) / 2) / _FRAME
    weights: F32 = (np.exp(-48 * place**2) - np.exp(-12)).astype(np.float32)
    return weights


def _power_cepstra(sound: F32) -> F32:
    """Frames x quefrencies. A frame of digital silence is NaN."""
    emphasised = sound[1:] - _PRE_EMPHASIS * sound[:-1]
    blocks = []
    for _, frames in frame_blocks(emphasised, _FRAME, _SHIFT):
        # What this adds at 0 Hz fills the notch under the first harmonic, and is worth 0.5 dB of CPPS.
        centred = frames - frames.mean(axis=1, keepdims=True)
        log_power = floored_log(power_spectra(centred, _gaussian(), _FRAME)[:, :_BINS], _FLOOR_DB)
        blocks.append(np.square(inverse_spectra(log_power, 2 * _BINS - 2)[:, :_BINS]))
    return np.concatenate(blocks)


def _smoothed_db(cepstra: F32) -> F32:
    in_time = sliding_window_view(cepstra, len(_TIME_WEIGHTS), axis=0)[::_STRIDE] @ _TIME_WEIGHTS
    reach = len(_QUEFRENCY_WEIGHTS) // 2
    mirrored = np.pad(in_time, ((0, 0), (reach, reach)), mode="reflect")  # as a cepstrum is, at both ends
    smoothed = sum(weight * mirrored[:, at : at + _BINS] for at, weight in enumerate(_QUEFRENCY_WEIGHTS))
    return floored_log(np.asarray(smoothed), 2 * _FLOOR_DB) * np.float32(10 / np.log(10))


def _prominence_db(cepstra_db: F32) -> F32:
    """The height of each frame's peak over a line fitted by Theil's incomplete method."""
    fitted = cepstra_db[:, _TREND_FIRST:]
    apart = (fitted.shape[1] + 1) // 2
    slope = _row_medians(fitted[:, apart:] - fitted[:, :-apart]) / apart
    intercept = _row_medians(fitted - slope[:, None] * np.arange(_TREND_FIRST, _BINS, dtype=np.float32))

    place = _PEAK_FIRST + cepstra_db[:, _PEAK_FIRST:_PEAK_STOP].argmax(axis=1)
    # Smoothed over ten quefrencies, the peak is too flat to gain from interpolation.
    prominence_db: F32 = cepstra_db[np.arange(len(place)), place] - intercept - slope * place
    return prominence_db


def _row_medians(rows: F32) -> F32:
    """A vectorised sort is several times faster than np.median."""
    ordered = np.sort(rows, axis=1)
    medians: F32 = (ordered[:, (rows.shape[1] - 1) // 2] + ordered[:, rows.shape[1] // 2]) / 2
    return medians
