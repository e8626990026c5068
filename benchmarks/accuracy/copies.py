"""How many changed copies of real recordings `ingest` refuses, and what else it takes for a copy.

python -m benchmarks.accuracy.copies    (needs the program ffmpeg)
"""

import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks import splices
from benchmarks.scratch import answer, scratch_folder
from benchmarks.timing import data_folder
from speechmotor.ingest.audio import AUDIO_SUFFIXES

EVERY = 16  # of the corpora's recordings, one is copied
CHANGES = {
    "resampled to 8 kHz, 12 dB lower": ("wav", "-ar 8000 -af volume=0.25"),
    "MP3, 64 kb/s": ("mp3", "-b:a 64k"),
    "AAC, 32 kb/s": ("m4a", "-ar 16000 -b:a 32k"),
    "Opus, 16 kb/s": ("opus", "-b:a 16k -compression_level 3"),
    "cut to 60%": ("flac", "-ss {start_s} -t {kept_s}"),
    "a tenth cut out near the end": (
        "flac",
        "-af aselect=not(between(t\\,{late_s}\\,{later_s})),asetpts=N/SR/TB",
    ),
    "cut to 60%, MP3 at 32 kb/s": ("mp3", "-ss {start_s} -t {kept_s} -ar 16000 -b:a 32k"),
}
AS_COPY = "the same recording is already stored"


def changed_copies(path: Path, folder: Path, seed: int) -> list[Path]:
    seconds = soundfile.info(path).duration
    cut = {"start_s": np.random.default_rng(seed).uniform(0.1, 0.3) * seconds, "kept_s": 0.6 * seconds}
    cut |= {"late_s": 0.75 * seconds, "later_s": 0.85 * seconds}
    copies = [folder / f"{seed}-{number}.{suffix}" for number, (suffix, _) in enumerate(CHANGES.values())]
    command = ["ffmpeg", "-v", "error", "-i", str(path)]
    for copy, (_, options) in zip(copies, CHANGES.values(), strict=True):
        command += [*options.format(**cut).split(), str(copy)]
    subprocess.run(command, check=True)
    return copies


def refusals(files: Sequence[Path], folder: Path, prefix: str, *options: str) -> dict[Path, str]:
    """Why `ingest` refuses files, each given under a subject of its own."""
    subjects, manifest = [f"{prefix}{number}" for number in range(len(files))], folder / "manifest.csv"
    pd.DataFrame({"file": files, "subject": subjects, "task": "phrase"}).to_csv(manifest, index=False)
    places = "--manifest", manifest, "--store", folder / "study"
    outcomes = answer("ingest", "audio", *places, "--jobs", 1, *options, codes=(0, 1))["outcomes"]
    return {Path(one["file"]): one["reason"] for one in outcomes if one["status"] == "refused"}


def after_one_instruction(answers: Sequence[Path], folder: Path) -> list[Path]:
    """Each recording's first 3 s, some time after the same 15 s of a reading, as an app might play them."""
    rng, played = np.random.default_rng(0), splices.trimmed(min((data_folder() / "reading").iterdir()))
    takes = [folder / f"answer{number}.wav" for number in range(len(answers))]
    for path, take in zip(answers, takes, strict=True):
        own = splices.at_level(splices.trimmed(path)[: 3 * splices.RATE_HZ], rng.uniform(-10, 6))
        parts = [("", splices.at_level(played[: 15 * splices.RATE_HZ])), rng.uniform(0.4, 2), ("", own)]
        soundfile.write(take, splices.spliced(parts, rng)[0], splices.RATE_HZ)
    return takes


def table() -> Iterator[str]:
    root, folder = data_folder(), scratch_folder()
    files = sorted(path for path in root.rglob("*") if path.suffix in AUDIO_SUFFIXES)
    refused = refusals(files, folder, "A")
    originals = sorted(root.glob("corpora/**/*.flac"))[::EVERY]
    copies = [changed_copies(path, folder, seed) for seed, path in enumerate(originals)]
    reasons = refusals([copy for own in copies for copy in own], folder, "B", "--dry-run")
    found = [
        [f"{AS_COPY} for subject A{files.index(path)} " in reasons.get(copy, "") for copy in own]
        for path, own in zip(originals, copies, strict=True)
    ]
    yield from (f"| copy | found, of {len(found)} |", "|---|---|")
    yield from (f"| {name} | {count} |" for name, count in zip(CHANGES, np.sum(found, 0), strict=True))
    yield f"\n{sum(AS_COPY in why for why in refused.values())} of {len(files)} files are refused as copies."
    prompted = refusals(after_one_instruction(originals, folder), scratch_folder(), "C")
    yield f"After one played instruction, {len(prompted)} of {len(originals)} are."
    yield from (f"{path.relative_to(root)}: {why}" for path, why in refused.items())


if __name__ == "__main__":
    print(*table(), sep="\n")
