"""A trained model: numeric arrays, and parts that can be written as JSON."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from speechmotor.schemas.results import Bounds
from speechmotor.schemas.scores import Scale


@dataclass(frozen=True)
class Validation:
    """How the recipe did on held-out subjects of the training cohort. The fields are `Evaluation`'s."""

    folds: int
    repeats: int
    mae: float
    baseline_mae: float
    pearson: float | None
    spearman: float | None
    auc: float | None
    coverage: float
    interval_width: float
    intervals: dict[str, Bounds]
    conclusion: str
    beats_mean: bool


@dataclass(frozen=True)
class Card:
    """What a model predicts, whom it was trained on, and how far to trust it."""

    target: str
    scale: Scale | None
    score_range: Bounds  # in the training cohort
    recipe: str
    selector: str | None
    subjects: int
    sessions: int
    subject_ids: tuple[str, ...]
    tasks: tuple[str, ...]
    sensors: tuple[str, ...]
    families: tuple[str, ...]  # the feature sets that prediction needs
    validation: Validation
    versions: dict[str, str]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Slot:
    """A task that a model needs: one task by name, or all tasks of a kind pooled."""

    name: str
    pooled: bool  # `name` is then a kind
    signals: tuple[str, ...]  # "" for sound, and sensors by name


@dataclass(frozen=True)
class Layout:
    """How a feature table becomes a model's input."""

    by_phrase: bool  # a row per phrase; otherwise a row per session, with its slots side by side
    slots: tuple[Slot, ...]
    features: tuple[tuple[str, ...], ...]  # column names for each slot; one tuple for all if by phrase


@dataclass(frozen=True)
class Model:
    """Everything that prediction needs. Nothing in it is code."""

    card: Card
    layout: Layout
    arrays: dict[str, NDArray[Any]]  # numeric, some of them 0-dimensional
