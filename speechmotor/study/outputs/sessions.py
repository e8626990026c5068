"""From the store to sessions with their measures, scores and predictions."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from speechmotor.features.definitions import definition_of
from speechmotor.features.measures.doubts import in_one_room
from speechmotor.features.measures.own_pitch import at_own_pitch
from speechmotor.schemas.catalog import Catalog, Entry, by_person, in_time_order
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.labels import RecordingKey, SessionKey
from speechmotor.schemas.moments import days_between, earliest
from speechmotor.schemas.names import task_key
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import PitchRange
from speechmotor.schemas.results.evaluation import Prediction
from speechmotor.schemas.results.measures import Assessment, Measure
from speechmotor.schemas.results.sessions import SessionSummary
from speechmotor.store import cache, copies
from speechmotor.store.folder import Store
from speechmotor.study.extraction import ASSESSMENT, Request, as_checked, current, extract
from speechmotor.study.ingesting.copies import counted_once
from speechmotor.study.ingesting.scores import scores_by_session
from speechmotor.study.models.predicting import Predictor
from speechmotor.study.options import feature_settings
from speechmotor.study.pretrained import Listen
from speechmotor.study.selection import EVERY_SESSION, Selection
from speechmotor.study.summaries import spellings_of, summary_of
from speechmotor.study.workers import Workers

_FEWEST_RUNS = 3  # for an index across runs; known here so that sessions with fewer are never opened

logger = logging.getLogger(__name__)


def summarise_sessions(
    store: Store,
    workers: Workers,
    catalogs: Sequence[Catalog],
    *,
    predictor: Predictor | None = None,
    session: str | None = None,
    only: Selection = EVERY_SESSION,
    listen: Listen = False,
    pitch_range: PitchRange | None = None,
) -> list[SessionSummary]:
    """Person by person, in order of time.

    With `session` or `only`, the other catalogs tell just when each person began, and which scores hold.
    """
    wanted = only.sessions([catalog for catalog in catalogs if session in (None, catalog.session)])
    entries = [entry for catalog in wanted for entry in catalog.recordings]
    settings = feature_settings(listen=listen, pitch_range=pitch_range)
    assessed, spellings = assess_sessions(store, workers, entries, settings), spellings_of(entries)
    _tell_joined_tasks({entry.label.task: spellings[entry.label.task] for entry in entries})
    twice = counted_once(entries, copies.within_stored_tasks(store, entries))
    for key in twice:  # still listed, with no values of its own
        if isinstance(copy := assessed[key], Assessment):
            assessed[key] = Assessment((), copy.quality)
    scores = scores_by_session(store, catalogs)
    predictions: dict[SessionKey, Prediction] = {}
    if predictor:
        found = predictor.stored(store, entries).predictions
        predictions = {SessionKey(one.subject, one.session): one for one in found}
    visits = []
    for person in by_person(catalogs).values():
        first = earliest(catalog.when for catalog in person)
        for catalog in in_time_order([c for c in person if session in (None, c.session) and c.visit in only]):
            visit = summary_of(
                [(as_checked(store, entry), assessed[entry.label.key]) for entry in catalog.recordings],
                spellings,
                across_runs=tuple(_across_runs(store, catalog, spellings, twice)),
                prediction=predictions.get(catalog.visit),
            )
            visits.append(
                replace(
                    visit,
                    subject=catalog.subject,
                    session=catalog.session,
                    date=catalog.date,
                    time=catalog.time,
                    day=days_between(first, catalog.when) if first and catalog.when else None,
                    scores={
                        name: cells[catalog.visit] for name, cells in scores.items() if catalog.visit in cells
                    },
                )
            )
    return visits


def _tell_joined_tasks(names: Mapping[str, str]) -> None:
    joined = defaultdict(list)
    for name, task in names.items():
        if task_key(name) != task_key(task):
            joined[task].append(f"`{name}`")
    for task, others in joined.items():
        logger.warning("Taken as the task `%s`: %s.", task, ", ".join(others))


def definitions_for(visits: Sequence[SessionSummary]) -> dict[str, str]:
    """What each of these sessions' measures means."""
    names = dict.fromkeys(summary.measure for visit in visits for summary in visit.summaries)
    return {each.name: each.definition for each in map(definition_of, names)}


def assess_sessions(
    store: Store, workers: Workers, entries: Sequence[Entry], settings: FeatureSettings
) -> dict[RecordingKey, Assessment | str]:
    """Each recording's assessment, or why it has none: one bad TextGrid must not hide a whole study."""
    found = extract(store, workers, entries, Request(settings=settings, assessed=True))
    for done in found:
        if done.refusal:
            logger.warning("Not measured: %s: %s", done.entry.label.key, done.refusal)
    assessed = {done.entry.label.key: done.refusal or done.assessment for done in found}
    visits: dict[object, dict[RecordingKey, Assessment]] = defaultdict(dict)
    for done in found:
        if not done.refusal and done.entry.audio and done.entry.audio.info.span_s:
            visits[done.entry.label.visit, done.entry.sources[0].sha256][done.entry.label.key] = (
                done.assessment
            )
    for parts in visits.values():
        assessed.update(zip(parts, in_one_room([*parts.values()]), strict=True))
    takes = [
        (done.entry.label, own)
        for done in found
        if isinstance(own := assessed[done.entry.label.key], Assessment)
    ]
    return assessed | dict(zip((label.key for label, _ in takes), at_own_pitch(takes), strict=True))


def _across_runs(
    store: Store, catalog: Catalog, spellings: Mapping[str, str], twice: Collection[RecordingKey]
) -> Iterator[tuple[str, Measure]]:
    """The spatiotemporal index of each utterance that has enough runs. `trial` counts a task's utterances."""
    utterances = defaultdict(list)
    for entry in catalog.recordings:
        if entry.motion and entry.label.kind in ("phrase", "reading", None) and entry.label.key not in twice:
            words = " ".join((entry.label.text or "").casefold().split())
            utterances[spellings[entry.label.task], words].append(entry)
    trials: Counter[str] = Counter()
    for (task, words), runs in utterances.items():
        if len(runs) >= _FEWEST_RUNS:
            trials[task] += 1
            for measure in _spatiotemporal(store, runs):
                # `text` may be only a number of words.
                if measure.verdict == "ok" and not any(map(str.isalpha, words)):
                    measure = replace(measure, verdict="doubtful", reason=Note("same_words_assumed"))
                yield task, replace(measure, trial=trials[task])


def _spatiotemporal(store: Store, runs: Sequence[Entry]) -> tuple[Measure, ...]:
    slot = cache.CacheSlot(
        runs[0].label.key,
        "runs",
        cache.digest([Request().slot(entry, ASSESSMENT).key for entry in runs]),
    )
    if not isinstance(found := cache.load(store, slot), Assessment):
        from speechmotor.features.kinematics.repetition import spatiotemporal_measures
        from speechmotor.features.takes import patient_analysis

        with store.open(runs[0].label.visit) as session:
            kept = (patient_analysis(current(session, entry)).recording for entry in runs)
            motions = [recording.motion for recording in kept if recording.motion]
        cache.save(store, slot, found := Assessment(spatiotemporal_measures(motions), None))
    return found.measures
