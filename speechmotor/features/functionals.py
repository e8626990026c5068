"""From contours to ComParE's features: smoothing, deltas, which statistics each gets, and their names."""

from collections.abc import Sequence

import numpy as np

from speechmotor.dsp.frames import deltas, moving_average
from speechmotor.features import statistics
from speechmotor.features.statistics import (
    EXTREMES,
    MEANS,
    MOMENTS,
    PEAKS,
    PERCENTILES,
    PREDICTION,
    REGRESSION,
    SEGMENTS,
    TIMES,
)
from speechmotor.schemas.arrays import F32, Ints

COMMON = EXTREMES + PERCENTILES + MOMENTS + SEGMENTS + TIMES + PREDICTION
OF_CONTOURS = ("amean", "flatness", "rqmean", *PEAKS, *REGRESSION)
OF_DELTAS = ("flatness", "posamean", "rqmean", *PEAKS)
OF_VOICING = MEANS + EXTREMES + REGRESSION + PERCENTILES + MOMENTS + TIMES + PREDICTION

Feature = tuple[str, bool, str]  # a contour, whether it is the delta, and a statistic

_SLOPE_REACH_S = 0.02
_VALUES_AT_ONCE = 1 << 20  # so that the copies of a long recording's contours stay small


def features(contours: Sequence[str], names: Sequence[str], *, delta: bool) -> list[Feature]:
    """Each of the named statistics of each contour."""
    return [(contour, delta, name) for contour in contours for name in names]


def feature_name(feature: Feature) -> str:
    """ComParE's spelling, which keeps an index after the suffixes: mfcc_sma_de[1]_range."""
    contour, delta, statistic = feature
    stem, bracket, index = contour.partition("[")
    return f"{stem}_sma{'_de' if delta else ''}{bracket}{index}_{statistic}"


def feature_places(wanted: Sequence[Feature], contours: Sequence[str]) -> Ints:
    """Where each feature is in the flattened result of `functionals` for these contours."""
    rows = {contour: 2 * number for number, contour in enumerate(contours)}
    columns = {name: number for number, name in enumerate(statistics.NAMES)}
    return np.array(
        [(rows[contour] + delta) * len(columns) + columns[name] for contour, delta, name in wanted], np.int64
    )


def slopes(contours: F32, shift_s: float) -> F32:
    """Deltas over 20 ms either side, and at least a frame.

    ComParE and RASTA take two frames of 10 ms. Two frames of 35 ms would smooth the syllables away.
    """
    return deltas(contours, max(1, round(_SLOPE_REACH_S / shift_s)))


def functionals(contours: F32, shift_s: float) -> F32:
    """The statistics of each smoothed contour and of its delta: contours x 2 x `statistics.NAMES`."""
    frames, count = contours.shape
    results = np.empty((count, 2, len(statistics.NAMES)), np.float32)
    step = max(8, _VALUES_AT_ONCE // max(1, frames) // 8 * 8)
    for first in range(0, count, step):
        smooth = moving_average(contours[:, first : first + step])
        results[first : first + step, 0] = statistics.describe(smooth, shift_s)
        results[first : first + step, 1] = statistics.describe(slopes(smooth, shift_s), shift_s)
    return results
