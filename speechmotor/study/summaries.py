"""One session's values from its recordings' measures, whether it is stored or only a folder of files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from speechmotor.features.measures.avqi import AVQI_TASK, session_avqi
from speechmotor.features.measures.session import VOWEL_SPACE_TASK, session_measures
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.levels import level_keys
from speechmotor.schemas.names import NEVER_AVERAGED, one_name_each, own_task, task_key
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.evaluation import Prediction
from speechmotor.schemas.results.measures import Assessment, Measure
from speechmotor.schemas.results.pooling import session_values, session_verdict
from speechmotor.schemas.results.sessions import Problem, RecordingSummary, SessionSummary, Summary
from speechmotor.study.problems import intrusions, problems_of


def summary_of(
    recordings: Sequence[tuple[Entry, Assessment | str]],
    spellings: Mapping[str, str],
    *,
    across_runs: Sequence[tuple[str, Measure]] = (),
    prediction: Prediction | None = None,
) -> SessionSummary:
    """From each recording with its assessment, or the reason why it has none."""
    takes = tuple(_take(entry, found, spellings) for entry, found in recordings)
    combined = (*_of_several(recordings), *across_runs)
    labels = [entry.label for entry, _ in recordings]
    return SessionSummary(
        *(labels[0].visit if labels else ("", "")),
        min(filter(None, (label.date for label in labels)), default=None),
        None,
        takes,
        combined,
        tuple(_summaries(takes, combined, prediction)),
        {},
        prediction,
    )


def spellings_of(entries: Sequence[Entry]) -> dict[str, str]:
    """One name for each task, and for each device the spelling that comes first."""
    devices = [entry.label.device for entry in entries if entry.label.device]
    keys = level_keys("device", devices)
    first = {key: name for name, key in reversed(keys.items())}
    return {name: first[key] for name, key in keys.items()} | one_name_each([e.label for e in entries])


def _take(entry: Entry, assessment: Assessment | str, spellings: Mapping[str, str]) -> RecordingSummary:
    label, audio, motion = entry.label, entry.audio, entry.motion
    source = motion.info.source if motion else audio.info.source if audio else None
    part = f", from {audio.info.span_s[0]:.1f} s" if audio and audio.info.span_s else ""  # as its times count
    if isinstance(assessment, str):
        problems, assessment = (
            [Problem("unmeasured", Note("verbatim", text=assessment))],
            Assessment((), None),
        )
    else:
        problems = list(problems_of(entry, assessment.quality))
    return RecordingSummary(
        spellings[label.task],
        label.key.run,
        label.kind,
        entry.seconds,
        file=source.name + part if source else None,
        device=spellings[label.device] if label.device else None,
        codec=(audio.info.codec if audio.info.lossy else "lossless") if audio else None,
        lowpass_hz=motion.info.lowpass_hz if motion else None,
        quality=assessment.quality,
        checks=motion.info.checks if motion else {},
        measures=assessment.measures,
        problems=tuple(problems),
        heard=assessment.heard,
        movement=entry.movement,
        intrusions=intrusions(spellings[label.task], assessment),
    )


def _of_several(recordings: Sequence[tuple[Entry, Assessment | str]]) -> list[tuple[str, Measure]]:
    """The tasks that lie in another task's recording, and the measures that need several recordings."""
    takes = [(entry.label.task, found) for entry, found in recordings if isinstance(found, Assessment)]
    parts = [part for task, found in takes for part in [*found.by_task(task)][1:]]
    return [
        *((task, measure) for task, found in parts for measure in found.measures),
        *((VOWEL_SPACE_TASK, measure) for measure in session_measures(takes)),
        *((AVQI_TASK, measure) for measure in session_avqi(takes)),
    ]


def _summaries(
    takes: Sequence[RecordingSummary], combined: Sequence[tuple[str, Measure]], prediction: Prediction | None
) -> Iterator[Summary]:
    recordings: dict[str, list[Sequence[Measure]]] = defaultdict(list)
    for take in takes:
        recordings[take.task].append(take.measures)
    # An index across runs is no peer of one within a recording: it only stands in for a missing one.
    pooled = {task: session_values(own) for task, own in recordings.items()}
    for task, measure in combined:
        if measure.measure not in pooled.get(task, ()):
            recordings[task].append([measure])
    pooled |= {task: session_values(recordings[task]) for task, _ in combined}
    alike: dict[tuple[str, str], list[Measure]] = defaultdict(list)
    for task, own in recordings.items():
        for measure in chain.from_iterable(own):
            alike[task, measure.measure].append(measure)
    percentiles = prediction.measures if prediction else ()
    references = {
        (key(one.task), one.measure): (one.cohort_low, one.cohort_high)
        for key in (own_task, task_key)
        for one in percentiles
    }
    pools = {take.task: take.kind for take in takes if take.kind and take.kind not in NEVER_AVERAGED}
    for (task, name), measures in alike.items():
        values = [measure.value for measure in measures if measure.value is not None]
        # A model knows a task by its name or, where it pools them, by its kind.
        known_as = (task_key(task), own_task(task), pools.get(task, "")) if references else ()
        yield Summary(
            task,
            name,
            measures[0].unit,
            pooled[task].get(name),
            (min(values), max(values)) if len(values) > 1 else None,
            *session_verdict(measures, pooled[task].get(name)),
            next((references[key, name] for key in known_as if (key, name) in references), None),
            percentiles[0].among if percentiles else "cohort",
        )
