"""What the level shows: automatic gain lifts the pauses, and a noise gate empties them."""

from math import nan, sqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechmotor.dsp.frames import runs
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.detection.levels import (
    STEP_S,
    Levels,
    decibels,
    lasting,
    smoothed_db,
    to_frames,
    widened,
)
from speechmotor.schemas.arrays import F32, Mask

_LOUD_DB = 10.0  # frames this close to the speech level are vowels
_FEWEST_S = 0.1
_NEAR_S, _FAR_S = 0.15, 0.25  # from a vowel: before automatic gain has recovered, and after
_SYLLABLE_S = 0.3
_VOICE_DB = 16.0  # and these hold their weaker parts, where breath fades and hiss does not
_ONSET_S = 0.02  # of a vowel, which a consonant's noise reaches into
_FEWEST_VOWELS_S = 1.0  # a short phrase may hold only vowels that are alike
_STEADY_HISS_DB = 3.5  # from its floor to its usual level
_FAINT_HISS_DB = 40.0  # under the speech: that band's part of a pink noise 30 dB down
_PAUSE_DB = 33.0  # a background further under the speech is still a pause, lifted or not
_PEAK_DB, _GAP_DB = 8.0, 12.0  # under the speech level: the middle of a vowel, and what is surely none
_EDITED_DB = 62.0  # an editor's silence, with the frames on its edge
_FEWEST_PEAKS = 5
_LOUDEST_SHARE = 0.25  # of the syllables. In a long reading, a fixed number would be alike by chance
_FLICKER_S = 0.02
_FLICKER_DB = 0.8  # steady noise bends so far in both bands, the same way, in one frame of ten
_END_DB = 20.0  # under the speech level, a sound has ended
_QUIET_ROOM_DB = (50.0, 65.0)
_SILENT_DB = 75.0  # not even a studio is so quiet
_FADE_S = 0.02  # through the level of a quiet room. A cut takes half of this
_REST_DB, _REST_S = 2, 0.05  # so long at one level is the room


def gate_db(sound: Levels, speech_db: float) -> float:
    """How far the hiss under the vowels of speech lies over the pauses. NaN where no hiss shows under them.

    Above 4 kHz one vowel differs from the next by 10 dB and more, unless a steady noise covers the weak ones.
    """
    loud = ~widened(~(sound.voiced & (sound.level_db > speech_db - _VOICE_DB)), _ONSET_S)
    if loud.sum() < to_frames(_FEWEST_VOWELS_S):
        return nan
    hiss_db = smoothed_db(sound.bands[:, -1], 0.045)
    floor_db, usual_db = np.percentile(hiss_db[loud], [5, 40])
    is_hiss = usual_db - floor_db < _STEADY_HISS_DB and floor_db > speech_db - _FAINT_HISS_DB
    return float(floor_db - np.percentile(hiss_db, 5)) if is_hiss else nan


def lift_db(sound: Levels, speech_db: float) -> float:
    """How much louder the background is in pauses than between syllables. A room's own is the same."""
    loud = lasting(sound.level_db > speech_db - _LOUD_DB, 0.03)
    far, near = ~widened(loud, _FAR_S), widened(loud, _NEAR_S) & ~loud
    if min(far.sum(), near.sum()) < to_frames(_FEWEST_S):
        return nan
    if np.median(sound.level_db[far]) < speech_db - _PAUSE_DB:
        return 0.0
    bands_db = smoothed_db(sound.bands, 0.045)
    # The lower quartile and the median band leave breaths out.
    return float(
        np.median(np.percentile(bands_db[far], 25, axis=0) - np.percentile(bands_db[near], 3, axis=0))
    )


def vowels_and_gaps(under_db: F32) -> tuple[Mask, Mask]:
    """The frames well inside the loud and the weak stretches. All False if either is too short to judge."""
    vowels = ~widened(under_db > _PEAK_DB, _ONSET_S)
    gaps = ~(widened(under_db < _GAP_DB, _ONSET_S) | widened(under_db > _EDITED_DB, 3 * _ONSET_S))
    is_enough = min(vowels.sum(), gaps.sum()) >= to_frames(_NEAR_S)
    return vowels & is_enough, gaps & is_enough


def dip_db(sound: Levels, speech_db: float) -> float:
    """How far the noise during the vowels lies under that of the gaps, in the band where it does so most.

    A voice only adds to a room's noise, so this is 0 or less unless the gain falls when the voice is loud.
    """
    vowels, gaps = vowels_and_gaps(speech_db - sound.level_db)
    if not vowels.any():
        return nan
    bands_db = smoothed_db(sound.bands, 0.045)
    return float(
        np.max(np.percentile(bands_db[gaps], 10, axis=0) - np.percentile(bands_db[vowels], 3, axis=0))
    )


def faded_share(under_db: F32) -> float:
    """Of the falls into digital silence, the share that glide there. NaN without any.

    A sound dies away to the room's noise and rests on it, and an editor's cut drops from there at once.
    A suppressor that removes everything but speech fades the sound out, through the room's level.
    """
    upper_db, lower_db = _QUIET_ROOM_DB
    sounds, silences = np.flatnonzero(under_db < _END_DB), runs(lasting(under_db > _SILENT_DB, 0.03))[0]
    after, first = np.unique(np.searchsorted(sounds, silences), return_index=True)
    falls = [under_db[sounds[n - 1] : stop] for n, stop in zip(after, silences[first], strict=True) if n]
    falls = [fall[fall < lower_db] for fall in falls]
    fades = [
        np.sum(fall > upper_db) >= to_frames(_FADE_S)
        and np.unique(fall // _REST_DB, return_counts=True)[1].max() < to_frames(_REST_S)
        for fall in falls
    ]
    return float(np.mean(fades)) if fades else nan


def flicker(sound: Levels, speech_db: float) -> float:
    """By how many standard errors the pauses' noise flickers, most of the time and in two bands at once.

    A room's noise differs by chance in each band, and a breath or a knock moves both only at its ends. A
    suppressor that decides anew every few milliseconds how much to let through moves them all the time.
    """
    under_db, lag = speech_db - sound.level_db, to_frames(_FLICKER_S)
    weakest_db, loudest_db = _QUIET_ROOM_DB[0], _END_DB
    pauses = ~widened(sound.voiced | (under_db < loudest_db) | (under_db > weakest_db), 2 * _FLICKER_S)
    bands_db = decibels(sound.bands[:, -2:])
    bends_db = (bands_db[lag:-lag] - (bands_db[2 * lag :] + bands_db[: -2 * lag]) / 2)[pauses[lag:-lag]]
    if len(bends_db) < to_frames(_NEAR_S):
        return nan
    shared_db = np.abs(bends_db).min(axis=1) * np.sign(bends_db.prod(axis=1))
    # Frames overlap, so only every other one counts as new.
    return float(np.sign(shared_db - _FLICKER_DB).sum()) / sqrt(2 * len(shared_db))


def ceiling_db(signal: F32, loud: Mask) -> float:
    """How far apart the highest samples of the loudest syllables lie. Gain that aims at a peak makes it 0.

    Slow gain lifts only the loudest syllable of every few to its ceiling, so the others are left out.
    """
    step, reach = round(STEP_S * ANALYSIS_RATE_HZ), to_frames(_SYLLABLE_S / 2)
    peaks = np.maximum.reduceat(np.abs(signal), np.arange(0, len(signal), step))
    highest = sliding_window_view(np.pad(peaks, reach), 2 * reach + 1).max(axis=1)
    peaks = np.sort(peaks[loud & (peaks == highest)])
    count = max(_FEWEST_PEAKS, round(_LOUDEST_SHARE * len(peaks)))
    return float(20 * np.log10(peaks[-1] / peaks[-count])) if len(peaks) >= count else nan


def peak_spread_db(sound: Levels, speech_db: float) -> float:
    """The 15th to 85th percentile of the syllables' peak levels. Automatic gain evens them out."""
    reach = to_frames(_SYLLABLE_S / 2)
    level_db = np.pad(smoothed_db(sound.power, 0.05), reach, mode="edge")
    peaks_db = sliding_window_view(level_db, 2 * reach + 1)[::4].max(axis=1)
    peaks_db = peaks_db[(sound.voiced & (sound.level_db > speech_db - 2 * _LOUD_DB))[::4]]
    return float(np.ptp(np.percentile(peaks_db, [15, 85]))) if len(peaks_db) else nan
