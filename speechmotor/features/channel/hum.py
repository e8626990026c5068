"""Finding mains hum, and subtracting it.

Hum is a set of lines at multiples of 50 or 60 Hz that keep their amplitude and phase for seconds on end. Each
line is fitted where the speech disturbs it least, and subtracted as a sinusoid. Unlike a notch filter, that
takes nothing from a voice that passes through the same frequency.
"""

from dataclasses import dataclass, replace
from functools import cache
from math import ceil

import numpy as np

from speechmotor.dsp.frames import frame_blocks, frame_count, hann_window
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import C64
from speechmotor.features.pitch import track_pitch
from speechmotor.features.pitch.candidates import HOP
from speechmotor.schemas.arrays import F32, F64, Ints, Mask

MAINS_HZ = (50, 60)
FAINT_DB = -45.0  # under the speech. Weaker hum moves an HNR of 30 dB by 0.1 dB, and is left alone

_SHIFT = ANALYSIS_RATE_HZ // 10  # whole cycles of both 50 and 60 Hz, so a line's phase stands still
_LENGTH = 2 * _SHIFT
_STEP_S = _SHIFT / ANALYSIS_RATE_HZ
_BIN_HZ = ANALYSIS_RATE_HZ // _SHIFT  # every other bin of a frame: no line lies between these
_HARMONICS = np.arange(1, 25)
_OFFSETS_HZ = np.linspace(-0.2, 0.2, 101)  # how far a grid strays from its nominal frequency
_PIECE = 40  # frames. In 4 s a grid's frequency hardly drifts
_FEWEST_FRAMES = 8
# A line's power over the variance of its estimate, which is about 1 by chance.
_CERTAIN = 40.0  # for the strongest line
_LIKELY = 5.0  # for the others, once that one is found
_BESIDE_VOICE_HZ = 3.0  # this close to a harmonic of the voice, a line may be that harmonic
_PITCH_ERROR = 0.005  # of the tracker, on a steady voice
_TREMOR_REACH = 0.2  # of the pitch: a value further from the median is the tracker's slip
_VOICE_DB = 25.0  # a pitch in frames this far under the loudest is the hum's own


@dataclass(frozen=True)
class Hum:
    """The hum of one recording."""

    mains_hz: int
    level_db: float  # of all its lines, over the speech
    left_db: float  # an estimate of what subtraction leaves, chiefly lines that the voice hides
    harmonics: Ints  # the multiples of `mains_hz` that were found
    starts: Ints  # the first frame of each overlapping piece
    offsets_hz: F64  # of the mains frequency, in each piece
    amplitudes: C64  # pieces x harmonics, at each piece's first sample


def find_hum(signal: F32) -> Hum | None:
    """The mains hum in a sound, or None if it has none that matters.

    Parameters
    ----------
    signal
        One channel at 16 kHz. It needs no pause, but must last 0.9 s.

    Examples
    --------
    >>> find_hum(np.zeros(16_000, np.float32)) is None
    True
    """
    count = frame_count(len(signal), _LENGTH, _SHIFT)
    if count < _FEWEST_FRAMES or not np.isfinite(signal).all():
        return None
    bins, power = _low_spectra(signal, count)
    speech_power = float(power[power >= np.percentile(power, 98) / 100].mean())
    if not speech_power:
        return None
    bins /= np.float32(np.sqrt(speech_power))
    suspects = [mains_hz for mains_hz in MAINS_HZ if _fitted(bins, mains_hz, None)]
    if not suspects:
        return None
    # Only now is the pitch worth its cost: a very steady voice has such lines too.
    f0_hz = _voice_pitch(signal, count)
    found = [hum for mains_hz in suspects if (hum := _beside_voice(bins, mains_hz, f0_hz))]
    if not found:
        return None
    hum = max(found, key=lambda each: each.level_db)
    hum.amplitudes[:] *= np.float32(np.sqrt(speech_power))
    return hum


def without_hum(signal: F32, hum: Hum | None) -> F32:
    """A copy of the signal less what `find_hum` found in it. Without hum, the signal itself."""
    if hum is None:
        return signal
    blocks = -(-len(signal) // _SHIFT)
    cleaned = np.array(signal, np.float32)
    centres = (hum.starts + (_PIECE + 1) / 2) * _SHIFT
    for piece, start in enumerate(hum.starts.tolist()):
        is_last = piece == len(centres) - 1
        stop = blocks if is_last else start + _PIECE + 1
        turns = 2j * np.pi * hum.harmonics * (hum.mains_hz + hum.offsets_hz[piece]) / ANALYSIS_RATE_HZ
        at_blocks = hum.amplitudes[piece] * np.exp(np.outer(np.arange(stop - start) * _SHIFT, turns))
        lines = (at_blocks @ np.exp(np.outer(turns, np.arange(_SHIFT)))).real.ravel()
        part = cleaned[start * _SHIFT : stop * _SHIFT]
        # Each piece fades in from the centre of the one before, and out to that of the next.
        near = np.arange(max(piece - 1, 0), min(piece + 2, len(centres)))
        fade = np.interp(start * _SHIFT + np.arange(len(part)), centres[near], near == piece)
        part -= (fade * lines[: len(part)]).astype(np.float32)
    return cleaned


def _beside_voice(bins: C64, mains_hz: int, f0_hz: F32) -> Hum | None:
    """Lines that could all be the voice's subharmonics are reported, and nothing is subtracted for them."""
    on_harmonic, on_subharmonic = _on_voice(f0_hz, mains_hz)
    if sure := _fitted(bins, mains_hz, on_harmonic | on_subharmonic):
        return sure
    maybe = _fitted(bins, mains_hz, on_harmonic)
    return maybe and replace(maybe, left_db=maybe.level_db, amplitudes=np.zeros_like(maybe.amplitudes))


def _low_spectra(signal: F32, count: int) -> tuple[C64, F32]:
    """Each frame's bins up to the last line, scaled to a sinusoid's amplitude, and its whole power."""
    bins = np.empty((count, max(MAINS_HZ) * _HARMONICS[-1] // _BIN_HZ + 2), np.complex64)
    power = np.empty(count, np.float32)
    rising, falling = hann_window(_LENGTH).reshape(2, -1) * np.float32(2)
    for numbers, frames in frame_blocks(signal, _LENGTH, _SHIFT):
        # Those bins are the transform of the frame's two halves, added.
        folded = frames[:, :_SHIFT] * rising + frames[:, _SHIFT:] * falling
        bins[numbers] = np.fft.rfft(folded, norm="forward")[:, : bins.shape[1]]
        power[numbers] = frames[:, _SHIFT // 2 : -_SHIFT // 2].var(axis=1)
    return bins, power


def _fitted(bins: C64, mains_hz: int, on_voice: Mask | None) -> Hum | None:
    """The lines of one grid, by weighted least squares in each piece. The speech has unit power."""
    places = _HARMONICS * mains_hz // _BIN_HZ
    trust = 1 / _disturbance(bins, places)
    if on_voice is not None:
        trust[on_voice] = 0
    length = min(_PIECE, len(bins))
    starts = np.linspace(0, len(bins) - length, ceil(2 * (len(bins) - length) / length) + 1).astype(np.int64)
    frames = starts[:, None] + np.arange(length)
    lines, weights = bins[:, places].T[:, frames], trust.T[:, frames]  # lines x pieces x frames
    total = weights.sum(axis=2) + np.float32(1e-9)

    turns = _turns()[:, :length]
    fits = np.abs((lines * weights) @ turns) ** 2 / total[..., None]
    best = fits.sum(axis=0).argmax(axis=1)
    lines = lines * turns[:, :, best].transpose(0, 2, 1)
    amplitudes = (lines * weights).sum(axis=2) / total
    # The scatter about the fit has the last word, since a voice's harmonic disturbs for longer than a frame.
    scatter = (np.abs((lines - amplitudes[..., None]) * weights) ** 2).sum(axis=2) / total**2
    power = np.abs(amplitudes) ** 2
    variance = np.maximum(scatter, 1 / total)
    evidence = power / variance

    typical = np.median(evidence, axis=1)
    kept = typical > _LIKELY
    if typical.max() < _CERTAIN:
        return None
    found = np.median(power[kept], axis=1)
    level_db = float(10 * np.log10(found.sum() / 2))
    if level_db < FAINT_DB:
        return None
    # A hidden line is taken to be like its neighbours, in a series that falls by 6 dB an octave.
    expected = np.interp(_HARMONICS, _HARMONICS[kept], found * _HARMONICS[kept] ** 2) / _HARMONICS**2
    left = np.minimum(np.median(np.where(kept[:, None], variance, variance + power), axis=1), expected)
    left_db = float(10 * np.log10(left.sum() / 2))
    amplitudes = (amplitudes * (1 - 1 / np.maximum(evidence, 1)))[kept].T.astype(np.complex64)
    return Hum(mains_hz, level_db, left_db, _HARMONICS[kept], starts, _OFFSETS_HZ[best], amplitudes)


def _disturbance(bins: C64, places: Ints) -> F32:
    """The power of all else at each line: from 10 Hz to each side, where hum leaks none, and from change."""
    beside = np.abs(bins[:, places - 1]) ** 2 + np.abs(bins[:, places + 1]) ** 2
    change = np.pad(np.abs(np.diff(bins[:, places], axis=0)) ** 2 / 2, ((1, 1), (0, 0)), mode="edge")
    power: F32 = (beside + change[1:] + change[:-1]) / 4 + np.float32(1e-9)
    return power


@cache
def _turns() -> C64:
    """Lines x frames x offsets: what undoes the turn of a line's phase, up to each frame's centre."""
    cycles = _HARMONICS[:, None, None] * ((np.arange(_PIECE) + 1) * _STEP_S)[:, None] * _OFFSETS_HZ
    return np.asarray(np.exp(-2j * np.pi * cycles), np.complex64)


def _voice_pitch(signal: F32, count: int) -> F32:
    """The pitch at each frame's centre, or NaN. Differencing keeps the hum from the tracker."""
    tilted = np.zeros_like(signal)
    np.subtract(signal[1:], signal[:-1], out=tilted[1:])
    per_frame = _SHIFT // HOP
    f0_hz = track_pitch(tilted).f0_hz[per_frame // 2 :][: count * per_frame].reshape(count, per_frame)
    middle = np.sort(f0_hz, axis=1)[np.arange(count), np.isfinite(f0_hz).sum(axis=1) // 2]
    # Under a tremor the voice's steady line lies at its mean pitch, which the median of so few values misses.
    is_near = np.abs(f0_hz / middle[:, None] - 1) < _TREMOR_REACH
    mean = np.sum(f0_hz, axis=1, where=is_near) / np.maximum(is_near.sum(axis=1), 1)
    middle = np.where(is_near.any(axis=1), mean, np.nan).astype(np.float32)
    blocks = frame_blocks(tilted[_SHIFT // 2 :][: count * _SHIFT], _SHIFT, _SHIFT)
    power = np.concatenate([frames.var(axis=1) for _, frames in blocks])
    return np.where(power > np.percentile(power, 98) * 10 ** (-_VOICE_DB / 10), middle, np.float32(np.nan))


def _on_voice(f0_hz: F32, mains_hz: int) -> tuple[Mask, Mask]:
    """Frames x lines: whether a harmonic of the voice lies on the line, and whether a subharmonic could."""
    lines_hz = _HARMONICS * mains_hz

    def distance_hz(step_hz: F32 | F64) -> F64:
        return np.asarray(np.abs(np.maximum(np.round(lines_hz / step_hz), 1) * step_hz - lines_hz))

    f0, slack_hz = f0_hz[:, None], _PITCH_ERROR * lines_hz
    between_hz = np.minimum(distance_hz(f0 / 2), distance_hz(f0 / 3))
    return distance_hz(f0) < _BESIDE_VOICE_HZ + slack_hz, between_hz < slack_hz
