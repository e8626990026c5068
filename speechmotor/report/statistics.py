"""Groups and slopes in words: the methods paragraph, what needs attention, and the CSV."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from speechmotor.report.numbers import number
from speechmotor.report.spreadsheet import write_records
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.groups import GroupComparison, GroupDifference
from speechmotor.schemas.results.slopes import DIFFERENCE, GroupSlope, Slopes
from speechmotor.schemas.results.statistics import ALPHA, MONTH_DAYS
from speechmotor.schemas.version import __version__

Row = GroupDifference | GroupSlope

_MOST_NAMED = 3  # measures after a note
# Notes of rows that can overturn a finding, and what to say of the rows that have them.
_WARNINGS = {
    "changed": "The conclusion depends on the doubtful values; --drop-doubtful leaves them out",
    "unequal_missing": "Values are missing more often in one group",
    "unequal_doubt": "Values are doubtful more often in one group",
    "skewed": "The values are skewed, so a few people weigh heavily on the mean",
    "unpaired_left_out": "Sessions without a partner are left out",
}


def label(row: Row) -> str:
    """As `--measure` takes it."""
    return f"{row.task}/{row.measure}" if row.task else row.measure


def probability(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.{2 if value >= 0.1 else 3}f}"


def amount(value: float | None) -> str:
    """A slope of a small measure may lie far under what `number` takes for rounding."""
    return f"{value:.3g}" if value and abs(value) < 1e-3 else number(value)


def interval(row: Row) -> str:
    return "-" if row.low is None else f"{amount(row.low)} to {amount(row.high)}"


def level_name(result: GroupComparison | Slopes, level: str) -> str:
    """A code such as 1 says nothing without its column."""
    return f"{result.by} {level}" if level[0].isdigit() and level.replace(".", "").isdigit() else level


def is_finding(row: Row) -> bool:
    return row.q is not None and row.q < ALPHA


def write_rows(path: Path, result: GroupComparison | Slopes) -> None:
    write_records(path, [{**vars(row), "notes": "; ".join(row.notes)} for row in result.rows])


def summary_of(result: GroupComparison | Slopes) -> list[str]:
    """Who was compared, and what came of it."""
    people = _listed([f"{level} ({count:,})" for level, count in result.people.items()])
    adjusted = f", adjusted for {_listed(result.adjusted_for)}" if result.adjusted_for else ""
    levels = list(result.people)
    order = f"{levels[-1]} less {levels[0]}" if len(levels) == 2 else "the later less the earlier"
    if isinstance(result, GroupComparison):
        within = ", each compared with themselves" if result.paired else ""
        return [
            f"People by {result.by}: {people}{within}{adjusted}. A difference is {order}.",
            *(note for note in result.notes if note.code == "sessions_averaged"),
            _found(result.rows, "Differences"),
        ]
    who = f"People by {result.by}: {people}" if result.by else f"People: {sum(result.people.values()):,}"
    lines = [
        f"{who}, with a median of {result.median_visits:g} visits over {result.median_months:.1f} "
        f"months{adjusted}."
    ]
    if not result.by:
        return [*lines, _found(result.rows, "Slopes")]
    differences = [row for row in result.rows if row.group == DIFFERENCE]
    return [*lines, _found(differences, f"Differences in slope ({order})")]


def attention(result: GroupComparison | Slopes) -> list[str]:
    """The result's notes, then those of its rows that bear on a finding, then why rows have no estimate."""
    warned, failed = defaultdict(list), defaultdict(list)
    for row in result.rows:
        if row.p is None:
            # Of three groups, one may be too small while the other two have their estimate.
            is_of_several = len(result.people) > 2 and row.later
            pair = f" for {row.later} less {row.earlier}" if is_of_several else ""
            failed[f"No estimate{pair}, as {_reason(row.notes[0])}"].append(label(row))
            continue
        for note in row.notes:
            code = "changed" if note.values.get("changes_conclusion") else note.code
            if code in _WARNINGS and (row.p < ALPHA or code not in ("skewed", "unequal_doubt")):
                warned[_WARNINGS[code]].append(label(row))
    notes = [note for note in result.notes if note.code != "sessions_averaged"]  # the summary has that
    return [*notes, *(f"{text}: {_some(names)}." for text, names in (warned | failed).items())]


def methods_of(
    result: GroupComparison | Slopes, *, where: str | None, keep_doubtful: bool, measures_version: object
) -> str:
    """For the methods section of a paper. `measures_version` is None where the measures are the user's."""
    sentences, doubtful = [], "kept" if keep_doubtful else "left out"
    if measures_version is not None:
        sentences.append(
            f"Speech measures were computed with speechmotor {__version__} (clinical set, version "
            f"{measures_version}) and pooled over each session's trials and runs. Values that it withheld "
            f"were left missing, and those that it judged doubtful were {doubtful}."
        )
    if where:
        sentences.append(f"The analysis was restricted to sessions that met the condition {where}.")
    sentences += _of_groups(result) if isinstance(result, GroupComparison) else _of_slopes(result)
    sentences.append(
        f"Tests were two-sided, and intervals are 95%. Statistics came from speechmotor {__version__}."
    )
    return " ".join(sentences)


def _of_groups(result: GroupComparison) -> Iterable[str]:
    people = _listed([f"{level} (n = {count})" for level, count in result.people.items()])
    covariates = _listed(result.adjusted_for)
    yield f"Each person's sessions were averaged within each level of {result.by}: {people}."
    if result.paired:
        yield (
            "Conditions were compared within persons by a t test on the paired differences"
            + (f", adjusted by least squares for the differences in {covariates}" if covariates else "")
            + ". For a person who was recorded in both conditions on one day, only such days were used. "
            "The effect size is the mean difference in standard deviations of the differences, with Hedges' "
            "correction and a noncentral t interval."
        )
    else:
        test = (
            f"least squares, adjusted for {covariates}, with heteroscedasticity-consistent (HC2) standard "
            "errors and Satterthwaite degrees of freedom"
        )
        yield f"Groups were compared by {test}." if covariates else "Groups were compared by Welch's t test."
        if any(note.code == "skewed" for row in result.rows for note in row.notes):
            yield (
                "Where the residuals' skewness exceeded 1, a group's variance was raised halfway to the "
                "pooled variance if that was larger."
            )
        yield "The effect size is Hedges' g, with a noncentral t interval."
    yield _false_discoveries(result.rows, "comparisons")


def _of_slopes(result: Slopes) -> Iterable[str]:
    people = _listed([f"{level}, n = {count}" for level, count in result.people.items()])
    arms = (
        f" for each level of {result.by} ({people})" if result.by else f" (n = {sum(result.people.values())})"
    )
    yield (
        f"Sessions of one day were averaged, and time ran in months of {MONTH_DAYS} days from each person's "
        f"first session (median, {result.median_visits:g} visits over {result.median_months:.1f} months). "
        f"Each measure was fitted with a linear mixed model that had a fixed intercept and slope{arms}, and "
        "a correlated random intercept and slope for each person, by restricted maximum likelihood."
    )
    if result.adjusted_for:
        yield (
            f"The models were adjusted for {_listed(result.adjusted_for)}; a covariate that was constant "
            "within persons also entered in interaction with time."
        )
    for changed in (note.values["columns"] for note in result.notes if note.code == "devices_changed"):
        yield f"A change of {_listed(changed)} between visits entered as a step, for measures alone."
    yield (
        "Standard errors were cluster-robust (CR2), with Bell-McCaffrey degrees of freedom. speechmotor's "
        "own implementation of the model was used. It is tested to give the estimates of lme4 and of "
        "statsmodels' MixedLM, which is slower and may fail to converge in small cohorts."
    )
    shown = [row for row in result.rows if row.group == (DIFFERENCE if result.by else result.main_group)]
    yield _false_discoveries(
        shown, "differences in slope, and separately within each arm" if result.by else "slopes"
    )
    yield (
        "Sensitivity to change is the mean slope in standard deviations of one person's estimated slope. "
        f"Sample sizes are for a two-arm trial with this study's visits and dropout, to show a "
        f"{result.slowing:.0%} slowing with {result.power:.0%} power in a t test at the 5% level."
    )


def _false_discoveries(rows: Sequence[Row], noun: str) -> str:
    tested = sum(row.p is not None for row in rows)
    return (
        f"The false discovery rate (q) was controlled by the Benjamini-Hochberg method over {tested} {noun}."
    )


def _found(rows: Sequence[Row], noun: str) -> str:
    tested = sum(row.p is not None for row in rows)
    found = sum(map(is_finding, rows))
    return f"{noun} that hold at a false discovery rate of {ALPHA:.0%}: {found} of {tested}."


def _reason(note: Note) -> str:
    return "too few people have the measure" if note.code.startswith("too_few") else note


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _some(names: Iterable[str]) -> str:
    every = list(dict.fromkeys(names))
    more = len(every) - _MOST_NAMED
    return ", ".join(every[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
