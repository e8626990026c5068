"""Which files make one session. Nothing is merged or pooled that the user has not named as one."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from speechmotor.ingest.files import source_of
from speechmotor.ingest.naming.people import beside_task, day_in, occasions_in
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.labels import Label, NamedFile, SessionKey
from speechmotor.schemas.moments import Moment, days_between, hours_between
from speechmotor.schemas.names import is_whole_visit, own_task, task_key, without_copy_mark

UNNAMED = "unnamed"
_REPEAT_HOURS = 0.5  # takes of a task follow each other in minutes; after this long, a dose may have acted
_VISIT_DAYS = 14  # a visit that is spread over more is likely a slip in its name

logger = logging.getLogger(__name__)


def unasked_merges(files: Sequence[NamedFile], stored: Collection[Entry] = ()) -> dict[NamedFile, str]:
    """Of one session's files, those that only the default would put with another visit, and why."""
    dated = [entry for entry in stored if entry.label.date]
    days = {entry.label.date for entry in dated}
    breaks = dict(_breaks([*(entry.label for entry in dated), *(file.label for file in files)]))
    # A date that no field takes, as in `Recording_20240301.m4a`, still tells visits apart.
    day_of = {file: file.label.date or day_in(" ".join(file.unread[1:])) for file in files}
    given = sorted(set(filter(None, day_of.values())))
    findings = {}
    for file, day in day_of.items():
        if file.session_named or not day:
            continue
        if days and day not in days:
            findings[file] = f"it is of {day}, and the stored recordings are of {min(map(str, days))}"
        elif len(given) > 1 and not days:
            findings[file] = f"the files are of several dates, from {given[0]} to {given[-1]}"
        elif finding := breaks.get(task_key(file.label.task)):
            findings[file] = finding
    if findings and stored:
        # A stored take may come again: as it is, or to have the whole session's date corrected.
        marks = {file: _sha256(file.path) for file in files}
        held = {source.sha256 for entry in stored for source in entry.sources}
        is_whole = all(any(source.sha256 in marks.values() for source in entry.sources) for entry in dated)
        for file in list(findings):
            if marks[file] in held and (is_whole or file.label.date in (None, *days)):
                del findings[file]
    return {
        file: f"it has no session, and may be another visit of {file.label.subject}: {finding}. "
        f"Name the visit with --session, or give --session {file.label.session} if it is the same one."
        for file, finding in findings.items()
    }


def warn_of_long_session(labels: Iterable[Label]) -> None:
    dated = sorted((label.date, label.visit) for label in labels if label.date)
    if dated and days_between(Moment(dated[0][0]), Moment(dated[-1][0])) > _VISIT_DAYS:
        logger.warning(
            "%s holds recordings from %s to %s, which count as one visit on the first of these dates. "
            "If they are several, `speechmotor remove` them and give each its own --session.",
            *("/".join(dated[0][1]), dated[0][0], dated[-1][0]),
        )


def by_session(files: Iterable[NamedFile]) -> dict[SessionKey, list[NamedFile]]:
    sessions = defaultdict(list)
    for file in files:
        sessions[file.label.visit].append(file)
    return sessions


def may_repeat(files: Iterable[NamedFile]) -> Iterator[NamedFile]:
    """The files that could hold a copy of another take of their session and task."""
    for own in by_session(files).values():
        takes = Counter(own_task(file.label.task) for file in own)
        has_visit = any(is_whole_visit(file.label) for file in own)
        yield from (file for file in own if has_visit or takes[own_task(file.label.task)] > 1)


def told_apart(
    files: Sequence[NamedFile], *, subject_stated: bool, known_tasks: Collection[str] = ()
) -> list[NamedFile]:
    """Loose files, under labels that join only those which the naming joins.

    Without a subject, files belong together if their paths differ in nothing but the pattern's fields. A task
    whose key is not among `known_tasks` may have swallowed a person's id, so that part of it counts too.
    """
    places = {file: _place(file, known_tasks) for file in files if file.label.subject == UNNAMED}
    if len(set(places.values())) > 1:
        logger.warning(
            "Nothing says that these files are one person's, so they are kept apart. If they are, "
            "give --subject; otherwise name the people with --pattern or --manifest."
        )
        names = _distinct_names(places.values())
        files = [_relabelled(file, subject=names[places[file]]) if file in places else file for file in files]
    sessions = by_session(files).values()
    return [file for own in sessions for file in _visits_apart(own, by_folder=not subject_stated)]


def _place(file: NamedFile, known_tasks: Collection[str]) -> tuple[str, ...]:
    """The unread parts of a path. One folder has one name, however it was typed."""
    folder = os.path.abspath(file.unread[0])  # noqa: PTH100, which keeps links as they are
    task = file.label.task
    person = "" if task_key(task) in known_tasks else beside_task(without_copy_mark(task))
    return folder, *file.unread[1:], *filter(None, [person.replace(" ", "")])


def _distinct_names(places: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    names: dict[tuple[str, ...], str] = {}
    taken = set()
    for place in dict.fromkeys(places):
        path = Path(*(part.strip("/") if at else part for at, part in enumerate(place)))
        name = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
        while name in taken:
            name += "+"
        taken.add(names.setdefault(place, name))
    return names


def _visits_apart(files: Sequence[NamedFile], *, by_folder: bool) -> Sequence[NamedFile]:
    """One person's files are several visits if a take recurs in another folder, or under `pre` and `post`."""
    if any(file.session_named for file in files):
        return files
    places = {
        file: (os.path.abspath(file.path.parent), *occasions_in(" ".join(file.unread[1:])))  # noqa: PTH100
        for file in files
    }
    by_take = defaultdict(set)
    for file, place in places.items():
        by_take[task_key(file.label.task), file.label.run].add(place)
    occasions = {place[1:] for place in places.values()} - {()}
    if len(occasions) < 2 and not (by_folder and any(len(found) > 1 for found in by_take.values())):
        return files
    logger.warning(
        "The files of %s seem to be of several visits, so they are kept apart. If they are of one, "
        "give --session; otherwise name the visits with {session} in the pattern.",
        files[0].label.subject,
    )
    names = _distinct_names(places.values())
    return [_relabelled(file, session=names[places[file]]) for file in files]


def _relabelled(file: NamedFile, *, subject: str | None = None, session: str | None = None) -> NamedFile:
    label = file.label
    return replace(
        file, label=replace(label, subject=subject or label.subject, session=session or label.session)
    )


def _breaks(labels: Iterable[Label]) -> Iterator[tuple[str, str]]:
    """The tasks that were recorded again later on one day, each with its finding."""
    takes = sorted((task_key(label.task), label.when) for label in labels if label.when and label.time)
    for (task, start), (next_task, end) in pairwise(takes):
        if task == next_task and start.date == end.date and (hours_between(start, end) or 0) >= _REPEAT_HOURS:
            yield task, f"`{task}` was recorded at {start} and again at {end}"


def _sha256(path: Path) -> str:
    try:
        return source_of(path, "").sha256
    except InputError:
        return ""  # reading it will say what is wrong
