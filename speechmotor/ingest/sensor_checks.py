"""How well each sensor tracked, and whether it is where its name says."""

from collections.abc import Iterator, Mapping

import numpy as np

from speechmotor.ingest.head import MAX_MISSING_SHARE
from speechmotor.ingest.tracks import length, survey_step, typical
from speechmotor.schemas.arrays import F32, F64, Ints
from speechmotor.schemas.motion import SensorCheck

MAX_GAP_S = 0.05  # the longest that is bridged
ARTICULATORS = ("tongue_back", "tongue_tip", "upper_lip", "lower_lip", "jaw")

# Each limit lies well beyond what a mouth can do, so that no disorder of speech is taken for a fault.
_MAX_SPEED_MM_S = 1000.0
_LEAST_JUMP_MM = 5.0  # at high rates, noise alone would exceed the speed
_MAX_JUMP_SHARE = 0.3  # of the samples; hard head shaking in a real Wave gave 0.16
_LASTING_SHIFT_MM = 15.0
_LASTING_S = 0.25
_REACH_MM = 50.0
_UPPER_LIP_REACH_MM = 25.0
_MAX_SESSION_SHIFT_MM = 40.0
_MAX_NEIGHBOUR_MM = 80.0
_AROUND_PLATE_MM = ((-50.0, -80.0, -130.0), (50.0, 60.0, 60.0))
# A sensor, the one that it cannot pass, the axis, the allowance in mm, and the word for having passed it.
_ORDER = (
    ("lower_lip", "upper_lip", 1, 2.0, "above"),
    ("jaw", "upper_lip", 1, 5.0, "above"),
    ("tongue_back", "tongue_tip", 2, 2.0, "in front of"),
    ("tongue_back", "upper_lip", 2, 5.0, "in front of"),
    ("tongue_back", "lower_lip", 2, 5.0, "in front of"),
    ("tongue_tip", "upper_lip", 2, 20.0, "in front of"),
    ("tongue_tip", "lower_lip", 2, 20.0, "in front of"),
)
_BROKEN_BY_REVERSAL = 4  # of those rules: more than any swap of two channels breaks


def screen(name: str, time_s: F64, track_mm: F32, rate_hz: float, residual_mm: F32 | None) -> SensorCheck:
    """Check one head-corrected track. Spikes, which leap away and back within a gap's time, become NaN."""
    valid = np.flatnonzero(~np.isnan(track_mm[:, 0]))
    jumps, _ = _jumps(time_s[valid], track_mm.take(valid, axis=0))
    if len(jumps) > 1:
        track_mm[_spikes(time_s, track_mm, valid[jumps], valid[jumps + 1])] = np.nan
        valid = np.flatnonzero(~np.isnan(track_mm[:, 0]))
    step_s = 1 / rate_hz
    edges_s = np.concatenate([[time_s[0] - step_s], time_s[valid], [time_s[-1] + step_s]])
    longest_gap_s = (round(np.diff(edges_s).max() * rate_hz) - 1) * step_s
    missing_share = max(1 - len(valid) / (round((time_s[-1] - time_s[0]) * rate_hz) + 1), 0.0)
    fault: str | None
    if missing_share > MAX_MISSING_SHARE:
        fault = f"is missing in {missing_share:.0%} of the recording"
    elif len(jumps) > _MAX_JUMP_SHARE * len(valid):
        fault = f"is erratic: it jumps {len(jumps)} times, faster than any articulator"
    else:
        fault = _came_off(name, time_s[valid], track_mm.take(valid, axis=0), rate_hz)
    misfit_mm = None
    if residual_mm is not None and len(valid):
        misfit_mm = float(np.sqrt(np.mean(residual_mm[valid] ** 2)))
    return SensorCheck(missing_share, max(longest_gap_s, 0.0), len(jumps), misfit_mm, fault)


def _jumps(time_s: F64, track_mm: F32) -> tuple[Ints, F32]:
    """The samples after which the sensor moves impossibly fast, and the size of every step."""
    steps_mm = length(np.diff(track_mm, axis=0))
    large = np.flatnonzero(steps_mm > _LEAST_JUMP_MM)
    return large[steps_mm[large] > _MAX_SPEED_MM_S * (time_s[large + 1] - time_s[large])], steps_mm


def _spikes(time_s: F64, track_mm: F32, before: Ints, after: Ints) -> Ints:
    """The samples between a jump and the next, where that one soon undoes it."""
    away_mm = length(track_mm[after[:-1]] - track_mm[before[:-1]])
    left_mm = length(track_mm[after[1:]] - track_mm[before[:-1]])
    undone = (time_s[before[1:]] - time_s[after[:-1]] < MAX_GAP_S) & (left_mm < away_mm / 2)
    marks = np.zeros(len(time_s), np.int8)
    marks[after[:-1][undone]] += 1
    marks[after[1:][undone]] -= 1
    return np.flatnonzero(marks.cumsum(dtype=np.int8))


def _came_off(name: str, time_s: F64, track_mm: F32, rate_hz: float) -> str | None:
    """A sensor that leaps to a new place and stays there, or that strays beyond the mouth's reach."""
    jumps, steps_mm = _jumps(time_s, track_mm)
    lasting = max(round(_LASTING_S * rate_hz), 2)
    # It may have fallen while it was not tracked, but then the articulator has had time to move too.
    for leaps, least_mm in ((jumps, _LASTING_SHIFT_MM), (np.arange(len(steps_mm)), 2 * _LASTING_SHIFT_MM)):
        leaps = leaps[steps_mm[leaps] > least_mm]
        leaps = leaps[(leaps >= lasting) & (leaps < len(steps_mm) - lasting)]
        for leap in leaps[np.argsort(steps_mm[leaps])[-3:]] + 1:
            shift_mm = np.linalg.norm(place_of(track_mm[leap:]) - place_of(track_mm[:leap]))
            if shift_mm > least_mm:
                return f"seems to have come off at {time_s[leap]:.1f} s: it leaps {shift_mm:.0f} mm and stays"
    distances_mm = length(track_mm - place_of(track_mm).astype(np.float32))
    far = distances_mm > (_UPPER_LIP_REACH_MM if name == "upper_lip" else _REACH_MM)
    if np.count_nonzero(far) > lasting:
        first = np.argmax(far != far[0])
        return f"seems to have come off at {time_s[first]:.1f} s: it strays {distances_mm.max():.0f} mm"
    return None


def place_of(track_mm: F32) -> F64:
    """Where a sensor usually is."""
    return typical(track_mm[:: survey_step(len(track_mm))]).astype(np.float64)


def strays(places_mm: Mapping[str, F64]) -> Iterator[tuple[str, str]]:
    """The articulators that are far from all the others, each with its fault."""
    known = [name for name in ARTICULATORS if name in places_mm]
    for name in known if len(known) > 1 else ():
        nearest_mm = min(
            np.linalg.norm(places_mm[name] - places_mm[other]) for other in known if other != name
        )
        if nearest_mm > _MAX_NEIGHBOUR_MM:
            yield (
                name,
                f"is {nearest_mm:.0f} mm from the nearest articulator: it is off, or on another channel",
            )


def misplaced(
    places_mm: Mapping[str, F64], session_mm: Mapping[str, F64], *, from_plate: bool
) -> dict[str, str]:
    """The faults of sensors whose usual place, in the anatomical axes, cannot be right."""
    faults = {}
    for name, place_mm in places_mm.items():
        shift_mm = np.linalg.norm(place_mm - session_mm.get(name, place_mm))
        if shift_mm > _MAX_SESSION_SHIFT_MM:
            faults[name] = (
                f"is {shift_mm:.0f} mm from its place in the rest of the session: it or the reference has "
                "come off, or the file is from another session"
            )
        elif from_plate and name in ARTICULATORS and (place_mm != place_mm.clip(*_AROUND_PLATE_MM)).any():
            faults[name] = (
                f"is {np.linalg.norm(place_mm):.0f} mm from the bite plate's front, outside the mouth: it is "
                "off or on another channel, or the reference has been moved since the plate was recorded"
            )
    if 2 * len(faults) > len(places_mm):  # then the frame is wrong, and the others are in place by chance
        return dict.fromkeys(places_mm, "is in the same frame as the sensors that are out of place") | faults
    faults |= strays({name: place for name, place in places_mm.items() if name not in faults})
    return faults | _out_of_order({name: place for name, place in places_mm.items() if name not in faults})


def _out_of_order(places_mm: Mapping[str, F64]) -> dict[str, str]:
    broken = [
        (name, other, axis, f"{name} is {past_mm:.0f} mm {passed} {other}")
        for name, other, axis, allowance_mm, passed in _ORDER
        if name in places_mm and other in places_mm
        if (past_mm := places_mm[name][axis] - places_mm[other][axis]) > allowance_mm
    ]
    if sum(axis == 2 for _, _, axis, _ in broken) >= _BROKEN_BY_REVERSAL:
        fault = "faces backward, with the tongue in front of the lips: check the plate's channels or `axes`"
        return dict.fromkeys(places_mm, fault)
    faults: dict[str, str] = {}
    for name, other, _, finding in broken:
        if name not in faults and other not in faults:
            faults[name] = faults[other] = f"is implausible: {finding}, so their channels seem swapped"
    return faults
