"""Changing a session: lock it, write a whole new file, and rename that into place."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property

import h5py

from speechmotor.schemas.annotations import Annotated, Edit, replay
from speechmotor.schemas.catalog import Catalog, Entry, is_whole_copy
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.labels import RecordingKey, SessionKey, natural_order
from speechmotor.schemas.moments import timestamp
from speechmotor.schemas.recording import Origin, Recording, Tier
from speechmotor.schemas.signals import RawMotion
from speechmotor.store import copies
from speechmotor.store import folder as index
from speechmotor.store.annotations import History, edits_path, load_histories, save_histories
from speechmotor.store.container import reading, writing
from speechmotor.store.exclusions import Rule, rules_of
from speechmotor.store.folder import Store, as_store_error, refuse_other_case, session_lock_name
from speechmotor.store.session import (
    SessionReader,
    describe,
    write_bite_plate,
    write_catalog,
    write_palate,
    write_recording,
)


class Overtaken(InputError):
    """Another writer stored something that conflicts, while this session was being written."""


class SessionEditor:
    """A locked session. In a dry run it keeps the books and writes nothing.

    `entries` and `read` give the recordings as the session's file has them, before any edits.
    """

    def __init__(self, store: Store, visit: SessionKey, *, dry_run: bool) -> None:
        self._store, self._visit, self._dry_run = store, visit, dry_run
        self._path = store.session_path(visit)
        self._refuse_other_case()
        self._reading, self._writing = ExitStack(), ExitStack()
        self.readmits = False  # whether a removed recording may come back under its old name
        self._written: set[RecordingKey] = set()
        self._searches: dict[str, copies.Search] = {}  # of the new sounds, by their marks
        self._new_plate: RawMotion | None = None
        self._new_palate: RawMotion | None = None
        self._reader: SessionReader | None = None
        self._before = Catalog(*visit)
        if self._path.exists():
            self._reader = SessionReader(self._reading.enter_context(reading(self._path, "session")))
            self._before = self._reader.catalog
        self.entries = {entry.label.key: entry for entry in self._before.recordings}
        self._saved = load_histories(edits_path(self._path))
        # A kill may have left the edits of a recording that is gone.
        self._histories = {
            key: history
            for key, history in self._saved.items()
            if key in self.entries and history.is_of(self.entries[key])
        }

    @property
    def untouched(self) -> list[Entry]:
        """The recordings that can still be read."""
        return [entry for key, entry in self.entries.items() if key not in self._written]

    @property
    def rules(self) -> Sequence[Rule]:
        """The subject's exclusions, and the traces of their removed recordings."""
        return rules_of(self._store.root, self._visit.subject)

    def is_written(self, key: RecordingKey) -> bool:
        return key in self._written

    def read(self, entry: Entry, *, raw: bool = False) -> Recording:
        """A recording as it was when the session was locked."""
        self._refuse_second_write(entry.label.key)
        assert self._reader
        return self._reader.recording(entry, raw=raw)

    def annotated(self, key: RecordingKey, *, only_ingested: bool = False) -> Annotated:
        """The tiers as they are now or, `only_ingested`, as the latest files had them."""
        self._refuse_second_write(key)
        assert self._reader
        return replay(self._reader.annotated(key), self._edits(key), only_ingested=only_ingested)

    def _edits(self, key: RecordingKey) -> tuple[Edit, ...]:
        return self._histories[key].edits if key in self._histories else ()

    def annotate(
        self,
        key: RecordingKey,
        tiers: dict[str, Tier | None],
        origin: Origin = "user",
        *,
        ingested: bool = False,
        undoes: int | None = None,
        read_back: bool = False,
    ) -> None:
        """Add an edit to a stored recording's history. Its signals are not written again."""
        edit = Edit(timestamp(), origin, tiers, ingested, undoes, read_back)
        self._histories[key] = History(key, self.entries[key].marks, (*self._edits(key), edit))

    def forget_edits(self, key: RecordingKey) -> bool:
        """Gives whether there were any."""
        return bool(self._histories.pop(key, None))

    @cached_property
    def stored_bite_plate(self) -> RawMotion | None:
        return self._reader.bite_plate() if self._reader else None

    def set_bite_plate(self, plate: RawMotion) -> None:
        """The plate is stored along with the first recording that is put."""
        self._refuse_shared_aid(plate.source.sha256)
        self._new_plate = plate

    @cached_property
    def stored_palate(self) -> RawMotion | None:
        return self._reader.palate() if self._reader else None

    def set_palate(self, trace: RawMotion) -> None:
        """The trace is stored along with the first recording that is put."""
        self._refuse_shared_aid(trace.source.sha256)
        self._new_palate = trace

    def require_own(self, recording: Recording, entry: Entry) -> None:
        """Refuse another subject's take, and an excluded one that was recoded."""
        mark = entry.sound_mark
        is_new = mark and mark not in (old.sound_mark for old in self._before.recordings)
        if is_new and mark not in self._searches:  # first, as it restores a lost index
            self._searches[mark] = copies.search(self._store, recording)
        for fingerprint in entry.fingerprints:
            self._refuse_shared_signal(fingerprint)
        if is_new:
            self._refuse_copies(entry, self._searches[mark].marks)
            self._refuse_excluded(entry, self._searches[mark].marks)

    def put(self, recording: Recording) -> bool:
        """Add a recording, or replace the one under its key. Gives whether that changed anything."""
        entry, key = describe(recording), recording.label.key
        if entry == self.entries.get(key):
            return False
        self._refuse_second_write(key)
        self.require_own(recording, entry)
        if not self._dry_run:
            write_recording(self._file, recording)
        self.entries[key] = entry
        self._written.add(key)
        return True

    def drop(self, key: RecordingKey) -> None:
        self._refuse_second_write(key)
        del self.entries[key]
        self.forget_edits(key)
        self._written.add(key)

    def copies_of(self, key: RecordingKey) -> list[RecordingKey]:
        """Where else the subject has this recording's sound or movement."""
        marks = self.entries[key].fingerprints
        others = [
            entry
            for mark in sorted(marks)
            for catalog in index.holders(self._store, mark)
            if catalog.visit != self._visit
            for entry in catalog.recordings
        ]
        entries = [*self.entries.values(), *others]
        same = [entry for entry in entries if marks & entry.fingerprints]
        if search := self._searches.get(self.entries[key].sound_mark):
            same += copies.stored_as(self._store, self.entries[key], search.marks)
        return [entry.label.key for entry in same if entry.label.key != key]

    @cached_property
    def _file(self) -> h5py.File:
        temporary = self._store.partial_path(session_lock_name(self._path))
        return self._writing.enter_context(
            writing(self._path, "session", temporary=temporary, commit=self._commit)
        )

    @property
    def _catalog(self) -> Catalog:
        order = sorted(self.entries, key=lambda key: (natural_order(key.task), natural_order(key.run)))
        plate = self._new_plate.source if self._new_plate else self._before.bite_plate
        palate = self._new_palate.source if self._new_palate else self._before.palate
        return Catalog(*self._visit, tuple(self.entries[key] for key in order), plate, palate)

    def _finish(self) -> None:
        if self._dry_run or not self._written:
            return
        if not self.entries:
            self._reading.close()
            self._store.delete_session(self._visit)
            return
        for key, entry in self.entries.items():
            if self._reader and key not in self._written:
                self._reader.copy_recording(entry, self._file)
        if plate := self._new_plate or self.stored_bite_plate:
            write_bite_plate(self._file, plate)
        if trace := self._new_palate or self.stored_palate:
            write_palate(self._file, trace)
        write_catalog(self._file, self._catalog)

    def _save_edits(self) -> None:
        """After the signals, so that no edit is dropped while its recording is still there."""
        if self._dry_run or self._histories == self._saved:
            return
        path = edits_path(self._path)
        if self._histories:
            save_histories(path, self._histories, self._store.partial_path(session_lock_name(self._path)))
        else:
            with as_store_error(path):
                path.unlink(missing_ok=True)

    @contextmanager
    def _commit(self) -> Iterator[None]:
        self._reading.close()  # Windows cannot replace an open file
        new = index.fingerprints(self._catalog) - index.fingerprints(self._before)
        with self._store.lock("commit"):
            self._refuse_other_case()
            alike = copies.add(self._store, self._searches)
            try:
                for fingerprint in new:
                    self._refuse_shared_signal(fingerprint)
                for entry in self.entries.values():
                    self._refuse_copies(entry, alike.get(entry.sound_mark, set()))
                for aid in filter(None, (self._new_plate, self._new_palate)):
                    self._refuse_shared_aid(aid.source.sha256)
            except InputError as error:
                raise Overtaken(str(error)) from error
            if not self._path.parent.exists():
                index.register_subject(self._store, self._visit.subject)
            for fingerprint in new:
                index.register(self._store, fingerprint, self._path)
            yield

    def _refuse_other_case(self) -> None:
        subject, session = self._visit
        refuse_other_case("subject", subject, index.subject_folders(self._store, subject))
        refuse_other_case("session", session, (path.stem for path in self._store.session_paths(subject)))

    def _refuse_second_write(self, key: RecordingKey) -> None:
        if key in self._written:
            raise InputError(f"another file in this batch is also named {key}. Give each its own run.")

    def _refuse_shared_signal(self, fingerprint: str) -> None:
        for other in index.holders(self._store, fingerprint):
            if other.subject != self._visit.subject:
                raise InputError(
                    f"the same recording is already stored for subject {other.subject} (session "
                    f"{other.session}). "
                    "Under two subjects it would be on both sides of a validation split. Check whose it is."
                )

    def _refuse_copies(self, entry: Entry, marks: set[str]) -> None:
        for other in copies.stored_as(self._store, entry, marks):
            if other.label.subject != self._visit.subject:
                raise InputError(
                    f"the same recording is already stored for subject {other.label.subject} "
                    f"({other.label.key}), though one of them was recoded, resampled or cut. "
                    "Under two subjects it would be on both sides of a validation split. Check whose it is. "
                    "If the two share only an instruction that was played, cut that off this file."
                )

    def _refuse_excluded(self, entry: Entry, marks: set[str]) -> None:
        """A piece that was cut from it is welcome: it may be the good part."""
        rules = [
            rule
            for rule in self.rules
            if rule.signal and rule.exclusion.is_whole and not rule.holds_for(entry)
        ]
        stored = copies.stored_as(self._store, entry, marks) if rules else []
        for rule in rules:
            if any(rule.holds_for(other) and is_whole_copy(entry, other) for other in stored):
                raise InputError(
                    f"it is a copy of a recording that is excluded ({rule.exclusion}). If that should "
                    "count, take the exclusion back with `speechmotor exclude --undo`."
                )

    def _refuse_shared_aid(self, sha256: str) -> None:
        for other in index.holders(self._store, sha256):
            for what, source in (("bite plate", other.bite_plate), ("palate trace", other.palate)):
                if source and source.sha256 == sha256 and other.visit != self._visit:
                    raise InputError(
                        f"this {what} already serves {other.subject}/{other.session}. Sensors are glued on "
                        f"anew at each visit, so a {what} serves one session."
                    )


@contextmanager
def editing(store: Store, visit: SessionKey, *, dry_run: bool = False) -> Iterator[SessionEditor]:
    """Everything put inside the block is stored together, or nothing is. So is every edit."""
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(store.lock(session_lock_name(store.session_path(visit))))
        editor = SessionEditor(store, visit, dry_run=dry_run)
        with editor._reading, editor._writing:
            yield editor
            editor._finish()
        editor._save_edits()
