"""Telling speech from the background, by the recording's own noise and speech levels."""

from dataclasses import dataclass

import numpy as np

from speechmotor.dsp.frames import moving_average, runs
from speechmotor.dsp.peaks import swings
from speechmotor.features.analysis import Analysis
from speechmotor.features.levels import (
    STEP_S,
    Levels,
    decibels,
    frames_of,
    levels,
    mean_spectrum,
    smoothed,
    smoothed_db,
    to_frames,
)
from speechmotor.schemas.arrays import F32, Ints, Mask
from speechmotor.schemas.recording import Interval

ABOVE_NOISE_DB = 6.0  # in any one band, so that hum does not hide an /s/ nor hiss an /m/
BELOW_SPEECH_DB = 30.0  # breaths and echoes in a quiet room are under this
_LOUD_DB = 10.0  # this close to the speech level, sound without voice is still speech
_CONSONANT_S = 0.25  # how far from a vowel its consonants reach
_BACKGROUND_S = 0.1
_FAR_DB = -20.0  # a steady sound this far from the speech level is no part of a vowel
_EDITED_DB = 55.0  # this far under the speech, a stretch may be inserted silence
_DIGITAL_DB = 65.0  # and this far under, no room and microphone made it


@dataclass(frozen=True)
class Activity:
    """Where the speaker makes a sound, on the frames of `Levels`."""

    audible: Mask  # any sound that stands out from the background
    speech: Mask  # audible, and a vowel or close to one. All False in silence or noise alone
    speech_db: float  # the median level of the vowels
    snr_db: float | None  # None where the file holds no background: it is trimmed, gated or padded


def stretches(mask: Mask, within: Interval, gap_s: float) -> list[Interval]:
    """The stretches of a mask in a span that are `gap_s` or more apart."""
    frames = frames_of(within)
    starts, stops = runs(_bridged(mask[frames], gap_s))
    return [
        Interval((frames.start + start) * STEP_S, min((frames.start + stop) * STEP_S, within.end_s))
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
    ]


def activity(analysis: Analysis) -> Activity:
    sound = analysis.shared(levels)
    never = np.zeros(len(sound.voiced), np.bool_)
    nothing = Activity(never, never, 0.0, None)
    if len(sound.voiced) < to_frames(_BACKGROUND_S):
        return nothing
    speech_db = _speech_level_db(sound)
    noise = _background(analysis.signal, sound, speech_db)
    audible = sound.power > 10 ** ((speech_db - BELOW_SPEECH_DB) / 10)
    if noise is not None:
        audible &= (sound.bands > noise * 10 ** (ABOVE_NOISE_DB / 10)).any(axis=1)
    # Frames are judged one by one and tidied afterwards: smoothing first would shorten every pause.
    audible = _lasting(_bridged(audible, 0.015), 0.025)
    voice = _lasting(audible & sound.voiced, 0.03)
    vowels = voice | _lasting(audible & (sound.level_db > speech_db - _LOUD_DB), 0.1)
    if not _is_speech(analysis.signal, sound, vowels, voice):
        return nothing
    # A vowel may trail off into creak or breath for any length of time.
    near = _widened(vowels, _CONSONANT_S) | _holding(audible & (sound.level_db > speech_db + _FAR_DB), vowels)
    speech = audible & _holding(_bridged(audible, 0.12) & near, vowels)
    return Activity(audible, speech, speech_db, _snr_db(sound, speech, noise))


def _speech_level_db(sound: Levels) -> float:
    """Unmoved by how much of the file is silent, and by a cough or a knock."""
    level_db = sound.level_db
    voiced = sound.voiced.sum() >= to_frames(0.2)
    # A voice that is mostly breath is louder where it is unvoiced, and hum can be the only voiced sound.
    for chosen_db in (level_db[sound.voiced], level_db) if voiced else (level_db,):
        rank = min(to_frames(0.5), len(chosen_db) // 4) + 1
        loud_db = np.partition(chosen_db, -rank)[-rank]
        speech_db = float(np.median(chosen_db[chosen_db > loud_db - 20]))
        if np.sum(level_db > speech_db + 15) < to_frames(1.0):
            break
    if chosen_db is level_db:
        # Without voicing to go by, the median may have fallen into a background that is close under it.
        above_db = level_db[level_db > (speech_db + loud_db) / 2]
        if loud_db - speech_db > ABOVE_NOISE_DB and len(above_db):
            return float(np.median(above_db))
    return speech_db


def _background(signal: F32, sound: Levels, speech_db: float) -> F32 | None:
    """The mean power in each band of the quietest steady stretches without voice."""
    level_db = sound.level_db - np.float32(speech_db)
    slow_db = smoothed_db(sound.power, _BACKGROUND_S) - np.float32(speech_db)
    variance_db2 = smoothed(level_db**2, _BACKGROUND_S) - smoothed(level_db, _BACKGROUND_S) ** 2
    steady = (variance_db2 < 9) & ~_widened(sound.voiced & (level_db > _FAR_DB), _BACKGROUND_S / 2)
    # Near the speech level, a fricative is steady too, but is shorter.
    steady &= (slow_db < _FAR_DB) | _lasting(steady & (slow_db < -3), 0.12)
    # Silence that an editor put in says nothing about the room, so look for the room beside it first.
    for live in (~_widened(level_db < -_EDITED_DB, _BACKGROUND_S / 2), np.ones_like(steady)):
        if np.sum(steady & live) < to_frames(0.03):
            continue
        floor_db = np.percentile(slow_db[steady & live], 20)
        room = steady & live & (slow_db < floor_db + 4)
        if floor_db > np.percentile(level_db[live], 3) + 8:  # a long fricative or a breath
            continue
        if floor_db < _FAR_DB or not _same_formants(signal, room, level_db > -2):  # else a hoarse stretch
            noise: F32 = sound.bands[room].mean(axis=0, dtype=np.float64).astype(np.float32)
            return noise
    return None


def _same_formants(signal: F32, these: Mask, those: Mask) -> bool:
    """Whether the spectrum of these frames has peaks where that of those has. A room's is smoother."""
    one, other = (_spectrum_db(signal, frames) for frames in (these, those))
    one, other = (moving_average(db, 3) - moving_average(db, 17) for db in (one, other))
    return bool(one.std() > 2 and one @ other > 0.4 * (other @ other))


def _spectrum_db(signal: F32, frames: Mask) -> F32:
    """The mean spectrum from 125 Hz to 4.5 kHz, of a sample of the frames."""
    return decibels(mean_spectrum(signal, np.flatnonzero(frames))[2:72])


def _is_speech(signal: F32, sound: Levels, vowels: Mask, voice: Mask) -> bool:
    """Noise has no voice, no formants and no syllables. A whisper has one of the last two."""
    if not vowels.any():
        return False
    if voice.sum() >= max(to_frames(0.05), 0.1 * vowels.sum()):
        return True
    if vowels.sum() < to_frames(0.3):
        return False
    formants, _ = swings(_spectrum_db(signal, vowels), 5.0)
    syllables, _ = swings(sound.level_db[_widened(vowels, 0.1)], 8.0)
    return len(formants) >= 2 or len(syllables) >= max(5, 1.5 * vowels.sum() * STEP_S)


def _snr_db(sound: Levels, speech: Mask, noise: F32 | None) -> float | None:
    if noise is None:
        return None
    ratio = sound.power[speech].mean(dtype=np.float64) / noise.sum() - 1
    snr_db = float(10 * np.log10(max(ratio, 0.1)))
    return snr_db if snr_db < _DIGITAL_DB else None


def _mask(starts: Ints, stops: Ints, length: int) -> Mask:
    """True from each start to its stop. They may overlap, and lie past the ends."""
    steps = np.zeros(length + 1, np.int32)
    np.add.at(steps, np.clip(starts, 0, length), 1)
    np.add.at(steps, np.clip(stops, 0, length), -1)
    return np.cumsum(steps[:-1], dtype=np.int32) > 0


def _lasting(mask: Mask, seconds: float) -> Mask:
    """Without the runs that are shorter than `seconds`."""
    starts, stops = runs(mask)
    kept = stops - starts >= to_frames(seconds)
    return _mask(starts[kept], stops[kept], len(mask))


def _bridged(mask: Mask, seconds: float) -> Mask:
    """With the gaps between runs filled where they are shorter than `seconds`."""
    starts, stops = runs(mask)
    short = starts[1:] - stops[:-1] < to_frames(seconds)
    return mask | _mask(stops[:-1][short], starts[1:][short], len(mask))


def _widened(mask: Mask, seconds: float) -> Mask:
    starts, stops = runs(mask)
    return _mask(starts - to_frames(seconds), stops + to_frames(seconds), len(mask))


def _holding(mask: Mask, cores: Mask) -> Mask:
    """The runs of `mask` that hold a frame of `cores`."""
    starts, stops = runs(mask)
    places = np.flatnonzero(cores)
    kept = np.searchsorted(places, stops) > np.searchsorted(places, starts)
    return _mask(starts[kept], stops[kept], len(mask))
