"""Telling speech from the room's own sound, by the recording's own noise and speech levels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from speechmotor.dsp.frames import moving_average, runs
from speechmotor.dsp.peaks import swings
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.levels import (
    STEP_S,
    Levels,
    bridged,
    formant_spectrum_db,
    frames_of,
    holding,
    lasting,
    levels,
    smoothed,
    smoothed_db,
    to_frames,
    widened,
)
from speechmotor.schemas.arrays import F32, Mask
from speechmotor.schemas.recording import Interval

FAR_DB = -20.0  # a steady sound this far from the speech level is no part of a vowel
_EDITED_DB = -55.0  # and this far, it may be silence that an editor put in
_NEAREST_S = 0.2
_WINDOW_S = 0.1
_STEADY_DB = 3.0  # the SD of the level within that window

SHORTEST_S = 0.1
ABOVE_NOISE_DB = 6.0  # in any one band, so that hum does not hide an /s/ nor hiss an /m/
BELOW_SPEECH_DB = 30.0  # breaths and echoes in a quiet room are under this
_LOUD_DB = 10.0  # this close to the speech level, sound without voice is still speech
_CONSONANT_S = 0.25  # how far from a vowel its consonants reach
_LEAST_POWER_RATIO = 0.1  # of speech to noise: a lower one cannot be measured
_DIGITAL_DB = 65.0  # this far under the speech, no room and microphone made it
_NEAR_DB = -3  # even a loud room lies this far under the speech
_FRICATIVE_S = 0.12  # most fricatives are shorter, as are the closures of stops
_LEAST_BACKGROUND_S = 0.03  # a tightly trimmed file has little more
_LEAST_PAUSE_BACKGROUND_S = 0.15  # more than the closure of a stop can supply
_FLOOR_PERCENTILE = 20  # of the steady frames: under breaths, above chance lows
_QUIETEST_PERCENTILE = 3  # of all frames
_OVER_QUIETEST_DB = 8  # the room cannot be much louder than the quietest frames
_ROOM_RANGE_DB = 4  # over the floor: a steady room varies less
_ADDED_DB = 15  # breaths and echoes seldom lift the quietest pause this far over the room
_SPEAKING_DB = -6  # against the speech level: surely the speaker
_SHORTEST_VOWEL_S = 0.05  # anything briefer is a click
_VOWEL_PEAK_DB = -2  # against the speech level: where formants are clearest
_RIPPLE_DB = 2  # a room's spectrum is smoother
_FORMANT_SHARE = 0.4  # of the vowels' formant peaks: breath through the same mouth keeps them

# Tidying the frames.
_PULSE_GAP_S = 0.015  # between the pulses of a low voice
_CLICK_S = 0.025  # a briefer sound is no part of speech
_LEAST_VOICE_S = 0.03  # three pitch frames: fewer may be chance
_VOICELESS_VOWEL_S = 0.1  # a loud sound without voice must outlast a knock

# The speech level.
_VOICE_FOR_LEVEL_S = 0.2  # one syllable
_COUGH_S = 0.5  # this much of the loudest sound is passed over
_VOWEL_RANGE_DB = 20  # one speaker's vowels lie within this
_OVER_SPEECH_DB = 15  # stress does not lift a vowel this far
_OVER_SPEECH_S = 1.0  # so much louder sound means that the voiced frames were not the speech

# Speech or noise.
_VOICED_SHARE = 0.7  # of the loud frames: no noise seems voiced so often
_PARTLY_VOICED_SHARE = 0.1  # a very hoarse voice, or rumble
_LEAST_WHISPER_S = 0.3  # a shorter mean spectrum has peaks by chance
_FORMANT_DB = 5.0  # the mean spectrum of noise has no peak this high
_SYLLABLE_SMOOTHING_S = 0.045  # evens out the flicker of noise, and keeps syllables
_SYLLABLE_DIP_DB = 8.0  # smoothed noise does not dip so far
_FEWEST_SYLLABLES = 5  # a few knocks are no speech
_SLOWEST_SYLLABLES_PER_S = 1.5  # of sound; even severe dysarthria is quicker


class Background:
    """The quietest steady stretches without voice."""

    def __init__(self, signal: F32, sound: Levels, speech_db: float) -> None:
        self._signal, self._bands = signal, sound.bands
        self._level_db = level_db = sound.level_db - np.float32(speech_db)
        self._slow_db = slow_db = smoothed_db(sound.power, _WINDOW_S) - np.float32(speech_db)
        variance = smoothed(level_db**2, _WINDOW_S) - smoothed(level_db, _WINDOW_S) ** 2
        steady = (variance < _STEADY_DB**2) & ~widened(sound.voiced & (level_db > FAR_DB), _WINDOW_S / 2)
        # Near the speech level a fricative is steady too, but is shorter.
        self._steady = steady & ((slow_db < FAR_DB) | lasting(steady & (slow_db < _NEAR_DB), _FRICATIVE_S))
        self._unedited = ~widened(level_db < _EDITED_DB, _WINDOW_S / 2)
        loud = np.flatnonzero(lasting(level_db > _SPEAKING_DB, _SHORTEST_VOWEL_S))
        self._during = slice(loud[0], loud[-1]) if len(loud) else None
        self._far_power = 10 ** ((speech_db + FAR_DB) / 10)

    def power(self, frames: slice = slice(None), *, shortest_s: float = _LEAST_BACKGROUND_S) -> F32 | None:
        """The mean power in each band, where that many seconds of background are among the frames."""
        level_db, slow_db = self._level_db[frames], self._slow_db[frames]
        # Inserted silence says nothing about the room, so look for the room beside it first.
        for live in (self._unedited[frames], np.ones(len(level_db), np.bool_)):
            steady = self._steady[frames] & live
            if steady.sum() < to_frames(shortest_s):
                continue
            floor_db = np.percentile(slow_db[steady], _FLOOR_PERCENTILE)
            if (
                floor_db > np.percentile(level_db[live], _QUIETEST_PERCENTILE) + _OVER_QUIETEST_DB
            ):  # a long fricative or a breath
                continue
            room = np.zeros_like(self._steady)
            room[frames] = steady & (slow_db < floor_db + _ROOM_RANGE_DB)
            if floor_db < FAR_DB or not self._is_hoarse_voice(room):
                power: F32 = self._bands[room].mean(axis=0, dtype=np.float64).astype(np.float32)
                return power
        return None

    def overall(self) -> F32 | None:
        """A brief, quieter stretch before or after the speech must not hide the room that its pauses hold."""
        if (power := self.power()) is not None or self._during is None:
            return power
        power = self._in_pauses
        return power if power is not None and power.sum() < self._far_power else None

    def under_speech(self, overall: F32 | None) -> F32 | None:
        """A much quieter start or end, from a gate or an editor, does not vouch for the rest."""
        if overall is None or self._in_pauses is None:
            return overall
        return self._in_pauses if self._in_pauses.sum() > overall.sum() * 10 ** (_ADDED_DB / 10) else overall

    @cached_property
    def _in_pauses(self) -> F32 | None:
        return self.power(self._during, shortest_s=_LEAST_PAUSE_BACKGROUND_S) if self._during else None

    def by_part(self, overall: F32 | None) -> Iterator[tuple[slice, F32]]:
        """The frames before, during and after the speech, each with the background to judge it against.

        Pauses are judged by the room as it was in the pauses, so that whatever was recorded or added
        around the speech does not move them.
        """
        if overall is None or (during := self._during) is None:
            return
        inner = overall if self._in_pauses is None else self._in_pauses
        yield during, inner
        # Likewise its two ends are judged by the nearest background, not the quietest.
        steady = np.flatnonzero(self._steady)
        before = steady[steady < during.start][-to_frames(_NEAREST_S) :].min(initial=during.start)
        after = steady[steady >= during.stop][: to_frames(_NEAREST_S)].max(initial=during.stop)
        for frames, nearest in (
            (slice(during.start), slice(before, during.start)),
            (slice(during.stop, None), slice(during.stop, after + 1)),
        ):
            outer = self.power(nearest)
            yield frames, inner if outer is None else np.maximum(inner, outer)

    def _is_hoarse_voice(self, frames: Mask) -> bool:
        """Whether their spectrum has peaks where that of the vowels has. A room's is smoother."""
        spectra_db = (
            formant_spectrum_db(self._signal, each) for each in (frames, self._level_db > _VOWEL_PEAK_DB)
        )
        these, vowels = (moving_average(db, 3) - moving_average(db, 17) for db in spectra_db)
        return bool(these.std() > _RIPPLE_DB and these @ vowels > _FORMANT_SHARE * (vowels @ vowels))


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
    noise = background.overall()
    audible = sound.power > 10 ** ((speech_db - BELOW_SPEECH_DB) / 10)
    for frames, local in background.by_part(noise):
        audible[frames] &= (sound.bands[frames] > local * 10 ** (ABOVE_NOISE_DB / 10)).any(axis=1)
    # Frames are judged one by one and tidied afterwards: smoothing first would shorten every pause.
    audible = lasting(bridged(audible, _PULSE_GAP_S), _CLICK_S)
    voice = lasting(audible & sound.voiced, _LEAST_VOICE_S)
    vowels = voice | lasting(audible & (sound.level_db > speech_db - _LOUD_DB), _VOICELESS_VOWEL_S)
    if not _is_speech(analysis.signal, sound, vowels, voice, stands_out=noise is not None):
        return nothing
    # A vowel may trail off into creak or breath for any length of time.
    near = widened(vowels, _CONSONANT_S) | holding(audible & (sound.level_db > speech_db + FAR_DB), vowels)
    speech = audible & holding(bridged(audible, _FRICATIVE_S) & near, vowels)
    return Activity(audible, speech, speech_db, _snr_db(sound, speech, background.under_speech(noise)))


def _speech_level_db(sound: Levels) -> float:
    """Unmoved by how much of the file is silent, and by a cough or a knock."""
    level_db = sound.level_db
    voiced = sound.voiced.sum() >= to_frames(_VOICE_FOR_LEVEL_S)
    # A voice that is mostly breath is louder where it is unvoiced, and hum can be the only voiced sound.
    for chosen_db in (level_db[sound.voiced], level_db) if voiced else (level_db,):
        rank = min(to_frames(_COUGH_S), len(chosen_db) // 4) + 1
        loud_db = np.partition(chosen_db, -rank)[-rank]
        speech_db = float(np.median(chosen_db[chosen_db > loud_db - _VOWEL_RANGE_DB]))
        if np.sum(level_db > speech_db + _OVER_SPEECH_DB) < to_frames(_OVER_SPEECH_S):
            break
    if chosen_db is level_db:
        # Without voicing to go by, the median may have fallen into a background that is close under it.
        above_db = level_db[level_db > (speech_db + loud_db) / 2]
        if loud_db - speech_db > ABOVE_NOISE_DB and len(above_db):
            return float(np.median(above_db))
    return speech_db


def _is_speech(signal: F32, sound: Levels, vowels: Mask, voice: Mask, *, stands_out: bool) -> bool:
    """Noise has no lasting voice, no formants and no syllables. A whisper has one of the last two."""
    voiced_share = voice.sum() / vowels.sum() if voice.sum() >= to_frames(_SHORTEST_VOWEL_S) else 0
    # Rumble seems voiced now and then, so a little voice counts only with one more sign.
    if voiced_share > _VOICED_SHARE or (voiced_share > _PARTLY_VOICED_SHARE and stands_out):
        return True
    if vowels.sum() < to_frames(_LEAST_WHISPER_S):
        return False
    formants, _ = swings(formant_spectrum_db(signal, vowels), _FORMANT_DB)
    # From 1 to 2.5 kHz, since the level of rumble flickers.
    syllables, _ = swings(
        smoothed_db(sound.bands[widened(vowels, _VOICELESS_VOWEL_S), 2], _SYLLABLE_SMOOTHING_S),
        _SYLLABLE_DIP_DB,
    )
    return len(formants) + (voiced_share > _PARTLY_VOICED_SHARE) >= 2 or len(syllables) >= max(
        _FEWEST_SYLLABLES, _SLOWEST_SYLLABLES_PER_S * vowels.sum() * STEP_S
    )


def _snr_db(sound: Levels, speech: Mask, noise: F32 | None) -> float | None:
    if noise is None:
        return None
    ratio = sound.power[speech].mean(dtype=np.float64) / noise.sum() - 1
    snr_db = float(10 * np.log10(max(ratio, _LEAST_POWER_RATIO)))
    return snr_db if snr_db < _DIGITAL_DB else None
