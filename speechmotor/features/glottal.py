"""Jitter and shimmer of a held vowel, freed of the vocal tract's ringing as far as the noise allows.

Each pulse rings on into the next cycle. That can halve or double the jitter and shimmer of the waveform,
depending on where the formants lie between the harmonics. An inverse filter takes the ringing out, but it
also lifts the noise. So the cycles are marked both ways, and the filtered ones count only where what noise
there is leaves the perturbation standing clear.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from speechmotor.dsp.frames import padded_slice
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.analysis import Analysis
from speechmotor.features.cycles import Cycles, cycles, mark_cycles
from speechmotor.features.linear_prediction import inverse_filters
from speechmotor.features.perturbation import Perturbation, perturbation
from speechmotor.features.pitch import FRAME_STEP_S, pitch
from speechmotor.features.pitch_candidates import HOP
from speechmotor.features.spans import mean, median
from speechmotor.schemas.arrays import F32, F64

_PIECE_FRAMES = 400  # at most, to one inverse filter
_ORDER = 18
_LOWPASS = np.sinc(np.arange(-7, 8) * 5 / 8) * np.hamming(15)  # 5 kHz: above it there is mostly noise

# The mismatch, over the square of the jitter or shimmer, at which the two ways count equally.
# Noise disturbs a pulse's amplitude far more than its timing.
_JITTER_BALANCE = 2000.0
_SHIMMER_BALANCE = 25.0
_IS_JITTER = np.char.startswith(Perturbation._fields, "jitter")
_JITTER_LOCAL = Perturbation._fields.index("jitter_local")
_ROUGH = 0.2  # a mismatch past which the filtered pulses cannot be followed, however large the perturbation


class _Reading(NamedTuple):
    values: F64  # the fields of Perturbation
    mismatch: float  # the share of a cycle's energy that a shifted, scaled copy of the one before leaves over


def glottal_perturbation(analysis: Analysis, frames: slice) -> Perturbation:
    """Of these pitch frames, as one window."""
    count = frames.stop - frames.start
    edges = np.linspace(frames.start, frames.stop, -(-count // _PIECE_FRAMES) + 1).astype(np.int64)
    totals, weights = np.zeros((2, len(Perturbation._fields)))
    for first, stop in pairwise(edges.tolist()):
        values = _of_piece(analysis, first, stop)
        voiced_frames = np.count_nonzero(analysis.shared(pitch).f0_hz[first:stop] > 0)
        totals += voiced_frames * np.nan_to_num(values)
        weights += voiced_frames * ~np.isnan(values)
    return Perturbation(*(totals / np.where(weights > 0, weights, np.nan))[:, None])


def _of_piece(analysis: Analysis, first: int, stop: int) -> F64:
    window_s = FRAME_STEP_S * np.array([[first], [stop]])
    plain = perturbation(analysis.shared(cycles), *window_s)
    values = np.concatenate(plain)
    if np.isnan(values).any():
        return values
    f0_hz = analysis.shared(pitch).f0_hz[first:stop]
    reach = len(_LOWPASS) // 2  # the filters use up these samples, so the result lines up with the frames
    sound = padded_slice(analysis.signal, first * HOP - _ORDER - 1 - reach, stop * HOP + reach)
    filtered = _filtered_reading(sound, f0_hz)
    jitter = np.fmin(plain.jitter_local, filtered.values[_JITTER_LOCAL])  # noise can only add to either
    tolerated = np.where(_IS_JITTER, _JITTER_BALANCE * jitter**2, _SHIMMER_BALANCE * plain.shimmer_local**2)
    return _mixed(values, filtered.values, _share(filtered.mismatch, np.minimum(tolerated, _ROUGH)))


def _filtered_reading(sound: F32, f0_hz: F32) -> _Reading:
    """Through a mild inverse filter, or a full one where that leaves the cycles more alike."""
    # Flattening only the top 20 dB of the spectrum removes most of the ringing, and lifts little noise.
    mild = _reading(_excitation(sound, f0_hz, pre_emphasis=0.0, floor=1e-2))
    if not mild.mismatch < _ROUGH:
        return mild
    full = _reading(_excitation(sound, f0_hz, pre_emphasis=0.9, floor=1e-4))
    share = _share(full.mismatch, mild.mismatch)
    return _Reading(_mixed(mild.values, full.values, share), min(mild.mismatch, full.mismatch))


def _excitation(sound: F32, f0_hz: F32, *, pre_emphasis: float, floor: float) -> Cycles:
    """The cycles of the inverse-filtered sound, which loses the filters' lengths at its ends."""
    centred = sound - sound.mean()
    emphasised = centred[1:] - np.float32(pre_emphasis) * centred[:-1]
    periods = np.array([ANALYSIS_RATE_HZ / median(f0_hz)], np.float32)
    (taps,) = inverse_filters(
        emphasised, np.zeros(1, np.int64), len(emphasised), _ORDER, floor=floor, periods=periods
    )
    return mark_cycles(
        np.convolve(emphasised, np.convolve(taps, _LOWPASS).astype(np.float32), "valid"), f0_hz
    )


def _reading(pulses: Cycles) -> _Reading:
    values = np.concatenate(perturbation(pulses, np.zeros(1), np.full(1, np.inf)))
    return _Reading(values, mean(1 - pulses.match**2))


def _share(mismatch: float, tolerated: float | F64) -> F64:
    """1 at half of what is tolerated and 0 at twice it. A ramp, so that no measure jumps."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.clip(0.5 - np.log2(np.divide(mismatch, tolerated)) / 2, 0, 1))


def _mixed(these: F64, those: F64, share: F64) -> F64:
    """`these` alone wherever `those` or their share is undefined."""
    return these + np.nan_to_num(share * (those - these))
