"""What every question about a take starts from: its short-term spectra, and spans of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from speechmotor.dsp.frames import frame_blocks, frame_count, hann_window, moving_average
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import cosine_basis, mel_bank, power_spectra
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.activity import activity, stretches
from speechmotor.features.detection.levels import decibels, frames_of
from speechmotor.features.pitch import FRAME_STEP_S, pitch
from speechmotor.features.pitch.candidates import HOP
from speechmotor.schemas.arrays import F32, Ints, Mask
from speechmotor.schemas.findings.takes import LeftOut
from speechmotor.schemas.recording import Interval
from speechmotor.schemas.signals import Audio

TURN_GAP_S = 0.25  # a shorter silence lies inside one person's phrase, vowel or bout of coughs
LOUD_DB = 15.0  # vowels lie within this of a phrase's loudest part, and most consonants under it
OTHER_PITCH_SEMITONES = 4.0  # nine in ten people hold two vowels closer than this
VOWEL_ORDERS = 6  # these cepstra follow the tongue and jaw, and not yet the harmonics
_MEAN_ORDERS = 12
_DIP_FRAMES = 11  # longer than the closure of most stops
_CLEAR_STRENGTH = 0.8  # under this periodicity, a hoarse voice's F0 is often an octave off
FRAME_SAMPLES = 512
BIN_HZ = ANALYSIS_RATE_HZ / FRAME_SAMPLES
FINE_SAMPLES = 1024  # resolves the harmonics of a low voice
FINE_BIN_HZ = ANALYSIS_RATE_HZ / FINE_SAMPLES
MEL_BANDS = 40
_LOWEST_HZ, _HIGHEST_HZ = 100.0, 7000.0  # rumble lies below, and resamplers differ above
_TINY = np.float32(1e-30)
_ENVELOPE_FLOOR = np.float32(1e-4)  # of the strongest band: under it lies the room, not the speaker
# Speakers differ most in the strength of their lowest harmonic, and in weak bands that vowels do not shape.
_TIMBRE_BANDS, _TIMBRE_LOWEST_HZ, _TIMBRE_FLOOR = 64, 60.0, np.float32(1e-5)
TIMBRE_ORDERS = 20  # higher ones follow the harmonics of a high voice


@dataclass(frozen=True)
class ShortSpectra:
    """On the frames of the pitch track."""

    mel: F32  # frames x bands of power, none 0
    partial_hz: F32  # the lowest of the strongest partials
    timbre_db: F32  # frames x cepstra, which tell one voice from another


def short_spectra(analysis: Analysis) -> ShortSpectra:
    signal = analysis.signal
    count = frame_count(len(signal), FRAME_SAMPLES, HOP, centred=True)
    mel, partial_hz = np.empty((count, MEL_BANDS), np.float32), np.empty(count, np.float32)
    bank = mel_bank(MEL_BANDS, FRAME_SAMPLES, ANALYSIS_RATE_HZ, _LOWEST_HZ, _HIGHEST_HZ)
    timbre_db = np.empty((count, TIMBRE_ORDERS), np.float32)
    for numbers, frames in frame_blocks(signal, FRAME_SAMPLES, HOP, centred=True):
        power = power_spectra(frames, hann_window(FRAME_SAMPLES), FRAME_SAMPLES) + _TINY
        mel[numbers], partial_hz[numbers] = power @ bank, _lowest_strong_partial_hz(power)
        timbre_db[numbers] = timbres_db(power)
    return ShortSpectra(mel, partial_hz, timbre_db)


def timbres_db(power: F32) -> F32:
    """The cepstra that tell one voice from another, for each row of power spectra."""
    bank = mel_bank(_TIMBRE_BANDS, 2 * (power.shape[1] - 1), ANALYSIS_RATE_HZ, _TIMBRE_LOWEST_HZ, _HIGHEST_HZ)
    return _cepstra_db(power @ bank, TIMBRE_ORDERS, _TIMBRE_FLOOR)


def mean_power(signal: F32, frames: Ints, most: int) -> F32:
    """The fine spectrum of at most so many of the frames. Past the ends of the signal there is silence."""
    places = frames[:: len(frames) // most + 1, None] * HOP + np.arange(FINE_SAMPLES) - FINE_SAMPLES // 2
    pieces = signal.take(places, mode="clip") * ((places >= 0) & (places < len(signal)))
    power: F32 = power_spectra(pieces, hann_window(FINE_SAMPLES), FINE_SAMPLES).mean(axis=0)
    return power + np.finfo(np.float32).tiny


def _cepstra_db(mel: F32, orders: int, floor: np.float32) -> F32:
    mel_db, bands = decibels(mel + floor * mel.max(axis=1, keepdims=True)), mel.shape[1]
    return mel_db @ cosine_basis(bands, orders + 1)[:, 1:] / np.float32(bands**0.5)


def _lowest_strong_partial_hz(power: F32) -> F32:
    """The lowest within 10 dB of the strongest, so that the two notes of a chord do not take turns."""
    first = round(_LOWEST_HZ / BIN_HZ)
    band = power[:, first:-1]
    strong = (band >= 0.1 * band.max(axis=1, keepdims=True)) & (band >= power[:, first + 1 :])
    bins = first + strong.argmax(axis=1)
    below, peak, above = np.sqrt(power[np.arange(len(power)), bins + np.arange(-1, 2)[:, None]])
    # Exact for a steady sinusoid under a Hann window.
    partial_hz: F32 = (bins + 2 * (above - below) / (below + 2 * peak + above)) * BIN_HZ
    return partial_hz


def length_s(*spans: Interval) -> float:
    return sum(span.end_s - span.start_s for span in spans)


def in_order(spans: Iterable[LeftOut]) -> tuple[LeftOut, ...]:
    """Sorted, each starting where the one before has ended, and joined to it if it has the same label."""
    found: list[LeftOut] = []
    for span in sorted(span for span in spans if span.end_s > span.start_s):
        if not found or span.start_s > found[-1].end_s:
            found.append(span)
        elif (span.label, span.origin) == (found[-1].label, found[-1].origin):
            found[-1] = replace(found[-1], end_s=max(span.end_s, found[-1].end_s))
        elif span.end_s > found[-1].end_s:
            found.append(replace(span, start_s=found[-1].end_s))
    return tuple(found)


def on_own_clock(analysis: Analysis, found: Sequence[LeftOut]) -> list[LeftOut]:
    """The recording's, to the millisecond, which a TextGrid keeps exactly."""
    spans = analysis.splice.original(tuple(span.interval for span in found))
    return [
        replace(old, start_s=round(start_s, 3), end_s=round(end_s, 3))
        for (start_s, end_s, _), old in zip(spans, found, strict=True)
    ]


def samples_of(span: Interval | LeftOut) -> slice:
    return slice(max(0, round(span.start_s * ANALYSIS_RATE_HZ)), round(span.end_s * ANALYSIS_RATE_HZ))


def frames_in(analysis: Analysis, spans: Iterable[Interval]) -> Ints:
    """The numbers of the pitch frames in some spans."""
    count = len(analysis.shared(pitch).f0_hz)
    return np.concatenate([np.arange(*frames_of(span, FRAME_STEP_S).indices(count)) for span in spans])


def clearly_voiced(analysis: Analysis, frames: Ints) -> Mask:
    track = analysis.shared(pitch)
    return (track.f0_hz[frames] > 0) & (track.strength[frames] > _CLEAR_STRENGTH)


def semitones(analysis: Analysis, *spans: Interval) -> F32:
    """F0 over 1 Hz, wherever the spans are clearly voiced."""
    frames = frames_in(analysis, spans)
    return np.float32(12) * np.log2(analysis.shared(pitch).f0_hz[frames[clearly_voiced(analysis, frames)]])


def pitch_of(analysis: Analysis, *spans: Interval) -> float:
    """The median of `semitones`. NaN where under a quarter of the time is clearly voiced."""
    values = semitones(analysis, *spans)
    return float(np.median(values)) if len(values) * FRAME_STEP_S > length_s(*spans) / 4 else np.nan


def silenced(analysis: Analysis, spans: Sequence[LeftOut]) -> Analysis:
    """The take with zeros in some spans, so that they set neither its speech level nor its pitch range."""
    audio = analysis.recording.audio
    if not spans or not audio:
        return analysis
    signal = analysis.signal.copy()
    for span in spans:
        signal[samples_of(span)] = 0
    muted = Audio(signal, ANALYSIS_RATE_HZ, audio.info)
    return Analysis(replace(analysis.recording, audio=muted, motion=None), analysis.settings)


def envelopes_db(analysis: Analysis, frames: Ints, orders: int) -> F32:
    """The shape of each frame's spectrum, as mel cepstra from the first on. Distances are RMS decibels."""
    return _cepstra_db(analysis.shared(short_spectra).mel[frames], orders, _ENVELOPE_FLOOR)


def loud_frames(analysis: Analysis, span: Interval, within_db: float) -> Ints:
    """The frames of a span that are nearly as loud as its loudest tenth."""
    frames = frames_in(analysis, [span])
    level_db = decibels(analysis.shared(short_spectra).mel[frames].sum(axis=1))
    # The 90th percentile. numpy's own takes longer than all the rest, and this runs for every syllable.
    loud_db = np.interp(0.9 * (len(frames) - 1), np.arange(len(frames)), np.sort(level_db))
    loud: Ints = frames[level_db >= loud_db - within_db]
    return loud


def mean_envelope_db(analysis: Analysis, span: Interval) -> F32:
    """Of the loud part of a span, in as much detail as tells one vowel, or one person's, from another."""
    mean_db: F32 = envelopes_db(analysis, loud_frames(analysis, span, LOUD_DB), _MEAN_ORDERS).mean(axis=0)
    return mean_db


def whole(analysis: Analysis) -> Interval:
    return Interval(0.0, len(analysis.signal) / ANALYSIS_RATE_HZ)


def phrases(analysis: Analysis, within: Interval | None = None, gap_s: float = TURN_GAP_S) -> list[Interval]:
    """The stretches of speech that are long enough to have a spectrum."""
    found = stretches(analysis.shared(activity).speech, within or whole(analysis), gap_s)
    return [span for span in found if length_s(span) >= 2 * FRAME_STEP_S]


def pieces(analysis: Analysis, span: Interval, longest_s: float) -> list[Interval]:
    """A span, cut at its quietest places until no piece is longer than that, nor under a quarter of it."""
    if length_s(span) <= longest_s:
        return [span]
    frames, margin = frames_in(analysis, [span]), round(longest_s / 4 / FRAME_STEP_S)
    power = moving_average(analysis.shared(short_spectra).mel[frames].sum(axis=1), _DIP_FRAMES)
    cuts, waiting = [], [(0, len(frames))]
    while waiting:
        first, stop = waiting.pop()
        if stop - first > 4 * margin:
            cuts.append(first + margin + int(power[first + margin : stop - margin].argmin()))
            waiting += [(first, cuts[-1]), (cuts[-1], stop)]
    times_s = [span.start_s, *(frames[sorted(cuts)] * FRAME_STEP_S).tolist(), span.end_s]
    return [Interval(*ends) for ends in pairwise(times_s)]
