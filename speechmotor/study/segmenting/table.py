"""`Study.segments`."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

from speechmotor.report.spreadsheet import write_records
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.labels import RecordingKey
from speechmotor.schemas.names import names_of_task
from speechmotor.schemas.notes import Note
from speechmotor.schemas.signals import FROM_JAW
from speechmotor.store.folder import Store
from speechmotor.study.options import File, Id, Names, feature_settings, names
from speechmotor.study.outputs.sharing import Shared, coded_order
from speechmotor.study.pretrained import Listen, worker_gb
from speechmotor.study.segmenting.tracks import first_of, tell_jaw_methods

if TYPE_CHECKING:
    import pandas as pd

    from speechmotor.study.api import Study
    from speechmotor.study.segmenting.rows import Part, Wanted

_COST = 0.03  # seconds of work for a second of recording
_RECORDINGS_AT_ONCE = 16
_NAMES_SHOWN = 30

logger = logging.getLogger(__name__)


def segments(
    study: Study,
    tier: str,
    *,
    labels: Names = (),
    gesture: str | None = None,
    from_jaw: bool = False,
    listen: Listen = False,
    subject: str | None = None,
    session: Id | None = None,
    task: str | None = None,
    out: File | None = None,
    textgrids: File | None = None,
    replace: bool = False,
    share: bool = False,
) -> pd.DataFrame:
    """A row for each labelled interval of a tier, with its times, measures and verdicts.

    Parameters
    ----------
    tier
        A tier of the recordings' annotations. "trial", "phrase", "syllable" and "repetition" are detected
        where they are not marked, and with `listen` so are "word" and "phone".
    labels
        Only the intervals with these labels. `*` stands for any text, as in "AA*".
    gesture
        Add the landmarks of this sensor's gesture in each interval, or of "lip_aperture".
    textgrids
        A folder to which the gestures are written, to be corrected in Praat. Corrections found there are
        stored with the study, and obeyed from then on.
    share
        Code the ids, and keep only the labels that `labels` spells out.

    Examples
    --------
    >>> study.segments("phones", labels="B,P,M", gesture="lip_aperture")
    """
    import pandas as pd

    from speechmotor.study.segmenting.corrections import GestureGrids
    from speechmotor.study.segmenting.rows import Wanted, doubt_halved, parts_of

    if textgrids and (share or not gesture):
        raise UsageError(
            "--textgrids writes gestures with their labels, so it needs --gesture and cannot go with --share."
        )
    from_jaw = from_jaw or (gesture or "").casefold().replace(" ", "_").endswith(FROM_JAW)
    wanted = Wanted(tier, tuple(names(labels)), gesture, from_jaw, feature_settings(listen=listen))
    rule = study._destinations("segments", replace=replace, share=share)
    output = rule.file(out, "table") if out else None
    entries, grids = _of_task(study._entries(subject, session), task), None
    if textgrids and gesture:
        what = "_".join(f"{tier} {gesture}".casefold().split())
        grids = GestureGrids(study._store, rule, Path(textgrids), entries, what, replace=replace)
        entries = _of_task(study._entries(subject, session), task)  # with the corrections

    sessions = [list(own) for _, own in groupby(entries, lambda entry: entry.label.visit)]
    items = [
        own[at : at + _RECORDINGS_AT_ONCE]
        for own in sessions
        for at in range(0, len(own), _RECORDINGS_AT_ONCE)
    ]
    costs_s = [_COST * sum(entry.seconds for entry in item) for item in items]
    work = partial(parts_of, Store(study._store.root.resolve()), wanted)
    parts = _with_rows(
        list(
            chain.from_iterable(
                study._workers.map(work, items, costs_s, "Measuring", worker_gb=worker_gb(wanted.settings))
            )
        ),
        wanted,
    )
    doubt_halved(study._store, study._workers, parts, study._entries(subject, session))
    tell_jaw_methods((part.entry.label.key, part.jaw_method) for part in parts)

    codes = Shared(study._store) if share else None
    if codes:
        parts.sort(key=lambda part: coded_order(codes.recording(part.entry.label.key)))
    tables = [_columns(part, wanted, codes) for part in parts]
    header = sorted(dict.fromkeys(chain.from_iterable(tables)), key=lambda name: name == "reasons")
    joined = {
        name: [cell for table in tables for cell in table.get(name, [None] * len(table["label"]))]
        for name in header
    }
    if output:
        with output.writing() as path:
            write_records(
                path, [dict(zip(header, row, strict=True)) for row in zip(*joined.values(), strict=True)]
            )
    for part in parts:
        if grids and part.textgrid:
            grids.write(part.entry.label.key, part.textgrid, part.entry.seconds)
    return pd.DataFrame(joined)


def _of_task(entries: list[Entry], task: str | None) -> list[Entry]:
    names = task and names_of_task(task, [entry.label for entry in entries])
    chosen = [entry for entry in entries if task is None or entry.label.task in (names or ())]
    if not chosen:
        raise InputError(
            f"No recording has the task `{task}`. They have: {_listed(e.label.task for e in entries)}."
        )
    return chosen


def _listed(texts: Iterable[str]) -> str:
    known = list(dict.fromkeys(texts))
    return ", ".join(known[:_NAMES_SHOWN]) + (", ..." if len(known) > _NAMES_SHOWN else "") or "none"


def _with_rows(parts: Sequence[Part], wanted: Wanted) -> list[Part]:
    """What a recording lacks is named, and stops the others only if they all lack it."""
    problems = defaultdict(list)
    for part in parts:
        if part.problem:
            problems[part.problem].append(part.entry.label.key)
    said = [f"{first_of(keys)}: {problem}" for problem, keys in problems.items()]
    filled = [part for part in parts if part.intervals]
    if said and all(part.problem for part in filled):
        raise InputError("\n".join(said))
    if all(part.labels is None for part in parts):
        tiers = _listed(tier for part in parts for tier in part.tiers)
        raise InputError(
            f"No recording has a tier `{wanted.tier}`. They have: {tiers}. "
            "With sound, `trial`, `phrase` and `syllable` are detected, and with movement `repetition`."
        )
    if not filled:
        labels = _listed(label for part in parts for label in part.labels or ())
        asked = f" labelled {' or '.join(wanted.labels)}. Its labels are: {labels}" if wanted.labels else ""
        raise InputError(f"The tier `{wanted.tier}` has no interval{asked}.")
    for problem in said:
        logger.warning("%s", problem)
    if lacking := sum(part.labels is None for part in parts):
        logger.info("Recordings without this tier, which get no row: %d.", lacking)
    return filled


def _columns(part: Part, wanted: Wanted, codes: Shared | None) -> dict[str, Sequence[object]]:
    """Labels are free text, and spell out what was said: only those that were asked for are shared."""
    key, count = part.entry.label.key, len(part.intervals)
    asked = {label.casefold() for label in wanted.labels}
    worded: Callable[[Note], str] = cache(codes.note) if codes else str
    ids = zip(RecordingKey._fields, codes.recording(key) if codes else key, strict=True)
    table: dict[str, Sequence[object]] = {name: [value] * count for name, value in ids}
    table["label"] = [
        text if not codes or text.casefold() in asked else None for _, _, text in part.intervals
    ]
    table["start_s"] = [span.start_s for span in part.intervals]
    table["end_s"] = [span.end_s for span in part.intervals]
    table["duration_s"] = [round(span.end_s - span.start_s, 9) for span in part.intervals]
    judged = {codes.feature(name) if codes else name: column for name, column in part.measures.items()}
    if gestures := part.gestures:
        table |= {name: values.tolist() for name, values in gestures.values.items()}
        table["gesture_direction"] = gestures.directions
        table["gesture_origin"] = ["user" if corrected else "detector" for corrected in gestures.corrected]
        table["gesture_verdict"] = gestures.verdict.verdicts()
    if part.jaw_method:
        table["jaw_method"] = [
            "translation" if part.jaw_method.code == "jaw_translation" else "rotation"
        ] * count
    for name, column in judged.items():
        table[name], table[f"{name}_verdict"] = column.values.tolist(), column.verdicts()

    by_reason: list[dict[Note, list[str]]] = [defaultdict(list) for _ in range(count)]
    for name, column in (({"gesture": gestures.verdict} if gestures else {}) | judged).items():
        for row, reasons in column.reasons.items():
            for reason in reasons:
                by_reason[row][reason].append(name)
    table["reasons"] = [
        ". ".join(f"{', '.join(measures)}: {worded(reason)}" for reason, measures in row.items())
        for row in by_reason
    ]
    return table
