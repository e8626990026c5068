"""A trained model: numeric arrays, its card, and how its features were made."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.base import Result
from speechmotor.schemas.results.evaluation import Among, Bounds, Prediction, UnderChange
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
    coverage: float | None
    interval_width: float | None
    intervals: dict[str, Bounds]
    conclusion: Note
    beats_mean: bool
    sensitivity: float | None = None
    specificity: float | None = None


@dataclass(frozen=True)
class Card(Result):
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
    notes: tuple[Note, ...]
    changes: tuple[UnderChange, ...] = ()
    half_width: float | None = None  # of its own 90% intervals, which all its subjects have calibrated
    classes: tuple[str, ...] = ()
    threshold: float | None = None  # the probability above which the later of two classes is predicted


@dataclass(frozen=True)
class Slot:
    """A task that a model needs: one task by name, or all tasks of a kind pooled."""

    name: str
    pooled: bool  # `name` is then a kind
    signals: tuple[str, ...]  # "" for sound, and sensors by name
    takes: int = 0  # the recordings of it in the usual session; 0 where the model does not time the task
    take_s: float = 0.0  # the speech in the usual one of these
    take_syllables: tuple[float, float] | None = None  # the least and the most that the cohort's text gives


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


@dataclass(frozen=True)
class RecordingConditions:
    """How the training cohort was recorded."""

    devices: tuple[str, ...]
    codecs: tuple[str, ...]  # "lossless" stands for every codec that is
    bandwidth_hz: Bounds | None
    lowpass_hz: tuple[float, ...]
    axes: tuple[Note, ...]  # the ways in which the anatomical axes were found
    problems: tuple[str, ...] = ()  # the codes of those that are common in it
    snr_db: float | None = None  # of its noisier recordings
    movement: tuple[str, ...] = ("articulograph",)  # where its tracks came from
    least_snr_db: float | None = None  # of its noisier trimmed vowels


@dataclass(frozen=True)
class Provenance:
    settings: FeatureSettings  # `encoder` is the name that the user gave
    versions: dict[str, int]  # of the groups in features/sets.py; one that is absent was at 1
    conditions: RecordingConditions
    reference: dict[str, dict[str, tuple[float, float, float]]]  # percentiles 5, 50, 95 by slot and measure
    fingerprints: tuple[str, ...] = ()  # of the training recordings, to know them under any name
    target_notes: tuple[Note, ...] = ()  # what a reader needs to understand a prediction
    options: dict[str, Any] | None = None  # of `train`, beyond those that the card and `settings` hold
    task_names: tuple[str, ...] = ()  # of the training recordings
    listed: dict[str, bool] | None = None  # the ids in a sheet of who is who, and whether it met the person
    reference_among: Among = "cohort"  # whose `reference` is


@dataclass(frozen=True)
class Trained:
    """A model file's contents."""

    model: Model
    provenance: Provenance


@dataclass(frozen=True)
class Predictions(Result, rows="predictions"):
    predictions: tuple[Prediction, ...]
    refused: tuple[str, ...]  # the files that could not be read, and the sessions without a number
