"""Could scores that have nothing to do with the speech be predicted as well? Whole subjects are shuffled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speechmotor.modeling.cohort import Cohort
from speechmotor.modeling.crossval import Shuffle, Ticker, cross_validate, shuffled_folds
from speechmotor.modeling.estimator import KernelRegressor
from speechmotor.modeling.folds import subject_means
from speechmotor.schemas.results import Bounds, Permutation

_QUICK_PERMUTATIONS = 999


def with_shuffled_scores(cohort: Cohort, rng: np.random.Generator) -> Cohort:
    """Give each subject another's course of scores, stretched over their own number of visits."""
    subjects = cohort.subjects  # in ascending order
    counts = np.bincount(subjects)
    firsts = np.cumsum(counts) - counts
    donors = rng.permutation(len(counts))[subjects]
    position = (np.arange(len(subjects)) - firsts[subjects] + 0.5) / counts[subjects]
    return replace(cohort, scores=cohort.scores[firsts[donors] + (position * counts[donors]).astype(int)])


def quick_test(cohort: Cohort, shuffles: Sequence[Shuffle], seed: int) -> Permutation:
    """Shuffle the scores against the held-out predictions, training nothing again.

    In cross-validation each pair of subjects meets twice, as each helps to predict the other. That can
    double the variance of the statistic, which a plain shuffle does not see: so its spread is widened.
    """
    lift = np.mean([shuffle.prediction - shuffle.mean for shuffle in shuffles], axis=0)
    predictions, scores = (subject_means(values, cohort.subjects) for values in (lift, cohort.scores))
    scores -= scores.mean()
    rng = np.random.default_rng(seed)
    chance = np.sqrt(2) * np.array(
        [rng.permutation(scores) @ predictions for _ in range(_QUICK_PERMUTATIONS)]
    )
    p_value = (1 + np.count_nonzero(chance >= scores @ predictions)) / (1 + _QUICK_PERMUTATIONS)
    return Permutation(float(p_value), _QUICK_PERMUTATIONS, refitted=False, mae=None)


def refitted_test(
    estimator: KernelRegressor,
    cohort: Cohort,
    first: Shuffle,
    bounds: Bounds,
    ticker: Ticker,
    *,
    permutations: int,
    seed: int,
) -> Permutation:
    """Run the whole cross-validation again on shuffled scores, and compare with the first real shuffle."""

    def errors(scored: Cohort, shuffle: Shuffle) -> list[float]:
        return [np.abs(guess - scored.scores).mean() for guess in (shuffle.prediction, shuffle.mean)]

    rng, chance = np.random.default_rng(seed), []
    for _ in range(permutations):
        shuffled = with_shuffled_scores(cohort, rng)
        fold = shuffled_folds(shuffled, int(first.fold.max()) + 1, seed)
        chance.append(
            errors(shuffled, cross_validate(estimator, shuffled, fold, bounds, ticker, calibrate=False))
        )
    (mae, baseline), (maes, baselines) = errors(cohort, first), np.transpose(chance)
    p_value = (1 + np.count_nonzero(maes * baseline <= mae * baselines)) / (1 + permutations)
    return Permutation(float(p_value), permutations, refitted=True, mae=float(maes.mean()))
