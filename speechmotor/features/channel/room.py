"""Two signs of a room. Both rest on this: its echoes keep their delay and phase, and a voice does not."""

from math import log10, nan, sqrt

import numpy as np

from speechmotor.dsp.frames import frame_blocks, hann_window
from speechmotor.dsp.spectra import C64, fft_size, power_of, spectra
from speechmotor.features.channel.spectrum import BIN_HZ, LongSpectra, around, bins
from speechmotor.schemas.arrays import F32

_LENGTH = 512  # 32 ms, which resolves the harmonics. Frames overlap by half
_GAP_BINS = slice(16, 96)  # 500 to 3,000 Hz. Lower harmonics hardly move; swaying blurs higher ones
_DELAYS = range(2, 10)  # frames: 24 to 150 ms. Earlier echoes only colour a voice, and the tract itself rings
_GAP = 0.15  # of the power just before: at this level, a bin has half its weight
_DEEPEST_GAP = 0.03  # deeper gaps weigh no more, or a few of them would decide
_OVER_GAP_NOISE = 100.0  # at this power over the noise, a sound has half its weight
_MOMENT = 12  # frames: 0.2 s, about a syllable
_MOMENTS_APART = (4, 20)  # nearer ones may share a slow syllable, and a head has moved after 4 s
_CHANCE = 3.0  # standard errors

_RIPPLE_BAND_HZ = (500, 5000)  # steady harmonics rule under it, and noise above
# The first and last delay in seconds, and the dB with which the two signs agree in simulated rooms. A held
# pitch marks shorter delays, and a frame holds no longer ones. The second range is for echoes that last.
_RIPPLE_DELAYS = ((0.02, 0.1, -3.0), (0.035, 0.125, -1.0))
_SOUNDING_DB = 25.0  # under the loudest frame: what has a room's echoes in it
_LAGS = range(2, 9)  # frames that do not overlap, and lie within a second, in which a head hardly moves
_ENVELOPE_BINS = 65  # 250 Hz
_NOISE_SHARE = 0.03  # of the frames lie under the noise's level
_OVER_NOISE = 10.0  # at this power over the noise, a bin has half its weight
_FEWEST_PAIRS = 20  # about a second of sound


def gap_echo_db(signal: F32) -> float:
    """The energy of the echoes over the direct sound's, in 16 kHz speech. NaN if none shows beyond chance.

    Where a harmonic has just stopped or moved on, a room leaves a copy of it in the gap. In each band, the
    gaps are regressed on what came before them. A voice that fades slowly gives a new gain and phase in every
    syllable, so only the products of different moments' estimates are summed, and chance adds nothing.
    It reads about 3 dB low, and more for strong echoes, which leave few gaps.
    """
    reach, shift = _DELAYS[-1], _LENGTH // 2
    moments = -(-len(signal) // (_MOMENT * shift))
    padded = np.pad(signal, (reach * shift, (moments * _MOMENT + 1) * shift - len(signal)))
    blocks = frame_blocks(padded, _LENGTH, shift)
    sound = np.concatenate([spectra(each, hann_window(_LENGTH), _LENGTH)[:, _GAP_BINS] for _, each in blocks])
    sound /= np.abs(sound).max() + np.float32(1e-30)
    power = power_of(sound) + np.float32(1e-12)
    earlier = [slice(reach - delay, -delay) for delay in _DELAYS]
    now, before = power[reach:], np.mean([power[frames] for frames in earlier], axis=0)
    noise = _floor(around(around(now[: len(signal) // shift + 1], 5).T, 5).T)
    weights = before / (before + _OVER_GAP_NOISE * noise) / (1 + (around(now, 3) / (_GAP * before)) ** 2)
    # Each bin pulls on the estimate by 1 / spread. The slope of that pull turns the sums into a gain.
    spread = now + _DEEPEST_GAP * before
    pulls = (sound[reach:] * (weights / spread)).conj()
    slopes = weights / spread * (_DEEPEST_GAP * before / spread)

    def by_moment(products: np.ndarray) -> F32:
        return np.asarray(products.reshape(moments, _MOMENT, -1).sum(axis=1)).view(np.float32)

    apart = np.abs(np.arange(moments)[:, None] - np.arange(moments))
    pairs = ((apart >= _MOMENTS_APART[0]) & (apart <= _MOMENTS_APART[1])).astype(np.float32)
    energy = variance = 0.0
    for frames in earlier:
        sums, evidence = by_moment(pulls * sound[frames]), by_moment(slopes * power[frames])
        scale = float(np.vdot(evidence, pairs @ evidence)) + 1e-9
        energy += float(np.vdot(sums, pairs @ sums)) / scale
        variance += 2 * float(np.vdot(sums**2, pairs @ sums**2)) / scale**2
    return 10 * log10(energy) if energy > _CHANCE * sqrt(variance) else nan


def ripple_echo_db(long: LongSpectra, top_hz: float) -> float:
    """The same, from how far the spectrum's fine ripple stays in place from one moment to the next.

    Each echo ripples the spectrum, and so marks the cepstrum at its delay, with a phase that only the room
    sets. A voice, however hoarse or slow, gives new phases in every frame, but for the few delays that are
    whole pitch periods. So the agreement of the phases, over delays and over pairs of frames,
    grows with the echoes' energy. Noise has no ripple, so the parts of the spectrum that it covers count for
    less. This sign is the less exact, but it needs no gaps, so it works in a held vowel and after a gate.
    """
    sounding = long.under_db < _SOUNDING_DB
    low_hz, high_hz = _RIPPLE_BAND_HZ[0], min(_RIPPLE_BAND_HZ[1], top_hz)
    if _paired(sounding.astype(np.float32)) < _FEWEST_PAIRS or high_hz < 2 * low_hz:
        return nan
    ripple = np.log(long.power[:, bins(low_hz, high_hz)])
    level = around(ripple, _ENVELOPE_BINS)
    clear = 1 / (1 + _OVER_NOISE * np.exp(_floor(level) - level))
    weights = sounding * clear.mean(axis=1)
    size = fft_size(ripple.shape[1])
    # The window softens the band's edges, and keeps the rest.
    cepstra = spectra((ripple - level) * clear, hann_window(ripple.shape[1]) ** np.float32(0.3), size)
    found_db = nan
    for first_s, last_s, offset_db in _RIPPLE_DELAYS:
        marks = cepstra[:, round(first_s * size * BIN_HZ) : round(last_s * size * BIN_HZ)]
        found_db = float(np.fmax(found_db, _agreement_db(marks, weights) + offset_db))
    return found_db


def _agreement_db(marks: C64, weights: F32) -> float:
    """Of frames x delays. A strong mark counts for more than a weak one, but only up to a point."""
    power = power_of(np.ascontiguousarray(marks))
    usual = np.sort(power)[:, power.shape[1] // 2, None]  # np.median takes several times as long
    phases = marks * (weights[:, None] / np.sqrt(power + usual + np.float32(1e-12)))
    sizes = power_of(phases).sum(axis=1)
    agreement = float(sum(np.vdot(phases[:-lag], phases[lag:]).real for lag in _LAGS))
    if agreement <= _CHANCE * sqrt(_paired(sizes) / (2 * marks.shape[1])):
        return nan
    return 10 * log10(agreement / marks.shape[1] / _paired(weights))


def _paired(values: F32) -> float:
    """The sum of products over the pairs of frames."""
    return float(sum(values[lag:] @ values[:-lag] for lag in _LAGS))


def _floor(levels: F32) -> F32:
    """The noise's level in each bin, from frames x bins."""
    floor: F32 = np.sort(levels, axis=0)[int(_NOISE_SHARE * len(levels))]
    return floor
