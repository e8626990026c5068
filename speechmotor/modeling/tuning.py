"""Choosing the `auto` recipe's kernel weights and settings, on kernels computed once for each inner fold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speechmotor.modeling.estimator import solve
from speechmotor.modeling.folds import subject_means, subject_weights
from speechmotor.schemas.arrays import F32, F64, Ints

EPSILON = 0.05  # of the SVR, in SDs of the score

# The first of each is the default.
_GAMMAS = (0.25, 0.06, 1.0)  # a block's column weights sum to 1
_COSTS = (8.0, 2.0, 0.5)
_SHARPNESSES = (0, 1, 4)  # a block's weight is its prior over its own squared error to this power
_EVIDENCE = 2.0  # standard errors by which a candidate must beat the default
_SLOPE_SD = 0.3  # of the prior belief that predictions need no stretching
_LEAST_SLOPE = 0.1


class InnerFold(NamedTuple):
    train: Ints
    test: Ints
    distances: F32  # squared: blocks by all rows by training rows


class Candidate(NamedTuple):
    """Settings, the line that corrects their predictions, and how they then did on held-out rows."""

    block_weights: F64
    gamma: float
    cost: float
    slope: float
    offset: float
    held_out: F64


class Tuner:
    """Tries settings on the inner folds.

    On a cohort of the usual size, the candidate with the least inner error is mostly the luckiest one, and
    does worse on new subjects than a sound default. So the default stays unless it is clearly beaten.
    """

    def __init__(self, folds: Sequence[InnerFold], scores: F64, subjects: Ints) -> None:
        self._folds, self._scores, self._subjects = folds, scores, subjects
        self._weights = subject_weights(subjects)

    def choose(self, priors: F64) -> Candidate:
        weightings = [priors]
        if len(priors) > 1:
            alone = (self._try(block, _GAMMAS[0], _COSTS[1:2])[0] for block in np.eye(len(priors)))
            errors = np.array([self._errors(candidate).mean() for candidate in alone]) + 1e-6
            weightings = [priors / errors**sharpness for sharpness in _SHARPNESSES]
        weighted = [self._try(one / one.sum(), _GAMMAS[0], _COSTS[:1])[0] for one in weightings]
        block_weights = self._best(weighted).block_weights
        return self._best([one for gamma in _GAMMAS for one in self._try(block_weights, gamma, _COSTS)])

    def _try(self, block_weights: F64, gamma: float, costs: Sequence[float]) -> list[Candidate]:
        held_out = np.empty((len(costs), len(self._scores)))
        for train, test, distances in self._folds:
            matrix = np.zeros(distances.shape[1:])
            for block in np.flatnonzero(block_weights):
                matrix += block_weights[block] * np.exp(-gamma * distances[block])
            known = matrix[train], self._scores[train], self._weights[train]
            for predictions, cost in zip(held_out, costs, strict=True):
                predictions[test] = solve(*known, cost=cost, epsilon=EPSILON).predict(matrix[test])
        candidates = []
        for predictions, cost in zip(held_out, costs, strict=True):
            slope, offset = self._line(predictions)
            corrected = np.clip(slope * predictions + offset, self._scores.min(), self._scores.max())
            candidates.append(Candidate(block_weights, gamma, cost, slope, offset, corrected))
        return candidates

    def _line(self, predictions: F64) -> tuple[float, float]:
        """Regress scores on held-out predictions, with a slope near 1 unless the subjects show otherwise.

        Column weights fit the training scores better than new ones, so new predictions cling to the mean.
        """
        weights = self._weights
        mean, score_mean = (np.average(values, weights=weights) for values in (predictions, self._scores))
        centred, scores = predictions - mean, self._scores - score_mean
        spread, together = weights @ centred**2 + 1e-12, weights @ (centred * scores)
        noise = np.average((scores - centred * together / spread) ** 2, weights=weights)
        belief = noise / _SLOPE_SD**2
        slope = max(float((together + belief) / (spread + belief)), _LEAST_SLOPE)
        return slope, float(score_mean - slope * mean)

    def _errors(self, candidate: Candidate) -> F64:
        return subject_means((candidate.held_out - self._scores) ** 2, self._subjects)

    def _best(self, candidates: Sequence[Candidate]) -> Candidate:
        """The one whose gain over the first is the largest even when taken pessimistically."""
        errors = np.array([self._errors(candidate) for candidate in candidates])
        gains = errors[0] - errors
        sure = gains.mean(axis=1) - _EVIDENCE * gains.std(axis=1) / np.sqrt(gains.shape[1])
        return candidates[int(np.argmax(sure))]
