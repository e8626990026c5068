import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator
from scipy.signal import butter, sosfiltfilt

from speechmotor.dsp.filters import lowpass, to_grid


def column(values):
    return np.asarray(values, np.float32)[:, None]


def response(frequency_hz, rate_hz):
    """The complex gain of the 20 Hz low-pass, away from the ends."""
    phase = 2 * np.pi * frequency_hz * np.arange(4 * rate_hz) / rate_hz
    middle = slice(rate_hz, 3 * rate_hz)
    smooth = lowpass(column(np.cos(phase)), rate_hz, 20)[:, 0]
    return 2 * np.mean(smooth[middle] * np.exp(-1j * phase[middle]))


@pytest.mark.parametrize("rate_hz", [100, 200, 400, 1250])
def test_lowpass_passes_5_hz_without_delay_and_stops_40_hz(rate_hz):
    assert abs(response(5, rate_hz)) == pytest.approx(1, abs=0.01)
    assert abs(response(20, rate_hz)) == pytest.approx(0.5, abs=0.001)
    assert abs(np.angle(response(15, rate_hz))) < 1e-5
    assert 20 * np.log10(abs(response(40, rate_hz))) < -30


def test_lowpass_is_scipys_filter_run_by_run():
    track = np.random.default_rng(0).normal(50, 5, (300, 3)).astype(np.float32)
    track[[100, 101, 250, 252]] = np.nan
    smooth = lowpass(track, 100, 20)
    for run in (slice(0, 100), slice(102, 250), slice(253, 300)):
        expected = sosfiltfilt(butter(4, 20, fs=100, output="sos"), track[run].astype(float), axis=0)
        np.testing.assert_allclose(smooth[run], expected, atol=1e-4)
    assert np.array_equal(np.isnan(smooth), np.isnan(track))
    assert np.array_equal(smooth[251], track[251])


def test_lowpass_keeps_a_steady_speed_up_to_the_ends_at_a_high_rate():
    ramp_mm = column(200 * np.arange(1250) / 1250)
    assert np.abs(lowpass(ramp_mm, 1250, 20) - ramp_mm).max() < 0.25


@pytest.mark.parametrize(("rate_hz", "bridged"), [(100, 5), (100.08, 5), (400.3, 20)])
def test_gaps_of_up_to_50_ms_are_bridged_by_pchip(rate_hz, bridged):
    time_s = 0.02 + np.arange(200) / rate_hz
    track = column(10 * np.sin(20 * time_s))
    track[30 : 30 + bridged] = track[100 : 101 + bridged] = track[:2] = np.nan
    uniform = to_grid(time_s, track, rate_hz, max_gap_s=0.05)[:, 0]
    assert np.flatnonzero(np.isnan(uniform)).tolist() == [0, 1, *range(100, 101 + bridged)]
    valid = ~np.isnan(track[:, 0])
    expected = PchipInterpolator(time_s[valid], track[valid, 0])(time_s)
    np.testing.assert_allclose(uniform[2:100], expected[2:100], atol=1e-4)


def test_samples_that_resume_between_grid_points_keep_their_time_and_peaks():
    time_s = np.concatenate([np.arange(50), 63.5 + np.arange(100)]) / 100
    uniform = to_grid(time_s, column(10 * np.sin(30 * time_s)), 100, max_gap_s=0.05)[:, 0]
    assert np.isnan(uniform[50:64]).all()
    np.testing.assert_allclose(uniform[65:161], 10 * np.sin(30 * np.arange(65, 161) / 100), atol=0.01)


@given(st.lists(st.tuples(st.floats(0.002, 0.1), st.booleans()), min_size=1, max_size=40))
def test_a_straight_line_survives_any_stamps_and_gaps(samples):
    steps_s, missing = map(np.array, zip(*samples, strict=True))
    time_s = np.cumsum(steps_s)
    uniform = to_grid(time_s, column(np.where(missing, np.nan, time_s)), 100, max_gap_s=0.05)[:, 0]
    errors = np.abs(uniform - time_s[0] - np.arange(len(uniform)) / 100)
    assert not (errors > 0.0026).any()
    assert missing[0] or errors[0] < 1e-6
