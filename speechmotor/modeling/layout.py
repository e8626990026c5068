"""From a table of recordings to a model's input rows. Training and prediction share this one path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speechmotor.schemas.arrays import F32, F64, Ints, Mask
from speechmotor.schemas.features import SPEECH_TIME, SPOKEN_SYLLABLES, TIMING, FeatureTable, ModelTable
from speechmotor.schemas.labels import Kind, SessionKey
from speechmotor.schemas.names import kind_of, names_of_task, plain_task, task_key
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.models import Layout, Slot
from speechmotor.schemas.results.pooling import pooled

SOUND = ""
_LIKE_COUNT = 1.5  # within this factor of the usual number of files, a phrase was missed or repeated


@dataclass(frozen=True)
class Inputs:
    """A model's input rows, and the sessions that they belong to."""

    values: F32
    session_of_row: Ints
    sessions: tuple[SessionKey, ...]  # every session of the table, also one that has no row
    lacking: tuple[tuple[Note, ...], ...]  # for each session
    used: Sequence[list[list[int]]]  # for each session and slot: the table's rows behind it


def pool_of(task: str, kind: Kind | None) -> Kind:
    """The kind under which a task is pooled. A name that says nothing is taken for a phrase's."""
    return kind or kind_of(task) or "phrase"


def slot_of(slots: Sequence[Slot], task: str, kind: Kind | None) -> int | None:
    """The slot that a recording fills, if any. `Vowel A (1)` fills `vowel_a`."""
    named = [place for place, slot in enumerate(slots) if not slot.pooled]
    for key in (task_key, plain_task):
        if len(found := [place for place in named if key(slots[place].name) == key(task)]) == 1:
            return found[0]
    pool = pool_of(task, kind)
    return next((place for place, slot in enumerate(slots) if slot.pooled and slot.name == pool), None)


def slots_of_rows(slots: Sequence[Slot], table: FeatureTable) -> Ints:
    """Each row's slot, or -1. Beside a session's `vowel`, its `sustained vowel` is another task."""
    found = {pair: slot_of(slots, *pair) for pair in {(row.task, row.kind) for row in table.rows}}
    places = [found[row.task, row.kind] for row in table.rows]
    members: dict[tuple[SessionKey, int], list[int]] = {}
    for at, (row, place) in enumerate(zip(table.rows, places, strict=True)):
        if place is not None and not slots[place].pooled:
            members.setdefault((row.visit, place), []).append(at)
    for (_, place), rows in members.items():
        if len({table.rows[at].task for at in rows}) > 1:
            names = names_of_task(slots[place].name, [table.rows[at] for at in rows])
            for at in rows:
                places[at] = place if table.rows[at].task in names else None
    return np.array([-1 if place is None else place for place in places], np.int64)


def signals_of_rows(table: FeatureTable) -> dict[str, Mask]:
    """For sound and for each sensor, the rows that hold any of its features."""
    sensors, defined = np.array(table.columns.sensor), np.isfinite(table.values)
    names = (name for name in dict.fromkeys(table.columns.sensor) if "+" not in name)
    return {name: np.any(defined, axis=1, where=sensors == name) for name in names}


def describe(slot: Slot, signals: Sequence[str] = ()) -> Note:
    """Name a task, or some of its signals, for a message."""
    task = Note("pooled_task" if slot.pooled else "named_task", task=slot.name)
    parts = [Note("usable_sound" if name == SOUND else "named_sensor", sensor=name) for name in signals]
    return Note("signals_in_task", signals=parts, slot=task) if signals else task


def arrange(layout: Layout, table: FeatureTable) -> Inputs:
    """Pick the layout's columns by name, and average each session's recordings of a task."""
    members: dict[SessionKey, list[list[int]]] = {}
    slot_of_row = slots_of_rows(layout.slots, table)
    for place, (row, slot) in enumerate(zip(table.rows, slot_of_row, strict=True)):
        by_slot = members.setdefault(row.visit, [[] for _ in layout.slots])
        if slot >= 0:
            by_slot[slot].append(place)

    present = signals_of_rows(table)
    lacking = tuple(_lacking(layout.slots, by_slot, present) for by_slot in members.values())
    used = [
        [
            _usable(rows, slot, present, whole=layout.by_phrase)
            for rows, slot in zip(by_slot, layout.slots, strict=True)
        ]
        for by_slot in members.values()
    ]
    # For each input row: its session, and the table's rows behind each of its parts.
    if layout.by_phrase:
        plan = [(session, [[row]]) for session, parts in enumerate(used) for rows in parts for row in rows]
    else:
        plan = [(session, parts) for session, parts in enumerate(used) if any(parts)]

    place_of = {name: place for place, name in enumerate(table.columns.name)}
    values = np.full((len(plan), sum(map(len, layout.features))), np.nan, np.float32)
    weights = table.weights if isinstance(table, ModelTable) else np.ones(len(table.rows))
    timed = np.flatnonzero(np.array(table.columns.family) == TIMING)
    timings = [
        [_per_take(table, rows, slot, timed) for rows, slot in zip(parts, layout.slots, strict=True)]
        for parts in used
    ]
    start = 0
    for part, names in enumerate(layout.features):
        places = np.array([place_of.get(name, -1) for name in names], np.int64)
        there = np.flatnonzero(places >= 0)
        source, target = places[there], start + there
        for out, (session, parts) in zip(values, plan, strict=True):
            if rows := parts[part]:
                mean = pooled(table.values[rows], table.columns.name, weights[rows])
                mean[timed] = timings[session][slot_of_row[rows[0]]]
                out[target] = mean[source]
        start += len(names)
    session_of_row = np.array([session for session, _ in plan], np.int64)
    return Inputs(values, session_of_row, tuple(members), lacking, used)


def spoken_amount(table: FeatureTable, rows: Sequence[int]) -> tuple[int, float]:
    """The number of timed recordings among these rows, and their seconds of speech."""
    names = table.columns.name
    seconds = (
        table.values[rows, names.index(SPEECH_TIME)] if SPEECH_TIME in names else np.full(len(rows), np.nan)
    )
    takes = {table.rows[row][:4] for row, known in zip(rows, np.isfinite(seconds), strict=True) if known}
    return len(takes), float(np.nansum(seconds))


def _per_take(table: FeatureTable, rows: list[int], slot: Slot, timed: Ints) -> F64:
    """A task's totals for each of the recordings that the cohort would have made of it, as logarithms.

    Far fewer files than usual are joined phrases, or else phrases are missing; far more are split or
    repeated. The amount of speech tells which.
    """
    takes, speech_s = spoken_amount(table, rows)
    if not (slot.takes and takes and speech_s):
        return np.full(len(timed), np.nan)
    if max(takes / slot.takes, slot.takes / takes) > _LIKE_COUNT:
        takes = min(takes, slot.takes, key=lambda count: abs(np.log(speech_s / count / slot.take_s)))
    totals: F64 = np.nansum(table.values[rows][:, timed].astype(np.float64), axis=0)
    return np.log1p(totals / takes)


def syllables_per_take(table: FeatureTable, rows: list[int], slot: Slot) -> float:
    """NaN where the task is not timed."""
    if SPOKEN_SYLLABLES not in table.columns.name:
        return np.nan
    column = np.array([table.columns.name.index(SPOKEN_SYLLABLES)])
    return float(np.expm1(_per_take(table, rows, slot, column)[0]))


def pool(predictions: F64, session_of_row: Ints, sessions: int) -> F64:
    """Each session's mean over its rows. NaN where it has none."""
    known = np.isfinite(predictions)
    counts = np.bincount(session_of_row[known], minlength=sessions)
    sums = np.bincount(session_of_row[known], predictions[known], minlength=sessions)
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def _lacking(slots: Sequence[Slot], by_slot: list[list[int]], present: dict[str, Mask]) -> tuple[Note, ...]:
    found = []
    for slot, rows in zip(slots, by_slot, strict=True):
        absent = [name for name in slot.signals if name not in present or not present[name][rows].any()]
        if absent:
            found.append(describe(slot, absent if rows else ()))
    return tuple(found)


def _usable(rows: list[int], slot: Slot, present: dict[str, Mask], *, whole: bool) -> list[int]:
    """The rows with any of the slot's signals or, if `whole`, with as many as the best of them has."""
    counts = [sum(name in present and bool(present[name][row]) for name in slot.signals) for row in rows]
    least = max([1, *counts]) if whole else 1
    return [row for row, count in zip(rows, counts, strict=True) if count >= least]
