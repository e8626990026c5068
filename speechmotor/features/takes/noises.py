"""Sounds that are nobody's speech: a machine's tones, and coughs and knocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speechmotor.dsp.frames import hann_window, runs
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.activity import activity
from speechmotor.features.detection.levels import STEP_S, decibels, frames_of, levels, to_frames
from speechmotor.features.pitch import FRAME_STEP_S
from speechmotor.features.pitch.candidates import HOP
from speechmotor.features.takes.sounds import (
    FINE_BIN_HZ,
    clearly_voiced,
    frames_in,
    length_s,
    mean_power,
    samples_of,
    short_spectra,
    whole,
)
from speechmotor.schemas.arrays import F32, Ints
from speechmotor.schemas.findings.takes import LeftOut
from speechmotor.schemas.recording import Interval

_SHORTEST_TONE_FRAMES = 8
_SHORTEST_BUZZ_FRAMES = 12  # a child can hold a high note as steady as a machine for less than this
_RIDGE_STEP = 0.02  # a partial that moves by a larger share from one frame to the next is another partial
_TONE_WANDER = 0.001  # of its frequency, in most frames. A real voice wanders by several times that
_TONE_WANDER_HZ = 2.0  # and at most this, which a whistled /s/ exceeds
_SWITCHED_DB = 15.0  # a beep is this much weaker before and after, unlike hum and a voice's harmonics
_BESIDE_FRAMES = 4, 20  # where to look for that: clear of the frame's own length, and within a short gap
_LOWEST_BUZZ_HZ = 395.0  # under this, a steady sound with a voice's harmonics is taken for a voice
_HIGHEST_VOICE_HZ = 700.0
_PARTIAL_RANGE_DB = 45.0  # under the strongest partial
_PROMINENCE_DB = 10.0  # of a partial, over the spectrum beside it
_FORMANT_DB = 6.0  # a harmonic this far over the two before it has been raised by a resonance
_AVERAGED_FRAMES = 16
_LONGEST_ECHO_FRAMES = 60
_ECHO_SHARE = 0.2  # of the power lies in the tone's bands, while its echo stands out of the background
_TONE_EDGE_S = 0.03  # a frame finds a tone only when it is mostly filled by it

_COUGH_VOICED_SHARE = 0.75  # of its energy, at most: a cough may end in voice
_COUGH_VOICED_S = 0.5  # at most, in a whole bout. More is a phrase that starts with a pop
_EXPLOSION_S, _EXPLOSION_VOICED_SHARE = 0.08, 0.2  # but it starts without, for longer than a loud stop does
_ATTACK_DB = 25.0, 4.0  # under the peak: where the attack starts and ends
_OPENING_S = 0.15  # the explosion peaks within this
_LOUDER_LATER_DB = 6.0  # at most, in a second cough. A vowel rises further over the burst of its stop
# Creak has no clear pitch either, but comes in pulses, between which its level drops. A rush of air is even.
_CREAK_DB, _PULSE_SAMPLES = 2.5, 48
_SPEAKER_VOICED_SHARE = 0.65  # in a hoarser voice, a word may well be without voice


class _Burst(NamedTuple):
    longest_s: float  # a bout may hold several coughs
    attack_s: float  # at most. Syllables and fricatives swell more slowly
    over_speech_db: float  # at least. Weaker bursts are a slow speaker's consonants


_BURST, _HOARSE_BURST = _Burst(2.5, 0.042, -6.0), _Burst(1.5, 0.022, 3.0)


def tones(analysis: Analysis) -> list[LeftOut]:
    """The beeps: a partial that is switched on, holds its frequency as no voice can, and is switched off."""
    partial_hz = analysis.shared(short_spectra).partial_hz
    starts, stops = runs(np.abs(np.diff(partial_hz)) < _RIDGE_STEP * partial_hz[1:])
    long = stops + 1 - starts >= _SHORTEST_TONE_FRAMES
    found = []
    for start, stop in zip(starts[long].tolist(), (stops[long] + 1).tolist(), strict=True):
        hz = float(np.median(partial_hz[start:stop]))
        held = start + np.flatnonzero(
            np.abs(partial_hz[start:stop] - hz) < min(_TONE_WANDER * hz, _TONE_WANDER_HZ)
        )
        if 2 * len(held) <= stop - start:
            continue
        stop += _echo_frames(analysis, held, stop)
        if _is_beep(analysis, held, range(start, stop), hz):
            end_s = min((stop - 1) * FRAME_STEP_S + _TONE_EDGE_S, whole(analysis).end_s)
            found.append(LeftOut(max(0.0, start * FRAME_STEP_S - _TONE_EDGE_S), end_s, "tone"))
    return found


def _echo_frames(analysis: Analysis, held: Ints, stop: int) -> int:
    """For how long after a tone the room still rings with it."""
    mel = analysis.shared(short_spectra).mel
    after = mel[stop : stop + _LONGEST_ECHO_FRAMES]
    band = mel[held].sum(axis=0).argmax()
    ringing = after[:, max(0, band - 1) : band + 2].sum(axis=1) > _ECHO_SHARE * after.sum(axis=1)
    fading = after[:, band] < mel[held, band].max()
    return int(np.argmin(np.append(ringing & fading, False)))


def _is_beep(analysis: Analysis, held: Ints, ridge: range, hz: float) -> bool:
    during_db = _spectrum_db(analysis.signal, held)
    place = round(hz / FINE_BIN_HZ)
    near, far = _BESIDE_FRAMES
    for side in (ridge.start - np.arange(near, far, 4), ridge.stop + np.arange(near, far, 4)):
        quietest_db = min(_spectrum_db(analysis.signal, frame)[place] for frame in side[:, None])
        if during_db[place] - quietest_db < _SWITCHED_DB:
            return False
    if not _partials_db(during_db, hz)[0]:
        return False
    # The partial may be any harmonic of a voice.
    for order in range(1, int(hz / 60) + 1):
        f0_hz = hz / order
        if f0_hz > _HIGHEST_VOICE_HZ:
            continue
        heights_db = _partials_db(during_db, f0_hz)
        others = np.arange(1, len(heights_db) + 1) % order > 0
        if order > 1 and np.mean(heights_db[others][:4] > 0) > 0.7:
            return False
        if order == 1 and heights_db[1]:  # a square wave, like a sine, has no second harmonic
            raised = heights_db[2:] > np.maximum(heights_db[1:-1], heights_db[:-2]) + _FORMANT_DB
            shaped = (
                heights_db[1] > heights_db[0] or (raised & (heights_db[2:] > _PARTIAL_RANGE_DB / 2)).any()
            )
            if hz < _LOWEST_BUZZ_HZ or shaped or len(held) < _SHORTEST_BUZZ_FRAMES:
                return False
    return True


def _spectrum_db(signal: F32, frames: Ints) -> F32:
    return decibels(mean_power(signal, frames, _AVERAGED_FRAMES))


def _partials_db(spectrum_db: F32, f0_hz: float) -> F32:
    """The height of the first eight harmonics within the range that counts, and 0 where there is none."""
    step = f0_hz / FINE_BIN_HZ
    places, reach = np.round(step * np.arange(1, 9)).astype(np.int64), max(2, min(5, round(step / 2)))
    below, peak, above = spectrum_db.take(places + np.array([[-reach], [0], [reach]]), mode="clip")
    heights_db: F32 = np.maximum(0, peak - spectrum_db.max() + _PARTIAL_RANGE_DB)
    heights_db[peak <= (below + above) / 2 + _PROMINENCE_DB] = 0
    return heights_db


def coughs(analysis: Analysis, spans: Sequence[Interval]) -> list[Interval]:
    """Those of a take's phrases that open with a sudden burst without voice. Never all of them."""
    if len(spans) < 2:
        return []
    shares = [voiced_share(analysis, span) for span in spans]
    hoarse = np.average(shares, weights=[length_s(span) for span in spans]) < _SPEAKER_VOICED_SHARE
    found = [
        span
        for span, share in zip(spans, shares, strict=True)
        if not hoarse or span in (spans[0], spans[-1])  # between those, such a burst is more likely a word
        if share < _COUGH_VOICED_SHARE and explodes(analysis, span, _HOARSE_BURST if hoarse else _BURST)
    ]
    return found if len(found) < len(spans) else []


def voiced_share(analysis: Analysis, span: Interval) -> float:
    """The share of a span's energy that is clearly voiced."""
    frames = frames_in(analysis, [span])
    power = analysis.shared(short_spectra).mel[frames].sum(axis=1, dtype=np.float64)
    return float(power[clearly_voiced(analysis, frames)].sum() / power.sum())


def explodes(analysis: Analysis, span: Interval, burst: _Burst = _BURST) -> bool:
    """Whether a short sound opens with a sudden, loud rush of air."""
    voiced = clearly_voiced(analysis, frames_in(analysis, [span]))
    if length_s(span) > burst.longest_s or voiced.sum() * FRAME_STEP_S > _COUGH_VOICED_S:
        return False
    level_db = analysis.shared(levels).level_db[frames_of(span)]
    began = int(np.argmax(level_db > level_db.max() - _ATTACK_DB[0]))
    opening_db = level_db[began : began + to_frames(_OPENING_S)]
    began_s = span.start_s + began * STEP_S
    loud_s = began_s + int(np.argmax(opening_db > opening_db.max() - _ATTACK_DB[1])) * STEP_S
    loudest_s = span.start_s + int(level_db.argmax()) * STEP_S
    return bool(
        loud_s - began_s <= burst.attack_s
        and opening_db.max() > level_db.max() - _LOUDER_LATER_DB
        and opening_db.max() - analysis.shared(activity).speech_db > burst.over_speech_db
        and voiced_share(analysis, Interval(began_s, loud_s + _EXPLOSION_S)) < _EXPLOSION_VOICED_SHARE
        and not (_creaks(analysis, loud_s) or _creaks(analysis, loudest_s))
    )


def _creaks(analysis: Analysis, onset_s: float) -> bool:
    """Whether the sound just after an onset has no clear voice, and yet its level flickers."""
    span = Interval(onset_s + FRAME_STEP_S, onset_s + _EXPLOSION_S)
    sound = analysis.signal[samples_of(span)]
    if len(sound) < 2 * HOP or voiced_share(analysis, span) > 0.5:
        return False
    power = np.convolve(np.diff(sound) ** 2, hann_window(_PULSE_SAMPLES), "valid")
    level_db, place = decibels(power + np.finfo(np.float32).tiny), np.linspace(-1, 1, len(power))
    return bool(np.std(level_db - np.polyval(np.polyfit(place, level_db, 2), place)) > _CREAK_DB)
