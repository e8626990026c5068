from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from speechmotor.dsp.frames import deltas, frame_blocks, frame_count, hann_window, moving_average, runs


def ramp(samples):
    return np.arange(1, samples + 1, dtype=np.float32)


@given(
    st.integers(1, 90),
    st.integers(1, 25),
    st.integers(1, 12),
    st.sampled_from([None, "constant", "reflect"]),
)
def test_blocks_hold_the_frames_of_the_padded_signal(samples, length, shift, padding):
    signal = ramp(samples)
    if padding:
        padded = np.pad(signal, (length // 2, length), padding)
        expected = [padded[start : start + length] for start in range(0, samples, shift)]
    else:
        expected = [signal[start : start + length] for start in range(0, samples - length + 1, shift)]
    frames = np.full((frame_count(samples, length, shift, centred=bool(padding)), length), np.nan)
    with patch("speechmotor.dsp.frames.BLOCK_VALUES", 1):
        blocks = frame_blocks(signal, length, shift, centred=bool(padding), padding=padding or "constant")
        for numbers, block in blocks:
            frames[numbers] = block
    assert_array_equal(frames, np.reshape(expected, (-1, length)))


@pytest.mark.parametrize("centred", [False, True])
def test_an_empty_signal_has_no_frames(centred):
    assert not list(frame_blocks(ramp(0), 8, 4, centred=centred))


def test_frames_inside_the_signal_are_read_only_views():
    signal = ramp(100)
    ((_, block),) = frame_blocks(signal, 10, 5)
    assert np.shares_memory(block, signal)
    assert not block.flags.writeable


def test_windows_are_periodic():
    assert_allclose(hann_window(16), np.hanning(17)[:-1], atol=1e-7)


@given(st.lists(st.booleans(), max_size=30))
def test_runs_are_the_longest_true_stretches(flags):
    starts, stops = runs(np.array(flags, bool))
    covered = [i for start, stop in zip(starts, stops, strict=True) for i in range(start, stop)]
    assert covered == [i for i, flag in enumerate(flags) if flag]
    assert (starts[1:] > stops[:-1]).all()


@given(st.lists(st.one_of(st.integers(-99, 99), st.just(np.nan)), max_size=40), st.integers(1, 3))
def test_each_run_is_filtered_alone_with_its_ends_held(values, reach):
    contour = np.array(values, np.float32)
    averages, slopes = np.full((2, len(contour)), np.nan)
    offsets = np.arange(-reach, reach + 1)
    for start, stop in zip(*runs(~np.isnan(contour)), strict=True):
        for frame in range(start, stop):
            around = contour[np.clip(frame + offsets, start, stop - 1)]
            averages[frame], slopes[frame] = around.mean(), np.polyfit(offsets, around, 1)[0]
    assert_allclose(moving_average(contour, len(offsets)), averages, atol=1e-4)
    assert_allclose(deltas(np.stack([contour, -contour], axis=1), reach).T, [slopes, -slopes], atol=1e-4)


def test_a_constant_stays_exact():
    constant = np.full(9, 0.1, np.float32)
    assert_array_equal(moving_average(constant), constant)
    assert not deltas(constant).any()
