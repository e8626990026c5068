"""A score sheet -> the scores of people and sessions, with every row that found no place listed."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from speechmotor.ingest.cells import as_meant, clean_id, is_missing
from speechmotor.ingest.dates import Dates
from speechmotor.ingest.matching import People, Visits
from speechmotor.ingest.score_columns import Value, read_values
from speechmotor.ingest.sheets import DATE, SESSION, SUBJECT, Role, Sheet, SheetRow, read_sheet
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.labels import SessionKey
from speechmotor.schemas.scores import Score, covariate_of

DEFAULT_WINDOW_DAYS = 14.0

_REPEAT = Role("REDCap's instance", None, ("(redcap_)?repeat_instance",))
_SUMMARY = re.compile(
    r"((grand )?totals?|sum|mean( .*)?|average|median|sd|std|stdev|min|max|count):?|n ?= ?[0-9]+"
)
_PERSONAL = re.compile(
    r"race|ethnicity|handedness|education.*|diagnosis|group|cohort|language|is_patient|.*onset.*|.*birth.*|dob"
)

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoreSheet:
    """What a sheet says. Each message is one line that names its row."""

    scores: tuple[Score, ...]
    unmatched: tuple[str, ...]  # rows about a person or a session that the store lacks
    refused: tuple[str, ...]  # rows and cells that were left out


@dataclass
class _Record:
    """One row on its way to a session."""

    row: SheetRow
    subject: str
    values: dict[str, Value] = field(default_factory=dict)
    session: str | None = None
    days_apart: int = 0  # from the session, where the date found it


def read_scores(
    path: Path,
    *,
    sessions: Mapping[SessionKey, str | None],
    id_prefix: str = "",
    sheet: str | None = None,
    id_column: str | None = None,
    session_column: str | None = None,
    date_column: str | None = None,
    date_order: str | None = None,
    window_days: float = DEFAULT_WINDOW_DAYS,
) -> ScoreSheet:
    """Read a sheet against the store's `sessions`, each with its ISO date or None."""
    if not window_days >= 0:
        raise UsageError(f"The window is {window_days:g} days. Give 0 or more.")
    table = read_sheet(path, SUBJECT.stated(id_column), sheet=sheet)
    join = _Join(table, Visits(sessions), session_column, date_column, date_order, window_days)
    return join.scores(id_prefix.strip())


class _Join:
    """Takes a sheet's rows to people, then to sessions, and collects what does not get there."""

    def __init__(
        self,
        sheet: Sheet,
        visits: Visits,
        session_column: str | None,
        date_column: str | None,
        date_order: str | None,
        window_days: float,
    ) -> None:
        self._sheet, self._visits, self._window_days = sheet, visits, window_days
        self._rows = list(sheet.rows())
        self._is_redcap = any(re.match("redcap_|event_name$|repeat_instance$", name) for name in sheet.names)
        self._date_at = sheet.place_of(DATE, date_column)
        self._session_at = sheet.place_of(SESSION, session_column)
        if self._session_at is None:
            self._session_at = sheet.place_of(_REPEAT)
        if self._session_at == self._date_at or (date_column and not session_column):
            self._session_at = None
        cells = (self._cell(row, at) for row in self._rows for at in (self._date_at, self._session_at))
        self._dates = Dates(cells, date_order)
        # Where sheet and store share their names, a new name is a new session, however near its date.
        self._shares_names = visits.uses_any({self._cell(row, self._session_at) for row in self._rows})
        self._unmatched: list[str] = []
        self._refused: list[str] = []

    def scores(self, id_prefix: str) -> ScoreSheet:
        sheet = self._sheet
        places = [
            place
            for place, name in enumerate(sheet.names)
            if name and place not in (sheet.key, self._session_at, self._date_at) and not self._is_admin(name)
        ]
        if not places or not self._rows:
            raise InputError(f"{sheet.name}: there are no scores beside and under the ids.")
        ids = dict(self._ids(id_prefix))
        people = People(ids.values(), self._visits.by_subject, id_prefix)
        records = list(self._of_people(ids, people, id_prefix))
        rows = [record.row for record in records]
        for record, values in zip(records, read_values(sheet, rows, places, self._refused), strict=True):
            record.values = values
        records = [record for record in records if record.values]

        if self._session_at is not None or self._date_at is not None:
            records = [*self._split_off_personal(records), *self._of_sessions(records)]
        absent = {record.subject: record for record in reversed(records)}
        self._unmatched += [
            f"{sheet.at(record.row)}: {subject} has no recording yet; the scores are kept."
            + people.hint(subject)
            for subject, record in reversed(absent.items())
            if subject not in self._visits.by_subject
        ]
        return ScoreSheet(tuple(self._merged(records)), tuple(self._unmatched), tuple(self._refused))

    def _is_admin(self, name: str) -> bool:
        admin = "redcap_(?!data_access).*|repeat_inst.*|event_name|(.*_)?complete(_[0-9]+)?"
        return self._is_redcap and bool(re.fullmatch(admin, name))

    @staticmethod
    def _cell(row: SheetRow, place: int | None) -> str:
        return "" if place is None or is_missing(row.cells[place]) else as_meant(row.cells[place])

    def _ids(self, prefix: str) -> Iterator[tuple[int, str]]:
        """The id in each row that has one, by the row's place."""
        for place, row in enumerate(self._rows):
            try:
                written = clean_id(as_meant(row.cells[self._sheet.key]), "id")
                if row.fault:
                    raise InputError(row.fault)
                if prefix + written not in self._visits.by_subject and _SUMMARY.fullmatch(written.casefold()):
                    _logger.warning("%s: left out, as it sums up other rows.", self._sheet.at(row))
                elif written and (written.isalpha() or not is_missing(written)):
                    yield place, written
                else:
                    raise InputError("it has no id. Fill in the id, or delete the row.")
            except InputError as error:
                self._refused.append(f"{self._sheet.at(row)}: {error}")

    def _of_people(self, ids: dict[int, str], people: People, prefix: str) -> Iterator[_Record]:
        respelled = {}
        for place, written in ids.items():
            row = self._rows[place]
            try:
                subject = people.subject_of(written)
            except InputError as error:
                self._refused.append(f"{self._sheet.at(row)}: {error}")
                continue
            if subject != prefix + written:
                respelled[prefix + written] = subject
            yield _Record(row, subject)
        if respelled:
            _logger.warning(
                "%s: ids that differ from a stored id only in letter case or dropped zeros were matched: %s.",
                self._sheet.name,
                ", ".join(f"{written} to {subject}" for written, subject in respelled.items()),
            )

    def _split_off_personal(self, records: list[_Record]) -> list[_Record]:
        """Move what a sheet says once about a person, such as their sex, from that row to all visits."""
        rows_of = Counter(record.subject for record in records)
        times = Counter((record.subject, column) for record in records for column in record.values)
        repeated = {column for (_, column), count in times.items() if count > 1}
        personal = []
        for record in records:
            # A score that was taken at baseline alone must not pass for every visit's.
            columns = [
                column
                for column in record.values
                if column not in repeated
                and (self._is_redcap or rows_of[record.subject] > 1 or covariate_of(column) == "sex")
                and (covariate_of(column) in ("age", "sex", "site") or _PERSONAL.fullmatch(column))
            ]
            if columns:
                personal.append(
                    _Record(record.row, record.subject, {c: record.values.pop(c) for c in columns})
                )
        return personal

    def _of_sessions(self, records: list[_Record]) -> list[_Record]:
        rows_of = Counter(record.subject for record in records)
        placed = []
        for record in (record for record in records if record.values):
            try:
                if self._place(record, is_only_row=rows_of[record.subject] == 1):
                    placed.append(record)
            except InputError as error:
                self._refused.append(f"{self._sheet.at(record.row)}: {error}")
        return list(self._nearest_rows(placed))

    def _place(self, record: _Record, *, is_only_row: bool) -> bool:
        """Give a record its session. False where it has none under which to be kept."""
        subject, at = record.subject, self._sheet.at(record.row)
        written = clean_id(self._cell(record.row, self._session_at), "session")
        day = self._cell(record.row, self._date_at)
        stored = self._visits.by_subject.get(subject, {})
        record.session = self._visits.named(subject, written, self._dates) if written else None
        if record.session is None and day and any(stored.values()) and not (written and self._shares_names):
            nearest = self._visits.nearest(subject, self._dates.iso(day), self._window_days)
            record.session, record.days_apart = nearest or (None, 0)
        if record.session is not None:
            return True
        if written:
            record.session = written
            if stored:
                self._unmatched.append(
                    f"{at}: {subject} has no session {written} yet; the scores are kept. "
                    f"Stored sessions: {self._visits.listed(subject)}."
                )
            return True
        if not day and self._session_at is not None and self._session_at == self._sheet.place_of(_REPEAT):
            return True  # REDCap's forms that do not repeat are about the person
        if is_only_row and len(stored) == 1 and not (day and any(stored.values())):
            (record.session,) = stored  # one row, one session, and no two dates to disagree
            return True
        if not day:
            raise InputError("it has neither a session nor a date. Fill one in.")
        found = f"Stored sessions: {self._visits.listed(subject)}." if stored else "None is stored yet."
        self._unmatched.append(
            f"{at}: {subject} has no session within {self._window_days:g} days of {self._dates.iso(day)}, so "
            f"the row is not kept. {found} Import the sheet again once the dated recordings are stored."
        )
        return False

    def _nearest_rows(self, records: list[_Record]) -> Iterator[_Record]:
        """Where several dated rows give one session the same score, the nearest in time counts."""
        least: dict[tuple[str, str | None, str], int] = {}
        for record in sorted(records, key=lambda record: record.days_apart):
            for column in record.values:
                least.setdefault((record.subject, record.session, column), record.days_apart)
        for record in records:
            farther = [
                c for c in record.values if least[record.subject, record.session, c] < record.days_apart
            ]
            if farther:
                self._unmatched.append(
                    f"{self._sheet.at(record.row)}: a nearer row gives session {record.session} of "
                    f"{record.subject} its {', '.join(farther)}, so this row's are not kept."
                )
                record.values = {c: value for c, value in record.values.items() if c not in farther}
            yield record

    def _merged(self, records: list[_Record]) -> Iterator[Score]:
        """Rows about one session may add to each other. If they disagree, they may be two people."""
        groups: dict[tuple[str, str | None], list[_Record]] = {}
        for record in records:
            groups.setdefault((record.subject, record.session), []).append(record)
        for (subject, session), group in groups.items():
            values = {column: value for record in group for column, value in record.values.items()}
            clash = next((c for r in group for c, value in r.values.items() if value != values[c]), None)
            if clash is None:
                yield from (Score(subject, session, column, value) for column, value in values.items())
                continue
            rows = " and ".join(str(record.row.number) for record in group[:10])
            fix = "Keep one row" if session else "If they are visits, name their column with --session-column"
            self._refused.append(
                f"{self._sheet.name}, rows {rows}: the id {subject} is repeated"
                f"{f' for session {session}' if session else ''}, and {clash} differs. "
                f"{fix}; if they are different people, give them different ids."
            )
