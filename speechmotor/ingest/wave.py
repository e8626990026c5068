"""NDI Wave: WaveFront's TSV export, in either layout."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.ingest.channels import MAX_COORDINATE_MM, MAX_HOURS, GrowingChannels, require_within_limits
from speechmotor.ingest.numeric_table import Table, row_blocks
from speechmotor.ingest.source import source_of
from speechmotor.ingest.tracks import typical
from speechmotor.ingest.wave_layouts import Layout
from speechmotor.schemas.arrays import F32, F64, Ints, Mask
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.motion import RawMotion

_FIRST_FAULT_STATUS = 64  # from this bit up, a status reports a sensor out of the volume or broken
_MAX_DISORDERED_SHARE = 0.1
_MAX_UNIT_OFFSET_S = 0.1
_USUAL_RATE_HZ = 100.0

_logger = logging.getLogger(__name__)


def read_wave(table: Table, layout: Layout, sidecar: dict[str, Any]) -> RawMotion:
    """The samples of every live channel, with the quaternions of those that may be 6D sensors."""
    path = table.path
    time_s, frames, positions_mm, quaternions = _read_columns(table, layout)
    steps = []
    kept = _rows_in_order(time_s, path)
    if not kept.all():
        steps.append(f"left out {np.count_nonzero(~kept)} rows whose time stamp is missing or out of order")
        _logger.warning("%s: %s.", path, steps[-1])
        time_s, frames = time_s[kept], frames[kept]
        for tracks in (positions_mm, quaternions):
            for channel, track in tracks.items():
                tracks[channel] = track[kept]
    rate_hz = _rate_hz(time_s) if len(time_s) > 1 else sidecar.get("nominal_rate_hz", _USUAL_RATE_HZ)
    require_within_limits(path, rate_hz=rate_hz)
    for unit in range(1, frames.shape[1]):
        if (joined := _join_on_frame(frames[:, 0], frames[:, unit], rate_hz)) is not None:
            rows, offset = joined
            steps.append(f"joined control unit {unit + 1} on Frame: it ran {offset} samples ahead")
            for channel in (str(sensor.channel) for sensor in layout.sensors if sensor.unit == unit):
                for tracks in (positions_mm, quaternions):
                    if channel in tracks:
                        tracks[channel] = tracks[channel].take(rows, axis=0)
                        tracks[channel][rows < 0] = np.nan
    details = sidecar | {"channels": len(layout.sensors), "steps": steps}
    return RawMotion(time_s, positions_mm, quaternions, rate_hz, source_of(path, layout.format), details)


def _read_columns(table: Table, layout: Layout) -> tuple[F64, F64, dict[str, F32], dict[str, F32]]:
    """The time and each control unit's Frame for every row, then positions and quaternions by channel."""
    sensors = layout.sensors
    channels = [sensor.channel for sensor in sensors]
    columns = np.array([(*sensor.values, sensor.status, sensor.counter) for sensor in sensors], np.int64)
    ids = np.full(len(sensors), np.nan)
    clock_columns = [layout.time, *{sensor.unit: sensor.counter for sensor in sensors}.values()]
    # A 6D sensor takes both channel numbers of its port.
    fills_port = np.array([channel % 2 == 1 and channel + 1 not in channels for channel in channels])
    positions_mm, quaternions = GrowingChannels(table.path, channels), GrowingChannels(table.path, channels)
    clocks = [np.empty((0, len(clock_columns)))]
    for rows in row_blocks(table, layout.width, numeric=np.append(columns[:, :7], clock_columns)):
        if layout.format == "wave-a" and len(clocks) == 1 and len(rows):  # the very first rows may be junk
            ids = typical(rows[:, columns[:, 8]])
        places = np.empty((len(sensors), len(rows), 3), np.float32)
        turns = np.empty((len(sensors), len(rows), 4), np.float32)
        live, rolls = np.zeros((2, len(sensors)), np.bool_)
        _gather(rows, columns, ids, layout.length_unit_mm, MAX_COORDINATE_MM, places, turns, live, rolls)
        # A 5D sensor has no roll, unless another tool has rotated the whole file.
        rotated = rolls.sum() > 2 and (rolls & fills_port).any()
        positions_mm.add(places, live)
        quaternions.add(turns, live & (fills_port if rotated else fills_port | rolls))
        clocks.append(rows[:, clock_columns])
    clock = np.concatenate(clocks)
    time_s = np.where(np.abs(clock[:, 0]) < 1e15, clock[:, 0], np.nan) * layout.time_unit_s
    return time_s, clock[:, 1:], positions_mm.finish(), quaternions.finish()


@kernel
def _gather(
    rows: F64,
    columns: Ints,
    ids: F64,
    unit_mm: float,
    limit_mm: float,
    places: F32,
    turns: F32,
    live: Mask,
    rolls: Mask,
) -> None:
    """Copy out each sensor's valid samples, and mark the sensors that have any, and that have a Qz."""
    for index in range(len(rows)):
        for sensor in range(len(columns)):
            status = rows[index, columns[sensor, 7]]
            valid = status == np.inf or 0 <= status < _FIRST_FAULT_STATUS  # the word OK reads as infinity
            # Another Id shows that the row has lost or gained cells.
            valid &= np.isnan(ids[sensor]) or rows[index, columns[sensor, 8]] == ids[sensor]
            size = norm = 0.0
            for axis in range(3):
                size += abs(rows[index, columns[sensor, axis]])
            for part in range(4):
                norm += abs(rows[index, columns[sensor, 3 + part]])
            valid &= size * unit_mm < limit_mm and (size > 0 or norm > 0)
            turned = valid and 0.5 < norm < 2.5
            for axis in range(3):
                places[sensor, index, axis] = (
                    rows[index, columns[sensor, axis]] * unit_mm if valid else np.nan
                )
            for part in range(4):
                turns[sensor, index, part] = rows[index, columns[sensor, 3 + part]] if turned else np.nan
            live[sensor] |= valid
            rolls[sensor] |= turned and turns[sensor, index, 3] != 0


def _rows_in_order(time_s: F64, path: Path) -> Mask:
    """The rows to keep, so that time only rises."""
    kept = np.abs(time_s) <= MAX_HOURS * 3600
    if not kept.any():
        raise InputError(
            f"{path}: no row has a time stamp between 0 and {MAX_HOURS} hours, so the rows are not on the "
            "audio's clock. Export it again with the audio time in the first column."
        )
    beyond = time_s[np.flatnonzero(kept)[-1] :]
    if len(beyond) > 1 and beyond[1] - beyond[0] < 1:  # the stamps run on past the limit, so they are real
        require_within_limits(path, seconds=float(beyond[1]))
    stamps = time_s[kept]
    if (stamps[1:] > stamps[:-1]).all():
        return kept
    # A stamp that is too low for its neighbours goes first, or every row above it would seem too high.
    padded = np.concatenate([[-np.inf], stamps, [np.inf]])
    dips = (stamps < padded[:-2]) & (padded[2:] > padded[:-2])
    later = np.minimum.accumulate(np.append(np.where(dips, np.inf, stamps), np.inf)[::-1])[::-1]
    ordered = ~dips & (stamps < later[1:])
    repeated = np.count_nonzero(stamps[1:] == stamps[:-1])
    if np.count_nonzero(~ordered) > max(_MAX_DISORDERED_SHARE * len(stamps), 2):
        first = np.flatnonzero(stamps[1:] <= stamps[:-1])[0]
        cause = "The times were rounded" if 2 * repeated > (~ordered).sum() else "Rows were sorted or joined"
        raise InputError(
            f"{path}: time does not run forward: {stamps[first + 1]:g} s follows {stamps[first]:g} s. "
            f"{cause}: use the file as WaveFront exported it."
        )
    kept[kept] = ordered
    return kept


def _rate_hz(time_s: F64) -> float:
    """The true rate. Stamps are rounded, so it takes the mean of the steps that skip no sample."""
    steps_s = np.diff(time_s)
    usual_s = np.partition(steps_s, (len(steps_s) - 1) // 2)[(len(steps_s) - 1) // 2]
    return float(1 / steps_s[steps_s < 1.75 * usual_s].mean())


def _join_on_frame(first: F64, other: F64, rate_hz: float) -> tuple[Ints, int] | None:
    """For each row, the row in which the other unit has the same Frame, or -1; and the usual offset.

    None where the units are in step, or where their counters have nothing to do with each other.
    """
    counted = np.flatnonzero((np.abs(first) < 1e15) & (np.abs(other) < 1e15))
    if len(counted) < 2 or (np.diff(other[counted]) < 0).any():
        return None
    step = np.median(np.diff(other[counted]))
    offset = round(np.median(other[counted] - first[counted]) / step) if step > 1e-6 else 0
    if not 0 < abs(offset) <= _MAX_UNIT_OFFSET_S * rate_hz:
        return None
    rows = counted[np.searchsorted(other[counted], first - step / 2).clip(max=len(counted) - 1)]
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(other[rows] - first) <= step / 2, rows, -1), offset
