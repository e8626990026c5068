"""A study's measures as tables, with what a paper needs to describe them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path

from speechmotor.report.output import Writing
from speechmotor.report.spreadsheet import write_records
from speechmotor.schemas.annotations import Exclusion
from speechmotor.schemas.results.sessions import SessionSummary

Record = dict[str, object]

MEASURE_FILES = ("measures.csv", "measures_wide.csv", "dictionary.csv", "methods.txt")
EXCLUSIONS_FILE = "exclusions.csv"

_SESSION = ("subject", "session", "date", "time", "day")
_MEASURE = ("task", "run", "trial", "measure", "value", "unit", "verdict", "reason", "device", "codec")
_VIDEO = (
    " In videos, lips and jaw were tracked in the frontal plane by Google's Face Landmarker and optical "
    "flow, and scaled for each person by an iris of 11.7 mm."
)
_AVERAGING = (
    "For each session and task, values were averaged over runs and trials, except that phonation time was "
    "the longest; doubtful values were kept, and withheld ones left out."
)
_REFERENCES = "References (dictionary.csv gives the sources of all measures)"


def tidy_columns(visits: Sequence[SessionSummary], *, dated: bool) -> list[str]:
    return [*_session_columns(visits, dated=dated), *_MEASURE, *["movement"] * _has_video(visits)]


def tidy_records(visits: Sequence[SessionSummary], *, dated: bool) -> Iterator[Record]:
    """A row for each measure of each trial. One that needs several recordings has no run."""
    columns, has_video = _session_columns(visits, dated=dated), _has_video(visits)
    for visit in visits:
        session = _session(visit, columns)
        for take in visit.takes:
            recording = {**session, "task": take.task, "run": take.run, "device": take.device}
            recording |= {"movement": take.movement} if has_video else {}
            yield from ({**recording, "codec": take.codec, **vars(measure)} for measure in take.measures)
        yield from ({**session, "task": task, **vars(measure)} for task, measure in visit.combined)


def wide_records(visits: Sequence[SessionSummary], *, dated: bool) -> Iterator[Record]:
    """A row for each session: its scores, then a column `<task>.<measure>` for each mean."""
    scores = dict.fromkeys(name for visit in visits for name in visit.scores)
    columns, has_video = _session_columns(visits, dated=dated), _has_video(visits)
    for visit in visits:
        record = {**_session(visit, columns), "equipment": visit.equipment}
        if has_video:
            record["movement"] = " + ".join(sorted({take.movement for take in visit.takes if take.movement}))
        # A sheet may have a column `day` of its own.
        record |= {
            f"score.{name}" if name in record else name: _whole(visit.scores.get(name)) for name in scores
        }
        yield record | {f"{one.task}.{one.measure}": one.value for one in visit.summaries}


def write_measures(
    writing: Writing,
    visits: Sequence[SessionSummary],
    dictionary: Sequence[Mapping[str, str]],
    methods: str,
    references: Sequence[str],
    exclusions: Sequence[Exclusion] = (),
    *,
    dated: bool,
) -> None:
    tidy, wide, definitions, paragraph = map(writing, MEASURE_FILES)
    with tidy as path:
        write_records(path, list(tidy_records(visits, dated=dated)), first=tidy_columns(visits, dated=dated))
    with wide as path:
        write_records(path, list(wide_records(visits, dated=dated)))
    with definitions as path:
        write_records(path, dictionary)
    with paragraph as path:
        text = f"{methods} {_AVERAGING}{_lowpass(visits)}{_left_out(visits)}{_excluded(exclusions)}"
        path.write_text("\n".join([text, "", _REFERENCES, *references, ""]), encoding="utf-8")


def write_exclusions(path: Path, exclusions: Sequence[Exclusion]) -> None:
    columns = ["scope", *(field.name for field in fields(Exclusion))]
    write_records(path, [{"scope": one.scope, **vars(one)} for one in exclusions], first=columns)


def _left_out(visits: Sequence[SessionSummary]) -> str:
    count = sum(bool(take.intrusions) for visit in visits for take in visit.takes)
    return f" Sounds other than the speaker's task were left out of {count} of the recordings." * bool(count)


def _excluded(exclusions: Sequence[Exclusion]) -> str:
    counts = Counter(one.scope for one in exclusions)
    listed = ", ".join(f"{count} {scope}{'s' * (count > 1)}" for scope, count in counts.items())
    return f" The following were excluded before analysis: {listed}." if counts else ""


def _session_columns(visits: Sequence[SessionSummary], *, dated: bool) -> list[str]:
    shown = {"date": dated, "time": dated and any(visit.time for visit in visits)}
    return [name for name in _SESSION if shown.get(name, True)]


def _session(visit: SessionSummary, columns: Sequence[str]) -> Record:
    return {name: getattr(visit, name) for name in columns}


def _has_video(visits: Sequence[SessionSummary]) -> bool:
    return any(take.movement == "video" for visit in visits for take in visit.takes)


def _whole(value: float | str | None) -> float | str | None:
    """A sheet's long whole numbers, such as a record number, keep every digit."""
    return int(value) if isinstance(value, float) and value.is_integer() and 1e7 <= value < 1e15 else value


def _lowpass(visits: Sequence[SessionSummary]) -> str:
    cutoffs_hz = sorted({take.lowpass_hz for visit in visits for take in visit.takes if take.lowpass_hz})
    if not cutoffs_hz:
        return ""
    listed = " or ".join(f"{cutoff_hz:g}" for cutoff_hz in cutoffs_hz)
    filmed = _VIDEO if _has_video(visits) else ""
    return f" Trajectories were expressed in the frame of the head and low-passed at {listed} Hz.{filmed}"
