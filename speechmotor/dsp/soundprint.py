"""What recognises a sound after it was recoded, resampled, amplified or cut.

A frame's 16 bits say whether the difference in level between each two neighbouring bands is rising. That
follows the accidents of one take, not the voice: two takes by one person agree in about half of their bits.
No kernel is used, as importing the compiler would take longer than most ingests.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechmotor.schemas.arrays import F32, F64, Ints, Mask
from speechmotor.schemas.recording import Interval
from speechmotor.schemas.signals import Audio

VERSION = 3  # raise it with any change here, and stores make their index again

Words = NDArray[np.uint16]  # one every 16 ms; 0 where the frame says nothing about the take

_RATE_HZ, _WINDOW = 8000, 512
_STEP = 64  # samples: half a word's, since a cut falls anywhere between two words
_EDGES = np.rint(np.geomspace(250, 3400, 18) * _WINDOW / _RATE_HZ).astype(int)  # what a telephone keeps
_TAPER = np.hanning(_WINDOW).astype(np.float32)
_BLOCK_FRAMES = 512
_SPAN = 8  # steps, over which a difference rises or falls
_BITS = len(_EDGES) - 2
_QUIET_DB = 25.0  # under the loud frames: below lies the room, which takes may share
_TONE_DB = 40.0  # a beep's third strongest band is further than this under its strongest
_STEADY_DB = 0.05  # no voice changes less than this in most of its bands

# A key is the lower 12 bits, which codecs keep best, of two words. So few sounds share one by chance.
_KEY_BITS, _KEY_GAP = 12, 6
_KEY_EVERY = 5  # words: an index holds the surest key of each such run
_DOUBTED_BITS = 4  # of a key, which a search tries both ways

_FEWEST_WORDS = 40  # 0.64 s: less could agree by chance
_STRETCH_WORDS = 16
_AGREEMENT = 0.3  # from 0, as by chance, to 1
_AGREEING_SHARE = 0.75  # of the common stretches
_COMMON_SHARE = 0.5  # of the shorter sound
_LEAD = 0.2  # over the agreement at other shifts. Simulated trains of one rate reach 0.13, and copies 0.4
_NEAR, _FAR = 10, 200  # places: from beyond one window, to a slow speaker's pa-ta-ka
_CHANCE = 2.5  # over the root of the number of words: four standard errors of their agreement
_PLAIN_AGREEMENT = 0.45  # of `_FEWEST_WORDS`, which chance does not reach at any of thousands of shifts
_SAMPLED_WORDS, _MOST_PIECES, _SHIFTS_AT_ONCE = 400, 8, 8192
_OF_BYTE = np.array([0.5 - byte.bit_count() / 8 for byte in range(256)], np.float32)
_AGREEMENTS = np.add.outer(_OF_BYTE, _OF_BYTE).ravel()  # of two words, by the bits in which they differ


class Soundprint(NamedTuple):
    """Places count half words."""

    halves: Words  # a word at every place
    keys: Ints  # rows of key and place, for an index to hold
    tried: NDArray[np.int32]  # rows of key, place and the doubted bits, from which the probes are made

    @property
    def words(self) -> Words:
        return self.halves[::2]

    def probes(self) -> Ints:
        """Rows of key and place, to look up in an index."""
        variants = self.tried[:, :1].astype(np.int64)
        for bit in self.tried[:, 2:].T:
            variants = np.hstack([variants, variants ^ (1 << bit[:, None])])
        return np.column_stack([variants.ravel(), self.tried[:, 1].repeat(variants.shape[1])])


def soundprint(audio: Audio, without: Iterable[Interval] = ()) -> Soundprint:
    level_db = _band_levels_db(audio)
    slopes = np.diff(level_db, axis=1)
    rise_db = slopes[_SPAN:] - slopes[:-_SPAN]
    telling = _telling(level_db, rise_db)
    for start_s, end_s, _ in without:
        telling[round(start_s * _RATE_HZ / _STEP) : round(end_s * _RATE_HZ / _STEP)] = False
    halves = ((rise_db > 0) @ (1 << np.arange(_BITS)) * telling).astype(np.uint16)

    places = np.flatnonzero(telling[:-_KEY_GAP] & telling[_KEY_GAP:])
    low = halves.astype(np.int64) & ((1 << _KEY_BITS) - 1)
    keys = low[places] | low[places + _KEY_GAP] << _KEY_BITS
    margins = np.abs(np.hstack([rise_db[places, :_KEY_BITS], rise_db[places + _KEY_GAP, :_KEY_BITS]]))
    weakest = np.argsort(margins, axis=1)[:, :_DOUBTED_BITS]
    sureness = np.take_along_axis(margins, weakest, axis=1).sum(axis=1)

    held = _surest(places, np.where(places % 2, -1, sureness), 2 * _KEY_EVERY)
    held = held[places[held] % 2 == 0]
    tried = np.column_stack([keys, places, weakest])[_surest(places, sureness, 2)].astype(np.int32)
    return Soundprint(halves, np.column_stack([keys[held], places[held]]), tried)


def is_copy(sound: Soundprint, other: Words, shift: int) -> bool:
    """Whether two sounds are one take, where the other's first word lies at the place `shift` of this one."""
    places = shift + 2 * np.arange(len(other))
    inside = (places >= 0) & (places < len(sound.halves))
    ours, theirs = sound.halves[places[inside]], other[inside]
    common = (ours > 0) & (theirs > 0)
    shorter = min(np.count_nonzero(sound.words), np.count_nonzero(other))
    if common.sum() < max(_FEWEST_WORDS, _COMMON_SHARE * shorter):
        return False
    places, theirs = places[inside][common], theirs[common]
    agreement = _AGREEMENTS[ours[common] ^ theirs]
    starts = np.linspace(0, len(theirs), len(theirs) // _STRETCH_WORDS + 1).astype(int)
    by_stretch = np.add.reduceat(agreement, starts[:-1]) / np.diff(starts)
    if np.mean(by_stretch > _AGREEMENT) < _AGREEING_SHARE:
        return False
    shifts = np.arange(-_FAR, _FAR + 1)
    by_shift, is_near = _agreements(sound.halves, places, theirs, shifts), np.abs(shifts) <= _NEAR
    # Two even syllable trains of one rate agree a syllable later too.
    if agreement.mean() <= by_shift[~is_near].max() + _LEAD:
        return False
    shift += shifts[is_near][by_shift[is_near].argmax()]
    return not _part_ways(sound.halves, shift + 2 * np.flatnonzero(other), other[other > 0])


def _part_ways(halves: Words, places: Ints, theirs: Words) -> bool:
    """Whether each has a sound of its own at one point, as two people who answer one played instruction do.

    Two cuts of one take have theirs at opposite ends.
    """
    ours = _words_at(halves, places)
    sums = np.append(0, (_AGREEMENTS[ours ^ theirs] * (ours > 0)).cumsum())
    first, stop = np.searchsorted(places, [places - _STRETCH_WORDS, places + _STRETCH_WORDS])
    shared = places[(ours > 0) & (sums[stop] - sums[first] > _AGREEMENT * _STRETCH_WORDS)]
    telling = np.flatnonzero(halves)
    our_gaps, their_gaps = np.searchsorted(shared, telling), np.searchsorted(shared, places)
    for gap in np.flatnonzero(np.bincount(their_gaps) >= _FEWEST_WORDS):
        within, own = telling[our_gaps == gap], their_gaps == gap
        if len(within) >= 2 * _FEWEST_WORDS and not _is_heard(halves, within, places[own], theirs[own]):
            return True
    return False


def _is_heard(halves: Words, within: Ints, places: Ints, theirs: Words) -> bool:
    """Faintly in its place, as a vowel that a codec has rebuilt, or plainly elsewhere, as after a cut."""
    chance = _CHANCE / min(len(places), _SAMPLED_WORDS) ** 0.5
    pieces = np.array_split(np.arange(len(places)), len(places) // _FEWEST_WORDS)
    return bool(_agreements(halves, places, theirs, np.zeros(1, np.int64))[0] > chance) or any(
        _agreements(halves, places[piece], theirs[piece], shifts).max() > _PLAIN_AGREEMENT
        for piece in pieces[:: len(pieces) // _MOST_PIECES + 1]
        for shifts in np.array_split(within - places[piece[0]], len(within) // _SHIFTS_AT_ONCE + 1)
    )


def _agreements(halves: Words, places: Ints, theirs: Words, shifts: Ints) -> F64:
    some = slice(None, None, -(-len(places) // _SAMPLED_WORDS))
    ours = _words_at(halves, places[some] + shifts[:, None])
    counts = np.maximum(np.count_nonzero(ours, axis=1), ours.shape[1] / 2)
    return np.asarray((_AGREEMENTS[ours ^ theirs[some]] * (ours > 0)).sum(axis=1) / counts)


def _words_at(halves: Words, places: Ints) -> Words:
    """0 beyond the ends."""
    return np.asarray(halves.take(places, mode="clip") * ((places >= 0) & (places < len(halves))))


def _band_levels_db(audio: Audio) -> F32:
    stream = soxr.ResampleStream(audio.rate_hz, _RATE_HZ, 1, dtype="float32", quality="MQ")
    pieces = [stream.resample_chunk(np.ascontiguousarray(block)) for block in audio.blocks()]
    signal = np.concatenate([*pieces, stream.resample_chunk(np.zeros(0, np.float32), last=True)])
    frames = sliding_window_view(np.pad(signal, (0, max(_WINDOW - len(signal), 0))), _WINDOW)[::_STEP]
    power = np.empty((len(frames), len(_EDGES) - 1), np.float32)
    for first in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(first, first + _BLOCK_FRAMES)
        bins = np.fft.rfft(frames[block] * _TAPER, norm="forward")[:, : _EDGES[-1]]
        power[block] = np.add.reduceat(bins.real**2 + bins.imag**2, _EDGES[:-1], axis=1)
    level_db: F32 = 10 * np.log10(power + np.float32(1e-30))
    return level_db


def _telling(level_db: F32, rise_db: F32) -> Mask:
    """The frames that are neither a tone, nor silence, nor the room."""
    ordered = np.sort(level_db, axis=1)
    peak_db = np.where(ordered[:, -1] - ordered[:, -3] < _TONE_DB, ordered[:, -1], -np.inf)
    peak_db = np.minimum(peak_db[_SPAN:], peak_db[:-_SPAN])
    telling: Mask = np.isfinite(peak_db) & (
        np.count_nonzero(np.abs(rise_db) > _STEADY_DB, axis=1) > _BITS / 2
    )
    if telling.any():
        telling &= peak_db > np.sort(peak_db[telling])[telling.sum() * 19 // 20] - _QUIET_DB
    return telling


def _surest(places: Ints, sureness: F32, run: int) -> Ints:
    """Which is the surest in each run of so many places."""
    order = np.lexsort((-sureness, places // run))
    return order[np.diff(places[order] // run, prepend=-1) > 0]
