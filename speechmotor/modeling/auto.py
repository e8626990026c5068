"""Recipe `auto`: an SVR on a weighted sum of RBF kernels, one for each feature family in each task."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from speechmotor.modeling.estimators.base import (
    Fit,
    KernelRegressor,
    add_subject_effect,
    correlations,
    fit_machine,
    fit_scaling,
    imputed,
    solve,
)
from speechmotor.modeling.estimators.fitted import Kernel, embed, squared_distances
from speechmotor.modeling.folds import renumber, subject_means, subject_weights
from speechmotor.schemas.arrays import F32, F64, Ints
from speechmotor.schemas.features import Columns


class Settings(NamedTuple):
    gamma: float  # a block's column weights sum to 1
    cost: float
    subject_variance: float  # of the part of a person's scores that speech does not explain


EPSILON = 0.05  # of the SVR, in SDs of the score

_DEFAULT = Settings(0.1, 32.0, 0.04)  # nearly linear
_CANDIDATES = (Settings(1.0, 8.0, 0.04), Settings(0.1, 2.0, 0.16))  # for a curved link, and for a weak one
_EVIDENCE = 2.0  # standard errors by which a candidate must beat the default
_SLOPE_SD = 0.3  # of the prior belief that predictions need no stretching
_LEAST_SLOPE = 0.1

_PRIORS = {"encoder": 3.0}  # as much as the three hand-made families of sound together; any other is 1
_Z_LIMIT = 2.5  # many features have long tails, in which one odd recording would outweigh the rest
_INNER_FOLDS = 5
_MOST_FOR_TUNING = 1000  # rows
_MOST_FOR_OVERLAP = 200  # rows


class InnerFold(NamedTuple):
    train: Ints
    test: Ints
    distances: F32  # squared: blocks by all rows by training rows


class Choice(NamedTuple):
    """Settings, and the line that corrects their predictions."""

    settings: Settings
    slope: float
    offset: float


class _Trial(NamedTuple):
    settings: Settings
    predictions: F64  # held out, not yet corrected


class Tuner:
    """Tries settings on the inner folds.

    On a cohort of the usual size, the candidate with the least inner error is mostly the luckiest one, and
    does worse on new subjects than a sound default. So the default stays unless it is clearly beaten.
    """

    def __init__(self, folds: Sequence[InnerFold], scores: F64, subjects: Ints) -> None:
        self._folds, self._scores, self._subjects = folds, scores, subjects
        self._weights = subject_weights(subjects)

    def block_weights(self, priors: F64) -> F64:
        """Each block's prior, over the square of the mean squared error that it makes alone."""
        if len(priors) == 1:
            return np.ones(1)
        everyone = np.arange(len(self._scores))
        errors = [self._judge(self._try(one, _DEFAULT), everyone)[1].mean() for one in np.eye(len(priors))]
        weights: F64 = priors / (np.array(errors) + 1e-6) ** 2
        weights /= weights.sum()
        return weights

    def choose(self, block_weights: F64) -> tuple[Choice, F64]:
        """The choice, and held-out predictions whose errors can calibrate an interval."""
        trials = [self._try(block_weights, settings) for settings in (_DEFAULT, *_CANDIDATES)]
        # Errors on the rows that made a choice are too small, so each fold gets the others' choice.
        held_out = np.empty(len(self._scores))
        for train, test, _ in self._folds:
            choice, predictions = self._best(trials, train)
            held_out[test] = self._corrected(predictions[test], choice, train)
        return self._best(trials, np.arange(len(held_out)))[0], held_out

    def _try(self, block_weights: F64, settings: Settings) -> _Trial:
        predictions = np.empty(len(self._scores))
        for train, test, distances in self._folds:
            matrix = np.zeros(distances.shape[1:])
            for block in np.flatnonzero(block_weights):
                matrix += block_weights[block] * np.exp(-settings.gamma * distances[block])
            known = matrix[train]
            add_subject_effect(known, self._subjects[train], settings.subject_variance)
            solution = solve(
                known, self._scores[train], self._weights[train], cost=settings.cost, epsilon=EPSILON
            )
            predictions[test] = solution.predict(matrix[test])
        return _Trial(settings, predictions)

    def _best(self, trials: Sequence[_Trial], rows: Ints) -> tuple[Choice, F64]:
        """The trial whose gain over the first, on these rows, is the largest when taken pessimistically."""
        choices, errors = zip(*(self._judge(trial, rows) for trial in trials), strict=True)
        gains = errors[0] - np.array(errors)
        best = int(np.argmax(gains.mean(axis=1) - _EVIDENCE * gains.std(axis=1) / np.sqrt(gains.shape[1])))
        return choices[best], trials[best].predictions

    def _judge(self, trial: _Trial, rows: Ints) -> tuple[Choice, F64]:
        """The trial's line on these rows, and each subject's squared error after it."""
        predictions, scores = trial.predictions[rows], self._scores[rows]
        choice = Choice(trial.settings, *_line(predictions, scores, self._weights[rows]))
        errors = (self._corrected(predictions, choice, rows) - scores) ** 2
        return choice, subject_means(errors, renumber(self._subjects[rows]))

    def _corrected(self, predictions: F64, choice: Choice, known: Ints) -> F64:
        scores = self._scores[known]
        corrected: F64 = np.clip(choice.slope * predictions + choice.offset, scores.min(), scores.max())
        return corrected


def _line(predictions: F64, scores: F64, weights: F64) -> tuple[float, float]:
    """Regress scores on held-out predictions, with a slope near 1 unless the subjects show otherwise.

    Column weights fit the training scores better than new ones, so new predictions cling to the mean.
    """
    shares = weights / weights.sum()
    mean, score_mean = shares @ predictions, shares @ scores
    predictions, scores = predictions - mean, scores - score_mean
    spread, together = weights @ predictions**2 + 1e-12, weights @ (predictions * scores)
    belief = shares @ (scores - predictions * together / spread) ** 2 / _SLOPE_SD**2
    slope = max(float((together + belief) / (spread + belief)), _LEAST_SLOPE)
    return slope, float(score_mean - slope * mean)


class MultiKernelSVR(KernelRegressor):
    """The default model. It predicts within the range of the scores that it was fitted on.

    Parameters
    ----------
    blocks
        Each column's kernel, numbered from 0. By default all columns share one.
    priors
        The kernels' weights before tuning. By default they are equal.
    random_state
        Decides who is in which inner fold.

    Examples
    --------
    >>> model = MultiKernelSVR(blocks=[0] * 20 + [1] * 10)
    """

    def __init__(
        self, *, blocks: ArrayLike | None = None, priors: ArrayLike | None = None, random_state: int = 0
    ) -> None:
        self.blocks = blocks
        self.priors = priors
        self.random_state = random_state

    def _fit(self, values: F32, scores: F64, subjects: Ints) -> Fit:
        blocks, priors = self._blocks(values.shape[1])
        rows, held_out = self._tuning_rows(subjects), np.full(len(scores), np.nan)
        tuner = self._tuner(values[rows], scores[rows], renumber(subjects[rows]), blocks)
        block_weights = tuner.block_weights(priors)
        (best, slope, offset), held_out[rows] = tuner.choose(block_weights)
        del tuner  # its distances are large

        scaling, weights = fit_scaling(values, _Z_LIMIT), subject_weights(subjects)
        shares, in_kernel, importances = np.empty((3, values.shape[1]))
        for block, block_weight in zip(blocks, block_weights, strict=True):
            z_scores = scaling.take(block).z_scores(values.take(block, axis=1))
            explained = correlations(z_scores, scores, weights) ** 2
            shares[block] = _shares(z_scores, explained)
            in_kernel[block] = block_weight * shares[block]
            # A block has its full weight even if it says nothing, and few columns then have much of it each.
            importances[block] = in_kernel[block] * (shares[block] @ explained)
        machine = fit_machine(
            values,
            scores,
            weights,
            blocks=[block[shares[block] > 0] for block in blocks],
            block_weights=block_weights,
            scaling=scaling,
            gain=np.sqrt(best.gamma * shares).astype(np.float32),
            kernel=Kernel.RBF,
            cost=best.cost,
            epsilon=EPSILON,
            subject_effect=(subjects, best.subject_variance),
        )
        bounds = np.array([scores.min(), scores.max()])
        machine = machine.stretched(slope, offset)._replace(bounds=bounds)
        return Fit(machine, importances, held_out, weights=in_kernel)

    def _blocks(self, columns: int) -> tuple[list[Ints], F64]:
        numbers = np.zeros(columns, int) if self.blocks is None else np.asarray(self.blocks)
        if numbers.shape != (columns,):
            raise ValueError(f"`blocks` has {numbers.size} entries for {columns} columns.")
        used = np.unique(numbers)
        priors = np.ones(len(used)) if self.priors is None else np.asarray(self.priors, np.float64)[used]
        return [np.flatnonzero(numbers == number) for number in used], priors

    def _tuning_rows(self, subjects: Ints) -> Ints:
        """The rows of as many randomly drawn subjects as tuning can afford."""
        order = np.random.default_rng(self.random_state).permutation(subjects.max() + 1)
        drawn = order[np.cumsum(np.bincount(subjects)[order]) <= _MOST_FOR_TUNING]
        return np.flatnonzero(np.isin(subjects, drawn))

    def _tuner(self, values: F32, scores: F64, subjects: Ints, blocks: Sequence[Ints]) -> Tuner:
        """Each inner fold has its own scaling and column weights, or its errors would be too small."""
        weights = subject_weights(subjects)
        folds = [
            InnerFold(train, test, np.empty((len(blocks), len(scores), len(train)), np.float32))
            for train, test in self.inner_splits(scores, subjects, _INNER_FOLDS)
        ]
        for place, block in enumerate(blocks):
            part = values.take(block, axis=1)
            for train, _, distances in folds:
                z_scores = fit_scaling(part[train], _Z_LIMIT).z_scores(part)
                known = z_scores[train]
                shares = _shares(known, correlations(known, scores[train], weights[train]) ** 2)
                points, norms = embed(z_scores, np.sqrt(shares))
                products = (points @ points.T)[:, train]  # by its symmetry, cheaper than the part needed
                distances[place] = squared_distances(products, norms, norms[train])
        return Tuner(folds, scores, subjects)


def _shares(z_scores: F32, explained: F32) -> F32:
    """Column weights that sum to 1: the squared correlation with the score, over the overlap with others."""
    strengths = explained / _overlap(z_scores)
    shares: F32 = strengths / (strengths.sum() or 1)
    return shares


def _overlap(z_scores: F32) -> F32:
    """Each column's mean squared correlation with the block's, so that a hundred near-copies count as few."""
    filled = imputed(z_scores[:: -(-len(z_scores) // _MOST_FOR_OVERLAP)])
    # A column that is mostly imputed would seem to overlap with nothing, not even with itself.
    defined = np.maximum(np.isfinite(z_scores).mean(axis=0, dtype=np.float32), 1e-3)
    shared = np.einsum("ij,ij->j", (filled @ filled.T) @ filled, filled)
    overlap: F32 = (shared / (len(filled) ** 2 * filled.shape[1]) + 1e-6) / defined**2
    return overlap


def build(columns: Columns, *, selector: None, seed: int) -> MultiKernelSVR:
    """A kernel for each family in each task, with a family's measures of movement apart from its sound."""
    keys = list(zip(columns.family, columns.task, map(bool, columns.sensor), strict=True))
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return MultiKernelSVR(
        blocks=np.array([numbers[key] for key in keys]),
        priors=np.array([_PRIORS.get(family, 1.0) for family, *_ in numbers]),
        random_state=seed,
    )
