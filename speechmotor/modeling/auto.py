"""Recipe `auto`: an SVR on a weighted sum of RBF kernels, one for each feature family in each task."""

import numpy as np
from numpy.typing import ArrayLike

from speechmotor.modeling.estimator import Fit, KernelRegressor, correlations, fit_machine, fit_scaling, solve
from speechmotor.modeling.folds import renumber, subject_weights
from speechmotor.modeling.machine import Kernel, embed
from speechmotor.schemas.arrays import F32, F64, Ints
from speechmotor.schemas.features import Columns

_GAMMA = 0.25
_COSTS = (0.5, 2.0, 8.0)
_Z_LIMIT = 4.0
_INNER_FOLDS = 5
_MOST_PER_SUBJECT = 25  # more sessions of one person add time, and next to nothing about other people
_MOST_FOR_TUNING = 1000


class MultiKernelSVR(KernelRegressor):
    """The default model. `blocks` labels each column; columns with the same label share a kernel."""

    def __init__(self, *, blocks: ArrayLike | None = None, random_state: int = 0) -> None:
        self.blocks = blocks
        self.random_state = random_state

    def _fit(self, values: F32, scores: F64, subjects: Ints) -> Fit:
        labels = np.zeros(values.shape[1]) if self.blocks is None else np.asarray(self.blocks)
        if labels.shape != values.shape[1:]:
            raise ValueError(f"`blocks` has {labels.size} labels for {values.shape[1]} columns.")
        blocks = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        held_out = np.full(len(scores), np.nan)
        rows = _thinned(subjects)
        if len(rows) < len(scores):
            values, scores, subjects = values[rows], scores[rows], subjects[rows]
        weights = subject_weights(subjects)

        tuning = self._tuning_rows(subjects)
        cost, held_out[rows[tuning]] = self._tune(
            values[tuning], scores[tuning], renumber(subjects[tuning]), blocks
        )

        scaling = fit_scaling(values, _Z_LIMIT)
        gain = np.empty(values.shape[1], np.float32)
        for block in blocks:
            gain[block] = _gain(scaling.take(block).z_scores(values.take(block, axis=1)), scores, weights)
        block_weights = np.full(len(blocks), 1 / len(blocks))
        machine = fit_machine(
            values,
            scores,
            weights,
            blocks=blocks,
            block_weights=block_weights,
            scaling=scaling,
            gain=gain,
            kernel=Kernel.RBF,
            cost=cost,
        )
        return Fit(machine, gain.astype(np.float64) ** 2, held_out)

    def _tuning_rows(self, subjects: Ints) -> Ints:
        """The rows of as many randomly drawn subjects as tuning can afford."""
        order = np.random.default_rng(self.random_state).permutation(subjects.max() + 1)
        drawn = order[np.cumsum(np.bincount(subjects)[order]) <= _MOST_FOR_TUNING]
        return np.flatnonzero(np.isin(subjects, drawn))

    def _tune(self, values: F32, scores: F64, subjects: Ints, blocks: list[Ints]) -> tuple[float, F64]:
        weights = subject_weights(subjects)
        held_out = np.empty((len(_COSTS), len(scores)))
        for train, test in self.inner_splits(scores, subjects, _INNER_FOLDS):
            matrix = np.zeros((len(scores), len(train)))
            for block in blocks:
                part = values.take(block, axis=1)
                z_scores = fit_scaling(part[train], _Z_LIMIT).z_scores(part)
                points, norms = embed(z_scores, _gain(z_scores[train], scores[train], weights[train]))
                matrix += Kernel.RBF.of(points @ points[train].T, norms, norms[train]) / len(blocks)
            for place, cost in enumerate(_COSTS):
                held_out[place, test] = solve(
                    matrix[train], scores[train], weights[train], cost=cost
                ).predict(matrix[test])
        best = np.argmin(np.abs(held_out - scores) @ weights)
        return _COSTS[best], held_out[best]


def _gain(z_scores: F32, scores: F64, weights: F64) -> F32:
    strengths = correlations(z_scores, scores, weights) ** 2
    gain: F32 = np.sqrt(_GAMMA * strengths / (strengths.sum() or 1))
    return gain


def _thinned(subjects: Ints) -> Ints:
    """The rows that remain when each subject keeps a limited number, evenly spread."""
    kept = []
    for rows in np.split(np.argsort(subjects, kind="stable"), np.cumsum(np.bincount(subjects))[:-1]):
        count = min(len(rows), _MOST_PER_SUBJECT)
        kept.append(rows[np.arange(count) * len(rows) // count])
    return np.sort(np.concatenate(kept))


def build(columns: Columns, *, selector: None, seed: int) -> MultiKernelSVR:
    keys = list(zip(columns.family, columns.task, map(bool, columns.sensor), strict=True))
    number = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    return MultiKernelSVR(blocks=np.array([number[key] for key in keys]), random_state=seed)
