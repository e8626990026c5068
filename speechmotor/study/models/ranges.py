"""The ranges that a prediction's measures are shown beside. None pools patients with known controls."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from speechmotor.features.definitions import definition_of
from speechmotor.features.measures.own_pitch import at_own_pitch
from speechmotor.features.sets import group_of, is_corrected
from speechmotor.modeling.comparison import slot_name
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.labels import SessionKey
from speechmotor.schemas.names import NEVER_AVERAGED, own_task
from speechmotor.schemas.results.evaluation import Among, CohortPercentile, Prediction
from speechmotor.schemas.results.measures import Assessment
from speechmotor.schemas.results.models import Layout, Trained
from speechmotor.schemas.results.pooling import session_values, session_verdict
from speechmotor.schemas.results.reference import FEWEST_CONTROLS, position_of
from speechmotor.schemas.scores import Column, shown
from speechmotor.study.extraction import ASSESSMENT, Extracted
from speechmotor.study.movement import is_of_motion
from speechmotor.study.questions.reference import Comparison
from speechmotor.study.summaries import spellings_of, summary_of

_CONTROL = r"(healthy[ _-]?)?(controls?|ctrl|ctl)|healthy|hc|normal"
# By the name of a column, the cells that mark a healthy control. A trial's control arm is not one.
_MARKS = {
    r"(.*_)?(group|cohort|diagnosis|status)|dx|class|label|condition|category|type": _CONTROL,
    r"(is_|has_)?(patient|case|pd|als|parkinsons?|dysarthria)|status|class|label": "0|no?|false",
    r"(is_)?(control|healthy|hc)": "1|y(es)?|true",
}


def one_group(sessions: Sequence[SessionKey], scores: Mapping[str, Column]) -> tuple[Among, list[SessionKey]]:
    """The sessions that a model's ranges come from: its controls if they are enough, or else its patients."""
    controls = {key for key in sessions if re.fullmatch(rf"({_CONTROL})[ _-]?\d+", key.subject.casefold())}
    for name, cells in scores.items():
        if marks := "|".join(cell for column, cell in _MARKS.items() if re.fullmatch(column, name)):
            controls |= {
                key for key in sessions if key in cells and re.fullmatch(marks, shown(cells[key]).casefold())
            }
    if not controls:
        return "cohort", list(sessions)
    if len(controls) == len(sessions) or len({key.subject for key in controls}) >= FEWEST_CONTROLS:
        return "controls", [key for key in sessions if key in controls]
    return "patients", [key for key in sessions if key not in controls]


class Pooled(NamedTuple):
    value: float
    is_ok: bool


def measures_by_slot(recordings: Sequence[Extracted], layout: Layout) -> dict[tuple[str, str, str], Pooled]:
    """One session's value of each measure, by the model's task, the measure's name and its unit.

    Where the model pools vowels or syllable trains, each still has values of its own.
    """
    by_slot = defaultdict(list)
    mixed = {slot.name for slot in layout.slots if slot.pooled and slot.name in NEVER_AVERAGED}
    for entry, assessment in _assessed(recordings):
        if slot := slot_name(layout, entry.label):
            by_slot[own_task(entry.label.task) if slot in mixed else slot].append(assessment.measures)
    found = {}
    for slot, own in by_slot.items():
        for name, value in session_values(own).items():
            verdict, _ = session_verdict([one for take in own for one in take if one.measure == name], value)
            found[slot, name, definition_of(name).unit] = Pooled(value, verdict == "ok")
    return found


def percentiles(recordings: Sequence[Extracted], trained: Trained) -> tuple[CohortPercentile, ...]:
    reference, among = trained.provenance.reference, trained.provenance.reference_among
    origins = {done.entry.movement for done in recordings if done.entry.movement}
    is_alike = len(origins) == 1 and origins == set(trained.provenance.conditions.movement)

    def placed(slot: str, measure: str, unit: str, own: Pooled) -> CohortPercentile:
        low, median, high = reference[slot][measure]
        position = position_of(own.value, low, high) if own.is_ok else None
        return CohortPercentile(slot, measure, unit, own.value, low, median, high, among, position)

    return tuple(
        placed(slot, measure, unit, own)
        for (slot, measure, unit), own in measures_by_slot(recordings, trained.model.layout).items()
        if measure in reference.get(slot, {})
        and (is_alike or not is_of_motion(measure))
        and not is_corrected(group_of("clinical", measure), trained.provenance.versions)
    )


def _assessed(recordings: Sequence[Extracted]) -> list[tuple[Entry, Assessment]]:
    assessed = [done for done in recordings if ASSESSMENT in done.results]
    judged = at_own_pitch([(done.entry.label, done.assessment) for done in assessed])
    return [(done.entry, own) for done, own in zip(assessed, judged, strict=True)]


def beside_reference(
    prediction: Prediction,
    recordings: Sequence[Extracted],
    comparison: Comparison,
    scores: Mapping[str, Column],
) -> Prediction:
    """With a reference file's ranges in place of the model's own."""
    key = SessionKey(prediction.subject, prediction.session)
    assessed = _assessed(recordings)
    visit = summary_of(assessed, spellings_of([entry for entry, _ in assessed]))
    own = {name: cells[key] for name, cells in scores.items() if key in cells}
    visit = comparison.applied(replace(visit, scores=own))
    measures = tuple(
        CohortPercentile(
            one.task,
            one.measure,
            one.unit,
            one.value,
            norm.low,
            norm.median,
            inf if norm.high is None else norm.high,
            "reference",
            norm.position,
        )
        for one in visit.summaries
        if one.value is not None and (norm := one.norm) and norm.low is not None and norm.median is not None
    )
    return replace(prediction, measures=measures, notes=(*prediction.notes, *visit.not_compared))
