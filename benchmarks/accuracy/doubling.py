"""What `measure` and `segments` say of real voices with simulated period doubling, tripling and creak.

python -m benchmarks.accuracy.doubling [tuning] [vowels] [speech] [sessions] [segments]

The truth is the value of the same recording without it. By default the held-out speakers are reported.
"""

import shutil
import sys
from collections.abc import Callable, Container, Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile

from benchmarks.accuracy.pitch import read
from benchmarks.scratch import answer, command, scratch_folder
from benchmarks.splices import speakers
from benchmarks.timing import data_folder
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.pitch import FRAME_STEP_S, track_pitch
from speechmotor.features.pitch.candidates import HOP

Where = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # of the voiced frames, those that change

LOWEST_HZ = 100  # of a vowel. Under it, half the pitch is outside the tracker's range
SENTENCES = 3  # of each speaker
# The error that counts as wrong: this much, or this share of the truth if that is more.
TOLERANCES = {"f0_median": (0, 0.1), "f0_sd": (0.5, 0.2), "f0_range": (1.5, 0.2)}
OF_A_HELD_PITCH = TOLERANCES | {"f0_median": (0, 0.03)}
SUBHARMONIC_POINTS = 10


def throughout(voiced: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return voiced


def one_spell(voiced: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count = round(rng.uniform(0.2, 0.8) * len(voiced))
    return voiced[rng.integers(len(voiced) - count + 1) :][:count]


def spells(voiced: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Three in ten of the quarters of a second."""
    quarters = np.unique(voiced // 25)
    return voiced[np.isin(voiced // 25, rng.permutation(quarters)[: round(0.3 * len(quarters))])]


def phrase_ends(voiced: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The last 0.2 s of each second or more of voice that ends in a gap of 0.2 s."""
    phrases = np.split(voiced, np.flatnonzero(np.diff(voiced) > 20) + 1)
    return np.concatenate([voiced[:0], *(phrase[-20:] for phrase in phrases if len(phrase) >= 100)])


class Doubling(NamedTuple):
    where: Where = throughout
    swing: float = 0.0  # of the amplitude, to each side
    late: float = 0.0  # at most, how much longer and shorter the periods are in turn
    every: int = 2

    def __call__(self, signal: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """The changed sound, and the share of its voice that is changed."""
        f0_hz, places = track_pitch(signal).f0_hz, np.arange(len(signal))
        if not len(voiced := np.flatnonzero(f0_hz > 0)):
            return signal, 0.0
        changed = np.isin(voiced, self.where(voiced, rng))
        hz, depth = (np.interp(places / HOP, voiced, each) for each in (f0_hz[voiced], changed))
        wave = depth * np.cos(2 * np.pi * (np.cumsum(hz) / ANALYSIS_RATE_HZ / self.every + rng.random()))
        warped = np.interp(places + self.late / 2 * ANALYSIS_RATE_HZ / hz * wave, places, signal)
        return warped * (1 + self.swing * wave) / (1 + self.swing), float(changed.mean())


OF_VOWELS = {
    "amplitude 30%": Doubling(swing=0.3),
    "amplitude 60%": Doubling(swing=0.6),
    "amplitude 90%": Doubling(swing=0.9),
    "period 5%": Doubling(late=0.05),
    "period 15%": Doubling(late=0.15),
    "tripling, amplitude 60%": Doubling(swing=0.6, every=3),
    "one spell, amplitude 60%": Doubling(one_spell, swing=0.6),
    "one spell, amplitude 90%": Doubling(one_spell, swing=0.9),
    "one spell, period 10%": Doubling(one_spell, late=0.1),
}
THROUGHOUT = "amplitude 90%", "period 15%"
OF_SPEECH = {
    "creak at the ends of phrases": Doubling(phrase_ends, swing=1.0),
    "spells, amplitude 60%": Doubling(spells, swing=0.6),
    "spells, amplitude 90%": Doubling(spells, swing=0.9),
    "spells, period 10%": Doubling(spells, late=0.1),
    "throughout, amplitude 60%": Doubling(swing=0.6),
    "throughout, amplitude 90%": Doubling(swing=0.9),
}


def written(
    paths: list[Path], doubling: Doubling | None, seed: int, only: Container[int] | None = None
) -> tuple[Path, pd.Series]:
    """A folder with a file for each place in `paths`, and the share of each that is changed."""
    folder, rng, shares = scratch_folder(), np.random.default_rng(seed), {}
    for place, path in enumerate(paths):
        changes = doubling and (only is None or place in only)
        signal, shares[place] = doubling(read(path), rng) if changes else (read(path), 0.0)
        soundfile.write(folder / f"{place}.wav", signal, ANALYSIS_RATE_HZ, "PCM_24")
    return folder, pd.Series(shares)


def measured(paths: list[Path], task: str, doubling: Doubling | None = None, seed: int = 0) -> pd.DataFrame:
    """Each file's first trial, by measure and place."""
    folder, shares = written(paths, doubling, seed)
    rows = pd.DataFrame(answer("measure", folder, "--task", task, "--jobs", 1, codes=(0, 1)))
    shutil.rmtree(folder)
    rows["place"] = [int(Path(file).stem) for file in rows["file"]]
    rows["changed"], rows["trials"] = (
        rows["place"].map(shares),
        rows.groupby("place")["trial"].transform("max"),
    )
    return rows.drop_duplicates(["place", "measure"]).set_index(["measure", "place"]).sort_index()


def outcomes(rows: pd.DataFrame, truth: pd.DataFrame, name: str, tolerances: dict = TOLERANCES) -> str:
    """Of the files whose value was `ok` as recorded."""
    true = truth.loc[name].query("verdict == 'ok'")["value"]
    found, (least, share) = rows.loc[name].reindex(true.index), tolerances[name]
    return counted((found["value"] - true).abs() <= np.maximum(least, share * true), found["verdict"])


def doubts(paths: list[Path], rows: pd.DataFrame) -> Iterator[str]:
    reasons = rows.loc["f0_sd", "reason"]
    for doubt in ("period-doubled", "leaps", "is creak", "alternate", "second harmonic"):
        named = [paths[place].stem for place in reasons.index[reasons.str.contains(doubt)]]
        yield f"As recorded, {len(named)} of {len(paths)} have the doubt {doubt!r}: {', '.join(named)}"


def vowel_table(half: int) -> Iterator[str]:
    everybody = speakers("pvqd", half) + speakers("minsk_als", half)
    paths = [path for speaker in everybody for path in speaker.paths("vowel")]
    truth = measured(paths, "vowel")
    yield from doubts(paths, truth)
    kept = truth.loc["f0_median"].query("verdict == 'ok' and value > @LOWEST_HZ").index
    paths, truth = [paths[place] for place in kept], truth.loc[(slice(None), kept), :]
    truth = truth.rename(index=dict(zip(kept, range(len(kept)), strict=True)), level="place")
    plain = truth.loc["subharmonic_percent"].query("value < 5 and trials == 1").index
    yield f"\n| {len(paths)} vowels | `f0_median` | `f0_sd` | `subharmonic_percent` |\n" + "|---" * 4 + "|"
    for number, (name, doubling) in enumerate(OF_VOWELS.items()):
        rows = measured(paths, "vowel", doubling, 200 * half + number)
        shares = rows.loc["subharmonic_percent"].reindex(plain)
        right = (shares["value"] - 100 * shares["changed"]).abs() <= SUBHARMONIC_POINTS
        cells = [outcomes(rows, truth, measure, OF_A_HELD_PITCH) for measure in ("f0_median", "f0_sd")]
        yield f"| {name} | " + " | ".join([*cells, counted(right, shares["verdict"])]) + " |"


def counted(right: pd.Series, verdicts: pd.Series) -> str:
    """How many are right, wrong and not `ok`, and wrong and `ok`."""
    is_ok = verdicts == "ok"
    return f"{right.sum()}, {(~right & ~is_ok).sum()}, **{(~right & is_ok).sum()}**"


def sentences(half: int) -> list[Path]:
    everybody = [speaker for corpus in ("pvqd", "timit", "torgo") for speaker in speakers(corpus, half)]
    return [
        *(path for speaker in everybody for path in speaker.paths("sentence")[:SENTENCES]),
        *sorted((data_folder() / "pitch").glob("*.flac"))[half::10],
        *sorted((data_folder() / "reading").glob("*.flac"))[half::2],
    ]


def speech_table(half: int) -> Iterator[str]:
    truth = measured(paths := sentences(half), "monologue")
    yield from doubts(paths, truth)
    yield f"\n| {len(paths)} recordings | " + " | ".join(f"`{name}`" for name in TOLERANCES) + " |"
    yield "|---" * 4 + "|"
    for number, (name, doubling) in enumerate(OF_SPEECH.items()):
        rows = measured(paths, "monologue", doubling, 200 * half + number)
        yield f"| {name} | " + " | ".join(outcomes(rows, truth, measure) for measure in TOLERANCES) + " |"
    yield from laryngograph_table(half)


def laryngograph_table(half: int) -> Iterator[str]:
    """Healthy sentences as recorded, some of them lively: leaving out creak must not narrow them."""
    paths = sorted((data_folder() / "pitch").glob("*.flac"))[half::2]
    rows, cells = measured(paths, "sentence"), []
    tracks = [12 * np.log2(hz[hz > 0]) for hz in (np.loadtxt(path.with_suffix(".f0ref")) for path in paths)]
    truths = [
        (2 ** (np.median(each) / 12), each.std(), np.ptp(np.percentile(each, [5, 95]))) for each in tracks
    ]
    for name, true in zip(TOLERANCES, np.transpose(truths), strict=True):
        cells.append(outcomes(rows, pd.concat({name: pd.DataFrame({"value": true, "verdict": "ok"})}), name))
    yield f"| {len(paths)} sentences as recorded, against a laryngograph | " + " | ".join(cells) + " |"


def sessions(half: int, corpora: tuple[str, ...] = ("pvqd", "minsk_als", "torgo", "timit")) -> pd.DataFrame:
    """Up to three recordings of each speaker. `turn` counts them."""
    takes = [
        (path, corpus + speaker.name, task, turn, corpus)
        for corpus in corpora
        for speaker in speakers(corpus, half)
        for turn, (task, path) in enumerate(sorted(speaker.files)[:SENTENCES])
    ]
    return pd.DataFrame(takes, columns=["path", "subject", "task", "turn", "corpus"])


def with_manifest(takes: pd.DataFrame, changed: pd.Series, doubling: Doubling | None, seed: int) -> Path:
    """A folder with the takes, of which some are changed, and their manifest.csv."""
    folder, _ = written(list(takes["path"]), doubling, seed, set(np.flatnonzero(changed)))
    names = [f"{place}.wav" for place in range(len(takes))]
    takes[["subject", "task"]].assign(file=names, session=1).to_csv(folder / "manifest.csv", index=False)
    return folder


def session_pitches(
    takes: pd.DataFrame, changed: pd.Series, doubling: Doubling | None, seed: int = 0
) -> pd.DataFrame:
    """`f0_median` of each take's first trial, where the takes are measured as sessions."""
    with chdir(with_manifest(takes, changed, doubling, seed)):
        rows = pd.DataFrame(answer("measure", "--manifest", "manifest.csv", "--jobs", 1, codes=(0, 1)))
    rows = rows.query("measure == 'f0_median'").dropna(subset="file").drop_duplicates("file")
    return rows.set_axis([int(Path(file).stem) for file in rows["file"]]).reindex(takes.index)


def session_table(half: int) -> Iterator[str]:
    """One recording of each speaker is doubled throughout, and the others are as recorded."""
    for takes in (sessions(half, ("speechocean",)), sessions(half)):
        truth = session_pitches(takes, takes["turn"] < 0, None)
        named = [path.stem for path in takes["path"][truth["reason"].str.contains("same person's", na=False)]]
        yield f"As recorded, {len(named)} of {len(takes)} are under their session's pitch: {', '.join(named)}"
    known = (truth["verdict"] == "ok") & (truth["value"] > LOWEST_HZ)
    what = takes["task"].where(takes["corpus"].isin(["pvqd", "minsk_als"]), "one sentence")
    cells: dict[str, list[str]] = {}
    reasons: list[str] = []  # of the wrong values
    for number, name in enumerate(THROUGHOUT):
        for turn in (0, 1):
            rows = session_pitches(
                takes, takes["turn"] == turn, OF_VOWELS[name], 1000 * half + 2 * number + turn
            )
            right = (rows["value"] / truth["value"] - 1).abs() <= TOLERANCES["f0_median"][1]
            chosen = known & (takes["turn"] == turn) & ((what != "one sentence") | (turn == 0))
            reasons += list(rows["reason"][chosen & ~right].dropna())
            for task, own in what[chosen].groupby(what).groups.items():
                cells.setdefault(f"{task} ({len(own)})", []).append(counted(right[own], rows["verdict"][own]))
    own = [reason for reason in reasons if "same person's" in reason]
    alone = sum(";" not in reason for reason in own)
    yield f"Of {len(reasons)} wrong values, {len(own)} are doubted by the session, {alone} by it alone."
    yield "\n| doubled | " + " | ".join(THROUGHOUT) + " |\n|---|---|---|"
    yield from (f"| {task} | " + " | ".join(own) + " |" for task, own in cells.items())


def with_another_take(takes: pd.DataFrame, half: int) -> pd.DataFrame:
    """After them, one more recording of each speaker who has one, in the session of their first take."""
    known = sessions(half, ("pvqd", "timit", "torgo"))
    others = known[~known["path"].isin(takes["path"])].drop_duplicates("subject").set_index("subject")
    beside = others.reindex(takes["path"].map(known.set_index("path")["subject"]))
    beside = beside.assign(subject=takes["subject"].to_numpy()).dropna().drop_duplicates("path")
    return pd.concat([takes, beside], ignore_index=True)


def segment_table(half: int) -> Iterator[str]:
    """A syllable's F0 is wrong if it is half an octave from the unchanged recording's at that time."""
    paths = sentences(half)[::2]
    takes = pd.DataFrame(
        {"path": paths, "subject": [f"S{n}" for n in range(len(paths))], "task": "monologue"}
    )
    tracks = [track_pitch(read(path)).f0_hz for path in paths]
    yield "| syllables | `f0_median` | right, but doubted |\n|---|---|---|"
    deep = "throughout, amplitude 90%"
    cases = [(name, name, takes) for name in ("as recorded", "spells, amplitude 90%", deep)]
    for name, kind, own in [*cases, ("the same, in a session", deep, with_another_take(takes, half))]:
        seed = 200 * half + [each for _, each, _ in cases].index(kind)
        with chdir(with_manifest(own, own["task"] == "monologue", OF_SPEECH.get(kind), seed)):
            command("ingest", "audio", "--manifest", "manifest.csv", "--jobs", 1)
            command("segments", "--tier", "syllable", "--task", "monologue", "--out", "rows.csv", "--jobs", 1)
            rows = pd.read_csv("rows.csv").dropna(subset="f0_median")
        frames = np.rint(rows[["start_s", "end_s"]].to_numpy() / FRAME_STEP_S).astype(int)
        rows["true_hz"] = [
            pd.Series(tracks[int(subject[1:])][first:stop]).median()
            for subject, (first, stop) in zip(rows["subject"], frames, strict=True)
        ]
        rows = rows.dropna(subset="true_hz")
        right = np.abs(np.log2(rows["f0_median"] / rows["true_hz"])) < 0.5
        doubted = right & rows["reasons"].str.contains("doubl|leaps", na=False)
        yield f"| {name} | {counted(right, rows['f0_median_verdict'])} | {doubted.sum()} |"


if __name__ == "__main__":
    tables = {
        "vowels": vowel_table,
        "speech": speech_table,
        "sessions": session_table,
        "segments": segment_table,
    }
    for table in [tables[name] for name in sys.argv if name in tables] or tables.values():
        for line in table(0 if "tuning" in sys.argv else 1):
            print(line, flush=True)
