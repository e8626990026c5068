"""Creak and period doubling in connected speech."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import speechmotor
from benchmarks.accuracy.doubling import Doubling, phrase_ends, spells
from speechmotor import Study
from speechmotor.features.pitch.creak import high_breaks, modal_f0
from speechmotor.simulate.voice import Room, Voice, speech

RATE = 16_000
MELODY = ["f0_median", "f0_sd", "f0_range"]
TEXT = "We were away a year ago, and all the men were rowing, while my niece ran along the river."


@pytest.fixture(scope="module")
def spoken():
    return speech(Voice(f0_hz=190, hnr_db=25), Room(), text=TEXT).signal


def melody(sound, *rate, **options):
    frame = speechmotor.measure(sound, *rate, task="monologue", **options).to_frame()
    return frame.set_index("measure").loc[MELODY]


def changed(signal, kind):
    return kind(signal, np.random.default_rng(0))[0]


@given(st.integers(0, 2**32 - 1), st.floats(1, 3), st.sampled_from([2, 3]), st.integers(5, 60))
def test_a_drop_to_a_half_or_a_third_is_left_out_and_nothing_else(seed, semitones, ratio, length):
    rng, frames = np.random.default_rng(seed), np.arange(400)
    f0_hz = np.float32(200 * 2 ** (semitones / 12 * np.sin(frames / 9 + rng.uniform(0, 7))))
    f0_hz[rng.random(400) < 0.2] = np.nan
    spell = slice(first := rng.integers(400 - length + 1), first + length)
    creaky, raised, modal = f0_hz.copy(), f0_hz.copy(), f0_hz.copy()
    creaky[spell], raised[spell], modal[spell] = f0_hz[spell] / ratio, f0_hz[spell] * 3, np.nan
    np.testing.assert_array_equal(modal_f0(creaky), modal)
    np.testing.assert_array_equal(high_breaks(raised), (f0_hz > 0) & np.isnan(modal))


def test_a_glide_over_more_than_an_octave_stays_and_silence_is_no_error():
    glide = np.geomspace(300, 120, 60, dtype=np.float32)
    assert (modal_f0(glide) == glide).all() and not high_breaks(glide).any()
    for silence in (glide[:0], glide * np.nan):
        assert np.isnan(modal_f0(silence)).all() and not high_breaks(silence).any()


@pytest.mark.parametrize("kind", [Doubling(phrase_ends, swing=1), Doubling(spells, swing=0.9)])
def test_creak_widens_no_range_and_raises_no_doubt(spoken, kind):
    rows = melody(changed(spoken, kind), RATE)
    np.testing.assert_allclose(rows.value, melody(spoken, RATE).value, rtol=0.15)
    assert set(rows.verdict) == {"ok"}


@pytest.mark.parametrize("share", [0.4, 0.7, 1])
def test_speech_that_is_largely_doubled_is_right_or_not_ok(spoken, share):
    kind = Doubling(lambda voiced, _: voiced[: round(share * len(voiced))], swing=0.9)
    rows, truth = melody(changed(spoken, kind), RATE), melody(spoken, RATE)
    assert (np.isclose(rows.value, truth.value, rtol=0.2) | (rows.verdict != "ok")).all()


def test_speech_has_no_share_of_subharmonics(spoken):
    frame = speechmotor.measure(spoken, RATE, task="monologue").to_frame()
    assert "subharmonic_percent" not in set(frame.measure)


@pytest.mark.parametrize("kind", [Doubling(phrase_ends, swing=1), Doubling(late=0.2)])
def test_no_syllable_is_ok_an_octave_low(spoken, kind, tmp_path):
    soundfile.write(tmp_path / "take.wav", changed(spoken, kind), RATE)
    study = Study(tmp_path / "study", jobs=1)
    study.ingest_audio(tmp_path / "take.wav", subject="S1", task="monologue")
    rows = study.segments("syllable")
    low = rows[rows.f0_median < 125]
    assert len(low) and set(low.f0_median_verdict) == {"doubtful"}
    assert low.reasons.str.contains("doubl").all()


def test_a_real_creaky_onset_is_no_melody(data):
    rows = melody(data / "corpora/timit/audio/dr1-mcpm0_sx294.flac")
    assert rows.value["f0_sd"] < 2 and rows.verdict["f0_sd"] == "ok"  # 4.2 with its 0.12 s at 65 Hz


@pytest.mark.parametrize("name", ["rl003", "rl013", "rl019", "sb009"])
def test_a_lively_question_keeps_the_range_of_its_laryngograph(data, name):
    true_hz = np.loadtxt(data / f"pitch/{name}.f0ref")
    truth = 12 * np.ptp(np.log2(np.percentile(true_hz[true_hz > 0], [5, 95])))
    assert melody(data / f"pitch/{name}.flac").value["f0_range"] == pytest.approx(truth, abs=1.5)


@pytest.mark.parametrize(
    ("range_hz", "verdict"),
    [((60, 150), "doubtful"), ((60, 195), "doubtful"), ((190, 400), "doubtful"), ((100, 400), "ok")],
)
def test_a_stated_range_that_misses_the_voice_is_doubted(spoken, range_hz, verdict):
    rows = melody(spoken, RATE, pitch_range=range_hz)
    assert set(rows.verdict) == {verdict}
    assert rows.reason.str.contains("outside the stated pitch range").all() == (verdict != "ok")
