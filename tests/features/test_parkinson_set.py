from collections import Counter

import numpy as np
import pytest

from speechmotor.features import parkinson
from speechmotor.features.analysis import Analysis
from speechmotor.features.harmonic import harmonic_contours
from speechmotor.features.pitch import track_pitch
from speechmotor.simulate.voice import Room, Voice, speech

RATE = 16_000

pytestmark = pytest.mark.filterwarnings("error")


def extract(signal):
    return parkinson.extract(Analysis.of_signal(np.asarray(signal, np.float32), RATE))


def named(signal):
    columns, values = extract(signal)
    return dict(zip(columns.name, values, strict=True))


@pytest.fixture(scope="module")
def signal():
    room = Room(snr_db=40, lead_s=0.5, trail_s=0.5)
    return speech(Voice(hnr_db=20, jitter_percent=1, shimmer_percent=3), room).signal


def test_columns_are_unique_and_belong_to_the_latest_group_that_they_need(signal):
    columns, values = extract(signal)
    assert len(set(columns.name)) == len(values) == 4806 and np.isfinite(values).all()
    sizes = {"baseline": 2189, "log": 2189, "durations": 32, "harmonicity": 194, "perturbation": 202}
    assert Counter(columns.group) == sizes
    group = dict(zip(columns.name, columns.group, strict=True))
    assert group["voiced_cov_energy_f0"] == "baseline" and group["log_voiced_cov_energy_f0"] == "log"
    assert group["log_voiced_segment_count"] == "durations"
    assert group["log_voiced_cov_f0_hnr"] == "harmonicity"
    assert group["voiced_cov_hnr_jitter"] == "perturbation"


def test_voiced_statistics_equal_plain_formulas(signal, monkeypatch):
    monkeypatch.setattr(parkinson, "_BLOCK_FRAMES", 100)
    track, values = track_pitch(signal), named(signal)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, 200), 400)[::160][: len(track.f0_hz)]
    frames = frames[track.voiced].astype(float)
    hann = np.hanning(401)[:-1]
    windowed = (frames - frames.mean(axis=1, keepdims=True)) * hann
    level_db = 20 * np.log10(np.abs(np.fft.rfft(windowed, 512)))
    height = np.maximum(level_db - level_db.max(axis=1, keepdims=True) + 80, 1e-12)
    share = height / height.sum(axis=1, keepdims=True)
    model = harmonic_contours(signal)
    contours = {
        "energy": 10 * np.log10(np.sum(windowed**2, axis=1) / np.sum(hann**2)),
        "entropy": -np.sum(share * np.log2(share), axis=1),
        "f0": track.f0_hz[track.voiced],
        "hnr": model.hnr_db[track.voiced],
        "shimmer": 100 * model.shimmer[track.voiced],
    }
    for name, contour in contours.items():
        expected = [how(contour) for how in (np.mean, np.median, np.var, np.min, np.max)]
        found = [values[f"voiced_{name}_{how}"] for how in parkinson.STATISTICS]
        np.testing.assert_allclose(found, expected, rtol=2e-3, err_msg=name)
    for one, other in (("energy", "entropy"), ("entropy", "hnr"), ("f0", "shimmer")):
        expected = np.cov(contours[one], contours[other], bias=True)[0, 1]
        assert values[f"voiced_cov_{one}_{other}"] == pytest.approx(expected, rel=0.01)
    assert values["log_voiced_energy_mean"] == pytest.approx(-np.log(1 - values["voiced_energy_mean"]))


def test_segments_are_counted_between_the_first_and_last_voicing():
    tone = np.sin(2 * np.pi * 200 * np.arange(RATE) / RATE)
    gap = np.zeros(RATE // 2)
    values = named(np.concatenate([gap, gap, tone, gap, tone[:8000], gap[:4000], tone[:4000], gap]))
    assert (values["voiced_segment_count"], values["unvoiced_segment_count"]) == (3, 2)
    assert values["voiced_segment_rate"] == pytest.approx(3 / 2.5, rel=0.02)
    assert values["unvoiced_segment_share"] == pytest.approx(0.75 / 2.5, abs=0.02)
    found = [values[f"voiced_segment_duration_{how}"] for how in ("min", "median", "max")]
    np.testing.assert_allclose(found, [0.25, 0.5, 1], atol=0.02)
    assert values["voiced_energy_median"] == pytest.approx(-3.01, abs=0.05)


def test_only_levels_depend_on_gain(signal):
    loud, quiet = named(signal), named(signal / 100)
    moved = {name for name in loud if quiet[name] != pytest.approx(loud[name], rel=2e-3, abs=1e-3)}
    assert moved == {
        f"{log}{frames}_energy_{how}"
        for log in ("", "log_")
        for frames in ("voiced", "unvoiced")
        for how in ("mean", "median", "min", "max")
    }


def test_an_offset_and_the_wait_before_speaking_change_nothing(signal):
    for changed in (signal + 0.05, np.concatenate([signal[:4800], signal[:4800], signal])):
        np.testing.assert_allclose(extract(changed).values, extract(signal).values, rtol=0.01, atol=2e-3)


@pytest.mark.parametrize("signal", [np.zeros(0), np.ones(1), np.zeros(RATE), np.full(800, 0.3)])
def test_silence_defines_nothing(signal):
    columns, values = extract(signal)
    assert len(values) == len(columns) and np.isnan(values).all()


def test_noise_has_only_unvoiced_statistics():
    values = named(np.random.default_rng(0).normal(0, 0.1, RATE))
    assert all(
        np.isfinite(value) == ("unvoiced" in name and "segment" not in name) for name, value in values.items()
    )
    assert values["unvoiced_energy_mean"] == pytest.approx(-20, abs=0.3)
