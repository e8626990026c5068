"""Takes spliced from real speech, with simulated tones and coughs, and the truth about each."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import mode

import numpy as np
import soxr
from scipy.linalg import solve_toeplitz
from scipy.signal import butter, fftconvolve, lfilter, sawtooth, sosfilt

from benchmarks.timing import data_folder
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ as RATE_HZ
from speechmotor.dsp.resample import to_analysis_rate
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.activity import activity
from speechmotor.features.detection.segments import spoken_part
from speechmotor.features.takes.sounds import samples_of
from speechmotor.ingest.audio import read_audio
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.findings.takes import LeftOut
from speechmotor.schemas.labels import Label
from speechmotor.schemas.recording import Interval

LEVEL = 0.03  # the RMS of the patient's sound
TONES = ("sine", "square", "sawtooth", "chord", "chime", "pips", "loudspeaker")


@dataclass(frozen=True)
class Speaker:
    name: str
    sex: str
    impaired: bool  # dysarthric, or with a grade of dysphonia of 1 or more
    files: tuple[tuple[str, Path], ...]  # task and path

    def paths(self, task: str) -> list[Path]:
        return [path for name, path in self.files if name.startswith(task)]


@cache
def speakers(corpus: str, half: int) -> list[Speaker]:
    """Every other speaker of each sex. Half 0 set the thresholds, and half 1 is reported."""
    folder = data_folder() / "corpora" / corpus

    def rows(name: str) -> list[dict[str, str]]:
        path = folder / name
        return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []

    scores, manifest = {row["subject"]: row for row in rows("scores.csv")}, rows("manifest.csv")
    found = []
    for name in {row["subject"] for row in manifest}:
        score = scores.get(name) or {"sex": name[4].upper()}  # TIMIT's ids hold the sex
        own = [row for row in manifest if row["subject"] == name]
        session = mode(row.get("session") for row in own)  # one take has one microphone
        files = tuple((row["task"], folder / row["file"]) for row in own if row.get("session") == session)
        impaired = float(score.get("is_patient") or score.get("grbas_g") or 0) >= 1
        found.append(Speaker(name, score["sex"], impaired, files))
    return sorted(found, key=lambda each: (each.sex, each.impaired, each.name))[half::2]


@cache
def sound(path: Path) -> F32:
    return to_analysis_rate(read_audio(path))


@cache
def trimmed(path: Path) -> F32:
    """A file without the silence at its ends."""
    analysis = analysed(sound(path), "")
    whole = Interval(0, analysis.recording.seconds)
    return cut(sound(path), spoken_part(analysis, whole) or whole)


def cut(signal: F32, span: Interval, margin_s: float = 0.05) -> F32:
    return signal[
        max(0, round((span.start_s - margin_s) * RATE_HZ)) : round((span.end_s + margin_s) * RATE_HZ)
    ]


def analysed(signal: F32, task: str) -> Analysis:
    return Analysis.of_signal(signal.astype(np.float32), RATE_HZ, Label("", task))


def at_level(signal: F32, db: float = 0.0) -> F32:
    """With 10 ms fades, since a splice must not be found by its click."""
    ramp = np.minimum(1, np.minimum(np.arange(len(signal)), np.arange(len(signal))[::-1]) / 160)
    return (signal * ramp * LEVEL * 10 ** (db / 20) / signal.std()).astype(np.float32)


def spliced(
    parts: Sequence[tuple[str, F32] | float], rng: np.random.Generator, snr_db: float = 40.0
) -> tuple[F32, list[Interval]]:
    """Named sounds and seconds of silence, one after another over one noise floor, and where each lies."""
    pieces, truth, start = [], [], 0
    for part in (0.5, *parts, 0.5):
        piece = part[1] if isinstance(part, tuple) else np.zeros(round(part * RATE_HZ))
        if isinstance(part, tuple):
            truth.append(Interval(start / RATE_HZ, (start + len(piece)) / RATE_HZ, part[0]))
        pieces.append(piece)
        start += len(piece)
    noise = lfilter([1], [1, -0.8], rng.standard_normal(start))
    signal = np.concatenate(pieces) + noise * LEVEL * 10 ** (-snr_db / 20) / noise.std()
    return signal.astype(np.float32), truth


def without(signal: F32, spans: Sequence[Interval | LeftOut]) -> F32:
    kept = np.ones(len(signal), np.bool_)
    for span in spans:
        # Whole frames, so that what is left is analysed on the same frames as before.
        kept[samples_of(Interval(round(span.start_s, 2), round(span.end_s, 2)))] = False
    return signal[kept]


def share_left_out(signal: F32, spans: Sequence[Interval], left_out: Sequence[LeftOut]) -> float:
    """Of the speech in some spans."""
    speech = analysed(signal, "").shared(activity).speech.repeat(80)[: len(signal)]
    inside = np.zeros(len(signal), np.bool_)
    for span in spans:
        inside[samples_of(span)] = True
    return 1 - without(speech & inside, left_out).sum() / max(1, (speech & inside).sum())


def reverberant(signal: F32, rng: np.random.Generator, decay_s: float = 0.3, echo_db: float = -10.5) -> F32:
    """With an echo at `echo_db` against the direct sound, which falls by 60 dB in `decay_s`."""
    time_s = np.arange(round(decay_s * RATE_HZ)) / RATE_HZ
    response = rng.standard_normal(len(time_s)) * 10 ** (-3 * time_s / decay_s)
    response *= 10 ** (echo_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return fftconvolve(signal, response).astype(np.float32)


def at_other_pitch(vowel: F32, semitones: float) -> F32:
    """A held vowel with its formants where they were: only what linear prediction leaves is resampled."""
    lags = np.array([vowel[lag:] @ vowel[: len(vowel) - lag].astype(float) for lag in range(19)])
    inverse = np.append(1, -solve_toeplitz(lags[:-1], lags[1:]))
    source = soxr.resample(lfilter(inverse, 1, vowel), RATE_HZ * 2 ** (semitones / 12), RATE_HZ)
    return lfilter([1], inverse, source).astype(np.float32)


def tone(shape: str, rng: np.random.Generator, *, hz: float = 0.0, seconds: float = 0.0) -> F32:
    """A simulated beep of one of `TONES`."""
    hz = hz or float(np.exp(rng.uniform(np.log(400), np.log(3000))))
    time_s = np.arange(round((seconds or rng.uniform(0.15, 1.2)) * RATE_HZ)) / RATE_HZ
    phase = 2 * np.pi * hz * time_s
    orders = np.arange(1, int(7500 / hz) + 1)
    weights = {
        "square": orders % 2 / orders,
        "sawtooth": 1 / orders,
        "loudspeaker": np.where(orders == 1, 1, 10 ** rng.uniform(-2.5, -1, len(orders)) / orders),
    }.get(shape, orders == 1)
    wave = np.sin(phase[:, None] * orders) @ weights
    if shape == "chord":
        wave += np.sin(phase * rng.uniform(1.25, 1.8))
    if shape == "chime":
        wave = (wave + 0.3 * np.sin(2.4 * phase)) * np.exp(-4 * time_s / time_s[-1])
    if shape == "pips":
        wave = np.concatenate([np.pad(at_level(wave[:1920]), (0, 2400))] * 3)[:-2400]
    return reverberant(wave, rng) if shape == "loudspeaker" else wave.astype(np.float32)


def cough(rng: np.random.Generator) -> F32:
    """One to three simulated coughs: an explosion, a rush of air and, in half, a short rough voicing."""
    formants_hz = rng.uniform((300, 1100, 2200, 3300), (800, 1900, 3000, 4500))
    voiced, bout = rng.random() < 0.5, []
    for number in range(rng.integers(1, 4)):
        time_s = np.arange(round(rng.uniform(0.22, 0.5) * RATE_HZ)) / RATE_HZ
        progress = time_s / time_s[-1]
        envelope = np.exp(-time_s / rng.uniform(0.03, 0.08)) + rng.uniform(0.1, 0.5) * (1 - progress)
        source = (
            rng.standard_normal(len(time_s)) * envelope * np.minimum(1, time_s / rng.uniform(0.004, 0.03))
        )
        if voiced:
            f0_hz = rng.uniform(180, 400) * (1.3 - 0.5 * progress + 0.2 * rng.standard_normal(len(time_s)))
            hump = np.sin(np.pi * np.clip((progress - 0.65) / 0.35, 0, 1))
            source += rng.uniform(0.3, 1) * hump * sawtooth(2 * np.pi * np.cumsum(f0_hz) / RATE_HZ)
        bands = (butter(1, (hz * 0.85, hz * 1.15), "band", fs=RATE_HZ, output="sos") for hz in formants_hz)
        shaped = sum(sosfilt(band, source) * rng.uniform(0.4, 1) / n for n, band in enumerate(bands, 1))
        bout += [shaped * 0.75**number, np.zeros(round(rng.uniform(0.03, 0.2) * RATE_HZ))]
    signal = np.concatenate(bout[:-1]).astype(np.float32)
    return reverberant(signal, rng) if rng.random() < 0.5 else signal


def own_speech(speaker: Speaker, rng: np.random.Generator, seconds: float) -> list[tuple[str, F32] | float]:
    """About that many seconds of a speaker's sentences, with pauses between them."""
    parts: list[tuple[str, F32] | float] = []
    paths = speaker.paths("sentence") + speaker.paths("phrase")
    for place in rng.permutation(len(paths)):
        signal = trimmed(paths[place])
        parts += [("patient", at_level(signal, rng.uniform(-2, 2))), rng.uniform(0.3, 0.9)]
        seconds -= len(signal) / RATE_HZ
        if seconds < 0:
            break
    return parts[:-1]


def instruction(speaker: Speaker, rng: np.random.Generator) -> F32:
    """At most 2 to 4 s of a speaker's speech, from 8 dB under the patient's level to 4 dB over it."""
    paths = speaker.paths("sentence") + speaker.paths("phrase")
    signal = trimmed(paths[rng.integers(len(paths))])
    return at_level(signal[: round(rng.uniform(2, 4) * RATE_HZ)], rng.uniform(-8, 4))


def examiner_for(patient: Speaker, among: Sequence[Speaker], rng: np.random.Generator) -> Speaker:
    others = [each for each in among if each is not patient and not each.impaired]
    return others[rng.integers(len(others))]
