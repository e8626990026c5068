"""The measures of one take that holds a whole visit."""

from dataclasses import replace

from speechmotor.features.measures import assess
from speechmotor.features.measures.doubts import in_one_room
from speechmotor.features.takes import patient_analysis
from speechmotor.features.takes.parts import Tasks
from speechmotor.features.takes.sounds import in_order
from speechmotor.schemas.annotations import signed
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.findings.takes import LEFT_OUT, corrections
from speechmotor.schemas.recording import Annotations, Recording, is_exclusion
from speechmotor.schemas.results.measures import AssessedPart, Assessment

_TASKS = "task"


def assess_visit(found: Tasks, settings: FeatureSettings) -> Assessment:
    """Each task is a part. Every time is on the clock of the whole take."""
    settings = replace(settings, tier=None)  # it marked the tasks
    alone = [assess(patient_analysis(task.recording, settings)) for task in found.tasks]
    parts = []
    for ((start_s, end_s, task), recording), own in zip(found.tasks, in_one_room(alone), strict=True):
        own = replace(own, quality=own.quality and replace(own.quality, seconds=end_s - start_s))
        parts.append(AssessedPart(task, start_s, end_s, own, recording.label.kind))
    inside = (span for part in parts for span in part.assessment.left_out if span.label != "outside_task")
    return Assessment((), None, in_order([*found.left_out, *inside]), parts=tuple(parts))


def visit_tiers(recording: Recording, found: Tasks, assessment: Assessment) -> Annotations:
    """The tasks and what was left out, to correct in Praat."""
    tiers = {name: tier for name, tier in (recording.annotations or {}).items() if is_exclusion(name)}
    tiers[_TASKS] = tuple(task.span for task in found.tasks)
    detected = [] if found.is_labelled else [_TASKS]
    if stated := corrections(recording):
        tiers |= stated
    elif left_out := assessment.left_out:
        tiers[LEFT_OUT] = tuple(span.interval for span in left_out)
        detected += [LEFT_OUT] if all(span.origin == "detector" for span in left_out) else []
    return signed(tiers, detected, recording.seconds)
