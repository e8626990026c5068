"""A batch of device files into the store, a session at a time."""

from __future__ import annotations

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from speechmotor.ingest.audio import AUDIO_SUFFIXES, as_part, is_reading_of, read_audio, require_usable
from speechmotor.ingest.naming.sessions import by_session, unasked_merges, warn_of_long_session
from speechmotor.ingest.sheets import Table
from speechmotor.ingest.textgrid import annotations_beside
from speechmotor.schemas.annotations import with_tiers
from speechmotor.schemas.errors import InputError, StoreError
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.findings.takes import LeftOut
from speechmotor.schemas.labels import NamedFile, SessionKey
from speechmotor.schemas.names import is_whole_visit
from speechmotor.schemas.recording import Recording
from speechmotor.schemas.results.ingest import IngestResult, Outcome
from speechmotor.schemas.signals import Audio, Motion
from speechmotor.store.editing import Overtaken, SessionEditor, editing
from speechmotor.store.folder import Store
from speechmotor.store.merging import admit, named_alone, refusal
from speechmotor.store.visits import admit_visit
from speechmotor.study.ingesting.scores import match_waiting_scores
from speechmotor.study.options import Files, Id, Naming, as_paths, named, picked

if TYPE_CHECKING:
    from speechmotor.study.api import Study

# Puts one session's files into the locked session, and gives an outcome for each.
Filler = Callable[[SessionEditor, Sequence[NamedFile]], Iterator[Outcome]]

_BYTES_PER_SECOND = 30e6
_SECONDS_PER_FILE = 0.005

logger = logging.getLogger(__name__)


def ingest_audio(
    study: Study,
    paths: Files = (),
    *,
    subject: str | None = None,
    session: Id | None = None,
    task: str | None = None,
    run: Id | None = None,
    kind: str | None = None,
    date: str | None = None,
    device: str | None = None,
    text: str | None = None,
    pattern: str | None = None,
    manifest: Table | None = None,
    sheet: str | None = None,
    header_row: int | str | None = None,
    date_order: str | None = None,
    channel: int | None = None,
    dry_run: bool = False,
    replace: bool = False,
) -> IngestResult:
    """Store sound files, each with the TextGrid beside it.

    Parameters
    ----------
    paths
        Files or folders.
    subject, session, task, run
        Who speaks, the visit (1 by default), your own name for the task, and the take (by default the
        next free number). They fill in what `pattern` or `manifest` leaves open. The task "session" is one
        take of a whole visit, which is split into its tasks.
    replace
        Overwrite what is stored under the same name.

    Returns
    -------
    IngestResult
        An outcome for each file. Check its `refused`.

    Examples
    --------
    >>> study.ingest_audio("phones", pattern="{subject}/{session}/{task}.*")
    """
    files, refusals = named(paths, AUDIO_SUFFIXES, picked(Naming, locals()))
    fill = partial(_fill_with_audio, channel=channel, may_replace=replace)
    return ingest(study, files, refusals, fill, dry_run=dry_run, paths=paths)


def ingest(
    study: Study,
    batch: Sequence[NamedFile],
    refusals: Sequence[str],
    fill: Filler,
    *,
    dry_run: bool,
    paths: Files,
) -> IngestResult:
    """`refusals` are the reasons why other files could not be named. `paths` are as the user gave them."""
    store, is_lone_file = study._store, [path.is_file() for path in as_paths(paths)] == [True]
    outcomes = [Outcome("", "refused", reason=reason) for reason in refusals]
    # Stated runs first, so that a counted run cannot take one of their numbers.
    sessions = by_session(sorted(batch, key=lambda file: file.label.run is None))
    for visit, reason in _conflicts(store, sessions).items():
        outcomes += [refusal(file.path, reason) for file in sessions.pop(visit)]
    if sessions and not dry_run:
        store.create()
        store.sweep()
    items = list(sessions.values())
    costs_s = [sum(map(file_cost_s, files)) for files in items]
    for done in study._workers.map(
        partial(_ingest_session, store, fill, dry_run, is_lone_file), items, costs_s, "Ingesting"
    ):
        outcomes += done
    timed = {str(file.path) for file in batch if file.label.time}
    if untimed := sum(one.file in timed and not one.entry.label.time for one in outcomes if one.entry):
        logger.warning(
            "Recordings that are stored without their time of day: %d. --replace adds it.", untimed
        )
    if not dry_run and (arrived := {o.entry.label.visit for o in outcomes if o.entry}):
        match_waiting_scores(store, arrived)
    return IngestResult(tuple(_refuse_repeats(outcomes) if dry_run else outcomes), dry_run)


def load_audio(file: NamedFile, channel: int | None) -> Recording:
    audio = read_audio(file.path, channel=channel)
    require_usable(audio, str(file.path))
    audio = dataclasses.replace(audio, info=dataclasses.replace(audio.info, processing=file.processing))
    return with_textgrid(file, audio)


def load_visit(
    file: NamedFile, channel: int | None, settings: FeatureSettings | None = None
) -> tuple[list[Recording], tuple[LeftOut, ...]]:
    return visit_parts(load_audio(file, channel), settings)


def visit_parts(
    whole: Recording, settings: FeatureSettings | None = None
) -> tuple[list[Recording], tuple[LeftOut, ...]]:
    """A recording for each task of a whole visit, and what is none of them."""
    from speechmotor.features.takes.parts import cut_apart, tasks_of

    if not whole.audio:
        raise InputError("it has no sound, by which a whole visit is split. Give its --task.")
    found = tasks_of(whole, dataclasses.replace(settings or FeatureSettings(), tier=None))
    parts = [
        dataclasses.replace(part, audio=part.audio and as_part(part.audio)) for part in cut_apart(found.tasks)
    ]
    return parts, found.left_out


def with_textgrid(file: NamedFile, audio: Audio | None, motion: Motion | None = None) -> Recording:
    """A file's signals, with the TextGrid beside it."""
    recording = Recording(file.label, audio, motion)
    return with_tiers(recording, annotations_beside(file.path, recording.seconds))


def _fill_with_audio(
    session: SessionEditor, files: Sequence[NamedFile], *, channel: int | None, may_replace: bool
) -> Iterator[Outcome]:
    alone = named_alone(files)
    for file in files:
        try:
            if is_whole_visit(file.label):
                parts, left_out = load_visit(file, channel)
                done = admit_visit(
                    session, file.path, parts, may_replace=may_replace, by_name=file.path in alone
                )
                yield from (dataclasses.replace(outcome, left_out=left_out) for outcome in done)
                continue
            if not may_replace and (audio := _stored_sound(session, file, channel)):
                recording = with_textgrid(file, audio)
            else:
                recording = load_audio(file, channel)
            yield admit(session, file.path, recording, may_replace=may_replace, by_name=file.path in alone)
        except InputError as error:
            yield refusal(file.path, error)


def _stored_sound(session: SessionEditor, file: NamedFile, channel: int | None) -> Audio | None:
    """What decoding the file would give, if the session holds these very bytes: a second run only hashes."""
    for entry in session.untouched:
        if entry.audio and is_reading_of(entry.audio.info, file.path, channel):
            return session.read(entry).audio
    return None


def file_cost_s(file: NamedFile) -> float:
    return _SECONDS_PER_FILE + (file.path.stat().st_size / _BYTES_PER_SECOND if file.path.is_file() else 0)


def _ingest_session(
    store: Store, fill: Filler, dry_run: bool, readmits: bool, files: Sequence[NamedFile]
) -> list[Outcome]:
    while True:
        try:
            with editing(store, files[0].label.visit, dry_run=dry_run) as session:
                session.readmits = readmits
                merges = unasked_merges(files, session.entries.values())
                outcomes = [refusal(file.path, reason) for file, reason in merges.items()]
                if rest := [file for file in files if file not in merges]:
                    outcomes += fill(session, rest)
                if any(one.status not in ("unchanged", "skipped", "refused") for one in outcomes):
                    warn_of_long_session(entry.label for entry in session.entries.values())
                return outcomes
        except Overtaken:
            continue  # the conflict is stored now, so the next pass refuses only the file that it concerns
        except (InputError, StoreError) as error:
            return [refusal(file.path, error) for file in files]


def _conflicts(store: Store, sessions: dict[SessionKey, list[NamedFile]]) -> dict[SessionKey, str]:
    """The sessions of a batch that cannot all be right. No order of files should decide between them."""
    groups: dict[tuple[object, ...], dict[str, list[SessionKey]]] = defaultdict(lambda: defaultdict(list))
    for visit, files in sessions.items():
        groups["subject", visit.subject.casefold()][visit.subject].append(visit)
        groups["session", visit.subject, visit.session.casefold()][visit.session].append(visit)
        for plate in {file.bite_plate.resolve() for file in files if file.bite_plate}:
            groups["bite plate", plate]["/".join(visit)].append(visit)
        for trace in {file.palate.resolve() for file in files if file.palate}:
            groups["palate", trace]["/".join(visit)].append(visit)
    conflicts: dict[SessionKey, str] = {}
    for (what, shared, *_), spellings in groups.items():
        if len(spellings) > 1:
            names = ", ".join(list(spellings)[:5])
            reason = (
                f"the {what} {shared} is given for several sessions ({names}), but serves only one. "
                "Ingest each with its own, or name them in a manifest's column "
                f"`{str(what).replace(' ', '_')}`."
                if what in ("bite plate", "palate")
                else f"the {what} ids {names} differ only in letter case. Spell them alike, or rename one."
            )
            conflicts |= {visit: reason for visits in spellings.values() for visit in visits}
    # A stored session's ids and plate are settled: the store itself judges those.
    return {visit: reason for visit, reason in conflicts.items() if not store.session_path(visit).exists()}


def _refuse_repeats(outcomes: list[Outcome]) -> Iterator[Outcome]:
    """A dry run stores nothing, so the store cannot notice one recording under two of its subjects."""
    owners: dict[str, str] = {}
    for outcome in outcomes:
        if entry := outcome.entry:
            subject = entry.label.subject
            if others := {owners.setdefault(mark, subject) for mark in entry.fingerprints} - {subject}:
                outcome = refusal(
                    outcome.file, f"the same recording is also given for subject {min(others)}."
                )
        yield outcome
