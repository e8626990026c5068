"""Which stored recordings are one take, though recoded, resampled or cut, from an index of their sounds.

It names a sound by the checksum of its samples, and holds no id. Whose sound that is, only the sessions
say, so a sound that is left here by a killed writer or a replaced recording harms nothing.
"""

import json
import logging
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from speechmotor.dsp.soundprint import VERSION, Soundprint, is_copy, soundprint
from speechmotor.schemas.catalog import Catalog, Entry, repeated_tasks
from speechmotor.schemas.errors import StoreError
from speechmotor.schemas.findings.takes import BESIDE
from speechmotor.schemas.recording import Recording
from speechmotor.store import folder
from speechmotor.store.folder import Store, as_store_error

_WAIT_S = 600.0  # for another process
_MOST_HOLDERS = (
    32  # a key that more sounds have tells none apart, and would make a search grow with the study
)
_MOST_TRIALS = 24  # of the alignments that most keys speak for
_TABLES = """
CREATE TABLE IF NOT EXISTS sounds (id INTEGER PRIMARY KEY AUTOINCREMENT, mark TEXT UNIQUE, words BLOB);
CREATE TABLE IF NOT EXISTS keys (key INT, sound INT, place INT, PRIMARY KEY (key, sound)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS copies (one TEXT, other TEXT, PRIMARY KEY (one, other)) WITHOUT ROWID;
"""

Found = TypeVar("Found")
Pairs = list[tuple[str, str]]  # the marks of each two sounds that are one take

_LOCK = "sounds"  # taken last: its holder waits for no other

logger = logging.getLogger(__name__)


class Unreadable(StoreError):
    """The index is damaged, and can be made again."""


class Sounds:
    """An open index. What is changed is kept when its block ends, all or nothing."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run, self._run_many = database.execute, database.executemany
        self.save = database.commit

    @property
    def is_complete(self) -> bool:
        """Whether it has once been given all the store's sounds."""
        return bool(self._run("PRAGMA user_version").fetchone()[0] == VERSION)

    def mark_complete(self) -> None:
        self._run(f"PRAGMA user_version = {VERSION}")

    @property
    def revision(self) -> int:
        """Rises with each sound that is added."""
        return int(self._run("SELECT ifnull(max(seq), 0) FROM sqlite_sequence").fetchone()[0])

    def marks(self) -> set[str]:
        return {mark for (mark,) in self._run("SELECT mark FROM sounds")}

    def pairs(self) -> Pairs:
        return self._run("SELECT one, other FROM copies").fetchall()

    def copies_of(self, sound: Soundprint) -> set[str]:
        keys, places = sound.probes().T.tolist()
        hits = self._run(
            "SELECT probe.key, sound, place FROM json_each(?) AS probe JOIN keys ON keys.key = probe.value",
            (json.dumps(keys),),
        )
        votes = Counter((other, places[probe] - place) for probe, other, place in hits)
        found: dict[int, str] = {}
        trials = 0
        for (other, shift), _ in votes.most_common():
            if other not in found and trials < _MOST_TRIALS:
                query = self._run("SELECT mark, words FROM sounds WHERE id = ?", (other,))
                mark, words = query.fetchone() or ("", b"")
                if is_copy(sound, np.frombuffer(words, "<u2"), shift):
                    found[other] = mark
                else:
                    trials += 1
        return set(found.values())

    def add(self, mark: str, sound: Soundprint, copies: Iterable[str]) -> None:
        self._run_many("INSERT OR IGNORE INTO copies VALUES (?, ?)", [(mark, one) for one in copies])
        words = sound.words.astype("<u2").tobytes()
        added = self._run("INSERT OR IGNORE INTO sounds (mark, words) VALUES (?, ?)", (mark, words))
        if added.rowcount:
            self._run_many(
                "INSERT OR IGNORE INTO keys SELECT :key, :sound, :place "
                f"WHERE (SELECT count(*) FROM keys WHERE key = :key) < {_MOST_HOLDERS}",
                [{"key": key, "sound": added.lastrowid, "place": at} for key, at in sound.keys.tolist()],
            )

    def drop(self, marks: Iterable[str]) -> None:
        self._run_many("DELETE FROM sounds WHERE mark = ?", [(mark,) for mark in marks])
        self._run("DELETE FROM keys WHERE sound NOT IN (SELECT id FROM sounds)")
        known = "(SELECT mark FROM sounds)"
        self._run(f"DELETE FROM copies WHERE one NOT IN {known} OR other NOT IN {known}")


@contextmanager
def opened(path: Path | None) -> Iterator[Sounds]:
    """The index in this file, which is made if need be. Without a path, an empty one in memory."""
    try:
        if path:
            path.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(path or ":memory:", timeout=_WAIT_S)) as database, database:
            # It need not survive a power cut. What is removed is overwritten.
            database.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;")
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version not in (0, VERSION):
                raise sqlite3.DatabaseError("another version made it")
            if not version:
                database.executescript(_TABLES)
            yield Sounds(database)
    except (sqlite3.OperationalError, OSError) as error:
        raise StoreError(
            f"{path}: cannot be used ({error}). Check the free space and your rights."
        ) from error
    except sqlite3.DatabaseError as error:
        raise Unreadable(f"{path}: is damaged ({error}). Delete it: it will be made again.") from error


class Search(NamedTuple):
    """A new sound, and the marks of its copies in the index as that was at one revision."""

    sound: Soundprint
    marks: set[str]
    revision: int


def print_of(recording: Recording) -> Soundprint:
    """A part of a whole visit is known by its task, and not by what the examiner said before it."""
    assert recording.audio
    return soundprint(recording.audio, without=(recording.annotations or {}).get(BESIDE, ()))


def search(store: Store, recording: Recording) -> Search:
    sound = print_of(recording)
    if not store.exists:
        return Search(sound, set(), 0)
    return _using(store, lambda index: Search(sound, index.copies_of(sound), index.revision))


def add(store: Store, searches: dict[str, Search]) -> dict[str, set[str]]:
    """Enter sounds by their marks. Gives the copies of each, with any that have come since its search."""

    def entered(index: Sounds) -> dict[str, set[str]]:
        copies = {}
        for mark, one in searches.items():
            copies[mark] = one.marks if one.revision == index.revision else index.copies_of(one.sound)
            index.add(mark, one.sound, copies[mark] - {mark})
        return copies

    return _using(store, entered) if searches else {}


def stored_as(store: Store, entry: Entry, marks: Iterable[str]) -> list[Entry]:
    """The stored recordings that have these marks of `entry`'s copies."""
    return [
        other
        for mark in sorted(marks)
        for catalog in folder.holders(store, mark)
        for other in catalog.recordings
        if other.sound_mark == mark and not _are_two_channels(entry, other)
    ]


def _pairs(store: Store, catalogs: Sequence[Catalog]) -> Pairs:
    """The sounds of these sessions that the index lacks are entered first."""

    def pairs_in(index: Sounds, *, kept: bool = True) -> Pairs:
        known = index.marks()
        for catalog in catalogs:
            _enter(store, index, catalog, known, kept=kept)
        return index.pairs()

    try:
        return _using(store, pairs_in)
    except StoreError:  # a study that cannot be written to is checked all the same
        with opened(None) as index:
            return pairs_in(index, kept=False)


def within_stored_tasks(store: Store, entries: Iterable[Entry]) -> Pairs:
    """The copies among the recordings of each session and task, and maybe others."""
    tasks = [Catalog(*takes[0].label.visit, tuple(takes)) for takes in repeated_tasks(entries)]
    return _pairs(store, tasks) if tasks else []


def within_loose_tasks(entries: Iterable[Entry], sounds: Mapping[str, Soundprint]) -> Pairs:
    """The same for files that are in no store, from their `soundprints`."""
    pairs = []
    for takes in repeated_tasks(entries):
        with opened(None) as index:
            for mark in sorted({entry.sound_mark for entry in takes} - {""}):
                index.add(mark, sounds[mark], index.copies_of(sounds[mark]))
            pairs += index.pairs()
    return pairs


def soundprints(recordings: Iterable[Recording]) -> dict[str, Soundprint]:
    return {one.audio.info.fingerprint: print_of(one) for one in recordings if one.audio}


def among(store: Store, catalogs: Sequence[Catalog]) -> list[tuple[Entry, Entry]]:
    """Each two recordings of these sessions that are one take."""
    pairs = _pairs(store, catalogs)
    holders = defaultdict(list)
    for entry in (entry for catalog in catalogs for entry in catalog.recordings):
        for mark in entry.fingerprints - {""}:
            holders[mark].append(entry)
    same = [pair for mark in sorted(holders) for pair in combinations(holders[mark], 2)]
    alike = [pair for one, other in pairs for pair in product(holders[other], holders[one])]
    return [*same, *(pair for pair in alike if not _are_two_channels(*pair))]


def forget(store: Store, subject: str) -> None:
    """Take a person out of both indexes, with the sounds of their recordings that were replaced."""
    path = _path(store)
    with store.lock(_LOCK):
        folder.forget(store, subject)
        with as_store_error(path):
            for copy in path.parent.glob(f"{path.stem}?*{path.suffix}"):  # as sync programs leave them
                copy.unlink()
        if path.exists():
            try:
                with opened(path) as index:
                    index.drop([mark for mark in index.marks() if not folder.is_registered(store, mark)])
            except Unreadable:
                _delete(path)


def _are_two_channels(one: Entry, other: Entry) -> bool:
    """Two microphones in one room hear each other's speaker."""
    ours, theirs = (entry.audio.info if entry.audio else None for entry in (one, other))
    if not (ours and theirs and ours.source and theirs.source):
        return False
    return ours.source.sha256 == theirs.source.sha256 and ours.channel != theirs.channel


def _path(store: Store) -> Path:
    return store.root / "index" / "sounds.sqlite"


def _delete(path: Path) -> None:
    with as_store_error(path):
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
        path.unlink(missing_ok=True)


def _using(store: Store, work: Callable[[Sounds], Found]) -> Found:
    """Work on the index. One that is missing, unfinished or damaged is first made from the sessions."""

    def attempt() -> Found:
        with opened(_path(store)) as index:
            if not index.is_complete:
                known = index.marks()
                for catalog in _readable(store):
                    with suppress(StoreError):  # `verify` names a damaged session; it stops no other's ingest
                        _enter(store, index, catalog, known, kept=True)
                index.mark_complete()
            return work(index)

    with store.lock(_LOCK):
        try:
            return attempt()
        except Unreadable:
            _delete(_path(store))
            return attempt()


def _readable(store: Store) -> Iterator[Catalog]:
    if paths := sorted(store.session_paths()):
        logger.info("Indexing the study's recordings, to know copies of them. This is done once.")
    for path in paths:
        with suppress(StoreError):
            if store.is_home(path, (catalog := store.catalog_at(path)).visit):
                _register(store, catalog)
                yield catalog


def _register(store: Store, catalog: Catalog) -> None:
    folder.register_subject(store, catalog.subject)
    for mark in folder.fingerprints(catalog):
        folder.register(store, mark, store.session_path(catalog.visit))


def _enter(store: Store, index: Sounds, catalog: Catalog, known: set[str], *, kept: bool) -> None:
    """Enter the sounds of a stored session that are not `known`. Each session is saved, in case of a kill."""
    if all(entry.sound_mark in known for entry in catalog.recordings if entry.audio):
        return
    with store.open(catalog.visit) as session:
        for entry in session.catalog.recordings:
            if entry.audio and (mark := entry.sound_mark) not in known:
                sound = print_of(session.recording(entry))
                index.add(mark, sound, index.copies_of(sound))
                known.add(mark)
    if kept:
        _register(store, catalog)
    index.save()
