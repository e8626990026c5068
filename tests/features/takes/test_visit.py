from dataclasses import replace

import numpy as np
import pytest

from benchmarks import splices
from benchmarks.splices import analysed, at_level, spliced
from speechmotor.features.analysis import Analysis
from speechmotor.features.takes.labelled import intrusion_of
from speechmotor.features.takes.visit import Visit, split_visit
from speechmotor.features.takes.vowels import Vowel, names
from speechmotor.schemas.findings.takes import LeftOut
from speechmotor.schemas.recording import Interval
from speechmotor.simulate.voice import Voice, ddk, speech, vowel

PATIENT = Voice(f0_hz=189, jitter_percent=0.5, shimmer_percent=2, hnr_db=25, formant_scale=1.15)
EXAMINER = Voice(f0_hz=105, jitter_percent=0.5, shimmer_percent=2, hnr_db=25)


@pytest.fixture(scope="module")
def visit():
    asked = "examiner", speech(EXAMINER, text="Please say it now as soon as you feel fit").signal
    sounds = [
        ("beep", splices.tone("sine", np.random.default_rng(0), hz=1000, seconds=0.5)),
        asked,
        ("vowel_a", vowel(PATIENT).signal),
        ("vowel_i", vowel(PATIENT, quality="i").signal),
        asked,
        ("pataka", ddk(PATIENT).signal),
        ("reading", speech(PATIENT).signal),
    ]
    parts = [
        each
        for name, signal in sounds
        for each in ((name, at_level(signal)), 0.6 if name == "examiner" else 1.2)
    ]
    signal, truth = spliced(parts, np.random.default_rng(0))
    return analysed(signal, "session"), truth


def labelled(analysis, **tiers):
    return Analysis(replace(analysis.recording, annotations=tiers))


def test_a_visit_is_split_by_ear(visit):
    analysis, truth = visit
    found = split_visit(analysis)
    assert [part.task for part in found.parts] == ["vowel_a", "vowel_i", "pataka", "speech"]
    assert [span.label for span in found.left_out] == ["tone", "speech", "speech"]
    tasks = [span for span in truth if not intrusion_of(span.text)]
    for part, span in zip(found.parts, tasks, strict=True):
        assert 0.2 < span.start_s - part.start_s < 0.6
        assert 0.2 < part.end_s - span.end_s < 0.6
        assert part.doubt is None


def test_a_long_instruction_is_not_the_patient_s_speech():
    sounds = speech(EXAMINER, seed=1), vowel(PATIENT), speech(PATIENT)
    parts = [each for sound in sounds for each in (("", at_level(sound.signal)), 1.2)]
    rng = np.random.default_rng(0)
    found = split_visit(analysed(spliced(parts, rng)[0], "session"))
    assert [part.task for part in found.parts] == ["vowel_a", "speech"]
    found = split_visit(analysed(spliced(parts[:4], rng)[0], "session"))
    assert [(part.task, part.doubt) for part in found.parts] == [
        ("speech", "maybe_two_voices"),
        ("vowel_a", None),
    ]


def test_labels_give_the_tasks_and_no_examiner(visit):
    analysis, truth = visit
    phones = tuple(Interval(n / 10, (n + 1) / 10, "a") for n in range(300))
    found = split_visit(labelled(analysis, phones=phones, tasks=tuple(truth)))
    kinds = {"vowel_a": "vowel", "vowel_i": "vowel", "pataka": "ddk", "reading": "reading"}
    for part, span in zip(found.parts, [span for span in truth if span.text in kinds], strict=True):
        assert (part.task, part.kind) == (span.text, kinds[span.text])
        assert 0.2 < span.start_s - part.start_s < 0.51
        assert 0.2 < part.end_s - span.end_s < 0.51
    assert [span.label for span in found.left_out] == ["tone", "second_voice", "second_voice"]
    assert found.tier == "tasks"


def test_an_unknown_label_is_heard_and_an_examiner_s_tier_is_left_out(visit):
    analysis, truth = visit
    tasks = truth[2], truth[5]._replace(text="task 3")
    found = split_visit(labelled(analysis, tasks=tasks, Examiner=(Interval(1, 2, "say ah"),)))
    assert [(part.task, part.kind) for part in found.parts] == [("vowel_a", "vowel"), ("task 3", "ddk")]
    assert found.left_out == (LeftOut(1, 2, "second_voice", "user"),)


@pytest.mark.parametrize("samples", [0, 100, 16000])
def test_silence_holds_no_task(samples):
    assert split_visit(analysed(np.zeros(samples), "session")) == Visit((), ())


def test_real_trains_of_one_syllable_and_of_three_are_two_tasks(data):
    found = split_visit(analysed(splices.sound(data / "ddk/ddk_example.wav"), "session"))
    single, threes = found.parts
    assert (single.task, threes.task) == ("ddk", "pataka")
    assert single.start_s < 3.4 and 15.7 < single.end_s <= threes.start_s < 17.3 and threes.end_s > 21.7


def heard(*sounds, gap_s=1.2):
    parts = [each for sound in sounds for each in (("", at_level(sound)), gap_s)]
    found = split_visit(analysed(spliced(parts, np.random.default_rng(0))[0], "session"))
    return [(part.task, part.doubt) for part in found.parts]


def test_a_few_even_syllables_amid_speech_are_words_or_in_doubt():
    said, few, train = speech(PATIENT).signal, ddk(PATIENT, count=9).signal, ddk(PATIENT, count=33).signal
    assert heard(train, said, few, said) == [("pataka", None), ("speech", None)]
    assert heard(said, few, said)[1] == ("pataka", "maybe_words")
    assert heard(vowel(PATIENT).signal, few) == [("vowel_a", None), ("pataka", None)]
    # What follows a demonstration must not go, or the demonstration would count as the patient's.
    shown = ddk(EXAMINER, count=15).signal
    assert heard(said, few, said, shown)[1] == ("pataka", "maybe_words")


@pytest.mark.parametrize("speaker", ["F01", "M01", "M04", "M05"])
def test_no_slurred_sentence_passes_for_a_vowel_or_a_train(data, speaker):
    said = [splices.trimmed(path) for path in sorted(data.glob(f"corpora/torgo/audio/{speaker}_*"))[:8]]
    for gap_s in (0.3, 1.2):
        assert all(task == "speech" or doubt for task, doubt in heard(*said, gap_s=gap_s))


@pytest.mark.parametrize(
    ("files", "tasks"), [("042_a", "a"), ("004_a", "a"), ("089_a 089_i", "a i"), ("121_i 121_a", "i a")]
)
def test_a_real_a_or_i_that_sounds_like_o_or_e_keeps_its_name(data, files, tasks):
    held = [splices.trimmed(data / f"corpora/minsk_als/HC/{name}.flac") for name in files.split()]
    assert heard(*held) == [(f"vowel_{name}", None) for name in tasks.split()]


def test_e_and_o_are_named_beside_a_and_i():
    formants_hz = {"a": (750, 1250), "e": (470, 1950), "i": (300, 2300), "o": (480, 900), "u": (330, 800)}
    five = {name: Vowel(Interval(0, 1), np.log(hz), 90) for name, hz in formants_hz.items()}
    assert names(list(five.values())) == list("aeiou")
    assert names([five["o"], five["e"], five["e"], five["u"]]) == list("aiiu")


def test_a_short_demonstration_stays_with_the_train_that_follows_it():
    shown, own = (at_level(ddk(voice, count=count).signal) for voice, count in ((EXAMINER, 7), (PATIENT, 18)))
    signal, _ = spliced([("", shown), 1.2, ("", own)], np.random.default_rng(0))
    assert [part.task for part in split_visit(analysed(signal, "session")).parts] == ["pataka"]
