"""Timing the release of each stop in a train of syllables, and the onset of voice after it."""

import numpy as np

from speechmotor.dsp.frames import padded_slice
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.analysis import Analysis
from speechmotor.features.levels import STEP_S, Levels, decibels, levels, smoothed_db, to_frames
from speechmotor.schemas.arrays import F32, F64, Ints

_MILLISECOND = ANALYSIS_RATE_HZ // 1000
_LONGEST_VOT_S = 0.2
_CLEAR_RISE_DB = 10.0


def bursts_s(analysis: Analysis, closures: Ints, ends: Ints) -> F64:
    """The burst of each syllable, given the frames at which its closure starts and its vowel ends."""
    sound = analysis.shared(levels)
    found = []
    for closure, end in zip(closures.tolist(), ends.tolist(), strict=True):
        voice_s = voice_onset_s(sound, slice(closure, end + 1))
        voice = to_frames(voice_s)
        frame, rise_db = _first_rise(sound.bands, max(closure, voice - to_frames(_LONGEST_VOT_S)), voice)
        found.append((_sharpest_rise_s(analysis.signal, frame * STEP_S), voice_s, rise_db))
    times_s, voices_s, rises_db = np.array(found).T
    # Where a burst is too faint, the rise found is the vowel's or a chance one. A mix of bursts and vowels
    # would read as an irregular rhythm, so such a syllable takes the usual lead of burst over voice.
    leads_s = voices_s - times_s
    usual_s = np.median(leads_s)
    suspect = (rises_db < _CLEAR_RISE_DB) | (leads_s < 0.3 * usual_s) | (usual_s < 0.005)
    settled_s: F64 = np.where(suspect & (np.abs(leads_s - usual_s) > 0.01), voices_s - usual_s, times_s)
    return settled_s


def voice_onset_s(sound: Levels, frames: slice) -> float:
    """When the lowest harmonics come within 6 dB of their peak to stay, or half-way from a voiced closure."""
    power = sound.bands[frames, 0] + np.float32(0.1) * sound.bands[frames, 1]  # a child's F0 is in the second
    peak = int(smoothed_db(power, 0.035).argmax())
    level_db = smoothed_db(power, 0.015)[: peak + 1]
    threshold_db = max(level_db[-1] - 6, (level_db.min() + level_db[-1]) / 2)
    below = np.flatnonzero(level_db < threshold_db)
    if not len(below):
        return float(frames.start * STEP_S)
    last = below[-1]
    return float((frames.start + last + np.interp(threshold_db, level_db[last : last + 2], (0, 1))) * STEP_S)


def _first_rise(bands: F32, earliest: int, latest: int) -> tuple[int, float]:
    """The first frame at which two bands jump, and by how many dB."""
    bands_db = decibels(bands[np.arange(earliest - 3, latest + 4).clip(0, len(bands) - 1), 1:])
    # Against the highest of three earlier frames, so that a pulse of voicing in the closure is no rise.
    before_db = np.maximum(np.maximum(bands_db[:-5], bands_db[1:-4]), bands_db[2:-3])
    rise_db = np.sort(bands_db[5:] - before_db)[:, -2:].mean(axis=1)
    highest_db = rise_db.max()
    place = int(np.argmax(rise_db >= min(highest_db, np.clip(0.4 * highest_db, 6, _CLEAR_RISE_DB))))
    return earliest + place, float(rise_db[place : place + 3].max())


def _sharpest_rise_s(signal: F32, around_s: float) -> float:
    """The millisecond at which the high frequencies of the next 3 ms stand highest over the last 9."""
    first_ms = round(around_s * 1000) - 2
    piece = padded_slice(signal, (first_ms - 9) * _MILLISECOND - 1, (first_ms + 23) * _MILLISECOND)
    energy = (np.diff(piece.astype(np.float64)) ** 2).reshape(-1, _MILLISECOND).sum(axis=1)
    total = np.append(0, np.cumsum(energy + 1e-6 * energy.max() + 1e-300))
    return (first_ms + int(np.argmax((total[12:] - total[9:-3]) / (total[9:-3] - total[:-12])))) / 1000
