"""Checking a whole store, and taking a person out of it."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from speechmotor.schemas.errors import StoreError
from speechmotor.schemas.labels import RecordingKey, SessionKey
from speechmotor.store import index
from speechmotor.store.container import check_members, reading
from speechmotor.store.editing import editing
from speechmotor.store.folder import Store, refuse_other_case, session_lock_name
from speechmotor.store.scores import editing_scores
from speechmotor.store.session import SessionReader


def stored_files(store: Store) -> list[Path]:
    """Every HDF5 file of the store."""
    store.require()
    return sorted(
        [
            *store.session_paths(),
            *store.root.glob("scores.h5"),
            *store.root.glob("codes.h5"),
            *store.root.glob("features/**/*.h5"),
        ]
    )


def problem_of(store: Store, path: Path) -> str | None:
    """What is wrong with one file, if anything."""
    part = path.relative_to(store.root).parts[0]
    try:
        with reading(path, {"sessions": "session", "scores.h5": "scores"}.get(part)) as file:
            check_members(file)
            if part == "sessions":
                visit = SessionReader(file).catalog.visit
                if store.session_path(visit) != path:
                    return f"{path}: holds {'/'.join(visit)}. Move it back to {store.session_path(visit)}."
    except StoreError as error:
        if part == "features":
            return f"{path}: these cached features are damaged. Delete the file: they will be computed again."
        return str(error)
    return None


def remove_subject(store: Store, subject: str) -> tuple[int, int]:
    """Delete a person's signals, scores and cached features. Gives the numbers of sessions and of scores."""
    store.require()
    # On a file system that ignores case, `p1` must not remove `P1`.
    refuse_other_case("subject", subject, (folder.name for folder in store.root.glob("sessions/*")))
    paths = sorted(store.session_paths(subject))
    with editing_scores(store) as scores:
        theirs = [key for key in scores if key[0] == subject]
        for key in theirs:
            del scores[key]
    with ExitStack() as locks:
        for name in [*map(session_lock_name, paths), "commit"]:
            locks.enter_context(store.lock(name))
        store.delete_subject_folder(subject, "features")
        store.delete_subject_folder(subject, "sessions")
        index.forget(store, subject)
    store.sweep()
    return len(paths), len(theirs)


def remove_recordings(store: Store, visit: SessionKey, keys: Collection[RecordingKey]) -> bool:
    """Delete some of a session's recordings. Gives whether the session went with the last of them."""
    with editing(store, visit) as session:
        for key in session.entries.keys() & keys:
            session.drop(key)
        store.delete_cached_features(visit)
        return not session.entries
