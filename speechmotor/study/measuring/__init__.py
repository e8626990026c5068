"""Measuring loose files, with no store."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from speechmotor.dsp.soundprint import Soundprint
from speechmotor.features.analysis import Analysis
from speechmotor.features.definitions import CONNECTED
from speechmotor.features.detection.segments import textgrid_tiers
from speechmotor.features.measures import assess
from speechmotor.features.measures.contours import contours as frame_contours
from speechmotor.features.measures.own_pitch import at_own_pitch
from speechmotor.features.measures.visit import assess_visit, visit_tiers
from speechmotor.features.takes import patient_analysis
from speechmotor.features.takes.parts import tasks_of
from speechmotor.ingest.articulographs import EMA_SUFFIXES, WAVE_SUFFIXES
from speechmotor.ingest.audio import AUDIO_SUFFIXES, audio_from_samples, read_audio
from speechmotor.ingest.files import in_any_case
from speechmotor.ingest.naming import stated_label
from speechmotor.ingest.naming.sessions import UNNAMED, may_repeat
from speechmotor.ingest.sheets import Table, path_of
from speechmotor.ingest.textgrid import annotations_beside
from speechmotor.report.signals import write_textgrid
from speechmotor.report.spreadsheet import write_records, write_series
from speechmotor.schemas.annotations import with_tiers
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.findings.face import FaceTracks
from speechmotor.schemas.findings.takes import Findings
from speechmotor.schemas.labels import KINDS, NamedFile
from speechmotor.schemas.names import is_whole_visit, task_key
from speechmotor.schemas.recording import Annotations, PitchRange, Recording
from speechmotor.schemas.results.measures import COLUMNS, Assessment, Measured
from speechmotor.schemas.results.visit import MeasuredVisits
from speechmotor.schemas.signals import Audio, Source
from speechmotor.store.copies import soundprints
from speechmotor.store.merging import about
from speechmotor.store.session import describe
from speechmotor.study.destinations import Destinations, Output
from speechmotor.study.faces import loose_faces
from speechmotor.study.ingesting.calibrating import loose_recording
from speechmotor.study.ingesting.filmed import filmed_recording, filmed_tasks
from speechmotor.study.ingesting.motion import with_aids
from speechmotor.study.ingesting.recordings import file_cost_s
from speechmotor.study.measuring.visits import as_sessions, visit_reports
from speechmotor.study.options import (
    File,
    Files,
    Id,
    Naming,
    Quantity,
    feature_settings,
    named,
    picked,
    positive,
)
from speechmotor.study.outputs.reports import report_footer
from speechmotor.study.pretrained import Listen, worker_gb
from speechmotor.study.questions.reference import Comparison

if TYPE_CHECKING:
    from speechmotor.study.api import Study


_ARRAY = "array"  # in place of a file's name


def measure(
    study: Study,
    files: Files | ArrayLike | Audio = (),
    rate_hz: float | None = None,
    *,
    task: str | None = None,
    kind: str | None = None,
    text: str | None = None,
    subject: str | None = None,
    session: Id | None = None,
    run: Id | None = None,
    date: str | None = None,
    device: str | None = None,
    pattern: str | None = None,
    manifest: Table | None = None,
    sheet: str | None = None,
    header_row: int | str | None = None,
    date_order: str | None = None,
    age: float | None = None,
    sex: str | None = None,
    reference: File | None = None,
    report: File | None = None,
    note: str | None = None,
    listen: Listen = False,
    tier: str | None = None,
    pitch_range: PitchRange | None = None,
    channel: int | None = None,
    sensors: File | None = None,
    bite_plate: File | None = None,
    palate: File | None = None,
    lowpass: Quantity | None = None,
    rate: Quantity | None = None,
    video: bool | None = None,
    face_model: File | None = None,
    overlay: File | None = None,
    contours: File | None = None,
    textgrid: File | None = None,
    out: File | None = None,
    replace: bool = False,
) -> Measured:
    """The clinical measures of files or of an array, each with its verdict. No store is needed.

    With more naming than a task, the files are visits, which also get pooled values and a session's measures.

    Parameters
    ----------
    files
        Files or folders, what `read_audio` gave, or an array with one channel or several. Floating-point
        samples span -1 to 1, and integers the range of their type.
    rate_hz
        An array's sample rate.
    task
        "vowel", "ddk", "reading", "phrase", "monologue", or a usual name such as "pataka".
        "session" is one take of a whole visit, whose tasks are measured one by one.
    subject, session
        Whose the files are. Files are pooled only where the naming makes them one session.
    run
        The files' take.
    report
        Also write one visit's page to this HTML file.
    video
        Whether to measure the lips and the jaw of a video too. By default they are measured if the face
        model is on this computer. True downloads it.
    overlay
        Also write the video with the tracked points on it, to this MP4 file or folder. It shows the face.
    contours
        Also write the frame contours to this CSV file.
    textgrid
        Also write what was detected to this TextGrid.
    out
        Also write the measures to this CSV file.

    Returns
    -------
    Measured
        The measures and quality of each recording. A file that cannot be read is in its `refused`.
        Of visits, it also has `sessions`.

    Examples
    --------
    >>> speechmotor.measure("vowel.m4a", task="vowel").to_frame()
    >>> speechmotor.measure(samples, 44100, task="pataka").to_frame()
    >>> speechmotor.measure("bobby.tsv", sensors="map.toml", task="phrase").to_frame()
    >>> speechmotor.measure("visit", subject="PD01", pattern="{task}.*", report="PD01.html").sessions
    """
    naming, comparison = picked(Naming, locals()), Comparison.of(reference, age, sex)
    stated = {name for name, value in naming.items() if value is not None}
    is_visit = bool(stated - {"task", "kind", "text"} or report or comparison != Comparison())
    if note and not report:
        raise UsageError("--note belongs to --report.")
    sound = _given_sound(files, rate_hz, channel)
    if sound and sensors:
        raise UsageError("--sensors belongs to an articulograph's file, and this is a sound.")
    suffixes = WAVE_SUFFIXES | EMA_SUFFIXES if sensors else AUDIO_SUFFIXES
    found, refused = _named(files, sound, naming, suffixes, is_visit=is_visit)
    found = with_aids(found, sensors, bite_plate, palate)
    if (bite_plate or palate or lowpass or rate) and not any(file.sensors for file in found):
        raise UsageError("--bite-plate, --palate, --lowpass and --rate belong to movement. Add --sensors.")
    read = partial(
        _read,
        channel=channel,
        lowpass_hz=positive(lowpass, "Hz", "--lowpass"),
        rate_hz=positive(rate, "Hz", "--rate"),
    )
    comparison.require_one_person({file.label.subject for file in found})
    if report and len(visits := {"/".join(file.label.visit): 0 for file in found}) > 1:
        raise UsageError(
            f"--report describes one visit, and these files are of {len(visits)}, such as "
            f"{' and '.join([*visits][:2])}. Give one visit's files, or name them as one with --subject and "
            "--session."
        )
    if len(found) > 1 and (contours or textgrid):
        raise UsageError("--contours and --textgrid describe one recording. Give one file at a time.")
    inputs = [
        reference,
        face_model,
        None if manifest is None else path_of(manifest),
        *(() if sound else _inputs(found)),
    ]
    rule = Destinations("measure", replace=replace, inputs=inputs)
    table = rule.file(out, "table") if out else None
    frames = rule.file(contours, "table") if contours else None
    marks = rule.file(textgrid, "TextGrid") if textgrid else None
    page = rule.file(report, "page") if report else None
    settings = feature_settings(tier=tier, pitch_range=pitch_range, listen=listen)
    loose = [] if sound else found
    faces = loose_faces(study._workers, loose, rule, video=video, face_model=face_model, overlay=overlay)
    repeated = set(may_repeat(found if is_visit else ()))
    results = study._workers.map(
        partial(_measure, settings, read, frames, marks, sound),
        [(file, faces.get(file.path), file in repeated) for file in found],
        [(100 if listen else 10) * file_cost_s(file) for file in found],
        "Measuring",
        worker_gb=worker_gb(settings),
    )
    done = {str(file.path): r for file, r in zip(found, results, strict=True) if not isinstance(r, str)}
    takes = [(entry.label, assessment) for entry, assessment, _ in done.values()]
    # Files that nothing names as one session may be of several people.
    judged = at_own_pitch(takes) if is_visit else [at_own_pitch([take])[0] for take in takes]
    assessments = dict(zip(done, judged, strict=True))
    refusals = (*refused, *(result for result in results if isinstance(result, str)))
    measured = Measured(assessments, refusals, task or "")
    if is_visit:
        labels = {file: entry.label for file, (entry, _, _) in done.items()}
        sounds = {mark: one for _, _, own in done.values() for mark, one in own.items()}
        reports = tuple(
            visit_reports([(done[file][0], own) for file, own in assessments.items()], sounds, comparison)
        )
        measured = MeasuredVisits(assessments, refusals, task or "", labels, reports)
        if page and reports:
            from speechmotor.report.html.pages import write_visit

            with page.writing() as path:
                write_visit(path, reports[0], refusals, report_footer(note, share=False))
    if table and assessments:  # a run that measured nothing must not empty an earlier table
        with table.writing() as path:
            write_records(path, measured.rows, first=COLUMNS)
    return measured


def _named(
    files: object, sound: Audio | None, naming: Naming, suffixes: Collection[str], *, is_visit: bool
) -> tuple[list[NamedFile], list[str]]:
    """The files to measure, and the reasons why others are not."""
    if not (naming["task"] or naming["pattern"] or naming["manifest"] is not None):
        raise UsageError("Say what was recorded with --task or, for several tasks, --pattern or --manifest.")
    fields: Naming = {**naming, "subject": naming["subject"] or UNNAMED}
    if not sound:
        found, refused = named(cast(Files, files), suffixes, fields)
    elif naming["pattern"] or naming["manifest"] is not None:
        raise UsageError("--pattern and --manifest name files. Give this sound's --task.")
    else:
        label = stated_label({name: str(value) for name, value in fields.items() if value})
        found, refused = [NamedFile(Path(sound.info.source.name if sound.info.source else _ARRAY), label)], []
    if unknown := [file for file in found if not (file.label.kind or is_whole_visit(file.label))]:
        advice = "is not a name that tells what to measure."
        if len(unknown) == len(found):
            raise UsageError(f"The task `{found[0].label.task}` {advice} Add --kind {'|'.join(KINDS)}.")
        advice += " Rename it, as to vowel_a, pataka or reading, or give its `kind` in a manifest."
        refused += [about(file.path, f"its task `{file.label.task}` {advice}") for file in unknown]
        found = [file for file in found if file not in unknown]
    spoken = {task_key(file.label.task): file.label.task for file in found if file.label.kind in CONNECTED}
    if naming["text"] and len(spoken) > 1:
        raise UsageError(
            f"--text is what was said in one task, and these files hold {' and '.join(spoken.values())}. "
            "Give each its own in the column `text` of a --manifest."
        )
    if is_visit and not sound:
        found, merged = as_sessions(found, subject_stated=bool(naming["subject"]))
        refused += merged
    return found, refused


def _given_sound(given: object, rate_hz: float | None, channel: int | None) -> Audio | None:
    """The sound itself, where that is given in place of paths."""
    if isinstance(given, tuple | list) and len(given) == 2 and {np.ndim(each) for each in given} > {0}:
        raise UsageError("Give the samples and their rate as two arguments, as in measure(samples, rate_hz).")
    is_array = np.size(given) > 0 and np.asarray(given).dtype.kind in "biufc"  # type: ignore[arg-type]
    if is_array != (rate_hz is not None):
        raise UsageError("Give an array of samples with its `rate_hz`, or files without one.")
    if rate_hz is not None:
        return audio_from_samples(np.asarray(given), rate_hz, Source(_ARRAY, "", _ARRAY), channel=channel)
    if isinstance(given, Audio) and channel not in (None, given.info.channel):
        raise UsageError(f"This sound is channel {given.info.channel} alone. Give `channel` to `read_audio`.")
    return given if isinstance(given, Audio) else None


def _inputs(files: Sequence[NamedFile]) -> Iterator[File]:
    """A TextGrid that `measure` wrote beside a recording becomes the user's input once it is corrected."""
    earlier = Destinations("measure", replace=False)
    for file in files:
        yield from filter(None, (file.path, file.sensors, file.bite_plate, file.palate))
        with suppress(InputError):  # it is refused when the file is measured
            grid = in_any_case(file.path.parent, f"{file.path.stem}.TextGrid")
            if grid and not earlier.wrote(grid):
                yield grid


def _read(
    file: NamedFile,
    face: FaceTracks | None,
    *,
    channel: int | None,
    lowpass_hz: float | None,
    rate_hz: float | None,
) -> Recording:
    if face:
        return filmed_recording(file, face, channel)
    if file.sensors:
        return loose_recording(file, lowpass_hz=lowpass_hz, rate_hz=rate_hz, channel=channel)
    if file.path.suffix.lower() in WAVE_SUFFIXES | EMA_SUFFIXES:
        raise InputError("it is no sound. For an articulograph's file, add --sensors MAP.toml.")
    # Silence is not refused, as ingest would: each measure is withheld, with its reason.
    audio = read_audio(file.path, channel=channel)
    return with_tiers(Recording(file.label, audio), annotations_beside(file.path, audio.seconds))


def _measure(
    settings: FeatureSettings,
    read: Callable[[NamedFile, FaceTracks | None], Recording],
    frames: Output | None,
    marks: Output | None,
    sound: Audio | None,
    job: tuple[NamedFile, FaceTracks | None, bool],
) -> tuple[Entry, Assessment, dict[str, Soundprint]] | str:
    """A file's measures, with its soundprint if it may be a copy, or the reason why it has none."""
    file, face, may_be_copy = job
    try:
        recording = Recording(file.label, sound) if sound else read(file, face)
        if not recording.audio and (frames or is_whole_visit(file.label)):
            raise InputError(f"it has no sound, which {'--contours' if frames else 'a whole visit'} needs.")
        if settings.tier and not recording.annotations:
            raise InputError(f"--tier needs a TextGrid, and there is no {file.path.stem}.TextGrid beside it.")
        if is_whole_visit(file.label):
            tasks = filmed_tasks(recording, face, settings) if face else tasks_of(recording, settings)
            assessment = assess_visit(tasks, settings)
            analysis = Analysis(recording, settings, Findings(assessment.left_out))
            tiers_of = partial(visit_tiers, recording, tasks, assessment)
        else:
            analysis = patient_analysis(recording, settings)
            assessment, tiers_of = analysis.shared(assess), partial(_tiers, analysis)
    except InputError as error:
        if sound:  # it is no batch
            raise
        return about(file.path, error)
    if frames:
        columns = frame_contours(analysis)
        with frames.writing() as path:
            write_series(path, columns.pop("time"), columns)
    if marks:
        with marks.writing() as path:
            write_textgrid(path, tiers_of(), recording.seconds)
    return describe(recording), assessment, soundprints([recording]) if may_be_copy else {}


def _tiers(analysis: Analysis) -> Annotations:
    if not analysis.settings.listens:
        return textgrid_tiers(analysis)
    from speechmotor.features.measures.listened import aligned_tiers, corrected_tiers

    return textgrid_tiers(analysis, aligned_tiers(analysis.shared(assess).heard), corrected_tiers(analysis))
