"""Clinical scores and other facts about people."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    """One cell of a score sheet. Without a session it holds for every visit of the subject."""

    subject: str
    session: str | None
    column: str
    value: float | str


@dataclass(frozen=True)
class Scale:
    """A known clinical scale. A score outside it is refused, and a prediction stays inside it."""

    name: str
    unit: str
    low: float
    high: float
