"""The first three formants of each voiced frame, for any voice, with no setting."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.frames import padded_slice
from speechmotor.features.analysis import Analysis
from speechmotor.features.linear_prediction import inverse_filters
from speechmotor.features.pitch import FRAME_STEP_S, pitch
from speechmotor.features.pitch_candidates import HOP
from speechmotor.schemas.arrays import F32, F64, Ints

# Seven resonances under 6 kHz are enough for the longest vocal tract. What a shorter one leaves over is
# spent on broad poles, which are passed by when the formants are chosen.
_RATE_HZ = 12_000
_ORDER = 14
_LENGTH = 374  # 30 ms, and the samples that the first is predicted from
_FLOOR = 1e-7
_BLOCK = 1000  # frames at a time

_LOWEST_HZ, _HIGHEST_HZ = 150.0, 4500.0
# A loose log-normal prior for F1, F2 and F3 over all vowels and speakers.
_USUAL_HZ = np.array([500.0, 1550.0, 2800.0])
_SPREAD = np.array([0.45, 0.38, 0.2])
_BROAD_COST = 3.0  # of choosing a pole, for each factor of e by which it is broader than a formant
_SKIP_COST = 3.0  # of passing one by, for each factor of e by which it is sharper


def formants(analysis: Analysis) -> F32:
    """Pitch frames x (F1, F2, F3) in Hz, NaN where unvoiced. Get them with `analysis.shared(formants)`."""
    f0_hz = analysis.shared(pitch).f0_hz
    tracks_hz = np.full((len(f0_hz), 3), np.nan, np.float32)
    for first in range(0, len(f0_hz), _BLOCK):
        frames = first + np.flatnonzero(f0_hz[first : first + _BLOCK] > 0)
        if len(frames):
            filters = _tract_filters(analysis.signal, frames, f0_hz[frames])
            tracks_hz[frames] = _formants_of(filters)
    return _without_blips(tracks_hz)


def _tract_filters(signal: F32, frames: Ints, f0_hz: F32) -> F64:
    slow_hop = round(FRAME_STEP_S * _RATE_HZ)
    taps = _decimator()
    piece = padded_slice(signal, (int(frames[0]) - 2) * HOP - 4, (int(frames[-1]) + 2) * HOP + len(taps))
    slow = (sliding_window_view(piece, len(taps))[::4] @ taps).reshape(-1)
    starts = (frames - frames[0] + 2) * slow_hop - (_LENGTH + _ORDER) // 2
    periods = np.float32(_RATE_HZ) / f0_hz
    return inverse_filters(np.diff(slow), starts, _LENGTH, _ORDER, floor=_FLOOR, periods=periods)


@cache
def _decimator() -> F32:
    """Three samples at 12 kHz for every four at 16 kHz. A steep filter would ring into the closed phase."""
    offsets = 3 * np.arange(-4, 8)[:, None] - 4 * np.arange(3)  # in samples at 48 kHz
    window = np.where(np.abs(offsets) <= 12, np.kaiser(25, 4)[np.clip(offsets + 12, 0, 24)], 0)
    taps = np.sinc(offsets / 4) * window
    return np.asarray(taps / taps.sum(axis=0), np.float32)


def _without_blips(tracks_hz: F32) -> F32:
    """The median of three frames, where there are three."""
    before, here, after = tracks_hz[:-2], tracks_hz[1:-1], tracks_hz[2:]
    median = np.clip(here, np.minimum(before, after), np.maximum(before, after))
    np.copyto(here, median, where=~np.isnan(median))
    return tracks_hz


@kernel
def _formants_of(filters: F64) -> F64:
    chosen_hz = np.empty((len(filters), 3))
    poles = np.empty(_ORDER, np.complex128)
    centres_hz, sharpness = np.empty(_ORDER), np.empty(_ORDER)
    for frame in range(len(filters)):
        _find_roots(filters[frame], poles)
        count = 0
        for pole in poles:
            centre_hz = np.arctan2(pole.imag, pole.real) * _RATE_HZ / (2 * np.pi)
            if _LOWEST_HZ < centre_hz < _HIGHEST_HZ:
                place = count
                while place and centres_hz[place - 1] > centre_hz:
                    centres_hz[place], sharpness[place] = centres_hz[place - 1], sharpness[place - 1]
                    place -= 1
                bandwidth_hz = max(10.0, abs(np.log(abs(pole))) * _RATE_HZ / np.pi)
                broadest_formant_hz = min(700.0, 80 + 0.45 * centre_hz)
                centres_hz[place], sharpness[place] = centre_hz, np.log(broadest_formant_hz / bandwidth_hz)
                count += 1
        _choose(centres_hz[:count], sharpness, chosen_hz[frame])
    return chosen_hz


@kernel
def _find_roots(taps: F64, roots: NDArray[np.complex128]) -> None:
    """Aberth's method, from points just inside the unit circle and off the symmetry of the real axis."""
    order = len(roots)
    for k in range(order):
        angle = 2 * np.pi * (k + 0.4) / order
        roots[k] = complex(0.9 * np.cos(angle), 0.9 * np.sin(angle))
    for _ in range(50):
        largest = 0.0
        for k in range(order):
            value, slope, repulsion = 1 + 0j, 0j, 0j
            for tap in taps[1:]:
                slope = slope * roots[k] + value
                value = value * roots[k] + tap
            for other in range(order):
                if other != k:
                    repulsion += _reciprocal(roots[k] - roots[other])
            step = value * _reciprocal(slope - value * repulsion)
            roots[k] -= step
            largest = max(largest, step.real**2 + step.imag**2)
        if not largest > 1e-7:  # convergence is cubic, so what remains is far smaller than the last step
            return


@kernel
def _reciprocal(value: complex) -> complex:
    """Compiled complex division is slower, and raises on 0."""
    scale = 1 / (value.real**2 + value.imag**2)
    return complex(value.real * scale, -value.imag * scale)


@kernel
def _choose(centres_hz: F64, sharpness: F64, chosen_hz: F64) -> None:
    """The three poles, given in rising order, that are likeliest as F1 to F3. NaN with fewer than three."""
    chosen_hz[0] = chosen_hz[1] = chosen_hz[2] = np.nan
    least, passed = np.inf, 0.0
    for third in range(len(centres_hz)):
        passed += _SKIP_COST * max(0.0, sharpness[third])
        cost_of_third = passed + _cost(2, centres_hz[third], sharpness[third])
        for second in range(third):
            cost_of_two = cost_of_third + _cost(1, centres_hz[second], sharpness[second])
            for first in range(second):
                cost = cost_of_two + _cost(0, centres_hz[first], sharpness[first])
                if cost < least:
                    least = cost
                    chosen_hz[0], chosen_hz[1], chosen_hz[2] = (
                        centres_hz[first],
                        centres_hz[second],
                        centres_hz[third],
                    )


@kernel
def _cost(formant: int, centre_hz: float, sharpness: float) -> float:
    """Of taking a pole as this formant, less what passing it by would have cost."""
    unusual = (np.log(centre_hz / _USUAL_HZ[formant]) / _SPREAD[formant]) ** 2 / 2
    return float(unusual - sharpness * (_SKIP_COST if sharpness > 0 else _BROAD_COST))
