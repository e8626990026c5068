"""The glottal-to-noise excitation ratio (GNE).

A closing glottis excites every frequency at once, so the envelopes of different bands rise and fall together.
Turbulence excites each band on its own. Unlike HNR, this does not depend on the pulses being regular.
"""

import numpy as np

from speechmotor.dsp.frames import hann_window
from speechmotor.features.linear_prediction import filtered, inverse_filters
from speechmotor.features.spans import covering, mean
from speechmotor.schemas.arrays import F32

_ORDER = 18
_FLOOR = 1e-7
_SEGMENT = 4000  # 250 ms, so a bin is 4 Hz
_BAND_BINS = 250  # 1 kHz
_BAND_STARTS = np.arange(0, 1001, 62.5).astype(np.int64)  # centres from 500 Hz to 4.5 kHz, 250 Hz apart
_BAND_BIN_NUMBERS = _BAND_STARTS[:, None] + np.arange(_BAND_BINS)
_BANDS_APART = 2  # half a band's width: nearer bands share their noise
_ENVELOPE_POINTS = 1000  # one every 0.25 ms
_EDGE_POINTS = 20  # the transform joins a segment's ends, and the click is common to all bands


def gne(sound: F32) -> float:
    """The mean over segments of a 16 kHz sound. NaN for silence, or under 252 ms."""
    length = _SEGMENT + _ORDER
    if len(sound) < length:
        return np.nan
    starts = covering(len(sound), length, _SEGMENT)
    return mean(np.array([_of_segment(sound[start : start + length]) for start in starts], np.float32))


def _of_segment(sound: F32) -> float:
    if sound.min() == sound.max():
        return np.nan
    (taps,) = inverse_filters(sound, np.zeros(1, np.int64), len(sound), _ORDER, floor=_FLOOR)
    residual = filtered(sound / np.abs(sound).max(), taps)
    bands = np.zeros((len(_BAND_STARTS), _ENVELOPE_POINTS), np.complex64)  # numpy's own padding is slower
    bands[:, :_BAND_BINS] = np.fft.rfft(residual)[_BAND_BIN_NUMBERS] * hann_window(_BAND_BINS)
    envelopes = np.abs(np.fft.ifft(bands))[:, _EDGE_POINTS:-_EDGE_POINTS]
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(envelopes, axis=1, keepdims=True)
    if not norms.all():  # a synthetic tone can leave a band's envelope flat
        return np.nan
    envelopes /= norms
    # What is left of the tract delays one band against another, so a lag of one point is allowed.
    lagged = envelopes[:, 1:] @ envelopes[:, :-1].T
    correlations = np.maximum(envelopes @ envelopes.T, np.maximum(lagged, lagged.T))
    return float(np.triu(correlations, _BANDS_APART).max())
