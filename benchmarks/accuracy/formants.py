"""What `measure` says of the formants of high voices whose truth is known, and of the corpora's vowels.

python -m benchmarks.accuracy.formants [tuning]

A low real vowel, added to itself half or a third of a period later, loses the harmonics in between. That is a
high voice with the same vocal tract, room and microphone, and the low vowel's formants are its truth.
"""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import soundfile
import soxr

from benchmarks.accuracy.doubling import counted
from benchmarks.accuracy.pitch import read
from benchmarks.scratch import answer, scratch_folder
from benchmarks.splices import speakers
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ as RATE_HZ
from speechmotor.features.pitch import track_pitch
from speechmotor.features.pitch.candidates import HOP
from speechmotor.simulate.voice import Voice, vowel

NAMES = ["f1", "f2"]
TOLERANCE = 0.1
LOW_HZ, HIGH_HZ, HIGHEST_HZ = 160, 260, 380
SHORTER = 1.15  # a woman's vocal tract, beside a man's
SIMULATED = 150
FINE = 4  # samples for each, to delay by less than one


def measured(signals: Sequence[np.ndarray]) -> pd.DataFrame:
    """A row for each signal's first trial, with the columns `value`, `verdict` and `reason` by measure."""
    folder = scratch_folder()
    for place, signal in enumerate(signals):
        soundfile.write(folder / f"{place:04}.wav", 0.5 * signal / abs(signal).max(), RATE_HZ, "PCM_24")
    rows = pd.DataFrame(answer("measure", folder, "--task", "vowel", "--jobs", 1, codes=(0, 1)))
    table = rows.drop_duplicates(["file", "measure"]).pivot(index="file", columns="measure")
    return table.reset_index(drop=True)


def raised(signal: np.ndarray, times: int, scale: float) -> np.ndarray:
    """With so many times the pitch, and then played faster by `scale`."""
    f0_hz, fine = track_pitch(signal).f0_hz, soxr.resample(signal, RATE_HZ, FINE * RATE_HZ)
    voiced, places = np.flatnonzero(f0_hz > 0), np.arange(len(fine))
    period = FINE * RATE_HZ / np.interp(places / (FINE * HOP), voiced, f0_hz[voiced])
    summed = sum(np.interp(places - turn * period / times, places, fine) for turn in range(times))
    return soxr.resample(summed, FINE * RATE_HZ * scale, RATE_HZ)


def of_real_voices(signals: Sequence[np.ndarray], low: pd.DataFrame) -> Iterator[tuple[np.ndarray, ...]]:
    is_sure = (low["verdict"][["f0_median", *NAMES]] == "ok").all(axis=1)
    for place, row in low["value"][is_sure].query("f0_median < @LOW_HZ").iterrows():
        for times, scale in (2, 1), (2, SHORTER), (3, 1), (3, SHORTER):
            if (f0_hz := row["f0_median"] * times * scale) < HIGHEST_HZ:
                yield raised(signals[place], times, scale), f0_hz, *(row[NAMES] * scale)


def of_simulated_voices(seed: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Women's /a/, /i/ and /u/, in white noise 30 to 60 dB down."""
    rng = np.random.default_rng(seed)
    for place in range(SIMULATED):
        f0_hz, scale, jitter, hnr_db, snr_db = rng.uniform(
            [LOW_HZ, 1.05, 0.1, 15, 30], [HIGHEST_HZ, 1.25, 1, 40, 60]
        )
        voice = Voice(
            f0_hz=f0_hz, formant_scale=scale, jitter_percent=jitter, shimmer_percent=2, hnr_db=hnr_db
        )
        made = vowel(voice, duration_s=1.5, quality="aiu"[place % 3], seed=seed + place)
        sound = np.pad(made.signal, RATE_HZ // 2)
        yield (
            sound + rng.normal(0, made.signal.std() * 10 ** (-snr_db / 20), len(sound)),
            f0_hz,
            *made.formants_hz[:2],
        )


def table(half: int) -> Iterator[str]:
    everybody = speakers("pvqd", half) + speakers("minsk_als", half)
    signals = [read(path) for speaker in everybody for path in speaker.paths("vowel")]
    low = measured(signals)
    for name in NAMES:
        doubts = {
            doubt: low["reason"][name].str.contains(doubt).sum()
            for doubt in ("apart", "agree", "no clear peak")
        }
        yield f"As recorded, of {len(signals)} vowels, `{name}` has the doubts {pd.Series(doubts).to_dict()}"
    yield "\n| voices | `f1` | right, but doubted | `f2` | right, but doubted |\n" + "|---" * 5 + "|"
    sources = {
        "real, raised": of_real_voices(signals, low),
        "simulated": of_simulated_voices(1000 * half + 1),
    }
    for source, cases in sources.items():
        truth = pd.DataFrame(cases, columns=["signal", "f0_hz", *NAMES])
        found = measured(truth["signal"])
        for is_high, own in truth.groupby(truth["f0_hz"] > HIGH_HZ):
            cells = []
            for name in NAMES:
                right = (found["value"][name][own.index] / own[name] - 1).abs() <= TOLERANCE
                verdicts = found["verdict"][name][own.index]
                cells += [counted(right, verdicts), str((right & (verdicts != "ok")).sum())]
            yield (
                f"| {len(own)} {source}, {'over' if is_high else 'under'} {HIGH_HZ} Hz | "
                + " | ".join(cells)
                + " |"
            )


if __name__ == "__main__":
    for line in table(0 if "tuning" in sys.argv else 1):
        print(line, flush=True)
