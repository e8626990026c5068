"""What evaluation, the papers' experiments and prediction give back. Undefined is None, never NaN."""

from dataclasses import dataclass, field
from typing import Literal

from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.base import Result
from speechmotor.schemas.results.designs import (
    Added,
    Calibration,
    ClassFigures,
    Design,
    HeldOutLevel,
    RocPoint,
)
from speechmotor.schemas.results.measures import Verdict
from speechmotor.schemas.results.reference import Position
from speechmotor.schemas.scores import Scale

Bounds = tuple[float, float]

COVERAGE = 0.9  # of every prediction interval
CONFIDENCE = 0.95  # of every bootstrap interval
OWN_TABLE = "table"  # the family of the columns in a user's own table


@dataclass(frozen=True)
class HeldOut:
    """A session's score, and its prediction by models that never saw its subject (the shuffles' mean)."""

    subject: str
    session: str
    score: float
    prediction: float
    low: float | None  # None for three or more classes, where `score` and `prediction` number the class
    high: float | None
    fold: int  # from 1, in the first shuffle
    actual_class: str | None = None
    predicted_class: str | None = None
    probability: float | None = None  # of the later of two classes; of the predicted one among more
    probabilities: dict[str, float] = field(default_factory=dict)  # by class
    last_score: float | None = None  # on which an anchored prediction builds


@dataclass(frozen=True)
class Baseline:
    """How well the score is predicted without speech, on the same folds."""

    description: Note  # "the mean score", "age + sex"
    mae: float
    pearson: float | None  # None for the mean
    auc: float | None
    gain: float  # how much better speech does: lower MAE or, for a two-valued target, higher AUC
    gain_interval: Bounds
    beaten: bool  # the whole interval lies above 0

    @property
    def answer(self) -> str:
        """To the question whether speech beats it."""
        return "yes" if self.beaten else "not clearly" if self.gain > 0 else "no"


@dataclass(frozen=True)
class Subgroup:
    """The error among the sessions that share a level of a covariate, or a third of the scores."""

    covariate: str
    level: str
    subjects: int
    sessions: int
    mae: float
    bias: float  # prediction minus score
    coverage: float


@dataclass(frozen=True)
class UnderChange:
    """Held-out sessions, predicted again after a simulated change to how they were recorded."""

    change: str  # noise, reverberation, microphone, codec, or elsewhere for all of them at random
    sessions: int
    mae_before: float  # of the same sessions, as recorded
    mae: float
    shift: float  # of the mean prediction
    coverage: float


@dataclass(frozen=True)
class Permutation:
    """How often shuffled scores are predicted as well as the real ones."""

    p_value: float
    permutations: int
    refitted: bool  # every model was trained again; otherwise the held-out predictions were kept
    mae: float | None  # the mean under shuffled scores, where refitted


@dataclass(frozen=True)
class Importance:
    """A feature that the folds' models leaned on."""

    feature: str
    family: str
    task: str  # "" where rows are phrases
    share: float  # of all features' importance
    correlation: float | None  # with the score, over the whole cohort: a description, not a test


@dataclass(frozen=True)
class Evaluation(Result, rows="predictions"):
    """Metrics per session on held-out subjects. Each is the mean over the shuffles."""

    target: str
    scale: Scale | None
    recipe: str
    selector: str | None  # of recipe `als`
    subjects: int
    sessions: int
    features: int
    tasks: tuple[str, ...]
    sensors: tuple[str, ...]
    folds: int
    repeats: int
    seed: int
    mae: float
    mae_sd: float  # between folds
    mae_ratio: float  # to the mean baseline's
    rmse: float
    pearson: float | None
    spearman: float | None
    auc: float | None  # for classes: of the later of two, or the mean of each against the rest
    coverage: float | None  # share of subjects inside their 90% interval; None for three or more classes
    interval_width: float | None
    intervals: dict[str, Bounds]  # 95%, over subjects: mae, mae_ratio, rmse, pearson, spearman, auc
    baselines: dict[str, Baseline]  # "mean"; "covariates" for all together; each one alone if several
    conclusion: Note  # in plain words, whether speech beats the baselines
    permutation: Permutation | None
    subgroups: tuple[Subgroup, ...]
    importances: tuple[Importance, ...]  # the largest first
    family_shares: dict[str, float]  # of all features' importance
    predictions: tuple[HeldOut, ...]
    notes: tuple[Note, ...]
    changes: tuple[UnderChange, ...] = ()
    design: Design = "folds"
    calibration: Calibration | None = None
    classes: tuple[ClassFigures, ...] = ()
    brier: float | None = None
    sensitivity: float | None = None  # this and the next three are for the later of two classes
    specificity: float | None = None
    threshold: float | None = None  # of the probability: the mean of those that the folds chose
    roc: tuple[RocPoint, ...] = ()
    hold_out: str | None = None  # the column
    levels: tuple[HeldOutLevel, ...] = ()  # one for each fold
    added: Added | None = None  # every other figure is then of speech and those columns together
    change_pearson: float | None = None  # anchored: of the predicted change with the actual one
    where: str | None = None
    methods: str = ""

    @property
    def source(self) -> str:
        """What the score was predicted from. A user's own table may hold anything."""
        return "the table" if OWN_TABLE in self.family_shares else "speech"


@dataclass(frozen=True)
class Agreement:
    """Held-out predictions against scores."""

    count: int
    mae: float
    pearson: float | None
    spearman: float | None
    r_squared: float | None  # of the straight line through the scatter, as in the ALS paper


@dataclass(frozen=True)
class Points:
    """A scatter plot's data, as parallel tuples."""

    subject: tuple[str, ...]
    session: tuple[str, ...]
    score: tuple[float, ...]
    prediction: tuple[float, ...]


@dataclass(frozen=True)
class Condition(Result):
    """One row of a paper's table."""

    name: str  # "acoustic + lips"; "(b) + log mirror"; "shuffled scores"
    selector: str | None  # "tree" or "boosting" in the ALS experiment
    split: str  # "subject", or "paper": sessions dealt by rank, which can put a person on both sides
    features: int
    selected: int  # the folds' median
    mae_sd: float  # between folds, per session
    mae_ratio: float  # to the mean baseline's
    mae_ratio_interval: Bounds
    per_session: Agreement
    per_phrase: Agreement | None  # in the ALS experiment
    points: Points  # phrases in the ALS experiment, sessions in the Parkinson's
    importances: tuple[Importance, ...]
    choice: str | None  # the SVR type and kernel that most folds chose, in the Parkinson's experiment
    published: dict[str, float]  # the paper's own figures, on its own cohort: pearson, spearman; or mae


@dataclass(frozen=True)
class Experiment(Result, rows="conditions"):
    """One paper's comparison, on the user's cohort."""

    name: str  # "als" or "parkinson"
    target: str
    scale: Scale | None
    subjects: int
    sessions: int
    phrases: int | None
    folds: int
    baseline_mae: float  # of predicting the mean, per session, with folds by subject
    conditions: tuple[Condition, ...]
    notes: tuple[Note, ...]


# Whose a range is: a reference file's controls; or, in training, the controls, the patients, or a cohort in
# which nothing marks a control.
Among = Literal["reference", "controls", "patients", "cohort"]


@dataclass(frozen=True)
class CohortPercentile:
    """A clinical measure of one session, beside one group's range."""

    task: str
    measure: str
    unit: str
    value: float
    cohort_low: float  # 5th percentile
    cohort_median: float
    cohort_high: float  # 95th percentile
    among: Among = "cohort"
    position: Position | None = None  # of a value that is not doubtful


@dataclass(frozen=True)
class Prediction(Result, rows="measures"):
    """One session's predicted score with its 90% interval. Without a number, the notes say why."""

    subject: str
    session: str
    prediction: float | None
    low: float | None
    high: float | None
    notes: tuple[Note, ...] = ()
    target: str = ""
    unit: str = ""
    measures: tuple[CohortPercentile, ...] = ()
    verdict: Verdict = "ok"  # the notes give the reasons
    predicted_class: str | None = None  # of three or more, `prediction` numbers it and has no interval
    probability: float | None = None  # of the later of two classes; of the predicted one among more
    probabilities: dict[str, float] = field(default_factory=dict)  # by class

    @property
    def is_trained_on(self) -> bool:
        """Whether the model has met this person, under any id."""
        return any(note.code in ("trained_on_subject", "trained_on_recording") for note in self.notes)
