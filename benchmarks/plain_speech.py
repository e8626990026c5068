"""Syllables and pauses from a plain source and filter, written apart from `speechmotor.simulate`.

A detector that is right on both has not merely learned the habits of one synthesiser.
"""

import numpy as np
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from speechmotor.schemas.arrays import F32, F64, Ints

RATE_HZ = 16_000
_BURST_BANDS_HZ = {"p": (300, 1500), "t": (3000, 6500), "k": (1300, 3000)}


def _voice(samples: int, f0_hz: float, rng: np.random.Generator) -> F64:
    """An endless /a/ of unit RMS, with a little wander in pitch and amplitude."""
    time_s = np.arange(samples) / RATE_HZ
    phase = np.cumsum(f0_hz * (1 + 0.03 * np.sin(2 * np.pi * 0.7 * time_s))) / RATE_HZ
    sound = np.diff(np.floor(phase), prepend=0) * (1 + 0.05 * rng.standard_normal(samples))
    sound = lfilter([1, -1], np.poly([0.96, 0.96]), sound)
    for centre_hz, width_hz in ((720, 90), (1200, 110), (2600, 160)):
        pole = np.exp(np.pi * (2j * centre_hz - width_hz) / RATE_HZ)
        sound = lfilter([1], np.poly([pole, pole.conjugate()]).real, sound)
    return np.asarray(sound / sound.std())


def _with_noise(sound: F64, spoken: slice | Ints, snr_db: float, rng: np.random.Generator) -> F32:
    noise = lfilter([1], [1, -0.8], rng.standard_normal(len(sound)))
    noise *= sound[spoken].std() / noise.std() * 10 ** (-snr_db / 20)
    return (0.05 * (sound + noise)).astype(np.float32)


def train(
    syllables_per_s: float,
    *,
    consonants: str = "p",
    count: int = 15,
    f0_hz: float = 120.0,
    closure_db: float = -60.0,
    burst_db: float = -12.0,
    fade_db: float = 0.0,
    irregularity: float = 0.03,
    stress_db: float = 0.0,
    echo_s: float = 0.0,
    vot_s: float = 0.025,
    snr_db: float = 35.0,
    seed: int = 0,
) -> tuple[F32, F64, Ints]:
    """A train of syllables, and the times of its bursts. `closure_db` is the voicing between the vowels."""
    rng = np.random.default_rng(seed)
    intervals_s = (1 + irregularity * rng.standard_normal(count).clip(-2, 2)) / syllables_per_s
    bursts_s = 0.5 + np.cumsum(intervals_s) - intervals_s
    time_s = np.arange(round((bursts_s[-1] + intervals_s[-1] + 0.5) * RATE_HZ)) / RATE_HZ
    spoken = slice(*np.searchsorted(time_s, [bursts_s[0], bursts_s[-1] + 0.7 * intervals_s[-1]]))
    gain, hiss = np.zeros((2, len(time_s)))
    gain[spoken] = 10 ** (closure_db / 20)
    for place, (burst_s, interval_s) in enumerate(zip(bursts_s, intervals_s, strict=True)):
        corners_s = burst_s + np.array([vot_s, vot_s + 0.012, 0.7 * interval_s - 0.02, 0.7 * interval_s])
        level = 10 ** (rng.uniform(-stress_db, stress_db) / 20)
        gain = np.maximum(gain, level * np.interp(time_s, corners_s, [0, 1, 0.8, 0]))
        band = butter(
            2, _BURST_BANDS_HZ[consonants[place % len(consonants)]], "band", fs=RATE_HZ, output="sos"
        )
        burst = sosfilt(band, rng.standard_normal(640))
        start = round(burst_s * RATE_HZ)
        hiss[start : start + 640] += (
            burst / burst.std() * np.exp(-np.arange(640) / 160) * 10 ** (burst_db / 20)
        )
    fade = 10 ** (np.interp(time_s, bursts_s[[0, -1]], [0, -fade_db]) / 20)
    sound = (gain * _voice(len(time_s), f0_hz, rng) + hiss) * fade
    if echo_s:  # a room with this reverberation time, 6 dB under the direct sound
        tail = rng.standard_normal(round(echo_s * RATE_HZ)) * np.logspace(0, -3, round(echo_s * RATE_HZ))
        sound += fftconvolve(sound, 0.5 * tail / np.linalg.norm(tail))[: len(sound)]
    return _with_noise(sound, spoken, snr_db, rng), bursts_s


def passage(*, snr_db: float, f0_hz: float = 120.0, pause_s: float = 0.6, seed: int = 0) -> tuple[F32, float]:
    """Six phrases of swelling syllables with short stops among them, and the true pause share in %."""
    rng = np.random.default_rng(seed)
    parts, paused = [np.zeros(RATE_HZ // 2)], 0
    for phrase in range(6):
        if phrase:
            parts.append(np.zeros(round(pause_s * rng.uniform(0.7, 1.5) * RATE_HZ)))
            paused += len(parts[-1])
        for syllable in range(rng.integers(4, 11)):
            if syllable and rng.random() < 0.3:
                parts.append(np.zeros(round(rng.uniform(0.04, 0.15) * RATE_HZ)))
            swell = np.sin(np.linspace(0, np.pi, round(rng.uniform(0.14, 0.26) * RATE_HZ))) ** 0.7
            parts.append(swell * 10 ** (rng.uniform(-8, 0) / 20))
    gain = np.concatenate([*parts, parts[0]])
    signal = _with_noise(gain * _voice(len(gain), f0_hz, rng), np.flatnonzero(gain), snr_db, rng)
    return signal, 100 * paused / (len(gain) - 2 * len(parts[0]))
