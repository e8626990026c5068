"""Telling speech from the background, by the recording's own noise and speech levels."""

from dataclasses import dataclass

import numpy as np

from speechmotor.dsp.frames import runs
from speechmotor.dsp.peaks import swings
from speechmotor.features.analysis import Analysis
from speechmotor.features.background import FAR_DB, Background
from speechmotor.features.levels import (
    STEP_S,
    Levels,
    formant_spectrum_db,
    frames_of,
    levels,
    smoothed_db,
    to_frames,
)
from speechmotor.features.masks import bridged, holding, lasting, widened
from speechmotor.schemas.arrays import F32, Mask
from speechmotor.schemas.recording import Interval

SHORTEST_S = 0.1
ABOVE_NOISE_DB = 6.0  # in any one band, so that hum does not hide an /s/ nor hiss an /m/
BELOW_SPEECH_DB = 30.0  # breaths and echoes in a quiet room are under this
_LOUD_DB = 10.0  # this close to the speech level, sound without voice is still speech
_CONSONANT_S = 0.25  # how far from a vowel its consonants reach
_DIGITAL_DB = 65.0  # this far under the speech, no room and microphone made it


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
    starts, stops = runs(bridged(mask[frames], gap_s))
    return [
        Interval((frames.start + start) * STEP_S, min((frames.start + stop) * STEP_S, within.end_s))
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
    ]


def activity(analysis: Analysis) -> Activity:
    sound = analysis.shared(levels)
    never = np.zeros(len(sound.voiced), np.bool_)
    nothing = Activity(never, never, 0.0, None)
    if len(sound.voiced) < to_frames(SHORTEST_S):
        return nothing
    speech_db = _speech_level_db(sound)
    background = Background(analysis.signal, sound, speech_db)
    noise = background.power()
    audible = sound.power > 10 ** ((speech_db - BELOW_SPEECH_DB) / 10)
    for frames, local in background.by_part(noise):
        audible[frames] &= (sound.bands[frames] > local * 10 ** (ABOVE_NOISE_DB / 10)).any(axis=1)
    # Frames are judged one by one and tidied afterwards: smoothing first would shorten every pause.
    audible = lasting(bridged(audible, 0.015), 0.025)
    voice = lasting(audible & sound.voiced, 0.03)
    vowels = voice | lasting(audible & (sound.level_db > speech_db - _LOUD_DB), 0.1)
    if not _is_speech(analysis.signal, sound, vowels, voice, stands_out=noise is not None):
        return nothing
    # A vowel may trail off into creak or breath for any length of time.
    near = widened(vowels, _CONSONANT_S) | holding(audible & (sound.level_db > speech_db + FAR_DB), vowels)
    speech = audible & holding(bridged(audible, 0.12) & near, vowels)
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


def _is_speech(signal: F32, sound: Levels, vowels: Mask, voice: Mask, *, stands_out: bool) -> bool:
    """Noise has no lasting voice, no formants and no syllables. A whisper has one of the last two."""
    voiced_share = voice.sum() / vowels.sum() if voice.sum() >= to_frames(0.05) else 0
    # Rumble seems voiced now and then, so a little voice counts only with one more sign.
    if voiced_share > 0.7 or (voiced_share > 0.1 and stands_out):
        return True
    if vowels.sum() < to_frames(0.3):
        return False
    formants, _ = swings(formant_spectrum_db(signal, vowels), 5.0)
    # From 1 to 2.5 kHz, since the level of rumble flickers.
    syllables, _ = swings(smoothed_db(sound.bands[widened(vowels, 0.1), 2], 0.045), 8.0)
    return len(formants) + (voiced_share > 0.1) >= 2 or len(syllables) >= max(5, 1.5 * vowels.sum() * STEP_S)


def _snr_db(sound: Levels, speech: Mask, noise: F32 | None) -> float | None:
    if noise is None:
        return None
    ratio = sound.power[speech].mean(dtype=np.float64) / noise.sum() - 1
    snr_db = float(10 * np.log10(max(ratio, 0.1)))
    return snr_db if snr_db < _DIGITAL_DB else None
