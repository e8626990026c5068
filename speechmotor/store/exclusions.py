"""The exclusions of people, sessions, recordings and sensors, and the traces of removed recordings.

They have one file for the study, since they outlast any session's. An excluded span is an annotation.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from speechmotor.schemas.annotations import Exclusion
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.labels import RecordingKey
from speechmotor.schemas.moments import timestamp
from speechmotor.schemas.names import task_key
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import Tier
from speechmotor.schemas.signals import MotionInfo, SensorCheck
from speechmotor.store.container import get_document, reading

KIND = "exclusions"
FILE = f"{KIND}.h5"


@dataclass(frozen=True)
class Rule:
    """An exclusion, with what it takes to know its recording again."""

    exclusion: Exclusion
    signal: str | None = None  # so that it holds when the file comes in under another name
    spared: tuple[RecordingKey, ...] = ()  # where that signal was stored already, and was not excluded
    removed: bool = False  # the recording is gone, and ingest passes its file over
    time: str = field(default_factory=timestamp, compare=False)
    copies: tuple[str, ...] = ()  # the signals of its recoded copies, for which it counted

    def holds_for(self, entry: Entry) -> bool:
        named, key = self.exclusion, entry.label.key
        if self.removed or named.subject != key.subject:
            return False
        is_named = (
            named.session in (None, key.session)
            and task_key(named.task or key.task) == task_key(key.task)
            and named.run in (None, key.run)
        )
        is_known = signal_of(entry) in (self.signal, *self.copies) and key not in self.spared
        has_sensor = not named.sensor or bool(entry.motion and named.sensor in entry.motion.sensors)
        return (is_named or is_known) and has_sensor

    def was_removal_of(self, incoming: Entry) -> bool:
        """The same signal under the same name. Under any other name it is welcome."""
        named, label = self.exclusion, incoming.label
        return (
            self.removed
            and (named.subject, named.session) == label.visit
            and task_key(named.task or "") == task_key(label.task)
            # The parts of a whole visit are numbered by the split, not by the user.
            and (label.run in (None, named.run) or bool(incoming.audio and incoming.audio.info.span_s))
            and self.signal in incoming.fingerprints
        )


def signal_of(entry: Entry) -> str | None:
    """The movement where there is any, as one WAV may have been copied beside several exports.

    The parts of a whole visit share their file of movement, so each is known by its sound.
    """
    if entry.motion and entry.motion.info.source and not (entry.audio and entry.audio.info.span_s):
        return entry.motion.info.source.sha256
    return entry.audio.info.fingerprint if entry.audio else None


def read_rules(path: Path) -> list[Rule]:
    if not path.exists():
        return []
    with reading(path, KIND) as file:
        return get_document(file, KIND, list[Rule])


def rules_of(root: Path, subject: str) -> Sequence[Rule]:
    """Every session that is opened asks, so the file is read once for each of its versions."""
    try:
        state = (root / FILE).stat()
    except FileNotFoundError:
        return ()
    return _by_subject(root / FILE, (state.st_ino, state.st_mtime_ns, state.st_size)).get(subject, ())


@lru_cache(maxsize=1)
def _by_subject(path: Path, _version: object) -> dict[str, list[Rule]]:
    rules = defaultdict(list)
    for rule in read_rules(path):
        rules[rule.exclusion.subject].append(rule)
    return dict(rules)


def with_exclusions(entry: Entry, rules: Sequence[Rule], spans: Tier = ()) -> Entry:
    """The entry with all that is excluded in it. Its movement says so too, as cache keys are made of that."""
    key = entry.label.key
    found = [
        replace(rule.exclusion, **key._asdict()) if rule.exclusion.task else rule.exclusion
        for rule in rules
        if rule.holds_for(entry)
    ]
    found += [Exclusion(*key, None, *span) for span in spans]
    motion = entry.motion
    if motion and (sensors := [one for one in found if one.sensor]):
        digest = hashlib.sha256(repr([motion.sha256, *(one.place for one in sensors)]).encode()).hexdigest()
        motion = replace(motion, sha256=digest, info=without_sensors(motion.info, sensors))
    return replace(entry, motion=motion, exclusions=tuple(found)) if found else entry


def without_sensors(info: MotionInfo, exclusions: Sequence[Exclusion]) -> MotionInfo:
    """An excluded sensor is kept out of features as a faulty one is. The reason is not put in the note."""
    checks = dict(info.checks)
    for one in exclusions:
        if one.sensor and one.start_s is None:
            check = checks.get(one.sensor, SensorCheck(0.0, 0.0, 0))
            checks[one.sensor] = replace(check, fault=Note("sensor_excluded"))
    return replace(info, checks=checks)
