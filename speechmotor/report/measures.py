"""A study's measures as tables, with what a paper needs to describe them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from speechmotor.report.output import new_file
from speechmotor.report.spreadsheet import write_records
from speechmotor.schemas.survey import Visit

Record = dict[str, object]

_SESSION = ("subject", "session", "date", "day")
_MEASURE = ("task", "run", "trial", "measure", "value", "unit", "verdict", "reason", "device", "codec")
_AVERAGING = (
    "For each session and task, values were averaged over runs and trials; doubtful values were kept, and "
    "withheld ones left out."
)


def tidy_columns(*, dated: bool) -> list[str]:
    return [name for name in (*_SESSION, *_MEASURE) if dated or name != "date"]


def tidy_records(visits: Sequence[Visit], *, dated: bool) -> Iterator[Record]:
    """A row for each measure of each trial. One that needs several recordings has no run."""
    for visit in visits:
        session = _session(visit, dated=dated)
        for take in visit.takes:
            recording = {**session, "task": take.task, "run": take.run, "device": take.device}
            yield from ({**recording, "codec": take.codec, **vars(measure)} for measure in take.measures)
        yield from ({**session, "task": task, **vars(measure)} for task, measure in visit.combined)


def wide_records(visits: Sequence[Visit], *, dated: bool) -> Iterator[Record]:
    """A row for each session: its scores, then a column `<task>.<measure>` for each mean."""
    scores = dict.fromkeys(name for visit in visits for name in visit.scores)
    for visit in visits:
        record = {**_session(visit, dated=dated), "equipment": visit.equipment}
        # A sheet may have a column `day` of its own.
        record |= {
            f"score.{name}" if name in record else name: _whole(visit.scores.get(name)) for name in scores
        }
        yield record | {f"{one.task}.{one.measure}": one.value for one in visit.summaries}


def write_measures(
    folder: Path,
    visits: Sequence[Visit],
    dictionary: Sequence[Mapping[str, str]],
    methods: str,
    *,
    dated: bool,
) -> list[Path]:
    written = [
        folder / name for name in ("measures.csv", "measures_wide.csv", "dictionary.csv", "methods.txt")
    ]
    tidy, wide, definitions, paragraph = written
    write_records(tidy, list(tidy_records(visits, dated=dated)), first=tidy_columns(dated=dated))
    write_records(wide, list(wide_records(visits, dated=dated)))
    write_records(definitions, dictionary)
    with new_file(paragraph) as partial:
        partial.write_text(f"{methods} {_AVERAGING}{_lowpass(visits)}\n", encoding="utf-8")
    return written


def _session(visit: Visit, *, dated: bool) -> Record:
    return {name: getattr(visit, name) for name in _SESSION if dated or name != "date"}


def _whole(value: float | str | None) -> float | str | None:
    """A sheet's long whole numbers, such as a record number, keep every digit."""
    return int(value) if isinstance(value, float) and value.is_integer() and 1e7 <= value < 1e15 else value


def _lowpass(visits: Sequence[Visit]) -> str:
    cutoffs_hz = sorted({take.lowpass_hz for visit in visits for take in visit.takes if take.lowpass_hz})
    if not cutoffs_hz:
        return ""
    listed = " or ".join(f"{cutoff_hz:g}" for cutoff_hz in cutoffs_hz)
    return f" Trajectories were expressed in the frame of the head and low-passed at {listed} Hz."
