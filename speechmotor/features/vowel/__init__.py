"""The voice-quality measures of one stretch of a recording. Undefined measures are NaN."""

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.harmonic import harmonics
from speechmotor.features.pitch import FRAME_STEP_S, pitch
from speechmotor.features.pitch.candidates import HOP
from speechmotor.features.pitch.creak import modal_f0
from speechmotor.features.pitch.subharmonics import subharmonic_frames
from speechmotor.features.timebase import frames_between, mean, median
from speechmotor.features.vowel.cycles import Perturbation, cycles, perturbation
from speechmotor.features.vowel.formants import formants
from speechmotor.features.vowel.noise import cpps, gne
from speechmotor.features.vowel.stability import pitch_period_entropy, tremor, voice_breaks
from speechmotor.schemas.arrays import F32, Mask
from speechmotor.schemas.recording import Interval

# A vowel's onset and offset are left out: their swell and glide are not perturbation or tremor.
_EDGE_FRAMES = 10
_EDGE_SHARE = 0.1  # at most, for a short vowel


def voice_measures(analysis: Analysis, span: Interval) -> dict[str, float]:
    """The measures that suit any voiced sound, connected speech included."""
    frames = frames_between(span.start_s, span.end_s)
    cycle_to_cycle = perturbation(analysis.shared(cycles), np.array([span.start_s]), np.array([span.end_s]))
    values = _of_voiced_frames(analysis, spoken_f0(analysis, span), frames, cycle_to_cycle)
    return {**values, "cpps": cpps(analysis, span)}


def spoken_f0(analysis: Analysis, span: Interval) -> F32:
    """The pitch track, without the creak in a span of speech: that is no part of its melody."""
    f0_hz, frames = analysis.shared(pitch).f0_hz.copy(), frames_between(span.start_s, span.end_s)
    f0_hz[frames] = modal_f0(f0_hz[frames])
    return f0_hz


def vowel_measures(analysis: Analysis, span: Interval) -> dict[str, float]:
    """Every measure of a held vowel.

    Parameters
    ----------
    analysis
        The recording, as `Analysis.of_signal` gives it.
    span
        Where the vowel is, in seconds.

    Examples
    --------
    >>> vowel_measures(analysis, Interval(0.5, 2.5))["jitter_local"]
    """
    f0_hz = analysis.shared(pitch).f0_hz
    whole = frames_between(span.start_s, span.end_s)
    steady = steady_part(f0_hz, whole)
    sound = analysis.signal[steady.start * HOP : steady.stop * HOP]
    breaks, break_percent = voice_breaks(f0_hz[whole])
    formants_hz = analysis.shared(formants)[steady]
    cycle_to_cycle = perturbation(
        analysis.shared(cycles), *FRAME_STEP_S * np.array([[steady.start], [steady.stop]])
    )
    return {
        **_of_voiced_frames(analysis, f0_hz, steady, cycle_to_cycle),
        "subharmonic_percent": 100 * mean(analysis.shared(subharmonic)[steady][f0_hz[steady] > 0]),
        "cpps": cpps(analysis, span),
        "gne": gne(sound),
        "pitch_period_entropy": pitch_period_entropy(f0_hz[steady]),
        "voice_breaks": breaks,
        "voice_break_percent": break_percent,
        **_tremors(analysis, steady),
        "f1": median(formants_hz[:, 0]),
        "f2": median(formants_hz[:, 1]),
    }


def steady_part(f0_hz: F32, frames: slice) -> slice:
    """Empty where nothing is voiced."""
    voiced = frames.start + np.flatnonzero(f0_hz[frames] > 0)
    if not len(voiced):
        return slice(0, 0)
    first, stop = int(voiced[0]), int(voiced[-1]) + 1
    edge = min(_EDGE_FRAMES, int(_EDGE_SHARE * (stop - first)))
    return slice(first + edge, stop - edge)


def _of_voiced_frames(
    analysis: Analysis, track_hz: F32, frames: slice, cycle_to_cycle: Perturbation
) -> dict[str, float]:
    f0_hz, model = track_hz[frames], analysis.shared(harmonics)
    semitones = 12 * np.log2(f0_hz[f0_hz > 0], dtype=np.float64)
    return {
        "f0_median": median(f0_hz),
        "f0_sd": float(semitones.std(ddof=1)) if len(semitones) > 1 else np.nan,
        **{name: 100 * float(value) for name, (value,) in cycle_to_cycle._asdict().items()},
        "hnr": mean(model.hnr_db[frames]),
        "h1_h2": mean(model.h1_h2_db[frames]),
        "model_jitter": 100 * mean(model.jitter[frames]),
        "model_shimmer": 100 * mean(model.shimmer[frames]),
    }


def subharmonic(analysis: Analysis) -> Mask:
    return subharmonic_frames(analysis.signal, analysis.shared(pitch).f0_hz)


def _tremors(analysis: Analysis, frames: slice) -> dict[str, float]:
    pulses = analysis.shared(cycles)
    first, stop = pulses.time_s.searchsorted([frames.start * FRAME_STEP_S, frames.stop * FRAME_STEP_S])
    whole = first + np.flatnonzero(pulses.period_s[first:stop] > 0)
    of_frequency = tremor(pulses.time_s[whole], 1 / pulses.period_s[whole])
    of_amplitude = tremor(pulses.time_s[whole], pulses.amplitude[whole])
    return {
        "frequency_tremor_rate": of_frequency.rate_hz,
        "frequency_tremor_depth": of_frequency.depth_percent,
        "amplitude_tremor_rate": of_amplitude.rate_hz,
        "amplitude_tremor_depth": of_amplitude.depth_percent,
    }
