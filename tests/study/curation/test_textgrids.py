"""A study's TextGrids go out, are corrected, and come back without the sound."""

import re
import shutil

import pytest
import soundfile

from speechmotor.ingest.textgrid import read_textgrid
from speechmotor.report.signals import write_textgrid
from speechmotor.schemas.recording import Interval
from speechmotor.simulate.voice import Room, Voice, ddk, speech, vowel

ROOM = Room(snr_db=45, lead_s=0.5, trail_s=0.5)
VOWEL = {"subject": "P1", "task": "vowel"}


@pytest.fixture
def out(study, tmp_path):
    (folder := tmp_path / "in").mkdir()
    voice = Voice(jitter_percent=0.5, hnr_db=25)
    soundfile.write(folder / "vowel.wav", vowel(voice, ROOM, duration_s=3).signal, 16_000)
    soundfile.write(folder / "pataka.wav", ddk(voice, ROOM).signal, 16_000)
    study.ingest_audio(folder, pattern="{task}.*", subject="P1")
    study.annotate("P1", "pataka", tier="my notes", intervals=[(0.1, 0.2, 'said "oh"')])
    shutil.rmtree(folder)
    study.export_textgrids(tmp_path / "out")
    return tmp_path / "out"


def correct(path, **tiers):
    seconds = soundfile.info(path.with_suffix(".wav")).duration
    kept = {name: tier for name, tier in (read_textgrid(path) | tiers).items() if tier is not None}
    write_textgrid(path, kept, seconds)


def statuses(study, path, **options):
    return [one.status for one in study.ingest_textgrids(path, **options).outcomes]


def test_unchanged_ones_change_nothing_even_after_a_later_edit(study, out):
    assert len(read_textgrid(out / "P1_1_pataka_1.TextGrid")["syllable"]) == 15
    study.exclude(**VOWEL, start=0, end=0.2, reason="door")
    assert statuses(study, out) == ["unchanged"] * 2
    assert [study.annotations("P1", task).revision for task in ("vowel", "pataka")] == [1, 1]


@pytest.mark.parametrize(
    ("task", "tier", "measure"),
    [
        ("reading", "syllable", "syllable_rate"),
        ("reading", "phrase", "pause_percent"),
        ("ddk", "syllable", "ddk_rate"),
    ],
)
def test_a_tier_that_was_corrected_around_an_exclusion_is_doubted_without_it(
    study, tmp_path, task, tier, measure
):
    made = speech(Voice(hnr_db=25), ROOM) if task == "reading" else ddk(Voice(hnr_db=25), ROOM, count=30)
    soundfile.write(tmp_path / "take.wav", made.signal, 16_000)
    study.ingest_audio(tmp_path / "take.wav", subject="P1", task=task)
    study.export_textgrids(tmp_path / "whole")
    marks = list(read_textgrid(next((tmp_path / "whole").glob("*.TextGrid")))[tier])
    gone = slice(1, 2) if tier == "phrase" else slice(10, 16)
    span = {"start": marks[gone][0].start_s - 0.01, "end": marks[gone][-1].end_s + 0.005}

    def verdicts():
        return study.measures().query(f"measure == {measure!r}")[["verdict", "reason"]].values.tolist()

    study.annotate("P1", task, tier=tier, intervals=marks[:-1] if tier == "syllable" else marks)
    assert verdicts() == [["ok", ""]]
    study.exclude(subject="P1", task=task, **span, reason="door")
    del marks[gone]
    study.annotate("P1", task, tier=tier, intervals=marks)
    assert {verdict for verdict, _ in verdicts()} == {"ok"}
    study.exclude(subject="P1", task=task, undo=True)
    ((verdict, reason),) = verdicts()
    assert verdict == "doubtful"
    assert float(re.search(r"pass over \d+ syllables, first at (\S+) s", reason)[1]) == pytest.approx(
        span["start"], abs=0.4
    )


def test_corrections_are_obeyed_under_any_file_name_and_can_be_undone(cli, study, out):
    def count():
        return study.measures().query("measure == 'syllable_count'").value.item()

    grid = out / "P1_1_pataka_1.TextGrid"
    for kept in (12, 9):
        correct(grid, syllable=read_textgrid(grid)["syllable"][:kept], **{"my notes": None})
        assert statuses(study, grid, dry_run=True) == ["updated"] and count() != kept
        assert "1 updated, 1 unchanged" in cli("ingest", "textgrids", out).stdout
        assert count() == kept
    assert list(study.annotations("P1", "pataka").tiers) == ["syllable"]
    (out / "P1_1_pataka_1.wav").unlink()
    assert statuses(study, grid.rename(out / "checked.textgrid")) == ["unchanged"]
    study.undo("P1", "pataka")
    assert count() == 12


def test_a_correction_does_not_silently_overrule_a_later_edit_or_a_rival(study, out, caplog):
    grid = out / "P1_1_vowel_1.TextGrid"
    correct(grid, excluded=(Interval(3.6, 3.9, "chair"),))
    study.exclude(**VOWEL, start=0, end=0.2, reason="door")
    assert "also edited" in study.ingest_textgrids(grid).refused[0]
    assert statuses(study, grid, replace=True) == ["updated"]
    assert [one.reason for one in study.exclusions().exclusions] == ["chair"]
    shutil.copy(grid, out / "copy.TextGrid")
    correct(grid, excluded=())
    assert statuses(study, grid) == ["unchanged"] and "read back since is kept" in caplog.text
    correct(grid, excluded=(Interval(3.7, 3.9, "chair"),))
    assert statuses(study, out).count("refused") == 2


def test_a_textgrid_of_something_else_is_refused(study, out):
    write_textgrid(out / "other.TextGrid", {"trial": (Interval(0, 1, "a"),)}, 1.0)
    correct(out / "P1_1_pataka_1.TextGrid", trial=(Interval(0, 99, "1"),))
    study.remove(**VOWEL)
    reasons = study.ingest_textgrids(out).refused
    assert [
        word in reason
        for word, reason in zip(("to 99 s", "not in this study", "did not write"), reasons, strict=True)
    ] == [True] * 3
