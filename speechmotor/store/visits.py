"""The rules by which the parts of a whole visit enter a session, and replace an earlier split of it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from speechmotor.schemas.annotations import overlaid
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.labels import Label
from speechmotor.schemas.names import next_free_run, task_key
from speechmotor.schemas.recording import EXCLUDED, Interval, Recording, is_exclusion
from speechmotor.schemas.results.ingest import Outcome
from speechmotor.store.editing import SessionEditor
from speechmotor.store.merging import admit
from speechmotor.store.session import describe

_SAME_PART = 0.5  # of an earlier part's length: with less under its name, it has become another part

logger = logging.getLogger(__name__)


def admit_visit(
    session: SessionEditor, path: Path, parts: Sequence[Recording], *, may_replace: bool, by_name: bool
) -> Iterator[Outcome]:
    """Store each part. An earlier split of the same file gives way only with `may_replace`."""
    incoming = [describe(part) for part in parts]
    source = incoming[0].sources[0]
    earlier = [
        entry
        for entry in session.untouched
        for old in entry.sources
        if entry.audio and (entry.movement != "articulograph" or incoming[0].movement == "articulograph")
        if old.sha256 == source.sha256
        or (may_replace and by_name and entry.audio.info.span_s and old.name == source.name)
    ]
    same = {_cut_of(entry): entry.label for entry in earlier}
    cuts = {_cut_of(entry) for entry in incoming}
    stale = [entry.label.key for entry in earlier if _cut_of(entry) not in cuts]
    if stale and not may_replace:
        raise InputError(
            f"it is already stored, split in another way ({', '.join(map(str, stale))}). "
            "Pass --replace to store it as it is split now."
        )
    taken = [entry.label for key, entry in session.entries.items() if key not in stale]
    labels: list[Label] = []
    for entry in incoming:
        known = same.get(_cut_of(entry))
        labels.append(replace(entry.label, run=known.run) if known else _with_run(entry.label, taken, labels))
    for part, entry, label in zip(parts, incoming, labels, strict=True):  # all of the file, or none of it
        session.require_own(part, replace(entry, label=label))
    recut = [e for e in earlier if e.label.key in stale and e.sources[0].sha256 == source.sha256]
    _refuse_lost_exclusions(session, recut, dict(zip(labels, incoming, strict=True)))
    excluded = [span for entry in recut for span in _own_exclusions(session, entry)]
    for key in stale:
        edited = {name for edit in session.annotated(key).edits if not edit.ingested for name in edit.tiers}
        is_recut = any(entry.label.key == key for entry in recut)
        if lost := sorted(name for name in edited if not (is_recut and is_exclusion(name))):
            logger.warning(
                "%s: the edits of the annotations of %s go with the earlier split: %s.",
                *(path, key, ", ".join(lost)),
            )
        session.forget_edits(key)
    for part, entry, label in zip(parts, incoming, labels, strict=True):
        part = replace(part, label=label)
        if label.key in stale:
            session.put(part)
            outcome = Outcome(str(path), "replaced", session.entries[label.key])
        else:
            outcome = admit(session, path, part, may_replace=may_replace, by_name=False, leaving=stale)
        if outcome.entry and (spans := [*_within(excluded, entry)]):
            name = next(filter(is_exclusion, part.annotations or {}), EXCLUDED)
            tier = overlaid((part.annotations or {}).get(name, ()), spans)
            session.annotate(outcome.entry.label.key, {name: tier})
        yield outcome
    for key in set(stale) - {label.key for label in labels}:
        session.drop(key)


def _span_of(entry: Entry) -> Interval:
    """Where a part lies in its file."""
    assert entry.audio
    return Interval(*entry.audio.info.span_s or (0.0, entry.seconds))


def _own_exclusions(session: SessionEditor, entry: Entry) -> Iterator[Interval]:
    """The spans that were excluded in the study, in the file's time. The file brings its own again."""
    start_s = _span_of(entry).start_s
    brought = session.annotated(entry.label.key, only_ingested=True).tiers
    for name, tier in session.annotated(entry.label.key).tiers.items():
        for span in tier if is_exclusion(name) else ():
            if span not in brought.get(name, ()):
                yield span._replace(start_s=start_s + span.start_s, end_s=start_s + span.end_s)


def _within(spans: Sequence[Interval], part: Entry) -> Iterator[Interval]:
    """What a part holds of these spans of its file, in its own time."""
    first_s, last_s, _ = _span_of(part)
    for start_s, end_s, text in spans:
        start_s, end_s = round(max(start_s - first_s, 0.0), 6), round(min(end_s, last_s) - first_s, 6)
        if end_s > start_s:
            yield Interval(start_s, min(end_s, part.seconds), text)


def _refuse_lost_exclusions(session: SessionEditor, recut: Sequence[Entry], new: dict[Label, Entry]) -> None:
    """An excluded part is known by its name. A split that gives that name to other sound would lift it."""
    by_key = {label.key: entry for label, entry in new.items()}
    for entry in recut:
        span, heir = _span_of(entry), by_key.get(entry.label.key)
        kept_s = sum(one.end_s - one.start_s for one in _within([span], heir)) if heir else 0.0
        for rule in session.rules:
            named = rule.exclusion
            lasts = kept_s >= _SAME_PART * entry.seconds and named.start_s is None
            if named.task and rule.holds_for(entry) and not lasts:
                raise InputError(
                    f"it is now split in a way that would lift this exclusion: {named}. Take that back with "
                    "`speechmotor exclude --undo`, ingest again, and exclude the part under its new name."
                )


def _cut_of(entry: Entry) -> object:
    assert entry.audio
    return task_key(entry.label.task), entry.audio.info.span_s, entry.sources[0].sha256


def _with_run(label: Label, stored: Sequence[Label], before: Sequence[Label]) -> Label:
    """A stated run serves each task's first part. The parts that repeat a task are 2-2, 2-3 and so on."""
    if label.run is None:
        return next_free_run(label, [*stored, *before])
    repeats = sum(task_key(one.task) == task_key(label.task) for one in before)
    return replace(label, run=f"{label.run}-{repeats + 1}") if repeats else label
