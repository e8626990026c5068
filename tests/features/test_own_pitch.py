"""A recording that is an octave under the same person's others."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import speechmotor
from speechmotor import Study
from speechmotor.app.review.queue import Queue
from speechmotor.features.measures.own_pitch import at_own_pitch
from speechmotor.schemas.labels import Label
from speechmotor.schemas.results.measures import AssessedPart, Assessment, Measure
from speechmotor.simulate.voice import Room, Voice, speech, vowel
from speechmotor.study.extraction import Request

RATE = 16_000
DOUBT = "the same person's F0 is"


def trials(*f0s_hz, h1_h2=-3.0, verdict="ok", **fields):
    measures = [
        Measure(trial, name, value, "", verdict)
        for trial, f0_hz in enumerate(f0s_hz, 1)
        for name, value in (("f0_median", f0_hz), ("h1_h2", h1_h2), ("cpps", 12.0))
    ]
    return Assessment(tuple(measures), None, **fields)


def doubted(found):
    return {(one.trial, one.measure) for one in found.measures if DOUBT in one.reason}


@pytest.mark.parametrize(
    ("task", "own", "other_task", "other", "is_doubted"),
    [
        ("vowel_a", trials(110), "vowel_i", trials(220), True),
        ("vowel_a", trials(200), "vowel_i", trials(410), True),
        ("vowel_a", trials(110), "vowel_i", trials(150), False),
        ("vowel_a", trials(130), "reading", trials(200), True),  # held 4.5 semitones over the speech
        ("reading", trials(110), "vowel_a", trials(165), False),  # 7 over it
        ("reading", trials(110), "vowel_a", trials(200), True),
        ("vowel_a", trials(92, h1_h2=3), "reading", trials(155), False),  # a true low voice
        ("vowel_a", trials(100, h1_h2=3), "reading", trials(200), True),
        ("vowel_a", trials(130, h1_h2=None), "reading", trials(200), True),
        ("vowel_a", trials(110), "vowel_i", trials(220, verdict="doubtful"), False),
        ("vowel_a", trials(110), "vowel_high", trials(220), False),
        ("vowel_a", trials(110), "PitchGlide vowel", trials(220), False),
        ("vowel lowest", trials(110), "vowel_a", trials(220), False),
        ("vowel_a", trials(110, pitch_range_hz=(70, 160)), "vowel_i", trials(220), False),
        ("vowel_a", trials(110, pitch_range_hz=(70, 400)), "vowel_i", trials(220), True),
    ],
)
def test_what_is_too_far_under_another_recording(task, own, other_task, other, is_doubted):
    low, high = at_own_pitch([(Label("S", task), own), (Label("S", other_task), other)])
    of_cycles = {(1, one.measure) for one in own.measures if one.value and one.measure != "cpps"}
    assert doubted(low) == (of_cycles if is_doubted else set())
    assert high == other


@pytest.mark.parametrize("other", [Label("T", "vowel"), Label("S", "vowel", session="2")])
def test_other_people_and_other_days_say_nothing(other):
    takes = [(Label("S", "vowel"), trials(110)), (other, trials(220))]
    assert at_own_pitch(takes) == [found for _, found in takes]


@given(st.lists(st.booleans(), min_size=1, max_size=9), st.floats(140, 300))
def test_low_attempts_are_doubted_unless_they_are_the_most(halved, f0_hz):
    (found,) = at_own_pitch([(Label("S", "vowel"), trials(*(f0_hz / (1 + low) for low in halved)))])
    expected = {trial for trial, low in enumerate(halved, 1) if low and 2 * sum(halved) <= len(halved)}
    assert {trial for trial, _ in doubted(found)} == expected


def test_the_tasks_of_one_take_judge_each_other():
    parts = AssessedPart("vowel", 0, 3, trials(105)), AssessedPart("speech", 4, 9, trials(200), "monologue")
    (found,) = at_own_pitch([(Label("S", "session"), Assessment((), None, parts=parts))])
    assert [bool(doubted(part.assessment)) for part in found.parts] == [True, False]
    assert "200 Hz" in found.parts[0].assessment.measures[0].reason


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """By itself, neither file gives cause for doubt."""
    folder, room = tmp_path_factory.mktemp("visit"), Room(lead_s=0.4, trail_s=0.4, snr_db=50)
    low = speech(
        Voice(f0_hz=115, hnr_db=25, open_quotient=0.45),
        room,
        text="We were away a year ago, and all the men were rowing.",
    )
    soundfile.write(folder / "monologue.wav", low.signal, RATE)
    soundfile.write(folder / "vowel.wav", vowel(Voice(f0_hz=250, hnr_db=25), room).signal, RATE)
    return folder


def test_loose_files_are_judged_together_only_as_one_session(visit):
    together = speechmotor.measure(visit, subject="S", pattern="{task}.wav").to_frame()
    pitches = together.query("measure == 'f0_median'")
    assert [*zip(pitches.task, pitches.verdict, strict=True)] == [
        ("monologue", "doubtful"),
        ("vowel", "ok"),
    ] * 2
    assert f"{DOUBT} 250 Hz" in pitches.reason.iloc[0]
    apart = speechmotor.measure(visit, task="monologue").to_frame()
    assert not apart.reason.str.contains(DOUBT).any()


def test_a_study_follows_its_session_as_it_grows(visit, tmp_path):
    study = Study(tmp_path / "study", jobs=1)

    def verdicts():
        tidy, *_ = study.export_measures(tmp_path / "out", replace=True)
        rows = pd.read_csv(tidy).query("task == 'monologue' and measure == 'f0_median'")
        syllables = study.segments("syllable", task="monologue").dropna(subset="f0_median")
        return set(rows.verdict), np.mean(syllables.reasons.str.contains(DOUBT))

    study.ingest_audio(visit / "monologue.wav", subject="S", session="1", task="monologue")
    assert verdicts() == ({"ok"}, 0)
    study.ingest_audio(visit / "vowel.wav", subject="S", session="1", task="vowel")
    assert verdicts() == ({"doubtful"}, 1)
    queue = Queue(study._store, Request(assessed=True))
    queue.fill()
    assert DOUBT in queue.measure(study._entries("S", None)[0]).assessment.measures[0].reason
    study.set_pitch_range("S", "monologue", pitch_range=(70, 200))
    assert verdicts() == ({"ok"}, 0)
