"""What is wrong with a study's recordings, or missing from it, in the order in which to fix it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import get_args

from speechmotor.features.definitions import GAPPED_SHARE
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.findings.filming import filming_faults
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import Interval
from speechmotor.schemas.results.measures import Assessment, Quality
from speechmotor.schemas.results.reports import Finding
from speechmotor.schemas.results.sessions import Problem, ProblemKind, SessionSummary
from speechmotor.schemas.scores import covariate_of
from speechmotor.schemas.signals import findings_of

# Any other problem of a recording's sound is one of being unlike its task.
_KIND_BY_CODE: dict[str, ProblemKind] = {
    "maybe_two_voices": "speaker",
    "maybe_two_voices_at": "speaker",
    "noisy": "noise",
    "clipped": "clipping",
    "compressed": "codec",
    "compressed_unknown": "codec",
    "narrowband": "bandwidth",
    "hum": "noise",
    "hidden_clipping": "clipping",
    "reverberation": "room",
    "automatic_gain": "processing",
    "limiter": "processing",
    "spectral_gate": "processing",
    "broken_vowel": "processing",
    "noise_gate": "processing",
    "spectral_holes": "processing",
    "noise_reduction": "processing",
    "browser_processing": "processing",
    "speech_codec": "codec",
    "no_low_band": "bandwidth",
    "telephone_band": "bandwidth",
}
_INTRUSIONS = {
    "tone": Note("intruding_tone"),
    "noise": Note("intruding_noise"),
    "speech": Note("intruding_speech"),
    "demonstration": Note("intruding_demonstration"),
    "second_voice": Note("intruding_voice"),
    **{f"vowel_{vowel}": Note("intruding_vowel", vowel=vowel) for vowel in "aeiou"},
}
_OTHER_SOUND = Note("intruding_other")


def problems_of(entry: Entry, quality: Quality | None) -> Iterator[Problem]:
    if quality and quality.unusable:
        yield Problem("unusable", quality.unusable)
    elif quality:
        yield from (Problem(_KIND_BY_CODE.get(one.code, "mismatch"), one) for one in quality.problems)
    if not (motion := entry.motion):
        return
    if filming := motion.info.filming:
        yield from (Problem("filming", fault.reason) for fault in filming_faults(filming))
        return
    for sensor, check in motion.info.checks.items():
        if check.fault and check.fault.code == "sensor_excluded":  # it has been dealt with
            continue
        for finding, _ in findings_of(check, motion.seconds * motion.rate_hz):
            yield Problem("sensor", Note("of_sensor", sensor=sensor, finding=finding))
        if not check.fault and check.missing_share > GAPPED_SHARE:
            finding = Note("sensor_missing", share=check.missing_share)
            yield Problem("gaps", Note("of_sensor", sensor=sensor, finding=finding))


def intrusions(task: str, assessment: Assessment) -> Note | None:
    """What was detected in a take and left out. That is no problem, but its user should hear of it."""
    labels = (one.label for one in assessment.left_out if one.origin == "detector")
    found = (_INTRUSIONS.get(label, _OTHER_SOUND) for label in labels if label != "outside_task")
    named = list(dict.fromkeys(found))
    return Note("intrusions", task=task, intrusions=named) if named else None


def spans_left_out(assessment: Assessment) -> tuple[Interval, ...]:
    """Each part of a take that counts in no measure, with what it is in plain words."""
    names = _INTRUSIONS | {"outside_task": Note("intruding_outside")}
    return tuple(
        Interval(one.start_s, one.end_s, names.get(one.label, _OTHER_SOUND)) for one in assessment.left_out
    )


def sessions_by_task(visits: Sequence[SessionSummary]) -> dict[str, int]:
    """How many sessions have each task, the commonest first."""
    tasks = Counter(task for visit in visits for task in dict.fromkeys(take.task for take in visit.takes))
    return dict(tasks.most_common())


def findings(visits: Sequence[SessionSummary]) -> dict[ProblemKind, list[Finding]]:
    """A session lacks a task or a score if most of the others have it."""
    found: dict[ProblemKind, list[Finding]] = {kind: [] for kind in get_args(ProblemKind)}
    columns = Counter(name for visit in visits for name in visit.scores if not covariate_of(name))
    usual_tasks, usual_scores = (
        [name for name, count in counts.items() if 2 * count > len(visits)]
        for counts in (sessions_by_task(visits), columns)
    )
    for visit in visits:
        for take in visit.takes:
            for kind, text in take.problems:
                found[kind].append(Finding(*visit.key, f"{take.task}, run {take.run}", text))
        tasks = {take.task for take in visit.takes}
        if lacking := [task for task in usual_tasks if task not in tasks]:
            found["task"].append(Finding(*visit.key, None, Note("lacks_tasks", tasks=lacking)))
        if lacking := [name for name in usual_scores if name not in visit.scores]:
            found["score"].append(Finding(*visit.key, None, Note("lacks_scores", columns=lacking)))
        elif columns and not columns.keys() & visit.scores.keys():
            found["score"].append(Finding(*visit.key, None, Note("lacks_any_score")))
    for subject, group in groupby(visits, lambda visit: visit.subject):
        person = list(group)
        found["device"] += [
            Finding(*now.key, None, Note("other_equipment", before=before.equipment, after=now.equipment))
            for before, now in pairwise(person)
            if before.equipment and now.equipment and before.equipment != now.equipment
        ]
        if len(person) > 1 and (undated := sum(visit.day is None for visit in person)):
            found["date"].append(
                Finding(subject, None, None, Note("lacks_dates", count=undated, total=len(person)))
            )
    return {kind: cases for kind, cases in found.items() if cases}
