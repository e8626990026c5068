"""The pitch tracker: candidates from the normalised cross-correlation (NCCF), joined by Viterbi search."""

from dataclasses import dataclass

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch import costs, subharmonics
from speechmotor.features.pitch.candidates import CEILING_HZ, FLOOR_HZ, find_candidates
from speechmotor.features.timebase import FRAME_STEP_S as FRAME_STEP_S
from speechmotor.schemas.arrays import F32, F64, Ints, Mask
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.recording import pitch_range_hz, stated_pitch_range_hz

_SWITCH_COST = 0.33  # between voiced and unvoiced, on the scale of 1 - NCCF
_JUMP_COST = 0.9  # an octave, between neighbouring frames
# A leap costs more, even across a gap: or a frame without voice would be a cheap way into another octave.
_LEAP_OCTAVES, _LEAP_COST = 0.5, 3.0  # an octave beyond that
_LEAP_FADE = 0.95  # of that cost, for each frame of the gap


@dataclass(frozen=True)
class PitchTrack:
    """Frame i is centred on i * 10 ms."""

    f0_hz: F32  # NaN where unvoiced
    strength: F32  # the NCCF peak, 0 to 1: at the period found where voiced, the best candidate's elsewhere

    @property
    def time_s(self) -> F64:
        return np.arange(len(self.f0_hz), dtype=np.float64) * FRAME_STEP_S

    @property
    def voiced(self) -> Mask:
        return ~np.isnan(self.f0_hz)


def pitch(analysis: Analysis) -> PitchTrack:
    """The recording's pitch track. Get it with `analysis.shared(pitch)`.

    Parameters
    ----------
    analysis
        The recording, as `Analysis.of_signal` gives it.

    Examples
    --------
    >>> f0_hz = analysis.shared(pitch).f0_hz
    """
    return track_pitch(analysis.signal, range_hz=stated_range_hz(analysis))


def stated_range_hz(analysis: Analysis) -> tuple[float, float] | None:
    """The recording's own range of F0, or else that of the settings."""
    return stated_pitch_range_hz(analysis.splice.whole.annotations) or analysis.settings.pitch_range_hz


def track_pitch(signal: F32, *, range_hz: tuple[float, float] | None = None) -> PitchTrack:
    """Track F0 between 50 and 700 Hz in a 16 kHz signal, with one frame for every 160 samples begun.

    Parameters
    ----------
    signal
        The sound at 16 kHz, such as `Analysis.signal`.
    range_hz
        The lowest and highest F0 to give, for a narrower range.

    Examples
    --------
    >>> f0_hz = track_pitch(analysis.signal).f0_hz
    """
    signal = checked_signal(signal)
    found = find_candidates(signal)
    if not np.isfinite(found.power).all():
        time_s = np.isfinite(found.power).argmin() * FRAME_STEP_S
        raise InputError(f"The sound has NaN or infinite samples near {time_s:.2f} s. Replace or cut them.")
    octave = np.log2(found.f0_hz / np.float32(FLOOR_HZ))
    cost = costs.candidate_costs(octave, found.peak, found.imbalance, found.rival)
    if range_hz is not None:
        range_hz = pitch_range_hz(range_hz)
        cost += costs.stated_range_costs(found.f0_hz, range_hz)
    quiet_db = costs.under_loudest_voice_db(found)
    unvoiced = costs.unvoiced_costs(quiet_db)

    # A first path, wary of subharmonics, shows the background and the speaker's range.
    path = _cheapest_path(cost + costs.subharmonic_costs(found), octave, unvoiced)
    hum = costs.hum_frames(found, quiet_db, _along(path, found.f0_hz))
    unvoiced[hum], path[hum] = -1, -1

    # The second keeps a hoarse voice from leaving that range.
    usual = costs.usual_octave(_along(path, octave))
    cost += costs.range_costs(octave, found.peak, found.rival, found.best_peak, usual)
    path = _cheapest_path(cost, octave, unvoiced)

    # The third undoes period doubling.
    f0_hz = _undoubled(
        signal, found.band, _along(path, found.f0_hz), range_hz or (FLOOR_HZ / 2, 1.02 * CEILING_HZ)
    )
    return PitchTrack(f0_hz, np.where(f0_hz > 0, _along(path, found.peak), found.best_peak))


def _undoubled(signal: F32, band: F32, tracked_hz: F32, range_hz: tuple[float, float]) -> F32:
    """The cheapest path through multiples of a track. A frame with none in the range is unvoiced."""
    choices_hz = np.fmax(tracked_hz, np.float32(1))[:, None] * subharmonics.RATIOS  # unvoiced is out of range
    octave = np.log2(choices_hz / np.float32(FLOOR_HZ))
    tracked = np.where(tracked_hz > 0, octave[:, 0], np.float32(np.nan))
    cost = subharmonics.ratio_costs(signal, band, tracked_hz, tracked - costs.usual_octave(tracked))
    cost[(choices_hz < range_hz[0]) | (choices_hz > range_hz[1])] = costs.BARRED
    unvoiced = np.where(cost[:, 0] < costs.BARRED, costs.BARRED, np.float32(subharmonics.CLOSED_COST / 2))
    path = _cheapest_path(cost, octave, unvoiced)
    if np.sum(path == 1) > subharmonics.HABIT_SHARE * np.sum(path >= 0):
        cost[:, 1] -= subharmonics.habit_gains(
            cost[:, 1], octave[:, 1] - costs.usual_octave(_along(path, octave))
        )
        path = _cheapest_path(cost, octave, unvoiced)
    return _along(path, choices_hz)


def checked_signal(signal: F32) -> F32:
    """One channel of samples, in the one layout that the compiled loops take."""
    if np.ndim(signal) != 1:
        raise UsageError(f"The signal has shape {np.shape(signal)}. Give one channel, as a flat array.")
    return np.require(signal, np.float32, ("C", "W"))


@kernel
def _along(path: Ints, values: F32) -> F32:
    """The value of each frame's chosen candidate, NaN where unvoiced."""
    chosen = np.empty(len(path), np.float32)
    for frame in range(len(path)):
        chosen[frame] = values[frame, path[frame]] if path[frame] >= 0 else np.nan
    return chosen


@kernel
def _cheapest_path(cost: F32, octave: F32, unvoiced: F32) -> Ints:
    """Each frame's candidate on the cheapest path, or -1 for unvoiced."""
    frames, count = cost.shape
    came_from = np.empty((frames, count + 1), np.int8)
    total = np.zeros(count + 1)
    before = np.zeros(count + 1)
    last_octave = leap_cost = 0.0  # of the cheapest path that is unvoiced by now
    for frame in range(frames):
        total, before = before, total
        previous = max(frame - 1, 0)
        stop, stop_from = before[count], count
        for now in range(count):
            leap = max(abs(octave[frame, now] - last_octave) - _LEAP_OCTAVES, 0.0)
            best, best_from = before[count] + _SWITCH_COST + leap_cost * leap, count
            for then in range(count):
                jump = abs(octave[frame, now] - octave[previous, then])
                step = before[then] + _JUMP_COST * jump + _LEAP_COST * max(jump - _LEAP_OCTAVES, 0.0)
                if step < best:
                    best, best_from = step, then
            total[now] = best + cost[frame, now]
            came_from[frame, now] = best_from
            if before[now] + _SWITCH_COST < stop:
                stop, stop_from = before[now] + _SWITCH_COST, now
        total[count] = stop + unvoiced[frame]
        came_from[frame, count] = stop_from
        if stop_from < count:
            last_octave, leap_cost = octave[previous, stop_from], _LEAP_COST
        else:
            leap_cost = leap_cost * _LEAP_FADE if leap_cost > 1e-3 else 0.0
    state = count
    for now in range(count):
        if total[now] < total[state]:
            state = now
    path = np.empty(frames, np.int64)
    for frame in range(frames - 1, -1, -1):
        path[frame] = state if state < count else -1
        state = came_from[frame, state]
    return path
