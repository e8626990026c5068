"""A session's raw takes: the axes that they share, and which stored take a new one stands for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from speechmotor.ingest.motion.calibration import Mapped, SessionFrame
from speechmotor.ingest.motion.palate import outline_of
from speechmotor.ingest.motion.trajectories import process
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.names import task_key
from speechmotor.schemas.recording import Recording
from speechmotor.schemas.signals import Calibration, RawMotion, SensorMap, Vector

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RawTake:
    """Raw samples, and how they are to be processed."""

    recording: Recording
    raw: RawMotion
    sensor_map: SensorMap
    lowpass_hz: float

    def part(self, recording: Recording) -> "RawTake":
        """With the samples that belong to `recording`, a part of the sound, and on its clock."""
        assert recording.audio and recording.audio.info.span_s
        raw, (start_s, end_s) = self.raw, recording.audio.info.span_s
        own = slice(*np.searchsorted(raw.time_s, (start_s, end_s)))
        if len(time_s := raw.time_s[own] - start_s) < 2:
            raise InputError(f"it has no movement in its `{recording.label.task}`, from {start_s:.1f} s.")
        positions_mm, quaternions, orientations = (
            {channel: samples[own] for channel, samples in tracks.items()}
            for tracks in (raw.positions_mm, raw.quaternions, raw.orientations)
        )
        raw = replace(
            raw, time_s=time_s, positions_mm=positions_mm, quaternions=quaternions, orientations=orientations
        )
        return replace(self, recording=recording, raw=raw)


class Calibrations:
    """A session's takes share one frame of axes, so that their coordinates can be compared."""

    def __init__(
        self, takes: Sequence[RawTake], plate: RawMotion | None, *, settled: Sequence[Entry] = ()
    ) -> None:
        self.takes = list(takes)
        self.palate_mm: tuple[Vector, ...] = ()
        self._stored = [
            (info.source.sha256, Mapped(info.sensor_map, info.calibration))
            for entry in settled
            if entry.motion and (info := entry.motion.info).source and info.sensor_map and info.calibration
        ]
        arriving = [(take.sensor_map, take.raw) for take in takes if not self._as_stored(take)]
        self.frame = SessionFrame(arriving, plate, [mapped for _, mapped in self._stored])
        if self.frame.is_new:
            self._stored = []

    def trace_palate(self, trace: RawMotion, *, is_new: bool) -> None:
        """Give every take the outline, by the first map that places it. A stored trace stops no ingest."""
        errors = []
        known: list[Mapped | RawTake] = [*(mapped for _, mapped in self._stored), *self.takes]
        for one in known:
            try:
                calibration = one.calibration if isinstance(one, Mapped) else self._calibration(one)
                self.palate_mm = outline_of(trace, one.sensor_map, calibration)
                return
            except InputError as error:
                errors.append(error)
        if is_new:
            raise errors[0]
        _logger.warning("%s The session has no palate until that is mended.", errors[0])

    def processed(self, take: RawTake) -> Recording:
        motion = process(take.raw, take.sensor_map, self._calibration(take), lowpass_hz=take.lowpass_hz)
        return self.with_palate(replace(take.recording, motion=motion, raw_motion=take.raw))

    def with_palate(self, recording: Recording) -> Recording:
        motion = recording.motion
        assert motion
        return replace(recording, motion=replace(motion, info=replace(motion.info, palate_mm=self.palate_mm)))

    def _calibration(self, take: RawTake) -> Calibration:
        raws = [other.raw for other in self.takes if other.sensor_map == take.sensor_map]
        return self._as_stored(take) or self.frame.calibration(take.sensor_map, raws)

    def _as_stored(self, take: RawTake) -> Calibration | None:
        """A file that is ingested again keeps its axes. Only `reprocess` finds them anew."""
        for sha256, (sensor_map, calibration) in self._stored:
            if sha256 == take.raw.source.sha256 and sensor_map == take.sensor_map:
                return calibration
        return None


def remapped(takes: Sequence[RawTake], sensor_map: SensorMap) -> list[RawTake]:
    """A corrected map replaces those that name any of its sensors, so that a palate trace keeps its own."""
    meant = [bool(take.sensor_map.sensors.keys() & sensor_map.sensors.keys()) for take in takes]
    return [
        replace(take, sensor_map=sensor_map) if is_meant or not any(meant) else take
        for take, is_meant in zip(takes, meant, strict=True)
    ]


def replaces(take: RawTake, entry: Entry) -> bool:
    label, audio = take.recording.label, take.recording.audio
    if not (audio and audio.info.span_s):  # a whole visit's parts replace all that its file gave before
        if task_key(label.task) != task_key(entry.label.task):
            return False
        if label.run is not None:
            return label.run.casefold() == entry.label.key.run.casefold()
    return any(
        source.sha256 == take.raw.source.sha256 or source.name == take.raw.source.name
        for source in entry.sources
    )


def require_plate_channels(maps: dict[Path, SensorMap], stored: Sequence[Entry]) -> None:
    """One of the session's maps must say where the plate's sensors are."""
    known = [*maps.values(), *(entry.motion.info.sensor_map for entry in stored if entry.motion)]
    if not any(sensor_map and sensor_map.bite_plate for sensor_map in known):
        raise InputError(
            f"{next(iter(maps))} has no [bite_plate] table. Add the plate's `front` and `back` channels."
        )
