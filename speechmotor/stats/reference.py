"""Reference ranges from controls, by age and sex, and a person's place in them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil, floor, isfinite
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, boxcox, inv_boxcox, ndtri, stdtr, stdtrit

from speechmotor.schemas.arrays import F64, Ints
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.levels import sex_of
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.reference import (
    COVERAGE,
    FEWEST_CONTROLS,
    Curve,
    Placement,
    Reference,
    ReferenceRange,
    Term,
    position_of,
)
from speechmotor.schemas.scores import covariate_of
from speechmotor.stats.design import left_out
from speechmotor.stats.fields import listed, text_of
from speechmotor.stats.inference import ROUNDING
from speechmotor.stats.table import Outcome, SessionTable

FEWEST_OF_A_SEX = 5  # fewer would leave that sex's mean too close to one person's value
_CONTROLS_FOR_CURVES = 30  # enough for a bend with age
_OF_A_SEX_FOR_CURVES = 15  # enough for a trend and a spread of its own
_AT_AGE_LIMIT = 3  # each limit is the mean age of this many controls, so that it is nobody's own
_TIED_SHARE = 0.25  # with more controls on one value, as with counts, percentiles mean little
_EXPONENTS = (0.5, 0.0, -0.5, 2.0, 3.0)
_WORTH_TRANSFORMING = 2.0  # in deviance: Akaike's price of one more parameter
_OUTLIER_SDS = 5.0  # robust SDs: one normal value in two million
_MISFIT_P = 0.001  # that so many controls lie beyond a limit; strict, since a study has many measures
_SCORING_STEPS = 6
_MIDDLE_AGE_YEARS, _AGE_STEP_YEARS = 60.0, 10.0  # the origin and unit of the stored curves
_TAIL = (1 - COVERAGE) / 2


def build_reference(
    table: SessionTable,
    *,
    adjust: Sequence[str] = ("age", "sex"),
    measures: Sequence[str] | None = None,
    versions: Mapping[str, int] | None = None,
) -> Reference:
    """The range that holds 90% of healthy people's sessions, for each measure.

    Parameters
    ----------
    table
        The controls' sessions. Each person gives their first value that is not doubtful: a mean of
        visits would vary less than the one session that is to be judged.
    adjust
        `age`, `sex`, both or neither.
    measures
        The measures, as for `SessionTable.select`. By default, all but clinical scores.
    versions
        Of the code that measured them, to be kept with the ranges.

    Examples
    --------
    >>> reference = build_reference(table.where("group == control"))  # doctest: +SKIP
    """
    if others := [name for name in adjust if covariate_of(name) not in ("age", "sex")]:
        raise UsageError(f"A reference range is adjusted for age and sex only, not for {listed(others)}.")
    table = table.select(measures)
    fields = {covariate_of(name) or name: table.field(name) for name in adjust}
    keep, notes = np.ones(len(table.subjects), bool), []
    for name, field in fields.items():
        notes += left_out(table, keep, field.known, name)
        keep = keep & field.known
    person = table.people()[1]
    if (controls := len(np.unique(person[keep]))) < FEWEST_CONTROLS:
        known = f" of known {' and '.join(fields)}" if fields else ""
        raise InputError(f"There are {controls} controls{known}. A reference range needs {FEWEST_CONTROLS}.")
    ages = fields["age"].numbers() if "age" in fields else None
    sexes = np.array(fields["sex"].labels) if "sex" in fields else None
    order = np.flatnonzero(keep)[np.argsort(table.days[keep], kind="stable")]
    ranges = []
    for outcome, values, doubtful in zip(table.outcomes, table.values.T, table.doubtful.T, strict=True):
        if outcome.is_score and not measures:
            continue
        usable = order[(np.isfinite(values) & ~doubtful)[order]]
        found = _range(outcome, values, ages, sexes, usable[np.unique(person[usable], return_index=True)[1]])
        if isinstance(found, Note):
            notes.append(Note("without_range", task=outcome.task, measure=outcome.measure, reason=found))
        else:
            ranges.append(found)
    if not ranges:
        raise InputError(
            f"No measure has trusted and varied values from {FEWEST_CONTROLS} of the {controls} controls. "
            "Add controls, or see why their values are doubtful or withheld."
        )
    return Reference(controls, tuple(fields), tuple(ranges), tuple(notes), dict(versions or {}))


def place(
    reference: Reference,
    *,
    task: str,
    measure: str,
    value: float | None = None,
    age: float | None = None,
    sex: str | None = None,
) -> Placement:
    """The range for someone of this age and sex, and where their value lies in it.

    Parameters
    ----------
    reference
        From `build_reference`.
    task, measure
        As the reference names them.
    value
        Of one session. Without it, only the limits are given.
    age, sex
        In years, and as F or M. There is no range for an age or sex that the controls did not have.

    Examples
    --------
    >>> place(reference, task="vowel", measure="cpps", value=11.2, age=67, sex="F").position  # doctest: +SKIP
    'below'
    """
    found = next((each for each in reference.ranges if (each.task, each.measure) == (task, measure)), None)
    if found is None:
        return Placement(notes=(Note("no_range"),))
    if found.ages and (age is None or not found.ages[0] <= age <= found.ages[1]):
        is_known = age is not None and isfinite(age)
        return Placement(
            notes=(
                Note(
                    "age_outside" if is_known else "age_needed", youngest=found.ages[0], oldest=found.ages[1]
                ),
            )
        )
    sexes, own = [each.casefold() for each in found.sexes], sex_of(text_of(sex)).casefold()
    if sexes and own not in sexes:
        return Placement(notes=(Note("sex_outside" if own else "sex_needed", sexes=found.sexes),))
    terms = _terms(np.array([age or 0.0]), np.array([own in sexes[1:]], np.float64))
    (mean, mean_variance), (log_variance, doubt) = (
        _at(each, terms) for each in (found.mean, found.log_variance)
    )
    # A prediction interval: the doubt about both curves widens it. The log of a variance that is
    # estimated on df degrees of freedom has a variance of 2 / df.
    sd, df = np.sqrt(np.exp(log_variance) + mean_variance), 2 / doubt
    limits = mean + sd * stdtrit(df, [_TAIL, 0.5, 1 - _TAIL])
    low, median, high = (_restored(found, limit) for limit in limits)
    notes = (Note("outliers_left_out", controls=found.outliers),) if found.outliers else ()
    placement = Placement(low, median, high, controls=found.controls, notes=notes)
    if value is None or not isfinite(value):
        return placement
    scaled = (value + found.shift) / found.scale
    normal = _transformed(np.array(scaled if found.exponent == 1 else max(scaled, ROUNDING)), found.exponent)
    return replace(
        placement,
        percentile=100 * float(stdtr(df, (normal - mean) / sd)),
        position=position_of(value, low, high),
    )


def _transformed(values: F64, exponent: float) -> F64:
    return values - 1 if exponent == 1 else np.asarray(boxcox(values, exponent))


def _restored(found: ReferenceRange, normal: float) -> float | None:
    """None for an upper limit that the transformation puts at infinity."""
    if found.exponent != 1 and found.exponent * normal <= -1:
        return 0.0 if found.exponent > 0 else None
    scaled = normal + 1 if found.exponent == 1 else inv_boxcox(normal, found.exponent)
    value = float(scaled * found.scale - found.shift)
    return max(value, 0.0) if found.is_never_negative else value


def _terms(ages: F64, second_sex: F64) -> dict[Term, F64]:
    age = (ages - _MIDDLE_AGE_YEARS) / _AGE_STEP_YEARS
    return {
        "constant": np.ones_like(age),
        "age": age,
        "age_squared": age**2,
        "sex": second_sex,
        "age_by_sex": age * second_sex,
    }


def _at(curve: Curve, terms: dict[Term, F64]) -> tuple[float, float]:
    """A curve's value for one person, and the variance of that value."""
    own = np.concatenate([terms[name] for name in curve.terms])
    return float(own @ curve.coefficients), float(own @ np.array(curve.covariance) @ own)


class _Fit(NamedTuple):
    deviance: float
    exponent: float
    mean: Curve
    log_variance: Curve
    z: F64


def _range(
    outcome: Outcome, values: F64, ages: F64 | None, sexes: np.ndarray | None, rows: Ints, outliers: int = 0
) -> ReferenceRange | Note:
    """From the sessions `rows`, one for each person."""
    kept: list[str] = []
    counts = np.array([len(rows)])
    if sexes is not None:
        names, counts = np.unique(sexes[rows], return_counts=True)
        commonest = np.sort(np.argsort(-counts, kind="stable")[:2])
        commonest = commonest[counts[commonest] >= FEWEST_OF_A_SEX]
        kept, counts = names[commonest].tolist(), counts[commonest]
        rows = rows[np.isin(sexes[rows], kept)]
    if len(rows) < FEWEST_CONTROLS:
        return Note("too_few_controls", controls=len(rows), needed=FEWEST_CONTROLS)
    own = values[rows]
    if (tied := int(np.unique(own, return_counts=True)[1].max()) / len(own)) > _TIED_SHARE:
        return Note("too_many_ties", share=tied)
    years = np.zeros(len(rows)) if ages is None else ages[rows]
    terms = _terms(
        years, np.zeros(len(rows)) if sexes is None else np.isin(sexes[rows], kept[1:]).astype(float)
    )
    of_mean: list[Term] = ["constant", "age", "sex"]
    of_spread: list[Term] = ["constant", "age"]
    if len(rows) >= _CONTROLS_FOR_CURVES:
        of_mean.append("age_squared")
        if counts.min() >= _OF_A_SEX_FOR_CURVES:
            of_mean, of_spread = [*of_mean, "age_by_sex"], [*of_spread, "sex"]
    scale = float(f"{np.abs(own).mean():.1g}")  # rounded, since it only keeps the numbers near 1
    shift = 0.1 * scale if own.min() == 0 else 0.0  # a zero has no logarithm
    columns = _independent(terms, of_mean), _independent(terms, of_spread)
    exponents = (1.0, *_EXPONENTS) if own.min() >= 0 else (1.0,)
    fits = (_fit((own + shift) / scale, exponent, *columns) for exponent in exponents)
    fit = min(fits, key=lambda each: each.deviance + _WORTH_TRANSFORMING * (each.exponent != 1))
    gaps = np.abs(fit.z - np.median(fit.z))
    if not outliers and (wild := gaps > _OUTLIER_SDS * np.median(gaps) / ndtri(0.75)).any():
        return _range(outcome, values, ages, sexes, rows[~wild], int(wild.sum()))
    below, above = int(np.sum(fit.z < ndtri(_TAIL))), int(np.sum(fit.z > -ndtri(_TAIL)))
    if bdtrc(max(below, above) + outliers - 1, len(rows) + outliers, _TAIL) < _MISFIT_P:
        return Note("poor_fit", below=below, above=above, outliers=outliers, controls=len(rows))
    years = np.sort(years)
    limits = floor(years[:_AT_AGE_LIMIT].mean()), ceil(years[-_AT_AGE_LIMIT:].mean())
    return ReferenceRange(
        *outcome[:3],
        controls=len(rows),
        ages=None if ages is None else limits,
        sexes=tuple(kept),
        exponent=fit.exponent,
        shift=shift,
        scale=scale,
        is_never_negative=bool(own.min() >= 0),
        mean=fit.mean,
        log_variance=fit.log_variance,
        outliers=outliers,
    )


def _independent(terms: dict[Term, F64], names: list[Term]) -> dict[Term, F64]:
    """Without the terms that earlier ones already give, such as sex where all are women."""
    kept: dict[Term, F64] = {}
    for name in names:
        if np.linalg.matrix_rank(np.column_stack([*kept.values(), terms[name]])) > len(kept):
            kept[name] = terms[name]
    return kept


def _fit(scaled: F64, exponent: float, of_mean: dict[Term, F64], of_spread: dict[Term, F64]) -> _Fit:
    """Weighted least squares for the mean, in turn with Fisher scoring for the log of the variance."""
    values = _transformed(scaled, exponent)
    design, spread = np.column_stack(list(of_mean.values())), np.column_stack(list(of_spread.values()))
    logs = np.zeros(spread.shape[1])
    for _ in range(_SCORING_STEPS if len(logs) > 1 else 2):
        weighted = design.T * np.exp(-spread @ logs)
        covariance: F64 = np.asarray(np.linalg.inv(weighted @ design))
        means = covariance @ weighted @ values
        z = (values - design @ means) * np.exp(-spread @ logs / 2)
        free = 1 - np.sum(design @ covariance * weighted.T, axis=1)
        # The overall level has an exact solution, which keeps the steps of the other terms small.
        level = max(z @ z / free.sum(), ROUNDING**2)
        z, covariance = z / level**0.5, covariance * level
        information = np.linalg.inv((spread.T * free) @ spread)
        logs[0] += np.log(level)
        fitted, logs = logs, logs + np.clip(information @ spread.T @ (z**2 - free), -1, 1)
    jacobian = 0.0 if exponent == 1 else (exponent - 1) * np.log(scaled).sum()
    deviance = float(z @ z + np.sum(spread @ fitted) - 2 * jacobian)
    return _Fit(
        deviance,
        exponent,
        _curve(of_mean, means, covariance),
        _curve(of_spread, fitted, 2 * information),
        z,
    )


def _curve(terms: dict[Term, F64], coefficients: F64, covariance: F64) -> Curve:
    return Curve(tuple(terms), tuple(coefficients.tolist()), tuple(map(tuple, covariance.tolist())))
