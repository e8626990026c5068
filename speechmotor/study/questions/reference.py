"""Reference ranges from a study's controls, and a person's measures beside them."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Self

from speechmotor.features.sets import SEGMENTS, group_of, is_corrected, versions_of
from speechmotor.schemas.errors import UsageError
from speechmotor.schemas.levels import level_keys, sex_of
from speechmotor.schemas.names import own_task, task_key
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.reference import Placement, Reference
from speechmotor.schemas.results.sessions import SessionSummary, Summary
from speechmotor.schemas.scores import AGE, Codes, Ranges, covariate_of
from speechmotor.stats.fields import text_of
from speechmotor.store.references import load_reference, save_reference
from speechmotor.study.destinations import Destinations
from speechmotor.study.options import File, Names, names
from speechmotor.study.pretrained import Listen

if TYPE_CHECKING:
    from speechmotor.ingest.sheets import Table
    from speechmotor.study.api import Study

_EVERYONE = "all"
_OF_THE_MICROPHONE = ("h1_h2", "hnr", "f1", "f1_range", "f2_range")  # another one often moves these


def reference(
    study: Study,
    *,
    where: str,
    out: File | None = None,
    adjust: Names = ("age", "sex"),
    measures: Names = (),
    listen: Listen = False,
    people: Table | None = None,
    missing: Codes | None = None,
    ranges: Ranges | None = None,
    replace: bool = False,
) -> Reference:
    """For each measure, the range that holds 90% of healthy people of a given age and sex.

    Parameters
    ----------
    where
        Who the controls are: "group == control", or "all" if the study has nobody else.
    out
        Also write the ranges to this JSON file, for `measure`, `report` and `predict`. It holds fitted
        curves, and nobody's id, age or value.
    adjust
        "age", "sex", both, or "none".
    measures
        Only these measures.

    Examples
    --------
    >>> study.reference(where="group == control", out="reference.json").to_frame()
    """
    from speechmotor.stats.reference import build_reference
    from speechmotor.study.questions.sessions import Source, session_table

    output = Destinations("reference", replace=replace).file(out, "reference") if out else None
    source = Source(people=people, missing=missing, ranges=ranges, listen=listen)
    if where.strip().casefold() != _EVERYONE:
        source["where"] = where
    table = session_table(study, source)
    adjusted = [name for name in names(adjust) if name.casefold() != "none"]
    known = set(map(covariate_of, table.fields))
    if lacking := [name for name in adjusted if covariate_of(name) in {"age", "sex"} - known]:
        kept = ",".join(name for name in adjusted if name not in lacking) or "none"
        raise UsageError(
            f"The study has no column of {' or '.join(lacking)}. Ingest a sheet that has it, or give "
            f"--adjust {kept}."
        )
    versions = versions_of("clinical") | versions_of(SEGMENTS)
    built = build_reference(table, adjust=adjusted, measures=names(measures) or None, versions=versions)
    origins = {each[:2]: each.movement for each in table.outcomes}
    sourced = (dataclasses.replace(one, movement=origins[one.task, one.measure]) for one in built.ranges)
    devices = [name for field in table.fields_of("device") for name in field.levels]
    built = dataclasses.replace(
        built, ranges=tuple(sourced), device=devices[0] if len(devices) == 1 else None
    )
    if output:
        with output.writing() as path:
            save_reference(path, built)
    return built


@dataclass(frozen=True)
class Comparison:
    """A reference file, if there is one, and what the user has said of the person."""

    reference: Reference | None = None
    age: float | None = None
    sex: str | None = None

    @classmethod
    def of(cls, file: File | None, age: float | None = None, sex: str | None = None) -> Self:
        loaded = load_reference(Path(file)) if file else None
        if age is not None and not (isinstance(age, Real) and AGE.low < age <= AGE.high):
            raise UsageError(f"--age is in years, up to {AGE.high:g}, and {age!r} is not.")
        stated = sex_of(text_of(sex)) or None
        codes = {code for each in (loaded.ranges if loaded else ()) for code in each.sexes}
        if stated and stated.casefold() not in map(str.casefold, codes | {"F", "M"}):
            raise UsageError(f"--sex is {' or '.join(sorted(codes - {'F', 'M'}) or 'FM')}, not `{sex}`.")
        return cls(loaded, age, stated)

    def require_one_person(self, subjects: set[str]) -> None:
        if len(subjects) > 1 and (self.age or self.sex):
            raise UsageError(
                f"--age and --sex describe one person, and these recordings are of {len(subjects)}. Give "
                "one person's at a time or, if they are one person's, name them with --subject."
            )

    def applied(self, visit: SessionSummary) -> SessionSummary:
        """With each value's place among the controls. Age and sex come from the scores, unless stated."""
        if not self.reference:
            return visit
        scores = {covariate_of(name): value for name, value in visit.scores.items()}
        age = self.age or (years if isinstance(years := scores.get("age"), float) else None)
        sex = self.sex or text_of(scores.get("sex"))
        origins, known = visit.movement, self.reference.device
        elsewhere = {
            take.task
            for take in visit.takes
            if known and take.device and len({*level_keys("device", (known, take.device)).values()}) > 1
        }
        placed = (
            replace(
                one,
                norm=Placement(notes=(Note("range_of_other_device", device=self.reference.device),))
                if one.task in elsewhere and one.measure in _OF_THE_MICROPHONE
                else _placed(self.reference, one, age, sex, origins.get(one.task)),
            )
            for one in visit.summaries
        )
        return replace(visit, summaries=tuple(placed))


def _placed(
    reference: Reference, summary: Summary, age: float | None, sex: str, origin: str | None
) -> Placement:
    """A doubtful value gets the range and no place in it: the recording may be what put it outside."""
    from speechmotor.stats.reference import place

    tasks = list(dict.fromkeys(each.task for each in reference.ranges))
    if not (task := _same_task(summary.task, tasks)):
        return Placement(notes=(Note("task_not_in_reference", tasks=tasks),))
    if any(
        is_corrected(each, reference.versions) for each in (SEGMENTS, group_of("clinical", summary.measure))
    ):
        return Placement(notes=(Note("range_outdated"),))
    for each in reference.ranges:
        if (
            (each.task, each.measure) == (task, summary.measure)
            and each.movement
            and origin not in each.movement
        ):
            return Placement(notes=(Note("range_of_other_movement", known=each.movement, own=origin),))
    value = summary.value if summary.verdict == "ok" else None
    return place(reference, task=task, measure=summary.measure, value=value, age=age, sex=sex)


def _same_task(task: str, tasks: list[str]) -> str | None:
    """By name, since two passages give different values. `a` and `vowel_a` are both just that vowel."""
    same = [name for name in tasks if task_key(name) == task_key(task)]
    return next(iter(same or [name for name in tasks if own_task(name) == own_task(task)]), None)
