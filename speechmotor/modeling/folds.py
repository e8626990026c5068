"""Who is held out when. `subjects` numbers each row's subject from 0, leaving no number out."""

from collections.abc import Iterator

import numpy as np

from speechmotor.schemas.arrays import F64, Ints

# More rows of one person add time, and teach next to nothing about other people.
MOST_SESSIONS_EACH = 25
MOST_PHRASES_EACH = 400


def subject_means(values: F64, subjects: Ints) -> F64:
    return np.bincount(subjects, values) / np.bincount(subjects)


def subject_weights(subjects: Ints) -> F64:
    """Row weights under which every subject counts once, however often they were recorded."""
    return 1 / np.bincount(subjects)[subjects]


def deal(scores: F64, subjects: Ints, folds: int, rng: np.random.Generator | None) -> Ints:
    """Each row's fold. Whole subjects are dealt in the order of their mean score, like cards.

    With `rng`, ties and every round of the deal are shuffled. Without, this is the ALS paper's deal.
    """
    means = subject_means(scores, subjects)
    count = len(means)
    if rng is None:
        order, dealt = np.argsort(means, kind="stable"), np.arange(count) % folds
    else:
        order = np.lexsort((rng.random(count), means))
        dealt = rng.permuted(np.tile(np.arange(folds), (-(-count // folds), 1)), axis=1).ravel()[:count]
    fold_of_subject = np.empty(count, np.int64)
    fold_of_subject[order] = dealt
    return fold_of_subject[subjects]


def splits(fold_of_row: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The training rows and the held-out rows of each fold."""
    for fold in np.unique(fold_of_row):
        yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)


def thinned(subjects: Ints, most_each: int) -> Ints:
    """The rows that remain when each subject keeps a limited number, evenly spread."""
    kept = []
    for rows in np.split(np.argsort(subjects, kind="stable"), np.cumsum(np.bincount(subjects))[:-1]):
        count = min(len(rows), most_each)
        kept.append(rows[np.arange(count) * len(rows) // count])
    return np.sort(np.concatenate(kept))


def renumber(subjects: Ints) -> Ints:
    return np.unique(subjects, return_inverse=True)[1].astype(np.int64)
