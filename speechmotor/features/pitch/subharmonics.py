"""Period doubling: the pitch that lies over it, and the frames that have it.

Where every other cycle differs, the sound repeats best after two cycles, and subharmonics stand between the
harmonics. A track that follows them is an octave low, or on the third of them, a fifth high.
"""

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.frames import runs
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.pitch.candidates import HOP, partials
from speechmotor.features.pitch.costs import BARRED
from speechmotor.features.pitch.pulses import inner_pulses
from speechmotor.schemas.arrays import F32, Mask

RATIOS = np.array([1, 2, 2 / 3, 3], np.float32)  # of the voice's pitch to a track's

_PERIODS = 3.0  # the shortest Hann window that keeps neighbouring partials apart
# Every odd partial this far under its neighbours is no vocal tract's doing. A formant can lower one or two.
_COMB_DB, _COMB_GAIN = 6.0, 0.1  # and the gain for each decibel more
_MOST_GAIN = 0.5
_UNEVEN_DB = 3.5  # more in the others, where a formant fills one of the dips
_LOW_VOICE_HZ, _COMB_RISE_DB = 90.0, 6.0  # an octave above: wider partials are left more uneven by formants
# A weak lowest partial alone proves nothing, as microphones cut it too. It leaves the choice to the context.
_WEAK_DB, _STRONG_DB = 9.0, 3.0  # under the second, with the other odd ones' median dip added
_CUT_DB = 3.0  # where the second is this far under the third, the low band is missing, and says nothing
_OPEN_COST, CLOSED_COST = 0.002, 0.25
HABIT_SHARE = 0.1  # of the voiced frames. A voice that doubles this often is taken to do so where it is open
_HABIT_GAIN, _HABIT_OCTAVES = 0.05, 0.35  # if that brings a frame this near to the pitch nearby
_FIFTH_OCTAVES = 0.35  # above the pitch nearby, from which a frame may be a fifth high

_WINDOW_PERIODS = 6
_SEARCH = 0.06  # of a period, around each multiple of it
_LEAST_MISMATCH = 0.02  # 1 - correlation from cycle to cycle: that of subharmonics 20 dB under the harmonics
_BETTER = 0.5  # of that mismatch. Noise leaves it the same after two cycles, and jitter raises it.
_AGREEING_FRAMES = 9  # most of so many decide

# The partials of strong doubling are those of a voice an octave lower, but its pulses still tell.
_SUSPECT_DB = 5.0  # of the second partial over the first
_HELD_FRAMES = 40  # in a row. The pulses of a syllable, whose pitch moves, are too unreliable
_SUSPECT_HZ, _SUSPECT_OCTAVES = 170.0, 0.5  # the highest pitch, and the reach around the lowest
_SURE_PULSE, _PULSE_GAIN = 0.6, 0.1


def ratio_costs(signal: F32, band: F32, tracked_hz: F32, above_usual: F32) -> F32:
    """Frames x `RATIOS`: the cost of taking that multiple of the track. `above_usual` is in octaves."""
    cost = np.zeros((len(tracked_hz), len(RATIOS)), np.float32)
    level_db = 10 * np.log10(partials(band, tracked_hz, _PERIODS))
    cost[:, 1] = _doubling_costs(level_db, tracked_hz)
    is_weak = level_db[:, 1] - level_db[:, 0] > _SUSPECT_DB
    cost[_with_pulses(signal, tracked_hz, is_weak & (cost[:, 1] > -_PULSE_GAIN), 2), 1] = -_PULSE_GAIN
    # A formant can make the third partial stand out too, so that alone proves no tripling.
    first, second, third, fourth = level_db.T[:4]
    stands_out = third - np.maximum(np.maximum(first, second), fourth) > _COMB_DB
    cost[:, 3] = np.where(stands_out, _OPEN_COST, 2 * CLOSED_COST)
    cost[_with_pulses(signal, tracked_hz, stands_out, 3), 3] = -_PULSE_GAIN
    thirds_hz = np.where(above_usual > _FIFTH_OCTAVES, tracked_hz / 3, np.float32(np.nan))
    thirds = partials(band, thirds_hz, _PERIODS)
    cost[:, 2] = np.where(
        thirds[:, 1] > thirds[:, 2], -_OPEN_COST, np.where(thirds_hz > 0, CLOSED_COST, BARRED)
    )
    cost[np.isnan(cost)] = CLOSED_COST
    return cost


def _with_pulses(signal: F32, tracked_hz: F32, suspect: Mask, count: int) -> Mask:
    """The lowest of the suspect frames, if their periods surely hold so many glottal pulses."""
    suspect = suspect & (tracked_hz < _SUSPECT_HZ)
    held_hz = [tracked_hz[a:b] for a, b in zip(*runs(suspect), strict=True) if b - a > _HELD_FRAMES]
    if held_hz:
        # A weak first partial may be the microphone's doing, and mark the undoubled frames too.
        low_hz = np.percentile(np.concatenate(held_hz), 10, method="lower")
        suspect &= np.abs(np.log2(tracked_hz / low_hz)) < _SUSPECT_OCTAVES
        if inner_pulses(signal, tracked_hz, np.flatnonzero(suspect), count).alike > _SURE_PULSE:
            return suspect
    return np.zeros_like(suspect)


def habit_gains(doubling_cost: F32, above_usual: F32) -> F32:
    """For doubling the frames that allow it, where that leads to the speaker's usual pitch."""
    gain: F32 = np.float32(_HABIT_GAIN) * (
        (doubling_cost <= _OPEN_COST) & (np.abs(above_usual) < _HABIT_OCTAVES)
    )
    return gain


@kernel
def _doubling_costs(level_db: F32, tracked_hz: F32) -> F32:
    """From the levels of frames x 8 partials: a gain where the odd ones are subharmonics, or else a cost."""
    cost, comb_db = np.empty_like(tracked_hz), np.empty_like(tracked_hz)
    for frame in range(len(cost)):
        level = level_db[frame]
        weak_db = level[1] - level[0]
        dips_db = _dip_db(level, 2), _dip_db(level, 4), _dip_db(level, 6)
        third, fifth, seventh = np.fmax(dips_db[0], 0), np.fmax(dips_db[1], 0), np.fmax(dips_db[2], 0)
        median_db = min(max(third, min(fifth, seventh)), max(fifth, seventh))
        least_db = np.fmin(dips_db[0], np.fmin(dips_db[1], dips_db[2]))
        comb_db[frame] = np.minimum(np.maximum(least_db, min(third, median_db) - _UNEVEN_DB), weak_db)
        comb_db[frame] -= _COMB_DB + _COMB_RISE_DB * max(np.log2(tracked_hz[frame] / _LOW_VOICE_HZ), 0.0)

        weak_db = np.minimum(weak_db + min(median_db, _WEAK_DB), _WEAK_DB + _CUT_DB + level[1] - level[2])
        closed = np.minimum(np.maximum((_WEAK_DB - weak_db) / (_WEAK_DB - _STRONG_DB), 0), 1)
        cost[frame] = _OPEN_COST + (CLOSED_COST - _OPEN_COST) * closed
    for frame in range(len(cost)):
        mean_db = comb_db[frame]
        if 0 < frame < len(cost) - 1:  # one frame may be so by chance
            mean_db = (comb_db[frame - 1] + mean_db + comb_db[frame + 1]) / 3
        if mean_db > 0:
            cost[frame] = -min(_COMB_GAIN * mean_db, _MOST_GAIN)
    return cost


@kernel
def _dip_db(level_db: F32, place: int) -> float:
    return float((level_db[place - 1] + level_db[place + 1]) / 2 - level_db[place])


def subharmonic_frames(signal: F32, f0_hz: F32) -> Mask:
    """The voiced frames whose sound repeats much better after two or three cycles than after one."""
    one, two, three = _mismatches(signal, f0_hz).T
    # A drift of pitch or timbre adds 1, 4 and 9 parts to these. Doubling adds the same to the first and last.
    two = two - 3 / 8 * np.maximum(three - one, 0)
    found = (one > _LEAST_MISMATCH) & (np.minimum(two, three) < _BETTER * one)
    votes = np.cumsum(np.pad(found, (_AGREEING_FRAMES // 2 + 1, _AGREEING_FRAMES // 2)))
    agreed: Mask = (2 * (votes[_AGREEING_FRAMES:] - votes[:-_AGREEING_FRAMES]) > _AGREEING_FRAMES) & (
        f0_hz > 0
    )
    return agreed


@kernel
def _mismatches(signal: F32, f0_hz: F32) -> F32:
    """Frames x 3: 1 - the best correlation near one, two and three periods. 0 where there is none."""
    mismatch = np.zeros((len(f0_hz), 3), np.float32)
    for frame in range(len(f0_hz)):
        if not f0_hz[frame] > 0:
            continue
        period = ANALYSIS_RATE_HZ / f0_hz[frame]
        length, reach = int(_WINDOW_PERIODS * period), int(_SEARCH * period) + 1
        half = (length + int(3 * period) + reach) // 2 + 4
        if len(signal) <= 2 * half:
            continue
        centre = min(max(frame * HOP, half), len(signal) - half)
        piece = signal[centre - half : centre + half]
        piece = piece - piece.mean()
        for cycles in range(3):
            middle = int((cycles + 1) * period + 0.5)
            start = half - (length + middle) // 2 - reach // 2
            best, left, top = 0.0, -1.0, -1.0
            for lag in range(middle - reach - 1, middle + reach + 2):
                right = _correlation(piece, start, lag, length)
                if lag > middle - reach:
                    is_peak = top > left and top >= right
                    best = max(
                        best, top + (right - left) ** 2 / (8 * (2 * top - left - right)) if is_peak else top
                    )
                left, top = top, right
            mismatch[frame, cycles] = 1 - min(best, 1.0)
    return mismatch


@kernel
def _correlation(piece: F32, start: int, lag: int, length: int) -> float:
    first = second = product = np.float32(0)
    for n in range(length):
        one, other = piece[np.uint64(start + n)], piece[np.uint64(start + lag + n)]
        first += one * one
        second += other * other
        product += one * other
    return float(product / (np.sqrt(first) * np.sqrt(second) + 1e-30))
