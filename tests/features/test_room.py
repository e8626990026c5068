"""A room's echoes are measured, and the verdicts follow their harm."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import speechmotor
from speechmotor.dsp.resample import to_analysis_rate
from speechmotor.features.analysis import Analysis
from speechmotor.features.channel import Findings, findings, flaws
from speechmotor.features.channel.room import gap_echo_db, ripple_echo_db
from speechmotor.features.channel.spectrum import long_spectra
from speechmotor.ingest.audio import read_audio
from speechmotor.schemas.labels import Label
from speechmotor.simulate import degradation as degrade
from speechmotor.simulate.voice import Room, Voice, speech

RATE = 16_000
VOICE = Voice(f0_hz=112, jitter_percent=0.5, shimmer_percent=2, hnr_db=26, noise="breath")
ROOM = Room(snr_db=40, lead_s=0.5, trail_s=0.5)
TEXT = "the patient takes a big deep breath, and keeps talking about a packet of tickets, until it stops"
ECHOES = {"faint_echo", "slight_echo", "reverberation"}


@pytest.fixture(scope="module")
def spoken():
    return speech(VOICE, ROOM, text=TEXT, pause_s=0.9).signal


def flaws_of(signal):
    return flaws(findings(Analysis.of_signal(signal, RATE, Label("s", "reading", kind="reading"))))


def measured(signal, task):
    return speechmotor.measure(signal, rate_hz=RATE, task=task).to_frame().set_index("measure")


@pytest.mark.parametrize("delay_s", [0.04, 0.07, 0.11])
@pytest.mark.parametrize("echo_db", [-24, -18])
def test_one_echo_is_measured_at_its_own_energy(spoken, delay_s, echo_db):
    echoed = spoken + np.float32(10 ** (echo_db / 20)) * np.roll(spoken, round(delay_s * RATE))
    assert gap_echo_db(echoed) == pytest.approx(echo_db - 1, abs=2)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0.25, 0.7), st.floats(9, 17), st.floats(30, 60), st.integers(0, 99))
def test_a_room_is_measured_in_noise_and_at_any_gain(spoken, rt60_s, direct_db, snr_db, seed):
    room = degrade.reverberant(spoken, RATE, rt60_s=rt60_s, direct_db=direct_db, seed=seed)
    noisy = degrade.noisy(room, RATE, snr_db=snr_db, seed=seed)
    late_db = -direct_db - 60 * (0.024 - 0.003) / rt60_s
    assert gap_echo_db(noisy) == pytest.approx(late_db - 3, abs=2.5)
    assert gap_echo_db(noisy / 1024) == pytest.approx(gap_echo_db(noisy), abs=0.01)


def test_the_two_signs_agree(spoken):
    room = degrade.reverberant(spoken, RATE, rt60_s=0.4, direct_db=10)
    assert ripple_echo_db(long_spectra(room), 7000) == pytest.approx(gap_echo_db(room), abs=2)


@pytest.mark.parametrize("samples", [1, 700, 5000, 48_000])
def test_silence_and_noise_have_no_echo(samples):
    noise = np.random.default_rng(0).standard_normal(samples, np.float32)
    assert np.isnan(
        [gap_echo_db(0 * noise), gap_echo_db(noise), ripple_echo_db(long_spectra(noise), 7000)]
    ).all()


@pytest.mark.parametrize("intonation_semitones", [0.3, 0.6, 1, 2])
@pytest.mark.parametrize("f0_hz", [98, 201])
def test_slow_monotone_speech_is_no_room(f0_hz, intonation_semitones):
    manner = {"intonation_semitones": intonation_semitones, "syllables_per_s": 2, "weak_closure": 0.5}
    assert (
        not flaws_of(
            speech(Voice(f0_hz=f0_hz, jitter_percent=0.4, hnr_db=25), ROOM, text=TEXT[:50], **manner).signal
        ).keys()
        & ECHOES
    )


@pytest.mark.parametrize(
    ("rt60_s", "direct_db", "expected"),
    [(0.2, 25, set()), (0.5, 16, {"faint_echo"}), (0.2, 0, {"reverberation"}), (1.5, 8, {"reverberation"})],
)
def test_echoes_count_by_their_strength_and_length(spoken, rt60_s, direct_db, expected):
    assert flaws_of(degrade.reverberant(spoken, RATE, rt60_s=rt60_s, direct_db=direct_db)).keys() == expected


def test_a_vowel_bears_more_echo_than_speech():
    assert flaws(Findings(is_connected=True, echo_db=-20)) == {"faint_echo": -20}
    assert flaws(Findings(is_vowel=True, echo_db=-20)) == {}
    assert flaws(Findings(is_vowel=True, echo_db=-19)) == {"slight_echo": -19}


def test_a_faint_echo_that_moves_a_real_sentences_hnr_leaves_its_timing_ok(data):
    dry = to_analysis_rate(read_audio(data / "corpora/pvqd/audio/SJ5001_sentences.flac"))
    room = degrade.reverberant(dry, RATE, rt60_s=0.6, direct_db=15)
    before, after = measured(dry, "reading"), measured(room, "reading")
    assert before.verdict["hnr"] == "ok" and before.value["hnr"] - after.value["hnr"] > 2
    assert after.verdict["hnr"] == "doubtful" and "faint echoes" in after.reason["hnr"]
    assert after.verdict["syllable_rate"] == "ok"
    assert after.value["syllable_rate"] == pytest.approx(before.value["syllable_rate"], rel=0.1)


def test_a_real_vowels_amplitude_tremor_is_doubtful_where_an_echo_deepened_it(data):
    dry = to_analysis_rate(read_audio(data / "corpora/pvqd/audio/PT047_vowel.flac"))
    room = degrade.reverberant(dry, RATE, rt60_s=0.6, direct_db=15)
    before, after = measured(dry, "vowel"), measured(room, "vowel")
    depth = "amplitude_tremor_depth"
    assert before.verdict[depth] == "ok" and after.value[depth] > before.value[depth] + 2
    assert after.verdict[depth] == "doubtful" and "wobble" in after.reason[depth]
    assert after.verdict["frequency_tremor_depth"] == "ok"
