"""Takes that hold more than the patient's one task, from the command line. All sounds are simulated."""

import json
import re
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import soundfile

from benchmarks import splices
from benchmarks.splices import at_level, spliced
from speechmotor.features.takes import patient_analysis
from speechmotor.ingest.textgrid import read_textgrid
from speechmotor.report.signals import write_textgrid
from speechmotor.schemas.recording import Interval
from speechmotor.simulate.articulators import articulate
from speechmotor.simulate.voice import Voice, ddk, speech, vowel
from speechmotor.simulate.wave import Rig, sensor_map_text, write_wave

PATIENT = Voice(f0_hz=189, jitter_percent=0.5, shimmer_percent=2, hnr_db=25, formant_scale=1.15)
EXAMINER = replace(PATIENT, f0_hz=105, formant_scale=1.0)


@pytest.fixture(scope="module")
def sounds():
    rng = np.random.default_rng(3)
    made = {
        "cough": 2 * at_level(splices.cough(rng)),
        "beep": 2 * at_level(splices.tone("sine", rng, hz=440, seconds=1)),
        "tone": 2 * at_level(splices.tone("sine", rng, hz=1000, seconds=1)),
    }
    voiced = {
        "examiner": speech(EXAMINER, text="Please say it now as soon as you feel fit"),
        "rival": speech(EXAMINER),
        "demo": vowel(EXAMINER, duration_s=1.5),
        "higher": vowel(replace(PATIENT, f0_hz=243), duration_s=2),
        "pataka": ddk(PATIENT, syllables_per_s=6.0),
        "reading": speech(PATIENT),
        **{f"vowel_{each}": vowel(PATIENT, duration_s=2.5, quality=each) for each in "aiu"},
    }
    return made | {name: at_level(each.signal) for name, each in voiced.items()}


@pytest.fixture
def take(sounds, tmp_path):
    def write(name, *parts, labelled=False):
        timed = [each for part in parts for each in ((part, sounds[part]), 1.2)][:-1]
        signal, truth = spliced(timed, np.random.default_rng(0))
        soundfile.write(tmp_path / name, signal, 16000)
        if labelled:
            write_textgrid(
                (tmp_path / name).with_suffix(".TextGrid"), {"tasks": tuple(truth)}, len(signal) / 16000
            )
        return truth

    return write


@pytest.fixture
def measure(cli):
    def run(file, task, *options):
        return pd.DataFrame(json.loads(cli("measure", file, "--task", task, "--json", *options).stdout))

    return run


def one(rows, name, verdict="ok"):
    (row,) = rows[rows.measure == name].itertuples()
    assert row.verdict == verdict, row.reason
    return row.value


def labels(rows):
    return [(span["label"], span["origin"]) for span in rows.left_out[0]]


def exported(cli):
    cli("export", "measures", "--out", "out", "--replace", "--jobs", 1)
    return pd.read_csv("out/measures_wide.csv").iloc[0]


def ingest(cli, file, task, *options, code=0):
    return cli("ingest", "audio", file, "--subject", "A", "--task", task, "--jobs", 1, *options, code=code)


@pytest.mark.parametrize(
    ("before", "task", "label", "tolerances"),
    [
        ("examiner", "pataka", "speech", {"ddk_rate": 0.05, "ddk_interval_cv": 1}),
        ("demo", "vowel_a", "demonstration", {"f0_median": 0.5}),
        ("examiner", "reading", "second_voice", {"pause_percent": 1}),
        ("cough", "reading", "noise", {"pause_percent": 1}),
        ("beep", "vowel_a", "tone", {"f0_median": 0.5}),
        ("tone", "reading", "tone", {"f0_range": 0.3}),
    ],
)
def test_a_take_measures_as_without_what_precedes_its_task(
    cli, take, measure, before, task, label, tolerances
):
    take("alone.wav", task)
    take("take.wav", before, task)
    alone, found = measure("alone.wav", task), measure("take.wav", task)
    assert (labels(alone), labels(found)) == ([], [(label, "detector")])
    ingest(cli, "take.wav", task)
    stored = exported(cli)
    for name, tolerance in tolerances.items():
        assert one(found, name) == pytest.approx(one(alone, name), abs=tolerance)
        assert stored[f"{task}.{name}"] == pytest.approx(one(found, name), rel=1e-4)


def test_every_set_leaves_it_out_and_the_user_overrules_that(study, take, tmp_path):
    take("take.wav", "beep", "vowel_a")
    study.ingest_audio(tmp_path / "take.wav", subject="A", task="vowel_a")

    def pitches_hz():
        row = study.features(["compare", "clinical"]).iloc[0]
        return [row.F0final_sma_quartile3, row.f0_median]

    assert pitches_hz() == pytest.approx([189, 189], abs=2)
    study.annotate("A", "vowel_a", tier="left_out", intervals=[])
    assert min(pitches_hz()) > 250
    study.undo("A", "vowel_a")
    assert pitches_hz() == pytest.approx([189, 189], abs=2)


def test_a_textgrid_shows_it_and_changes_nothing_until_it_is_corrected(cli, take, measure, tmp_path):
    shown, own = take("take.wav", "demo", "vowel_a")
    assert "Left out: demonstration 0." in cli("measure", "take.wav", "--task", "vowel_a").stdout
    first = measure("take.wav", "vowel_a", "--textgrid", "take.TextGrid")
    pd.testing.assert_frame_equal(measure("take.wav", "vowel_a"), first)
    tiers = read_textgrid(tmp_path / "take.TextGrid")
    (span,) = tiers["left_out"]
    assert span.start_s < shown.start_s < shown.end_s < span.end_s < own.start_s
    tiers["left_out"] = (Interval(own.start_s - 0.3, own.end_s + 0.3, "her daughter Ann"),)
    write_textgrid(tmp_path / "take.TextGrid", tiers, own.end_s + 0.5)
    corrected = measure("take.wav", "vowel_a")
    assert labels(corrected) == [("other", "user")]
    assert one(corrected, "f0_median") == pytest.approx(105, abs=1)


def test_a_marked_trial_is_never_left_out(take, measure, tmp_path):
    shown, own = take("take.wav", "demo", "vowel_a")
    write_textgrid(tmp_path / "take.TextGrid", {"trial": (shown._replace(text="1"),)}, own.end_s)
    assert one(measure("take.wav", "vowel_a"), "f0_median") == pytest.approx(105, abs=1)


def test_a_suspicion_costs_the_verdict_and_no_speech(take, measure):
    take("take.wav", "higher", "vowel_a")
    rows = measure("take.wav", "vowel_a")
    pitches = rows[rows.measure == "f0_median"]
    assert list(pitches.value) == pytest.approx([243, 189], abs=1)
    assert "ok" not in set(rows.verdict)
    assert "first at 0.5 s" in pitches.reason.iloc[0]


def test_nothing_is_measured_where_either_may_be_the_patient(take, measure):
    take("take.wav", "rival", "reading")
    assert set(measure("take.wav", "reading").verdict) == {"withheld"}


@pytest.mark.parametrize(("task", "labelled"), [("vowel_a", False), ("vowel", False), ("vowel", True)])
def test_each_vowel_of_a_file_is_measured_by_itself(cli, take, measure, task, labelled):
    take("take.wav", "vowel_i", "vowel_a", "vowel_u", labelled=labelled)
    rows = measure("take.wav", task)
    ingest(cli, "take.wav", task)
    stored, corners = exported(cli), []
    for name, own in ((task, "vowel_a"), ("vowel_i", "vowel_i"), ("vowel_u", "vowel_u")):
        take("alone.wav", own)
        alone = measure("alone.wav", own)
        verdict = "doubtful" if own == "vowel_u" else "ok"  # its F1 of 374 Hz lies on the second harmonic
        corners.append([one(alone, "f1", verdict), one(alone, "f2"), 1])
        assert one(rows[rows.task == name], "f1", verdict) == pytest.approx(corners[-1][0], rel=0.03)
        assert stored[f"{name}.f1"] == pytest.approx(corners[-1][0], rel=0.03)
    assert stored["vowels.vowel_space_area"] == pytest.approx(abs(np.linalg.det(corners)) / 2, rel=0.1)


VISIT = "examiner", "vowel_a", "examiner", "pataka", "reading"


@pytest.mark.parametrize(
    ("labelled", "tasks"),
    [(True, ["vowel_a", "pataka", "reading"]), (False, ["vowel_a", "pataka", "speech"])],
)
def test_a_visit_gives_three_tasks_and_no_examiner(cli, study, take, measure, labelled, tasks):
    take("visit.wav", *VISIT, labelled=labelled)
    take("alone.wav", "reading")
    rows = measure("visit.wav", "session")
    assert list(rows.task.unique()) == tasks
    assert rows.trial.max() == 3
    assert "3 stored" in ingest(cli, "visit.wav", "session").stdout
    assert "3 unchanged" in ingest(cli, "visit.wav", "session").stdout
    stored = exported(cli)
    truths = {
        "f0_median": 189,
        "ddk_rate": 6.0,
        "pause_percent": one(measure("alone.wav", "reading"), "pause_percent"),
    }
    for task, (name, truth) in zip(tasks, truths.items(), strict=True):
        assert one(rows[rows.task == task], name) == pytest.approx(truth, rel=0.04)
        assert stored[f"{task}.{name}"] == pytest.approx(one(rows[rows.task == task], name), rel=0.01)
    parts = [study.load("A", task).audio.samples[:] for task in tasks]
    np.testing.assert_array_equal(np.concatenate(parts), soundfile.read("visit.wav", dtype="int16")[0])


def test_one_task_of_a_labelled_visit_is_measured_alone(take, measure):
    take("visit.wav", *VISIT, labelled=True)
    assert one(measure("visit.wav", "pataka"), "ddk_rate") == pytest.approx(6.0, rel=0.02)


def test_a_corrected_split_replaces_the_first_only_when_asked(cli, study, take, measure, tmp_path):
    truth = take("visit.wav", *VISIT)
    first = measure("visit.wav", "session", "--textgrid", "visit.TextGrid")
    pd.testing.assert_frame_equal(measure("visit.wav", "session"), first)
    ingest(cli, "visit.wav", "session")
    tiers = read_textgrid(tmp_path / "visit.TextGrid")
    vowel_, train, spoken = tiers["task"]
    tiers["task"] = (vowel_._replace(end_s=vowel_.end_s - 1), train, spoken._replace(text="reading"))
    write_textgrid(tmp_path / "visit.TextGrid", tiers, truth[-1].end_s + 0.5)
    assert "split in another way" in ingest(cli, "visit.wav", "session", code=1).output
    ingest(cli, "visit.wav", "session", "--replace")
    assert sorted((each.task, each.run) for each in study.list().itertuples()) == [
        ("pataka", "1"),
        ("reading", "1"),
        ("vowel_a", "1"),
    ]
    assert "3 unchanged" in ingest(cli, "visit.wav", "session").stdout
    assert study.verify().problems == ()


def test_a_corrected_split_lifts_no_exclusion(cli, study, take, tmp_path):
    vowel_, train, spoken = truth = take("visit.wav", "vowel_a", "pataka", "reading", labelled=True)

    def split_as(*tasks, code=0):
        write_textgrid(tmp_path / "visit.TextGrid", {"task": tasks}, truth[-1].end_s + 0.5)
        return ingest(cli, "visit.wav", "session", "--replace", code=code).output

    def excluded():
        (span,) = [one for one in study.exclusions().exclusions if one.start_s is not None]
        start_s = study.load("A", span.task).audio.info.span_s[0]
        return span.task, span.reason, pytest.approx((start_s + span.start_s, start_s + span.end_s), abs=1e-4)

    split_as(*truth)
    study.exclude(subject="A", task="reading", start=3, end=4, reason="the door")
    study.exclude(subject="A", task="pataka", reason="laughs")
    times_s = excluded()[2].expected
    renamed = spoken._replace(text="sentences")
    assert "would lift this exclusion" in split_as(vowel_, train._replace(text="ddk"), renamed, code=1)
    assert excluded() == ("reading", "the door", times_s)
    for _ in range(2):
        assert "counts twice" not in split_as(vowel_, train._replace(end_s=train.end_s - 0.4), renamed)
        assert excluded() == ("sentences", "the door", times_s)
        assert len(study.exclusions().exclusions) == 2


def test_a_task_that_recurs_in_a_visit_gets_the_next_run(cli, study, take):
    take("visit.wav", "vowel_a", "pataka", "vowel_a", labelled=True)
    for status in ("stored", "unchanged"):
        assert f"3 {status}" in ingest(cli, "visit.wav", "session").stdout
    assert [(each.task, each.run) for each in study.list().itertuples()] == [
        ("pataka", "1"),
        ("vowel_a", "1"),
        ("vowel_a", "2"),
    ]


def test_a_transcript_names_no_examiner_and_no_task(take, measure, tmp_path):
    (span,) = take("take.wav", "reading")
    middle_s = (span.start_s + span.end_s) / 2
    halves = span._replace(end_s=middle_s), span._replace(start_s=middle_s)
    tiers = {
        "words": (halves[0]._replace(text="doctor"), halves[1]._replace(text="rainbow")),
        "text": (
            halves[0]._replace(text="the doctor will talk to you"),
            halves[1]._replace(text="read the words on it"),
        ),
    }
    write_textgrid(tmp_path / "take.TextGrid", tiers, span.end_s)
    assert labels(measure("take.wav", "reading")) == []


def test_a_report_shows_what_was_left_out(cli, take, tmp_path):
    take("take.wav", "beep", "vowel_a")
    ingest(cli, "take.wav", "vowel_a")
    for options in ((), ("--share",)):
        cli("report", "--subject", "A", "--session", 1, "--out", "r.html", "--replace", "--jobs", 1, *options)
        assert "tone, 0.5 to 1.5 s" in (tmp_path / "r.html").read_text()
        cli("report", "--out", "r.html", "--replace", "--jobs", 1, *options)
        assert ">a tone<" in (tmp_path / "r.html").read_text().partition("Left out as not the patient")[2]


def test_a_prediction_from_a_visit_is_that_from_its_tasks(study, take, tmp_path):
    for number in range(12):
        voice = replace(PATIENT, f0_hz=130 + 8 * number)
        signal, _ = spliced(
            [("", at_level(vowel(voice, duration_s=1, seed=number).signal))], np.random.default_rng(number)
        )
        soundfile.write(tmp_path / "own.wav", signal, 16000)
        study.ingest_audio(tmp_path / "own.wav", subject=f"P{number:02}", task="vowel")
    study.ingest_scores(pd.DataFrame({"subject": [f"P{n:02}" for n in range(12)], "score": range(12)}))
    study.train("score", recipe="parkinson", out=tmp_path / "m.h5")
    take("visit.wav", *VISIT)
    take("alone.wav", "vowel_a")
    take("unsure.wav", "higher", "vowel_a")

    def predicted(file, task):
        (found,) = study.predict(tmp_path / "m.h5", tmp_path / file, task=task).predictions
        return found

    whole, alone = predicted("visit.wav", "session"), predicted("alone.wav", "vowel")
    assert whole.prediction == pytest.approx(alone.prediction, abs=0.3)
    assert "visit_split" in [note.code for note in whole.notes]
    take("beeped.wav", "beep", "vowel_a")
    beeped = predicted("beeped.wav", "vowel")
    assert set(beeped.notes) - set(alone.notes) == {"In vowel, left out as not the patient's task: a tone."}
    assert beeped.verdict == alone.verdict
    unsure = predicted("unsure.wav", "vowel")
    assert unsure.verdict != "ok"
    assert "a second person may speak" in " ".join(unsure.notes)
    study.ingest_audio(tmp_path / "visit.wav", subject="new", task="session")
    assert study.predict(tmp_path / "m.h5", subject="new").predictions[0].prediction == pytest.approx(
        whole.prediction
    )
    study.ingest_audio(tmp_path / "beeped.wav", subject="new", session=2, task="vowel")
    study.ingest_scores(pd.DataFrame({"subject": ["new"], "session": [2], "score": [5]}))
    assert "In 1 of the recordings" in " ".join(study.evaluate("score", recipe="parkinson", folds=2).notes)


def test_the_sensors_show_which_of_two_real_voices_is_the_patients(data, study):
    """Someone else talks from 8 to 11.5 s, between two tasks, while the wearer's mouth rests."""
    folder = data / "wave/marquette"
    study.ingest_wave(folder / "sub003_oe.tsv", sensors=folder / "sensors.toml", subject="A", task="reading")
    found = study.measures().set_index("measure")
    assert found.verdict["tongue_tip_peak_speed"] == "ok"
    assert found.value["tongue_tip_peak_speed"] == pytest.approx(246, rel=0.03)
    (turn,) = patient_analysis(study.load("A", "reading")).found.left_out
    assert turn.label == "second_voice" and 7 < turn.start_s < 8.1 and 11.5 < turn.end_s < 12.7


@pytest.mark.parametrize(("before", "task"), [("demo", "vowel_a"), ("examiner", "reading")])
def test_labelled_intervals_hold_only_the_patients_sound(study, take, tmp_path, before, task):
    other, own = take("take.wav", before, task)
    study.ingest_audio(tmp_path / "take.wav", subject="A", task=task)
    marks = [(span[0] + 0.3, span[0] + 1.2, "a") for span in (other, own)]
    study.annotate("A", task, tier="phones", intervals=marks)
    rows = study.segments("phones")
    assert list(rows.f0_median_verdict) == ["withheld", "ok"]
    assert "another voice" in rows.reasons[0]
    assert rows.f0_median[1] == pytest.approx(PATIENT.f0_hz, rel=0.2)


@pytest.mark.parametrize("task", ["vowel_a", "session"])
def test_the_page_on_a_visit_says_what_was_left_out(cli, take, tmp_path, task):
    truth = take("in.wav", "tone", "vowel_a")
    cli("measure", "in.wav", "--task", task, "--subject", "P1", "--report", "visit.html")
    said = re.search(r"in\.wav:\s+a tone, ([\d.]+) to ([\d.]+)", (tmp_path / "visit.html").read_text())
    assert [*map(float, said.groups())] == pytest.approx([truth[0].start_s, truth[0].end_s], abs=0.2)


def test_an_articulographs_whole_visit_is_split_with_its_movement(take, cli, study, tmp_path):
    truth = {part.text: part for part in take("visit.wav", "vowel_a", "examiner", "pataka", "reading")}
    train, seconds = truth["pataka"], soundfile.info("visit.wav").duration
    beats_s = np.arange(train.start_s, train.end_s, 1 / 6)
    motion = articulate([Interval(*beat) for beat in pairwise(beats_s)], seconds)  # still in the other tasks
    write_wave(tmp_path / "visit.tsv", motion, Rig())
    (tmp_path / "map.toml").write_text(sensor_map_text(Rig()))
    given = ("visit.tsv", "--sensors", "map.toml", "--subject", "A", "--task", "session")

    def statuses(*options):
        done = json.loads(cli("ingest", "wave", *given, "--json", *options).stdout)
        return [row["status"] for row in done["outcomes"]]

    assert (statuses(), statuses()) == (["stored"] * 3, ["unchanged"] * 3)
    assert statuses("--lowpass", "25Hz", "--replace") == ["replaced"] * 3
    cli("reprocess", "--lowpass", "20Hz")
    part = study.load("A", "pataka")
    first = round((part.audio.info.span_s[0] + part.motion.start_s - motion.start_s) * motion.rate_hz)
    opening_mm, true_mm = (
        np.linalg.norm(one.positions_mm["upper_lip"] - one.positions_mm["lower_lip"], axis=1)
        for one in (part.motion, motion)
    )
    np.testing.assert_allclose(opening_mm[9:-9], true_mm[first : first + len(opening_mm)][9:-9], atol=0.3)
    study.exclude(subject="A", task="vowel_a", reason="laughed")
    tasks = (truth["vowel_a"], train, truth["reading"]._replace(text="rainbow"))
    write_textgrid(tmp_path / "visit.TextGrid", {"tasks": tasks}, seconds)
    statuses("--replace")
    assert [one.task for one in study.recordings() if one.excluded] == ["vowel_a"]
    loose = pd.DataFrame(json.loads(cli("measure", *given, "--json").stdout)).query("file == 'visit.tsv'")
    stored, loose = (
        rows.query("task == 'pataka'").set_index("measure").value for rows in (study.measures(), loose)
    )
    assert stored.ddk_rate == pytest.approx(6, rel=0.02)
    assert loose.lower_lip_mean_speed == pytest.approx(stored.lower_lip_mean_speed, rel=0.02)


def test_a_visit_that_holds_another_subjects_task_is_refused_whole(take, study, tmp_path):
    take("a.wav", "examiner", "examiner", "vowel_a", labelled=True)
    take("b.wav", "pataka", "demo", "cough", "demo", "demo", "vowel_a", labelled=True)
    assert not study.ingest_audio(tmp_path / "a.wav", subject="A", task="session").refused
    assert "subject A" in str(study.ingest_audio(tmp_path / "b.wav", subject="B", task="session").refused)
    assert {one.subject for one in study.recordings()} == {"A"}


def test_an_echo_that_one_task_shows_is_held_against_the_others(take, measure, study, tmp_path, monkeypatch):
    take("visit.wav", "vowel_a", "pataka", labelled=True)
    assert one(measure("visit.wav", "session").query("task == 'vowel_a'"), "hnr") > 15
    quality = sys.modules["speechmotor.features.measures.quality"]
    monkeypatch.setattr(quality, "flaws", lambda found: {} if found.is_vowel else {"reverberation": 20.0})
    study.ingest_audio(tmp_path / "visit.wav", subject="A", task="session")
    for rows in (measure("visit.wav", "session"), study.measures()):
        (hnr,) = rows.query("task == 'vowel_a' and measure == 'hnr'").itertuples()
        assert hnr.verdict == "doubtful" and "echoes" in hnr.reason
