"""Takes in which an examiner speaks too, as parts for `splices.spliced`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import soxr
from scipy.signal import butter, sosfilt

from benchmarks import splices
from benchmarks.splices import RATE_HZ, Speaker, analysed, at_level, instruction, speakers
from benchmarks.timing import data_folder
from speechmotor.features.detection.segments import trials
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.recording import Interval

Parts = list[tuple[str, F32] | float]

SPEECH = {"timit": 4, "torgo": 5, "speechocean": 1, "pvqd": 1}  # takes for each speaker
TRAINS_S = (3.2, 6.6), (7.75, 10.9), (12.6, 15.8), (17.15, 21.85)
AS_M4A = "an instruction, as an m4a"


class Patient(NamedTuple):
    task: str
    speaker: Speaker
    among: Sequence[Speaker]  # recorded in the same way
    parts: Parts


class Take(NamedTuple):
    case: str
    patient: Patient
    examiner: Speaker
    parts: Parts


def patients(half: int, rng: np.random.Generator) -> Iterator[Patient]:
    for corpus, repeats in SPEECH.items():
        among = speakers(corpus, half)
        for speaker in among * repeats:
            yield Patient("reading", speaker, among, splices.own_speech(speaker, rng, rng.uniform(8, 18)))
    for corpus in ("pvqd", "minsk_als"):
        among = speakers(corpus, half)
        for speaker in among:
            yield Patient("vowel_a", speaker, among, [("patient", at_level(first_vowel(speaker)))])
    among = speakers("timit", half)
    for number in range(24):
        yield Patient("ddk", Speaker("ddk", "", False, ()), among, [("patient", train(number % 4, rng))])


def strangers(rng: np.random.Generator) -> Iterator[Patient]:
    """Readers from the two corpora on which nothing was tuned. Few GRID talkers say enough to be one."""
    pitch, grid = data_folder() / "pitch", data_folder() / "video/grid"
    files = {
        ("rl", "M"): pitch.glob("rl*.flac"),
        ("sb", "F"): pitch.glob("sb*.flac"),
        ("s1", "M"): grid.glob("s1_*.mpg"),
        ("s2", ""): grid.glob("s2_*.mpg"),
        **{(path.stem, ""): [path] for path in sorted(grid.glob("talker_*.mpg"))},
    }
    among = [
        Speaker(*who, False, tuple(("sentence", path) for path in sorted(paths)))
        for who, paths in files.items()
    ]
    for speaker in among[:3] * 12:
        yield Patient("reading", speaker, among, splices.own_speech(speaker, rng, rng.uniform(8, 18)))


def train(number: int, rng: np.random.Generator) -> F32:
    signal = splices.cut(splices.sound(data_folder() / "ddk/ddk_example.wav"), Interval(*TRAINS_S[number]))
    return at_level(soxr.resample(signal, RATE_HZ * rng.uniform(0.8, 1.1), RATE_HZ))


def first_vowel(speaker: Speaker) -> F32:
    signal = splices.sound(speaker.paths("vowel")[0])
    return splices.cut(signal, analysed(signal, "vowel").shared(trials)[0].span)


def _talker(examiner: Speaker, half: int, number: int) -> Speaker:
    """One corpus has only vowels."""
    talks = examiner.paths("sentence") + examiner.paths("phrase")
    return examiner if talks else speakers("timit", half)[number % 8]


def usual_takes(among: Iterator[Patient], half: int, rng: np.random.Generator) -> Iterator[Take]:
    """An instruction for each patient, and a demonstration, questions or a remark for most."""
    for number, patient in enumerate(among):
        task, own = patient.task, patient.parts
        examiner = splices.examiner_for(patient.speaker, patient.among, rng)
        talker = _talker(examiner, half, number)
        said, gap_s = ("examiner", instruction(talker, rng)), rng.uniform(0.4, 1.5)
        yield Take(f"an instruction before {task}", patient, talker, [said, gap_s, *own])
        if task == "vowel_a":
            shown = first_vowel(examiner)[: round(rng.uniform(1.2, 3) * RATE_HZ)]
            parts: Parts = [("examiner", at_level(shown, rng.uniform(-8, 4))), gap_s, *own]
            yield Take("a demonstration of the vowel", patient, examiner, parts)
        elif task == "reading" and len(own) > 4 and number % 2 == 0:
            parts = []
            for reply in (own[:3], own[4:7], own[8:]):
                asked = "examiner", instruction(talker, rng)[: 2 * RATE_HZ]
                parts += [asked, gap_s, *reply, gap_s] if reply else []
            yield Take("two or three questions", patient, examiner, parts)
        elif task == "reading" and len(own) > 2 and number % 2:
            yield Take("a turn within reading", patient, examiner, _within(own, gap_s, said))


def harder_takes(among: Iterator[Patient], half: int, rng: np.random.Generator) -> Iterator[Take]:
    """Two of eight further kinds for each patient."""
    for number, patient in enumerate(among):
        own = patient.parts
        first, second = (
            _talker(splices.examiner_for(patient.speaker, patient.among, rng), half, number) for _ in range(2)
        )
        said, thanks = (("examiner", instruction(each, rng)) for each in (first, second))
        word = "examiner", at_level(said[1][: round(rng.uniform(0.35, 0.7) * RATE_HZ)], rng.uniform(-8, 4))
        words = "examiner", at_level(said[1][: round(rng.uniform(0.4, 1.3) * RATE_HZ)], rng.uniform(-8, 4))
        beep = "tone", at_level(splices.tone(splices.TONES[number % len(splices.TONES)], rng))
        gap_s, short_s = rng.uniform(0.4, 1.5), rng.uniform(0.3, 0.6)
        kinds: dict[str, Parts] = {
            "a remark after the task": [*own, gap_s, said],
            "a word or two after the task": [*own, gap_s, words],
            "one word": _within(own, short_s, word) if len(own) > 2 else [word, short_s, *own],
            "an instruction from afar": [("examiner", from_afar(said[1], rng)), gap_s, *own],
            "two examiners, before and after": [said, gap_s, *own, gap_s, thanks],
            "an instruction with no gap": [said, rng.uniform(0, 0.1), *own],
            "an instruction and a beep": [said, short_s, beep, short_s, *own],
            AS_M4A: [said, gap_s, *own],
        }
        for case in rng.permutation(list(kinds))[:2].tolist():
            yield Take(case, patient, first, kinds[case])


def _within(own: Parts, gap_s: float, said: tuple[str, F32]) -> Parts:
    middle = len(own) // 4 * 2 + 1
    return [*own[:middle], gap_s, said, *own[middle:]]


def from_afar(signal: F32, rng: np.random.Generator) -> F32:
    """Across a room and off the microphone's axis: duller, with much echo, and 8 to 18 dB softer."""
    duller = sosfilt(butter(1, rng.uniform(2000, 5000), fs=RATE_HZ, output="sos"), signal)
    echoing = splices.reverberant(duller, rng, rng.uniform(0.3, 0.6), echo_db=rng.uniform(-6, 3))
    return at_level(echoing) * np.float32(10 ** (rng.uniform(-18, -8) / 20))
