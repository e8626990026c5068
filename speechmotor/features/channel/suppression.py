"""What a suppressor that works smoothly leaves behind: mottle, swells, and more noise than it shows."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from speechmotor.dsp.frames import frame_blocks, hann_window, moving_average
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import power_spectra
from speechmotor.features.channel.envelope import vowels_and_gaps
from speechmotor.features.channel.processing import SHORT_EVERY, short_bin, spectrogram
from speechmotor.features.detection.levels import STEP_S, decibels, to_frames, widened
from speechmotor.schemas.arrays import F32, Mask

_STRIP_HZ = 250  # a cell is two strips wide and two spectra long: 500 Hz by 50 ms
_LAG = 3  # spectra: 60 ms, so that two cells share no sound
_REACH_S = 0.04  # from the middle of two such cells
_SOUNDING_DB = 45.0  # under the speech level
_PAUSE_DB = 25.0
_MURMUR_DB = 35.0  # a weaker voiced sound is hum
_DEAD_DB = 70.0  # under the vowels' strongest cells lies the rounding of samples, which no suppressor touched
_FEWEST_FRAMES = 20  # 0.4 s
_FEWEST_CELLS = 100

_FORMANT_BAND_HZ = (500, 4000)
_VOWEL_DB = 12.0  # under the speech level
_EDITED_DB = 65.0  # no room is this far under it
_COVERED_DB = 6.0  # over the pauses, where noise is a quarter of a cell's power or more
_FEWEST_PAUSE_FRAMES = 4

_ONSET_LENGTH, _ONSET_SHIFT = 128, 48  # samples: 8 ms every 3 ms
_ONSET_BINS = 4  # 500 Hz
# From an onset, in those frames.
_LONG_BEFORE, _JUST_BEFORE, _AFTER = (-28, -16), (-7, -1), (0, 10)
_ONSETS_APART = 13  # 40 ms
_ABRUPT_DB = 8.0  # within 10 ms
_LOUD_ONSET_DB = 18.0  # over the noise before it
_NEAR_FLOOR_DB = 12.0  # which is this close to the band's quietest
_SWELL_DB = 2.0

_RUMBLE_RATE_HZ = 1000
_RUMBLE_LENGTH = 128  # samples. With a squared Hann window, H1 leaks nothing to half its frequency
_LOWEST_RUMBLE_HZ = 20.0
_RUMBLE_TOP_HZ = (55.0, 100.0)  # half of F0, within these


class Mottle(NamedTuple):
    """By how many dB neighbouring cells of the spectrogram change differently. NaN with too few cells."""

    mottle_db: float = nan  # throughout the sound
    pause_mottle_db: float = nan  # in the weaker half of the pauses' cells
    weak_mottle_db: float = nan  # and of all cells in a vowel, which may have no pause


def mottle(power: F32, under_db: F32, voiced: Mask, f0_hz: float, *, is_vowel: bool) -> Mottle:
    """From `short_spectra`, and the level and the voicing on the frames of `Levels`.

    A cell of 500 Hz by 50 ms averages a room's noise or a breath to about 1 dB, and a louder or softer voice
    moves neighbouring cells together. A suppressor gives each cell a gain of its own, however smoothly.
    """
    # The mean of the decibels, which a harmonic hardly moves as it slides from one cell to the next. For the
    # same reason, a high voice's strips hold one harmonic each.
    strips_db = _strips(decibels(power), f0_hz if is_vowel and f0_hz > _STRIP_HZ else _STRIP_HZ)
    halves_db = strips_db[:, 1:] + strips_db[:, :-1]
    cells_db = (halves_db[1:] + halves_db[:-1]) / 4
    if len(cells_db) <= _LAG or cells_db.shape[1] < 3:
        return Mottle()
    change_db, level_db = cells_db[_LAG:] - cells_db[:-_LAG], (cells_db[_LAG:] + cells_db[:-_LAG]) / 2
    apart_db = np.abs(change_db[:, 2:] - change_db[:, :-2])
    level_db = np.maximum(level_db[:, 2:], level_db[:, :-2])

    def throughout(chosen: Mask) -> Mask:
        return ~widened(~chosen, _REACH_S)[to_frames(_REACH_S) :: SHORT_EVERY][: len(apart_db)]

    def of_weaker_half(cells: Mask) -> float:
        own_db = level_db[cells]
        is_enough = len(own_db) >= _FEWEST_CELLS
        return float(np.median(apart_db[cells][own_db <= np.median(own_db)])) if is_enough else nan

    sounding = apart_db[throughout(under_db < _SOUNDING_DB)]
    live = level_db > np.percentile(cells_db.max(axis=1), 90) - _DEAD_DB
    return Mottle(
        float(np.median(sounding.mean(axis=1))) if len(sounding) >= _FEWEST_FRAMES else nan,
        of_weaker_half(live & throughout(_pauses(under_db, voiced))[:, None]),
        of_weaker_half(live) if is_vowel else nan,
    )


def covered_share(power: F32, under_db: F32, voiced: Mask) -> float:
    """How much of the vowels' spectrum, from 500 to 4,000 Hz, is hardly louder than the pauses'.

    A suppressor can turn the noise down, and so raise the SNR, but cannot bring back what the noise covered.
    """
    pauses = (_pauses(under_db, voiced) & (under_db < _EDITED_DB))[::SHORT_EVERY]
    vowels = (voiced & (under_db < _VOWEL_DB))[::SHORT_EVERY]
    if min(pauses.sum(), vowels.sum()) < _FEWEST_PAUSE_FRAMES:
        return nan
    low_hz, high_hz = _FORMANT_BAND_HZ
    strips_db = decibels(_strips(power, _STRIP_HZ)[:, low_hz // _STRIP_HZ - 1 : high_hz // _STRIP_HZ - 1])
    # A little under the median, which leaves breaths out.
    return float(np.mean(strips_db[vowels] < np.percentile(strips_db[pauses], 35, axis=0) + _COVERED_DB))


def early_swell(signal: F32, top_hz: float) -> float:
    """By how many standard errors most abrupt onsets follow a swell of the noise. Under 0 in most speech.

    A room cannot know that a sound is coming. A mask that is smoothed both ways in time opens before it.
    """
    width = _ONSET_BINS * ANALYSIS_RATE_HZ / _ONSET_LENGTH
    band = slice(_ONSET_BINS, _ONSET_BINS * int(top_hz / width))
    power = spectrogram(signal, _ONSET_LENGTH, _ONSET_SHIFT, band)
    first, stop = -_LONG_BEFORE[0], len(power) - _AFTER[1]
    if stop <= first or not power.size:
        return nan
    totals = np.zeros((len(power) + 1, power.shape[1] // _ONSET_BINS))
    np.cumsum(sum(power[:, n::_ONSET_BINS] for n in range(_ONSET_BINS)), axis=0, dtype=float, out=totals[1:])

    def level_db(start: int, end: int) -> F32:
        total = totals[first + end : stop + end] - totals[first + start : stop + start]
        return decibels((total / (end - start) + 1e-30).astype(np.float32))

    step_db, before_db = level_db(0, 3) - level_db(-3, -1), level_db(*_LONG_BEFORE)
    frames, bands = np.nonzero(
        (step_db > _ABRUPT_DB)
        & (level_db(*_AFTER) > before_db + _LOUD_ONSET_DB)
        & (before_db < np.percentile(before_db[::4], 10, axis=0) + _NEAR_FLOOR_DB)
    )
    padded_db = np.pad(step_db, ((_ONSETS_APART, _ONSETS_APART), (0, 0)))
    steepest_db = sliding_window_view(padded_db, 2 * _ONSETS_APART + 1, axis=0)[frames, bands].max(axis=1)
    swells_db = (level_db(*_JUST_BEFORE) - before_db)[frames, bands][step_db[frames, bands] == steepest_db]
    return float(np.sign(swells_db - _SWELL_DB).sum()) / sqrt(len(swells_db)) if len(swells_db) else nan


class Rumble(NamedTuple):
    """Of the sound under half of the voice's pitch. NaN where speech has no gaps."""

    rumble_db: float = nan  # during the vowels, over the speech level
    rumble_rise_db: float = nan  # during the vowels, over the gaps between them


def rumble(signal: F32, under_db: F32, f0_hz: float, speech_db: float) -> Rumble:
    """The voice adds little there, so the room's own rumble shows a gate that opens for the speech."""
    vowels, gaps = (mask[::SHORT_EVERY] for mask in vowels_and_gaps(under_db))
    if not (vowels.any() and gaps.any() and f0_hz > 0):
        return Rumble()
    slow = soxr.resample(signal, ANALYSIS_RATE_HZ, _RUMBLE_RATE_HZ, "LQ")
    slow = np.pad(slow, (0, 1))  # so that rounding loses no frame
    window, shift = hann_window(_RUMBLE_LENGTH) ** 2, round(SHORT_EVERY * STEP_S * _RUMBLE_RATE_HZ)
    blocks = frame_blocks(slow, _RUMBLE_LENGTH, shift, centred=True, padding="reflect")
    edges_hz = np.array([_LOWEST_RUMBLE_HZ, np.clip(f0_hz / 2, *_RUMBLE_TOP_HZ)])
    band = slice(*np.ceil(edges_hz * _RUMBLE_LENGTH / _RUMBLE_RATE_HZ).astype(int))
    power = np.concatenate([power_spectra(frames, window, _RUMBLE_LENGTH)[:, band] for _, frames in blocks])
    mean_square = power[: len(vowels)].sum(axis=1) * np.float32(2 / (_RUMBLE_LENGTH * window @ window))
    level_db = moving_average(decibels(mean_square + np.float32(1e-30)))
    # The lower quartile leaves out puffs of air on the microphone.
    during_db, between_db = (float(np.percentile(level_db[each], 25)) for each in (vowels, gaps))
    return Rumble(during_db - speech_db, during_db - between_db)


def _pauses(under_db: F32, voiced: Mask) -> Mask:
    return (under_db > _PAUSE_DB) & ~(voiced & (under_db < _MURMUR_DB))


def _strips(spectra: F32, width_hz: float) -> F32:
    """The mean of each, but for the lowest. The last one may be short, and is left out."""
    width = short_bin(width_hz)
    totals: F32 = np.add.reduceat(spectra, np.arange(width, spectra.shape[1], width), axis=1)
    return totals[:, :-1] / np.float32(width)
