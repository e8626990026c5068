"""Recipe `auto`: an SVR on a weighted sum of RBF kernels, one for each feature family in each task."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from speechmotor.modeling.estimator import (
    Fit,
    KernelRegressor,
    correlations,
    fit_machine,
    fit_scaling,
    imputed,
)
from speechmotor.modeling.folds import renumber, subject_weights
from speechmotor.modeling.machine import Kernel, embed, squared_distances
from speechmotor.modeling.tuning import EPSILON, InnerFold, Tuner
from speechmotor.schemas.arrays import F32, F64, Ints
from speechmotor.schemas.features import Columns

_PRIORS = {"encoder": 3.0}  # as much as the three hand-made families of sound together; any other is 1
_Z_LIMIT = 4.0
_INNER_FOLDS = 5
_MOST_FOR_TUNING = 1000  # rows
_MOST_FOR_OVERLAP = 200  # rows


class MultiKernelSVR(KernelRegressor):
    """The default model. It predicts within the range of the scores that it was fitted on.

    `blocks` numbers each column's kernel from 0; without it, all columns share one. `priors` gives the
    kernels' weights before tuning; without it, they are equal.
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
        (best, slope, offset), held_out[rows] = tuner.choose(priors)
        del tuner  # its distances are large

        scaling, weights = fit_scaling(values, _Z_LIMIT), subject_weights(subjects)
        shares, importances = np.empty((2, values.shape[1]))
        for block, block_weight in zip(blocks, best.block_weights, strict=True):
            shares[block] = _shares(scaling.take(block).z_scores(values.take(block, axis=1)), scores, weights)
            importances[block] = block_weight * shares[block]
        machine = fit_machine(
            values,
            scores,
            weights,
            blocks=[block[shares[block] > 0] for block in blocks],
            block_weights=best.block_weights,
            scaling=scaling,
            gain=np.sqrt(best.gamma * shares).astype(np.float32),
            kernel=Kernel.RBF,
            cost=best.cost,
            epsilon=EPSILON,
        )
        bounds = np.array([scores.min(), scores.max()])
        return Fit(machine.stretched(slope, offset)._replace(bounds=bounds), importances, held_out)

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
                points, norms = embed(
                    z_scores, np.sqrt(_shares(z_scores[train], scores[train], weights[train]))
                )
                products = (points @ points.T)[:, train]  # by its symmetry, cheaper than the part needed
                distances[place] = squared_distances(products, norms, norms[train])
        return Tuner(folds, scores, subjects)


def _shares(z_scores: F32, scores: F64, weights: F64) -> F32:
    """Column weights that sum to 1: the squared correlation with the score, over the overlap with others."""
    strengths = correlations(z_scores, scores, weights) ** 2 / _overlap(z_scores)
    shares: F32 = strengths / (strengths.sum() or 1)
    return shares


def _overlap(z_scores: F32) -> F32:
    """Each column's mean squared correlation with the block's, so that a hundred near-copies count as few."""
    filled = imputed(z_scores[:: -(-len(z_scores) // _MOST_FOR_OVERLAP)])
    shared = np.einsum("ij,ij->j", (filled @ filled.T) @ filled, filled)
    overlap: F32 = shared / (len(filled) ** 2 * filled.shape[1]) + 1e-6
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
