"""Jitter and shimmer of a held vowel at the glottis, as far as the recording shows them.

A window on a pulse also holds the ringing of earlier pulses, and may straddle two cycles. Either can halve or
double the jitter and shimmer of the waveform. A fit of the cycles is free of both, but only where it explains
how they differ. Elsewhere the waveform's values stand.
"""

from itertools import pairwise

import numpy as np

from speechmotor.dsp.frames import padded_slice, runs
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.analysis import Analysis
from speechmotor.features.cycle_fit import FEWEST_CYCLES, CycleFit, fit_cycles
from speechmotor.features.cycles import Cycles, cycles
from speechmotor.features.perturbation import Perturbation, perturbation
from speechmotor.features.pitch import FRAME_STEP_S
from speechmotor.schemas.arrays import F32, F64

_PIECE_CYCLES = 1500  # at most, to one fit
_MARGIN = 800  # samples: over two of the longest periods
_IS_JITTER = np.char.startswith(Perturbation._fields, "jitter")
_LOCAL = [Perturbation._fields.index(name) for name in ("jitter_local", "shimmer_local")]

# The fit counts as much as the waveform where its misfit equals the squares of jitter and shimmer under these
# weights, or where its mismatch is this large.
_BALANCE = np.array([20.0, 2.0])
_ROUGH = 0.8
_EXACT = 2e-5  # a misfit that counts as none: alternating cycles can cancel in the waveform's values


def glottal_perturbation(analysis: Analysis, frames: slice) -> Perturbation:
    """Of these pitch frames, as one window: the mean over its unbroken pieces, by their numbers of cycles."""
    pulses = analysis.shared(cycles)
    offset, end = pulses.time_s.searchsorted(FRAME_STEP_S * np.array([frames.start, frames.stop]))
    totals, weights = np.zeros((2, len(Perturbation._fields)))
    for start, last in zip(*runs(pulses.period_s[offset:end][:-1] > 0), strict=True):
        edges = np.linspace(start, last, -((start - last) // _PIECE_CYCLES) + 1).astype(np.int64)
        for first, final in pairwise(offset + edges):
            values = _of_piece(analysis.signal, pulses, pulses.time_s[first : final + 1])
            totals += (final - first) * np.nan_to_num(values)
            weights += (final - first) * ~np.isnan(values)
    return Perturbation(*(totals / np.where(weights > 0, weights, np.nan))[:, None])


def _of_piece(signal: F32, pulses: Cycles, times_s: F64) -> F64:
    plain = np.concatenate(perturbation(pulses, times_s[:1], np.nextafter(times_s[-1:], np.inf)))
    if len(times_s) < FEWEST_CYCLES:
        return plain
    places = times_s * ANALYSIS_RATE_HZ
    start = int(places[0]) - _MARGIN
    sound = padded_slice(signal, start, int(places[-1]) + _MARGIN)
    with np.errstate(divide="ignore", invalid="ignore"):
        fit = fit_cycles((sound - sound.mean()) / sound.std(), places - start)
        doubt = np.maximum(fit.misfit / (_BALANCE @ plain[_LOCAL] ** 2 + _EXACT), fit.mismatch / _ROUGH)
        share = np.clip(0.5 - np.log2(doubt) / 2, 0, 1)  # a ramp from 1/2 to 2, so that no measure jumps
        return np.asarray(plain + np.nan_to_num(share * (_of_fit(fit) - plain)))


def _of_fit(fit: CycleFit) -> F64:
    """Less what noise adds, which is never taken to be more than half."""
    periods, amplitudes = np.diff(fit.starts), fit.amplitudes[:-1]
    fitted = Cycles(
        fit.starts[:-1], amplitudes, periods, fit.amplitudes[1:] / amplitudes, np.ones(len(periods))
    )
    values = np.concatenate(perturbation(fitted, np.full(1, -np.inf), np.full(1, np.inf)))
    noise_share = np.where(_IS_JITTER, fit.jitter_noise_share, fit.shimmer_noise_share)
    return np.asarray(values * np.sqrt(np.maximum(1 - noise_share, 0.25)))
