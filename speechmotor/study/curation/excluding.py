"""Setting a person, a session, a recording, a span or a sensor aside, and taking that back."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING

from speechmotor.schemas.annotations import Excluded, Exclusion, distinct, overlaid
from speechmotor.schemas.catalog import Entry, duplicates
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.labels import RecordingKey
from speechmotor.schemas.names import standard_names, task_key
from speechmotor.schemas.recording import EXCLUDED, Interval, Tier, is_exclusion
from speechmotor.schemas.units import quantity
from speechmotor.store.copies import within_stored_tasks
from speechmotor.store.documents import editing_rules
from speechmotor.store.exclusions import Rule, signal_of
from speechmotor.store.folder import Store
from speechmotor.study.curation.annotating import editing_tiers
from speechmotor.study.options import Id, Quantity

if TYPE_CHECKING:
    from speechmotor.study.api import Study

_SEE_LIST = "`speechmotor list` shows what it has."

logger = logging.getLogger(__name__)


def exclude(
    study: Study,
    *,
    subject: str,
    session: Id | None = None,
    task: str | None = None,
    run: Id | None = None,
    start: Quantity | None = None,
    end: Quantity | None = None,
    sensor: str | None = None,
    reason: str | None = None,
    undo: bool = False,
) -> Excluded:
    """Keep a person, a session, a recording, a span or a sensor out of every result. Nothing is deleted.

    Parameters
    ----------
    subject, session
        A person, or one of their sessions, with whatever is ingested there later.
    task, run
        Only these recordings.
    start, end
        Only this span of one recording, as in "3s" or 3.0. By default from its start, or to its end.
    sensor
        Only this sensor.
    reason
        Why. It is listed in reports and exports, but never with `share`.
    undo
        Take the exclusion back or, if none is just as named, all that lie within what is named.

    Examples
    --------
    >>> study.exclude(subject="PD02", session="visit1", task="reading", start=3, end=4, reason="cough")
    """
    reason = " ".join(str(reason or "").split())
    if not (reason or undo):
        raise UsageError("Give either --reason, to say why it is excluded, or --undo.")
    store, visit, take = study._store, *(None if part is None else str(part) for part in (session, run))
    if "" in (subject, visit, task, take, sensor):
        raise UsageError("A name is empty. Leave its option out to mean all of them.")
    asked = Exclusion(subject, visit, task, take, sensor, *_span(start, end), reason=reason)
    if undo:
        return _undo(store, asked)
    person = [entry for c in study._catalogs(subject, None, with_excluded=True) for entry in c.recordings]
    entries = [entry for entry in person if _is_within(entry.label.key, asked)]
    if not entries:
        raise InputError(f"The study has no recording {_pattern(asked)}. {_SEE_LIST}")
    if sensor:
        asked = replace(asked, sensor=_stored_sensor(sensor, entries))
        entries = [entry for entry in entries if entry.motion and asked.sensor in entry.motion.sensors]
    if asked.start_s is not None:
        asked = _in_one_recording(asked, entries)
    if asked.scope == "span":
        _add_span(study, entries[0], asked)
        return Excluded((asked,))
    new = [*_rules_for(store, entries, asked, person)] if asked.task or take else [Rule(asked)]
    with editing_rules(store) as rules:
        renewed = {rule.exclusion for rule in new}
        rules[:] = [*(rule for rule in rules if rule.removed or rule.exclusion not in renewed), *new]
    return Excluded(tuple(rule.exclusion for rule in new))


def exclusions(study: Study, *, subject: str | None = None, session: Id | None = None) -> Excluded:
    """All that is excluded, each with its reason.

    Examples
    --------
    >>> study.exclusions().to_frame()
    """
    catalogs = study._store.catalogs(subject, None if session is None else str(session), with_excluded=True)
    return Excluded(distinct(entry.exclusions for catalog in catalogs for entry in catalog.recordings))


def _span(start: Quantity | None, end: Quantity | None) -> tuple[float | None, float | None]:
    if start is None and end is None:
        return None, None
    start_s = 0.0 if start is None else quantity(str(start), "s")
    end_s = inf if end is None else quantity(str(end), "s")
    if not 0 <= start_s < end_s:
        raise UsageError(
            f"The span is from {start_s:g} to {end_s:g} s. Give a start from 0, and a later end."
        )
    return start_s, end_s


def _is_within(names: RecordingKey | Exclusion, asked: Exclusion) -> bool:
    return (
        names.subject == asked.subject
        and asked.session in (None, names.session)
        and (asked.task is None or task_key(asked.task) == task_key(names.task or ""))
        and asked.run in (None, names.run)
    )


def _pattern(asked: Exclusion) -> str:
    return "/".join(part or "*" for part in (asked.subject, asked.session, asked.task, asked.run))


def _sensor_key(name: str) -> str:
    return standard_names([name])[name].casefold()


def _stored_sensor(name: str, entries: Sequence[Entry]) -> str:
    known = list(dict.fromkeys(one for entry in entries if entry.motion for one in entry.motion.sensors))
    alike = [one for one in known if _sensor_key(one) == _sensor_key(name)]
    if name not in known and not alike:
        raise InputError(
            f"Those recordings have no sensor `{name}`. They have: {', '.join(known) or 'none'}."
        )
    return name if name in known else alike[0]


def _in_one_recording(asked: Exclusion, entries: Sequence[Entry]) -> Exclusion:
    if len(entries) > 1:
        listed = ", ".join(str(entry.label.key) for entry in entries[:5])
        raise UsageError(
            f"A span lies in one recording, and {len(entries)} are named ({listed}). "
            "Choose one with --session, --task and --run."
        )
    (entry,) = entries
    assert asked.start_s is not None and asked.end_s is not None
    if asked.start_s >= entry.end_s:
        raise InputError(f"{entry.label.key} ends at {entry.end_s:g} s, before {asked.start_s:g} s.")
    if not asked.start_s and asked.end_s >= entry.end_s:
        raise UsageError(f"That span is all of {entry.label.key}. Name the recording without a span.")
    return replace(asked, **entry.label.key._asdict(), end_s=min(asked.end_s, entry.end_s))


def _rules_for(
    store: Store, entries: Sequence[Entry], asked: Exclusion, person: Sequence[Entry]
) -> Iterator[Rule]:
    """The copies for which a recording counts go with it, or they would count in its place.

    Other copies stay, so that a take that is stored twice can be excluded under its wrong name alone.
    """
    counting = [entry for entry in person if not entry.is_excluded or entry in entries]
    twice = duplicates(counting, within_stored_tasks(store, counting))
    for entry in entries:
        own = [one for one in counting if twice.get(one.label.key) is entry]
        for one in own:
            if one not in entries:
                logger.warning("%s is a copy of %s, and is excluded with it.", one.label.key, entry.label.key)
        signal, copies = signal_of(entry), tuple(filter(None, map(signal_of, own)))
        twins = (one for one in person if signal_of(one) in (signal, *copies) and one not in (entry, *own))
        named = replace(asked, **entry.label.key._asdict())
        yield Rule(named, signal, tuple(one.label.key for one in twins), copies=copies)


def _add_span(study: Study, entry: Entry, asked: Exclusion) -> None:
    assert asked.start_s is not None and asked.end_s is not None
    with editing_tiers(study._store, entry) as (editor, now):
        name = next(filter(is_exclusion, now.tiers), EXCLUDED)
        tier = overlaid(now.tiers.get(name, ()), [Interval(asked.start_s, asked.end_s, asked.reason)])
        if tier != now.tiers.get(name):
            editor.annotate(entry.label.key, {name: tier})


def _undo(store: Store, asked: Exclusion) -> Excluded:
    def stored() -> list[Entry]:
        entries = (e for c in store.catalogs(asked.subject, with_excluded=True) for e in c.recordings)
        return [entry for entry in entries if _is_within(entry.label.key, asked)]

    entries = stored()
    with editing_rules(store) as rules:
        near = [
            rule
            for rule in rules
            if (_is_within(rule.exclusion, asked) or (rule.signal and any(map(rule.holds_for, entries))))
            and _touches(rule.exclusion, asked)
        ]
        # Taking a person back in must not also bring back the cough that was excluded before.
        exact = [rule for rule in near if rule.exclusion.scope == _scope_of(asked) and not rule.removed]
        taken = exact or near
        rules[:] = [rule for rule in rules if rule not in taken]
    undone = [rule.exclusion for rule in taken]
    if not exact and not asked.sensor:
        undone += [span for entry in entries for span in _drop_spans(store, entry, asked)]
    left = distinct(entry.exclusions for entry in stored())
    if not undone:
        others = f" These hold for it, and each is undone as it is named: {'; '.join(map(str, left[:5]))}."
        raise InputError(f"There is no such exclusion within {_pattern(asked)}.{others if left else ''}")
    return Excluded(tuple(undone), undone=True, still_excluded=left)


def _scope_of(asked: Exclusion) -> str:
    return "recording" if asked.run and asked.is_whole else asked.scope


def _touches(one: Exclusion, asked: Exclusion) -> bool:
    if asked.sensor and _sensor_key(one.sensor or "") != _sensor_key(asked.sensor):
        return False
    if asked.start_s is None or asked.end_s is None:
        return True
    if one.start_s is None or one.end_s is None or bool(one.sensor) != bool(asked.sensor):
        return False
    return one.start_s < asked.end_s and asked.start_s < one.end_s


def _drop_spans(store: Store, entry: Entry, asked: Exclusion) -> Iterator[Exclusion]:
    if not entry.excluded_s:
        return
    key = entry.label.key
    with editing_tiers(store, entry) as (editor, now):
        tiers: dict[str, Tier | None] = {}
        for name in filter(is_exclusion, now.tiers):
            gone = [span for span in now.tiers[name] if _touches(Exclusion(*key, None, *span), asked)]
            if gone:
                tiers[name] = tuple(span for span in now.tiers[name] if span not in gone) or None
            yield from (Exclusion(*key, None, *span) for span in gone)
        if tiers:
            editor.annotate(key, tiers)
