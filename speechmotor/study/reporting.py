"""Gathering what each report shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from speechmotor import __version__
from speechmotor.features.sets import FEATURE_SETS
from speechmotor.report.html.pages import write_cohort, write_evaluations, write_experiment, write_subject
from speechmotor.schemas.catalog import Catalog, Entry
from speechmotor.schemas.change import ChangeOverTime, predicted
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.models import Card
from speechmotor.schemas.pictures import Picture
from speechmotor.schemas.reports import CohortReport, Imprint, Spread, SubjectReport
from speechmotor.schemas.results import Evaluation, Experiment
from speechmotor.schemas.scales import unit_of
from speechmotor.schemas.scores import covariate_of
from speechmotor.schemas.survey import Summary, Visit
from speechmotor.store.folder import Store
from speechmotor.store.model import load_model
from speechmotor.study.following import follow, with_retests
from speechmotor.study.predicting import Predictor
from speechmotor.study.problems import findings, sessions_by_task
from speechmotor.study.sharing import Codes, shared_columns
from speechmotor.study.survey import definitions_for, survey
from speechmotor.study.workers import Workers

_MOST_SESSIONS = 4  # that get a section of their own in a person's report: the latest
_MOST_PICTURES = 12
_LIBRARIES = ("numpy", "scipy", "numba", "soxr", "scikit-learn", "matplotlib")


@dataclass(frozen=True)
class Options:
    model: Path | None
    retest_days: int
    task: str | None
    run: str | None
    audio: bool
    share: bool
    keep: Sequence[str]

    def __post_init__(self) -> None:
        if self.audio and self.share:
            raise UsageError("--share leaves the sound out, as a voice identifies its owner. Drop --audio.")


@dataclass(frozen=True)
class _Results:
    visits: list[Visit]
    change: ChangeOverTime
    card: Card | None


def report_cohort(
    store: Store, workers: Workers, catalogs: Sequence[Catalog], out: Path, options: Options
) -> None:
    if options.audio or options.task or options.run:
        raise UsageError("--audio, --task and --run belong to one person's report. Add --subject.")
    results = _results(store, workers, catalogs, None, options)
    if options.share:
        results = _coded(results, Codes(store), options.keep)
    visits = results.visits
    columns = Counter(name for visit in visits for name in visit.scores)
    ranked = sorted(columns, key=lambda name: (not unit_of(name), bool(covariate_of(name)), -columns[name]))
    report = CohortReport(
        tuple(visits),
        sessions_by_task(visits),
        {name: unit_of(name) for name in ranked},
        findings(visits),
        tuple(_spreads(visits)),
        results.change,
        definitions_for(visits),
        results.card,
    )
    write_cohort(out, report, _imprint(share=options.share))


def report_subject(
    store: Store, workers: Workers, asked: Sequence[Catalog], out: Path, options: Options
) -> None:
    """`asked` are sessions of one person. Several are followed over time."""
    from speechmotor.study.pictures import Wanted, session_pictures

    subject = asked[0].subject
    entries = _chosen(asked, options.task, options.run)
    catalogs = with_retests(store.catalogs(), subject, options.retest_days) if len(asked) > 1 else asked
    results = _results(store, workers, catalogs, subject, options)
    own = [visit for visit in results.visits if visit.subject == subject]
    if options.task:
        own = [_of_task(visit, options.task.casefold()) for visit in own]
        trends = (one for one in results.change.trends if one.task in ("", options.task.casefold()))
        results = replace(results, change=replace(results.change, trends=tuple(trends)))
    places = [place for place, visit in enumerate(own) if entries[visit.session]][-_MOST_SESSIONS:]
    drawn = [_varied(entries[own[place].session])[: _MOST_PICTURES // len(places)] for place in places]
    draw = partial(session_pictures, store, Wanted(spectrogram=not options.share, samples=options.audio))
    costs_s = [0.02 * len(session) for session in drawn]
    pictures: list[Picture] = [one for some in workers.map(draw, drawn, costs_s, "Drawing") for one in some]
    results = replace(results, visits=own)
    if options.share:
        codes = Codes(store)
        results = _coded(results, codes, options.keep)
        pictures = [codes.picture(one) for one in pictures]
    else:
        pictures = [replace(one, key=one.key._replace(task=one.key.task.casefold())) for one in pictures]
    report = SubjectReport(
        tuple(results.visits),
        results.change if len(asked) > 1 else None,
        tuple(results.visits[place] for place in reversed(places)),
        tuple(pictures),
        definitions_for(results.visits),
        results.card,
    )
    write_subject(out, report, _imprint(share=options.share))


def report_evaluation(
    store: Store, result: Evaluation | Sequence[Evaluation] | Experiment, out: Path, *, share: bool
) -> None:
    codes, imprint = Codes(store) if share else None, _imprint(share=share)
    if isinstance(result, Experiment):
        write_experiment(out, codes.experiment(result) if codes else result, imprint)
    else:
        results = [result] if isinstance(result, Evaluation) else result
        write_evaluations(out, [codes.evaluation(one) if codes else one for one in results], imprint)


def _results(
    store: Store, workers: Workers, catalogs: Sequence[Catalog], subject: str | None, options: Options
) -> _Results:
    model = options.model
    visits = survey(store, workers, catalogs, Predictor(model, workers) if model else None)
    change = follow(visits, options.retest_days, subject=subject)
    return _Results(visits, change, load_model(model).model.card if model else None)


def _coded(results: _Results, codes: Codes, keep: Sequence[str]) -> _Results:
    columns, card = shared_columns(results.visits, keep), results.card
    followed = columns | {predicted(card.target)} if card else columns
    return _Results(
        codes.visits(results.visits, columns),
        codes.change(results.change, followed),
        card and codes.card(card),
    )


def _chosen(catalogs: Sequence[Catalog], task: str | None, run: str | None) -> dict[str, list[Entry]]:
    """By session, the recordings that may be drawn."""
    chosen = {
        catalog.session: [
            entry
            for entry in catalog.recordings
            if run in (None, entry.label.key.run)
            and (not task or task.casefold() == entry.label.task.casefold())
        ]
        for catalog in catalogs
    }
    if not any(chosen.values()):
        asked = " and ".join(f"{what} `{name}`" for what, name in (("task", task), ("run", run)) if name)
        raise InputError(f"No recording has {asked}. `speechmotor list --subject S` shows those there are.")
    return chosen


def _of_task(visit: Visit, task: str) -> Visit:
    return replace(
        visit,
        takes=tuple(take for take in visit.takes if take.task == task),
        summaries=tuple(summary for summary in visit.summaries if summary.task == task),
    )


def _varied(entries: Sequence[Entry]) -> list[Entry]:
    """The first run of every task before the second of any."""
    seen: Counter[str] = Counter()

    def turn(entry: Entry) -> int:
        seen[entry.label.task] += 1
        return seen[entry.label.task]

    return sorted(entries, key=turn)


def _spreads(visits: Sequence[Visit]) -> Iterator[Spread]:
    alike: dict[tuple[str, str, str], list[Summary]] = defaultdict(list)
    for visit in visits:
        for summary in visit.summaries:
            alike[summary.task, summary.measure, summary.unit].append(summary)
    for name, summaries in alike.items():
        values = [summary.value for summary in summaries if summary.value is not None]
        doubtful = sum(summary.verdict == "doubtful" for summary in summaries)
        percentiles = tuple(np.percentile(values, [5, 50, 95]).tolist()) if values else None
        yield Spread(*name, len(values), doubtful, len(summaries) - len(values), percentiles)


def _imprint(*, share: bool) -> Imprint:
    versions = {"speechmotor": __version__, "clinical measures": str(FEATURE_SETS["clinical"].version)}
    versions |= {name: version(name) for name in _LIBRARIES}
    return Imprint(versions, None if share else date.today().isoformat())
