"""From recordings to the table that a model reads, and the same sessions as if recorded another way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speechmotor.features.definitions import definition_of
from speechmotor.features.sets import FEATURE_SETS
from speechmotor.schemas.features import (
    ELSEWHERE,
    INTELLIGIBILITY,
    SINGLE_CHANGES,
    SPEECH_TIME,
    TIMING,
    UTTERANCE_COUNT,
    FeatureSettings,
    ModelTable,
)
from speechmotor.schemas.labels import natural_order
from speechmotor.schemas.names import kind_of, task_key
from speechmotor.schemas.notes import Note
from speechmotor.store.folder import Store
from speechmotor.study.extraction import Extracted, Request, extract, to_table
from speechmotor.study.problems import intrusions
from speechmotor.study.workers import Workers

_WRONG_TASK = (
    *("speech_for_vowel", "mostly_speech", "broken_vowel"),
    *("vowel_for_ddk", "vowel_for_speech", "speech_for_ddk"),
)
_MOST_COPIED = 1000  # sessions: more would teach nothing new about rooms, and the fit's cost is quadratic
_TRIED_EVERY = 8  # sessions, for each single change: the four together then cost half a pass
_MOST_TRIED = 40  # sessions, for each
_MOST_NAMED = 10  # recordings, in a note


def model_request(sets: Sequence[str], settings: FeatureSettings, *, by_phrase: bool) -> Request:
    """`timing` is always among the sets, as it gives each row its weight."""
    return Request(tuple(dict.fromkeys([*sets, TIMING])), settings, by_phrase, assessed=True, spoken=True)


def unusable(done: Extracted) -> Note | None:
    """Why no number should be drawn from a recording's sound."""
    quality = done.assessment.quality if done.results else None
    if not quality:
        return Note("verbatim", text=done.refusal.rstrip(".")) if done.refusal else None
    # The trials that are of the task, if there are any, are used alone.
    if quality.unusable or any(
        measure.verdict == "ok" and _of_sound(measure.measure) for measure in done.assessment.measures
    ):
        return quality.unusable
    return next((problem for problem in quality.problems if problem.code in _WRONG_TASK), None)


def _of_sound(measure: str) -> bool:
    return definition_of(measure).source == "audio"


def left_out(extracted: Sequence[Extracted]) -> tuple[Note, ...]:
    """Notes on the recordings whose sound a model did without, wholly or in part."""
    found = [
        Note("left_out_recording", name=str(done.entry.label.key), reason=reason)
        for done in extracted
        if (reason := unusable(done))
    ]
    named = [*found[:_MOST_NAMED], *["..."] * (len(found) > _MOST_NAMED)]
    notes = [Note("left_out_recordings", recordings=named, count=len(found))] if found else []
    used = (done for done in extracted if done.results and not unusable(done))
    if count := sum(bool(intrusions(done.entry.label.task, done.assessment)) for done in used):
        notes.append(Note("with_intrusions", count=count))
    return tuple(notes)


def model_table(
    extracted: Sequence[Extracted], request: Request, originals: Sequence[Extracted] = ()
) -> ModelTable:
    """To a model, unusable sound is missing, and `Vowel` and `vowel` are one task.

    Changed recordings are judged by their `originals`.
    """
    table = to_table(extracted, request)
    names, values = table.columns.name, table.values
    kinds = np.array([row.kind or kind_of(row.task) or "" for row in table.rows])
    weights = np.ones(len(values))
    if SPEECH_TIME in names:
        counts, seconds = (values[:, names.index(name)] for name in (UTTERANCE_COUNT, SPEECH_TIME))
        weights = np.where(np.isin(kinds, ("vowel", "ddk")), counts, seconds).astype(np.float64)
    # Only a set text takes as long as the speaker needs. The clock ends the other tasks.
    values[
        np.ix_(np.isin(kinds, ("vowel", "ddk", "monologue")), np.array(table.columns.family) == TIMING)
    ] = np.nan
    if soundless := {
        done.entry.label.key for done in originals or extracted if not done.entry.audio or unusable(done)
    }:
        rows = [row[:4] in soundless for row in table.rows]
        values[np.ix_(rows, [not sensor for sensor in table.columns.sensor])] = np.nan
    keyed = tuple(row._replace(task=task_key(row.task)) for row in table.rows)
    return ModelTable(keyed, table.columns, values, np.nan_to_num(weights))


def changed_tables(
    store: Store, workers: Workers, extracted: Sequence[Extracted], request: Request, changes: Sequence[str]
) -> dict[str, ModelTable]:
    """The sessions with sound again, under each change. Their features are cached like any others."""
    heard = {done.entry.label.visit for done in extracted if done.entry.audio and not unusable(done)}
    visits = sorted(heard, key=lambda visit: tuple(map(natural_order, visit)))
    tables = {}
    for change in changes if any(FEATURE_SETS[name].signals == ("audio",) for name in request.sets) else ():
        if change == ELSEWHERE:
            chosen = set(visits[:: len(visits) // (_MOST_COPIED + 1) + 1])
        else:
            every = max(_TRIED_EVERY, len(visits) // _MOST_TRIED)
            chosen = set(visits[SINGLE_CHANGES.index(change) :: every])
        if originals := [done for done in extracted if done.entry.label.visit in chosen]:
            again = replace(request, assessed=False, change=change)
            # Listening again would double the wait. A card's few single changes are heard, and show the cost.
            kept = {INTELLIGIBILITY} & {*request.sets} if change == ELSEWHERE else set()
            anew = replace(again, sets=tuple(name for name in request.sets if name not in kept))
            found = extract(store, workers, [done.entry for done in originals], anew)
            for copy, original in zip(found, originals, strict=True):
                copy.results.update({name: original.results[name] for name in kept & original.results.keys()})
            tables[change] = model_table(found, again, originals)
    return tables
