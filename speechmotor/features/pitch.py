"""The pitch tracker: candidates from the normalised cross-correlation (NCCF), joined by Viterbi search."""

from dataclasses import dataclass

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch_candidates import HOP, find_candidates
from speechmotor.schemas.arrays import F32, F64, Ints, Mask
from speechmotor.schemas.errors import UsageError

FRAME_STEP_S = HOP / ANALYSIS_RATE_HZ


@dataclass(frozen=True)
class PitchTrack:
    """Frame i is centred on i * 10 ms."""

    f0_hz: F32  # NaN where unvoiced
    strength: F32  # the NCCF peak, 0 to 1: at F0 where voiced, the best candidate's elsewhere

    @property
    def time_s(self) -> F64:
        return np.arange(len(self.f0_hz)) * FRAME_STEP_S

    @property
    def voiced(self) -> Mask:
        return ~np.isnan(self.f0_hz)


def pitch(analysis: Analysis) -> PitchTrack:
    """The recording's pitch track. Get it with `analysis.shared(pitch)`."""
    return track_pitch(analysis.signal)


def track_pitch(signal: F32) -> PitchTrack:
    """Track F0 between 50 and 700 Hz in a 16 kHz signal, with one frame for every 160 samples begun."""
    f0_hz, peak, level_db, _ = find_candidates(checked_signal(signal))
    octave = np.log2(f0_hz)
    below_db = level_db.max(initial=-300) - level_db
    cost = 1 - peak * (1 + 0.04 * (octave - 9))
    unvoiced = 0.45 - 0.025 * np.maximum(below_db - 18, 0)
    path = _cheapest_path(cost, octave, unvoiced, 0.7, 0.25)
    frames = np.arange(len(path))
    chosen = np.maximum(path, 0)
    return PitchTrack(np.where(path < 0, np.nan, f0_hz[frames, chosen]), peak[frames, chosen])


def checked_signal(signal: F32) -> F32:
    """One channel of samples, in the one layout that the compiled loops take."""
    if np.ndim(signal) != 1:
        raise UsageError(f"The signal has shape {np.shape(signal)}. Give one channel, as a flat array.")
    return np.require(signal, np.float32, ("C", "W"))


@kernel
def _cheapest_path(cost: F32, octave: F32, unvoiced: F32, jump_cost: float, switch_cost: float) -> Ints:
    """Each frame's candidate on the cheapest path, or -1 for unvoiced."""
    frames, count = cost.shape
    came_from = np.empty((frames, count + 1), np.int8)
    total = np.zeros(count + 1)
    before = np.zeros(count + 1)
    for frame in range(frames):
        total, before = before, total
        previous = max(frame - 1, 0)
        stop, stop_from = before[count], count
        for now in range(count):
            best, best_from = before[count] + switch_cost, count
            for then in range(count):
                step = before[then] + jump_cost * abs(octave[frame, now] - octave[previous, then])
                if step < best:
                    best, best_from = step, then
            total[now] = best + cost[frame, now]
            came_from[frame, now] = best_from
            if before[now] + switch_cost < stop:
                stop, stop_from = before[now] + switch_cost, now
        total[count] = stop + unvoiced[frame]
        came_from[frame, count] = stop_from
    state = count
    for now in range(count):
        if total[now] < total[state]:
            state = now
    path = np.empty(frames, np.int64)
    for frame in range(frames - 1, -1, -1):
        path[frame] = state if state < count else -1
        state = came_from[frame, state]
    return path
