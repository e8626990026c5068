import sys

import numpy as np
import pytest
import soundfile
from scipy import signal

from benchmarks.plain_voices import plain_vowel
from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch import pitch
from speechmotor.features.vowel.formants import formants, inverse_filters, resonances
from speechmotor.simulate.voice import FORMANTS_HZ, Room, Voice, speech, vowel


def medians(samples, rate_hz):
    return np.nanmedian(formants(Analysis.of_signal(samples, rate_hz)), axis=0)


@pytest.mark.parametrize("quality", "aeiou")
@pytest.mark.parametrize(("f0_hz", "scale"), [(90, 0.95), (125, 1), (210, 1.17)])
def test_f1_and_f2_of_low_and_high_voices(quality, f0_hz, scale):
    voice = Voice(f0_hz=f0_hz, formant_scale=scale, jitter_percent=0.4, shimmer_percent=2, hnr_db=35)
    made = vowel(voice, duration_s=0.5, quality=quality)
    np.testing.assert_allclose(medians(made.signal, made.rate_hz)[:2], made.formants_hz[:2], rtol=0.05)


@pytest.mark.parametrize("quality", "aeiou")
def test_f1_and_f2_of_a_child(quality):
    made = vowel(
        Voice(f0_hz=260, formant_scale=1.25, jitter_percent=0.4, hnr_db=35), duration_s=0.5, quality=quality
    )
    f1_hz, f2_hz, _ = medians(made.signal, made.rate_hz)
    assert f1_hz == pytest.approx(made.formants_hz[0], rel=0.05)
    assert f2_hz == pytest.approx(made.formants_hz[1], rel=0.05)


@pytest.mark.parametrize("source", ["impulse", "rosenberg"])
@pytest.mark.parametrize(("f0_hz", "quality", "rate_hz"), [(110, "i", 44_100), (290, "a", 16_000)])
def test_an_independent_synthesis(source, f0_hz, quality, rate_hz):
    made = plain_vowel(f0_hz, source=source, quality=quality, rate_hz=rate_hz, seconds=0.5)
    np.testing.assert_allclose(medians(made.signal, rate_hz), made.formants_hz[:3], rtol=0.05)


@pytest.mark.parametrize("width_hz", [80, 300])
def test_the_bandwidth_of_a_known_resonance(width_hz):
    sound = np.cumsum(np.where(np.arange(8000) % 160, 0, 160) - 1.0)  # flat after pre-emphasis
    for centre_hz, each_hz in (600, 80), (1500, width_hz), (2500, 120), (3500, 150):
        pole = np.exp((-np.pi * each_hz + 2j * np.pi * centre_hz) / 16_000)
        sound = signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, sound)
    found = resonances(Analysis.of_signal((0.1 * sound / sound.std()).astype("f4"), 16_000))
    np.testing.assert_allclose(np.nanmedian(found[:, :, 1], axis=0), [1500, width_hz], rtol=0.1)


def test_a_telephone_rate_recording():
    made = vowel(Voice(jitter_percent=0.4, hnr_db=35), Room(rate_hz=8000), duration_s=0.5)
    np.testing.assert_allclose(medians(made.signal, 8000)[:2], made.formants_hz[:2], rtol=0.05)


@pytest.fixture(scope="module")
def spoken():
    made = speech(Voice(hnr_db=30), text="tapi suka, pesi tomu")
    return made, Analysis.of_signal(made.signal, made.rate_hz)


@pytest.mark.parametrize("formant", [0, 1])
@pytest.mark.parametrize("place", range(8))
def test_each_syllable_of_connected_speech(spoken, place, formant, request):
    made, analysis = spoken
    syllable = made.syllables[place]
    if (syllable.vowel, formant) == ("u", 0):
        request.applymarker(pytest.mark.xfail(strict=True, reason="F1 of a short /u/ reads 6 to 7% high"))
    first, stop = np.interp([0.3, 0.8], [0, 1], [syllable.vowel_start_s, syllable.end_s]) * 100
    held_hz = np.median(analysis.shared(formants)[round(first) : round(stop), formant])
    assert held_hz == pytest.approx(FORMANTS_HZ[syllable.vowel][formant], rel=0.05)


def test_unvoiced_frames_have_no_formants_and_blocks_do_not_show(spoken, monkeypatch):
    _, analysis = spoken
    tracks_hz = formants(analysis)
    assert np.isnan(tracks_hz[~analysis.shared(pitch).voiced]).all()
    monkeypatch.setattr(sys.modules[formants.__module__], "_BLOCK", 13)
    np.testing.assert_allclose(resonances(analysis)[:, 0], tracks_hz, rtol=1e-3)


def test_the_inverse_filter_undoes_a_known_resonance():
    taps = np.array([1, -1.6, 0.9])
    sound = signal.lfilter([1], taps, np.random.default_rng(0).standard_normal(20_000)).astype(np.float32)
    sound[10_000:] = 0
    found = inverse_filters(sound, np.array([0, 10_000]), 10_000, 2, floor=0.0)
    np.testing.assert_allclose(found[0], taps, atol=0.02)
    assert np.isnan(found[1, 1:]).all()


def test_real_a_and_i_lie_at_their_corners(data):
    folder = data / "corpora" / "minsk_als" / "HC"
    a, i = (
        np.array(
            [medians(*soundfile.read(path, 44_100, dtype="float32")) for path in sorted(folder.glob(name))]
        )
        for name in ("*_a.flac", "*_i.flac")
    )
    assert np.mean((a[:, 0] > 500) & (a[:, 1] < 1750)) > 0.8
    assert np.mean((i[:, 0] < 500) & (i[:, 1] > 1700)) > 0.9
