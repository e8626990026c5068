"""One recording under analysis, without its excluded spans. What several sets need is computed once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from speechmotor.dsp.resample import ANALYSIS_RATE_HZ, to_analysis_rate
from speechmotor.dsp.soundcheck import as_frames, clipped_share, extent_of, is_silent, speech_channel
from speechmotor.dsp.spool import Spool
from speechmotor.features.timebase import indices_between
from speechmotor.schemas.arrays import F32, F64
from speechmotor.schemas.errors import for_python
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.findings.takes import Findings, LeftOut, is_left_out
from speechmotor.schemas.labels import Label
from speechmotor.schemas.recording import Interval, Recording, Tier, excluded_spans, is_exclusion, within
from speechmotor.schemas.signals import BLOCK_SAMPLES, Audio, Motion

if TYPE_CHECKING:
    from speechmotor.features.channel import Hum


_ROUNDING_S = 1e-6
_NEAR_S = 0.016  # one frame of levels, which a join shows in

Result = TypeVar("Result")
Cleaned = tuple[F32, "Hum | None"]

_DEFAULT_SETTINGS, _NOTHING = FeatureSettings(), Findings()


def _rechecked(audio: Audio) -> Audio:
    """A cough that clipped says nothing about the rest."""
    extent, info = extent_of(audio), audio.info
    share = 0.0 if is_silent(audio, extent) else clipped_share(audio, extent, lossy=info.lossy)
    return replace(audio, info=replace(info, clipped_share=share))


class Splice:
    """Between the recording's clock and that of its kept stretches, laid end to end."""

    def __init__(self, recording: Recording, left_out: Sequence[LeftOut] = ()) -> None:
        self.whole = recording
        self.excluded, self.seconds = excluded_spans(recording.annotations), recording.seconds
        merged: list[list[float]] = []
        for start_s, end_s, _ in sorted([*self.excluded, *(span.interval for span in left_out)]):
            start_s, end_s = max(start_s, 0.0), min(end_s, self.seconds)
            if merged and start_s <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], end_s)
            elif end_s > start_s:
                merged.append([start_s, end_s])
        self._gaps_s = np.reshape(merged, (-1, 2))
        self._lost_s = np.cumsum([0.0, *np.diff(self._gaps_s).ravel()])  # before each kept stretch
        self.joins_s: F64 = self._gaps_s[:, 0] - self._lost_s[:-1]

    def is_at_join(self, time_s: float) -> bool:
        return bool((np.abs(self.joins_s - time_s) < _NEAR_S).any())

    def spliced_s(self, times_s: F64) -> F64:
        """From the recording's clock. A time in an excluded span becomes that of its join."""
        if not len(self.joins_s):
            return times_s
        lost_s: F64 = np.interp(times_s, self._gaps_s.ravel(), self._lost_s.repeat(2)[1:-1])
        return times_s - lost_s

    def original_s(self, times_s: F64) -> F64:
        """On the recording's clock. A time at a join is the start of what follows."""
        lost_s: F64 = self._lost_s[np.searchsorted(self.joins_s, times_s + _ROUNDING_S, "right")]
        return times_s + lost_s

    def original(self, intervals: Tier) -> Tier:
        """On the recording's clock. An interval that ends at a join ends before the excluded span."""
        if not (len(self.joins_s) and intervals):
            return intervals
        starts_s, ends_s = np.reshape([interval[:2] for interval in intervals], (-1, 2)).T
        starts_s, ends_s = self.original_s(starts_s), self.original_s(ends_s - 2 * _ROUNDING_S)
        times_s = np.round([starts_s, np.maximum(starts_s, ends_s + 2 * _ROUNDING_S)], 9).T.tolist()
        return tuple(Interval(a, b, old.text) for (a, b), old in zip(times_s, intervals, strict=True))

    def kept(self) -> Recording:
        recording = self.whole
        tiers = {
            name: tier
            for name, tier in (recording.annotations or {}).items()
            if not (is_exclusion(name) or is_left_out(name))
        }
        if not len(self.joins_s):
            return replace(recording, annotations=tiers or None)
        return replace(
            recording,
            audio=recording.audio and _rechecked(self.sound(recording.audio)),
            motion=recording.motion and self._motion(recording.motion),
            annotations={name: self._tier(tier) for name, tier in tiers.items()} or None,
        )

    def _spliced_s(self, time_s: float) -> float:
        return round(float(self.spliced_s(np.asarray(time_s))), 9)

    def _tier(self, tier: Tier) -> Tier:
        return tuple(
            Interval(self._spliced_s(start_s), self._spliced_s(end_s), text)
            for start_s, end_s, text in tier
            if not ((self._gaps_s[:, 0] <= start_s) & (end_s <= self._gaps_s[:, 1])).any()
        )

    def sound(self, audio: Audio) -> Audio:
        """The kept stretches of a sound that is on the recording's clock."""
        length = len(audio.samples)
        edges = [0, *(min(round(time_s * audio.rate_hz), length) for time_s in self._gaps_s.flat), length]
        stretches = zip(edges[::2], edges[1::2], strict=True)
        if isinstance(audio.samples, np.ndarray):
            return replace(audio, samples=np.concatenate([audio.samples[a:b] for a, b in stretches]))
        spool = Spool(audio.samples.dtype)  # what is too long for memory stays out of it
        for first, last in stretches:
            for start in range(first, last, BLOCK_SAMPLES):
                spool.append(audio.samples[start : min(start + BLOCK_SAMPLES, last)])
        return replace(audio, samples=spool.samples())

    def _motion(self, motion: Motion) -> Motion:
        """The samples on both sides of a join become a gap, or the step between them would be a speed."""
        start_s, end_s = self._spliced_s(motion.start_s), self._spliced_s(motion.start_s + motion.seconds)
        times_s = start_s + np.arange(round((end_s - start_s) * motion.rate_hz)) / motion.rate_hz
        places = np.rint((self.original_s(times_s) - motion.start_s) * motion.rate_hz).astype(np.int64)
        joins = np.flatnonzero(np.diff(places) > 1)
        tracks = {
            name: track.take(places, axis=0, mode="clip") for name, track in motion.positions_mm.items()
        }
        for track in tracks.values():
            track[joins] = track[joins + 1] = np.nan
        return replace(motion, positions_mm=tracks, start_s=start_s, orientations={})


class Analysis:
    """A recording, the settings to analyse it with, and the contours computed from it so far.

    `recording` is what remains without the excluded spans, so they are neither speech, pause nor background
    to any measure. A time that leaves the analysis goes through `splice`, back to the recording's own clock.
    What `found` leaves out is gone too: `takes.patient_analysis` gives an analysis with that.
    """

    def __init__(
        self, recording: Recording, settings: FeatureSettings = _DEFAULT_SETTINGS, found: Findings = _NOTHING
    ) -> None:
        self.found = found
        self.splice = Splice(recording, found.left_out)
        self.recording = self.splice.kept()
        self.settings = settings
        self._results: dict[Callable[..., Any], Any] = {}

    @classmethod
    @for_python
    def of_signal(
        cls, signal: ArrayLike, rate_hz: float, label: Label | None = None, *, channel: int | None = None
    ) -> "Analysis":
        """Analyse an array, with the same checks as a file that holds these samples. Nothing is left out.

        Parameters
        ----------
        signal
            One channel or several. Floating-point samples span -1 to 1, and integers the range of their type.
        rate_hz
            The sample rate.
        label
            Its task and kind, which decide what the clinical measures are.
        channel
            The channel to use, from 1. By default the one with the speech.

        Examples
        --------
        >>> analysis = Analysis.of_signal(samples, 44100)
        """
        channels = list(np.ascontiguousarray(as_frames(signal, rate_hz, "array").T))
        audio, _ = speech_channel(channels, round(rate_hz), channel, "array")
        return cls(Recording(label or Label("", ""), audio))

    @property
    def signal(self) -> F32:
        """The sound at 16 kHz, less any mains hum. Empty where the recording has none."""
        return self._cleaned[0]

    @property
    def hum(self) -> "Hum | None":
        """The mains hum that was subtracted."""
        return self._cleaned[1]

    @cached_property
    def _cleaned(self) -> Cleaned:
        return self._clean(lambda: _less_hum(self.splice.whole.audio))

    def _clean(self, whole: Callable[[], Cleaned]) -> Cleaned:
        """A join breaks the hum's phase, so hum is subtracted from the whole recording first."""
        audio, joins_s = self.recording.audio, self.splice.joins_s
        if audio and ((joins_s > 0) & (joins_s < audio.seconds)).any():
            signal, hum = whole()
            if hum:
                return self.splice.sound(Audio(signal, ANALYSIS_RATE_HZ)).samples[:], hum
            del signal
        return _less_hum(audio)

    def leaving_out(self, found: Findings) -> "Analysis":
        """The same recording without what `found` leaves out, and without a second search for its hum."""
        rest = Analysis(self.splice.whole, self.settings, found)
        if not len(self.splice.joins_s):
            rest._cleaned = rest._clean(lambda: self._cleaned)
        return rest

    def shared(self, compute: Callable[["Analysis"], Result]) -> Result:
        """`compute(self)`, run at most once."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        return cast(Result, self._results[compute])

    def cut(self, span: Interval, *, rms: float | None = None) -> "Analysis":
        """The same sound, movement and tiers between two times, as a recording that starts at 0.

        With `rms`, the sound is brought to that level.
        """
        audio, motion = self.recording.audio, self.recording.motion
        if audio:
            first, last = (max(0, round(time_s * ANALYSIS_RATE_HZ)) for time_s in (span.start_s, span.end_s))
            sound = self.signal[first:last]
            if rms and len(sound) and (own_rms := sound.std(dtype=np.float64)) > 0:
                sound = sound * np.float32(rms / own_rms)
            audio = Audio(sound, ANALYSIS_RATE_HZ, audio.info)
        if motion:
            kept = indices_between(span.start_s, span.end_s, 1 / motion.rate_hz, first_s=motion.start_s)
            motion = replace(
                motion,
                positions_mm={name: track[kept] for name, track in motion.positions_mm.items()},
                start_s=motion.start_s + kept.start / motion.rate_hz - span.start_s,
            )
        tiers = within(self.recording.annotations or {}, span) or None
        label = replace(self.recording.label, text=None)
        part = Analysis(Recording(label, audio, motion, tiers, origins=self.recording.origins), self.settings)
        if audio:
            part._cleaned = to_analysis_rate(audio), self.hum  # hum is subtracted once
        return part


def _less_hum(audio: Audio | None) -> Cleaned:
    from speechmotor.features.channel import find_hum, without_hum  # which imports this module

    signal = to_analysis_rate(audio) if audio else np.zeros(0, np.float32)
    if audio and len(signal) and is_silent(audio, extent_of(audio)):
        return np.zeros_like(signal), None  # resampling turns a constant into a faint tone
    hum = find_hum(signal)
    return without_hum(signal, hum), hum
