"""The half-width of a prediction interval, from errors on held-out subjects."""

import numpy as np

from speechmotor.modeling.folds import renumber, subject_weights
from speechmotor.schemas.arrays import F64, Ints
from speechmotor.schemas.results import COVERAGE

MIN_SUBJECTS = round(COVERAGE / (1 - COVERAGE))  # with fewer, the conformal interval is unbounded


def half_width(errors: F64, subjects: Ints) -> float:
    """The error that a session of a new subject stays within, nine times in ten.

    Subjects are exchangeable and their sessions are not. So each subject has one share of the weight,
    spread over their sessions, and the new subject's share lies at infinity.
    """
    known = np.isfinite(errors)
    sizes, subjects = np.abs(errors[known]), renumber(subjects[known])
    weights, count = subject_weights(subjects), int(subjects.max()) + 1
    if count < MIN_SUBJECTS:
        from scipy.special import stdtrit

        student = stdtrit(count, (1 + COVERAGE) / 2) * np.sqrt(weights @ sizes**2 / count)
        return float(max(student, sizes.max()))
    order = np.argsort(sizes)
    place = int(np.searchsorted(np.cumsum(weights[order]), COVERAGE * (count + 1) - 1e-9))
    return float(sizes[order[min(place, len(order) - 1)]])
