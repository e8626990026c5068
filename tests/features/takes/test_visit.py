from dataclasses import replace

import numpy as np
import pytest

from benchmarks import splices
from benchmarks.splices import analysed, at_level, spliced
from speechmotor.features.analysis import Analysis
from speechmotor.features.takes.labelled import intrusion_of
from speechmotor.features.takes.visit import Visit, split_visit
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


def test_a_short_demonstration_stays_with_the_train_that_follows_it():
    shown, own = (at_level(ddk(voice, count=count).signal) for voice, count in ((EXAMINER, 7), (PATIENT, 18)))
    signal, _ = spliced([("", shown), 1.2, ("", own)], np.random.default_rng(0))
    assert [part.task for part in split_visit(analysed(signal, "session")).parts] == ["pataka"]
