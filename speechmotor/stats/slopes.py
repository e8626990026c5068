"""Change per month by arm, each measure's sensitivity to it, and the people that a trial needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from speechmotor.schemas.arrays import F64, Ints
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.slopes import DIFFERENCE, EVERYONE, Course, GroupSlope, Slopes
from speechmotor.schemas.results.statistics import ALPHA, MONTH_DAYS
from speechmotor.schemas.scores import condition_in, covariate_of
from speechmotor.stats.design import (
    Design,
    confounders,
    design_of,
    far_values,
    left_out,
    require_two_levels,
    unequal_visits,
)
from speechmotor.stats.fields import Field
from speechmotor.stats.inference import (
    hedges_factor,
    people_per_arm,
    q_values,
)
from speechmotor.stats.series import Series, fit_series
from speechmotor.stats.table import SessionTable, first_sessions

_FAR_SPAN = 1.5  # times the next longest follow-up: early enrolment alone seldom leaves such a gap
_WRONG_YEAR_MONTHS = 9  # at least this is added by a mistyped year, with visits three months apart

Mapper = Callable[[Callable[[Series], list[GroupSlope]], list[Series]], Iterable[list[GroupSlope]]]


def fit_slopes(
    table: SessionTable,
    *,
    by: str | None = None,
    adjust: Sequence[str] = (),
    measures: Sequence[str] | None = None,
    slowing: float = 0.3,
    power: float = 0.8,
    keep_doubtful: bool = True,
    mapper: Mapper = map,
) -> Slopes:
    """Fit a mixed model to each outcome. Time runs from each person's first session.

    Parameters
    ----------
    table
        The sessions. Those of one person on one day are averaged into a visit.
    by
        The field that names the arms. A difference is the later arm's slope less the earlier's.
    adjust
        Fields to adjust for. One that changes between visits shifts the level. A fixed one, such as sex
        or the age at the first session, shifts the slope too. A change of device always shifts the level.
    measures
        The outcomes, as for `SessionTable.select`. Clinical scales are always shown beside them.
    slowing
        The share of the change that a treatment is to prevent.
    power
        The chance that a trial of the stated size shows that slowing, at a two-sided 5%.
    keep_doubtful
        Whether doubtful values count. A note gives the result of the other choice.
    mapper
        Stands in for `map`, to spread the measures over workers. It must keep their order.

    Examples
    --------
    >>> fit_slopes(table, by="arm", slowing=0.3).ranking("placebo")  # doctest: +SKIP
    """
    if not 0 < slowing <= 1:
        raise UsageError(f"A slowing of {100 * slowing:g}% is impossible. Give over 0% and at most 100%.")
    if not 0.5 <= power < 1:
        raise UsageError(f"A power of {100 * power:g}% suits no trial. Give from 50% to under 100%.")
    table = table.select(measures, without=[*filter(None, [by]), *adjust], with_scales=True)
    dated = np.isfinite(table.days)
    if not dated.any():
        raise InputError("No session has a date or a time, so there is no change per month. Add them.")
    notes = left_out(table, np.ones_like(dated), dated, "date")
    table = table.take(dated).with_first_ages()
    design = design_of(table, table.field(by) if by else Field("", (EVERYONE,) * len(table.subjects)), adjust)
    level = design.level_of_people("Slopes need one arm a person: pick the sessions of one condition.")
    if by:
        require_two_levels(design.by)
        if DIFFERENCE in design.by.levels:
            raise InputError(
                f"`{by}` has a level `{DIFFERENCE}`, which names a row of the result. Rename it."
            )
    notes += [*design.notes, *confounders(design), *unequal_visits(design, level)]
    days, person = design.table.days, design.person
    months = (days - days[first_sessions(person, days)][person]) / MONTH_DAYS
    spans = months[first_sessions(person, -days)]
    notes += [*far_values(design), *_far_dates(spans, design.subjects)]
    visits, visit = np.unique(np.column_stack([person, np.floor(days)]), axis=0, return_inverse=True)
    _require_one_condition(design, visit.ravel())
    if len(visits) == len(design.subjects):
        raise InputError(
            "Nobody was recorded on two days, so there is no change per month. Add later visits."
        )
    steps = _equipment_steps(design)
    if steps:
        people = len(np.unique(person[np.hstack([*steps.values()]).any(axis=1)]))
        notes.append(Note("devices_changed", columns=list(steps), people=people))
    shared = (tuple(design.by.levels), level, person, visit.ravel(), months)
    with_steps = np.hstack([design.covariates, *steps.values()])
    work = [
        Series(
            outcome,
            *shared,
            design.adjusted_for if outcome.is_score else (*design.adjusted_for, *steps),
            design.covariates if outcome.is_score else with_steps,
            values,
            doubtful & np.isfinite(values),
            keep_doubtful,
        )
        for outcome, values, doubtful in zip(
            table.outcomes, design.table.values.T, design.table.doubtful.T, strict=True
        )
    ]
    rows = [row for found in mapper(fit_series, work) for row in found]
    return Slopes(
        by=design.by.name or None,
        adjusted_for=design.adjusted_for,
        slowing=slowing,
        power=power,
        people=design.people,
        median_visits=float(np.median(np.bincount(visits[:, 0].astype(int)))),
        median_months=float(np.median(spans)),
        rows=tuple(_with_trial_size(row, slowing, power) for row in _ranked(rows)),
        courses=tuple(_course(series, design.subjects) for series in work),
        notes=tuple(notes),
    )


def _ranked(rows: list[GroupSlope]) -> list[GroupSlope]:
    """With the false discovery rate and the rank among the rows of each group."""
    rows = list(rows)
    for group in {row.group for row in rows}:
        places = [place for place, row in enumerate(rows) if row.group == group]
        places.sort(key=lambda place: (rows[place].p is None, -(rows[place].sensitivity or 0)))
        qs = q_values([rows[place].p for place in places])
        for rank, (place, q) in enumerate(zip(places, qs, strict=True), 1):
            rows[place] = replace(rows[place], q=q, rank=None if rows[place].sensitivity is None else rank)
    return rows


def _with_trial_size(row: GroupSlope, slowing: float, power: float) -> GroupSlope:
    if row.sensitivity is None or row.q is None or row.df is None:
        return row
    if row.q >= ALPHA:  # no number of people shows the slowing of a change that may not be there
        return replace(row, notes=(*row.notes, Note("no_clear_change", q=row.q)))
    # An effect size from few people runs high, and a trial that is planned on it runs short.
    unbiased = row.sensitivity * hedges_factor(row.df)
    size, low, high = (
        people_per_arm(slowing * sensitivity, power) if sensitivity else None
        for sensitivity in (unbiased, row.sensitivity_high, row.sensitivity_low)
    )
    return replace(row, people_per_arm=size, people_per_arm_low=low, people_per_arm_high=high)


def _require_one_condition(design: Design, visit: Ints) -> None:
    """A mean of ON and OFF is neither, and a visit that lacks one of them would look like change."""
    fields = design.table.conditions()
    if any(field.name in design.adjusted_for for field in fields):
        return
    for field in reversed(fields):  # a column of conditions is easier to pick from than the sessions
        conditions = np.array([condition_in(label) for label in field.labels])
        pairs = {pair for pair in zip(visit.tolist(), conditions.tolist(), strict=True) if pair[1]}
        if len(pairs) > len(dict(pairs)):
            names = " and ".join(sorted({condition for _, condition in pairs}))
            raise UsageError(
                f"Sessions of one day differ in `{field.name}` ({names}), and would be averaged. Pick one "
                f"condition with --where, or give --adjust {field.name}."
            )


def _equipment_steps(design: Design) -> dict[str, F64]:
    """Regressors for changes of device and codec since a person's first session, which look like decline.

    A device that is not named may be any other, so it is a level like the rest.
    """
    table, steps = design.table, {}
    first = first_sessions(design.person, table.days)[design.person]
    for name in (name for name in table.fields if name not in (design.by.name, *design.adjusted_for)):
        if covariate_of(name) == "device" or name == "codec":
            codes = table.field(name).codes
            levels = np.unique([codes[moved := codes != codes[first]], codes[first][moved]])
            if levels.size:
                steps[name] = 1.0 * np.equal.outer(codes, levels) - np.equal.outer(codes[first], levels)
    return steps


def _far_dates(spans_months: F64, subjects: Sequence[str]) -> Iterable[Note]:
    """One visit in a wrong year flattens its arm's slope."""
    others, longest = map(float, np.sort([0.0, *spans_months])[-2:])
    if others and longest > max(_FAR_SPAN * others, others + _WRONG_YEAR_MONTHS):
        yield Note("far_date", subject=subjects[int(spans_months.argmax())], months=longest, others=others)


def _course(series: Series, subjects: list[str]) -> Course:
    person, columns = series.visits(series.keep_doubtful)
    names = tuple(subjects[each] for each in person)
    groups = tuple(series.levels[code] for code in series.level[person])
    return Course(
        *series.outcome[:2], names, groups, tuple(columns[:, 1].tolist()), tuple(columns[:, 0].tolist())
    )
