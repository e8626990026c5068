"""Measuring loose files, with no store."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from speechmotor.features.analysis import Analysis
from speechmotor.features.assessment import assess
from speechmotor.features.contours import contours
from speechmotor.features.segments import segments
from speechmotor.ingest.audio import AUDIO_SUFFIXES, read_audio
from speechmotor.ingest.textgrid import annotations_beside
from speechmotor.report.spreadsheet import write_records, write_series
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.labels import KINDS, NamedFile
from speechmotor.schemas.measured import COLUMNS, Measured
from speechmotor.schemas.measures import Assessment
from speechmotor.schemas.recording import Recording
from speechmotor.study.ingestion import file_cost_s
from speechmotor.study.intake import about
from speechmotor.study.naming import Files, Naming, named
from speechmotor.study.workers import Workers


@dataclass(frozen=True)
class MeasureOptions:
    settings: FeatureSettings
    channel: int | None
    contours: Path | None
    textgrid: Path | None
    out: Path | None


def measure_files(workers: Workers, paths: Files, naming: Naming, options: MeasureOptions) -> Measured:
    files, refused = named(paths, AUDIO_SUFFIXES, {**naming, "subject": "unnamed"})
    if files and files[0].label.kind is None:
        raise UsageError(
            f"The task `{files[0].label.task}` is not a name that tells what to measure. Add --kind "
            f"{'|'.join(KINDS)}."
        )
    if len(files) > 1 and (options.contours or options.textgrid):
        raise UsageError("--contours and --textgrid describe one recording. Give one file at a time.")
    if options.textgrid and options.textgrid.exists():
        raise UsageError(
            f"{options.textgrid}: exists, and may hold your corrections. Delete it, or choose another name."
        )
    if options.out and options.contours and options.out.resolve() == options.contours.resolve():
        raise UsageError("--out and --contours are two tables. Give each its own file.")
    results = workers.map(
        partial(_measure, options), files, [10 * file_cost_s(file) for file in files], "Measuring"
    )
    assessments = {
        str(file.path): r for file, r in zip(files, results, strict=True) if isinstance(r, Assessment)
    }
    measured = Measured(assessments, (*refused, *(result for result in results if isinstance(result, str))))
    if options.out:
        write_records(options.out, measured.rows, first=COLUMNS)
    return measured


def _measure(options: MeasureOptions, file: NamedFile) -> Assessment | str:
    """A file's measures, or the reason why it has none."""
    try:
        # Silence is not refused, as ingest would: each measure is withheld, with its reason.
        recording = Recording(
            file.label, read_audio(file.path, channel=options.channel), None, annotations_beside(file.path)
        )
        if options.settings.tier and not recording.annotations:
            raise InputError(f"--tier needs a TextGrid, and there is no {file.path.stem}.TextGrid beside it.")
        analysis = Analysis(recording, options.settings)
        assessment = analysis.shared(assess)
    except InputError as error:
        return about(file.path, error)
    if options.contours:
        frames = contours(analysis)
        write_series(options.contours, frames.pop("time"), frames)
    if options.textgrid:
        from speechmotor.report.textgrid import write_textgrid

        write_textgrid(options.textgrid, segments(analysis), recording.seconds)
    return assessment
