"""A voice that is period-doubled throughout, shown by the same person's other trials and recordings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import log2
from statistics import median_high
from typing import NamedTuple

from speechmotor.features.measures.doubts import doubted
from speechmotor.features.measures.octave import OF_CYCLES
from speechmotor.schemas.labels import Kind, Label, SessionKey
from speechmotor.schemas.names import asks_for_a_pitch, kind_of
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import WIDEST_PITCH_RANGE_HZ
from speechmotor.schemas.results.measures import Assessment, Measure

UNDER_SEMITONES = 6.0  # from here on, twice the pitch is nearer to the person's own than the pitch is
_HELD_SEMITONES = 3.0  # more for speech under a held vowel, which many people raise
_STRONG_SEMITONES = 4.0  # more if the first harmonic is over the second, as a subharmonic hardly ever is

# Of speech and of a held vowel: the pitch to expect, and the measured one that it comes from.
Usual = dict[bool, tuple[float, float]]
Take = tuple[Label, Assessment]


class _Trial(NamedTuple):
    number: int
    f0_hz: float
    is_held: bool
    is_sure: bool
    is_strong: bool  # its first harmonic


def at_own_pitch(takes: Sequence[Take], usual: Mapping[SessionKey, Usual] | None = None) -> list[Assessment]:
    """The recordings, with each trial in doubt that is about an octave under half of its session's."""
    usual = usual_pitches(takes) if usual is None else usual
    return [
        _judged(label.task, label.kind, whole, usual[label.visit]) if label.visit in usual else whole
        for label, whole in takes
    ]


def usual_pitches(takes: Sequence[Take]) -> dict[SessionKey, Usual]:
    """Of each session that has a pitch without doubt."""
    sessions: dict[SessionKey, list[_Trial]] = defaultdict(list)
    for label, whole in takes:
        sessions[label.visit] += (one for one in _with_parts(label.task, label.kind, whole) if one.is_sure)
    return {visit: _usual_hz(sure) for visit, sure in sessions.items() if sure}


def _usual_hz(sure: Sequence[_Trial]) -> Usual:
    lowered = 2 ** (-_HELD_SEMITONES / 12)
    return {
        True: median_high((one.f0_hz, one.f0_hz) for one in sure),
        False: median_high((one.f0_hz * (lowered if one.is_held else 1), one.f0_hz) for one in sure),
    }


def _judged(task: str, kind: Kind | None, found: Assessment, usual: Usual) -> Assessment:
    _, highest_hz = found.pitch_range_hz or WIDEST_PITCH_RANGE_HZ
    reasons = {}
    for trial in _trials(task, kind, found):
        expected_hz, measured_hz = usual[trial.is_held]
        under = 12 * log2(expected_hz / trial.f0_hz) - _STRONG_SEMITONES * trial.is_strong
        if under > UNDER_SEMITONES and 2 * trial.f0_hz < highest_hz:
            reasons[trial.number] = Note("under_own_pitch", hz=measured_hz)
    measures = (
        doubted(one, reasons[one.trial], withholds=False)
        if one.trial in reasons and one.measure in OF_CYCLES
        else one
        for one in found.measures
    )
    parts = (
        replace(one, assessment=_judged(one.task, one.kind, one.assessment, usual)) for one in found.parts
    )
    return replace(found, measures=tuple(measures), parts=tuple(parts)) if reasons or found.parts else found


def doubt_of_pitch(found: Assessment) -> Note | None:
    """The reason that `at_own_pitch` gave to a trial of this recording."""
    reasons = (one.reason for _, part in found.by_task("") for one in part.measures)
    notes = (note for reason in reasons for note in reason.values.get("notes", [reason]))
    return next((note for note in notes if note.code == "under_own_pitch"), None)


def _with_parts(task: str, kind: Kind | None, found: Assessment) -> Iterator[_Trial]:
    yield from _trials(task, kind, found)
    for part in found.parts:
        yield from _with_parts(part.task, part.kind, part.assessment)


def _trials(task: str, kind: Kind | None, found: Assessment) -> Iterator[_Trial]:
    if asks_for_a_pitch(task):
        return
    is_held = (kind or kind_of(task)) == "vowel"
    strong = {one.trial for one in _named(found, "h1_h2") if (one.value or 0) > 0}
    for one in _named(found, "f0_median"):
        if one.value:
            yield _Trial(one.trial, one.value, is_held, one.verdict == "ok", one.trial in strong)


def _named(found: Assessment, name: str) -> Iterator[Measure]:
    return (one for one in found.measures if one.measure == name)
