"""One measure's slopes: from its sessions to a mixed model, and from that to rows."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from speechmotor.schemas.arrays import F64, Ints, Mask
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.slopes import DIFFERENCE, GroupSlope
from speechmotor.stats.design import doubt_note, unequal_shares
from speechmotor.stats.inference import (
    FEWEST_PEOPLE,
    Estimate,
    centred,
    with_covariates,
)
from speechmotor.stats.mixed import MixedFit, fit_mixed
from speechmotor.stats.table import Outcome, means_by


@dataclass(frozen=True)
class Series:
    """One measure's sessions: an item of work that can be sent to another process."""

    outcome: Outcome
    levels: tuple[str, ...]
    level: Ints  # of each person
    person: Ints  # of each session, as are the rest
    visit: Ints  # the same for a person's sessions of one day; rises with person and time
    months: F64
    adjusted_for: tuple[str, ...]
    covariates: F64
    values: F64
    doubtful: Mask
    keep_doubtful: bool

    def visits(self, with_doubtful: bool) -> tuple[Ints, F64]:
        """Each visit's person, and its means of the value, the month and the covariates."""
        among = np.isfinite(self.values) & (with_doubtful | ~self.doubtful)
        visits, first, visit = np.unique(self.visit[among], return_index=True, return_inverse=True)
        columns = np.column_stack([self.values, self.months, self.covariates])[among]
        return self.person[among][first], means_by(visit, columns, len(visits))


def fit_series(series: Series) -> list[GroupSlope]:
    """One measure's rows, before it is set against the other measures."""
    rows = _rows(series, series.keep_doubtful)
    others = _rows(series, not series.keep_doubtful) if series.doubtful.any() else rows
    arms = len(series.levels)
    everyone = np.bincount(series.level, minlength=arms)
    missing = everyone - [row.people for row in rows[:arms]]
    doubted = np.bincount(series.level[np.unique(series.person[series.doubtful])], minlength=arms)
    for place, (row, other) in enumerate(zip(rows, others, strict=True)):
        names = [name for name in series.levels if name in (row.group, row.earlier, row.later)]
        own = np.isin(series.levels, names)
        notes = unequal_shares(names, missing[own].tolist(), everyone[own].tolist())
        if doubted[own].any():
            notes += unequal_shares(names, doubted[own].tolist(), everyone[own].tolist(), doubt=True)
            values = {name: getattr(other, name) for name in ("per_month", "low", "high", "p")}
            people = dict(zip(names, doubted[own].tolist(), strict=True))
            changes = _conclusion(row) != _conclusion(other)
            notes.append(doubt_note(people, values, kept=series.keep_doubtful, changes_conclusion=changes))
        rows[place] = replace(row, notes=(*row.notes, *notes))
    return rows


def _conclusion(row: GroupSlope) -> int:
    return ((row.low or 0) > 0) - ((row.high or 0) < 0)


def _rows(series: Series, with_doubtful: bool) -> list[GroupSlope]:
    person, columns = series.visits(with_doubtful)
    arms, arm = len(series.levels), series.level[person]
    seen = np.bincount(person, minlength=len(series.level))
    people, followed = (np.bincount(series.level[seen > least], minlength=arms) for least in (0, 1))
    large = np.flatnonzero(followed >= FEWEST_PEOPLE)
    fit, failure = None, Note("not_converged")
    if large.size:
        kept = np.isin(arm, large)
        values, months, member = columns[kept, 0], columns[kept, 1], 1.0 * np.equal.outer(arm[kept], large)
        covariates = _covariate_terms(columns[kept, 2:], months, person[kept])
        design = with_covariates(np.hstack([member * months[:, None], member]), covariates)
        if not centred(values).any():
            failure = Note("no_variation")
        elif design is None:
            failure = Note("inseparable", columns=series.adjusted_for)
        elif people[large].sum() < (needed := design.shape[1] - len(large) + FEWEST_PEOPLE - 1):
            failure = Note("too_few_for_covariates", people=int(people[large].sum()), needed=needed)
        else:
            fit = fit_mixed(values, design, months, person[kept])
    changed = np.unique(person[1:][(np.diff(person) == 0) & (np.diff(columns[:, 0]) != 0)])
    rows = []
    for own in (*combinations(range(arms), 1), *combinations(range(arms), 2)):
        names, places = [series.levels[code] for code in own], list(own)
        counts = int(people[places].sum()), int(np.isin(arm, own).sum())
        row = GroupSlope(*series.outcome[:3], names[0], *counts, series.outcome.is_score)
        if len(own) == 2:
            row = replace(row, group=DIFFERENCE, earlier=names[0], later=names[1])
        if (fewest := int(followed[places].min())) < FEWEST_PEOPLE:
            row = replace(row, notes=(Note("too_few_followed", people=fewest, needed=FEWEST_PEOPLE),))
        elif not np.isin(series.level[changed], own).any():  # as with controls at the top of a scale
            row = replace(row, notes=(Note("no_variation"),))
        elif fit is None:
            row = replace(row, notes=(failure,))
        else:
            slope = np.searchsorted(large, own)
            baseline = float(fit.coefficients[len(large) + slope[0]]) if len(own) == 1 else None
            row = _with_estimate(replace(row, baseline=baseline), _slope(fit, slope))
        rows.append(row)
    return rows


def _covariate_terms(covariates: F64, months: F64, person: Ints) -> F64:
    """Centred on the average person, whose slope the arms' terms then are."""
    _, first, own = np.unique(person, return_index=True, return_inverse=True)
    is_fixed = np.isclose(covariates, covariates[first][own]).all(axis=0)
    fixed = centred(covariates[first][:, is_fixed])[own]
    return np.hstack([fixed, fixed * months[:, None], centred(covariates[:, ~is_fixed])])


def _slope(fit: MixedFit, terms: Ints) -> Estimate:
    """One arm's slope, or the second's less the first's."""
    weights = np.eye(len(fit.coefficients))[terms]
    arms = [fit.contrast(each) for each in weights]
    if len(arms) == 1:
        return arms[0]
    # Where one arm varies more, the difference rests on that arm's people alone, as in Welch's test.
    df = sum(arm.se**2 for arm in arms) ** 2 / sum(arm.se**4 / arm.df for arm in arms)
    difference = fit.contrast(weights[1] - weights[0])
    return difference._replace(df=min(df, difference.df))


def _with_estimate(row: GroupSlope, slope: Estimate) -> GroupSlope:
    low, high = slope.interval
    row = replace(row, per_month=slope.value, low=low, high=high, df=slope.df, p=slope.p)
    if row.group == DIFFERENCE:
        return row
    # What one enrolled person tells of the slope, given this study's visits, noise and dropout.
    sd = slope.se * row.people**0.5
    least, most = slope._replace(value=abs(slope.value)).interval_in_sds(sd)
    return replace(
        row, sensitivity=abs(slope.value) / sd, sensitivity_low=max(least, 0.0), sensitivity_high=most
    )
