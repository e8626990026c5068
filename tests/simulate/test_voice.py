from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmotor.schemas.errors import UsageError
from speechmotor.simulate.voice import Room, Voice, ddk, speech, vowel


def part(sound, start_s, end_s):
    return sound.signal[round(start_s * sound.rate_hz) : round(end_s * sound.rate_hz)].astype(float)


def level_db(samples):
    return 10 * np.log10(np.mean(samples**2) + 1e-30)


def harmonic_fit(sound, f0_hz):
    """The amplitude of each harmonic over 0.2 s, and the level of what they leave."""
    samples = part(sound, 0.3, 0.5)
    phases = 2 * np.pi * np.outer(np.arange(len(samples)) / sound.rate_hz, np.arange(f0_hz, 8000, f0_hz))
    basis = np.hstack([np.cos(phases), np.sin(phases)])
    weights = np.linalg.lstsq(basis, samples)[0]
    return np.hypot(*weights.reshape(2, -1)), level_db(samples - basis @ weights) - level_db(samples)


@pytest.mark.parametrize("rate_hz", [16_000, 44_100])
def test_a_steady_vowel_is_periodic_between_samples_and_has_its_stated_h1_h2(rate_hz):
    sound = vowel(Voice(f0_hz=217.3), Room(rate_hz=rate_hz), duration_s=1)
    amplitudes, residual_db = harmonic_fit(sound, 217.3)
    assert residual_db < -80
    assert 20 * np.log10(amplitudes[0] / amplitudes[1]) == pytest.approx(sound.h1_h2_db, abs=0.01)
    assert len(sound.signal) == rate_hz


@pytest.mark.parametrize("quality", "aiu")
def test_the_spectrum_peaks_at_the_formants(quality):
    sound = vowel(Voice(f0_hz=40, open_quotient=0.2), duration_s=1, quality=quality)
    amplitudes, _ = harmonic_fit(sound, 40)
    peaks_hz = 40 * (
        2 + np.flatnonzero((amplitudes[1:-1] > amplitudes[:-2]) & (amplitudes[1:-1] > amplitudes[2:]))
    )
    for formant_hz in sound.formants_hz:
        assert np.abs(peaks_hz - formant_hz).min() <= 30


def test_the_signal_is_one_pulse_shape_at_the_stated_times_and_amplitudes():
    sound = vowel(Voice(jitter_percent=2, shimmer_percent=6), duration_s=1, ramp_s=0.2)
    times_s, amplitudes = sound.cycle_times_s, sound.cycle_amplitudes
    periods_s = np.diff(times_s)
    assert 100 * np.abs(np.diff(periods_s)).mean() / periods_s.mean() == pytest.approx(2, rel=0.01)
    assert (sound.jitter_percent, sound.shimmer_percent) == pytest.approx((2, 6), rel=0.01)
    # Divided by the spectrum of the stated pulses, the signal's leaves a smooth filter.
    frequencies_hz = np.arange(1500, 2000)
    pulses = np.exp(-2j * np.pi * np.outer(frequencies_hz, times_s)) @ amplitudes
    response = np.fft.rfft(sound.signal)[frequencies_hz] / pulses
    assert np.median(np.abs(np.diff(response) / response[1:])) < 0.01


@pytest.mark.parametrize("noise", ["white", "breath"])
@pytest.mark.parametrize("rate_hz", [8000, 48_000])
def test_hnr_is_the_ratio_of_energies(noise, rate_hz):
    voice, room = Voice(jitter_percent=1, noise=noise), Room(rate_hz=rate_hz)
    clean, noisy = (vowel(each, room).signal.astype(float) for each in (voice, replace(voice, hnr_db=15)))
    harmonic = clean * (noisy @ clean) / (clean @ clean)
    assert level_db(harmonic) - level_db(noisy - harmonic) == pytest.approx(15, abs=0.15)


def test_tremor_has_its_rate_and_depth():
    voice = Voice(tremor_hz=5, frequency_tremor_percent=3, amplitude_tremor_percent=20, amplitude_tremor_hz=7)
    sound = vowel(voice, ramp_s=0)
    times_s = sound.cycle_times_s
    middles_s = (times_s[1:] + times_s[:-1]) / 2
    assert 1 / np.diff(times_s) == pytest.approx(120 * (1 + 0.03 * np.sin(10 * np.pi * middles_s)), abs=0.02)
    assert sound.f0_at(middles_s) == pytest.approx(1 / np.diff(times_s), abs=0.02)
    assert sound.cycle_amplitudes == pytest.approx(1 + 0.2 * np.sin(14 * np.pi * times_s), abs=1e-3)


def test_room_noise_fills_the_silences_and_the_breaks():
    sound = vowel(room=Room(lead_s=0.5, trail_s=0.25, snr_db=30), breaks_s=[(0.8, 1.1)])
    assert (len(sound.signal), sound.start_s, sound.end_s) == (44_000, 0.5, 2.5)
    assert level_db(part(sound, 0.5, 2.5)) == pytest.approx(-26, abs=0.1)
    assert level_db(part(sound, 0, 0.5)) == pytest.approx(-56, abs=0.3)
    assert level_db(part(sound, *(sound.breaks_s[0] + [0.02, -0.02]))) == pytest.approx(-56, abs=0.3)
    assert np.isnan(sound.f0_at(np.array([0.2, 1.45, 2.6]))).all()


@given(st.floats(1.5, 8), st.sampled_from(["pa", "ta", "ka", "pataka"]), st.integers(0, 99))
def test_ddk_bursts_break_the_silence_at_the_stated_times(rate, pattern, seed):
    sound = ddk(
        room=Room(lead_s=0.1),
        pattern=pattern,
        count=6,
        syllables_per_s=rate,
        irregularity_percent=8,
        seed=seed,
    )
    assert 1 / np.diff(sound.burst_times_s).mean() == pytest.approx(rate)
    assert "".join(each.consonant + each.vowel for each in sound.syllables) == (pattern * 6)[:12]
    for burst_s, vot_s in zip(sound.burst_times_s, sound.vot_s, strict=True):
        assert (
            level_db(part(sound, burst_s, burst_s + 0.004))
            > level_db(part(sound, burst_s - 0.004, burst_s)) + 30
        )
        assert sound.cycle_times_s[sound.cycle_times_s > burst_s][0] == pytest.approx(burst_s + vot_s)


def test_ddk_hastens_fades_and_leaks():
    sound = ddk(pattern="pa", count=30, acceleration_percent=30, fade_db=12, weak_closure=1)
    intervals_s = np.diff(sound.burst_times_s)
    assert intervals_s[0] / intervals_s[-1] == pytest.approx(1.29, abs=0.01)
    first, last = (level_db(part(sound, s.vowel_start_s, s.end_s)) for s in sound.syllables[::29])
    assert first - last == pytest.approx(12, abs=1)
    closure = level_db(part(sound, sound.syllables[0].end_s, sound.burst_times_s[1]))
    assert 5 < first - closure < 12
    assert np.isnan(sound.vot_s).all()


def test_speech_is_silent_in_its_pauses_and_only_there():
    sound = speech(text="Take a seat, tell me. Good morning!", pause_s=[0.4, 0.9], syllables_per_s=4)
    assert len(sound.syllables) == 8
    assert np.diff(sound.pauses_s).ravel() == pytest.approx([0.4, 0.9])
    assert (sound.pause_percent, sound.words_per_minute) == pytest.approx((100 * 1.3 / 3.3, 60 * 7 / 3.3))
    assert all(level_db(part(sound, start + 0.03, end - 0.03)) < -80 for start, end in sound.pauses_s)
    assert all(level_db(part(sound, s.vowel_start_s, s.end_s)) > -40 for s in sound.syllables)


def test_intonation_has_its_stated_spread():
    sound = speech(intonation_semitones=1.5)
    f0_hz = sound.f0_at(np.array([(s.vowel_start_s + s.end_s) / 2 for s in sound.syllables]))
    assert np.std(12 * np.log2(f0_hz)) == pytest.approx(1.5, rel=0.02)


@given(st.text("abeiklmostuy ,.", max_size=20), st.floats(0.5, 9), st.floats(0, 1), st.floats(30, 600))
def test_any_text_gives_a_finite_signal(text, rate, weak_closure, f0_hz):
    voice = Voice(f0_hz=f0_hz, jitter_percent=3, hnr_db=10)
    sound = speech(voice, text=text + " a", syllables_per_s=rate, weak_closure=weak_closure)
    assert np.isfinite(sound.signal).all()
    assert len(sound.signal) / 16_000 == pytest.approx(sound.syllables[-1].end_s, abs=0.001)


@pytest.mark.parametrize("task", [vowel, ddk, speech])
def test_the_seed_decides_the_signal(task):
    one, again, other = (task(Voice(hnr_db=20), seed=seed).signal[:9000] for seed in (1, 1, 2))
    assert np.array_equal(one, again)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Voice(f0_hz=0), "f0_hz is 0"),
        (lambda: Room(lead_s=-1), "lead_s"),
        (lambda: vowel(quality="y"), "no vowel 'y'"),
        (lambda: vowel(breaks_s=[(1, 3)]), "not inside"),
        (lambda: ddk(pattern="ba"), "pa, ta and ka"),
        (lambda: speech(text="42"), "no syllable"),
    ],
)
def test_impossible_settings_are_refused(call, message):
    with pytest.raises(UsageError, match=message):
        call()
