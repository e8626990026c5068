"""The pitch tracker and the harmonic model against known truth, beside RAPT and Praat.

python -m benchmarks.accuracy.pitch
"""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from benchmarks.timing import data_folder
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ, to_analysis_rate
from speechmotor.features.harmonic import harmonic_contours
from speechmotor.features.pitch import FRAME_STEP_S, track_pitch
from speechmotor.features.pitch.candidates import HOP
from speechmotor.schemas.signals import Audio
from speechmotor.simulate.voice import Room, Voice, vowel

REFERENCE_STEP_S = 0.015
RAPT_CENTRE_S = 0.007  # RAPT gives no times; this one for its first frame suits it best on the tuning half
VOWELS = ("pvqd", "audio/*_vowel.flac"), ("minsk_als", "*/*.flac")

Track = tuple[float, np.ndarray]  # the first frame's time, and F0 every 10 ms with 0 for unvoiced


class Sentence(NamedTuple):
    signal: np.ndarray
    f0_hz: np.ndarray  # by laryngograph
    held_out: bool  # the even-numbered sentences; the tracker's settings were chosen on the odd ones


def read(path: Path) -> np.ndarray:
    return to_analysis_rate(Audio(*soundfile.read(path, dtype="float32")))


def sentences() -> list[Sentence]:
    return [
        Sentence(read(path), np.loadtxt(path.with_suffix(".f0ref")), int(path.stem[2:]) % 2 == 0)
        for path in sorted((data_folder() / "pitch").glob("*.flac"))
    ]


def our_track(signal: np.ndarray) -> Track:
    return 0.0, np.nan_to_num(track_pitch(signal).f0_hz)


def rapt_track(signal: np.ndarray) -> Track:
    import pysptk

    return RAPT_CENTRE_S, pysptk.rapt(signal * np.float32(32768), ANALYSIS_RATE_HZ, HOP, min=60, max=600)


def praat_sound(signal: np.ndarray):
    import parselmouth

    return parselmouth.Sound(signal.astype(np.float64), ANALYSIS_RATE_HZ)


def praat_track(signal: np.ndarray) -> Track:
    pitch = praat_sound(signal).to_pitch(FRAME_STEP_S)
    return pitch.x1, pitch.selected_array["frequency"]


def with_noise(signal: np.ndarray) -> np.ndarray:
    """White noise 10 dB under the whole sentence's power."""
    noise = np.random.default_rng(len(signal)).normal(0, signal.std() / 10**0.5, len(signal))
    return (signal + noise).astype(np.float32)


def by_telephone(signal: np.ndarray) -> np.ndarray:
    from scipy.signal import butter, sosfiltfilt

    band = butter(6, (300, 3400), "bandpass", fs=ANALYSIS_RATE_HZ, output="sos")
    return sosfiltfilt(band, signal).astype(np.float32)


def wrong_percent(tracker: Callable[[np.ndarray], Track], group: list[Sentence], change=np.asarray) -> float:
    """Reference frames wrong in voicing or by over 20%. One midway between two frames tests both."""
    wrong = []
    for sentence in group:
        first_s, f0_hz = tracker(change(sentence.signal))
        place = (np.arange(len(sentence.f0_hz)) * REFERENCE_STEP_S - first_s) / FRAME_STEP_S
        for nudge in (-1e-6, 1e-6):
            nearest = f0_hz[np.clip(np.rint(place + nudge).astype(int), 0, len(f0_hz) - 1)]
            wrong.append(np.abs(nearest - sentence.f0_hz) > 0.2 * sentence.f0_hz)
    return 100 * np.concatenate(wrong).mean()


def sentence_table() -> Iterator[str]:
    everything = sentences()
    tuning, held_out = ([one for one in everything if one.held_out == side] for side in (False, True))
    yield "| frames wrong (%) | tuning half | held-out half | at 10 dB SNR | at -40 dB gain | 300-3400 Hz |"
    yield "|---|---|---|---|---|---|"
    for name, tracker in (("speechmotor", our_track), ("RAPT", rapt_track), ("Praat", praat_track)):
        changes = (np.asarray, with_noise, lambda signal: signal / np.float32(100), by_telephone)
        row = [wrong_percent(tracker, tuning), *(wrong_percent(tracker, held_out, how) for how in changes)]
        yield f"| {name} | " + " | ".join(f"{value:.1f}" for value in row) + " |"


def octave_jumps(f0_hz: np.ndarray, longest_gap_s: float) -> int:
    """Steps of over 0.6 octave from one voiced frame to the next."""
    voiced = np.flatnonzero(f0_hz)
    near = np.diff(voiced) - 1 < longest_gap_s / FRAME_STEP_S
    return int(np.count_nonzero(near & (np.abs(np.diff(np.log2(f0_hz[voiced]))) > 0.6)))


def vowel_table() -> Iterator[str]:
    yield "| vowels | files | octave jumps, ours | Praat's | within a stretch of voice, ours | Praat's |"
    yield "|---" * 6 + "|"
    for corpus, pattern in VOWELS:
        rows = []
        for path in sorted((data_folder() / "corpora" / corpus).glob(pattern)):
            signal = read(path)
            tracks = our_track(signal)[1], praat_track(signal)[1]
            rows.append((1, *(octave_jumps(track, gap_s) for gap_s in (np.inf, 0.1) for track in tracks)))
        yield f"| {corpus} | " + " | ".join(map(str, np.sum(rows, axis=0))) + " |"


def hnr_table() -> Iterator[str]:
    levels_db = (5, 10, 20, 30)
    yield "| F0 (Hz) | tremor | " + " | ".join(f"{level} dB" for level in levels_db) + " | H1/H2 error (dB) |"
    yield "|---" * (len(levels_db) + 3) + "|"
    for f0_hz, tremor in product((80, 130, 220, 350), (False, True)):
        cells, errors_db = [], []
        for hnr_db in levels_db:
            depths = {"frequency_tremor_percent": 3 * tremor, "amplitude_tremor_percent": 20 * tremor}
            truth = vowel(Voice(f0_hz=f0_hz, hnr_db=hnr_db, **depths), Room())
            ours, theirs = (
                harmonic_contours(truth.signal),
                praat_sound(truth.signal).to_harmonicity_cc().values,
            )
            cells.append(f"{np.nanmean(ours.hnr_db):.1f} ({theirs[theirs > -200].mean():.1f})")
            errors_db.append(abs(np.nanmean(ours.h1_h2_db) - truth.h1_h2_db))
        yield f"| {f0_hz} | {'yes' if tremor else 'no'} | {' | '.join(cells)} | {max(errors_db):.2f} |"


if __name__ == "__main__":
    for table in (sentence_table, vowel_table, hnr_table):
        print(*table(), sep="\n", end="\n\n")
