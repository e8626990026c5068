"""Stored recordings, reduced to what a report draws. A long one gives an excerpt, so the cost is bounded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from speechmotor.dsp.frames import runs
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import wideband_spectrogram_db
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.segments import trials
from speechmotor.features.harmonic import harmonic_frame
from speechmotor.features.pitch import pitch
from speechmotor.features.pitch.rumble import without_rumble
from speechmotor.features.takes import patient_analysis
from speechmotor.ingest.motion.trajectories import uncorrected
from speechmotor.schemas.arrays import F32, F64
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.findings.takes import Findings, LeftOut
from speechmotor.schemas.recording import Interval, Recording, is_pitch_range, within
from speechmotor.schemas.results.measures import Assessment
from speechmotor.schemas.results.reports import HarmonicPicture, MotionPicture, Outline, Picture, SoundPicture
from speechmotor.schemas.signals import Audio, Motion, RawMotion
from speechmotor.store import cache
from speechmotor.store.folder import Store
from speechmotor.study.extraction import ASSESSMENT, Request, current

_WHOLE_UP_TO_S = 60.0
_EXCERPT_S = 30.0
_STEPS = 800  # along the time axis: about one a pixel
_LOUD_SHARE = 0.1  # of the highest peak: where an excerpt begins
_HARMONICS = 4


@dataclass(frozen=True)
class PlotOptions:
    """How much of the sound a report may hold."""

    spectrogram: bool
    samples: bool
    settings: FeatureSettings = field(default_factory=FeatureSettings)  # that it was measured with


def session_pictures(store: Store, options: PlotOptions, entries: Sequence[Entry]) -> list[Picture]:
    """Of recordings from one session."""
    with store.open(entries[0].label.visit) as session:
        recordings = ((entry, current(session, entry, raw=True)) for entry in entries)
        return [
            _picture(each, _left_out(store, entry, each, options.settings), options)
            for entry, each in recordings
        ]


def _left_out(
    store: Store, entry: Entry, recording: Recording, settings: FeatureSettings
) -> Sequence[LeftOut]:
    """As it was found in the whole recording when that was measured."""
    if isinstance(
        assessed := cache.load(store, Request(settings=settings).slot(entry, ASSESSMENT)), Assessment
    ):
        return assessed.left_out
    try:
        return patient_analysis(recording, settings).found.left_out
    except InputError:  # annotations that do not fit, which the report names
        return ()


def _picture(recording: Recording, left_out: Sequence[LeftOut], options: PlotOptions) -> Picture:
    audio, motion = recording.audio, recording.motion
    whole = _outline(audio, 0.0) if audio else None
    excerpt = _excerpt(recording, whole)
    span = excerpt or Interval(-np.inf, np.inf)
    return Picture(
        recording.label.key,
        excerpt,
        _sound(recording, left_out, audio, whole, excerpt, options) if audio and whole else None,
        _motion(motion, recording.raw_motion, span) if motion else None,
    )


def _excerpt(recording: Recording, whole: Outline | None) -> Interval | None:
    if whole is None or recording.seconds <= _WHOLE_UP_TO_S:
        motion = recording.motion
        is_long = motion and motion.seconds > _WHOLE_UP_TO_S
        return Interval(motion.start_s, motion.start_s + _EXCERPT_S) if motion and is_long else None
    swing = whole.high - whole.low
    loud_s = whole.span.end_s * int(np.argmax(swing >= _LOUD_SHARE * swing.max())) / len(swing)
    start_s = float(max(0, int(min(loud_s - 1, whole.span.end_s - _EXCERPT_S))))
    return Interval(start_s, start_s + _EXCERPT_S)


def _outline(audio: Audio, start_s: float) -> Outline:
    length = len(audio.samples)
    steps = min(_STEPS, length)
    edges = np.arange(steps) * length // steps
    low, high = np.full(steps, np.inf, np.float32), np.full(steps, -np.inf, np.float32)
    done = 0
    for block in audio.blocks():
        touched = slice(np.searchsorted(edges, done, "right") - 1, np.searchsorted(edges, done + len(block)))
        starts = np.maximum(edges[touched] - done, 0)
        low[touched] = np.minimum(low[touched], np.minimum.reduceat(block, starts))
        high[touched] = np.maximum(high[touched], np.maximum.reduceat(block, starts))
        done += len(block)
    return Outline(Interval(start_s, start_s + audio.seconds), low, high)


def _sound(
    recording: Recording,
    left_out: Sequence[LeftOut],
    audio: Audio,
    whole: Outline,
    excerpt: Interval | None,
    options: PlotOptions,
) -> SoundPicture:
    start_s, outline = 0.0, whole
    if excerpt:
        start_s = excerpt.start_s
        first, last = (round(time_s * audio.rate_hz) for time_s in excerpt[:2])
        audio = replace(audio, samples=audio.samples[first:last])
        outline = _outline(audio, start_s)
        tiers = within(recording.annotations or {}, outline.span)
        recording = Recording(recording.label, audio, None, tiers, origins=recording.origins)
    left_out = [span for span in left_out if span.end_s > start_s and span.start_s < outline.span.end_s]
    moved = tuple(
        replace(span, start_s=span.start_s - start_s, end_s=span.end_s - start_s) for span in left_out
    )
    measured = Analysis(recording, found=Findings(moved))
    # The sound is drawn whole, with what was measured in it on top.
    stated = {name: tier for name, tier in (recording.annotations or {}).items() if is_pitch_range(name)}
    analysis = Analysis(replace(recording, annotations=stated)) if len(measured.splice.joins_s) else measured
    track = analysis.shared(pitch)
    f0_hz = track.f0_hz.copy()
    for span in (*measured.splice.excluded, *(each.interval for each in moved)):
        f0_hz[(span.start_s <= track.time_s) & (track.time_s <= span.end_s)] = np.nan
    try:
        found = measured.shared(trials)
    except InputError:  # annotations that do not fit, which the report names
        found = ()
    pauses = (Interval(a.end_s, b.start_s) for trial in found for a, b in pairwise(trial.phrases))

    def later(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
        """Without their labels, which are free text."""
        return tuple(
            Interval(a + start_s, b + start_s) for a, b, _ in measured.splice.original(tuple(intervals))
        )

    return SoundPicture(
        outline,
        whole if excerpt else None,
        wideband_spectrogram_db(analysis.signal, _STEPS) if options.spectrogram else None,
        ANALYSIS_RATE_HZ / 2,
        track.time_s + start_s,
        f0_hz,
        trials=later(trial.span for trial in found if len(found) > 1 or not trial.phrases),
        pauses=later(pause for pause in pauses if pause.end_s > pause.start_s),
        syllables=later(syllable for trial in found for syllable in trial.syllables),
        harmonic=_harmonic(analysis.shared(without_rumble), f0_hz, track.time_s, start_s),
        samples=analysis.signal if options.samples else None,
        excluded=tuple(Interval(a + start_s, b + start_s) for a, b, _ in measured.splice.excluded if a < b),
        left_out=tuple(span.interval for span in left_out),
    )


def _harmonic(signal: F32, f0_hz: F32, time_s: F64, start_s: float) -> HarmonicPicture | None:
    """In the middle of the longest voiced stretch."""
    starts, stops = runs(np.isfinite(f0_hz))
    if not len(starts):
        return None
    longest = np.argmax(stops - starts)
    frame = harmonic_frame(signal, float(time_s[(starts[longest] + stops[longest]) // 2]), f0_hz)
    if frame is None:
        return None
    return HarmonicPicture(
        frame.time_s + start_s,
        frame.observed,
        frame.fitted,
        frame.fitted_constant,
        frame.envelopes[:_HARMONICS],
        frame.hnr_db,
    )


def _motion(motion: Motion, raw: RawMotion | None, span: Interval) -> MotionPicture | None:
    time_s = motion.start_s + np.arange(motion.samples) / motion.rate_hz
    shown = slice(*np.searchsorted(time_s, span[:2]))
    time_s = time_s[shown]
    if len(time_s) < 2:
        return None
    after_mm = {name: track[shown].copy() for name, track in motion.positions_mm.items()}
    starts, stops = runs(
        np.any([np.isnan(after_mm[name][:, 0]) for name in motion.usable or after_mm], axis=0)
    )
    step_s = 1 / motion.rate_hz
    gaps = (Interval(time_s[a], time_s[b - 1] + step_s) for a, b in zip(starts, stops, strict=True))
    before_mm = uncorrected(motion, raw, time_s, after_mm) if raw and motion.usable else {}
    info = motion.info
    return MotionPicture(time_s, after_mm, before_mm, tuple(gaps), info.steps, info.palate_mm, info.origin)
