"""One take of a whole visit, as a recording for each of its tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from speechmotor.dsp.soundcheck import clipped_share, extent_of
from speechmotor.features.analysis import Analysis
from speechmotor.features.takes.labelled import corrected, labelled
from speechmotor.features.takes.sounds import in_order, length_s, on_own_clock
from speechmotor.features.takes.visit import Part, split_visit
from speechmotor.features.takes.voice_encoder import VoiceEncoder, voice_encoder_for
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.findings.takes import BESIDE, DOUBTED, LEFT_OUT, Findings, LeftOut, is_left_out
from speechmotor.schemas.names import HEARD_SPEECH
from speechmotor.schemas.recording import Interval, Origin, Recording, within
from speechmotor.schemas.signals import Audio

_DEFAULT_SETTINGS = FeatureSettings()


class Task(NamedTuple):
    """One task of a visit, on the clock of the whole take."""

    span: Interval  # labelled with the task's name
    recording: Recording  # the whole take, with all but this task left out


class Tasks(NamedTuple):
    tasks: tuple[Task, ...]
    left_out: tuple[LeftOut, ...]
    is_labelled: bool  # by the user, and not heard


def tasks_of(
    recording: Recording,
    settings: FeatureSettings = _DEFAULT_SETTINGS,
    *,
    encoder: VoiceEncoder | None = None,
) -> Tasks:
    """The tasks in a take of a whole visit: as a tier labels them, or else by ear.

    Parameters
    ----------
    recording
        The take. Its text goes to its reading, if it has just one.
    settings
        Its `tier` names the tier of tasks. By default that is the one in which most time has a task's name.
    encoder
        As for `patient_analysis`.

    Examples
    --------
    >>> [task.span.text for task in tasks_of(recording).tasks]  # doctest: +SKIP
    ['vowel_a', 'ddk', 'speech']
    """
    stated = corrected(recording)
    analysis = Analysis(recording, settings, Findings(in_order([*labelled(recording), *(stated or ())])))
    visit = split_visit(analysis, encoder=encoder or voice_encoder_for(settings))
    if not visit.parts:
        raise InputError(
            "no vowel, train of syllables or speech was found in it. Check that it plays, or label its "
            "tasks in a TextGrid beside it."
        )
    heard = on_own_clock(analysis, visit.left_out) if stated is None else ()
    left_out = in_order([*analysis.found.left_out, *heard])
    spans = analysis.splice.original(tuple(Interval(*part[:3]) for part in visit.parts))
    tiers = {
        name: tier
        for name, tier in (recording.annotations or {}).items()
        if name != visit.tier and not is_left_out(name) and recording.origins.get(name) != "detector"
    }
    origin: Origin = "user" if visit.tier else "detector"
    own_tier, own_origin = (BESIDE, origin) if stated is None else (LEFT_OUT, "user")
    read = _read_aloud(visit.parts) if recording.label.text else None
    tasks = []
    for part, span in zip(visit.parts, spans, strict=True):
        span = Interval(round(span.start_s, 3), min(round(span.end_s, 3), recording.seconds), span.text)
        label = replace(
            recording.label,
            task=part.task,
            kind="reading" if part is read and part.task == HEARD_SPEECH else part.kind,
            text=recording.label.text if part is read else None,
        )
        own = {own_tier: tuple(_beside(span, left_out, recording.seconds))}
        own |= {DOUBTED: (span._replace(text=part.doubt),)} if part.doubt else {}
        origins = {name: recording.origins.get(name, "user") for name in tiers} | dict.fromkeys(
            own, own_origin
        )
        audio = recording.audio and _with_clipping_of(span, recording.audio)
        tasks.append(Task(span, Recording(label, audio, recording.motion, tiers | own, origins=origins)))
    return Tasks(tuple(tasks), left_out, bool(visit.tier))


def cut_apart(tasks: Sequence[Task]) -> Iterator[Recording]:
    """Each task with what precedes it, such as its instruction. End to end they are the whole take."""
    whole = tasks[0].recording.audio
    assert whole
    edges = [0, *(round(task.span.end_s * whole.rate_hz) for task in tasks[:-1]), len(whole.samples)]
    for (_, recording), (first, last) in zip(tasks, pairwise(edges), strict=True):
        assert recording.audio
        span = Interval(first / whole.rate_hz, last / whole.rate_hz)
        info = replace(recording.audio.info, span_s=span[:2])
        tiers = {
            name: tuple(each for each in tier if each.start_s <= each.end_s)
            for name, tier in within(recording.annotations or {}, span).items()
        }
        for name in tiers.keys() & {BESIDE, LEFT_OUT}:
            # What reaches into a neighbour is cut at the edge, and never left to that neighbour.
            tiers[name] = tuple(_clipped((recording.annotations or {})[name], span))
        yield replace(
            recording, audio=Audio(whole.samples[first:last], whole.rate_hz, info), annotations=tiers
        )


def _clipped(tier: Sequence[Interval], span: Interval) -> Iterator[Interval]:
    for start_s, end_s, text in tier:
        start_s, end_s = max(start_s, span.start_s) - span.start_s, min(end_s, span.end_s) - span.start_s
        if round(end_s - start_s, 3) > 0:
            yield Interval(start_s, end_s, text)


def _read_aloud(parts: Sequence[Part]) -> Part | None:
    spoken = [part for part in parts if part.kind in ("reading", "phrase") or part.task == HEARD_SPEECH]
    spoken = [part for part in spoken if part.kind == "reading"] or spoken
    return spoken[0] if len(spoken) == 1 else None


def _beside(task: Interval, left_out: Sequence[LeftOut], seconds: float) -> Iterator[Interval]:
    """All that is not the task: before it, inside it and after it."""
    if task.start_s > 0:
        yield Interval(0.0, task.start_s, "outside_task")
    for span in left_out:
        inside = Interval(max(span.start_s, task.start_s), min(span.end_s, task.end_s), span.label)
        if length_s(inside) > 0:
            yield inside
    if task.end_s < seconds:
        yield Interval(task.end_s, seconds, "outside_task")


def _with_clipping_of(span: Interval, audio: Audio) -> Audio:
    """A vowel that clips says nothing about the reading after it, and is not excused by its length."""
    if not audio.info.clipped_share:
        return audio
    first, last = (round(time_s * audio.rate_hz) for time_s in span[:2])
    own = Audio(audio.samples[first:last], audio.rate_hz)
    share = clipped_share(own, extent_of(own), lossy=audio.info.lossy)
    return replace(audio, info=replace(audio.info, clipped_share=share))
