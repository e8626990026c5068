"""Smooth suppression, gates and automatic gain are found, and a speaker's manner is not taken for them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter1d, uniform_filter, uniform_filter1d
from scipy.signal import istft, stft

from speechmotor.dsp.resample import to_analysis_rate
from speechmotor.features.analysis import Analysis
from speechmotor.features.channel import Findings, findings, flaws, verdict_under
from speechmotor.features.channel.suppression import early_swell
from speechmotor.features.measures import assess
from speechmotor.features.takes import patient_analysis
from speechmotor.ingest.audio import read_audio
from speechmotor.schemas.labels import Label
from speechmotor.schemas.recording import Recording
from speechmotor.schemas.signals import Audio
from speechmotor.simulate import degradation as degrade
from speechmotor.simulate.voice import Room, Voice, ddk, speech, vowel

RATE = 16_000
VOICE = Voice(f0_hz=112, jitter_percent=0.5, shimmer_percent=2, hnr_db=26, noise="breath")
TEXT = "the patient takes a big deep breath and keeps talking about a packet of tickets"
SOUNDS = {
    "vowel": lambda: vowel(VOICE, duration_s=3, drift_semitones=0.6),
    "reading": lambda: speech(VOICE, text=TEXT),
    "ddk": lambda: ddk(VOICE),
}
OF_SUPPRESSION = {"noise_reduction", "spectral_gate"}


def found_in(signal, kind="reading"):
    return findings(Analysis(Recording(Label("s", kind, kind=kind), Audio(np.float32(signal), RATE))))


def masked(signal, noise=None, least_gain=0.0):
    """Keeps the bins that stand out from the noise, or from the whole signal, under a blurred mask."""
    spectra, sample = (
        stft(each, nperseg=1024, noverlap=768)[2] for each in (signal, signal if noise is None else noise)
    )
    logs = np.log(np.abs(sample) + 1e-12)
    kept = np.log(np.abs(spectra) + 1e-12) > (logs.mean(axis=1) + 1.5 * logs.std(axis=1))[:, None]
    gains = least_gain + (1 - least_gain) * uniform_filter(uniform_filter(kept * 1.0, (17, 3)), (17, 3))
    return istft(spectra * gains, nperseg=1024, noverlap=768)[1]


@pytest.fixture(scope="module")
def spoken():
    return SOUNDS["reading"]().signal


@pytest.mark.parametrize("kind", SOUNDS)
def test_a_smooth_mask_mottles_the_noise_of_every_task(kind):
    noisy = degrade.padded(SOUNDS[kind]().signal, RATE, lead_s=0.7, trail_s=0.3, snr_db=25)
    before, after = found_in(noisy, kind), found_in(masked(noisy, noisy[: RATE // 2]), kind)
    assert not flaws(before).keys() & OF_SUPPRESSION
    assert flaws(after).keys() & OF_SUPPRESSION
    assert after.pause_mottle_db > 2 * before.pause_mottle_db


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.floats(-6, 0), st.floats(30, 45), st.integers(0, 99))
def test_steady_noise_of_any_colour_has_the_mottle_of_chance(spoken, slope_db, snr_db, seed):
    # A bin's level has an SD of 5.6 dB, and a cell holds about 22 independent ones. The difference of four
    # cells has twice the SD of one, and the median of its size is 0.674 of that.
    noisy = degrade.padded(spoken, RATE, snr_db=snr_db, slope_db=slope_db, seed=seed)
    assert found_in(noisy).pause_mottle_db == pytest.approx(0.674 * 2 * 5.6 / 22**0.5, abs=0.25)


@pytest.mark.parametrize("f0_hz", [110, 220, 280, 320, 450])
@pytest.mark.parametrize("tremor_percent", [2, 6])
def test_the_sliding_harmonics_of_a_tremor_are_no_mottle(f0_hz, tremor_percent):
    voice = Voice(f0_hz=f0_hz, hnr_db=35, jitter_percent=0.3, frequency_tremor_percent=tremor_percent)
    found = found_in(vowel(voice, Room(snr_db=50), duration_s=2).signal, "vowel")
    assert "spectral_gate" not in flaws(found)
    assert found.weak_mottle_db < 2.6


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("corpora/minsk_als/ALS/078_i.flac", "vowel"),
        ("reading/ID02_pd_2_0_0_01.flac", "reading"),
        ("ddk/ddk_example.wav", "ddk"),
    ],
)
def test_a_mask_made_from_the_recording_itself_spoils_the_voice(data, name, kind):
    signal = to_analysis_rate(read_audio(data / name))[: 12 * RATE]
    assert not flaws(found_in(signal, kind)).keys() & OF_SUPPRESSION
    present = flaws(found_in(masked(signal), kind))
    assert "spectral_gate" in present
    assert verdict_under(present, "f0_sd") == verdict_under(present, "ddk_rate") == "doubtful"


def test_partial_suppression_raises_the_snr_and_leaves_the_voice_covered():
    clear = vowel(Voice(f0_hz=200, hnr_db=40, noise="breath"), quality="u", drift_semitones=0.6).signal
    noisy = degrade.padded(clear, RATE, snr_db=25, slope_db=0)
    before, after = found_in(noisy, "vowel"), found_in(masked(noisy, noisy[:RATE], 0.2), "vowel")
    assert after.snr_db > 30 > before.snr_db
    assert "covering_noise" in flaws(after)
    assert "covering_noise" not in flaws(found_in(degrade.padded(clear, RATE, snr_db=60), "vowel"))


def test_noise_that_swells_before_each_click_was_masked():
    rng = np.random.default_rng(0)
    noisy = rng.normal(0, 0.001, 6 * RATE) * np.where(np.arange(6 * RATE) % 8000 > 6400, 40, 1)
    # Before a natural onset the noise is level, so nearly all of the 12 x 13 onsets and bands vote no.
    assert early_swell(np.float32(noisy), 7200) < -0.7 * (12 * 13) ** 0.5
    assert early_swell(np.float32(masked(noisy, noisy[:6000], 0.2)), 7200) > 0.7 * (12 * 13) ** 0.5


def test_partial_suppression_is_found_in_a_real_reading(data):
    signal = to_analysis_rate(read_audio(data / "reading/ID00_hc_0_0_0_05.flac"))[: 15 * RATE]
    noisy = degrade.noisy(signal, RATE, snr_db=25)
    assert "noise_reduction" not in flaws(found_in(noisy))
    found = found_in(masked(noisy, least_gain=0.2))
    assert "noise_reduction" in flaws(found)
    assert "noise_reduction" not in flaws(replace(found, early_swell=0.0))


def test_rumble_shows_how_far_a_gate_closes(spoken):
    noisy = degrade.padded(spoken, RATE, snr_db=22, slope_db=-6)
    is_open = np.zeros(len(noisy), bool)
    is_open[round(1.4 * RATE) : -round(1.4 * RATE)] = True
    before, after = found_in(noisy), found_in(np.where(is_open, noisy, noisy / 20))
    assert before.rumble_rise_db == pytest.approx(0, abs=2)
    assert after.rumble_rise_db == pytest.approx(26, abs=2)
    assert "noise_gate" in flaws(after)


@pytest.mark.parametrize(
    ("room_s", "fade_s", "snr_db", "is_gate"),
    [(0, 0.15, 30, True), (0, 0.002, 30, False), (0.3, 0.15, 30, False), (0, 0.15, 70, False)],
    ids=["faded", "cut", "faded after the room was heard", "dying away in a studio"],
)
def test_a_sound_that_fades_into_digital_silence_was_gated(room_s, fade_s, snr_db, is_gate):
    held = SOUNDS["vowel"]().signal[2000:-2000]
    noisy = degrade.padded(held, RATE, lead_s=0, trail_s=room_s, snr_db=30)
    fade = np.logspace(0, -5, round(fade_s * RATE))
    noisy[-len(fade) :] *= fade
    sound = np.pad(noisy, (0, RATE // 2))
    if snr_db > 30:
        sound = degrade.noisy(sound, RATE, snr_db=snr_db, slope_db=0)
    assert ("noise_gate" in flaws(found_in(sound, "vowel"))) == is_gate


def test_noise_that_sinks_under_the_vowels_is_automatic_gain(data):
    signal = to_analysis_rate(read_audio(data / "corpora/pvqd/audio/PT053_sentences.flac"))[: 8 * RATE]
    noisy = degrade.noisy(signal, RATE, snr_db=40)
    before, after = found_in(noisy), found_in(degrade.levelled(noisy, RATE))
    assert before.dip_db < 0.6 < 3 < after.dip_db
    assert "automatic_gain" in flaws(after)


def test_syllables_that_peak_at_one_height_are_a_limiter(spoken):
    quiet = degrade.padded(spoken, RATE, snr_db=60)
    peaks = uniform_filter1d(maximum_filter1d(np.abs(quiet), 1201), 1201)
    assert flaws(found_in(quiet)) == {}
    present = flaws(found_in(quiet / np.maximum(peaks, 0.2 * peaks.max())))
    assert "limiter" in present
    assert verdict_under(present, "stress_sd") == "doubtful"


def test_a_limiter_is_not_blamed_for_peaks_that_touch_full_scale():
    touching = Findings(is_connected=True, ceiling_db=0.05, peak=1.0, peak_spread_db=5, lift_db=0)
    assert flaws(touching) == {}
    assert flaws(replace(touching, peak=0.9)).keys() == {"limiter"}
    assert flaws(replace(touching, peak_spread_db=2)).keys() == {"limiter"}


def test_gain_that_lifts_only_the_loudest_syllables_to_its_ceiling_puts_pauses_in_doubt(data):
    signal = to_analysis_rate(read_audio(data / "corpora/pvqd/audio/SJ4001_sentences.flac"))[: 12 * RATE]
    peaks = uniform_filter1d(maximum_filter1d(np.abs(signal), 6001), 6001)
    assert verdict_under(flaws(found_in(signal)), "pause_percent") == "ok"
    present = flaws(found_in(0.9 * signal / np.maximum(peaks, 0.1 * peaks.max())))
    assert verdict_under(present, "pause_percent") == "doubtful"


@pytest.mark.parametrize("kind", SOUNDS)
def test_noise_that_flickers_in_the_pauses_was_turned_down(kind):
    noisy = degrade.padded(SOUNDS[kind]().signal, RATE, snr_db=28)
    power = uniform_filter1d(noisy**2, 320)
    draws = np.random.default_rng(0).normal(-0.3, 0.2, len(noisy) // 320 + 1).repeat(320)[: len(noisy)]
    gains = np.where(power < 4 * np.median(power[:RATE]), 10**draws, 1)
    before, after = found_in(noisy, kind), found_in(noisy * gains, kind)
    assert before.flicker < 0 < 3 < after.flicker
    assert "noise_gate" in flaws(replace(after, gate_db=np.nan, rumble_db=np.nan))


@pytest.mark.parametrize("name", ["HC/042_a", "HC/024_a", "ALS/064_a"])
def test_opus_is_found_in_a_low_voice(data, name):
    signal = to_analysis_rate(read_audio(data / f"corpora/minsk_als/{name}.flac"))[: 4 * RATE]
    clean = degrade.padded(signal * np.float32(0.05 / signal.std()), RATE, snr_db=50)
    assert verdict_under(flaws(found_in(clean, "vowel")), "hnr") == "ok"
    coded = degrade.recoded(clean, RATE, codec="opus", bit_rate=12_000)
    present = flaws(found_in(coded, "vowel"))
    assert "speech_codec" in present
    assert verdict_under(present, "hnr") == verdict_under(present, "voice_breaks") == "doubtful"


def test_a_ripple_that_a_suppressor_can_make_is_no_echo():
    rippled = Findings(is_vowel=True, echo_db=-18)
    assert flaws(rippled).keys() == {"slight_echo"}
    suppressed = replace(rippled, knee_db=5)
    assert flaws(suppressed).keys() == {"noise_reduction"}
    assert "reverberation" in flaws(replace(suppressed, echo_db=-12))
    assert "reverberation" in flaws(replace(suppressed, is_vowel=False, knee_db=8, gap_echo_db=-18))


def test_a_vowel_that_noise_reduction_broke_up_is_not_called_speech_nor_speech_suppressed(data, spoken):
    def problems(signal):
        recording = Recording(Label("s", "vowel_a", kind="vowel"), Audio(np.float32(signal), RATE))
        return [problem.code for problem in assess(patient_analysis(recording)).quality.problems]

    held = to_analysis_rate(read_audio(data / "corpora/minsk_als/HC/089_a.flac"))[: 4 * RATE]
    assert problems(masked(degrade.padded(held, RATE, snr_db=22)))[:1] == ["broken_vowel"]
    assert problems(degrade.padded(spoken, RATE, snr_db=50)) in (["mostly_speech"], ["speech_for_vowel"])
