from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.dense_harmonics import dense_fit, hann_bases
from speechmotor.features import harmonic
from speechmotor.features.harmonic import harmonic_contours, harmonic_frame
from speechmotor.features.harmonic_model import fit_periods
from speechmotor.schemas.errors import UsageError
from speechmotor.simulate.voice import Room, Voice, speech, vowel

RATE = 16_000
TIME_S = np.arange(RATE) / RATE

pytestmark = pytest.mark.filterwarnings("error")


def sawtooth(f0_hz, *, frequency_depth=0.0, amplitude_depth=0.0, hnr_db=np.inf):
    """Harmonic h has amplitude 1 / h, so H1/H2 is 6.02 dB. The tremor is at 5 Hz."""
    tremor = 2 * np.pi * 5
    angle = 2 * np.pi * f0_hz * (TIME_S - frequency_depth / tremor * np.cos(tremor * TIME_S))
    orders = np.arange(1, 7000 // f0_hz)
    clean = np.sin(np.outer(angle, orders)) @ (1 / orders) * (1 + amplitude_depth * np.sin(tremor * TIME_S))
    return clean + np.random.default_rng(0).normal(0, clean.std() * 10 ** (-hnr_db / 20), RATE)


@given(
    periods=st.integers(5, 8),
    size=st.sampled_from([5, 27, 45]),
    bases=st.sampled_from([1, 4]),
    ridge=st.sampled_from([0.0, 1e-3, 1.0, 30.0]),
    seed=st.integers(0, 99),
)
def test_the_fast_solve_equals_the_dense_ridge_solve(periods, size, bases, ridge, seed):
    frame = np.random.default_rng(seed).normal(0.7, 1, periods * size).astype(np.float32)
    psi = hann_bases(len(frame)) if bases == 4 else np.ones((len(frame), 1))
    fitted, offset, alpha, beta = dense_fit(frame, size, psi, ridge)
    fit = fit_periods(frame.reshape(1, periods, size), bases=bases, ridge=ridge)
    envelopes = np.hypot(psi @ alpha, psi @ beta).T
    np.testing.assert_allclose(fit.fitted.ravel(), fitted, atol=1e-5)
    np.testing.assert_allclose(fit.amplitudes[0, :, 0], offset, atol=1e-5)
    np.testing.assert_allclose(fit.amplitudes[0, :, 1:], alpha - 1j * beta, atol=1e-5)
    np.testing.assert_allclose(fit.envelopes()[0], envelopes, atol=1e-5)
    np.testing.assert_allclose(fit.harmonic_power[0], np.mean(envelopes**2, axis=1) / 2, rtol=1e-3)


def test_shimmer_is_the_deviation_of_the_papers_gain():
    frame = harmonic_frame(sawtooth(130, amplitude_depth=0.2, hnr_db=20), 0.4)
    steady = frame.constant_amplitudes
    assert frame.shimmer == pytest.approx(np.std(steady @ frame.envelopes / (steady @ steady)), rel=0.02)


def test_jitter_is_the_deviation_of_the_true_periods():
    signal, tremor = sawtooth(130, frequency_depth=0.03), 2 * np.pi * 5
    frame = harmonic_frame(signal, 0.4)
    centres_s = frame.time_s[len(frame.time_s) // 6 * np.array([3, 5, 7, 9]) // 2]
    periods = 1 / (1 + 0.03 * np.sin(tremor * centres_s))
    assert frame.jitter == pytest.approx(periods.std() / periods.mean(), rel=0.1)


def test_the_matched_filter_finds_periods_that_the_warp_did_not_expect():
    angle = 2 * np.pi * 1.004 * np.arange(6 * 135) / 135
    wave = sum(np.cos(h * angle) / h for h in range(1, 9))
    matches = fit_periods(wave.reshape(1, 6, 135)).matches()[0]
    np.testing.assert_allclose(matches - 3, np.arange(-2, 3) / 1.004, atol=0.001)


@pytest.mark.parametrize("tremor", [False, True])
@pytest.mark.parametrize("hnr_db", [5, 15, 30])
@pytest.mark.parametrize("f0_hz", [80, 130, 217.3, 350])
def test_hnr_and_h1_h2_match_the_truth(f0_hz, hnr_db, tremor):
    depths = {"frequency_tremor_percent": 3 * tremor, "amplitude_tremor_percent": 20 * tremor}
    truth = vowel(Voice(f0_hz=f0_hz, hnr_db=hnr_db, **depths), Room())
    plain = sawtooth(f0_hz, frequency_depth=0.03 * tremor, amplitude_depth=0.2 * tremor, hnr_db=hnr_db)
    for signal, h1_h2_db in ((truth.signal, truth.h1_h2_db), (plain, 6.02)):
        contours = harmonic_contours(signal)
        assert np.nanmean(contours.hnr_db) == pytest.approx(hnr_db, abs=1)
        assert np.nanmean(contours.h1_h2_db) == pytest.approx(h1_h2_db, abs=0.5)


@pytest.mark.parametrize("f0_hz", [80, 217.3, 350])
@pytest.mark.parametrize(
    ("measure", "depth", "unit"), [("jitter", "frequency_depth", 0.01), ("shimmer", "amplitude_depth", 0.05)]
)
def test_perturbation_starts_near_zero_and_grows_with_the_modulation(f0_hz, measure, depth, unit):
    signals = [sawtooth(f0_hz, **{depth: step * unit}) for step in (0, 1, 2, 4)]
    steady, *modulated = (np.nanmean(getattr(harmonic_contours(signal), measure)) for signal in signals)
    assert steady < 1e-4
    np.testing.assert_allclose(np.array(modulated) / modulated[0], [1, 2, 4], rtol=0.1)


def test_one_frame_agrees_with_the_contours_and_the_signal():
    signal = sawtooth(130, amplitude_depth=0.2)
    frame, contours = harmonic_frame(signal, 0.4), harmonic_contours(signal)
    measures = frame.hnr_db, frame.h1_h2_db, frame.shimmer, frame.jitter
    np.testing.assert_allclose(measures, np.array(astuple(contours))[:, 40], rtol=1e-3)
    assert frame.time_s.mean() == pytest.approx(0.4, abs=2e-4)
    gain = 1 + 0.2 * np.sin(2 * np.pi * 5 * frame.time_s)
    np.testing.assert_allclose(frame.envelopes[1], gain / 2, rtol=0.02)
    assert np.std(frame.observed - frame.fitted) < 0.15 * np.std(frame.observed - frame.fitted_constant)


def test_gain_offset_and_blocks_change_nothing(monkeypatch):
    signal = speech(Voice(hnr_db=20, jitter_percent=1), Room(snr_db=40)).signal[: 3 * RATE]
    whole = np.array(astuple(harmonic_contours(signal)))
    assert np.isfinite(whole[0]).sum() > 100
    for changed in (signal / 100, signal + 0.1):
        np.testing.assert_allclose(astuple(harmonic_contours(changed)), whole, rtol=0.01, atol=2e-3)
    monkeypatch.setattr(harmonic, "BLOCK_VALUES", 1000)
    np.testing.assert_allclose(astuple(harmonic_contours(signal)), whole, rtol=1e-3, atol=1e-4)


@given(st.integers(0, 3000), st.integers(0, 99), st.sampled_from([0.0, 1.0]))
def test_any_track_gives_values_only_where_it_is_voiced(samples, seed, gain):
    rng = np.random.default_rng(seed)
    f0_hz = rng.choice([np.nan, 0, 40, 100, 700, 2000], -(-samples // 160))
    contours = np.array(astuple(harmonic_contours(gain * rng.normal(size=samples), f0_hz)))
    assert contours.shape == (4, len(f0_hz))
    assert np.isnan(contours[:, ~(f0_hz > 0) | (gain == 0)]).all()
    assert not np.isinf(contours).any()


def test_there_is_no_frame_without_six_voiced_periods():
    assert harmonic_frame(np.zeros(RATE), 0.5) is None
    assert harmonic_frame(sawtooth(100)[:800], 0.02) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: harmonic_contours(np.zeros(RATE), np.full(99, 100)), "Give 100 values"),
        (lambda: harmonic_contours(np.zeros(RATE), np.full(100, 0.1)), "Give hertz"),
        (lambda: harmonic_contours(np.zeros(RATE), periods=4), "5 or more"),
        (lambda: fit_periods(np.zeros((1, 6, 44))), "odd number"),
        (lambda: fit_periods(np.zeros((1, 4, 45))), "more periods than bases"),
    ],
)
def test_wrong_arguments_are_refused(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_noise_too_faint_to_divide_by_reads_as_the_highest_hnr():
    periods = np.tile(np.sin(2 * np.pi * np.arange(21) / 21), (1, 8, 1))
    periods[0, 3, 0] = 1e-19
    assert fit_periods(periods).hnr_db() == pytest.approx(60)
