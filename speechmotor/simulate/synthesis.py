"""A source-filter synthesiser: glottal pulses at exact times, a vocal tract, noise and a room."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import soxr

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.frames import runs
from speechmotor.schemas.arrays import F32, F64, Mask
from speechmotor.schemas.errors import UsageError

_RATE_HZ = 16_000  # every voice is made at this rate, so that a seed gives the same voice at any other
STEP_S = 0.001  # of the control tracks
_STEP_SAMPLES = 16
_PULSE_HALF_WIDTH = 32
_PULSE_BAND = 0.91  # of the Nyquist frequency: the window's skirt then ends before anything can alias
_UPPER_FORMANTS_HZ = np.array([3500.0, 4500.0, 5500.0, 6500.0, 7500.0])
_BANDWIDTHS_HZ = np.array([90.0, 110.0, 160.0, 250.0, 320.0, 450.0, 600.0, 800.0])


@dataclass(frozen=True, kw_only=True)
class Voice:
    """How a speaker phonates. A tremor's depth is its peak deviation from the mean."""

    f0_hz: float = 120.0
    jitter_percent: float = 0.0  # local: the mean difference between neighbouring periods
    shimmer_percent: float = 0.0
    hnr_db: float | None = None  # None adds no noise
    noise: Literal["white", "breath"] = "white"  # breath is shaped by the vocal tract
    tremor_hz: float = 5.0
    frequency_tremor_percent: float = 0.0
    amplitude_tremor_percent: float = 0.0
    amplitude_tremor_hz: float | None = None  # where it differs from `tremor_hz`
    open_quotient: float = 0.6  # more raises H1 against H2
    formant_scale: float = 1.0  # about 1.17 for a woman

    def __post_init__(self) -> None:
        require_within("f0_hz", self.f0_hz, 30, 1500)
        require_within("jitter_percent", self.jitter_percent, 0, 15)
        require_within("shimmer_percent", self.shimmer_percent, 0, 30)
        require_within("frequency_tremor_percent", self.frequency_tremor_percent, 0, 50)
        require_within("amplitude_tremor_percent", self.amplitude_tremor_percent, 0, 95)
        require_within("open_quotient", self.open_quotient, 0.2, 1)
        require_within("formant_scale", self.formant_scale, 0.7, 1.5)


@dataclass(frozen=True, kw_only=True)
class Room:
    """How the voice is recorded."""

    rate_hz: int = 16_000
    lead_s: float = 0.0  # of silence before the first sound
    trail_s: float = 0.0
    snr_db: float | None = None  # the speech, pauses left out, over white room noise
    level_dbfs: float = -26.0  # RMS of the speech, pauses left out

    def __post_init__(self) -> None:
        require_within("rate_hz", self.rate_hz, 4000, 384_000)
        require_within("lead_s", self.lead_s, 0, 3600)
        require_within("trail_s", self.trail_s, 0, 3600)


class Hiss(NamedTuple):
    """The noise of one consonant."""

    start_s: float
    duration_s: float
    centre_hz: float
    gain: float  # its RMS at full strength, over that of a vowel at gain 1
    decay_s: float | None = None  # a burst starts at once and dies away; a fricative swells and fades


class Gestures(NamedTuple):
    """What the speaker does, in steps of `STEP_S` from the first sound."""

    gain: F64  # of the voicing; 0 where the folds are still
    semitones: F64  # around the voice's F0
    formants_hz: F64  # steps x (F1, F2, F3); one row holds throughout
    hisses: Sequence[Hiss] = ()
    paused_s: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Sound:
    """A signal, and the truth about its voice source. Times are seconds from the first sample."""

    signal: F32
    rate_hz: int
    start_s: float  # of the speech
    end_s: float
    cycle_times_s: F64  # the instants of glottal closure
    cycle_amplitudes: F64
    jitter_percent: float  # as realised, with tremor and intonation, over neighbouring cycles
    shimmer_percent: float  # as realised, with tremor but without onsets, offsets and stress
    f0_hz: F64  # every `STEP_S` from `start_s`, without jitter; NaN where unvoiced

    def f0_at(self, times_s: F64) -> F64:
        """The true F0 at these times. NaN where unvoiced."""
        steps_s = self.start_s + step_times_s(len(self.f0_hz))
        return np.asarray(np.interp(times_s, steps_s, self.f0_hz, left=np.nan, right=np.nan))


def step_times_s(steps: int) -> F64:
    return np.arange(steps, dtype=np.float64) * STEP_S


def require_within(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise UsageError(f"{name} is {value:g}. The simulator takes {low:g} to {high:g}.")


def render(gestures: Gestures, voice: Voice, room: Room, rng: np.random.Generator) -> Sound:
    """The sound of these gestures."""
    steps = len(gestures.gain)
    steps_s = step_times_s(steps)
    tremor = _tremor(steps_s, voice.tremor_hz, voice.frequency_tremor_percent)
    f0_hz = voice.f0_hz * 2 ** (gestures.semitones / 12) * tremor
    times_s, joined = _closures(f0_hz, gestures.gain > 0, voice.jitter_percent, rng)
    swell = _tremor(steps_s, voice.amplitude_tremor_hz or voice.tremor_hz, voice.amplitude_tremor_percent)
    strengths = np.interp(times_s, steps_s, swell) * _perturbation(len(times_s), voice.shimmer_percent, rng)
    amplitudes = strengths * np.interp(times_s, steps_s, gestures.gain)

    pulses = _pulses(times_s, amplitudes, steps * _STEP_SAMPLES)
    harmonic = _tract(_glottis(pulses, voice), gestures.formants_hz)
    envelope = np.repeat(gestures.gain * swell, _STEP_SAMPLES)
    vowel_rms = np.sqrt(_energy(harmonic) / _energy(envelope))
    speech = _at_rate(harmonic, room.rate_hz)
    if voice.hnr_db is not None:
        noise = rng.standard_normal(len(envelope)) * envelope
        noise = _at_rate(
            _tract(noise, gestures.formants_hz) if voice.noise == "breath" else noise, room.rate_hz
        )
        speech = speech + noise * np.sqrt(_energy(speech) / _energy(noise) / 10 ** (voice.hnr_db / 10))
    if gestures.hisses:
        speech = speech + _at_rate(_consonants(gestures.hisses, len(envelope), rng) * vowel_rms, room.rate_hz)

    start_s = round(room.lead_s * room.rate_hz) / room.rate_hz
    periods_s = np.diff(times_s)
    return Sound(
        signal=_record(speech, steps * STEP_S - gestures.paused_s, room, rng),
        rate_hz=room.rate_hz,
        start_s=start_s,
        end_s=start_s + steps * STEP_S,
        cycle_times_s=start_s + times_s,
        cycle_amplitudes=amplitudes,
        jitter_percent=_local_percent(periods_s, joined[:-1] & joined[1:]),
        shimmer_percent=_local_percent(strengths, joined),
        f0_hz=np.where(gestures.gain > 0, f0_hz, np.nan),
    )


def h1_h2_db(voice: Voice, formants_hz: F64) -> float:
    """The first harmonic's level over the second's, from the response to a single pulse."""
    pulse = _pulses(np.array([0.25]), np.ones(1), _RATE_HZ // 2)
    response = _tract(_glottis(pulse, voice), formants_hz)
    turns = np.outer([1, 2], np.arange(len(response)) * voice.f0_hz / _RATE_HZ)
    h1, h2 = np.abs(np.exp(-2j * np.pi * turns) @ response)
    return float(20 * np.log10(h1 / h2))


def _tremor(times_s: F64, rate_hz: float, depth_percent: float) -> F64:
    return 1 + depth_percent / 100 * np.sin(2 * np.pi * rate_hz * times_s)


def _perturbation(count: int, local_percent: float, rng: np.random.Generator) -> F64:
    """Factors around 1 whose neighbours differ by exactly `local_percent` on average."""
    if count < 3:
        return np.ones(count)
    draws = rng.standard_normal(count).clip(-3, 3)
    factors: F64 = 1 + (draws - draws.mean()) * local_percent / 100 / np.abs(np.diff(draws)).mean()
    return factors


def _closures(f0_hz: F64, voiced: Mask, jitter_percent: float, rng: np.random.Generator) -> tuple[F64, Mask]:
    """When the folds close, and whether each closure is followed by the next without a break."""
    stretches = []
    for first, last in zip(*runs(voiced), strict=True):
        turns = np.concatenate(
            [[0], np.cumsum(f0_hz[first : last - 1] + f0_hz[first + 1 : last]) * STEP_S / 2]
        )
        periods_s = np.diff(np.interp(np.arange(int(turns[-1]) + 1), turns, np.arange(first, last) * STEP_S))
        periods_s *= _perturbation(len(periods_s), jitter_percent, rng)
        stretches.append(first * STEP_S + np.concatenate([[0], np.cumsum(periods_s)]))
    stretch_of = np.repeat(np.arange(len(stretches)), [len(times_s) for times_s in stretches])
    return np.concatenate(stretches), np.diff(stretch_of) == 0


def _local_percent(values: F64, neighbours: Mask) -> float:
    if not neighbours.any():
        return np.nan
    return float(100 * np.abs(np.diff(values))[neighbours].mean() / values[1:][neighbours].mean())


def _pulses(times_s: F64, amplitudes: F64, length: int) -> F64:
    """Band-limited impulses, so that a closure between two samples is not rounded to either."""
    centres = times_s[:, None] * _RATE_HZ
    places = np.floor(centres).astype(np.intp) + np.arange(1 - _PULSE_HALF_WIDTH, _PULSE_HALF_WIDTH + 1)
    offsets = places - centres
    cosine = np.cos(np.pi / _PULSE_HALF_WIDTH * offsets)
    blackman = 0.34 + cosine * (0.5 + 0.16 * cosine)
    shapes = amplitudes[:, None] * np.sinc(_PULSE_BAND * offsets) * blackman
    inside = (places >= 0) & (places < length)
    return np.asarray(np.bincount(places[inside], shapes[inside], length), np.float64)


def _glottis(pulses: F64, voice: Voice) -> F64:
    """The derivative of glottal flow. The folds open before they close, so this resonance runs backwards."""
    centre_hz = voice.f0_hz / (2 * voice.open_quotient)
    flow = _resonate(pulses[::-1].copy(), np.array([[centre_hz]]), np.array([1.6 * centre_hz]))[::-1]
    return np.diff(flow, prepend=flow[0])


def _tract(source: F64, formants_hz: F64) -> F64:
    # A tract with a higher F3 is shorter, and fewer of its resonances fit under the Nyquist frequency.
    upper_hz = _UPPER_FORMANTS_HZ * max(1.0, formants_hz[:, 2].mean() / 2500)
    upper_hz = upper_hz[upper_hz < 0.48 * _RATE_HZ]
    centres_hz = np.hstack([formants_hz, np.broadcast_to(upper_hz, (len(formants_hz), len(upper_hz)))])
    return _resonate(source, np.ascontiguousarray(centres_hz), _BANDWIDTHS_HZ)


@kernel
def _resonate(source: F64, centres_hz: F64, bandwidths_hz: F64) -> F64:
    """Two-pole resonators in series, each with unit gain at 0 Hz. `centres_hz` is steps x resonators."""
    count = centres_hz.shape[1]
    output = np.empty(len(source))
    state = np.zeros((count, 4))  # two coefficients, and the last two outputs
    for i in range(len(source)):
        step = i // _STEP_SAMPLES
        if i % _STEP_SAMPLES == 0 and step < len(centres_hz):
            for k in range(count):
                radius = np.exp(-np.pi * bandwidths_hz[k] / _RATE_HZ)
                state[k, 0] = 2 * radius * np.cos(2 * np.pi * centres_hz[step, k] / _RATE_HZ)
                state[k, 1] = -radius * radius
        value = source[i] + 1e-30  # keeps a long silence out of the subnormal numbers, which are slow
        for k in range(count):
            b, c = state[k, 0], state[k, 1]
            value = (1 - b - c) * value + b * state[k, 2] + c * state[k, 3]
            state[k, 3] = state[k, 2]
            state[k, 2] = value
        output[i] = value
    return output


def _consonants(hisses: Sequence[Hiss], length: int, rng: np.random.Generator) -> F64:
    sound = np.zeros(length)
    for hiss in hisses:
        place = sound[round(hiss.start_s * _RATE_HZ) :][: round(hiss.duration_s * _RATE_HZ)]
        white = np.diff(rng.standard_normal(len(place) + 1))
        noise = _resonate(white, np.array([[hiss.centre_hz]]), np.array([600 + 0.25 * hiss.centre_hz]))
        times_s = np.arange(len(place)) / _RATE_HZ
        if hiss.decay_s:
            shape = 0.15 + 0.85 * np.exp(-times_s / hiss.decay_s)  # the release, then aspiration
        else:
            shape = np.minimum(1, 3 * np.sin(np.pi * times_s / hiss.duration_s))
        place += hiss.gain * shape * noise * np.sqrt(len(noise) / _energy(noise))
    return sound


def _at_rate(signal: F64, rate_hz: int) -> F64:
    return signal if rate_hz == _RATE_HZ else np.asarray(soxr.resample(signal, _RATE_HZ, rate_hz))


def _record(speech: F64, spoken_s: float, room: Room, rng: np.random.Generator) -> F32:
    rms = 10 ** (room.level_dbfs / 20)
    speech = speech * (rms / np.sqrt(_energy(speech) / (spoken_s * room.rate_hz)))
    speech[np.abs(speech) < 1e-12 * rms] = 0
    silences = round(room.lead_s * room.rate_hz), round(room.trail_s * room.rate_hz)
    signal = np.pad(speech.astype(np.float32), silences)
    if room.snr_db is not None:
        signal += rng.standard_normal(len(signal), np.float32) * np.float32(rms / 10 ** (room.snr_db / 20))
    return signal


def _energy(signal: F64) -> float:
    return float(signal @ signal)
