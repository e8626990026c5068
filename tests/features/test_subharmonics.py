"""Period doubling of known depth and length, made from pulses through a vocal tract."""

import re
from itertools import product

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, lfilter, sosfilt

import speechmotor
from benchmarks.accuracy.doubling import Doubling, one_spell
from benchmarks.accuracy.pitch import octave_jumps, read
from speechmotor.features.pitch import track_pitch
from speechmotor.simulate.voice import Room, Voice, vowel

RATE, SECONDS = 16_000, 3.0
INSIDE = slice(8, -8)


def doubled(f0_hz, spell_s, *, weak=0.5, late=0.0, every=2):
    """During the spell, every other pulse is so much of the rest, and late by this share of a period."""
    times_s = np.arange(0, SECONDS, 1 / f0_hz)
    odd = (np.arange(len(times_s)) % every == 1) & (spell_s[0] <= times_s) & (times_s < spell_s[1])
    fine = np.zeros(round(8 * RATE * (SECONDS + 0.1)))
    fine[np.rint((times_s + odd * late / f0_hz) * 8 * RATE).astype(int)] = np.where(odd, weak, 1)
    signal = sosfilt(butter(8, 4000, fs=8 * RATE, output="sos"), fine)[::8][: round(RATE * SECONDS)]
    signal = lfilter([1, -1], np.poly([0.95, 0.95]), signal)
    for centre_hz, width_hz in ((700, 110), (1200, 110), (2600, 160)):
        pole = np.exp((-np.pi * width_hz + 2j * np.pi * centre_hz) / RATE)
        signal = lfilter([1], np.poly([pole, pole.conjugate()]).real, signal)
    return (0.1 * (signal / signal.std() + 0.02 * np.random.default_rng(0).normal(size=len(signal)))).astype(
        "f4"
    )


def measured(signal, **options):
    frame = speechmotor.measure(signal, RATE, task="vowel", **options).to_frame()
    return dict(zip(frame.measure, frame.value, strict=True))


@given(
    st.floats(100, 320),
    st.floats(0.1, 2.0),
    st.sampled_from([{"weak": 0.7}, {"weak": 0.55}, {"weak": 1, "late": 0.04}, {"weak": 0.6, "late": 0.05}]),
)
def test_a_spell_of_doubling_keeps_its_pitch(f0_hz, length_s, kind):
    track = track_pitch(doubled(f0_hz, (0.5, 0.5 + length_s), **kind))
    wrong = ~np.isclose(track.f0_hz[INSIDE], f0_hz, rtol=0.12)
    assert wrong.sum() <= 4  # those whose window holds an end of the spell


@pytest.mark.parametrize("f0_hz", [95, 156, 233])
@pytest.mark.parametrize("spell_s", [(0, 0), (1, 1.3), (0.5, 2), (0, 3)])
@pytest.mark.parametrize("kind", [{"weak": 0.6}, {"weak": 0.5, "every": 3}])
def test_the_share_of_subharmonics_is_a_measure_of_its_own(f0_hz, spell_s, kind):
    values = measured(doubled(f0_hz, spell_s, **kind))
    assert values["f0_median"] == pytest.approx(f0_hz, rel=0.01) and values["f0_sd"] < 0.2
    assert values["subharmonic_percent"] == pytest.approx(min(100 * np.ptp(spell_s) / 2.8, 100), abs=3)


@pytest.mark.parametrize("f0_hz", [72, 85, 130, 220])
@pytest.mark.parametrize("quality", "aiu")
def test_a_low_hoarse_voice_through_a_small_microphone_is_not_doubled(f0_hz, quality):
    voice = Voice(f0_hz=f0_hz, jitter_percent=1, shimmer_percent=6, hnr_db=15, noise="breath")
    signal = vowel(voice, Room(), quality=quality).signal
    values = measured(sosfilt(butter(2, 150, "highpass", fs=RATE, output="sos"), signal))
    assert values["f0_median"] == pytest.approx(f0_hz, rel=0.02) and values["subharmonic_percent"] < 5


def test_a_true_drop_of_an_octave_is_followed():
    high, low = (vowel(Voice(f0_hz=f0_hz), Room(), ramp_s=0.002).signal for f0_hz in (220, 110))
    f0_hz = track_pitch(np.r_[high, low[: RATE // 2], high]).f0_hz
    np.testing.assert_allclose(f0_hz[205:245], 110, rtol=0.02)


def test_a_stated_range_holds():
    signal = doubled(156, (0, 3), weak=1, late=0.15)
    for range_hz, truth_hz in (((100, 400), 156), ((50, 100), 78)):
        assert np.nanmedian(track_pitch(signal, range_hz=range_hz).f0_hz) == pytest.approx(truth_hz, rel=0.01)
    turns = np.concatenate([vowel(Voice(f0_hz=f0_hz), Room()).signal for f0_hz in (100, 220)])
    f0_hz = track_pitch(turns, range_hz=(150, 400)).f0_hz
    assert np.isnan(f0_hz[5:195]).all() and np.allclose(f0_hz[205:-5], 220, rtol=0.01)


@pytest.mark.parametrize(
    ("name", "span", "f0_hz"),
    [
        ("LA7008", (55, 80), 187),
        ("SJ30001", (20, 330), 260),
        ("PT014", (60, 470), 178),
        ("PT019", (60, 85), 535),
    ],
)
def test_real_doubled_vowels_have_the_pitch_of_their_undoubled_moments(data, name, span, f0_hz):
    track = track_pitch(read(data / f"corpora/pvqd/audio/{name}_vowel.flac")).f0_hz[slice(*span)]
    assert np.nanmedian(track) == pytest.approx(f0_hz, rel=0.05) and not octave_jumps(np.nan_to_num(track), 1)


def test_a_real_spell_of_tripling_inside_doubling_keeps_its_pitch(data):
    frame = speechmotor.measure(data / "corpora/pvqd/audio/SJ30001_vowel.flac", task="vowel").to_frame()
    assert frame.query("measure == 'f0_sd'").value.max() < 0.9  # 0.13 s at two thirds of the pitch gives 1.45


def first_trial(sound, *rate, **options):
    frame = speechmotor.measure(sound, *rate, task="vowel", **options).to_frame()
    return frame.drop_duplicates("measure").set_index("measure")


@settings(max_examples=20)
@given(
    st.floats(105, 300),
    st.sampled_from([{"weak": 0.4}, {"weak": 0.3}, {"weak": 1, "late": 0.06}, {"weak": 1, "late": 0.15}]),
)
def test_a_voice_doubled_throughout_has_its_pitch_or_is_not_ok(f0_hz, kind):
    f0 = first_trial(doubled(f0_hz, (0, 3), **kind), RATE).loc["f0_median"]
    assert f0.value == pytest.approx(f0_hz, rel=0.1) or f0.verdict != "ok"


@pytest.mark.parametrize(("range_hz", "f0_hz"), [((100, 400), 156), ((50, 120), 78)])
def test_a_stated_range_settles_the_octave(range_hz, f0_hz):
    signal = doubled(156, (0, 3), weak=1, late=0.15)
    assert "period-doubled throughout, with an F0 of 156 Hz" in first_trial(signal, RATE).reason["f0_median"]
    f0 = first_trial(signal, RATE, pitch_range=range_hz).loc["f0_median"]
    assert f0.value == pytest.approx(f0_hz, rel=0.01)
    assert f0.verdict == "ok" or (f0_hz == 78 and "under 230 Hz" in f0.reason)  # as its H1 is so weak


@pytest.mark.parametrize(("low_s", "of_median"), [(0.4, "ok"), (2.0, "doubtful")])
def test_a_leap_of_an_octave_is_no_spread_of_pitch(low_s, of_median):
    high, low = (vowel(Voice(f0_hz=f0_hz), Room(), ramp_s=0.002).signal for f0_hz in (220, 110))
    rows = first_trial(np.r_[high, low[: round(low_s * RATE)], high], RATE)
    assert rows.verdict["f0_sd"] == "doubtful" and "leaps by about an octave at 2.0 s" in rows.reason["f0_sd"]
    assert rows.verdict["f0_median"] == of_median


def test_a_real_vowel_that_slides_into_doubling_for_half_its_length_is_not_ok_an_octave_low(data):
    f0 = first_trial(data / "corpora/pvqd/audio/PT117_vowel.flac").loc["f0_median"]
    assert f0.value == pytest.approx(190, rel=0.1) or "leaps" in f0.reason


def sustained(f0_hz):
    return vowel(Voice(f0_hz=f0_hz, jitter_percent=0.3, hnr_db=25), Room()).signal


@pytest.mark.parametrize("f0_hz", [130, 190, 280])
@pytest.mark.parametrize("kind", [Doubling(swing=0.6), Doubling(swing=0.6, every=3)])
def test_a_vowel_with_a_clear_weak_pulse_throughout_has_its_pitch(f0_hz, kind):
    rows = first_trial(kind(sustained(f0_hz), np.random.default_rng(0))[0], RATE)
    assert rows.value["f0_median"] == pytest.approx(f0_hz, rel=0.01) and rows.verdict["f0_median"] == "ok"
    assert rows.value["subharmonic_percent"] > 95


@pytest.mark.parametrize(
    ("f0_hz", "kind"),
    [
        *product((110, 135), [Doubling(swing=0.9)]),  # where a pulse is gone, only a very low pitch tells
        *product((135, 190, 230), (Doubling(late=0.15), Doubling(one_spell, swing=0.9))),
    ],
)
def test_the_deepest_doubling_is_right_or_not_ok(f0_hz, kind):
    signal, share = kind(sustained(f0_hz), np.random.default_rng(1))
    rows = first_trial(signal, RATE).query("verdict == 'ok'")
    assert rows.value.get("f0_median", f0_hz) == pytest.approx(f0_hz, rel=0.05)
    assert rows.value.get("f0_sd", 0) < 1
    assert rows.value.get("subharmonic_percent", 100 * share) == pytest.approx(100 * share, abs=12)


def test_a_moment_at_the_undoubled_pitch_puts_the_rest_in_doubt():
    low = sosfilt(butter(2, 200, "highpass", fs=RATE, output="sos"), doubled(240, (0, 3), weak=0))
    assert "doubled" not in first_trial(low, RATE).reason["f0_median"]
    onset = doubled(240, (0, 0))[: round(0.12 * RATE)]
    assert "an F0 of 240 Hz" in first_trial(np.r_[onset, low], RATE).reason["f0_median"]


@pytest.mark.parametrize(("weak", "percent"), [(1, 0), (0.7, 100)])
def test_a_tremor_neither_hides_nor_feigns_mild_doubling(weak, percent):
    places = np.arange(RATE * SECONDS)
    shaken = places + 0.02 * RATE / (2 * np.pi * 5) * np.sin(2 * np.pi * 5 * places / RATE)
    signal = np.interp(shaken, places, doubled(170, (0, 3), weak=weak))
    assert measured(signal)["subharmonic_percent"] == pytest.approx(percent, abs=5)


@pytest.mark.parametrize("name", ["BL11", "PT113", "NYU1002", "LA7008", "BL06", "SJ4002"])
def test_a_real_jump_of_an_octave_is_in_no_spread_that_is_ok(data, name):
    frame = speechmotor.measure(data / f"corpora/pvqd/audio/{name}_vowel.flac", task="vowel").to_frame()
    assert (frame.query("measure == 'f0_sd' and verdict == 'ok'").value < 2).all()


@pytest.mark.parametrize(
    ("f0_hz", "verdict"), [(380, "ok"), (620, "ok"), (760, "doubtful"), (900, "doubtful")]
)
def test_a_voice_over_the_ceiling_is_not_trusted_an_octave_low(data, f0_hz, verdict):
    signal, rate_hz = soundfile.read(data / "corpora/minsk_als/HC/002_a.flac")  # at 273 Hz
    assert first_trial(signal, round(rate_hz * f0_hz / 273)).verdict["f0_median"] == verdict


def test_a_real_doubled_vowel_is_doubted_without_its_undoubled_onset(data):
    signal = read(data / "corpora/pvqd/audio/PT014_vowel.flac")
    assert first_trial(signal, RATE).value["f0_median"] == pytest.approx(178, rel=0.02)
    f0 = first_trial(signal[round(1.2 * RATE) : round(4.6 * RATE)], RATE).loc["f0_median"]
    assert f0.value == pytest.approx(178, rel=0.02) or "with an F0 of 178 Hz" in f0.reason


@pytest.mark.parametrize(("scale", "is_doubted"), [(0.95, False), (1.2, True)])
def test_a_weak_fundamental_at_a_mans_pitch_is_doubted_in_a_womans_vocal_tract(scale, is_doubted):
    signal = vowel(Voice(f0_hz=118, formant_scale=scale, open_quotient=0.3, hnr_db=30), Room()).signal
    rows = first_trial(sosfilt(butter(2, 130, "highpass", fs=RATE, output="sos"), signal), RATE)
    assert rows.value["h1_h2"] < -4
    assert ("period-doubled" in rows.reason["f0_median"]) == is_doubted


@pytest.mark.parametrize(("f0_hz", "late"), [(80, 0.04), (92, 0.06), (92, 0.1), (92, 0.13)])
def test_a_track_of_the_long_or_the_short_cycles_alone_is_doubted_and_their_mean_named(f0_hz, late):
    row = first_trial(doubled(f0_hz, (0, SECONDS), weak=1, late=late), RATE).loc["f0_median"]
    assert row.value != pytest.approx(f0_hz, rel=0.03) and row.verdict == "doubtful"
    assert int(re.search(r"mean F0 is about (\d+)", row.reason)[1]) == pytest.approx(f0_hz, abs=1)
    assert "alternate" not in first_trial(doubled(f0_hz, (0, 0)), RATE).reason["f0_median"]


@pytest.mark.parametrize("name", ["107_i", "064_i"])
def test_the_second_harmonic_of_a_low_i_is_not_taken_for_its_pitch(data, name):
    signal = read(next(data.glob(f"corpora/minsk_als/*/{name}.flac")))[: 5 * RATE]
    true_hz = first_trial(signal, RATE).value["f0_median"]
    rows = [first_trial(Doubling(late=0.05)(signal, np.random.default_rng(n))[0], RATE) for n in range(4)]
    high = [row for row in rows if row.value["f0_median"] > 1.5 * true_hz]
    assert high and all(row.verdict["f0_median"] == "doubtful" for row in high)
