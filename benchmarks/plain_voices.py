"""Vowels with known truth that share no code with `speechmotor.simulate`, as a second opinion."""

from typing import NamedTuple

import numpy as np
from scipy import signal

FORMANTS_HZ = {"a": (700, 1220, 2600), "i": (310, 2200, 2950), "u": (350, 900, 2300), "e": (500, 1800, 2550)}
BANDWIDTHS_HZ = (80, 90, 130, 180, 220)
SOURCES = ("impulse", "rosenberg", "stretched", "harmonic")
FINE_RATE_HZ = 192_000


class PlainVowel(NamedTuple):
    signal: np.ndarray
    rate_hz: int
    jitter_percent: float
    shimmer_percent: float
    formants_hz: tuple[float, ...]


def plain_vowel(
    f0_hz: float,
    *,
    source: str = "impulse",
    quality: str = "a",
    formant_scale: float = 1.0,
    jitter_percent: float = 0.0,
    shimmer_percent: float = 0.0,
    snr_db: float | None = None,
    rate_hz: int = 16_000,
    seconds: float = 1.5,
    seed: int = 0,
) -> PlainVowel:
    """Impulses or Rosenberg pulses through five resonators, or a ringing or sawtooth cycle, stretched."""
    rng = np.random.default_rng(seed)
    count = int(seconds * f0_hz)
    periods_s, amplitudes = (
        1 + percent / 100 * np.sqrt(np.pi) / 2 * rng.standard_normal(count).clip(-3, 3)
        for percent in (jitter_percent, shimmer_percent)
    )
    periods_s /= f0_hz
    pulses_s = np.cumsum(periods_s) - periods_s
    times_s = np.arange(int(pulses_s[-1] * FINE_RATE_HZ)) / FINE_RATE_HZ
    cycle = np.searchsorted(pulses_s, times_s, side="right") - 1
    since_s = times_s - pulses_s[cycle]
    formants_hz = tuple(formant_scale * hz for hz in (*FORMANTS_HZ[quality], 3500, 4500))

    if source == "stretched":
        sound = amplitudes[cycle] * _ringing(since_s / periods_s[cycle], f0_hz, formants_hz)
    elif source == "harmonic":
        turns = 2 * np.pi * since_s / periods_s[cycle]
        sound = amplitudes[cycle] * sum(np.sin(k * turns) / k for k in range(1, 11))
    elif source == "rosenberg":  # each pulse closes on time, whatever its period
        opened = np.maximum(0, 1 - (periods_s[cycle] - since_s) * f0_hz / 0.6)
        flow = np.where(opened < 0.7, np.sin(np.pi / 1.4 * opened) ** 2, np.cos(np.pi / 0.6 * (opened - 0.7)))
        sound = np.gradient(amplitudes[cycle] * flow)
    else:  # each impulse is shared between two samples, then low-passed at 100 Hz
        edges = np.zeros(len(times_s) + 2)
        whole, part = np.divmod(pulses_s * FINE_RATE_HZ, 1)
        edges[whole.astype(int)] = amplitudes * (1 - part)
        edges[whole.astype(int) + 1] = amplitudes * part
        sound = signal.lfilter([1], [1, -np.exp(-2 * np.pi * 100 / FINE_RATE_HZ)], edges)
        sound -= sound.mean()
    sound = signal.resample_poly(sound, rate_hz // 100, FINE_RATE_HZ // 100, window=("kaiser", 9))
    if source in ("impulse", "rosenberg"):
        for centre_hz, bandwidth_hz in zip(formants_hz, BANDWIDTHS_HZ, strict=True):
            pole = np.exp((-np.pi * bandwidth_hz + 2j * np.pi * centre_hz) / rate_hz)
            sound = signal.lfilter([1], [1, -2 * pole.real, abs(pole) ** 2], sound)
    sound = sound[rate_hz // 20 :]  # once the resonators have settled
    sound *= 0.05 / sound.std()
    if snr_db is not None:
        sound += 0.05 / 10 ** (snr_db / 20) * rng.standard_normal(len(sound))
    return PlainVowel(sound.astype(np.float32), rate_hz, _local(periods_s), _local(amplitudes), formants_hz)


def _ringing(phase: np.ndarray, f0_hz: float, formants_hz: tuple[float, ...]) -> np.ndarray:
    waves = (np.sin(2 * np.pi * hz / f0_hz * phase) / (1 + k) ** 2 for k, hz in enumerate(formants_hz[:3]))
    return sum(waves) * np.exp(-3 * phase) * (1 - phase**4)


def _local(values: np.ndarray) -> float:
    return float(100 * np.abs(np.diff(values)).mean() / values.mean())
