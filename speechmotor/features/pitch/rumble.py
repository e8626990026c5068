"""Rumble under the voice: traffic, ventilation, wind, or a hand on the phone.

Levels and the SNR leave that band out, but HNR and shimmer would count it as the voice's own noise.
"""

import numpy as np

from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import fft_size
from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch import pitch
from speechmotor.features.pitch.candidates import HOP
from speechmotor.schemas.arrays import F32

_EVERY = 16  # samples. The band is worked on at 1 kHz, between which points a straight line will do
_RAMPS = np.stack([1 - np.arange(_EVERY) / _EVERY, np.arange(_EVERY) / _EVERY]).astype(np.float32)
_LOWEST_PERCENTILE = 2  # of the pitch
_HIGHEST_HZ = 250.0  # taken for any higher pitch: a room has little rumble up there
_EMPTY = (0.2, 0.3)  # of the lowest pitch, the edge of a band that not even a tripled period reaches
_REMOVED = (0.6, 0.8)  # and of the band that is taken out
_FAINT_DB = -40.0  # under the voice. Weaker rumble moves an HNR of 30 dB by under 1 dB, and is left alone
_MEDIAN_POWER = 0.455  # of the samples of Gaussian noise, over their mean power


def without_rumble(analysis: Analysis) -> F32:
    """The sound less what lies under its pitch, if that is rumble. Get it with `analysis.shared`."""
    signal, f0_hz = analysis.signal, analysis.shared(pitch).f0_hz
    voiced = np.flatnonzero(f0_hz[: len(signal) // HOP] > 0)
    if not len(voiced):
        return signal
    lowest_hz = min(float(np.percentile(f0_hz[voiced], _LOWEST_PERCENTILE)), _HIGHEST_HZ)
    blocks = signal[: len(signal) // _EVERY * _EVERY].reshape(-1, _EVERY)
    falling, rising = _RAMPS @ blocks.T / _EVERY
    slow = falling + np.concatenate([falling[:1], rising[:-1]])
    size = fft_size(len(slow) + ANALYSIS_RATE_HZ // _EVERY // 5)  # keeps the two ends apart
    spectrum = np.fft.rfft(slow - slow.mean(), size)
    places = np.fft.rfftfreq(size, _EVERY / ANALYSIS_RATE_HZ) / lowest_hz

    def under(edge: tuple[float, float]) -> F32:
        gains = np.interp(places, edge, (1, 0)).astype(np.float32)
        return np.asarray(np.fft.irfft(spectrum * gains, size), np.float32)

    frames = signal[: len(signal) // HOP * HOP].reshape(-1, HOP)
    voice_power = np.einsum("ij,ij->i", frames, frames)[voiced].mean() / HOP - slow.mean() ** 2
    # The median passes over the thump of a /p/, and over the click where a vowel was cut.
    rumble_power = np.median(under(_EMPTY)[voiced * (HOP // _EVERY)] ** 2) / _MEDIAN_POWER
    if rumble_power <= voice_power * 10 ** (_FAINT_DB / 10):
        return signal
    ends = np.lib.stride_tricks.sliding_window_view(under(_REMOVED)[: len(slow) + 2], 2)
    cleaned: F32 = (ends @ _RAMPS).ravel()[: len(signal)]
    np.subtract(signal, cleaned, out=cleaned)
    return cleaned
