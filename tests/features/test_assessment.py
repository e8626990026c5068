"""The clinical measures of sound against known truth, and their verdicts."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter, sosfilt

import speechmotor
from benchmarks import plain_speech
from speechmotor.features.analysis import Analysis
from speechmotor.features.clinical import extract
from speechmotor.features.definitions import DEFINITIONS
from speechmotor.features.detection.segments import segments
from speechmotor.features.detection.tiers import syllables_of, word_count
from speechmotor.features.dictionary import dictionary, methods_paragraph, methods_references, page
from speechmotor.features.measures import assess
from speechmotor.features.measures.contours import contours
from speechmotor.features.measures.literature import REFERENCES
from speechmotor.features.measures.session import session_measures
from speechmotor.schemas.labels import Label
from speechmotor.schemas.names import meaning_of
from speechmotor.schemas.recording import Interval, Recording
from speechmotor.schemas.results.measures import Assessment, Measure
from speechmotor.schemas.signals import Audio, AudioInfo
from speechmotor.simulate.voice import PASSAGE, Room, Voice, ddk, speech, vowel

pytestmark = pytest.mark.filterwarnings("error")

ROOM = Room(lead_s=0.5, trail_s=0.5, snr_db=45)
VOICE = Voice(
    jitter_percent=0.6, shimmer_percent=3, hnr_db=22, frequency_tremor_percent=2, amplitude_tremor_percent=8
)
TASKS = {"vowel": vowel, "pataka": partial(ddk, irregularity_percent=10), "reading": speech}
SHORT_TEXT = "the sun is shining on us, and the wind is blowing hard"


def analysed(signal, task, *, text=None, rate_hz=16_000, annotations=None, **info):
    audio = Audio(np.asarray(signal, np.float32), rate_hz, AudioInfo(**info))
    return Analysis(Recording(Label("s", task, text=text), audio, annotations=annotations))


def measured(*args, **options):
    return {measure.measure: measure for measure in assess(analysed(*args, **options)).measures}


def values(*args, **options):
    return {name: measure.value for name, measure in measured(*args, **options).items()}


@pytest.mark.parametrize("task", TASKS)
def test_a_good_recording_gives_every_measure_of_its_task(task):
    found = measured(TASKS[task](VOICE, ROOM).signal, task, text=PASSAGE)
    kind = task.replace("pataka", "ddk")
    assert list(found) == [name for name, d in DEFINITIONS.items() if d.source == "audio" and kind in d.kinds]
    assert {name: each.reason for name, each in found.items() if each.verdict != "ok"} == {}


def test_ddk_measures():
    said = ddk(room=ROOM, pattern="ta", count=21, irregularity_percent=8, fade_db=8, vot_s=0.04)
    found = values(said.signal, "ta")
    assert found["ddk_interval_cv"] == pytest.approx(said.interval_cv_percent, abs=0.6)
    assert found["ddk_intensity_decay"] == pytest.approx(8 / 4, abs=0.2)
    assert found["voice_onset_time"] == pytest.approx(40, abs=8)
    hastening = ddk(room=ROOM, pattern="ta", count=21, acceleration_percent=20)
    assert values(hastening.signal, "ta")["ddk_acceleration"] == pytest.approx(20 / 1.1 / 4, abs=0.5)


def test_pataka_is_regular_when_its_triplets_are():
    starts_s = 0.5 + np.cumsum([0, *[0.12, 0.2, 0.28] * 5])[:-1]
    marked = {"syllable": tuple(Interval(start_s, start_s + 0.1, "x") for start_s in starts_s)}
    signal = ddk(room=ROOM).signal
    assert values(signal, "pataka", annotations=marked)["ddk_interval_cv"] == pytest.approx(0, abs=1e-6)
    assert values(signal, "pa", annotations=marked)["ddk_interval_cv"] > 30


@pytest.mark.parametrize(("lost", "verdict"), [(slice(0), "ok"), (slice(1, -1, 4), "doubtful")])
def test_an_irregular_train_is_trusted_and_one_that_lost_syllables_is_not(lost, verdict):
    made = ddk(room=ROOM, pattern="pa", count=24, syllables_per_s=6, irregularity_percent=20)
    signal = made.signal.copy()
    for start_s, end_s in [*pairwise(made.burst_times_s)][lost]:
        signal[round(start_s * made.rate_hz) : round(end_s * made.rate_hz)] *= 0.01
    assert measured(signal, "ddk")["ddk_rate"].verdict == verdict


@pytest.mark.parametrize(("f0_hz", "verdict"), [(120, "ok"), (250, "ok"), (380, "doubtful")])
def test_formants_are_doubted_between_sparse_harmonics(f0_hz, verdict):
    assert measured(vowel(Voice(f0_hz=f0_hz), ROOM).signal, "vowel")["f1"].verdict == verdict


def test_a_high_voice_keeps_an_f2_that_lies_among_its_upper_harmonics():
    made = vowel(Voice(f0_hz=300, formant_scale=1.17), ROOM, quality="i")
    found = measured(made.signal, "vowel")
    assert (found["f1"].verdict, found["f2"].verdict) == ("doubtful", "ok")
    assert found["f2"].value == pytest.approx(made.formants_hz[1], rel=0.05)


@pytest.mark.parametrize(("f1_hz", "verdict"), [(440, "doubtful"), (560, "ok")])
def test_an_f1_on_the_second_harmonic_of_a_high_voice_is_doubted(f1_hz, verdict):
    made = vowel(Voice(f0_hz=220), ROOM, quality=(f1_hz, 1900, 2800))
    assert measured(made.signal, "vowel")["f1"].verdict == verdict


def test_an_f2_in_flat_noise_is_doubted(data):
    rows = speechmotor.measure(data / "corpora/minsk_als/HC/061_i.flac", task="vowel_i").to_frame()
    assert "no clear peak" in rows.set_index("measure").reason["f2"]


@pytest.mark.parametrize(
    ("name", "verdict"), [("HC/002", "doubtful"), ("ALS/084", "doubtful"), ("HC/024", "ok")]
)
def test_a_harmonic_is_not_trusted_as_f2_of_an_i(data, name, verdict):
    rows = speechmotor.measure(data / f"corpora/minsk_als/{name}_i.flac", task="vowel_i").to_frame()
    (f2,) = rows.query("measure == 'f2'").itertuples()
    assert (f2.verdict, f2.value > 1800) == (verdict, verdict == "ok")


def test_shallow_closures_make_a_count_doubtful():
    signal, _ = plain_speech.train(5, closure_db=-5, burst_db=-30)
    assert "closures" in measured(signal, "ddk")["syllable_count"].reason


def test_rates_and_pauses():
    said = speech(room=ROOM, syllables_per_s=4, pause_s=[0.5, 0.9])
    found = values(said.signal, "reading", text=PASSAGE)
    assert found["speaking_rate"] == pytest.approx(said.words_per_minute, rel=0.01)
    assert found["pause_count"] == len(said.pauses_s)
    assert found["pause_mean"] == pytest.approx(np.diff(said.pauses_s).mean(), abs=0.04)
    assert found["speech_duration"] == pytest.approx(said.end_s - said.start_s, abs=0.05)
    assert found["articulation_rate"] == pytest.approx(4, rel=0.05)
    assert found["syllable_rate"] == pytest.approx(len(said.syllables) / found["speech_duration"], rel=0.05)
    assert found["cpps_phrases"] > found["cpps"] + 1


def test_speaking_rate_needs_a_text_that_fits():
    signal = speech(room=ROOM, text=SHORT_TEXT).signal
    rate = {
        text: measured(signal, "reading", text=text)["speaking_rate"]
        for text in (None, "12", "300", SHORT_TEXT)
    }
    assert rate["12"] == rate[SHORT_TEXT]
    assert [rate[text].verdict for text in (None, "12", "300")] == ["withheld", "ok", "doubtful"]


@pytest.mark.parametrize(("read", "given", "verdict"), [(4, 4, "ok"), (2, 4, "doubtful"), (8, 4, "doubtful")])
def test_half_a_passage_or_two_readings_give_no_trusted_rate(read, given, verdict):
    said = speech(room=ROOM, text=" ".join([SHORT_TEXT] * read))
    rate = measured(said.signal, "reading", text=" ".join([SHORT_TEXT] * given))["speaking_rate"]
    assert rate.verdict == verdict


@pytest.mark.parametrize(
    ("text", "syllables"),
    [
        ("My mama makes lemon muffins.", 8),
        ("Einst stritten sich Nordwind und Sonne", 9),
        ("El viento norte y el sol porfiaban", 11),
        ("La bise et le soleil se disputaient", 10),
        ("Однажды северный ветер", 8),
    ],
)
def test_spelling_gives_the_syllables_closely(text, syllables):
    fewest, most = syllables_of(text)
    assert syllables - 1 <= fewest <= syllables <= most <= syllables + 1


@pytest.mark.parametrize(("start_s", "end_s", "verdict"), [(2, 2.5, "ok"), (2, 3.5, "doubtful")])
def test_excluded_words_give_no_trusted_rate(start_s, end_s, verdict):
    text = " ".join([SHORT_TEXT] * 3)
    tiers = {"excluded": (Interval(start_s, end_s, "the door"),)}
    found = measured(speech(room=ROOM, text=text).signal, "reading", text=text, annotations=tiers)
    assert found["speaking_rate"].verdict == verdict


def test_words_without_known_vowels_have_one_to_three_syllables():
    assert syllables_of("12 words") == (12, 36) and syllables_of("북풍과 태양이") == (2, 6)


def test_trials_that_share_out_the_text_are_timed_by_their_labels():
    said = speech(room=ROOM, text=SHORT_TEXT)
    marked = tuple(
        Interval(*span, part) for span, part in zip(said.phrases_s, SHORT_TEXT.split(","), strict=True)
    )
    measures = assess(
        analysed(said.signal, "reading", text=SHORT_TEXT, annotations={"trial": marked})
    ).measures
    rates = [each.value for each in measures if each.measure == "speaking_rate"]
    assert rates == pytest.approx(6 * 60 / np.diff(said.phrases_s).ravel(), rel=0.03)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("12", 12),
        (" 12.0 ", 12),
        ("98 words", 98),
        ("1 2 3", 3),
        ("Well - it's half-past two.", 4),
        ("...", 0),
    ],
)
def test_word_count(text, words):
    assert word_count(text) == words


def test_flat_and_centralised_speech_reads_so():
    lively = values(speech(room=ROOM, intonation_semitones=3, stress_db=4).signal, "reading")
    flat = values(
        speech(room=ROOM, intonation_semitones=0.5, stress_db=0.5, centralisation=0.6).signal, "reading"
    )
    for name in ("f0_sd", "f0_range", "stress_sd", "f1_range", "f2_range", "f2_slope"):
        assert flat[name] < 0.8 * lively[name], name


@pytest.mark.parametrize("rate_hz", [2.5, 6])
def test_envelope_modulation_of_a_modulated_tone(rate_hz):
    time_s = np.arange(6 * 16_000) / 16_000
    found = values(
        (1 + 0.5 * np.sin(2 * np.pi * rate_hz * time_s)) * np.sin(2 * np.pi * 500 * time_s) / 9, "reading"
    )
    assert found["modulation_frequency"] == pytest.approx(rate_hz, abs=0.1)
    assert found["modulation_depth"] == pytest.approx(50 / np.sqrt(2), rel=0.03)
    assert found["modulation_ratio"] * np.sign(4 - rate_hz) > 15
    assert found["intensity_sd"] == pytest.approx(
        np.std(20 * np.log10(1 + 0.5 * np.sin(time_s * 2 * np.pi))), rel=0.1
    )


@pytest.mark.parametrize("task", TASKS)
def test_gain_rate_and_padding_leave_the_measures_alone(task):
    signal = TASKS[task](VOICE, ROOM).signal
    plain = values(signal, task, text=PASSAGE)
    assert values(signal * 10**-1.5, task, text=PASSAGE) == pytest.approx(plain, rel=0.01, abs=1e-3)
    room = np.tile(signal[:4000], 4)
    for other in (
        values(soxr.resample(signal, 16_000, 48_000), task, text=PASSAGE, rate_hz=48_000),
        values(np.concatenate([room, signal, room]), task, text=PASSAGE),
    ):
        assert other == pytest.approx(plain, rel=0.05, abs=0.1)


def noises():
    white = np.random.default_rng(0).standard_normal(48_000) / 100
    hum = np.sin(2 * np.pi * 60 * np.arange(48_000) / 16_000) / 10
    burst = np.concatenate([white[:8000] / 100, white, white[-8000:] / 100])
    rumble = sosfilt(butter(4, 120, fs=16_000, output="sos"), white)
    return 0 * white, 0 * white + 0.1, white, lfilter([0.05], [1, -0.995], white), hum + white, burst, rumble


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "signal", noises(), ids=["zeros", "offset", "white", "brown", "hum", "burst", "rumble"]
)
def test_silence_and_noise_give_nothing(signal, task):
    assessment = assess(analysed(signal, task))
    assert assessment.quality.unusable
    assert {(each.value, each.verdict, each.reason) for each in assessment.measures} == {
        (None, "withheld", assessment.quality.unusable)
    }


def test_a_dead_microphones_offset_is_silence_at_any_rate():
    analysis = Analysis.of_signal(np.full(88_200, 0.2), 44_100, Label("", "vowel", kind="vowel"))
    assert assess(analysis).quality.unusable.code == "silent"


def test_a_whisper_and_a_mostly_silent_file_are_measured():
    whisper = np.random.default_rng(0).standard_normal(32_000)
    for centre_hz in (750, 1300, 2600):
        pole = np.exp(np.pi * (2j * centre_hz - 120) / 16_000)
        whisper = lfilter([1], np.poly([pole, pole.conjugate()]).real, whisper)
    found = values(whisper / whisper.std() / 20, "vowel")
    assert found["cpps"] < 8
    assert found["jitter_local"] is None
    faint = vowel(VOICE, Room(lead_s=20, trail_s=20, snr_db=35, level_dbfs=-70), duration_s=1.5)
    assert values(faint.signal, "vowel")["phonation_time"] == pytest.approx(1.5, abs=0.05)


def test_a_trimmed_vowel_has_no_phonation_time_and_no_snr():
    signal = vowel(VOICE, ROOM).signal
    for trimmed in (signal[10_000:-10_000], signal[10_000:], signal[:-10_000]):
        found = measured(trimmed, "vowel")
        assert "trimmed" in found["phonation_time"].reason
        assert (found["phonation_time"].value, found["f0_median"].verdict) == (None, "ok")
    assert assess(analysed(signal[10_000:-10_000], "vowel")).quality.snr_db is None
    assert (
        values(signal, "vowel", annotations={"trial": (Interval(1, 2, "middle"),)})["phonation_time"] is None
    )


@pytest.mark.parametrize(
    ("snr_db", "info", "expected"),
    [
        (28, {}, {"cpps": "doubtful", "pause_percent": "ok", "f0_median": "ok"}),
        (20, {}, {"cpps": "doubtful", "pause_percent": "doubtful", "f0_median": "ok"}),
        (7, {}, {"cpps": "withheld", "pause_percent": "doubtful", "f0_median": "doubtful"}),
        (45, {"clipped_share": 0.01}, {"shimmer_local": "doubtful", "pause_percent": "ok"}),
        (45, {"clipped_share": 0.2}, {"shimmer_local": "withheld", "cpps": "doubtful"}),
        (
            45,
            {"codec": "opus", "lossy": True, "bit_rate": 16_000},
            {"cpps": "doubtful", "pause_percent": "ok"},
        ),
        (45, {"codec": "aac", "lossy": True, "bit_rate": 128_000, "short_block_share": 0.0}, {"cpps": "ok"}),
        (45, {"bandwidth_hz": 3600}, {"cpps": "doubtful", "jitter_local": "doubtful", "f0_median": "ok"}),
    ],
)
def test_each_measure_gets_its_own_verdict(snr_db, info, expected):
    said = speech(VOICE, replace(ROOM, snr_db=snr_db), text=SHORT_TEXT)
    assessment = assess(analysed(said.signal, "reading", **info))
    assert {
        each.measure: each.verdict for each in assessment.measures if each.measure in expected
    } == expected
    assert assessment.quality.snr_db == pytest.approx(snr_db, abs=2)
    assert bool(assessment.quality.problems) == (set(expected.values()) != {"ok"})


@pytest.mark.parametrize(
    ("task", "make"), [("vowel", speech), ("vowel", ddk), ("reading", vowel), ("ddk", vowel)]
)
def test_a_recording_unlike_its_task_is_doubted(task, make):
    assessment = assess(analysed(make(VOICE, ROOM).signal, task))
    assert any("sounds like" in problem for problem in assessment.quality.problems)
    assert "ok" not in {each.verdict for each in assessment.measures}


@given(st.sampled_from([*TASKS, "x"]), st.integers(0, 30_000), st.integers(0, 12_000), st.booleans())
def test_any_scrap_gives_sound_verdicts_and_full_columns(task, start, length, marked):
    signal = plain_speech.train(5, count=6)[0][start : start + length]
    span = Interval(0, max(0.001, len(signal) / 32_000), "x")
    tiers = dict.fromkeys(("trial", "phrase", "syllable"), (span,)) if marked and len(signal) else None
    analysis = analysed(signal, task, annotations=tiers)
    for measure in assess(analysis).measures:
        assert (measure.value is None) == (measure.verdict == "withheld")
        assert bool(measure.reason) == (measure.verdict != "ok")
        assert measure.value is None or np.isfinite(measure.value)
    vector = extract(analysis)
    assert vector.columns is extract(analysed(signal[:0], "vowel")).columns
    assert len(vector.values) == len(vector.columns)
    assert len({len(contour) for contour in contours(analysis).values()}) == 1
    for tier in segments(analysis).values():
        assert np.all(np.diff(np.array([span[:2] for span in tier]).ravel()) >= 0)


def test_the_set_pools_trials():
    takes = [
        vowel(Voice(f0_hz=hz), ROOM, duration_s=seconds).signal for hz, seconds in ((100, 1.5), (140, 2.5))
    ]
    vector = extract(analysed(np.concatenate(takes), "vowel"))
    pooled = dict(zip(vector.columns.name, vector.values, strict=True))
    assert (pooled["f0_median"], pooled["phonation_time"]) == pytest.approx((120, 2.5), rel=0.02)
    assert np.isnan(pooled["ddk_rate"])


def test_contours():
    found = contours(analysed(vowel(Voice(f0_hz=150), replace(ROOM, level_dbfs=-20)).signal, "vowel"))
    assert list(found)[:2] == ["time", "f0_hz"]
    assert (found["time"][150], found["f0_hz"][150]) == pytest.approx((1.5, 150), rel=0.01)
    assert found["level_dbfs"][150] == pytest.approx(-20, abs=1)
    assert np.isnan(found["f0_hz"][10])
    assert (found["speech"][10], found["speech"][150]) == (0, 1)


def formants_of(f1_hz, f2_hz, verdict="ok"):
    return Assessment(
        tuple(Measure(1, *each, "Hz", verdict, "why") for each in (("f1", f1_hz), ("f2", f2_hz))), None
    )


def test_vowel_space():
    takes = [
        ("vowel_a", formants_of(800, 1300)),
        ("vowelI", formants_of(300, 2300)),
        ("u", formants_of(300, 900)),
    ]
    area, ratio = session_measures([*takes, ("reading_a", Assessment((), None))])
    assert (area.value, ratio.value) == pytest.approx((500 * 1400 / 2, (900 + 1300 + 600) / (2300 + 800)))
    assert area.verdict == "ok"
    assert session_measures(takes[:2]) == ()
    for u, verdict in (
        (formants_of(300, 900, "doubtful"), "doubtful"),
        (formants_of(300, 2500), "doubtful"),
        (formants_of(None, None, "withheld"), "withheld"),
    ):
        assert {each.verdict for each in session_measures([*takes[:2], ("vowel_u", u)])} == {verdict}
    names = ("Vowel A 2", "sustained_ee", "vowelu", "aah", "vowel", "vowel_e", "vowels_a_i")
    assert [meaning_of(name).vowel for name in names] == ["a", "i", "u", "a", None, "e", None]


def test_the_manual_is_up_to_date():
    """If this fails: python -m speechmotor.features.dictionary > docs/reference/measures.md"""
    assert (Path(__file__).parents[2] / "docs/reference/measures.md").read_text("utf-8") == page()
    assert [row["measure"] for row in dictionary()] == list(DEFINITIONS)
    assert f"numpy {np.__version__}" in methods_paragraph()


def test_every_measure_has_a_meaning_and_every_source_a_measure():
    """If this fails, add to speechmotor/features/measures/literature.py."""
    rows = dictionary()
    assert [row["measure"] for row in rows if not (row["meaning"] and row["source"])] == []
    assert [source for source in REFERENCES if not any(source in row["source"] for row in rows)] == []
    assert "prominence (Hillenbrand and Houde 1996)" in methods_paragraph()
    cited = [source for source in REFERENCES if source in methods_paragraph()]
    assert [reference.split(". ")[0] for reference in methods_references()] == cited


def test_the_dictionary_does_not_load_numba():
    code = "import sys, speechmotor.features.dictionary; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_most_severe_real_voices_get_cpps(data):
    folder = data / "corpora" / "pvqd"
    rows = [line.split(",") for line in (folder / "scores.csv").read_text().splitlines()[1:]]
    severe = [subject for subject, grade, *_ in rows if float(grade) > 2.7]
    assert len(severe) > 3
    for subject in severe:
        signal, rate_hz = soundfile.read(folder / "audio" / f"{subject}_vowel.flac", dtype="float32")
        assert values(signal, "vowel", rate_hz=rate_hz)["cpps"] is not None
