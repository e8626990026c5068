"""The key to shared exports. It is kept person by person, so that removing someone removes all of theirs."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

from speechmotor.store.container import get_document, put_document, reading, writing
from speechmotor.store.folder import Store


@dataclass
class Aliases:
    """What stands for one person's names."""

    subject: str
    sessions: dict[str, str] = field(default_factory=dict)
    tasks: dict[str, str] = field(default_factory=dict)
    runs: dict[str, str] = field(default_factory=dict)
    devices: dict[str, str] = field(default_factory=dict)


Key = dict[str, Aliases]  # by subject


def load_key(store: Store) -> Key:
    path = store.root / "codes.h5"
    if not path.exists():
        return {}
    with reading(path, "codes") as file:
        return get_document(file, "codes", Key)


def update_key(store: Store, edit: Callable[[Key], object]) -> Key:
    """The key after `edit`. An edit that changes nothing writes nothing, so a read-only study will do."""
    stored = load_key(store)
    edit(key := deepcopy(stored))
    if key == stored:
        return key
    with store.lock("codes"):
        edit(key := load_key(store))
        with writing(store.root / "codes.h5", "codes", temporary=store.partial_path("codes")) as file:
            put_document(file, "codes", key)
    return key
