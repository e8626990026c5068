"""The rules by which a recording enters a session: its run, and what it may change."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import Literal

from speechmotor.schemas.annotations import Annotated, overlaid
from speechmotor.schemas.catalog import AudioEntry, Entry, MotionEntry, duplicates
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.findings.face import CLOSURES
from speechmotor.schemas.labels import Label, NamedFile, RecordingKey
from speechmotor.schemas.names import kind_of, next_free_run, task_key
from speechmotor.schemas.recording import OVERRUN_S, Origin, Recording, Tier, first_misfit, is_exclusion
from speechmotor.schemas.results.ingest import Outcome, Status
from speechmotor.schemas.signals import MotionInfo
from speechmotor.store.editing import SessionEditor
from speechmotor.store.session import describe

_FIELDS = ("kind", "date", "time", "device", "text")
_Edits = dict[Origin, dict[str, Tier | None]]

logger = logging.getLogger(__name__)


def admit(
    session: SessionEditor,
    path: Path,
    recording: Recording,
    *,
    may_replace: bool,
    by_name: bool,
    leaving: Collection[RecordingKey] = (),
) -> Outcome:
    """Store a recording. Nothing that is stored changes without `may_replace`, except its annotations.

    With `by_name`, a file that has no run replaces the take whose file had the same name.
    The recordings that are `leaving` will be gone when the session is stored.
    """
    incoming = describe(recording)
    label = _place(session.entries.values(), incoming, by_name=may_replace and by_name)
    stored = session.entries.get(label.key)
    _refuse_mixed_runs(session.entries.values(), replace(incoming, label=label))
    is_new = not (stored and _is_same_take(stored, incoming))
    if is_new and (trace := next((rule for rule in session.rules if rule.was_removal_of(incoming)), None)):
        finding = f"{path}: was removed as {trace.exclusion.place}"
        if not session.readmits:
            return Outcome(str(path), "skipped", reason=f"{finding}.")
        logger.warning("%s, and is stored again, as you named this file alone.", finding)
    status: Status = "stored"
    recording = replace(recording, label=label)
    edits: _Edits = {}
    spans: dict[str, Tier | None] = {}
    if stored and not _is_same_take(stored, incoming):
        if not may_replace:
            raise InputError(
                f"{label.key} already holds a different file ({_names(stored)}). "
                "Pass --replace to overwrite it, or give this file another --run."
            )
        status = "replaced"
    elif stored:
        edits = _new_tiers(session, stored, recording, incoming, may_replace=may_replace)
        spans = _with_own_spans(session, stored, edits)
        recording, status = _merged(session, stored, recording, incoming, may_replace=may_replace)
    if status != "unchanged":
        session.put(recording)
    if stored and not _is_same_take(stored, incoming) and session.forget_edits(label.key):
        logger.warning(
            "%s: the edits of the annotations of the file that it replaces go with that file.", path
        )
    for origin, tiers in edits.items():
        session.annotate(label.key, tiers, origin, ingested=True)
        status = "updated" if status == "unchanged" else status
    if spans:
        session.annotate(label.key, spans)
    found = session.copies_of(label.key) if status in ("stored", "replaced") else []
    if copies := [key for key in found if key not in leaving]:
        twins = [session.entries[key] for key in (label.key, *copies) if key in session.entries]
        mark = twins[0].sound_mark
        recoded = [
            (mark, twin.sound_mark) for twin in twins if twin.sound_mark != mark and twin.audio and mark
        ]
        if len(duplicates(twins, recoded)) == len(copies):
            effect = "and the two count as one"
        elif copies[0].session != label.session:
            effect = "so it counts in both sessions, but as neither a retest nor a change"
        else:
            effect = "so it counts twice"
        logger.warning(
            "%s: the same recording is also stored as %s, %s. If one is a mistake, "
            "`speechmotor remove` takes it out by --subject, --session, --task and --run.",
            path,
            copies[0],
            effect,
        )
    for rule in session.rules if is_new else ():
        if rule.exclusion.is_whole and rule.holds_for(session.entries[label.key]):
            logger.warning(
                "%s: is stored, but counts in no result, as this is excluded: %s", path, rule.exclusion
            )
    return Outcome(str(path), status, session.entries[label.key])


def named_alone(files: Sequence[NamedFile]) -> set[Path]:
    """The files that their name identifies: no other file of their task has it, in another folder."""
    names = {file.path: (task_key(file.label.task), file.path.name) for file in files}
    times = Counter(names.values())
    return {path for path, name in names.items() if times[name] == 1}


def refusal(path: Path | str, error: object) -> Outcome:
    return Outcome(str(path), "refused", reason=about(path, error))


def about(path: Path | str, error: object) -> str:
    """The error as a message that names the file once, with its folder."""
    reason = str(error)
    return reason if str(path) in reason else f"{path}: {reason.removeprefix(f'{Path(path).name}: ')}"


def _place(entries: Iterable[Entry], incoming: Entry, *, by_name: bool) -> Label:
    """The label with its run, and with the task spelled as the session already spells it."""
    label = incoming.label
    takes = [entry for entry in entries if task_key(entry.label.task) == task_key(label.task)]
    if takes:
        label = replace(label, task=takes[0].label.task)
    if label.run is not None:
        spellings = (
            entry.label.key.run for entry in takes if entry.label.key.run.casefold() == label.run.casefold()
        )
        return replace(label, run=next(spellings, label.run))
    known = [entry for entry in takes if _is_same_take(entry, incoming)]
    if by_name:
        known += [entry for entry in takes if _names(entry) == _names(incoming)]
    if known:
        return replace(label, run=known[0].label.run)
    return next_free_run(label, (entry.label for entry in takes))


def _refuse_mixed_runs(entries: Iterable[Entry], incoming: Entry) -> None:
    """The runs of a task are averaged, and a video's tracks are not an articulograph's."""
    key = incoming.label.key
    for other in entries if incoming.movement else ():
        is_peer = other.label.task == key.task and other.label.key != key
        if is_peer and other.movement not in (None, incoming.movement):
            raise InputError(
                f"{other.label.key} has its movement from {other.movement}, and this from "
                f"{incoming.movement}. A task's runs are averaged, so give it another --session or --task."
            )


def _is_same_take(stored: Entry, incoming: Entry) -> bool:
    if stored.motion and incoming.motion:  # a WAV that was copied beside another export does not join them
        old, new = stored.motion.info.source, incoming.motion.info.source
        if old and new and old.name != new.name and old.sha256 != new.sha256:
            return False
    return bool(stored.marks & incoming.marks)


def _merged(
    session: SessionEditor, stored: Entry, recording: Recording, incoming: Entry, *, may_replace: bool
) -> tuple[Recording, Status]:
    """The same take again: keep what the new files do not bring."""
    sound = _compare_sound(stored.audio, incoming.audio)
    new_audio = sound != "same"
    new_motion = _other_movement(stored, incoming)
    label, corrected = _merged_label(stored.label, recording.label, may_replace=may_replace)
    conflicts = [
        *(["other sound, or another channel of it"] if sound == "other" else []),
        *(["other movement, or another sensor map or cut-off"] if new_motion and stored.motion else []),
        *corrected,
    ]
    if conflicts and not may_replace:
        raise InputError(
            f"{label.key} is already stored with {' and '.join(conflicts)}. Pass --replace to change that."
        )
    new_motion = new_motion or (may_replace and _renewed(stored, incoming)) or _adds(stored, incoming)
    if not (new_audio or new_motion or label != stored.label):
        return recording, "unchanged"
    kept = session.read(stored, raw=not new_motion)
    moved = recording if new_motion else kept
    audio = recording.audio if new_audio else kept.audio
    merged = replace(kept, label=label, audio=audio, motion=moved.motion, raw_motion=moved.raw_motion)
    return merged, "replaced" if conflicts else "updated"


def _compare_sound(
    stored: AudioEntry | None, incoming: AudioEntry | None
) -> Literal["same", "more", "other"]:
    """`more` loses nothing: it is the first sound, or a fuller reading of the very same file and channel."""
    if not (stored and incoming):
        return "more" if incoming else "same"
    is_same_file = bool(stored.info.marks & incoming.info.marks)
    if stored.info.lacks_blocks and incoming.info.short_block_share is not None and is_same_file:
        return "more"
    if stored.info.fingerprint == incoming.info.fingerprint:
        return "same"
    if not is_same_file:
        return "other"
    only_rounding = incoming.info.lossy and incoming.seconds <= stored.seconds + OVERRUN_S
    return "same" if only_rounding else "more"


def _new_tiers(
    session: SessionEditor, stored: Entry, recording: Recording, incoming: Entry, *, may_replace: bool
) -> _Edits:
    """The tiers that differ from those of the last ingest. So the same files again overrule no edit."""
    key = stored.label.key
    if session.is_written(key) and incoming.annotations_sha256 in (None, stored.annotations_sha256):
        return {}
    now, before = session.annotated(key), session.annotated(key, only_ingested=True)
    if not recording.annotations:
        misfits = may_replace and first_misfit(now.tiers, max(stored.seconds, recording.seconds))
        return {"user": dict.fromkeys(now.tiers)} if misfits else {}
    brought = Annotated(recording.annotations, recording.origins)
    edits: _Edits = {}
    for name in {**before.tiers, **brought.tiers}:
        new, old, present = (
            (t.tiers.get(name), t.origins.get(name) == "detector") for t in (brought, before, now)
        )
        if new in (old, present) or (present != old and name not in brought.tiers):
            continue
        if name == CLOSURES and name not in brought.tiers and not _other_movement(stored, incoming):
            continue  # it came with the stored tracks, which stay
        if present != old and not is_exclusion(name):
            logger.warning(
                "%s: its edited tier %r gives way to the file's. `Study.undo` restores it.", key, name
            )
        edits.setdefault(brought.origins.get(name, "user"), {})[name] = brought.tiers.get(name)
    return edits


def _with_own_spans(session: SessionEditor, stored: Entry, edits: _Edits) -> dict[str, Tier | None]:
    """A file's new tier of exclusions does not lift the spans that were excluded in the study."""
    key, kept = stored.label.key, dict[str, Tier | None]()
    for name, tier in (item for tiers in edits.values() for item in tiers.items()):
        if is_exclusion(name) and tier is not None:
            before = session.annotated(key, only_ingested=True).tiers.get(name, ())
            own = [span for span in session.annotated(key).tiers.get(name, ()) if span not in before]
            if (merged := overlaid(tier, own)) != tier:
                kept[name] = merged
    return kept


def _other_movement(stored: Entry, incoming: Entry) -> bool:
    """Whether `incoming` brings movement that is not stored, or asks for it to be processed otherwise."""
    old, new = stored.motion, incoming.motion
    if not (old and new):
        return bool(new)

    def layout(motion: MotionEntry) -> object:
        return motion.sensors, motion.info.sensor_map

    def origin(info: MotionInfo) -> object:
        return info.source and info.source.sha256, info.calibration, info.lowpass_hz

    # A later version makes other samples from the same file, which is still the same movement.
    same = old.sha256 == new.sha256 or (_renewed(stored, incoming) and origin(old.info) == origin(new.info))
    # Releases round a file's time stamps differently in their last digit.
    same_clock = isclose(old.rate_hz, new.rate_hz) and isclose(old.start_s, new.start_s)
    return not (same and same_clock) or layout(old) != layout(new)


def _renewed(stored: Entry, incoming: Entry) -> bool:
    old, new = stored.motion, incoming.motion
    return bool(old and new and old.info.version < new.info.version)


def _adds(stored: Entry, incoming: Entry) -> bool:
    """The same file adds orientations, which the first release did not keep, or brings a new palate."""
    old, new = stored.motion, incoming.motion
    if not (old and new):
        return False
    return new.info.oriented > old.info.oriented or new.info.palate_mm not in ((), old.info.palate_mm)


def _merged_label(stored: Label, given: Label, *, may_replace: bool) -> tuple[Label, list[str]]:
    """A field that is not given keeps its stored value. Also lists the stored values that would change."""
    if stored.kind and given.kind == kind_of(given.task):  # only recognised, so it does not overrule
        given = replace(given, kind=None)
    if stored.date == given.date and not (stored.time or may_replace):
        given = replace(given, time=None)  # the same date as before, in a store that did not keep its time
    elif given.date not in (None, stored.date):
        stored = replace(stored, time=None)  # it was the time on another day
    fields = {name: getattr(given, name) for name in _FIELDS if getattr(given, name) is not None}
    corrected = [
        f"{name} `{getattr(stored, name)}`"
        for name, value in fields.items()
        if getattr(stored, name) not in (None, value)
    ]
    return replace(stored, **fields), corrected


def _names(entry: Entry) -> str:
    return ", ".join(source.name for source in entry.sources)
