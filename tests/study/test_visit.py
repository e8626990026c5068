"""One visit with no study, its AVQI, and reference ranges from controls."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import spearmanr

from speechmotor import Study
from speechmotor.features.definitions import DEFINITIONS
from speechmotor.features.measures.meanings import MEANINGS
from speechmotor.features.measures.published import LINES, lines_for
from speechmotor.features.sets import VERSIONS
from speechmotor.features.vowel.avqi import avqi
from speechmotor.modeling.comparison import reference_of
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.labels import SessionKey
from speechmotor.schemas.results.measures import VoiceSample
from speechmotor.simulate.voice import Room, Voice, ddk, speech, vowel
from speechmotor.study.models.ranges import one_group

RATE_HZ = 24000
TEXT = "The morning train was late again, so we sat by the river."
VISIT = {"pattern": "{task}.*", "subject": "P1"}
measure = Study(jobs=1).measure


def write(path, sound):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound.signal, sound.rate_hz, "PCM_16")


def write_visit(folder, hnr_db=25):
    voice, room = (
        Voice(jitter_percent=0.5, shimmer_percent=3, hnr_db=hnr_db),
        Room(rate_hz=RATE_HZ, lead_s=0.4, trail_s=0.4, snr_db=42),
    )
    write(folder / "vowel_a.wav", vowel(voice, room, duration_s=3))
    write(folder / "reading.wav", speech(voice, room, text=TEXT, syllables_per_s=3))
    return folder


def values(result):
    return {(one.task, one.measure): one for one in result.sessions[0].summaries}


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    folder = write_visit(tmp_path_factory.mktemp("visit"))
    for quality in "iu":
        write(folder / f"vowel_{quality}.wav", vowel(duration_s=1.2, quality=quality))
    write(folder / "pataka.wav", ddk(syllables_per_s=5.5))
    return folder


@pytest.fixture(scope="module")
def controls(tmp_path_factory):
    """24 controls whose pitch depends on sex, and 8 patients whose pitch is far higher."""
    folder, rng = tmp_path_factory.mktemp("controls"), np.random.default_rng(0)
    rows = []
    for number in range(32):
        sex, group = "MF"[number % 2], "control" if number < 24 else "patient"
        f0_hz = (110 if sex == "M" else 200) + rng.normal(0, 8) + 130 * (group == "patient")
        voice = Voice(f0_hz=f0_hz, jitter_percent=0.5, shimmer_percent=3, hnr_db=25)
        write(folder / f"files/qux{number}/vowel_a.wav", vowel(voice, duration_s=1.2, seed=number))
        rows.append({"subject": f"qux{number}", "group": group, "age": 45 + number % 24, "sex": sex})
    study = Study(folder / "study", jobs=1)
    study.ingest_audio(folder / "files", pattern="{subject}/{task}.*", device="Booth")
    pd.DataFrame(rows).assign(grade=rng.normal(size=32)).to_csv(folder / "scores.csv", index=False)
    study.ingest_scores(folder / "scores.csv")
    study.reference(where="group == control", out=folder / "reference.json")
    return study, folder


def test_a_folder_gives_what_a_study_gives(visit, study):
    loose = values(measure(visit, **VISIT))
    study.ingest_audio(visit, **VISIT)
    stored = study.measures(wide=True).iloc[0]
    assert loose["pataka", "ddk_rate"].value == approx(5.5, rel=0.02)
    assert loose["voice", "avqi"].value is not None and loose["vowels", "vowel_space_area"].value > 0
    for (task, name), one in loose.items():
        assert (
            pd.isna(stored[f"{task}.{name}"]) if one.value is None else stored[f"{task}.{name}"] == one.value
        )
    assert "avqi" in set(study.measures(share=True).query("task == 'voice'").measure)


def test_only_what_is_named_as_one_session_is_pooled(tmp_path, wav, cli):
    files = [wav("ann/vowel.wav", 0), wav("bob/vowel.wav", 10)]  # at 110 and 180 Hz
    apart = measure(files, pattern="{task}.*")
    assert [len(one.takes) for one in apart.sessions] == [1, 1]
    together = measure(files, task="vowel", subject="ann")
    assert values(together)["vowel", "f0_median"].value == approx(145, abs=1)
    assert "one visit" in cli("measure", *files, "--task", "vowel", "--report", "a.html", code=2).stderr
    assert "one person" in cli("measure", *files, "--task", "vowel", "--age", "60", code=2).stderr
    assert not (tmp_path / "a.html").exists()
    rows = json.loads(cli("measure", *files, "--task", "vowel", "--json").stdout)
    assert {row["file"] for row in rows} == set(map(str, files))
    named = json.loads(cli("measure", *files, "--task", "vowel", "--subject", "ann", "--json").stdout)
    assert [{name: row[name] for name in rows[0]} for row in named if row["file"]] == rows
    assert {tuple(row) for row in named} == {tuple(named[-1])} and named[-1]["file"] is None


def test_one_text_is_not_counted_for_two_tasks(wav):
    with pytest.raises(UsageError, match="one task"):
        measure([wav("v/reading.wav"), wav("v/monologue.wav", 1)], text="98", **VISIT)


def test_the_page_names_what_it_lacks_and_keeps_text_as_text(visit, tmp_path, cli):
    folder = shutil.copytree(visit, tmp_path / "v")
    (folder / "vowel_e.wav").write_text("no sound")
    naming = ["--pattern", "{task}.*", "--subject", "<b>Ann", "--age", "67", "--sex", "female"]
    assert "avqi" in cli("measure", folder, *naming, "--report", "page.html", code=1).stdout
    page = (tmp_path / "page.html").read_text("utf-8")
    assert re.findall("<h2>(.*)</h2>", page)[:5] == [
        "Breathing",
        "Voice",
        "Articulation",
        "Rate",
        "Intelligibility",
    ]
    assert "&lt;b&gt;Ann" in page and "vowel_e.wav" in page and "Murton" in page and "--listen" in page


def test_meanings_and_published_lines_are_of_real_measures_and_fitting_tasks():
    assert {*MEANINGS, *(line.measure for line in LINES)} <= set(DEFINITIONS)

    def sources(*fit):
        return {line.measure for line in lines_for(*fit)} - {"avqi"}

    assert sources("vowel_a", "vowel", 70) == {"cpps"} and not sources("vowel_i", "vowel", 70)
    assert sources("mpt", "vowel", 70) == {"cpps", "phonation_time"} > sources("mpt", "vowel", 30)
    assert sources("rainbow", "reading", 50) - sources("bamboo", "reading", 50) == {"cpps"}
    assert not list(lines_for("rainbow", "reading", 9))


@given(st.floats(2, 20), st.floats(0, 25), st.floats(1, 15), st.floats(-40, 0), st.floats(0.5, 60))
def test_avqi_is_the_published_formula(cpps, hnr, shimmer, slope, seconds):
    bands = (1.0,) * 5 + (10 ** (slope / 10),) * 45
    sample = VoiceSample((1,), 3, 12000, cpps, 120, hnr, shimmer, shimmer / 11, bands, (1.0,) * 50)
    terms = 4.152 - 0.177 * cpps - 0.006 * hnr - 0.037 * shimmer + 0.941 * shimmer / 11 + 0.01 * slope
    assert avqi([sample], [replace(sample, seconds=seconds)]) == approx(2.8902 * terms, abs=1e-6)
    # Long speech, or many recordings, must not drown the other part.
    clear = replace(sample, cpps_db=cpps + 3, seconds=6)
    assert avqi([sample] * 3, [clear] * 9) == approx(2.8902 * (terms - 0.177 * 2), abs=1e-6)


def test_avqi_rises_with_noise_and_needs_10_khz(visit, tmp_path):
    clear = values(measure([visit / "vowel_a.wav", visit / "reading.wav"], **VISIT))["voice", "avqi"]
    folder = write_visit(tmp_path, hnr_db=8)
    assert values(measure(folder, **VISIT))["voice", "avqi"].value > clear.value + 2
    samples, _ = soundfile.read(folder / "reading.wav")
    soundfile.write(folder / "reading.wav", soxr.resample(samples, RATE_HZ, 16000), 16000)
    narrow = values(measure(folder, **VISIT))["voice", "avqi"]
    assert (narrow.value, narrow.reason.code) == (None, "avqi_band")
    soundfile.write(folder / "reading.wav", np.zeros(RATE_HZ), RATE_HZ)
    assert values(measure(folder, **VISIT))["voice", "avqi"].reason.code == "silent"
    assert ("voice", "avqi") not in values(measure([visit / "vowel_i.wav", visit / "reading.wav"], **VISIT))


def test_avqi_follows_clinicians_grades(data):
    folder = data / "corpora" / "pvqd"
    grades = pd.read_csv(folder / "scores.csv", index_col="subject").grbas_g.sort_values(kind="stable")[::7]
    files = pd.read_csv(folder / "manifest.csv").query("subject in @grades.index")
    found = measure(manifest=files.assign(file=[str(folder / file) for file in files.file]))
    table = found.to_frame("sessions").query("measure == 'avqi'").dropna(subset="value")
    assert len(table) >= 7 and spearmanr(table.value, grades[table.subject])[0] > 0.6


def placed(folder, reference, **person):
    found = measure(folder / "files/qux1/vowel_a.wav", task="a", reference=reference, **person)
    return values(found)["a", "f0_median"].norm


def test_ranges_come_from_the_controls_of_that_sex(controls):
    _, folder = controls
    reference = folder / "reference.json"
    woman, man = (placed(folder, reference, age=55, sex=sex) for sex in "FM")
    assert (woman.position, man.position) == ("within", "above")
    assert 170 < woman.low < 195 and 205 < woman.high < 235 and man.median == approx(110, abs=6)
    assert placed(folder, reference, sex="F").notes[0].code == "age_needed"
    assert placed(folder, reference, age=90, sex="F").low is None
    assert "qux" not in reference.read_text()


@pytest.mark.parametrize(("device", "is_placed"), [(None, True), ("booth", True), ("a phone", False)])
def test_what_the_microphone_moves_is_not_placed_among_another_devices_controls(controls, device, is_placed):
    _, folder = controls
    person = {"reference": folder / "reference.json", "age": 55, "sex": "F", "device": device}
    found = values(measure(folder / "files/qux1/vowel_a.wav", task="a", **person))
    assert found["a", "f0_median"].norm.position == "within"
    assert bool(found["a", "h1_h2"].norm.position) == is_placed


def test_a_corrected_measure_is_not_compared(controls, monkeypatch):
    _, folder = controls
    monkeypatch.setitem(VERSIONS, "clinical/pitch", 99)
    found = placed(folder, folder / "reference.json", age=55, sex="F")
    assert (found.low, found.notes[0].code) == (None, "range_outdated")


def test_an_edited_or_foreign_file_is_refused_and_a_resaved_one_is_not(controls, tmp_path):
    _, folder = controls
    text, path = (folder / "reference.json").read_text(), tmp_path / "r.json"
    path.write_text(json.dumps(json.loads(text), indent=8), encoding="utf-8-sig", newline="\r\n")
    assert placed(folder, path, age=55, sex="F").position == "within"
    for content, finding in {
        text.replace('"controls": 24', '"controls": 240').encode(): "has been edited",
        text[:500].encode(): "is damaged",
        b'{"ranges": []}': "is no reference file",
        b"[1]": "is no reference file",
        b"\x89HDF\xff": "is no reference file",
    }.items():
        path.write_bytes(content)
        with pytest.raises(InputError, match=finding):
            placed(folder, path)


def test_too_few_controls_are_refused(controls, tmp_path):
    with pytest.raises(InputError, match="needs 20"):
        controls[0].reference(where="group == patient", out=tmp_path / "r.json")
    assert not (tmp_path / "r.json").exists()


def test_predict_and_report_show_the_controls_alone(controls, tmp_path):
    study, folder = controls
    study.train("grade", out=tmp_path / "m.h5", folds=2)
    # So short a vowel lacks some features. That makes none of the cohort's own sessions foreign.
    assert all(one.prediction is not None for one in study.predict(tmp_path / "m.h5").predictions)
    for reference, among, top_hz in ((None, "controls", 225), (folder / "reference.json", "reference", 140)):
        (made,) = study.predict(tmp_path / "m.h5", subject="qux30", reference=reference).predictions
        (pitch,) = (one for one in made.measures if one.measure == "f0_median")
        assert pitch.among == among and pitch.cohort_high < top_hz < pitch.value and pitch.position == "above"
    noisy = vowel(Voice(f0_hz=120, hnr_db=25), Room(snr_db=17), duration_s=1.2)
    write(tmp_path / "noisy.wav", noisy)
    (made,) = study.predict(tmp_path / "m.h5", tmp_path / "noisy.wav", task="vowel_a").predictions
    (hnr,) = (one for one in made.measures if one.measure == "hnr")
    assert hnr.value < hnr.cohort_low and hnr.position is None  # the room, and not the voice
    page = study.report(tmp_path / "p.html", subject="qux30", reference=folder / "reference.json")
    assert "Healthy controls" in page.read_text("utf-8") and ">above<" in page.read_text("utf-8")


def test_a_models_range_is_of_one_group():
    keys = [SessionKey(f"P{number}", "1") for number in range(30)]
    few = dict(zip(keys, [0.0] * 5 + [1.0] * 25, strict=True))
    arms = {key: "treated" if value else "control" for key, value in few.items()}
    assert one_group(keys, {"is_patient": few}) == ("patients", keys[5:])
    assert one_group(keys, {"is_control": few}) == ("controls", keys[5:])
    assert one_group(keys, {"arm": arms, "updrs": few}) == ("cohort", keys)
    assert one_group([SessionKey("HC01", "1"), *keys], {}) == ("patients", keys)


@pytest.mark.parametrize("sessions", [20, 40])
def test_a_models_range_holds_nine_new_values_in_ten(sessions):
    rng = np.random.default_rng(0)
    cohort = [
        {("vowel", str(n), ""): value for n, value in enumerate(rng.random(500))} for _ in range(sessions)
    ]
    widths = [high - low for low, _, high in reference_of(cohort)["vowel"].values()]
    assert np.mean(widths) == pytest.approx(0.9, abs=0.01)
    assert reference_of(cohort[:5]) == {"vowel": {}}


def test_a_trimmed_vowel_that_is_noisier_than_the_cohorts_gives_a_doubtful_prediction(controls, tmp_path):
    study, folder = controls
    study.train("grade", out=tmp_path / "m.h5", folds=2)
    signal, rate_hz = soundfile.read(folder / "files/qux1/vowel_a.wav")
    for snr_db, is_named in ((60, False), (14, True)):
        noise = np.random.default_rng(0).normal(0, signal.std() * 10 ** (-snr_db / 20), len(signal))
        soundfile.write(tmp_path / "take.wav", signal + noise, rate_hz)
        (made,) = study.predict(tmp_path / "m.h5", tmp_path / "take.wav", task="vowel_a").predictions
        assert ("its noise may be the room's" in " ".join(made.notes)) == is_named
    assert made.verdict != "ok"
