"""The measures of each labelled interval of a tier: of its sound, its movement and its gesture."""

from dataclasses import replace

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.segments import segments
from speechmotor.features.kinematics.sensors import samples_of
from speechmotor.features.kinematics.trials import found_repetitions
from speechmotor.features.measures.doubts import fault_of
from speechmotor.features.measures.intervals.columns import Column, Spans
from speechmotor.features.measures.intervals.movement import movement_columns
from speechmotor.features.measures.intervals.sound import sound_columns
from speechmotor.features.takes import patient_analysis
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import Recording, Tier, role_of
from speechmotor.schemas.signals import Motion

REPETITIONS = "repetition"
_NOT_THE_PATIENT = ("tone", "noise", "speech", "demonstration", "second_voice", "other")
# These say nothing against a labelled interval.
_DOUBTS_OF_THE_TASK = ("mostly_speech", "other_vowel", "mixed_vowels", "touching_talk", "maybe_words")


def tier_named(recording: Recording, wanted: str) -> tuple[str, Tier] | None:
    """The tier's own name and its intervals. Trials, phrases, syllables and repetitions need no marking."""
    tiers, plain = recording.annotations or {}, wanted.strip().casefold()
    alike = [name for name in tiers if name.strip().casefold().removesuffix("s") == plain.removesuffix("s")]
    name = min(alike, key=lambda name: name.strip().casefold() != plain, default=None)
    role = role_of(plain)
    if name is not None and not (role and recording.audio and recording.origins.get(name) == "detector"):
        return name, tiers[name]
    if role and recording.audio:
        return role, segments(patient_analysis(recording))[role]
    if plain.removesuffix("s") == REPETITIONS and recording.motion:
        analysis = patient_analysis(recording)
        return REPETITIONS, analysis.splice.original(found_repetitions(analysis))
    return None


def interval_analysis(recording: Recording) -> Analysis:
    """Without what is not the patient's sound. Their other vowels and tasks stay: labels may mean them."""
    if not recording.audio:
        return Analysis(recording)
    analysis = patient_analysis(recording)
    found = analysis.found
    foreign = tuple(span for span in found.left_out if span.label in _NOT_THE_PATIENT)
    if foreign == found.left_out:
        return analysis
    return Analysis(recording, found=found._replace(left_out=foreign))


def tracked(recording: Recording, analysis: Analysis) -> Motion | None:
    """The movement on the recording's own clock, with a gap for each excluded span."""
    if not (motion := recording.motion) or not analysis.splice.excluded:
        return motion
    tracks = {name: track.copy() for name, track in motion.positions_mm.items()}
    for span in analysis.splice.excluded:
        for track in tracks.values():
            track[samples_of(motion, span)] = np.nan
    return replace(motion, positions_mm=tracks)


def interval_measures(analysis: Analysis, motion: Motion | None, intervals: Tier) -> dict[str, Column]:
    """`intervals` and `motion` are on the recording's own clock."""
    spans = Spans.of(intervals)
    columns: dict[str, Column] = {}
    if analysis.recording.audio:
        columns |= _patients_sound(analysis, spans)
    if motion:
        columns |= movement_columns(motion, spans)
    excluded = spans.meeting(analysis.splice.excluded)
    for column in columns.values():
        column.overrule(excluded, Note("interval_excluded"))
    return columns


def _patients_sound(analysis: Analysis, spans: Spans) -> dict[str, Column]:
    """An interval is measured without what is left out, and not at all if that is most of it."""
    found, kept = analysis.found, Spans(*map(analysis.splice.spliced_s, spans))
    is_foreign = spans.meeting(tuple(span.interval for span in found.left_out))
    is_foreign &= kept.end_s - kept.start_s <= (spans.end_s - spans.start_s) / 2
    fault = None if found.doubt in _DOUBTS_OF_THE_TASK else fault_of(found)
    columns = sound_columns(analysis, kept)
    for column in columns.values():
        if fault and found.suspect and not fault.withholds:
            column.flag(spans.meeting(found.suspect), fault[0])
        else:
            column.flag_all(fault)
        column.overrule(is_foreign, Note("interval_left_out"))
    return columns
