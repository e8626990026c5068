"""Files as people name them give the results of tidy ones."""

import json
from dataclasses import replace

import pandas as pd
import pytest
import soundfile

from speechmotor.report.signals import write_textgrid
from speechmotor.schemas.catalog import duplicates
from speechmotor.schemas.labels import Label
from speechmotor.schemas.levels import one_spelling_each
from speechmotor.schemas.names import names_of_task, one_name_each
from speechmotor.schemas.recording import Interval
from speechmotor.simulate.voice import Voice, vowel

ONE_VISIT = ("--pattern", "{task}.*", "--subject", "P1")


def named(*sessions):
    labels = [Label(subject=f"P{at}", task=task) for at, tasks in enumerate(sessions) for task in tasks]
    return one_name_each(labels)


def test_spellings_of_one_task_get_its_commonest_name():
    names = named(["Sustained vowel"], ["Vowel", "Vowel (2)"], ["vowel"], ["Vowel 1"], ["vowel_final"])
    assert set(names.values()) == {"Vowel"}


@pytest.mark.parametrize(
    "sessions",
    [
        (["vowel_a"], ["vowel_i"]),
        (["reading1"], ["reading2"]),
        (["rainbow"], ["grandfather"]),
        (["task1"], ["task"]),
        (["vowel", "vowel_final"], ["vowel"], ["vowel_final"]),
        (["vowel", "sustained vowel"],),
    ],
)
def test_tasks_that_may_differ_stay_apart(sessions):
    assert all(name == task for name, task in named(*sessions).items())


def test_a_task_is_picked_in_all_its_spellings():
    tasks = ["vowel_a", "Vowel A", "vowel-a (1)", "vowel_i", "mpt", "mpt final"]
    labels = [Label(subject=f"P{min(at, 4)}", task=task) for at, task in enumerate(tasks)]
    assert names_of_task("VOWEL_A", labels) == names_of_task("vowel a 1", labels) == set(tasks[:3])
    assert (names_of_task("mpt", labels), names_of_task("vowel_u", labels)) == ({"mpt"}, set())


def test_groups_compares_everyone_however_their_files_are_called(cli, wav, tmp_path):
    for seed, name in enumerate(["vowel", "Vowel 1", "vowel (2)", "Sustained vowel", "vowel"] * 2):
        wav(f"in/P{seed}/{name}.wav", seed)
    assert "{subject}/{task}.*" in cli("ingest", "audio", "in", code=2).stderr
    cli("ingest", "audio", "in", "--pattern", "{subject}/{task}.*")
    rows = "".join(f"{['P', 'p-', 'P '][seed % 3]}{seed},{'ab'[seed // 5]}\n" for seed in range(10))
    (tmp_path / "s.csv").write_text(f"subject,group\n{rows}")
    assert "p-1 to P1" in cli("ingest", "scores", "s.csv").stderr
    result = cli("groups", "--by", "group", "--measure", "f0_median", "--json")
    (row,) = json.loads(result.stdout)
    assert (row["task"], row["difference"]) == ("vowel", pytest.approx(35, abs=0.5))
    assert "Taken as the task `vowel`" in result.stderr


def test_a_mistyped_group_is_named_as_the_reason_for_a_missing_estimate(cli, tmp_path):
    rows = "".join(f"P{n},{'mild' if n < 6 else 'severe'},{n * n % 7}\n" for n in range(12))
    (tmp_path / "t.csv").write_text(f"subject,group,cpps\n{rows}P12,mlid,3\n")
    printed = cli("groups", "--table", "t.csv", "--by", "group").stdout
    assert "No estimate for mlid less mild" in printed and "for severe less mild" not in printed


def test_segments_reports_and_references_know_a_task_in_all_its_spellings(cli, wav, tmp_path):
    spellings = ["vowel_a", "Vowel A", "vowel-a (1)"]
    for seed in range(21):
        wav(f"in/P{seed}/{spellings[seed % 3]}.wav", seed, seconds=1)
    wav("in/P1/vowel_i.wav", 21, seconds=1)
    cli("ingest", "audio", "in", "--pattern", "{subject}/{task}.*")
    cli("report", "--subject", "P1", "--task", "vowel_a", "--out", "p.html")
    page = (tmp_path / "p.html").read_text()
    assert "Vowel A" in page and "vowel_i" not in page
    for seed, name in enumerate(spellings):
        grid = {"parts": (Interval(0.3, 0.8, "a"),)}
        write_textgrid(wav(f"cut/P{seed}/{name}.wav", seed, seconds=1).with_suffix(".TextGrid"), grid, 1)
    cli("ingest", "audio", "cut", "--pattern", "{subject}/{task}.*")
    rows = json.loads(cli("segments", "--tier", "parts", "--task", "vowel_a", "--json").stdout)
    assert {row["subject"] for row in rows} == {"P0", "P1", "P2"}
    cli("reference", "--where", "subject != P0", "--adjust", "none", "--out", "r.json")
    wav("new/Sustained vowel A final.wav", 30, seconds=1)
    (pitch,) = pooled(cli, "new", "--reference", "r.json")
    assert pitch["position"] == "within"


def pooled(cli, folder, *options):
    rows = json.loads(cli("measure", folder, *ONE_VISIT, "--json", *options).stdout)
    return [row for row in rows if row["measure"] == "f0_median" and not row["file"]]


@pytest.mark.parametrize("copy", ["vowel copy", "vowel - Copy (2)", "Copy of vowel"])
def test_a_copy_of_a_take_counts_once(cli, wav, copy):
    for name, seed in {"vowel": 0, copy: 0, "vowel (2)": 10}.items():  # 110 Hz twice, and 180 Hz
        wav(f"in/{name}.wav", seed)
    assert [row["value"] for row in pooled(cli, "in")] == [pytest.approx(145, abs=0.5)]
    assert "count as one" in cli("measure", "in", "--pattern", "{task}.*").stdout
    assert "count as one" in cli("ingest", "audio", "in", *ONE_VISIT).stderr
    cli("export", "measures", "--out", "m")
    table = pd.read_csv("m/measures.csv").query("measure == 'f0_median'")
    assert sorted(table.value) == pytest.approx([110, 180], abs=0.5)
    cli("report", "--subject", "P1", "--out", "p.html")


@pytest.mark.parametrize("in_one_go", [True, False])
@pytest.mark.parametrize(("suffix", "kept"), [("mp3", slice(None)), ("wav", slice(8000, None))])
def test_a_recoded_or_cut_copy_counts_once(cli, tmp_path, suffix, kept, in_one_go):
    (tmp_path / "in").mkdir()
    voices = (Voice(f0_hz=f0_hz, jitter_percent=1, shimmer_percent=4) for f0_hz in (110, 180))
    low, high = (vowel(voice, duration_s=3, seed=110) for voice in voices)
    soundfile.write("in/vowel.wav", low.signal, low.rate_hz)
    soundfile.write("in/vowel (2).wav", high.signal, high.rate_hz)
    if not in_one_go:
        cli("ingest", "audio", "in", *ONE_VISIT)
    soundfile.write(f"in/vowel (3).{suffix}", low.signal[kept], low.rate_hz)
    assert [row["value"] for row in pooled(cli, "in")] == [pytest.approx(145, abs=0.5)]  # not 110 or 133
    cli("ingest", "audio", "in", *ONE_VISIT)
    assert "count as one" in cli("export", "measures", "--out", "m").stderr
    table = pd.read_csv("m/measures.csv").query("measure == 'f0_median'")
    assert sorted(table.value) == pytest.approx([110, 180], abs=0.5)
    assert not table.task.str.contains("3").any()


def test_ingest_says_that_one_sound_with_two_annotations_counts_twice(cli, wav):
    path = wav("a.wav")
    for run, span in enumerate([Interval(0.0, 0.3, "a"), Interval(0.3, 0.55, "a")], 1):
        write_textgrid(path.with_suffix(".TextGrid"), {"trial": (span,)}, soundfile.info(path).duration)
        said = cli("ingest", "audio", path, "--subject", "P1", "--task", "vowel", "--run", str(run)).stderr
    assert "counts twice" in said


def test_one_sound_counts_for_each_task_and_each_annotation(study, wav):
    for task, run in [("vowel", "1"), ("vowel", "2"), ("vowel", "3"), ("mpt", "1")]:
        study.ingest_audio(wav("a.wav"), subject="P1", task=task, run=run)
    mpt, one, two, three = sorted(study._entries(None, None), key=lambda entry: entry.label.key)
    assert duplicates([mpt, one, two, three], []) == {two.label.key: one, three.label.key: one}
    two, three = replace(two, annotations_sha256="a"), replace(three, annotations_sha256="b")
    assert duplicates([mpt, one, two, three], []) == {one.label.key: two}


def test_a_model_that_pools_vowels_keeps_their_ranges_apart(cli, tmp_path):
    def write(name, quality, seed):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        made = vowel(Voice(f0_hz=100 + 4 * seed), duration_s=1, quality=quality, seed=seed)
        soundfile.write(tmp_path / name, made.signal, made.rate_hz)

    for seed in range(16):  # each half of the cohort has one vowel, so the model pools them
        write(f"in/P{seed}/vowel_{'ai'[seed % 2]}.wav", "ai"[seed % 2], seed)
    (tmp_path / "s.csv").write_text("id,x\n" + "".join(f"P{seed},{seed}\n" for seed in range(16)))
    cli("ingest", "audio", "in", "--pattern", "{subject}/{task}.*")
    cli("ingest", "scores", "s.csv")
    cli("train", "--target", "x", "--out", "m.h5")
    for name in ("Vowel A", "Vowel I", "Vowel I copy"):
        write(f"new/{name}.wav", name[6].lower(), 17)
    result = cli("predict", "new", "--model", "m.h5", *ONE_VISIT, "--json")
    assert "count as one" in result.stderr
    (found,) = json.loads(result.stdout)
    f2 = {one["task"]: one for one in found["measures"] if one["measure"] == "f2"}
    assert set(f2) == {"vowel_a", "vowel_i"}
    assert max(f2["vowel_a"]["value"], f2["vowel_a"]["cohort_high"]) < 1500
    assert min(f2["vowel_i"]["value"], f2["vowel_i"]["cohort_low"]) > 1900


@pytest.mark.parametrize(
    ("column", "times"),
    [
        ("Week", ["Week 0", "Week 13", "Week 26"]),
        ("Week", ["Baseline", "13", "26"]),
        ("Visit", ["Baseline", "wk13", "26 weeks"]),
        ("Day", ["Day -91", "Day 0", "day_91"]),
    ],
)
def test_times_in_words_give_the_slope_of_their_days(cli, tmp_path, column, times):
    def slope(header, cells, code=0):
        rows = (
            f"P{n},{at},{n - k * (1 + n % 3) + n * k % 2}\n" for n in range(8) for k, at in enumerate(cells)
        )
        (tmp_path / "t.csv").write_text(f"subject,{header},cpps\n{''.join(rows)}")
        result = cli("slopes", "--table", "t.csv", "--json", code=code)
        return result.stderr if code else json.loads(result.stdout)[0]["per_month"]

    assert slope(column, times) == pytest.approx(slope("days", [0, 91, 182]))
    assert "'Final' does not say when" in slope("Week", [*times[:2], "Final"], code=1)


def test_joined_levels_are_named(caplog):
    assert one_spelling_each("site", ["St Mary", "St. Mary", "A+", "A-"]) == [
        "St Mary",
        "St Mary",
        "A+",
        "A-",
    ]
    assert "`St. Mary` as `St Mary`" in caplog.text
