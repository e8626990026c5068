"""Interpretable measures, each with a verdict on whether to trust it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from speechmotor.schemas.findings.listening import Heard
from speechmotor.schemas.findings.takes import LeftOut
from speechmotor.schemas.labels import Kind
from speechmotor.schemas.notes import NO_NOTE, Note
from speechmotor.schemas.results.base import Result

if TYPE_CHECKING:
    import pandas as pd


Verdict = Literal["ok", "doubtful", "withheld"]

CLEAR_SNR_DB = 25.0  # from which a background is no flaw

COLUMNS = ("file", "trial", "measure", "value", "unit", "verdict", "reason", "task")


Vowels = tuple[tuple[tuple[float, float], ...], ...]  # for each corner vowel, every token's F1 and F2 in Hz


class Basis(NamedTuple):
    """What a measure of listening rests on, by which a session's sentences are pooled."""

    weight: float = 0.0  # the words, letters, phones or seconds that it is a ratio to
    vowels: Vowels = ()


@dataclass(frozen=True)
class Measure:
    """One measure of one trial. A withheld measure has no value."""

    trial: int  # from 1
    measure: str
    value: float | None
    unit: str
    verdict: Verdict = "ok"
    reason: Note = NO_NOTE
    basis: Basis | None = field(default=None, repr=False, kw_only=True)


@dataclass(frozen=True)
class Quality:
    """How well a recording was made. It never judges the voice."""

    seconds: float
    snr_db: float | None  # None where the file holds no background to measure
    clipped_share: float
    bandwidth_hz: float | None
    codec: str
    unusable: Note | None = None  # why no number should be drawn from it: silence, noise alone, two voices
    problems: tuple[Note, ...] = ()
    least_snr_db: float | None = None  # of a trimmed vowel whose noise may be the room's


@dataclass(frozen=True)
class VoiceSample:
    """What a recording gives to its session's `avqi`. Sound that stops too low has no ingredients."""

    trials: tuple[int, ...]  # that it is taken from
    seconds: float
    top_hz: float  # where the sound stops
    cpps_db: float = 0.0
    cycles_per_s: float = 0.0
    hnr_db: float = 0.0
    shimmer_percent: float = 0.0
    shimmer_db: float = 0.0
    mean_power: tuple[float, ...] = ()  # in equal bands up to 10 kHz
    typical_power: tuple[float, ...] = ()  # the geometric mean, which a trend line through decibels follows


@dataclass(frozen=True)
class Assessment(Result, rows="measures"):
    """Everything `measure` says about one recording."""

    measures: tuple[Measure, ...]
    quality: Quality | None  # None without sound
    left_out: tuple[LeftOut, ...] = ()  # as not the patient's task
    vowel: str = ""  # the one that `measures` are of, where the recording holds several
    parts: tuple["AssessedPart", ...] = ()  # its other vowels, or the tasks of a whole visit
    voice_sample: VoiceSample | None = None
    heard: tuple[Heard, ...] = ()  # of each trial, where the recognisers listened
    pitch_range_hz: tuple[float, float] | None = None  # where one was stated

    def by_task(self, task: str) -> Iterator[tuple[str, "Assessment"]]:
        """Itself under its task's name, then each of its parts."""
        yield task, self
        for part in self.parts:
            yield from part.assessment.by_task(part.task)

    def numbered(self, task: str) -> Iterator[tuple[str, "Assessment"]]:
        """As `by_task`, with the trials counted through all the parts."""
        before = 0
        for name, each in self.by_task(task):
            measures = tuple(replace(measure, trial=before + measure.trial) for measure in each.measures)
            before = max((measure.trial for measure in measures), default=before)
            yield name, replace(each, measures=measures)


@dataclass(frozen=True)
class AssessedPart:
    """A task that shares a recording with others, and is measured by itself."""

    task: str
    start_s: float
    end_s: float
    assessment: Assessment
    kind: Kind | None = "vowel"


def _fields(measure: Measure, found: Assessment) -> dict[str, object]:
    """The measure that counts a transcript's words also carries it."""
    fields = {name: value for name, value in vars(measure).items() if name != "basis"}
    if measure.measure == "asr_word_rate":
        fields["transcript"] = found.heard[measure.trial - found.measures[0].trial].transcript
    return fields


@dataclass(frozen=True)
class Measured(Result):
    """Each file's measures and quality, and the reasons why other files have none."""

    assessments: dict[str, Assessment]
    refused: tuple[str, ...]
    task: str = ""  # as it was asked for

    @property
    def rows(self) -> list[dict[str, object]]:
        return [
            {"file": file, **_fields(measure, found), "task": task}
            for file, whole in self.assessments.items()
            for task, found in whole.numbered(self.task)
            for measure in found.measures
        ]

    def to_frame(self, part: str | None = None) -> "pd.DataFrame":
        """A row for each measure of each trial. Other parts: `assessments`, `left_out`, `transcripts`."""
        import pandas as pd

        if part == "transcripts":
            heard = [(file, one) for file, found in self.assessments.items() for one in found.heard]
            lines = [(file, one.trial, one.text, one.transcript) for file, one in heard]
            return pd.DataFrame(lines, columns=["file", "trial", "text", "transcript"])
        if part == "left_out":
            files = self.assessments.items()
            spans = [{"file": file, **asdict(span)} for file, found in files for span in found.left_out]
            return pd.DataFrame(spans, columns=["file", "start_s", "end_s", "label", "origin"])
        return super().to_frame(part) if part else pd.DataFrame(self.rows, columns=COLUMNS)
