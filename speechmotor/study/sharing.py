"""Results fit to leave the lab: codes for names, and no dates, file names, free text or sound.

What a user typed is let through only where it is known to be harmless.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from speechmotor.schemas.change import ChangeOverTime, Point, Trend
from speechmotor.schemas.errors import UsageError
from speechmotor.schemas.features import FeatureTable
from speechmotor.schemas.labels import RecordingKey, SessionKey, natural_order
from speechmotor.schemas.models import Card
from speechmotor.schemas.pictures import Picture
from speechmotor.schemas.results import Condition, Evaluation, Experiment, Importance, Points, Subgroup
from speechmotor.schemas.scales import scale_of
from speechmotor.schemas.scores import column_name, covariate_of
from speechmotor.schemas.survey import Problem, Take, Visit
from speechmotor.store.codes import Aliases
from speechmotor.store.folder import Store
from speechmotor.study.codes import complete_key

# The brackets in which notes list sessions and devices.
_LISTS = re.compile(r"(?:(?<=session)|(?<=sessions)|(?<=device)) \(.*\)", re.DOTALL)
_NAMES_IN_REASON = re.compile(r"(?:(?<=device changed) from |(?<=a date): ).*", re.DOTALL)

logger = logging.getLogger(__name__)


class Codes:
    """A study's key. Opening it gives codes to whatever has none yet, and a code never changes."""

    def __init__(self, store: Store) -> None:
        self._key = complete_key(store) if store.exists else {}

    def visit(self, subject: str, session: str) -> SessionKey:
        own = self._key[subject]
        return SessionKey(own.subject, own.sessions[session])

    def recording(self, key: RecordingKey) -> RecordingKey:
        own = self._key[key.subject]
        return RecordingKey(*self.visit(*key.visit), own.tasks[key.task.casefold()], own.runs[key.run])

    def table(self, table: FeatureTable) -> FeatureTable:
        rows = [row._replace(**self.recording(RecordingKey(*row[:4]))._asdict()) for row in table.rows]
        order = sorted(range(len(rows)), key=lambda place: coded_order(rows[place][:4]))
        return FeatureTable(tuple(rows[place] for place in order), table.columns, table.values[order])

    def visits(self, visits: Sequence[Visit], columns: set[str]) -> list[Visit]:
        """With the score columns named, and no others. A person's sessions keep their order."""
        return sorted((self._visit(visit, columns) for visit in visits), key=lambda visit: visit.subject)

    def change(self, change: ChangeOverTime, columns: set[str]) -> ChangeOverTime:
        trends = (self._trend(trend) for trend in change.trends if trend.task or trend.measure in columns)
        return replace(
            change,
            reliability=tuple(
                replace(one, task=self._task(one.task))
                for one in change.reliability
                if one.task or one.measure in columns
            ),
            trends=tuple(sorted(trends, key=lambda trend: trend.subject)),
        )

    def picture(self, picture: Picture) -> Picture:
        """The steps of processing may name a file."""
        motion = picture.motion and replace(picture.motion, steps=())
        return replace(picture, key=self.recording(picture.key), motion=motion)

    def card(self, card: Card) -> Card:
        return replace(card, subject_ids=(), tasks=tuple(map(self._task, card.tasks)), notes=())

    def evaluation(self, result: Evaluation) -> Evaluation:
        """The people in a user's own table may be unknown to the study: they get no name at all."""
        predictions = []
        for one in result.predictions:
            known = one.subject in self._key and one.session in self._key[one.subject].sessions
            subject, session = self.visit(one.subject, one.session) if known else ("", "")
            predictions.append(replace(one, subject=subject, session=session))
        return replace(
            result,
            tasks=tuple(map(self._task, result.tasks)),
            subgroups=tuple(_coded_levels(result)),
            importances=self._importances(result.importances),
            predictions=tuple(sorted(predictions, key=lambda one: (one.subject, one.score, one.prediction))),
            notes=tuple(map(self._note, result.notes)),
        )

    def experiment(self, result: Experiment) -> Experiment:
        conditions = tuple(map(self._condition, result.conditions))
        return replace(result, conditions=conditions, notes=tuple(map(self._note, result.notes)))

    def _visit(self, visit: Visit, columns: set[str]) -> Visit:
        own, key, prediction = self._key[visit.subject], self.visit(*visit.key), visit.prediction
        if prediction:
            notes = tuple(self._note(note, visit) for note in prediction.notes)
            prediction = replace(prediction, **key._asdict(), notes=notes, measures=())
        return Visit(
            *key,
            None,
            visit.day,
            tuple(_coded_take(take, own) for take in visit.takes),
            tuple((self._task(task), measure) for task, measure in visit.combined),
            tuple(replace(summary, task=self._task(summary.task)) for summary in visit.summaries),
            {name: value for name, value in visit.scores.items() if name in columns},
            prediction,
        )

    def _trend(self, trend: Trend) -> Trend:
        own = self._key[trend.subject]
        devices = list(dict.fromkeys(point.device for point in (*trend.points, *trend.unplaced)))

        def coded(point: Point) -> Point:
            device = point.device and str(devices.index(point.device))  # only its changes are shown
            return Point(own.sessions[point.session], None, point.value, device)

        return replace(
            trend,
            subject=own.subject,
            task=self._task(trend.task),
            points=tuple(map(coded, trend.points)),
            unplaced=tuple(map(coded, trend.unplaced)),
            reason=_NAMES_IN_REASON.sub(".", trend.reason),
        )

    def _condition(self, condition: Condition) -> Condition:
        old = condition.points
        keys = map(self.visit, old.subject, old.session)
        rows = sorted((*key, *pair) for key, *pair in zip(keys, old.score, old.prediction, strict=True))
        points = Points(*zip(*rows, strict=True))
        return replace(condition, points=points, importances=self._importances(condition.importances))

    def _importances(self, importances: Iterable[Importance]) -> tuple[Importance, ...]:
        return tuple(replace(one, task=self._task(one.task)) for one in importances)

    def _task(self, task: str) -> str:
        return self._tasks.get(task.casefold(), task)

    @cached_property
    def _tasks(self) -> dict[str, str]:
        return {task: code for own in self._key.values() for task, code in own.tasks.items()}

    def _note(self, note: str, visit: Visit | None = None) -> str:
        names = {task: code for task, code in self._tasks.items() if task != code and task in note.casefold()}
        if visit:
            own = self._key[visit.subject]
            for take in visit.takes:
                coded = _coded_take(take, own)
                names[f"{take.task} run {take.run}"] = f"{coded.task} run {coded.run}"
            names[f"subject {visit.subject}"] = f"subject {own.subject}"
        note = _LISTS.sub(lambda found: " differs from the cohort's" * ("cohort's" in found[0]), note)
        return _substituted(note, names)


def shared_columns(visits: Sequence[Visit], keep: Sequence[str]) -> set[str]:
    """The known clinical scales and the columns asked for. Any other may hold a name, a date or a number
    that identifies someone."""
    known = {name for visit in visits for name in visit.scores}
    asked = set(map(column_name, keep))
    if unknown := asked - known:
        raise UsageError(f"--keep names `{min(unknown)}`. The columns are: {', '.join(sorted(known))}.")
    columns = asked | set(filter(scale_of, known))
    if known - columns:
        left_out = ", ".join(sorted(known - columns))
        logger.info("Score columns that are not shared unless --keep names them: %s.", left_out)
    return columns


def coded_order(names: Iterable[str]) -> list[object]:
    """Sorting by code hides the order of the real ids."""
    return [natural_order(name) for name in names]


def warn_of_other_files(folder: Path, written: Sequence[Path]) -> None:
    if others := sorted({*folder.iterdir()} - {*written}):
        logger.warning("%s also holds files from before, such as %s. Check them.", folder, others[0].name)


def _coded_take(take: Take, own: Aliases) -> Take:
    problems = (
        Problem(kind, "its annotations do not fit it" if kind == "unmeasured" else finding)
        for kind, finding in take.problems
    )
    return replace(
        take,
        task=own.tasks[take.task.casefold()],
        run=own.runs[take.run],
        file=None,
        device=take.device and own.devices[take.device.casefold()],
        problems=tuple(problems),
    )


def _coded_levels(result: Evaluation) -> Iterable[Subgroup]:
    """The names of sites, devices and any other level are free text."""
    for name, groups in groupby(result.subgroups, lambda group: group.covariate):
        if name == result.target or covariate_of(name) in ("age", "sex"):
            yield from groups
        else:
            ranked = sorted(groups, key=lambda group: (-group.sessions, group.mae))
            yield from (replace(group, level=f"group {rank}") for rank, group in enumerate(ranked, 1))


def _substituted(text: str, codes: dict[str, str]) -> str:
    if not codes:
        return text
    names = sorted(codes, key=len, reverse=True)
    pattern = "|".join(f"({re.escape(name)})" for name in names)
    return re.sub(
        rf"(?i)(?<!\w)(?:{pattern})(?!\w)", lambda found: codes[names[(found.lastindex or 1) - 1]], text
    )
