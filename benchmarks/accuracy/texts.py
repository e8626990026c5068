"""Whether `speaking_rate` is doubted where more or less than the text was read.

python -m benchmarks.accuracy.texts

Each speaker's sentences are spliced into one reading, which `measure` is given with the text of them all.
The search for skipped words was tuned on every other speaker, and the table is of the rest.
In brackets are the readings that the count of syllables alone doubts.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.scratch import answer, scratch_folder
from benchmarks.splices import RATE_HZ, at_level, speakers, spliced, trimmed
from benchmarks.timing import data_folder

CASES = "all", "one sentence skipped", "a quarter skipped", "half skipped", "all, twice"
BY_COUNT, BY_ALIGNMENT = "syllables were heard", "not to have been read"


def readings(corpus: str, folder: Path, rng: np.random.Generator) -> Path:
    """The manifest of each speaker's readings. A session is named for the place of its case."""
    home, rows = data_folder() / "corpora" / corpus, []
    texts = {home / row.file: row.text for row in pd.read_csv(home / "manifest.csv").itertuples()}
    for speaker in speakers(corpus, 1):
        paths = [path for _, path in speaker.files][:8]
        for place, skipped in enumerate((0, 1, round(len(paths) / 4), len(paths) // 2, 0)):
            first = rng.integers(len(paths) - skipped + 1)
            read = (paths[:first] + paths[first + skipped :]) * (2 if place == len(CASES) - 1 else 1)
            parts = [part for path in read for part in (("", at_level(trimmed(path))), rng.uniform(0.3, 0.9))]
            file = folder / f"{speaker.name}_{place}.wav"
            soundfile.write(file, spliced(parts, rng, rng.uniform(30, 45))[0], RATE_HZ)
            text = " ".join(map(texts.get, paths))
            rows.append({"file": file, "subject": speaker.name, "session": place, "text": text})
    pd.DataFrame(rows).assign(task="reading").to_csv(manifest := folder / "manifest.csv", index=False)
    return manifest


if __name__ == "__main__":
    print(f"| read | {' | '.join(CASES)} |\n{'|---' * (len(CASES) + 1)}|")
    for name in ("timit", "torgo", "speechocean"):
        manifest = readings(name, scratch_folder(), np.random.default_rng(1))
        rates = pd.DataFrame(answer("measure", "--manifest", manifest, "--jobs", 1))
        rates = rates[(rates.measure == "speaking_rate") & (rates.file.fillna("") != "")]
        counted, aligned = (
            rates.reason.fillna("").str.contains(doubt).groupby(rates.session).sum()
            for doubt in (BY_COUNT, BY_ALIGNMENT)
        )
        cells = (f"{first + second} ({first})" for first, second in zip(counted, aligned, strict=True))
        print(f"| {name}, {rates.subject.nunique()} people | {' | '.join(cells)} |")
