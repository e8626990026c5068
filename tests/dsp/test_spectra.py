import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.fft import dct, next_fast_len

from speechmotor.dsp.frames import hann_window
from speechmotor.dsp.spectra import (
    cosine_basis,
    fft_size,
    floored_log,
    inverse_spectra,
    mel_bank,
    mel_edges_hz,
    power_spectra,
    spectra,
)

FRAMES = np.random.default_rng(0).normal(size=(5, 50)).astype(np.float32)
HANN = hann_window(50)


def test_spectra_equal_the_fourier_sum():
    expected = (FRAMES * HANN) @ np.exp(-2j * np.pi * np.outer(np.arange(50), np.arange(33)) / 64)
    assert_allclose(spectra(FRAMES, HANN, 64), expected, atol=1e-5)
    power = power_spectra(FRAMES, HANN, 64)
    assert power.dtype == np.float32
    assert_allclose(power, np.abs(expected) ** 2, atol=1e-4)


def test_the_inverse_of_power_is_the_autocorrelation():
    windowed = FRAMES[0] * HANN
    lags = inverse_spectra(power_spectra(FRAMES, HANN, 100), 100)[0, :50]
    assert_allclose(lags, np.correlate(windowed, windowed, "full")[49:], atol=1e-5)


@pytest.mark.parametrize(("length", "size"), [(1, 4), (400, 400), (1120, 1152), (1025, 1080)])
def test_fft_sizes(length, size):
    assert fft_size(length) == size


def test_mel_triangles_are_evenly_spaced_and_sum_to_one():
    edges_hz = mel_edges_hz(26, 20, 8000)
    assert_allclose(edges_hz[[0, -1]], [20, 8000])
    assert_allclose(np.diff(2595 * np.log10(1 + edges_hz / 700), 2), 0, atol=1e-9)
    bank = mel_bank(26, 16000, 16000, 20, 8000)  # one bin a hertz
    assert_allclose(bank.argmax(axis=0), edges_hz[1:-1], atol=1)
    assert_allclose(bank[int(edges_hz[1]) + 1 : int(edges_hz[-2])].sum(axis=1), 1, atol=1e-6)


def test_slaney_bands_are_linear_then_logarithmic_with_unit_area():
    edges_hz = mel_edges_hz(41, 0, 6400, slaney=True)  # 1 kHz is 15 mel, and 6.4 kHz is 27 more
    assert_allclose(edges_hz[:16], np.arange(16) * 200 / 3)
    assert_allclose(edges_hz[15:], np.geomspace(1000, 6400, 28))
    assert_allclose(mel_bank(41, 16000, 16000, 0, 6400, slaney=True).sum(axis=0), 1, rtol=1e-3)


def test_the_floor_of_the_logarithm_follows_the_frame():
    power = np.array([[1, 1e-2, 0], [1e-12, 1e-14, 0], [0, 0, 0]], np.float32)
    assert_allclose(
        floored_log(power, 40), np.log([[1, 1e-2, 1e-4], [1e-12, 1e-14, 1e-16], [np.nan] * 3]), 1e-6
    )


def test_cepstra_are_a_liftered_orthonormal_dct():
    expected = dct(FRAMES.astype(np.float64), norm="ortho")[:, :13]
    assert_allclose(FRAMES @ cosine_basis(50, 13), expected, atol=1e-5)
    lifter = 1 + 11 * np.sin(np.pi * np.arange(13) / 22)
    assert_allclose(FRAMES @ cosine_basis(50, 13, lifter=22), expected * lifter, atol=1e-4)


def test_fft_sizes_agree_with_scipy():
    lengths = range(1, 5000, 7)
    assert [fft_size(n) for n in lengths] == [4 * next_fast_len(-(-n // 4), real=True) for n in lengths]
