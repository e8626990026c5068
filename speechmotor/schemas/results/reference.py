"""Reference ranges from a study's controls. They hold fitted curves, and no person's value or age."""

from dataclasses import dataclass, field
from typing import Literal

from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.base import Result

COVERAGE = 0.9  # from the 5th to the 95th percentile
FEWEST_CONTROLS = 20  # with fewer, under one control is expected beyond each limit

Term = Literal["constant", "age", "age_squared", "sex", "age_by_sex"]
Position = Literal["below", "within", "above"]


@dataclass(frozen=True)
class Curve:
    """A sum of terms in age and sex, with the covariance of their coefficients."""

    terms: tuple[Term, ...]
    coefficients: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class ReferenceRange:
    """One measure among controls: normal, once `(value + shift) / scale` is Box-Cox transformed."""

    task: str
    measure: str
    unit: str
    controls: int
    ages: tuple[int, int] | None  # in years, for which it holds; None if not adjusted for age
    sexes: tuple[str, ...]  # for which it holds; empty if not adjusted for sex
    exponent: float  # 1 leaves the values as they are, and 0 takes logarithms
    shift: float
    scale: float
    is_never_negative: bool
    mean: Curve
    log_variance: Curve
    outliers: int = 0  # controls that were left out
    movement: tuple[str, ...] = ()  # where the tracks came from, if it is a measure of movement


@dataclass(frozen=True)
class Placement:
    """A value among controls of the same age and sex. Where a figure is None, `notes` says why."""

    low: float | None = None
    median: float | None = None
    high: float | None = None
    percentile: float | None = None
    position: Position | None = None
    controls: int | None = None
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Reference(Result, rows="ranges"):
    """The ranges of all measures. `notes` names those that have none, with the reason."""

    controls: int
    adjusted_for: tuple[str, ...]
    ranges: tuple[ReferenceRange, ...]
    notes: tuple[Note, ...] = ()
    versions: dict[str, int] = field(default_factory=dict)  # of the groups of measures, when it was made
    device: str | None = None  # where all the controls were recorded on one
    format: int = 1


def position_of(value: float, low: float | None, high: float | None) -> Position:
    if low is not None and value < low:
        return "below"
    return "above" if high is not None and value > high else "within"
