"""Regression trees on binned columns, for the ALS paper's two ways of selecting features.

Only each column's share in the reduction of squared error is kept: the trees never predict.
"""

import numpy as np
from numpy.typing import NDArray

from speechmotor.dsp.compiled import kernel
from speechmotor.schemas.arrays import F32, F64, Ints

_BINS = 32
_TILE = 64  # columns whose histograms fit in the fastest cache together
_COUNT_BITS = 20  # one integer holds a bin's count below, and its sum of residuals above
_STEPS = 2.0**20  # of the largest residual

# scikit-learn's defaults, as the paper gives none.
_ROUNDS, _DEPTH, _LEARNING_RATE = 100, 3, 0.1

Codes = NDArray[np.uint8]  # tiles by rows by columns of the tile


def tree_gains(values: F32, scores: F64, rng: np.random.Generator) -> F64:
    """Importances under one tree that is grown until its leaves are pure."""
    forest = _Forest(values, rng)
    forest.grow(scores, depth=len(scores))
    return forest.gains


def boosting_gains(values: F32, scores: F64, rng: np.random.Generator) -> F64:
    """Importances under gradient boosting with squared loss."""
    forest = _Forest(values, rng)
    residuals = scores - scores.mean()
    for _ in range(_ROUNDS):
        residuals -= _LEARNING_RATE * forest.grow(residuals, depth=_DEPTH)
    return forest.gains


class _Forest:
    def __init__(self, values: F32, rng: np.random.Generator) -> None:
        rows, columns = values.shape
        # In a small node many columns split equally well, and the first one wins: so shuffle them.
        self._order = rng.permutation(columns)
        self._codes: Codes = np.zeros((-(-columns // _TILE), rows, _TILE), np.uint8)
        ranks = np.maximum(np.arange(1, _BINS) * rows // _BINS - 1, 0)
        for tile, codes in enumerate(self._codes):
            part = values.take(self._order[tile * _TILE : (tile + 1) * _TILE], axis=1)
            _bin(part, np.sort(part, axis=0).take(ranks, axis=0), codes)
        self.gains = np.zeros(columns)

    def grow(self, residuals: F64, *, depth: int) -> F64:
        """Add one tree's gains, and return its fitted values."""
        fitted = np.empty_like(residuals)
        nodes = [(np.arange(len(residuals)), depth)]
        while nodes:
            rows, levels_left = nodes.pop()
            fitted[rows] = mean = residuals[rows].mean()
            centred = residuals[rows] - mean
            largest = np.abs(centred).max()
            if levels_left == 0 or largest < 1e-9:
                continue
            packed = (np.rint(centred * (_STEPS / largest)).astype(np.int64) << _COUNT_BITS) + 1
            place, last_bin = _best_split(self._codes, rows, packed)
            if place < 0:
                continue
            left = self._codes[place // _TILE, rows, place % _TILE] <= last_bin
            count = np.count_nonzero(left)
            self.gains[self._order[place]] += (
                centred[left].sum() ** 2 * len(rows) / (count * (len(rows) - count))
            )
            nodes += [(rows[left], levels_left - 1), (rows[~left], levels_left - 1)]
        return fitted


@kernel
def _bin(values: F32, edges: F32, codes: Codes) -> None:
    for row in range(values.shape[0]):
        for edge in range(edges.shape[0]):
            for column in range(values.shape[1]):
                codes[row, column] += values[row, column] > edges[edge, column]


@kernel
def _best_split(codes: Codes, rows: Ints, packed: Ints) -> tuple[int, int]:
    """The column, and the last bin on the left, that most reduce the squared error of centred residuals."""
    histogram = np.zeros(_BINS * _TILE, np.int64)
    running = np.empty(_TILE, np.int64)
    gains = np.empty(_TILE, np.float64)
    last_bins = np.zeros(_TILE, np.int64)
    best_gain, best_place, best_bin = 0.0, -1, 0
    for tile in range(codes.shape[0]):
        histogram[:] = 0
        for member in range(len(rows)):
            line, addend = codes[tile, rows[member]], packed[member]
            for column in range(_TILE):
                histogram[np.uint64(line[column] * _TILE + column)] += addend
        running[:] = 0
        gains[:] = 0.0
        for code in range(_BINS - 1):
            for column in range(_TILE):
                running[column] += histogram[np.uint64(code * _TILE + column)]
                count = np.int32(running[column] & ((1 << _COUNT_BITS) - 1))
                total = float(running[column] >> _COUNT_BITS)
                pairs = float(count) * float(len(rows) - count)
                gain = total * total / pairs if pairs > 0 else 0.0
                last_bins[column] = code if gain > gains[column] else last_bins[column]
                gains[column] = gain if gain > gains[column] else gains[column]
        for column in range(_TILE):
            if gains[column] > best_gain:
                best_gain, best_place, best_bin = gains[column], tile * _TILE + column, last_bins[column]
    return best_place, best_bin
