"""Smoothing and resampling of slow tracks with gaps. A track is samples x axes, NaN where it is missing."""

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.schemas.arrays import F32, F64

_BUTTERWORTH_DAMPING = 2 * np.cos(np.pi * np.array([1, 3]) / 8)  # of the two sections of order 4
_LEAST_PADDING = 15  # samples, as in the usual filtfilt of order 4
_PADDING_PERIODS = 1.5  # of the cut-off, in which the filter settles
_EDGE_REACH = 0.25  # of a sample: how far past the end of a run its last sample still stands


def lowpass(track: F32, rate_hz: float, cutoff_hz: float) -> F32:
    """An order-4 Butterworth filter forward and back, which delays nothing. Each run is filtered alone."""
    warped = np.tan(np.pi * cutoff_hz / rate_hz)
    scale = 1 / (1 + _BUTTERWORTH_DAMPING * warped + warped**2)
    sections = np.empty((2, 3))
    sections[:, 0] = warped**2 * scale
    sections[:, 1] = 2 * (warped**2 - 1) * scale
    sections[:, 2] = (1 - _BUTTERWORTH_DAMPING * warped + warped**2) * scale
    padding = min(max(_LEAST_PADDING, round(_PADDING_PERIODS * rate_hz / cutoff_hz)), len(track))
    smooth = np.array(track, np.float32, order="C")
    _filter_runs(smooth, sections, padding, np.empty(len(track) + 2 * padding))
    return smooth


@kernel
def _filter_runs(track: F32, sections: F64, padding: int, work: F64) -> None:
    start = 0
    for stop in range(len(track) + 1):
        if stop < len(track) and not np.isnan(track[stop, 0]):
            continue
        length = stop - start
        pad = min(padding, length - 1)
        for axis in range(track.shape[1] if length > 1 else 0):
            for index in range(length):
                work[pad + index] = track[start + index, axis]
            # Point reflection continues both the position and the speed past each end.
            last = pad + length - 1
            for step in range(1, pad + 1):
                work[pad - step] = 2 * work[pad] - work[pad + step]
                work[last + step] = 2 * work[last] - work[last - step]
            for direction in (1, -1):
                _filter_once(work, 0 if direction > 0 else last + pad, direction, length + 2 * pad, sections)
            for index in range(length):
                track[start + index, axis] = work[pad + index]
        start = stop + 1


@kernel
def _filter_once(work: F64, at: int, direction: int, count: int, sections: F64) -> None:
    """Both sections, from rest at the first value. A section's numerator is its gain times 1, 2, 1."""
    gain_a, a1, a2 = sections[0, 0], sections[0, 1], sections[0, 2]
    gain_b, b1, b2 = sections[1, 0], sections[1, 1], sections[1, 2]
    x1 = x2 = u1 = u2 = y1 = y2 = work[at]
    for _ in range(count):
        x = work[at]
        u = gain_a * (x + 2 * x1 + x2) - a1 * u1 - a2 * u2
        y = gain_b * (u + 2 * u1 + u2) - b1 * y1 - b2 * y2
        x1, x2, u1, u2, y1, y2 = x, x1, u, u1, y, y1
        work[at] = y
        at += direction


def to_grid(time_s: F64, track: F32, rate_hz: float, *, max_gap_s: float) -> F32:
    """The track at a uniform rate, from its first time stamp to its last, which must rise.

    Cubic interpolation gives the values. Across a gap of up to `max_gap_s` it is PCHIP, which cannot
    overshoot; a longer gap stays missing.
    """
    uniform = np.full((round((time_s[-1] - time_s[0]) * rate_hz) + 1, track.shape[1]), np.nan, np.float32)
    valid = ~np.isnan(track[:, 0])
    if not valid.all():
        track = track.compress(valid, axis=0)
    ticks = (time_s[valid] - time_s[0]) * rate_hz
    # A gap is what lies between two samples, and their stamps are rounded.
    _interpolate(ticks, np.require(track, np.float32, ["C", "W"]), max_gap_s * rate_hz + 1.25, uniform)
    return uniform


@kernel
def _interpolate(ticks: F64, values: F32, max_span: float, uniform: F32) -> None:
    """`ticks` are the times of `values`, counted in samples of `uniform`."""
    for left in range(len(ticks)):
        nearest = int(ticks[left] + 0.5)
        span = ticks[left + 1] - ticks[left] if left + 1 < len(ticks) else np.inf
        span_before = ticks[left] - ticks[left - 1] if left > 0 else np.inf
        ends_run = span > max_span and nearest >= ticks[left]
        starts_run = span_before > max_span and nearest < ticks[left]
        if (ends_run or starts_run) and abs(nearest - ticks[left]) <= _EDGE_REACH and nearest < len(uniform):
            for axis in range(values.shape[1]):
                uniform[nearest, axis] = values[left, axis]
        if span > max_span:
            continue
        span_after = ticks[left + 2] - ticks[left + 1] if left + 2 < len(ticks) else np.inf
        for axis in range(values.shape[1]):
            slope = (values[left + 1, axis] - values[left, axis]) / span
            entering = leaving = slope
            if span_before <= max_span:
                before = (values[left, axis] - values[left - 1, axis]) / span_before
                entering = _slope_at_knot(slope, span, before, span_before)
            if span_after <= max_span:
                after = (values[left + 2, axis] - values[left + 1, axis]) / span_after
                leaving = _slope_at_knot(slope, span, after, span_after)
            for index in range(int(np.ceil(ticks[left])), min(int(np.ceil(ticks[left + 1])), len(uniform))):
                part = (index - ticks[left]) / span
                bend = (1 - part) * ((entering - slope) * (1 - part) - (leaving - slope) * part)
                uniform[index, axis] = values[left, axis] + span * part * (slope + bend)


@kernel
def _slope_at_knot(slope: float, span: float, other: float, other_span: float) -> float:
    """At one end of an interval, from its own slope and its neighbour's on that side."""
    if span < 1.5:  # between neighbouring samples, PCHIP would flatten every peak
        return (slope * other_span + other * span) / (span + other_span)
    if slope * other <= 0:
        return 0.0
    return 3 * (span + other_span) / ((span + 2 * other_span) / slope + (2 * span + other_span) / other)
