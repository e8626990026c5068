"""Verdicts on a voice whose octave is not certain."""

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.levels import frames_of, levels
from speechmotor.features.harmonic import harmonics
from speechmotor.features.pitch import FRAME_STEP_S, pitch, stated_range_hz, track_pitch
from speechmotor.features.pitch.candidates import CEILING_HZ
from speechmotor.features.pitch.creak import high_breaks, modal_f0
from speechmotor.features.pitch.pulses import inner_pulses
from speechmotor.features.pitch.subharmonics import subharmonic_frames
from speechmotor.features.timebase import frames_between, median
from speechmotor.features.verdicts import Flagged, Values
from speechmotor.features.vowel import steady_part, subharmonic
from speechmotor.features.vowel.formants import formants
from speechmotor.schemas.arrays import F32, Mask
from speechmotor.schemas.notes import NO_NOTE, Note, joined
from speechmotor.schemas.recording import Interval

_LEAP_OCTAVES, _LEAP_FRAMES = 0.6, 10  # within so many voiced frames, which a tremor hardly ever reaches
# Of the frames at another pitch. Fewer hardly move the median, or the share of doubling if they are that.
_MOVED_FROM_SHARE = {"f0_median": 0.2, "h1_h2": 0.2, "subharmonic_percent": 0.05}
_CREAK_SHARE = 0.25  # of the voiced frames of speech. With more left out, the rest may not stand for it
_BREAK_SHARE = 0.03  # of its modal frames. So many, an octave up, add a third to a usual SD
_MISSED_SHARE = 0.1  # of the voice, outside a stated range. Less may be the errors that it mends

WEAK_FIRST_DB = -4.0  # of `h1_h2`: the lowest subharmonic is weaker than the fundamental over it
_NO_FIRST_DB = -25.0  # real vowels keep their fundamental within 16 dB of the whole
# The signs of a second pulse that formants and the opening of the glottis seldom exceed, at a pitch and for
# each octave above it. The lower the pitch, the likelier it is half of a usual one.
_LOW_VOICE_HZ = 100.0
_ALIKE, _ALIKE_RISE = 0.25, 0.2
_BEAT_DB, _BEAT_RISE_DB = 2.0, 3.0
_LOWEST_MODAL_HZ = 70.0  # hardly anybody's comfortable pitch is lower
HIGHEST_HALVED_HZ = 175.0  # nor over twice this
# Of a man's vocal tract, whose low voice is `_LOW_VOICE_HZ`. A woman's are a fifth higher, and her low voice
# is 145 Hz: pitch rises as the square of the formants.
_MANS_FORMANTS_HZ = np.array([500.0, 1500.0, 2500.0])
_UNEVEN_SHARE = 0.03  # of F0, by which one kind of cycle may differ from the mean of both
_LONE_FIRST_DB = 12.0  # of `h1_h2`, as where the first formant lies on the tracked pitch
_UNDOUBLED_FRAMES = 5  # an octave higher. Fewer may be an error at an onset

_OF_SPREAD = ("f0_sd", "f0_range", "pitch_period_entropy", "frequency_tremor_rate", "frequency_tremor_depth")
OF_CYCLES = (
    *("f0_median", "f0_sd", "f0_range", "subharmonic_percent", "hnr", "h1_h2", "model_jitter"),
    *("model_shimmer", "jitter_local", "jitter_rap", "jitter_ppq5", "shimmer_local", "shimmer_apq5"),
)
_OF_TRACK = (*_OF_SPREAD, *OF_CYCLES, "voiced_percent", "voice_breaks", "voice_break_percent")


def with_vowel_octave(analysis: Analysis, span: Interval, values: Values) -> Values:
    """A held vowel's values, in doubt where another choice of octave would change them."""
    f0_hz, whole = analysis.shared(pitch).f0_hz, frames_between(span.start_s, span.end_s)
    steady = steady_part(f0_hz, whole)
    frames = steady.start + np.flatnonzero(f0_hz[steady] > 0)
    octaves = np.log2(f0_hz[frames] / median(f0_hz[frames]))
    if len(leaps := np.flatnonzero(np.abs(octaves[_LEAP_FRAMES:] - octaves[:-_LEAP_FRAMES]) > _LEAP_OCTAVES)):
        reason, share = (
            _leap_at(analysis, frames[leaps[0] + _LEAP_FRAMES]),
            np.mean(abs(octaves) > _LEAP_OCTAVES),
        )
        moved = tuple(name for name, least in _MOVED_FROM_SHARE.items() if share > least)
        values = _doubted(values, _OF_SPREAD + moved, reason)
    values = _doubted(values, OF_CYCLES, _over_the_ceiling(analysis, span, steady))
    values = _doubted(values, OF_CYCLES, _on_every_other_cycle(analysis, steady))
    values = _doubted(values, OF_CYCLES, _on_the_second_harmonic(analysis, steady))
    undoubled = high_breaks(f0_hz[whole]).sum() >= _UNDOUBLED_FRAMES
    values = _doubted(values, OF_CYCLES, maybe_doubled(analysis, steady, undoubled=bool(undoubled)))
    return _doubted(values, _OF_TRACK, outside_range(analysis, whole))


def with_speech_octave(analysis: Analysis, span: Interval, values: Values) -> Values:
    """The same for connected speech, whose F0 measures leave creak out."""
    frames = frames_between(span.start_s, span.end_s)
    f0_hz = analysis.shared(pitch).f0_hz[frames]
    modal_hz = modal_f0(f0_hz)
    voiced, modal = int(np.sum(f0_hz > 0)), int(np.sum(modal_hz > 0))
    if voiced - modal > _CREAK_SHARE * voiced:
        values = _doubted(values, ("f0_median", *_OF_SPREAD), Note("much_creak", share=1 - modal / voiced))
    values = _doubted(values, ("f0_median", *_OF_SPREAD), leaps_up(analysis, frames.start, modal_hz))
    values = _doubted(values, OF_CYCLES, maybe_doubled(analysis, frames))
    return _doubted(values, _OF_TRACK, outside_range(analysis, frames))


def leaps_up(analysis: Analysis, first_frame: int, modal_hz: F32) -> Note:
    """Where speech is often an octave over its median. Those frames may be the only undoubled ones."""
    breaks = np.flatnonzero(high_breaks(modal_hz))
    is_often = len(breaks) > _BREAK_SHARE * np.sum(modal_hz > 0)
    return _leap_at(analysis, first_frame + breaks[0]) if is_often else NO_NOTE


def maybe_doubled(analysis: Analysis, span: slice, *, undoubled: bool = False) -> Note:
    """Why most of these frames may be an octave low. `undoubled` says that some are an octave higher."""
    f0_hz = analysis.shared(pitch).f0_hz
    median_hz, (_, highest_hz) = median(f0_hz[span]), stated_range_hz(analysis) or (0, CEILING_HZ)
    is_weak = median(analysis.shared(harmonics).h1_h2_db[span]) < WEAK_FIRST_DB
    if 2 * median_hz < highest_hz and (
        median_hz < _LOWEST_MODAL_HZ
        or (
            is_weak
            and (undoubled or median_hz < _low_voice_hz(analysis, span) or _pulses_twice(analysis, span))
        )
    ):
        return Note("maybe_doubled", hz=2 * median_hz)
    return NO_NOTE


def _low_voice_hz(analysis: Analysis, span: slice) -> float:
    """A low pitch for a vocal tract of this length. Open and front vowels share the mean of F1 to F3."""
    formants_hz = [median(track_hz) for track_hz in analysis.shared(formants)[span].T]
    shortness = np.exp(np.log(formants_hz / _MANS_FORMANTS_HZ).mean())
    return float(np.minimum(_LOW_VOICE_HZ * shortness**2, HIGHEST_HALVED_HZ))


def _pulses_twice(analysis: Analysis, span: slice) -> bool:
    f0_hz = analysis.shared(pitch).f0_hz
    alike, beat_db, _ = inner_pulses(analysis.signal, f0_hz, span.start + np.flatnonzero(f0_hz[span] > 0), 2)
    octaves = np.log2(median(f0_hz[span]) / _LOW_VOICE_HZ)
    return bool(alike > _ALIKE + _ALIKE_RISE * octaves or beat_db > _BEAT_DB + _BEAT_RISE_DB * octaves)


def _on_every_other_cycle(analysis: Analysis, span: slice) -> Note:
    """Where long and short cycles alternate, the track can follow one kind alone."""
    f0_hz = analysis.shared(pitch).f0_hz
    median_hz = median(f0_hz[span])
    frames = span.start + np.flatnonzero(np.abs(f0_hz[span] / median_hz - 1) < _UNEVEN_SHARE)  # of one kind
    if len(frames):
        ratio = 2 / inner_pulses(analysis.signal, f0_hz, frames, 2).pair
        if abs(ratio - 1) > _UNEVEN_SHARE:
            return Note("alternating_cycles", hz=ratio * median_hz)
    return NO_NOTE


def _on_the_second_harmonic(analysis: Analysis, span: slice) -> Note:
    """In a low /i/, the first formant lifts the second harmonic until the rest pass for subharmonics."""
    f0_hz = analysis.shared(pitch).f0_hz[span]
    is_lone = median(analysis.shared(harmonics).h1_h2_db[span]) > _LONE_FIRST_DB
    if is_lone and 2 * analysis.shared(subharmonic)[span].sum() > np.sum(f0_hz > 0):
        return Note("on_second_harmonic", hz=median(f0_hz) / 2)
    return NO_NOTE


def _over_the_ceiling(analysis: Analysis, span: Interval, frames: slice) -> Note:
    """A voice too high to track gets a half, a third or a quarter of its pitch, where there is no sound."""
    if 2 * median(analysis.shared(pitch).f0_hz[frames]) >= CEILING_HZ:
        is_empty = median(analysis.shared(harmonics).h1_h2_db[frames]) < _NO_FIRST_DB
    else:
        power = analysis.shared(levels).bands[frames_of(span)].sum(axis=0)
        is_empty = power[0] < power.sum() * 10 ** (_NO_FIRST_DB / 10)  # under 375 Hz
    return Note("over_the_ceiling", hz=CEILING_HZ) if is_empty else NO_NOTE


def outside_range(analysis: Analysis, span: slice) -> Note:
    """Why a stated pitch range seems to miss the voice in these frames, as one for a whole study may."""
    if not (range_hz := stated_range_hz(analysis)):
        return NO_NOTE
    free_hz, is_subharmonic = analysis.shared(_without_range)
    free_hz = modal_f0(free_hz[span])
    # A range may ask for a subharmonic that is there, or for the double of a pitch that allows it.
    missed = (free_hz > range_hz[1]) & ~is_subharmonic[span]
    missed |= (free_hz < range_hz[0]) & ~analysis.shared(pitch).voiced[span]
    if missed.sum() <= _MISSED_SHARE * (voiced := np.sum(free_hz > 0)):
        return NO_NOTE
    return Note("outside_pitch_range", share=missed.sum() / voiced, hz=median(free_hz[missed]))


def _without_range(analysis: Analysis) -> tuple[F32, Mask]:
    f0_hz = track_pitch(analysis.signal).f0_hz
    return f0_hz, subharmonic_frames(analysis.signal, f0_hz)


def _leap_at(analysis: Analysis, frame: np.int64) -> Note:
    return Note("octave_leap", time_s=float(analysis.splice.original_s(np.asarray(frame * FRAME_STEP_S))))


def _doubted(values: Values, names: tuple[str, ...], reason: Note) -> Values:
    doubted = dict(values)
    for name in values.keys() & names if reason else ():
        value = values[name]
        number, earlier = value if isinstance(value, Flagged) else (value, NO_NOTE)
        if np.isfinite(number):
            doubted[name] = Flagged(number, joined([earlier, reason]))
    return doubted
