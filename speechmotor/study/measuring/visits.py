"""Loose files as visits: which of them belong together, their pooled values, and the page on one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from speechmotor.dsp.soundprint import Soundprint
from speechmotor.features.measures.meanings import MEANINGS, SUBSYSTEMS
from speechmotor.features.measures.published import lines_for
from speechmotor.ingest.naming.sessions import by_session, told_apart, unasked_merges
from speechmotor.schemas.catalog import Entry, duplicates
from speechmotor.schemas.labels import NamedFile
from speechmotor.schemas.names import is_whole_visit, kind_of, meaning_of, next_free_run
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.measures import Assessment
from speechmotor.schemas.results.sessions import SessionSummary
from speechmotor.schemas.results.visit import Shown, VisitReport
from speechmotor.store.copies import within_loose_tasks
from speechmotor.store.merging import about
from speechmotor.study.problems import spans_left_out
from speechmotor.study.questions.reference import Comparison
from speechmotor.study.summaries import spellings_of, summary_of


def as_sessions(files: Sequence[NamedFile], *, subject_stated: bool) -> tuple[list[NamedFile], list[str]]:
    """Files share a session only where their naming says so. Each gets a run, or a reason to be refused."""
    apart = told_apart(files, subject_stated=subject_stated)
    merges = {file: why for own in by_session(apart).values() for file, why in unasked_merges(own).items()}
    kept = [file for file in apart if file not in merges]
    return [*_numbered(kept)], [about(file.path, reason) for file, reason in merges.items()]


def _numbered(files: Sequence[NamedFile]) -> Iterator[NamedFile]:
    for own in by_session(files).values():
        labels = [file.label for file in own]
        for file in own:
            labels.append(file.label if file.label.run else next_free_run(file.label, labels))
            yield replace(file, label=labels[-1])


def visit_reports(
    recordings: Sequence[tuple[Entry, Assessment]], sounds: Mapping[str, Soundprint], comparison: Comparison
) -> Iterator[VisitReport]:
    entries = [entry for entry, _ in recordings]
    twice = duplicates(entries, within_loose_tasks(entries, sounds))
    copies, left_out = defaultdict(list), defaultdict(list)
    for entry, assessment in recordings:
        if first := twice.get(entry.label.key):
            copies[entry.label.visit].append(Note("counted_once", copy=_file(entry), original=_file(first)))
        elif spans := spans_left_out(assessment):
            left_out[entry.label.visit].append((_file(entry), spans))
    recordings = list(_task_by_task([one for one in recordings if one[0].label.key not in twice]))
    spellings, sessions = spellings_of([entry for entry, _ in recordings]), defaultdict(list)
    for entry, assessment in recordings:
        sessions[entry.label.visit].append((entry, assessment))
    for key, own in sessions.items():
        visit = comparison.applied(summary_of(own, spellings))
        shown = list(_shown(visit, comparison.age))
        yield VisitReport(
            visit,
            comparison.age,
            comparison.sex,
            {name: [one for one in shown if one.meaning.subsystem == name] for name in SUBSYSTEMS},
            comparison.reference.controls if comparison.reference else None,
            tuple(left_out[key]),
            tuple(copies[key]),
        )


def _file(entry: Entry) -> str:
    return next((source.name for source in entry.sources), entry.label.task)


def _task_by_task(recordings: Sequence[tuple[Entry, Assessment]]) -> Iterator[tuple[Entry, Assessment]]:
    """Each part of a whole visit counts as a recording of its own."""
    labels = [entry.label for entry, _ in recordings]
    for entry, assessment in recordings:
        if not (is_whole_visit(entry.label) and entry.audio):
            yield entry, assessment
            continue
        for part in assessment.parts:
            label = replace(entry.label, task=part.task, kind=part.kind)
            labels.append(next_free_run(label, labels))
            audio = replace(entry.audio, seconds=part.end_s - part.start_s)
            yield replace(entry, label=labels[-1], audio=audio), part.assessment


def _shown(visit: SessionSummary, age: float | None) -> Iterator[Shown]:
    kinds = {take.task: take.kind for take in visit.takes}
    # Beside an /a/, other vowels only repeat its rows. They count in the vowel space.
    vowels = {one.task: meaning_of(one.task).vowel for one in visit.summaries if one.measure == "f1"}
    has_a = any(one.value is not None and vowels.get(one.task, "") in ("a", None) for one in visit.summaries)
    summaries = [one for one in visit.summaries if not has_a or vowels.get(one.task) in ("a", None)]
    for meaning in MEANINGS.values():
        for one in (one for one in summaries if one.measure == meaning.measure):
            kind = kinds.get(one.task) or kind_of(one.task)
            if not meaning.kinds or kind in meaning.kinds:
                lines = (line for line in lines_for(one.task, kind, age) if line.measure == one.measure)
                yield Shown(meaning, one, next(lines, None) if one.value is not None else None)
