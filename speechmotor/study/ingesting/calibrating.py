"""A session's movement: one calibration, with its bite plate, for all of its recordings."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speechmotor.ingest.articulographs import read_motion
from speechmotor.ingest.audio import require_usable
from speechmotor.ingest.motion.sensor_map import read_sensor_map
from speechmotor.ingest.motion.takes import Calibrations, RawTake, replaces, require_plate_channels
from speechmotor.ingest.textgrid import annotations_beside
from speechmotor.schemas.annotations import with_tiers
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.findings.takes import LeftOut
from speechmotor.schemas.labels import NamedFile
from speechmotor.schemas.names import is_whole_visit
from speechmotor.schemas.recording import Recording
from speechmotor.schemas.results.ingest import Outcome
from speechmotor.schemas.signals import DEFAULT_LOWPASS_HZ, RawMotion, SensorMap
from speechmotor.store.editing import SessionEditor
from speechmotor.store.merging import admit, named_alone, refusal
from speechmotor.store.visits import admit_visit
from speechmotor.study.ingesting.palate import adopt_palate, read_palate, share_palate, with_probe
from speechmotor.study.ingesting.recordings import visit_parts

_SOUND_OVERRUN_S = 1.0  # a TextGrid is made on the sound, which a device may stop this much later

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MotionOptions:
    lowpass_hz: float
    rate_hz: float | None
    channel: int | None
    may_replace: bool


def fill_with_motion(
    session: SessionEditor, files: Sequence[NamedFile], *, options: MotionOptions
) -> Iterator[Outcome]:
    takes: dict[NamedFile, list[RawTake]] = {}  # a whole visit has one for each task
    left_out: dict[NamedFile, tuple[LeftOut, ...]] = {}
    maps: dict[Path, SensorMap] = {}
    for file in files:
        try:
            whole = _read_take(file, maps, options)
            if is_whole_visit(file.label):
                parts, left_out[file] = visit_parts(whole.recording)
                takes[file] = [whole.part(part) for part in parts]
            else:
                takes[file] = [whole]
        except InputError as error:
            yield refusal(file.path, error)
    if not takes:
        return
    arrived = [take for own in takes.values() for take in own]
    stored = [entry for entry in session.entries.values() if has_raw(entry)]
    if options.may_replace:
        stored = [entry for entry in stored if not any(replaces(take, entry) for take in arrived)]
    plate = read_plate({file.bite_plate for file in files if file.bite_plate}, options.rate_hz)
    if plate:
        require_plate_channels(maps, stored)
    new_plate = adopt_plate(session, plate)
    if new_plate and stored and not options.may_replace:
        raise InputError(
            "this session's movement is stored with another bite plate, or none. "
            "Pass --replace to process all of it again with this one."
        )
    plate = plate or session.stored_bite_plate
    if new_plate:
        others = [stored_take(session, entry) for entry in stored]
        calibrations = Calibrations([*others, *arrived], plate)
    else:
        calibrations = Calibrations(arrived, plate, settled=stored)
        others = [stored_take(session, entry) for entry in stored if calibrations.frame.is_new]
        calibrations.takes += others
    trace = read_palate((file.palate for file in files), options.rate_hz)
    adopt_palate(session, calibrations, trace, maps.values(), may_replace=options.may_replace)
    if [take for take in others if session.put(calibrations.processed(take))] and not new_plate:
        logger.warning(
            "%s: the new files show the axes better, so the stored movement is turned to them.",
            "/".join(files[0].label.visit),
        )
    alone = named_alone(files)
    for file, own in takes.items():
        may_replace, by_name = options.may_replace, file.path in alone
        try:
            recordings = [calibrations.processed(take) for take in own]
            if is_whole_visit(file.label):
                done = admit_visit(session, file.path, recordings, may_replace=may_replace, by_name=by_name)
                yield from (replace(outcome, left_out=left_out[file]) for outcome in done)
            else:
                yield admit(session, file.path, recordings[0], may_replace=may_replace, by_name=by_name)
        except InputError as error:
            yield refusal(file.path, error)
    share_palate(session, calibrations)


def loose_recording(
    file: NamedFile, *, lowpass_hz: float | None, rate_hz: float | None, channel: int | None
) -> Recording:
    """A file as it would be stored in a session of its own."""
    take = _read_take(
        file, {}, MotionOptions(lowpass_hz or DEFAULT_LOWPASS_HZ, rate_hz, channel, may_replace=False)
    )
    if file.bite_plate and file.sensors:
        require_plate_channels({file.sensors: take.sensor_map}, ())
    calibrations = Calibrations([take], read_plate({file.bite_plate} if file.bite_plate else set(), rate_hz))
    if trace := read_palate([file.palate], rate_hz):
        calibrations.trace_palate(with_probe(trace, [take.sensor_map]), is_new=True)
    return calibrations.processed(take)


def _read_take(file: NamedFile, maps: dict[Path, SensorMap], options: MotionOptions) -> RawTake:
    assert file.sensors
    if file.sensors not in maps:
        maps[file.sensors] = read_sensor_map(file.sensors)
    device = read_motion(file.path, rate_hz=options.rate_hz, channel=options.channel)
    audio = device.audio
    if audio:
        try:
            require_usable(audio, f"{file.path}, its sound")
        except InputError as error:
            logger.warning("%s The movement is stored without its sound.", error)
            audio = None
    motion_s = float(device.raw.time_s[-1]) + 1 / device.raw.rate_hz
    if audio:
        marked = annotations_beside(file.path, audio.seconds, motion_s)
    else:
        marked = annotations_beside(file.path, motion_s, slack_s=_SOUND_OVERRUN_S)
    recording = with_tiers(Recording(file.label, audio), marked, device.annotations)
    return RawTake(recording, device.raw, maps[file.sensors], options.lowpass_hz)


def has_raw(entry: Entry) -> bool:
    return entry.movement == "articulograph"


def stored_take(session: SessionEditor, entry: Entry) -> RawTake:
    recording = session.read(entry, raw=True)
    assert recording.raw_motion and recording.motion
    info = recording.motion.info
    assert info.sensor_map
    return RawTake(
        replace(recording, motion=None),
        recording.raw_motion,
        info.sensor_map,
        info.lowpass_hz or DEFAULT_LOWPASS_HZ,
    )


def read_plate(paths: set[Path], rate_hz: float | None) -> RawMotion | None:
    if len(paths) > 1:
        raise InputError(
            f"its session is given several bite plates ({', '.join(sorted(map(str, paths)))}). Keep one."
        )
    return read_motion(paths.pop(), rate_hz=rate_hz).raw if paths else None


def adopt_plate(session: SessionEditor, plate: RawMotion | None) -> bool:
    """Make `plate` the session's own. Gives whether it is new to the session."""
    stored = session.stored_bite_plate
    if plate is None or (stored and stored.source.sha256 == plate.source.sha256):
        return False
    session.set_bite_plate(plate)
    return True
