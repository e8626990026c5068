"""Whether `speaking_rate` is doubted where more or less than the text was read.

python -m benchmarks.accuracy.texts

Each speaker's sentences are spliced into one reading, which `measure` is given with the text of them all.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.scratch import answer, scratch_folder
from benchmarks.timing import data_folder

SHARES = {"all": 1, "7/8": 7 / 8, "3/4": 3 / 4, "half": 1 / 2, "all, twice": 2}  # of the sentences
CORPORA = {"timit": 1, "torgo": 1, "speechocean": 3}  # every so many of their speakers


def spliced(corpus: Path, every: int, folder: Path) -> Path:
    """The manifest of each speaker's readings. A session is named for the place of its share."""
    rows = []
    for subject, own in [*pd.read_csv(corpus / "manifest.csv").groupby("subject")][::every]:
        sounds, rates_hz = zip(*(soundfile.read(corpus / file) for file in own.file), strict=True)
        for place, share in enumerate(SHARES.values()):
            file = folder / f"{subject}_{place}.wav"
            soundfile.write(file, np.concatenate((2 * sounds)[: round(share * len(sounds))]), rates_hz[0])
            rows.append({"file": file, "subject": subject, "session": place, "text": " ".join(own.text)})
    pd.DataFrame(rows).assign(task="reading").to_csv(manifest := folder / "manifest.csv", index=False)
    return manifest


if __name__ == "__main__":
    print(f"| read | {' | '.join(SHARES)} |\n{'|---' * (len(SHARES) + 1)}|")
    for name, every in CORPORA.items():
        manifest = spliced(data_folder() / "corpora" / name, every, scratch_folder())
        rates = pd.DataFrame(answer("measure", "--manifest", manifest)).query("measure == 'speaking_rate'")
        rates = rates[rates.file.fillna("") != ""]
        doubted = rates.reason.fillna("").str.contains("syllables were heard").groupby(rates.session).sum()
        print(f"| {name}, {rates.subject.nunique()} people | {' | '.join(map(str, doubted))} |")
