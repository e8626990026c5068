"""What a store knows about sessions without loading their signals, and their order in time."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, groupby, pairwise

from speechmotor.schemas.annotations import Exclusion
from speechmotor.schemas.labels import Label, RecordingKey, SessionKey, natural_order
from speechmotor.schemas.moments import Moment, earliest, is_before, moment_in_name
from speechmotor.schemas.names import own_task
from speechmotor.schemas.recording import Origin
from speechmotor.schemas.signals import AudioInfo, MotionInfo, Movement, Source

_NUMBER = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]+)")
_QUANTITY = re.compile(r"[-_ ]?(mg|k?hz|ma|v|db|[cm]m|[ap]m)(?![a-z])")  # `130Hz` is a setting, not a count
_YEAR_OR_PADDED = re.compile(r"(00|19|20)[0-9]{2}")
_ALL_OF_IT = 0.8  # of a take's length: a copy that has this much is the whole take, and one with less a cut


def in_order(sessions: Mapping[str, Moment | None]) -> list[list[str]]:
    """Steps in time. Sessions whose order is unknown share a step, and those with no place are left out."""
    dated = {name: when for name, when in sessions.items() if when}
    if len(dated) < len(sessions) and (numbered := _counted(sessions)):
        return [[name] for name in numbered]
    steps = []
    names = sorted(dated, key=lambda name: (dated[name].sort_key, natural_order(name)))
    for _, group in groupby(names, lambda name: dated[name].date):
        day = {name: dated[name] for name in group}
        known = _timed(day) or _counted(day)
        steps += [[name] for name in known] if known else [list(day)]
    return steps


def for_listing(sessions: Mapping[str, Moment | None]) -> list[str]:
    """Every session: in order of time, and then those that have no place in it."""
    placed = [name for step in in_order(sessions) for name in step]
    return placed + sorted(sessions.keys() - placed, key=natural_order)


def _timed(day: Mapping[str, Moment]) -> list[str] | None:
    names = sorted(day, key=lambda name: sum(is_before(other, day[name]) for other in day.values()))
    return names if all(is_before(day[one], day[then]) for one, then in pairwise(names)) else None


def _counted(sessions: Mapping[str, Moment | None]) -> list[str] | None:
    """The order of `visit2` and `visit10`, unless a date or a time contradicts it."""
    if len(sessions) > 1 and not _differ_in_a_counter(sessions):
        return None
    names = sorted(sessions, key=natural_order)
    moments = [when for name in names if (when := sessions[name])]
    return None if any(is_before(then, one) for one, then in combinations(moments, 2)) else names


def _differ_in_a_counter(names: Collection[str]) -> bool:
    """`post` sorts before `pre`, and 01-03-2025 before 02-11-2024: only a counter or an ISO date will do."""
    parts = [_NUMBER.split(name.casefold()) for name in names]  # numbers stand at the odd places
    if len(set(map(len, parts))) > 1:
        return False
    columns = list(zip(*parts, strict=True))
    varying = [place for place, column in enumerate(columns) if len(set(column)) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0 or _QUANTITY.match(columns[varying[0] + 1][0]):
        return False
    numbers = columns[varying[0]]
    if len({number.lstrip("0") for number in numbers}) < len(numbers):
        return False
    if all("-" in number for number in numbers):
        return True
    if any(len(number) > 4 for number in numbers):
        return False
    # Four digits throughout may be a day and a month.
    return min(map(len, numbers)) < 4 or all(map(_YEAR_OR_PADDED.fullmatch, numbers))


@dataclass(frozen=True)
class AudioEntry:
    rate_hz: int
    seconds: float
    info: AudioInfo


@dataclass(frozen=True)
class MotionEntry:
    rate_hz: float
    start_s: float
    seconds: float
    sensors: tuple[str, ...]
    sha256: str  # of the processed trajectories
    info: MotionInfo


@dataclass(frozen=True)
class Entry:
    """One recording. Whatever changes its signals or annotations changes its entry."""

    label: Label
    audio: AudioEntry | None = None
    motion: MotionEntry | None = None
    annotations_sha256: str | None = None
    origins: dict[str, Origin] = field(default_factory=dict)  # of the tiers that are not the user's
    excluded_s: tuple[tuple[float, float], ...] = ()
    exclusions: tuple[Exclusion, ...] = ()  # added as the session is read; its file holds none

    @property
    def is_excluded(self) -> bool:
        return any(one.is_whole for one in self.exclusions)

    @property
    def movement(self) -> Movement | None:
        return self.motion.info.origin if self.motion else None

    @property
    def end_s(self) -> float:
        """On the recording's clock, where movement may start late."""
        return max(self.seconds, self.motion.start_s + self.motion.seconds if self.motion else 0.0)

    @property
    def seconds(self) -> float:
        return max(part.seconds for part in (self.audio, self.motion) if part)

    @property
    def sound_mark(self) -> str:
        return self.audio.info.fingerprint if self.audio else ""

    @property
    def fingerprints(self) -> set[str]:
        """What identifies its signals, whatever their files were called."""
        sound = self.audio.info.marks if self.audio else ()
        if self.audio and self.audio.info.span_s:  # the other tasks of its visit are from the same video
            return set(sound)
        movement = [self.motion.info.source.sha256] if self.motion and self.motion.info.source else []
        return {*sound, *movement}

    @property
    def sources(self) -> list[Source]:
        return [part.info.source for part in (self.audio, self.motion) if part and part.info.source]

    @property
    def marks(self) -> frozenset[str]:
        """Shared with any other reading of the same take, such as another channel of its file."""
        return frozenset(self.fingerprints | {source.sha256 for source in self.sources})


@dataclass(frozen=True)
class Catalog:
    """One session."""

    subject: str
    session: str
    recordings: tuple[Entry, ...] = ()
    bite_plate: Source | None = None
    palate: Source | None = None

    @property
    def visit(self) -> SessionKey:
        return SessionKey(self.subject, self.session)

    @property
    def when(self) -> Moment | None:
        return earliest(entry.label.when for entry in self.recordings) or moment_in_name(self.session)

    @property
    def date(self) -> str | None:
        return when.date if (when := self.when) else None

    @property
    def time(self) -> str | None:
        return when.time if (when := self.when) else None


def counted(catalogs: Sequence[Catalog]) -> list[Catalog]:
    """Without the excluded recordings, and the sessions that have no others."""
    kept = ((catalog, tuple(e for e in catalog.recordings if not e.is_excluded)) for catalog in catalogs)
    return [replace(catalog, recordings=entries) for catalog, entries in kept if entries]


def repeated_tasks(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The recordings of each task that a session holds more than once."""
    takes = defaultdict(list)
    for entry in entries:
        takes[entry.label.visit, own_task(entry.label.task)].append(entry)
    return [own for own in takes.values() if len(own) > 1]


def duplicates(entries: Iterable[Entry], recoded: Iterable[tuple[str, str]]) -> dict[RecordingKey, Entry]:
    """The recordings that repeat another of their session and task, each with the one that counts.

    `recoded` pairs the marks of sounds that are one take, though one was recoded or cut.
    """
    twins = defaultdict(list)
    for one, other in recoded:
        twins[one].append(other)
        twins[other].append(one)
    found = {}
    for takes in repeated_tasks(entries):
        kept: dict[str, list[Entry]] = defaultdict(list)
        for entry in sorted(takes, key=_fullest_first):
            same = (first for first in kept[entry.sound_mark] if _adds_nothing(entry, first))
            alike = (first for mark in twins[entry.sound_mark] for first in kept[mark])
            if first := next(chain(same, alike), None):
                found[entry.label.key] = first
            else:
                kept[entry.sound_mark].append(entry)
    return found


def is_whole_copy(entry: Entry, other: Entry) -> bool:
    """Of two recordings that are one take: neither is a cut of the other."""
    return min(entry.seconds, other.seconds) >= _ALL_OF_IT * max(entry.seconds, other.seconds)


def _fullest_first(entry: Entry) -> tuple[bool, float, int]:
    """The longest. Of whole copies, one that is annotated, or else one without loss."""
    worth = entry.seconds / _ALL_OF_IT ** (2 * bool(entry.annotations_sha256))
    worth *= _ALL_OF_IT if entry.audio and entry.audio.info.lossy else 1
    return not entry.motion, -worth, len(entry.label.task)


def _adds_nothing(entry: Entry, first: Entry) -> bool:
    """Of two recordings with the very same sound. If annotated differently, they may be parts of one take."""
    if entry.annotations_sha256 not in (None, first.annotations_sha256):
        return False
    if entry.motion:
        return bool(first.motion and first.motion.sha256 == entry.motion.sha256)
    return bool(entry.sound_mark)


def by_person(catalogs: Sequence[Catalog]) -> dict[str, list[Catalog]]:
    people = defaultdict(list)
    for catalog in catalogs:
        people[catalog.subject].append(catalog)
    return people


def in_time_order(person: Sequence[Catalog]) -> list[Catalog]:
    by_name = {catalog.session: catalog for catalog in person}
    return [by_name[name] for name in for_listing({catalog.session: catalog.when for catalog in person})]
