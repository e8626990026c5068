"""What a room, a phone or a line did is found, and a slow, quiet or hoarse voice is not taken for it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter
from scipy.signal import butter, istft, lfilter, resample_poly, sosfilt, stft

from speechmotor.dsp.resample import to_analysis_rate
from speechmotor.features.analysis import Analysis
from speechmotor.features.channel import (
    EFFECTS,
    Findings,
    find_hum,
    findings,
    flaws,
    verdict_under,
    without_hum,
)
from speechmotor.features.pitch.rumble import without_rumble
from speechmotor.features.vowel import vowel_measures
from speechmotor.ingest.audio import read_audio
from speechmotor.schemas.labels import Label
from speechmotor.schemas.recording import Interval, Recording
from speechmotor.schemas.signals import Audio
from speechmotor.simulate import degradation as degrade
from speechmotor.simulate.voice import Room, Voice, ddk, speech, vowel

RATE = 16_000
VOICE = Voice(f0_hz=112, jitter_percent=0.5, shimmer_percent=2, hnr_db=26, noise="breath")
CLEAR = Voice(f0_hz=112, jitter_percent=0.2, shimmer_percent=1, hnr_db=34, noise="breath")
ROOM = Room(snr_db=40, lead_s=0.5, trail_s=0.5)
TEXT = "the patient takes a big deep breath, and keeps talking about a packet of tickets, until it stops"


def db(signal):
    return 10 * np.log10(np.mean(np.square(signal, dtype=np.float64)))


def found_in(signal, kind="reading"):
    return findings(Analysis(Recording(Label("s", kind, kind=kind), Audio(np.float32(signal), RATE))))


def flaws_of(signal, kind="reading"):
    return flaws(found_in(signal, kind))


def hnr(signal):
    return vowel_measures(Analysis.of_signal(signal, RATE), Interval(0, len(signal) / RATE))["hnr"]


def real(data, name):
    return to_analysis_rate(read_audio(data / name))


@pytest.fixture(scope="module")
def held():
    return vowel(CLEAR, duration_s=3, drift_semitones=0.6).signal


@pytest.fixture(scope="module")
def spoken():
    return speech(VOICE, ROOM, text=TEXT, pause_s=0.9).signal


@pytest.mark.parametrize("mains_hz", [50, 60])
def test_hum_leaves_a_trimmed_vowels_hnr_as_it_was(held, mains_hz):
    humming = degrade.humming(held, RATE, snr_db=10, mains_hz=mains_hz)
    hum = find_hum(humming)
    assert (hum.mains_hz, hum.level_db) == (mains_hz, pytest.approx(-10, abs=1))
    assert hnr(humming) == pytest.approx(hnr(held), abs=1)


def test_hum_is_followed_as_the_grid_drifts(spoken):
    long = np.tile(spoken, 5)[:-777]
    time_s = np.arange(len(long)) / RATE
    phase = 2 * np.pi * (49.9 * time_s + 0.001 * time_s**2)
    lines = (0.01 * np.sin(2 * phase + 1) + 0.004 * np.sin(6 * phase)).astype(
        np.float32
    )  # as from a rectifier
    left = without_hum(long + lines, find_hum(long + lines)) - long
    assert db(left) < db(lines) - 25
    assert max(db(left[:4000]), db(left[-4000:])) < db(lines) - 15


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from([60, 75, 100, 120, 125, 150, 180, 200, 240, 300]) | st.floats(70, 350),
    st.sampled_from([0, 0.3]),
    st.sampled_from("aiu"),
    st.sampled_from([Room(), ROOM]),
)
def test_a_steady_voice_is_never_taken_for_hum(f0_hz, jitter_percent, quality, room):
    signal = vowel(Voice(f0_hz=f0_hz, jitter_percent=jitter_percent), room, quality=quality).signal
    assert without_hum(signal, find_hum(signal)) is signal


@pytest.mark.parametrize(("f0_hz", "seed"), [(120, 11), (300, 29)])
def test_a_fast_tremor_around_a_multiple_of_the_mains_keeps_its_fundamental(f0_hz, seed):
    shaking = {"tremor_hz": 15, "frequency_tremor_percent": 3}
    voice = Voice(f0_hz=f0_hz, jitter_percent=0.5, shimmer_percent=3, hnr_db=30, **shaking)
    signal = vowel(voice, duration_s=3, quality="u", seed=seed).signal
    assert np.std(signal - without_hum(signal, find_hum(signal))) < 0.05 * np.std(signal)


@pytest.mark.parametrize(("f0_hz", "parts"), [(240, 2), (200, 2), (120, 2), (180, 3), (150, 3)])
@pytest.mark.parametrize("depth", [0.05, 0.3])
def test_a_steady_subharmonic_is_not_subtracted(f0_hz, parts, depth):
    signal = vowel(Voice(f0_hz=f0_hz, hnr_db=30), duration_s=3).signal
    beat = 1 + depth * np.cos(2 * np.pi * f0_hz / parts * np.arange(len(signal)) / RATE)
    doubled = np.float32(signal * beat)
    assert np.array_equal(without_hum(doubled, find_hum(doubled)), doubled)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(70, 350), st.sampled_from([2, 3]), st.integers(4000, 30_000))
def test_only_rumble_is_taken_from_under_a_voice(f0_hz, parts, length):
    signal = vowel(Voice(f0_hz=f0_hz, hnr_db=40, noise="breath"), duration_s=2.5).signal[3000:][:length]
    time_s = np.arange(length) / RATE
    doubled = np.float32(signal * (1 + 0.1 * np.cos(2 * np.pi * f0_hz / parts * time_s)))
    analysis = Analysis.of_signal(doubled, RATE)
    assert without_rumble(analysis) is analysis.signal
    rumble = 0.2 * signal.std() * np.sin(2 * np.pi * 13 * time_s)
    left = without_rumble(Analysis.of_signal(signal + rumble, RATE)) - signal
    assert np.std(left[1000:-1000]) < 0.2 * np.std(rumble)


def test_hum_that_the_voice_hides_is_a_flaw():
    steady = vowel(Voice(f0_hz=120, hnr_db=30), duration_s=3).signal
    assert "hum" in flaws_of(degrade.humming(steady, RATE, snr_db=10, mains_hz=60), "vowel")


CHANGES = {
    "hidden_clipping": lambda x: degrade.recoded(
        degrade.clipped(x, share=0.03), RATE, codec="mp3", bit_rate=64_000
    ),
    "reverberation": lambda x: degrade.reverberant(x, RATE, rt60_s=0.8, direct_db=-3),
    "automatic_gain": lambda x: degrade.levelled(x, RATE),
    "spectral_holes": lambda x: degrade.suppressed(degrade.noisy(x, RATE, snr_db=25), RATE),
    "speech_codec": lambda x: degrade.recoded(x, RATE, codec="opus", bit_rate=12_000),
    "no_low_band": lambda x: degrade.telephoned(x, RATE),
}


# A codec's beat is too faint in five seconds of simulated speech, so a vowel and real speech test it.
@pytest.mark.parametrize("flaw", sorted(CHANGES.keys() - {"speech_codec"}))
def test_each_flaw_is_found_in_speech_at_any_gain(spoken, flaw):
    changed = CHANGES[flaw](spoken)
    found = flaws_of(changed)
    assert flaw in found
    assert flaws_of(changed / 64) == pytest.approx(found, rel=0.01)


@pytest.mark.parametrize("flaw", ["reverberation", "hidden_clipping", "speech_codec", "no_low_band"])
def test_flaws_show_in_a_trimmed_vowel(held, flaw):
    assert flaws_of(held, "vowel") == {}
    assert flaw in flaws_of(CHANGES[flaw](held), "vowel")


@pytest.mark.parametrize(
    ("voice", "manner"),
    [
        (VOICE, {}),
        (Voice(f0_hz=210, hnr_db=35), {}),
        (VOICE, {"syllables_per_s": 1.5, "weak_closure": 0.9, "consonant_db": -12}),
        (VOICE, {"stress_db": 0, "intonation_semitones": 0.3}),
        (Voice(jitter_percent=3, shimmer_percent=12, hnr_db=6, noise="breath"), {}),
    ],
)
def test_a_speakers_manner_is_no_flaw(voice, manner):
    assert flaws_of(speech(voice, ROOM, text=TEXT, **manner).signal) == {}


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.floats(90, 260), st.sampled_from([5, 15, 35]), st.sampled_from("aiu"), st.integers(0, 99))
def test_a_room_is_told_from_any_voice(f0_hz, hnr_db, quality, seed):
    voice = Voice(f0_hz=f0_hz, jitter_percent=0.6, hnr_db=hnr_db, frequency_tremor_percent=seed % 4)
    dry = vowel(voice, duration_s=3, quality=quality, drift_semitones=0.5, seed=seed).signal
    assert not flaws_of(dry, "vowel").keys() & {"reverberation", "slight_echo"}
    assert "reverberation" in flaws_of(degrade.reverberant(dry, RATE, rt60_s=0.6, seed=seed), "vowel")


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.floats(90, 300), st.floats(15, 28), st.floats(-4, 0), st.integers(0, 99))
def test_a_trimmed_vowel_shows_the_noise_that_was_added(f0_hz, snr_db, slope_db, seed):
    pure = vowel(Voice(f0_hz=f0_hz, jitter_percent=0.1), drift_semitones=0.3, duration_s=2).signal[2000:-2000]
    noisy = degrade.noisy(pure, RATE, snr_db=snr_db, slope_db=slope_db, seed=seed)
    assert found_in(noisy, "vowel").least_snr_db == pytest.approx(snr_db + 1, abs=3)
    assert "unknown_noise" not in flaws_of(pure, "vowel")


@pytest.mark.parametrize(("f0_hz", "jitter_percent"), [(110, 0.2), (189, 0.2), (189, 0.5), (260, 1)])
def test_a_pitch_that_stands_still_is_no_room(f0_hz, jitter_percent):
    voice = Voice(f0_hz=f0_hz, jitter_percent=jitter_percent, hnr_db=25)
    assert flaws_of(vowel(voice, ROOM, duration_s=2.5, quality="u").signal, "vowel") == {}


def test_a_memos_holes_spoil_less_than_its_short_blocks():
    def spoilt(**found):
        present = flaws(Findings(is_vowel=True, is_well_coded=True, **found))
        return [name for name in ("jitter_local", "hnr", "cpps") if verdict_under(present, name) != "ok"]

    assert spoilt(speech_hole_percent=3, short_block_share=0.05) == spoilt(lacks_blocks=True, f0_hz=230) == []
    assert spoilt(speech_hole_percent=6) == ["cpps"]
    assert spoilt(short_block_share=0.3) == spoilt(lacks_blocks=True, f0_hz=110) == ["hnr", "cpps"]


@pytest.mark.parametrize("slope_db", [0, -3])
def test_a_quiet_start_does_not_vouch_for_the_noise_under_a_vowel(held, slope_db):
    held = held * np.linspace(1.3, 0.7, len(held), dtype=np.float32)  # as the breath runs out

    def between(signal, snr_db):
        hiss = np.random.default_rng(0).normal(0, held.std() * 10 ** (-snr_db / 20), RATE)
        return np.concatenate([hiss, signal, hiss])

    assert "noise_gate" in flaws_of(
        between(degrade.noisy(held, RATE, snr_db=15, slope_db=slope_db), 50), "vowel"
    )
    assert flaws_of(between(held, 50), "vowel") == {}
    breathy = vowel(Voice(hnr_db=12, jitter_percent=1, noise="breath"), ROOM, drift_semitones=0.6)
    assert flaws_of(breathy.signal, "vowel") == {}


def test_a_quiet_start_does_not_vouch_for_the_noise_in_the_pauses(spoken):
    hiss = np.random.default_rng(0).normal(0, 0.003 * spoken.std(), RATE)
    noisy = degrade.noisy(spoken, RATE, snr_db=20)
    assert found_in(np.concatenate([hiss, noisy, hiss])).snr_db == pytest.approx(
        found_in(noisy).snr_db, abs=1
    )


def gated_by_bin(signal):
    """As an editor's noise reduction does: each bin fades out slowly where it is no louder than the noise."""
    spectra = stft(signal, nperseg=2048)[2]
    power = np.abs(spectra) ** 2
    gains = lfilter([0.5], [1, -0.5], power > 8 * np.median(power[:, :6], axis=1, keepdims=True), axis=1)
    return istft(spectra * np.maximum(gains, 0.003), nperseg=2048)[1]


def test_smooth_noise_reduction_is_found(held, spoken):
    for signal, kind in ((held, "vowel"), (spoken, "reading")):
        noisy = degrade.padded(signal, RATE, lead_s=0.6, trail_s=0.2, snr_db=28)
        assert "noise_reduction" not in flaws_of(noisy, kind)
        assert "noise_reduction" in flaws_of(gated_by_bin(noisy), kind)


def expanded(signal):
    """Smooth suppression: the gain falls by 25 dB around a threshold, and leaves no holes."""
    spectra = stft(signal, nperseg=512)[2]
    power = uniform_filter(np.abs(spectra) ** 2, (5, 1))
    over = (power / (0.003 * power.max())) ** 3
    return istft(spectra * (0.056 + 0.944 * over / (1 + over)), nperseg=512)[1]


def test_suppression_without_holes_shows_its_threshold():
    signal = vowel(replace(VOICE, hnr_db=14), ROOM, duration_s=3, drift_semitones=0.6).signal
    assert flaws_of(signal, "vowel") == {}
    found = found_in(expanded(signal), "vowel")
    assert "noise_reduction" in flaws(found)
    assert "noise_reduction" not in flaws(replace(found, knee_db=0.0))


@pytest.mark.parametrize("f0_hz", [110, 220, 320])
@pytest.mark.parametrize("tremor_percent", [2, 6])
def test_a_clear_voices_tremor_is_no_suppression(f0_hz, tremor_percent):
    voice = Voice(f0_hz=f0_hz, hnr_db=35, noise="breath", frequency_tremor_percent=tremor_percent)
    found = found_in(vowel(voice, Room(snr_db=50), duration_s=3).signal, "vowel")
    assert "noise_reduction" not in flaws(Findings(is_vowel=True, knee_db=found.knee_db))


@pytest.mark.parametrize(
    "upsampled", [partial(soxr.resample, in_rate=1, out_rate=2), partial(resample_poly, up=2, down=1)]
)
@pytest.mark.parametrize(("name", "kind"), [("SJ5001_vowel", "vowel"), ("SJ2008_sentences", "reading")])
def test_a_gentle_line_is_found_although_h1_outlasts_it(data, name, kind, upsampled):
    signal = real(data, f"corpora/pvqd/audio/{name}.flac")
    line = sosfilt(butter(2, (300, 3400), "bandpass", fs=RATE, output="sos"), signal)
    line = np.float32(upsampled(soxr.resample(line, 2, 1)))
    assert found_in(line, kind).low_band_db > -12
    assert verdict_under(flaws_of(line, kind), "h1_h2") == "doubtful"
    assert "telephone_band" in flaws_of(line, kind)
    assert not flaws_of(signal, kind).keys() & {"telephone_band", "no_low_band"}


def test_a_high_voice_in_a_narrow_file_has_not_lost_its_low_band():
    high = Findings(is_vowel=True, bandwidth_hz=3750, f0_hz=242, low_band_db=-39)
    assert flaws(high).keys() == {"telephone_band"}
    assert flaws(replace(high, f0_hz=120)).keys() == {"no_low_band"}


def test_voiced_pauses_between_even_syllables_are_put_down_to_gain_first():
    voiced = Findings(is_connected=True, snr_db=16, voiced_noise_share=0.2, lift_db=3.7, peak_spread_db=8)
    assert flaws(voiced).keys() == {"background", "babble"}
    assert flaws(replace(voiced, peak_spread_db=2.5)).keys() == {"background", "babble_or_gain"}


def test_a_soft_edged_line_is_found_under_hiss(data):
    band = butter(4, (300, 3400), "bandpass", fs=RATE, output="sos")
    for name, kind in (("pvqd/audio/BL02_sentences", "reading"), ("minsk_als/HC/026_a", "vowel")):
        signal = real(data, f"corpora/{name}.flac")
        line = degrade.noisy(np.float32(sosfilt(band, signal)), RATE, snr_db=30, slope_db=0)
        assert "no_low_band" in flaws_of(line, kind)
        assert "no_low_band" not in flaws_of(degrade.noisy(signal, RATE, snr_db=30, slope_db=0), kind)


def test_gains_that_step_every_5_ms_are_a_speech_codec(spoken):
    ramps = np.tile(np.linspace(1.15, 0.85, 80), len(spoken) // 80 + 1)[: len(spoken)]
    assert "speech_codec" in flaws_of(spoken * ramps)


@pytest.mark.parametrize("f0_hz", [66.7, 100, 200])
def test_a_voice_that_beats_at_200_hz_is_no_codec(f0_hz):
    voice = Voice(f0_hz=f0_hz, jitter_percent=0.3, hnr_db=30, noise="breath")
    assert "speech_codec" not in flaws_of(
        vowel(voice, ROOM, duration_s=3, drift_semitones=0.1).signal, "vowel"
    )


def test_a_few_clipped_peaks_are_no_flaw_of_speech():
    assert flaws(Findings(is_connected=True, clipped_share=0.004)) == {}
    assert flaws(Findings(is_vowel=True, clipped_share=0.004)) == {"hidden_clipping": 0.004}


def test_a_vowels_deep_valleys_clear_the_shallow_ones_under_them(data):
    signal = real(data, "corpora/minsk_als/ALS/062_i.flac")
    assert "unknown_noise" not in flaws_of(signal, "vowel")
    assert "unknown_noise" in flaws_of(degrade.noisy(signal, RATE, snr_db=22, slope_db=-6), "vowel")


def test_a_trembling_voice_does_not_hide_its_own_valleys():
    voice = Voice(f0_hz=110, jitter_percent=0.2, hnr_db=30, noise="breath", frequency_tremor_percent=5)
    assert "unknown_noise" not in flaws_of(vowel(voice, duration_s=3).signal[2000:-2000], "vowel")


def test_a_gate_hides_no_noise(spoken):
    noisy = degrade.noisy(spoken, RATE, snr_db=22, slope_db=0)
    is_open = np.convolve(spoken**2, np.hanning(800), "same") > 0.01 * 400 * np.mean(spoken**2)
    assert "noise_gate" not in flaws_of(noisy)
    assert "noise_gate" in flaws_of(np.where(is_open, noisy, noisy / 10))


def test_automatic_gain_is_suspected_where_no_pause_can_show_it():
    unbroken = speech(VOICE, text=TEXT.replace(",", "")).signal
    assert flaws_of(unbroken) == {}
    assert "unknown_gain" in flaws_of(degrade.levelled(unbroken, RATE, release_s=0.1))


def test_other_voices_in_the_background_are_told_from_steady_noise(data):
    signal = real(data, "corpora/pvqd/audio/BL02_sentences.flac")
    talkers = [real(data, path) for path in sorted((data / "corpora/timit").rglob("*.flac"))[::32]]
    babble = sum(np.resize(each / each.std(), len(signal)) for each in talkers)
    assert "babble" in flaws_of(signal + babble * 0.1 * degrade.speech_rms(signal, RATE) / babble.std())
    assert "babble" not in flaws_of(degrade.noisy(signal, RATE, snr_db=20))


def test_natural_noise_has_no_holes_by_chance():
    takes = (vowel(VOICE, ROOM, duration_s=0.5, seed=seed).signal for seed in range(60))
    assert not any("spectral_holes" in flaws_of(each, "vowel") for each in takes)


def test_a_regular_train_and_a_padded_take_have_no_flaw(spoken):
    assert flaws_of(ddk(VOICE, ROOM).signal, "ddk") == {}
    assert flaws_of(degrade.padded(spoken, RATE, snr_db=25)) == {}


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 20_000), st.sampled_from([0, 1e-6, 1]))
def test_any_scrap_of_sound_can_be_examined(held, length, gain):
    assert flaws_of(held[:length] * np.float32(gain), "vowel").keys() <= {"weak_voicing", "unknown_noise"}


def test_a_long_recording_is_examined_where_its_speech_is(spoken):
    late = np.concatenate([np.tile(spoken[:7000], 100), CHANGES["no_low_band"](spoken)])
    assert "no_low_band" in flaws_of(late)


def test_the_table_spares_what_a_flaw_leaves_whole():
    assert flaws(Findings()) == {}
    assert all(effect.doubtful | effect.withheld for effect in EFFECTS.values())
    assert verdict_under(["reverberation"], "pause_percent") == "doubtful"
    assert verdict_under(["reverberation", "no_low_band"], "h1_h2") == "withheld"
    assert verdict_under(["aphonia"], "cpps") == verdict_under(["aphonia"], "speaking_rate") == "ok"
    assert verdict_under(EFFECTS, "jaw_range") == "ok"


def test_a_real_aphonic_speaker_has_no_pitch_or_jitter(data):
    found = flaws_of(real(data, "corpora/pvqd/audio/PT008_sentences.flac"))
    assert verdict_under(found, "f0_median") == verdict_under(found, "jitter_local") == "withheld"


def test_real_hum_is_found_at_its_countrys_frequency(data):
    assert find_hum(real(data, "corpora/torgo/audio/MC02_Session1_0239.flac")).mains_hz == 60
    assert find_hum(real(data, "corpora/minsk_als/ALS/008_a.flac")) is None


@pytest.mark.parametrize("name", ["corpora/minsk_als/HC/107_a.flac", "reading/ID02_pd_2_0_0_01.flac"])
@pytest.mark.parametrize("flaw", ["spectral_holes", "speech_codec", "no_low_band"])
def test_flaws_are_found_in_real_voices(data, name, flaw):
    signal, kind = real(data, name), "reading" if "reading" in name else "vowel"
    assert flaw not in flaws_of(signal, kind)
    assert flaw in flaws_of(CHANGES[flaw](signal), kind)
