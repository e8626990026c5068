"""How steadily a pitch is held: pitch period entropy and voice breaks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechmotor.dsp.frames import runs
from speechmotor.schemas.arrays import F32

_FEWEST_FRAMES = 20
_BINS = 31
_BIN_SEMITONES = 0.1
_SHORTEST_BREAK = 2  # frames: more than one period of the lowest voice


def pitch_period_entropy(f0_hz: F32) -> float:
    """The entropy, from 0 to 1, of the steps in pitch that the two frames before do not predict.

    Two coefficients follow a drift or a vibrato, so smooth movement counts for little.
    """
    if len(f0_hz) < _FEWEST_FRAMES:
        return np.nan
    triples = sliding_window_view(12 * np.log2(f0_hz, dtype=np.float64), 3)
    triples = triples[~np.isnan(triples).any(axis=1)]
    if len(triples) < _FEWEST_FRAMES:
        return np.nan
    triples = triples - triples.mean(axis=0)
    before, now = triples[:, :2], triples[:, 2]
    surprise = now - before @ np.linalg.lstsq(before, now)[0]

    # Each value is shared between the two nearest bins, so that the entropy changes smoothly with it.
    place = np.clip(surprise / _BIN_SEMITONES + _BINS // 2, 0, _BINS - 1)
    lower, upper_share = place.astype(np.int64), place % 1
    counts = np.bincount(np.concatenate([lower, lower + 1]), np.concatenate([1 - upper_share, upper_share]))
    shares = counts[counts > 0] / len(place)
    return float(shares @ np.log(1 / shares) / np.log(_BINS))


def voice_breaks(f0_hz: F32) -> tuple[float, float]:
    """How often voicing stops between the first and last voiced frame, and for what percentage of it."""
    starts, stops = runs(~np.isnan(f0_hz))
    if not len(starts):
        return np.nan, np.nan
    gaps = starts[1:] - stops[:-1]
    breaks = gaps[gaps >= _SHORTEST_BREAK]
    return float(len(breaks)), float(100 * breaks.sum() / (stops[-1] - starts[0]))
