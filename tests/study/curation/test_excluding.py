"""What is excluded counts nowhere, stays excluded, and can be taken back."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from speechmotor import InputError, Study, UsageError
from speechmotor.report.signals import write_textgrid
from speechmotor.schemas.annotations import overlaid
from speechmotor.schemas.recording import Interval
from speechmotor.simulate.articulators import articulate
from speechmotor.simulate.voice import Room, Voice, vowel
from speechmotor.simulate.wave import Rig, sensor_map_text, write_wave

RATE = 16_000
PATTERN = "{subject}/{session}/{task}.*"
TAKE = {"subject": "P1", "session": "v1", "task": "vowel"}
SECRET = "Mrs Smith wept"


def write(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    voice = Voice(f0_hz=100 + 17 * seed, jitter_percent=0.5, hnr_db=25)
    signal = vowel(voice, Room(snr_db=45, lead_s=0.6, trail_s=0.3), duration_s=1.4, seed=seed).signal
    soundfile.write(path, signal, RATE)
    return path


@pytest.fixture
def folder(study, tmp_path):
    for seed, name in enumerate(["P1/v1/vowel", "P1/v1/mpt", "P1/v2/vowel", "P2/v1/vowel"]):
        write(tmp_path / f"in/{name}.wav", seed)
    study.ingest_audio(tmp_path / "in", pattern=PATTERN)
    return tmp_path / "in"


def counted(study):
    return {f"{row.subject}/{row.session}/{row.task}" for row in study.features("parkinson").itertuples()}


@pytest.mark.parametrize(
    ("named", "gone"),
    [
        ({"subject": "P1"}, {"P1/v1/vowel", "P1/v1/mpt", "P1/v2/vowel"}),
        ({"subject": "P1", "session": "v1"}, {"P1/v1/vowel", "P1/v1/mpt"}),
        ({"subject": "P1", "task": "Vowel"}, {"P1/v1/vowel", "P1/v2/vowel"}),
        (TAKE, {"P1/v1/vowel"}),
    ],
)
def test_an_exclusion_is_obeyed_outlasts_ingests_and_is_undone(study, folder, tmp_path, named, gone):
    everything = counted(study)
    study.exclude(**named, reason="a cold")
    for path in [*folder.rglob("*.wav")]:
        soundfile.write(path.with_suffix(".flac"), soundfile.read(path, dtype="int16")[0], RATE)
        path.unlink()
    assert not study.ingest_audio(folder, pattern=PATTERN, replace=True).refused
    assert counted(study) == everything - gone
    assert {
        "/".join(row) for row in study.measures()[["subject", "session", "task"]].to_numpy()
    } == everything - gone
    assert len(
        [*filter(lambda path: path.suffix == ".wav", study.export_signals(tmp_path / "out"))]
    ) == 4 - len(gone)
    assert set(pd.read_csv(tmp_path / "out/exclusions.csv").reason) == {"a cold"}
    assert {f"{r.subject}/{r.session}/{r.task}" for r in study.recordings() if r.excluded} == gone
    study.exclude(**named, undo=True)
    assert counted(study) == everything
    assert not (tmp_path / "study/exclusions.h5").exists()


def test_it_holds_for_what_comes_later_but_not_for_a_retake(study, folder, caplog):
    study.ingest_audio(folder / "P1/v1/mpt.wav", subject="P1", session="v1", task="vowel_i")  # by mistake
    study.exclude(subject="P1", session="v1", task="vowel_i", reason="stored twice")
    study.exclude(subject="P2", reason="withdrew")
    study.exclude(**TAKE, reason="laughed")
    study.ingest_audio(write(folder / "later.wav", 5), subject="P2", session="v2", task="vowel")
    study.ingest_audio(folder / "P1/v1/vowel.wav", subject="P1", session="v3", task="vowel_a")
    assert caplog.text.count("counts in no result") == 2
    assert counted(study) == {"P1/v1/mpt", "P1/v2/vowel"}
    study.ingest_audio(write(folder / "retake.wav", 6), **TAKE)
    assert study.features("parkinson", subject="P1", session="v1").run.tolist() == ["1", "2"]
    with pytest.raises(InputError, match="withdrew"):
        study.measures(subject="P2")
    with pytest.raises(InputError, match="P2: withdrew"):
        study.exclude(subject="P2", session="v1", undo=True)


def test_a_model_and_a_statistic_do_not_see_an_excluded_person(study, tmp_path):
    people = [f"P{number}" for number in range(11)]
    for seed, subject in enumerate(people):
        study.ingest_audio(write(tmp_path / f"{subject}.wav", seed), subject=subject, task="vowel")
    study.ingest_scores(pd.DataFrame({"subject": people, "effort": range(11), "arm": [*"ab" * 5, "a"]}))
    study.exclude(subject="P3", reason="withdrew")
    assert set(study.evaluate("effort", recipe="parkinson").to_frame().subject) == {*people} - {"P3"}
    difference_hz = study.groups(by="arm", measures="f0_median").to_frame().difference.item()
    assert difference_hz == pytest.approx(17 * (np.mean([1, 5, 7, 9]) - 5), abs=1)


def test_a_score_of_no_visit_does_not_fall_to_the_visit_that_is_left(study, folder):
    study.ingest_scores(pd.DataFrame({"subject": ["P1", "P2"], "updrs": [10, 20]}))
    before = study.scores().iloc[1:].reset_index(drop=True)
    study.exclude(subject="P1", session="v1", reason="wrong room")
    assert study.scores().equals(before)


def test_a_span_is_as_if_cut_out_and_its_clipping_does_not_count(study, folder):
    path = folder / "P1/v1/vowel.wav"
    signal = soundfile.read(path)[0]
    loud = np.clip(30 * signal[RATE : RATE + 8000], -1, 1)
    soundfile.write(path, np.r_[signal[:-1600], loud, signal[-1600:]], RATE)
    start_s = len(signal) / RATE - 0.1
    clean = study.measures(subject="P1", session="v1").query("task == 'vowel'").set_index("measure")
    study.ingest_audio(folder, pattern=PATTERN, replace=True)
    study.exclude(**TAKE, start=f"{1000 * start_s}ms", end=start_s + 0.5, reason="shout")
    # A TextGrid that has never heard of it does not lift it.
    write_textgrid(
        path.with_suffix(".TextGrid"), {"excluded": (Interval(0, 0.0001, "click"),)}, start_s + 0.6
    )
    for _ in range(2):
        study.ingest_audio(folder, pattern=PATTERN, replace=True)
        assert [one.reason for one in study.exclusions().exclusions] == ["click", "shout"]
    study.exclude(**TAKE, end=0.01, undo=True)
    now = study.measures(subject="P1", session="v1").query("task == 'vowel'").set_index("measure")
    assert now.verdict["shimmer_local"] == "ok"
    assert now.value.to_numpy() == pytest.approx(clean.value.to_numpy(), rel=1e-3, nan_ok=True)


def test_reasons_are_listed_and_never_shared(cli, study, folder, tmp_path):
    cli("exclude", "--subject", "P2", "--reason", SECRET)
    span = ("--subject", "P1", "--session", "v1", "--task", "vowel", "--from", "0.1s", "--to", "0.3s")
    printed = cli("exclude", *span, "--reason", f"<b>{SECRET}", "--json").stdout
    assert json.loads(printed)["exclusions"][0]["end_s"] == 0.3
    assert cli("list").stdout.count(SECRET) == 2
    for share in (False, True):
        out = tmp_path / f"out{share}"
        study.export_measures(out, share=share)
        study.report(out / "cohort.html", share=share)
        study.report(out / "one.html", subject="P1", session="v1", task="vowel", share=share)
        for name in ("exclusions.csv", "cohort.html", "one.html"):
            text = (out / name).read_text("utf-8")
            assert (SECRET in text) != share and "<b>Mrs" not in text.replace(",<b>", "")
        table = pd.read_csv(out / "exclusions.csv")
        assert sorted(table.scope) == ["span", "subject"] and ("P2" in set(table.subject)) != share
        assert "1 subject" in (out / "methods.txt").read_text("utf-8")


def test_a_removed_take_comes_back_only_when_asked_or_under_another_name(study, folder):
    def statuses(**naming):
        return [one.status for one in study.ingest_audio(folder / "P1/v1/vowel.wav", **naming).outcomes]

    study.exclude(**TAKE, reason="laughed")
    study.remove(**TAKE)
    result = study.ingest_audio(folder, pattern=PATTERN, replace=True)
    assert sorted(one.status for one in result.outcomes) == ["skipped", *["unchanged"] * 3]
    assert statuses(**{**TAKE, "task": "vowel_a"}) == ["stored"]
    assert statuses(**TAKE) == ["stored"]  # named alone
    study.remove(**TAKE)
    study.exclude(**TAKE, undo=True)
    assert "stored" in study.ingest_audio(folder, pattern=PATTERN).to_frame().status.tolist()
    assert not study.exclusions().exclusions


def test_nothing_is_left_of_a_removed_person(study, folder, tmp_path):
    store = tmp_path / "study"
    study.ingest_audio(misfiled := write(folder / "x.wav", 7), subject="P2", session="v9", task="vowel")
    study.remove(subject="P2", session="v9")
    study.ingest_audio(misfiled, subject="P1", session="v9", task="vowel")
    study.exclude(subject="P1", session="v2", reason=SECRET)
    study.remove(**TAKE)
    shutil.copy(store / "exclusions.h5", copy := store / "exclusions (1).h5")
    with pytest.raises(Exception, match=r"exclusions \(1\)"):
        study.remove(subject="P1")
    copy.unlink()
    assert not (store / "exclusions.h5").exists()
    assert not study.verify().problems


@pytest.fixture
def moving(study, tmp_path):
    """Syllables whose tongue sensor falls off in the last third."""
    motion = articulate([Interval(0.2 + 0.25 * n, 0.4 + 0.25 * n, "ta") for n in range(16)], 4.5)
    tongue = motion.positions_mm["tongue_tip"]
    tongue[2 * len(tongue) // 3 :] += 40
    write_wave(tmp_path / "take.tsv", motion, Rig())
    (tmp_path / "map.toml").write_text(sensor_map_text(Rig()))
    study.ingest_wave(tmp_path / "take.tsv", sensors=tmp_path / "map.toml", subject="M", task="pataka")
    return 2 * len(tongue) // 3 / motion.rate_hz


def ranges(study):
    table = study.measures().query("trial == 1").set_index("measure")
    return table.value[["tongue_tip_range", "jaw_range"]].notna().tolist()


@pytest.mark.parametrize("sensor", [None, "tongue_tip"])
def test_a_sensor_is_checked_without_the_excluded_span(study, moving, sensor):
    assert ranges(study) == [False, True]
    study.exclude(subject="M", start=moving - 0.1, sensor=sensor, reason="came off")
    assert ranges(study) == [True, True]
    check = study.recordings()[0].sensors["tongue_tip"]
    assert check.fault is None and check.missing_share < 0.05


def test_an_excluded_sensor_is_in_no_result(study, moving, tmp_path):
    before = study.features("articulatory")
    study.exclude(subject="M", sensor="Jaw", reason="loose glue")
    study.reprocess(lowpass=15)
    assert ranges(study) == [False, False]
    assert not study.features("articulatory").filter(regex="^jaw_").notna().any(axis=None)
    study.export_signals(tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/M_1_pataka_1_motion.csv").jaw_y.isna().all()
    study.exclude(subject="M", sensor="jaw", undo=True)
    study.reprocess(lowpass=20)
    assert study.features("articulatory").equals(before)


@pytest.mark.parametrize(
    ("asked", "error", "words"),
    [
        ({"subject": "P1"}, UsageError, "reason"),
        ({"subject": "p1", "reason": "x"}, InputError, "Did you mean `P1`"),
        ({"subject": "P1", "session": "", "reason": "x"}, UsageError, "empty"),
        ({"subject": "P1", "task": "ddk", "reason": "x"}, InputError, "no recording"),
        ({"subject": "P1", "start": 1, "reason": "x"}, UsageError, "one recording"),
        ({**TAKE, "start": 2, "end": 1, "reason": "x"}, UsageError, "later end"),
        ({**TAKE, "start": "3min", "reason": "x"}, InputError, "ends at"),
        ({**TAKE, "start": 0, "reason": "x"}, UsageError, "without a span"),
        ({**TAKE, "sensor": "jaw", "reason": "x"}, InputError, "no sensor"),
        ({**TAKE, "undo": True}, InputError, "no such exclusion"),
    ],
)
def test_what_names_nothing_is_refused(study, folder, asked, error, words):
    with pytest.raises(error, match=words):
        study.exclude(**asked)
    assert not Study(folder.parent / "study").exclusions().exclusions


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 9)), max_size=6))
def test_spans_never_overlap_and_the_latest_reason_holds(spans):
    new = [Interval(start, start + length, str(number)) for number, (start, length) in enumerate(spans)]
    ticks = [(tick, text) for start, end, text in overlaid((), new) for tick in range(start, end)]
    assert ticks == sorted({tick: text for start, end, text in new for tick in range(start, end)}.items())


@pytest.fixture
def copied(tmp_path):
    """One take as it was recorded, as an MP3 and cut to its second half."""
    signal = vowel(Voice(f0_hz=110, jitter_percent=1, shimmer_percent=4), duration_s=3, seed=1).signal
    for name, samples in {
        "take.wav": signal,
        "take.mp3": signal,
        "half.wav": signal[len(signal) // 2 :],
    }.items():
        soundfile.write(tmp_path / name, samples, RATE)
    return [tmp_path / name for name in ("take.wav", "take.mp3", "half.wav")]


def runs_measured(study):
    return set(study.measures().run)


def test_a_recordings_copies_go_with_it_and_not_it_with_them(study, copied):
    for path in copied:
        study.ingest_audio(path, **TAKE)
    study.exclude(**TAKE, run=2, reason="stored twice")
    assert runs_measured(study) == {"1"}
    study.exclude(**TAKE, run=2, undo=True)
    study.exclude(**TAKE, run=1, reason="laughs at the start")
    assert all(one.excluded for one in study.recordings())
    study.exclude(**TAKE, run=1, undo=True)
    assert runs_measured(study) == {"1"} and not study.exclusions().exclusions


def test_an_excluded_take_does_not_come_back_recoded(study, copied):
    study.ingest_audio(copied[0], **TAKE)
    study.exclude(**TAKE, run=1, reason="laughs at the start")
    done = study.ingest_audio(copied[1:], subject="P1", session="v2", task="vowel")
    assert sorted(outcome.status for outcome in done.outcomes) == ["refused", "stored"]
    assert "take.mp3: it is a copy of a recording that is excluded" in str(done.refused)


def test_an_annotated_cut_does_not_stand_for_the_whole_take(study, copied):
    for path in copied[::2]:
        study.ingest_audio(path, **TAKE)
    study.exclude(**TAKE, run=2, start=0, end=0.2, reason="a click")
    assert runs_measured(study) == {"1"}
