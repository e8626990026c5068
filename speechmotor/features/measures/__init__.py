"""Every clinical measure of a recording, trial by trial, each with its verdict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.definitions import DEFINITIONS, VOICED_SHARE
from speechmotor.features.detection.activity import activity
from speechmotor.features.detection.levels import frames_of, levels
from speechmotor.features.detection.segments import Trial, spoken_part, trials
from speechmotor.features.detection.tiers import annotated, kind
from speechmotor.features.kinematics.trials import movement_measures
from speechmotor.features.measures.avqi import voice_sample
from speechmotor.features.measures.doubts import with_findings
from speechmotor.features.measures.octave import with_speech_octave, with_vowel_octave
from speechmotor.features.measures.quality import echoed_tremor, faults, flaw_faults, mismatch, quality
from speechmotor.features.measures.resonances import doubted_formants
from speechmotor.features.measures.speech import connected_measures, ddk_measures
from speechmotor.features.pitch import stated_range_hz
from speechmotor.features.takes import other_vowels
from speechmotor.features.verdicts import Conditions, Fault, Flagged, Values, judged, withheld
from speechmotor.features.vowel import vowel_measures
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import Interval
from speechmotor.schemas.results.measures import AssessedPart, Assessment, Measure

_MARGIN_S = 0.1  # of recording around a vowel, to show that it was not cut
_LONG_PHRASE_S = 6.0  # most people breathe sooner


def assess(analysis: Analysis) -> Assessment:
    """Every measure of the task's kind is there for every trial, withheld where it has no value."""
    own = analysis.shared(own_assessment)
    return replace(own, voice_sample=voice_sample(analysis), parts=tuple(_other_vowels(analysis)))


def own_assessment(analysis: Analysis) -> Assessment:
    """Without what no feature needs: the take's other vowels, and its part of the session's AVQI."""
    recording = analysis.recording
    measures: list[Measure] = []
    for number, trial in enumerate(analysis.shared(trials), 1):
        measures += trial_measures(analysis, number, trial)
    sound = analysis.shared(quality) if recording.audio else None
    own = Assessment(tuple(measures), sound, pitch_range_hz=stated_range_hz(analysis))
    if analysis.settings.listens:
        from speechmotor.features.measures.listened import with_listening

        own = with_listening(own, analysis)
    return with_findings(own, analysis.found)


def _other_vowels(analysis: Analysis) -> Iterator[AssessedPart]:
    for other in other_vowels(analysis):
        task = other.recording.label.task
        spans = [span for span in analysis.found.left_out if span.label == task]
        yield AssessedPart(task, spans[0].start_s, spans[-1].end_s, assess(other))


def trial_measures(analysis: Analysis, number: int, trial: Trial) -> list[Measure]:
    audio, motion = analysis.recording.audio, analysis.recording.motion
    of_sound = _of_sound(analysis, number, trial) if audio else []
    return [*of_sound, *(movement_measures(analysis, motion, number, trial) if motion else ())]


def _of_sound(analysis: Analysis, number: int, trial: Trial) -> list[Measure]:
    task_kind = kind(analysis) or "monologue"
    names = [name for name, each in DEFINITIONS.items() if each.source == "audio" and task_kind in each.kinds]
    spoken = spoken_part(analysis, trial.span)
    if spoken is None or spoken.end_s <= spoken.start_s:
        reason = analysis.shared(quality).unusable or Note("no_speech")
        return [judged(number, name, withheld(reason)) for name in names]
    unmet, sound_s = faults(analysis), spoken.end_s - spoken.start_s
    values: Values
    if task_kind == "vowel":
        of_vowel = vowel_measures(analysis, spoken)
        values = with_vowel_octave(analysis, spoken, {**of_vowel, **echoed_tremor(analysis, of_vowel)})
        values |= doubted_formants(analysis, spoken)
        values["phonation_time"] = _phonation_time(analysis, spoken)
        voiced = analysis.shared(levels).voiced[frames_of(spoken)]
        if voiced.sum() < VOICED_SHARE * len(voiced):
            unmet["voiced"] = Fault(Note("partly_voiced", share=voiced.mean()))
    elif task_kind == "ddk":
        values = ddk_measures(analysis, trial)
    else:
        values = with_speech_octave(analysis, spoken, connected_measures(analysis, trial))
        sound_s = sum(phrase.end_s - phrase.start_s for phrase in trial.phrases)
        longest_s = max(phrase.end_s - phrase.start_s for phrase in trial.phrases)
        is_unheard = analysis.shared(activity).snr_db is None and not annotated(analysis, "phrase")
        if is_unheard and longest_s > _LONG_PHRASE_S:
            unmet["audible"] = Fault(Note("pauses_filled", seconds=longest_s))
    conditions = Conditions(unmet, sound_s, mismatch(analysis, trial), analysis.shared(flaw_faults))
    return [judged(number, name, values.get(name, np.nan), conditions) for name in names]


def _phonation_time(analysis: Analysis, vowel: Interval) -> float | Flagged:
    if vowel.start_s < _MARGIN_S or vowel.end_s > analysis.recording.seconds - _MARGIN_S:
        return withheld(Note("vowel_at_edge"))
    seconds = vowel.end_s - vowel.start_s
    found = analysis.shared(activity)
    beyond = Interval(vowel.start_s - 0.25, vowel.start_s), Interval(vowel.end_s, vowel.end_s + 0.25)
    if any(found.speech[frames_of(side)].all() for side in beyond):
        return withheld(Note("vowel_beyond_trial"))
    if found.snr_db is None:
        return Flagged(seconds, Note("no_room_sound"))
    return seconds
