"""What each kind of report shows."""

from dataclasses import dataclass
from typing import NamedTuple

from speechmotor.schemas.change import ChangeOverTime
from speechmotor.schemas.models import Card
from speechmotor.schemas.pictures import Picture
from speechmotor.schemas.survey import ProblemKind, Visit


@dataclass(frozen=True)
class Imprint:
    """What a report says about itself."""

    versions: dict[str, str]
    date: str | None  # None in a report for sharing
    note: str | None = None  # the user's own line, under the title

    @property
    def shared(self) -> bool:
        return self.date is None


class Finding(NamedTuple):
    """A problem, and where it is: a recording, a session or a person."""

    subject: str
    session: str | None
    recording: str | None
    text: str


class Spread(NamedTuple):
    """A measure over the cohort's sessions."""

    task: str
    measure: str
    unit: str
    sessions: int  # that have a value
    doubtful: int
    withheld: int
    percentiles: tuple[float, float, float] | None  # 5, 50 and 95


@dataclass(frozen=True)
class CohortReport:
    visits: tuple[Visit, ...]
    tasks: dict[str, int]  # how many sessions have each, the commonest first
    scores: dict[str, str]  # each column's unit, clinical scores first
    findings: dict[ProblemKind, list[Finding]]  # the most urgent first
    spreads: tuple[Spread, ...]
    change: ChangeOverTime
    definitions: dict[str, str]
    card: Card | None


@dataclass(frozen=True)
class SubjectReport:
    """A person across visits, or one session of theirs."""

    visits: tuple[Visit, ...]  # in order of time, where that is known
    change: ChangeOverTime | None  # None for one session
    detailed: tuple[Visit, ...]  # the sessions that get a section
    pictures: tuple[Picture, ...]
    definitions: dict[str, str]
    card: Card | None
