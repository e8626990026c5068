"""Whether `speechmotor measure` finds the patient's task among tones, coughs and other voices.

python -m benchmarks.accuracy.takes [--listen-models DIR] [--seed N] [--tuning] [--verbose] [TABLE...]

The takes are splices of real speech, and tones and coughs are simulated. Thresholds were set on every other
speaker (--tuning), and the tables are of the rest. There is one real recording of syllable trains, which both
halves share at several speeds.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile
import soxr

from benchmarks import examiners, splices
from benchmarks.examiners import SPEECH, Parts, Patient, Take, first_vowel
from benchmarks.scratch import answer, scratch_folder
from benchmarks.splices import (
    RATE_HZ,
    Speaker,
    analysed,
    at_level,
    share_left_out,
    speakers,
    spliced,
    trimmed,
)
from benchmarks.timing import data_folder
from speechmotor.features.takes.sounds import length_s
from speechmotor.features.takes.timbre import ONE_PERSON_SIMILARITY, speaker_embedding
from speechmotor.features.takes.voice_encoder import read_voice_encoder
from speechmotor.ingest.textgrid import read_textgrid
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.findings.takes import LeftOut
from speechmotor.schemas.names import kind_of
from speechmotor.schemas.recording import Interval, spoken
from speechmotor.weights import locate

# A take measures "as without" where it has as many trials, and each of these is within its tolerance.
TOLERANCES = {
    "f0_median": lambda hz: 0.02 * hz,
    "f0_sd": lambda semitones: max(0.2, 0.1 * semitones),
    "hnr": lambda _: 1.0,
    "cpps": lambda _: 0.5,
    "f1": lambda hz: 0.05 * hz,
    "pause_percent": lambda _: 2.0,
    "articulation_rate": lambda rate: 0.05 * rate,
    "ddk_rate": lambda rate: 0.02 * rate,
    "ddk_interval_cv": lambda _: 2.0,
}
LOST_SHARE = 0.05  # of the patient's speech

# The reasons that doubt whose task it is, or which.
DOUBTS = ("two people speak", "second person may speak", "holds a tone", "sounds like", "different vowels")
DOUBTS += ("runs into the task", "most of the file")


class Measured(NamedTuple):
    """What `measure` says of a take."""

    values: dict[tuple[int, str], float]  # by trial and measure, of those with a tolerance
    verdicts: set[str]  # of those
    left_out: list[LeftOut]
    doubt: str

    def __repr__(self) -> str:
        return " ".join([*(f"{s.label} {s.start_s:.1f}-{s.end_s:.1f}" for s in self.left_out), self.doubt])


@dataclass
class Bench:
    half: int
    listen_models: Path | None
    verbose: bool
    rng: np.random.Generator
    rows: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    folder: Path = field(default_factory=scratch_folder)

    def measure(self, take: F32 | Path, task: str, *options: object, listen: bool = True) -> Measured:
        if not isinstance(take, Path):
            soundfile.write(self.folder / "take.wav", take, RATE_HZ, "PCM_24")
            take = self.folder / "take.wav"
        options += ("--listen-models", self.listen_models) if listen and self.listen_models else ()
        rows = answer("measure", take, "--task", task, "--jobs", 1, *options, codes=(0, 1))
        own = [row for row in rows if row["task"] == rows[0]["task"] and row["measure"] in TOLERANCES]
        return Measured(
            {(row["trial"], row["measure"]): row["value"] for row in own if row["value"] is not None},
            {row["verdict"] for row in own},
            [LeftOut(**span) for span in rows[0]["left_out"]],
            next((doubt for doubt in DOUBTS for row in own if doubt in row["reason"]), ""),
        )

    def m4a(self, signal: F32) -> Path:
        """As a phone's voice memo."""
        with av.open(self.folder / "take.m4a", "w") as container:
            stream = container.add_stream("aac", rate=48_000, layout="mono", bit_rate=96_000)
            frame = av.AudioFrame.from_ndarray(soxr.resample(signal, RATE_HZ, 48_000)[None], "fltp", "mono")
            frame.sample_rate, frame.pts = 48_000, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
        return self.folder / "take.m4a"

    def count(self, row: str, value: float, *, wanted: bool = True, about: object = "") -> None:
        self.rows[row].append(value)
        if self.verbose and about and bool(value) != wanted:
            print(" ", row, about)

    def patients(self) -> Iterator[Patient]:
        return examiners.patients(self.half, self.rng)

    def right(
        self, parts: Parts, task: str, *, as_m4a: bool = False
    ) -> tuple[bool, Measured, list[Interval], F32]:
        """Whether a spliced take measures as the same take with all but the patient cut out."""
        signal, truth = spliced(parts, self.rng, self.rng.uniform(30, 45))
        found = self.measure(self.m4a(signal) if as_m4a else signal, task)
        true = [span for span in truth if span.text != "patient"]
        for before, span, after in zip(truth, truth[1:], truth[2:], strict=False):
            if span.text == "examiner":  # a turn, with its silences, is no pause
                true.append(Interval(before.end_s + 0.05, after.start_s - 0.05))
        alone = splices.without(signal, true)
        wanted, got = (
            self.measure(self.m4a(alone) if as_m4a else alone, task, listen=False).values,
            found.values,
        )
        close = wanted.keys() == got.keys() and all(
            abs(got[key] - value) <= TOLERANCES[key[1]](value) for key, value in wanted.items()
        )
        return close, found, truth, signal


def noises(bench: Bench) -> None:
    rng = bench.rng
    for number, (task, speaker, _, own) in enumerate(bench.patients()):
        shape = splices.TONES[number % len(splices.TONES)]
        for name, sound in (("tone", splices.tone(shape, rng)), ("cough", splices.cough(rng))):
            noise = name, at_level(sound, rng.uniform(-6, 12))
            gap_s = rng.uniform(0.3, 1.5)
            parts = [noise, gap_s, *own] if rng.random() < 0.7 else [*own, gap_s, noise]
            right, found, truth, _ = bench.right(parts, task)
            where = [f"{a:.1f}-{b:.1f}" for a, b, text in truth if text == name]
            bench.count(f"{name}: measures as without it", right, about=(speaker.name, shape, where, found))
            bench.count(f"{name}: measures as without it, {task}", right)


def _score(bench: Bench, takes: Iterator[Take]) -> None:
    for case, (task, speaker, _, _), examiner, parts in takes:
        right, found, truth, signal = bench.right(parts, task, as_m4a=case == examiners.AS_M4A)
        theirs, own = ([span for span in truth if span.text == who] for who in ("examiner", "patient"))
        about = speaker.name, examiner.name, task, f"{theirs[0][0]:.1f}-{theirs[0][1]:.1f}", found
        is_ok, lost = "ok" in found.verdicts, share_left_out(signal, own, found.left_out)
        for name, value in {
            "right or not ok": right or not is_ok,
            **({"right or not ok, same sex": right or not is_ok} if speaker.sex == examiner.sex else {}),
            "right and ok": right and is_ok,
            "examiner's time removed": share_left_out(signal, theirs, found.left_out),
            "patient's time lost": lost,
            "patient loses speech and stays ok": lost > LOST_SHARE and is_ok,
        }.items():
            bench.count(name, value)
            bench.count(f"{case}: {name}", value, about=about if name == "right or not ok" else "")


def voices(bench: Bench) -> None:
    _score(bench, examiners.usual_takes(bench.patients(), bench.half, bench.rng))


def clinic(bench: Bench) -> None:
    _score(bench, examiners.harder_takes(bench.patients(), bench.half, bench.rng))


def strangers(bench: Bench) -> None:
    _score(bench, examiners.usual_takes(examiners.strangers(bench.rng), bench.half, bench.rng))
    for task, speaker, _, own in examiners.strangers(bench.rng):
        found = bench.measure(spliced(own, bench.rng, bench.rng.uniform(30, 45))[0], task)
        flagged = bool(found.doubt or found.left_out)
        bench.count("one speaker: flagged", flagged, wanted=False, about=(speaker.name, found))


def attempts(bench: Bench) -> None:
    """No corpus has repeated vowels, so the start of one, at another pitch and level, precedes its end."""
    for task, speaker, _, own in [*bench.patients()] * 3:
        if task == "vowel_a" and len(held := examiners.first_vowel(speaker)) > 3 * RATE_HZ:
            first, second = np.split(held, [round(len(held) * bench.rng.uniform(0.35, 0.6))])
            first = splices.at_other_pitch(first, bench.rng.uniform(-2, 2))
            own = [("patient", at_level(first, bench.rng.uniform(-4, 4))), 1.5, ("patient", at_level(second))]
            found = bench.measure(spliced(own, bench.rng)[0], task)
            flagged = bool(found.doubt or found.left_out)
            bench.count(
                "two attempts at a vowel: flagged", flagged, wanted=False, about=(speaker.name, found)
            )
            bench.count("two attempts at a vowel: loses sound and stays ok", flagged and not found.doubt)


def alone(bench: Bench) -> None:
    """A take is flagged where it is doubted, or loses over 5% of its speech to anything but another vowel."""

    def count(row: str, take: F32 | Path, task: str, speaker: Speaker) -> None:
        found, signal = bench.measure(take, task), splices.sound(take) if isinstance(take, Path) else take
        lost = [span for span in found.left_out if "vowel" not in span.label]
        loses = bool(lost) and share_left_out(signal, [Interval(0, len(signal) / RATE_HZ)], lost) > LOST_SHARE
        flagged = bool(found.doubt) or loses
        for name in ("all", "all dysarthric or hoarse")[: 1 + speaker.impaired]:
            bench.count(f"{name}: flagged", flagged)
            bench.count(f"{name}: loses speech and stays ok", loses and not found.doubt)
            bench.count(f"{name}: withheld", found.doubt == DOUBTS[0])
        bench.count(f"{row}: flagged", flagged, wanted=False, about=(speaker.name, found))
        if speaker.impaired:
            bench.count(f"{row}, dysarthric or hoarse: flagged", flagged)
        toned = any(span.label == "tone" for span in found.left_out)
        bench.count("a tone is found", toned, wanted=False, about=(speaker.name, found))

    for task, speaker, _, own in bench.patients():
        count(f"spliced {task}", spliced(own, bench.rng, bench.rng.uniform(30, 45))[0], task, speaker)
    for corpus in (*SPEECH, "minsk_als"):
        for speaker in speakers(corpus, bench.half):
            for task, path in speaker.files:
                count(f"{kind_of(task)} files as they are", path, task, speaker)
    for path in sorted((data_folder() / "reading").iterdir()):
        count("phone readings", path, "reading", Speaker(path.stem, "", False, ()))


def qualities(bench: Bench) -> None:
    for speaker in speakers("minsk_als", bench.half):
        parts: Parts = []
        for name in bench.rng.permutation(["vowel_a", "vowel_i"]):
            parts += [(name, at_level(trimmed(speaker.paths(name)[0]))), bench.rng.choice([0, 0.15, 0.8])]
        signal, truth = spliced(parts, bench.rng)
        for span, other in (truth, truth[::-1]):
            found = bench.measure(signal, span.text)
            right = (
                share_left_out(signal, [span], found.left_out) < 0.1
                and share_left_out(signal, [other], found.left_out) > 0.9
            )
            bench.count(
                "/a/ and /i/ in one take: the named one is kept",
                right,
                about=(speaker.name, truth[0], found),
            )
            bench.count("/a/ and /i/ in one take: right or not ok", right or "ok" not in found.verdicts)
            found = bench.measure(speaker.paths(other.text)[0], span.text)
            bench.count(f"{other.text} alone, named {span.text}: doubted", bool(found.doubt))


def visits(bench: Bench) -> None:
    """Every task is right where each sound of it lies in a part of its kind, and no part holds another's."""
    rng, among = bench.rng, speakers("pvqd", bench.half)
    readings = sorted((data_folder() / "reading").iterdir())[bench.half :: 2]
    for number, speaker in enumerate(among * 4):
        said = trimmed(speaker.paths("sentences")[0] if number % 2 else readings[number // 2 % 2])
        tasks = [[("vowel", at_level(first_vowel(speaker)))], [("monologue", at_level(said))]]
        numbers = sorted(rng.permutation(4)[:2])
        tasks.append([("pataka" if each == 3 else "ddk", examiners.train(each, rng)) for each in numbers])
        instructed, parts = number >= 2 * len(among), []
        examiner = speakers("timit", bench.half)[number % 8]
        for place in rng.permutation(3):
            if instructed:
                parts += [("examiner", splices.instruction(examiner, rng)), rng.uniform(0.5, 1.5)]
            for sound in tasks[place]:
                parts += [sound, rng.uniform(1, 2.5)]
        signal, truth = spliced(parts, rng, rng.uniform(30, 45))
        bench.measure(signal, "session", "--textgrid", bench.folder / "visit.TextGrid", "--replace")
        found = spoken(read_textgrid(bench.folder / "visit.TextGrid")["task"])

        def inside(span: Interval, part: Interval) -> float:
            return max(0, min(span.end_s, part.end_s) - max(span.start_s, part.start_s)) / length_s(span)

        right = len(found) == len({span.text for span in truth} - {"examiner"}) and all(
            inside(span, part) > 0.9
            if span.text == (part.text if kind_of(part.text) == "ddk" else kind_of(part.text) or "monologue")
            else inside(span, part) < 0.1
            for span in truth
            for part in found
            if span.text != "examiner"
        )
        about = (
            speaker.name,
            [(f"{a:.1f}-{b:.1f}", t) for a, b, t in truth],
            [(f"{p[0]:.1f}-{p[1]:.1f}", p.text) for p in found],
        )
        bench.count("every task right", right)
        bench.count(
            f"every task right, {'with' if instructed else 'without'} instructions", right, about=about
        )


def slow_visits(bench: Bench) -> None:
    """Slurred words must not become a vowel or a train of their own, and a rough vowel must stay one."""
    rng, hoarse = bench.rng, [one for one in speakers("pvqd", bench.half) if one.impaired]
    slow = [one for one in speakers("torgo", bench.half) if one.impaired]
    for number, speaker in enumerate(slow * 16):
        said, pause_s = splices.own_speech(speaker, rng, rng.uniform(10, 30)), rng.uniform(0.3, 1.3)
        parts: Parts = [("pataka", examiners.train(3, rng)), 1.5]
        parts += [part if isinstance(part, tuple) else pause_s for part in said]
        parts += [1.5, ("vowel", at_level(first_vowel(hoarse[number % len(hoarse)])))] * (number % 2)
        signal, truth = spliced(parts, rng, rng.uniform(30, 45))
        soundfile.write(take := bench.folder / "take.wav", signal, RATE_HZ, "PCM_24")
        rows = answer("measure", take, "--task", "session", "--jobs", 1, codes=(0, 1))
        found = {(row["task"], row["trial"]) for row in rows if kind_of(row["task"]) in ("vowel", "ddk")}
        trusted = found & {(row["task"], row["trial"]) for row in rows if row["verdict"] == "ok"}
        wanted, about = 1 + number % 2, (speaker.name, truth[-1], found)
        bench.count("as many vowels and trains as were made", len(found) == wanted, about=about)
        bench.count("one too many, and ok", len(trusted) > wanted, wanted=False, about=about)


def vowel_names(bench: Bench) -> None:
    for speaker in speakers("minsk_als", bench.half):
        for tasks in (["vowel_a"], ["vowel_a", "vowel_i"]):
            held = [(task, at_level(trimmed(speaker.paths(task)[0]))) for task in tasks]
            signal, _ = spliced([each for vowel in held for each in (vowel, 1.5)], bench.rng)
            bench.measure(signal, "session", "--textgrid", bench.folder / "visit.TextGrid", "--replace")
            found = [span.text for span in spoken(read_textgrid(bench.folder / "visit.TextGrid")["task"])]
            bench.count(f"{' and '.join(tasks)}: so named", found == tasks, about=(speaker.name, found))


def identities(bench: Bench) -> None:
    """The voice encoder alone, on halves of each person's sentences."""
    if not bench.listen_models:
        return
    encoder = read_voice_encoder(locate("voice-encoder", copy=bench.listen_models))
    for corpus in ("timit", "torgo", "speechocean"):
        pairs = []
        for speaker in speakers(corpus, bench.half):
            said = [analysed(splices.sound(path), task) for task, path in speaker.files]
            pair = [speaker_embedding(said[start::2], encoder) for start in (0, 1)]
            pairs += [pair] if all(each is not None for each in pair) else []
        same = [first @ second for first, second in pairs]
        other = [first[0] @ second[1] for first, second in combinations(pairs, 2)]
        if bench.verbose:
            print(corpus, np.percentile(same, [0, 10, 50]), np.sort(other)[-5:])
        for row, scores in (("one person under two ids", same), ("two people", other)):
            for score in scores:
                bench.count(f"{corpus}, {row}: sound alike", score > ONE_PERSON_SIMILARITY)


TABLES: dict[str, Callable[[Bench], None]] = {
    table.__name__: table
    for table in (
        *(noises, voices, clinic, strangers, alone, attempts, qualities),
        *(visits, slow_visits, vowel_names, identities),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--listen-models", type=Path, help="as for `speechmotor measure`")
    parser.add_argument("--seed", type=int, default=3107, help="of the splices")
    parser.add_argument("--tuning", action="store_true", help="the speakers on whom thresholds were set")
    parser.add_argument("--verbose", action="store_true", help="list each miss")
    options = parser.parse_args()
    for name in options.tables or TABLES:
        rng = np.random.default_rng(options.seed)
        bench = Bench(0 if options.tuning else 1, options.listen_models, options.verbose, rng)
        TABLES[name](bench)
        print(f"\n| {name} | share | takes |\n|---|---|---|")
        for row, counted in sorted(bench.rows.items()):
            print(f"| {row} | {np.mean(counted):.1%} | {len(counted)} |", flush=True)


if __name__ == "__main__":
    main()
