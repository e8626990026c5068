"""What the recipes' scikit-learn estimators share: input checks, scaling, correlation and the SVR solver."""

from abc import abstractmethod
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.svm import SVR, NuSVR
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from speechmotor.modeling.estimators.fitted import FittedSVR, Kernel, Scaling, embed
from speechmotor.modeling.folds import MOST_SESSIONS_EACH, deal, renumber, splits, thinned
from speechmotor.schemas.arrays import F32, F64, Ints

_CHECKS: dict[str, Any] = {"dtype": np.float32, "order": "C", "ensure_all_finite": "allow-nan"}
_ROWS_AT_ONCE = 512  # of a kernel, so that no second matrix of its size is needed


class Fit(NamedTuple):
    """What a recipe learned. Predictions are of the standardised score."""

    machine: FittedSVR
    importances: F64  # of each input column
    held_out: F64 | None = None  # of each row, from the inner folds
    choice: str | None = None
    weights: F64 | None = None  # of each column in the kernel, where that is not its importance


class Solution(NamedTuple):
    dual: F64  # of every training row
    intercept: float

    def predict(self, kernel: NDArray[Any]) -> F64:
        predictions: F64 = kernel @ self.dual + self.intercept
        return predictions


class KernelRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """An SVR on the standardised score that learns all it needs from the rows given to `fit`.

    X may hold NaN. After `fit`, `machine_` is the model as plain arrays, and `held_out_` has each row's
    prediction in the inner folds, or NaN where it took part in none. `feature_importances_` says what the
    predictions rest on, and `feature_weights_` what an odd value can disturb. Each sums to 1.
    """

    random_state: int
    _most_rows_each = MOST_SESSIONS_EACH

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` names each row's subject, so that inner folds keep a subject's rows together."""
        values, scores = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **_CHECKS)
        check_consistent_length(scores, groups)
        subjects = np.arange(len(scores)) if groups is None else renumber(np.asarray(groups))
        if subjects.max() == 0:
            raise ValueError("`groups` names one subject; fitting needs at least two.")
        rows = thinned(subjects, self._most_rows_each)
        values, scores = values if len(rows) == len(values) else values[rows], scores[rows].astype(np.float64)
        mean, spread = scores.mean(), scores.std() or 1.0
        fit = self._fit(values, (scores - mean) / spread, subjects[rows])
        self.machine_ = fit.machine.stretched(spread, mean)
        self.feature_importances_ = fit.importances / (fit.importances.sum() or 1.0)
        weights = fit.importances if fit.weights is None else fit.weights
        self.feature_weights_ = weights / (weights.sum() or 1.0)
        self.held_out_ = np.full(len(subjects), np.nan)
        if fit.held_out is not None:
            self.held_out_[rows] = fit.held_out * spread + mean
        self.choice_ = fit.choice
        return self

    def predict(self, X: ArrayLike) -> F64:
        check_is_fitted(self)
        return self.machine_.predict(validate_data(self, X, reset=False, **_CHECKS))

    def inner_splits(self, scores: F64, subjects: Ints, folds: int) -> list[tuple[Ints, Ints]]:
        """Folds by subject within the training rows."""
        rng = np.random.default_rng(self.random_state)
        return list(splits(deal(scores, subjects, min(folds, subjects.max() + 1), rng)))

    @abstractmethod
    def _fit(self, values: F32, scores: F64, subjects: Ints) -> Fit: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def fit_scaling(values: F32, limit: float) -> Scaling:
    """Each column's mean and SD over its defined values."""
    centre, spread = np.empty((2, values.shape[1]), np.float32)
    step = max(64, 100_000 // len(values))  # the float64 copy then stays in the processor's cache
    for first in range(0, values.shape[1], step):
        part = values[:, first : first + step].astype(np.float64)
        missing = np.isnan(part)
        count = np.maximum(len(part) - np.count_nonzero(missing, axis=0), 1)
        np.copyto(part, 0, where=missing)
        mean = part.sum(axis=0) / count
        part -= mean
        np.copyto(part, 0, where=missing)
        deviation = np.sqrt(np.einsum("ij,ij->j", part, part) / count)
        varies = deviation > np.maximum(1e-6 * np.abs(mean), 1e-30)  # by more than float32's rounding
        centre[first : first + step], spread[first : first + step] = mean, np.where(varies, deviation, np.inf)
    return Scaling(centre, spread, limit)


def imputed(z_scores: F32) -> F32:
    """With every missing value at the mean."""
    return np.where(np.isnan(z_scores), np.float32(0), z_scores)


def correlations(z_scores: F32, scores: F64, weights: F64) -> F32:
    """Each column's weighted Pearson correlation with the score; 0 where either does not vary."""
    filled, shares = imputed(z_scores), weights / weights.sum()
    centred = scores - shares @ scores
    covariance, mean = np.array([shares * centred, shares], np.float32) @ filled
    variance = shares.astype(np.float32) @ np.square(filled, out=filled) - mean**2
    product = variance * np.float32(shares @ centred**2)
    result: F32 = covariance / np.sqrt(np.where(product > 1e-10, product, np.inf))
    return result


def add_subject_effect(kernel: F64, subjects: Ints, variance: float) -> None:
    """Give each subject an offset of their own, in place: a mixed model's random intercept.

    What speech does not explain of a score is alike in a person's visits, and the same in a session and its
    copy. The offset takes it up, while their differences are still fitted closely. A new person has none.
    """
    for rows in gen_batches(len(kernel), _ROWS_AT_ONCE):
        kernel[rows] += variance * (subjects[rows, None] == subjects)


def solve(
    kernel: NDArray[Any], scores: F64, weights: F64 | None, *, cost: float, epsilon: float | None
) -> Solution:
    """Fit epsilon-SVR on a precomputed kernel or, without `epsilon`, nu-SVR with nu = 0.5."""
    # Inner loops call this thousands of times on small matrices, where the checks cost more than the fit.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        kind = NuSVR if epsilon is None else partial(SVR, epsilon=epsilon)
        svr = kind(kernel="precomputed", C=cost).fit(kernel, scores, weights)
    dual = np.zeros(len(scores))
    dual[svr.support_] = svr.dual_coef_[0]
    return Solution(dual, float(svr.intercept_[0]))


def fit_machine(
    values: F32,
    scores: F64,
    weights: F64 | None,
    *,
    blocks: list[Ints],
    block_weights: F64,
    scaling: Scaling,
    gain: F32,
    kernel: Kernel,
    cost: float,
    epsilon: float | None,
    subject_effect: tuple[Ints, float] | None = None,
) -> FittedSVR:
    """Fit on a weighted sum of the blocks' kernels. `scaling` and `gain` span all columns."""
    columns = np.concatenate(blocks)
    edges = np.cumsum([0, *map(len, blocks)])
    support = np.empty((len(values), len(columns)), np.float32)
    norms = np.empty((len(blocks), len(values)))
    matrix = np.zeros((len(values), len(values)))
    for place, block in enumerate(blocks):
        points, norms[place] = embed(scaling.take(block).z_scores(values.take(block, axis=1)), gain[block])
        support[:, edges[place] : edges[place + 1]] = points
        products = points @ points.T
        for rows in gen_batches(len(values), _ROWS_AT_ONCE):
            matrix[rows] += block_weights[place] * kernel.of(products[rows], norms[place, rows], norms[place])
    if subject_effect:
        add_subject_effect(matrix, *subject_effect)
    dual, intercept = solve(matrix, scores, weights, cost=cost, epsilon=epsilon)
    used = dual != 0
    return FittedSVR(
        columns,
        *scaling.take(columns),
        gain[columns],
        edges,
        block_weights,
        int(kernel),
        support[used],
        norms[:, used],
        dual[used],
        intercept,
        np.array([-np.inf, np.inf]),
    )
