"""What a take that is stored twice must not do: leak across a split, pass for a retest, or weigh double."""

import logging
from collections.abc import Sequence

from speechmotor.schemas.catalog import Catalog, Entry, by_person, duplicates, in_time_order
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.labels import RecordingKey
from speechmotor.schemas.notes import Note
from speechmotor.store import copies
from speechmotor.store.folder import Store

_SHOWN = 5

logger = logging.getLogger(__name__)


def refuse_copies(store: Store, catalogs: Sequence[Catalog]) -> None:
    """Ingest refuses these, but an earlier version did not, and session files can be copied in."""
    pairs = {(one.label.key, other.label.key) for one, other in copies.among(store, catalogs)}
    if leaks := sorted(f"{one} and {other}" for one, other in pairs if one.subject != other.subject):
        more = f" So are {len(leaks) - _SHOWN} more pairs." if len(leaks) > _SHOWN else ""
        raise InputError(
            f"{'; '.join(leaks[:_SHOWN])} are the same recording, or copies of it that were recoded "
            f"or cut.{more} That would leak across folds. `speechmotor remove` the subject to whom it does "
            "not belong, or only that recording."
        )


def counted_once(entries: Sequence[Entry], recoded: copies.Pairs) -> dict[RecordingKey, Entry]:
    """The `duplicates` among these recordings, with one notice."""
    if twice := duplicates(entries, recoded):
        key, first = next(iter(twice.items()))
        more = f" {len(twice)} recordings in all are such copies." if len(twice) > 1 else ""
        logger.warning("%s%s", Note("counted_once", copy=str(key), original=str(first.label.key)), more)
    return twice


def repeated_takes(store: Store, catalogs: Sequence[Catalog]) -> set[RecordingKey]:
    """The recordings that an earlier session of their person already holds. Each is named in a notice."""
    people = [in_time_order(person) for person in by_person(catalogs).values() if len(person) > 1]
    followed = [catalog for person in people for catalog in person]
    place = {catalog.visit: at for at, catalog in enumerate(followed)}
    repeats: dict[RecordingKey, RecordingKey] = {}
    for pair in copies.among(store, followed) if followed else ():
        first, then = sorted((entry.label.key for entry in pair), key=lambda key: place[key.visit])
        if first.subject == then.subject and first.session != then.session:
            repeats.setdefault(then, first)
    for then, first in repeats.items():
        logger.warning(
            "%s is the same recording as %s, so its task counts as neither a retest nor a change there. "
            "`speechmotor remove` the one that is wrong.",
            *(then, first),
        )
    return set(repeats)
