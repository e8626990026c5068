"""A study's features and signals, for use outside speechmotor."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from speechmotor.features.sets import FEATURE_SETS
from speechmotor.report.measures import (
    EXCLUSIONS_FILE,
    MEASURE_FILES,
    tidy_columns,
    tidy_records,
    wide_records,
    write_exclusions,
    write_measures,
)
from speechmotor.report.signals import signal_files, write_signals
from speechmotor.report.spreadsheet import write_features
from speechmotor.schemas.annotations import Exclusion
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError, StoreError, UsageError
from speechmotor.schemas.features import INTELLIGIBILITY, FeatureTable
from speechmotor.schemas.labels import RecordingKey, safe_name
from speechmotor.schemas.recording import PitchRange, Recording
from speechmotor.schemas.results.sessions import SessionSummary
from speechmotor.store.folder import Store
from speechmotor.study.destinations import Destinations, Output
from speechmotor.study.extraction import Request, extract_all, to_table
from speechmotor.study.options import File, Id, Names, Quantity, feature_settings, names
from speechmotor.study.outputs.sessions import summarise_sessions
from speechmotor.study.outputs.sharing import Shared, coded_order, shared_columns, warn_of_other_files
from speechmotor.study.pretrained import Listen
from speechmotor.study.segmenting.tracks import Extras
from speechmotor.study.selection import select

if TYPE_CHECKING:
    import pandas as pd

    from speechmotor.study.api import Study

_DEFAULT_ENCODER = "whisper-base"

logger = logging.getLogger(__name__)


def features(
    study: Study,
    sets: Names,
    *,
    subject: str | None = None,
    session: Id | None = None,
    where: str | None = None,
    by: str = "recording",
    groups: Names = (),
    encoder: str | None = None,
    listen: Listen = False,
    window: Quantity | None = None,
    shift: Quantity | None = None,
    tier: str | None = None,
    pitch_range: PitchRange | None = None,
    out: File | None = None,
    replace: bool = False,
    share: bool = False,
) -> pd.DataFrame:
    """Features as a DataFrame: subject, session, task and run, then a column for each feature.

    Examples
    --------
    >>> study.features(["compare", "clinical"], subject="PD01")
    """
    return feature_table(**locals()).to_frame()


def feature_table(
    study: Study,
    sets: Names,
    *,
    subject: str | None = None,
    session: Id | None = None,
    where: str | None = None,
    by: str = "recording",
    groups: Names = (),
    encoder: str | None = None,
    listen: Listen = False,
    window: Quantity | None = None,
    shift: Quantity | None = None,
    tier: str | None = None,
    pitch_range: PitchRange | None = None,
    out: File | None = None,
    replace: bool = False,
    share: bool = False,
) -> FeatureTable:
    """Features whose columns know their set, group and sensor. `out` also writes them as CSV.

    Examples
    --------
    >>> study.feature_table("compare").columns.group
    """
    output = study._destinations("features", replace=replace, share=share).file(out, "table") if out else None
    wanted = tuple(dict.fromkeys(map(str.casefold, names(sets))))
    if not wanted:
        raise UsageError(f"--set names no feature set. The sets are {', '.join(FEATURE_SETS)}.")
    if listen and INTELLIGIBILITY not in wanted:
        wanted += (INTELLIGIBILITY,)
    if encoder and "encoder" not in wanted:
        raise UsageError("--encoder belongs to the set `encoder`. Add that to --set.")
    if (by := by.casefold()) not in ("recording", "phrase"):
        raise UsageError(f"--by is `recording` or `phrase`, not `{by}`.")
    settings = feature_settings(
        encoder=encoder
        or (_DEFAULT_ENCODER if "encoder" in wanted and INTELLIGIBILITY not in wanted else None),
        listen=listen or INTELLIGIBILITY in wanted,
        window=window,
        shift=shift,
        tier=tier,
        pitch_range=pitch_range,
    )
    request = Request(wanted, settings, by_phrase=by == "phrase")
    catalogs = select(study._store, where).sessions(study._catalogs(subject, session))
    entries = [entry for catalog in catalogs for entry in catalog.recordings]
    fitting = [entry for entry in entries if request.names_for(entry)]
    if not fitting:
        raise InputError(
            f"No recording has the signal that {', '.join(wanted)} needs. See `speechmotor list`."
        )
    if len(fitting) < len(entries):
        logger.info(
            "Recordings without the signal for this set, which get no row: %d.", len(entries) - len(fitting)
        )
    table = to_table(extract_all(study._store, study._workers, fitting, request), request)
    known = {group.casefold(): group for group in table.columns.group}
    groups = [known.get(group.casefold(), group) for group in names(groups)]
    if unknown := [group for group in groups if group.casefold() not in known]:
        raise UsageError(f"There is no group `{unknown[0]}`. The groups are {', '.join(known.values())}.")
    table = table.take_columns([not groups or group in groups for group in table.columns.group])
    if share:
        table = Shared(study._store).table(table)
    if output:
        with output.writing() as path:
            write_features(path, table)
    return table


def measures(
    study: Study,
    *,
    subject: str | None = None,
    session: str | None = None,
    where: str | None = None,
    wide: bool = False,
    listen: Listen = False,
    pitch_range: PitchRange | None = None,
    share: bool = False,
    keep: Names = (),
) -> pd.DataFrame:
    """The clinical measures as a DataFrame, with a row for each measure of each trial.

    Parameters
    ----------
    wide
        Give a row for each session instead, with its scores.

    Examples
    --------
    >>> study.measures(wide=True)
    """
    import pandas as pd

    visits = _visits(
        study, subject, session, where, share=share, keep=keep, listen=listen, pitch_range=pitch_range
    )
    if wide:
        return pd.DataFrame(wide_records(visits, dated=not share))
    return pd.DataFrame(tidy_records(visits, dated=not share), columns=tidy_columns(visits, dated=not share))


def export_measures(
    study: Study,
    out: File,
    *,
    subject: str | None = None,
    session: str | None = None,
    where: str | None = None,
    share: bool = False,
    keep: Names = (),
    replace: bool = False,
    listen: Listen = False,
    pitch_range: PitchRange | None = None,
) -> list[Path]:
    """Write `measures`, tidy and wide, with their dictionary and a methods paragraph.

    Examples
    --------
    >>> study.export_measures("for_statistician", share=True)
    """
    # It is also a program, which `python -m` would find imported already.
    from speechmotor.features.dictionary import dictionary, methods_paragraph, methods_references

    rule = study._destinations("export measures", replace=replace, share=share)
    excluded = listed_exclusions(study, subject, session, where, share=share)
    outputs = rule.folder(out, [*MEASURE_FILES, *_exclusions_file(out, excluded)])
    visits = _visits(
        study, subject, session, where, share=share, keep=keep, listen=listen, pitch_range=pitch_range
    )
    write_measures(
        lambda name: outputs[name].writing(),
        visits,
        dictionary(),
        methods_paragraph(feature_settings(pitch_range=pitch_range).pitch_range_hz),
        methods_references(),
        excluded,
        dated=not share,
    )
    _write_exclusions(outputs, excluded)
    written = [output.path for output in outputs.values()]
    if share:
        warn_of_other_files(Path(out), written)
    return written


def listed_exclusions(
    study: Study, subject: str | None, session: Id | None, where: str | None, *, share: bool
) -> tuple[Exclusion, ...]:
    found = study.exclusions(subject=subject, session=session).exclusions
    if where and found:  # nothing is told of people whom the output is not about
        chosen = select(study._store, where)
        people = {catalog.subject for catalog in study._store.catalogs(subject) if catalog.visit in chosen}
        found = tuple(one for one in found if one.subject in people)
    return Shared(study._store).exclusions(found) if share and found else found


def _exclusions_file(out: File, excluded: Sequence[Exclusion]) -> list[str]:
    """An earlier export's list is renewed even if nothing is excluded any more."""
    return [EXCLUSIONS_FILE] if excluded or Path(out, EXCLUSIONS_FILE).exists() else []


def _write_exclusions(outputs: Mapping[str, Output], excluded: Sequence[Exclusion]) -> None:
    if EXCLUSIONS_FILE in outputs:
        with outputs[EXCLUSIONS_FILE].writing() as path:
            write_exclusions(path, excluded)


def _visits(
    study: Study,
    subject: str | None,
    session: str | None,
    where: str | None,
    *,
    share: bool,
    keep: Names,
    listen: Listen,
    pitch_range: PitchRange | None,
) -> list[SessionSummary]:
    kept = kept_columns(keep, share=share)
    if session is not None:
        study._catalogs(subject, session)  # refuses one that nobody has
    catalogs, chosen = study._catalogs(subject, None), select(study._store, where)
    visits = summarise_sessions(
        study._store,
        study._workers,
        catalogs,
        session=session,
        only=chosen,
        listen=listen,
        pitch_range=pitch_range,
    )
    return Shared(study._store).visits(visits, shared_columns(visits, kept)) if share else visits


def export_signals(
    study: Study,
    out: File,
    *,
    subject: str | None = None,
    session: str | None = None,
    from_jaw: bool = False,
    orientations: bool = False,
    share: bool = False,
    replace: bool = False,
) -> list[Path]:
    """Write each recording as a WAV, a CSV of trajectories and a TextGrid. Only the CSV is shared.

    Parameters
    ----------
    orientations
        Add the unit vector along each sensor's coil, as the columns `<sensor>_axis_x`, `_y` and `_z`.

    Examples
    --------
    >>> study.export_signals("signals", subject="PD01")
    """
    store, stems = study._store, set[str]()
    rule = study._destinations("export signals", replace=replace, share=share)
    entries = {entry.label.key: entry for entry in study._entries(subject, session)}
    codes = Shared(store) if share else None
    if codes:  # a voice identifies its owner, and annotations are free text
        if not (moving := [entry for entry in entries.values() if entry.motion]):
            raise InputError(
                "--share leaves the sound out, and these recordings hold nothing else. "
                "`export measures --share` and `features --share` give what was measured in it."
            )
        coded = {codes.recording(entry.label.key): entry for entry in moving}
        # The files' times must not tell the order of the real ids.
        entries = {key: coded[key] for key in sorted(coded, key=coded_order)}
    by_stem = {new_stem(key, stems): entry for key, entry in entries.items()}
    excluded = listed_exclusions(study, subject, session, None, share=share)
    written = _export(store, by_stem, Path(out), rule, codes, Extras(from_jaw, orientations), excluded)
    if share:
        warn_of_other_files(Path(out), written)
    return written


def _export(
    store: Store,
    entries: dict[str, Entry],
    out: Path,
    rule: Destinations,
    codes: Shared | None,
    extras: Extras,
    excluded: Sequence[Exclusion],
) -> list[Path]:
    """`entries` are by the stem of their files' names. With `codes`, only the movement is written."""
    files = [
        name
        for stem, entry in entries.items()
        for name in signal_files(
            stem,
            audio=not codes and bool(entry.audio),
            motion=bool(entry.motion),
            annotations=not codes and entry.annotations_sha256 is not None,
        )
    ]
    outputs = rule.folder(out, [*files, *_exclusions_file(out, excluded)])
    _write_exclusions(outputs, excluded)
    for visit, stems in groupby(entries, lambda stem: entries[stem].label.visit):
        with store.open(visit) as session:
            for stem in stems:
                if entries[stem] not in session.catalog.recordings:
                    key = entries[stem].label.key
                    raise StoreError(f"{key} was changed during the export. Run the command again.")
                recording = extras.read(session, entries[stem])
                if codes and recording.motion:
                    recording = Recording(recording.label, motion=codes.motion(recording.motion))
                write_signals(lambda name: outputs[name].writing(), stem, recording)
    extras.tell()
    return [output.path for output in outputs.values()]


def new_stem(key: RecordingKey, taken: set[str]) -> str:
    stem = "_".join(map(safe_name, key))
    while stem.casefold() in taken:  # ids may hold underscores themselves
        stem += "+"
    taken.add(stem.casefold())
    return stem


def kept_columns(keep: Names, *, share: bool) -> list[str]:
    if keep and not share:
        raise UsageError("--keep belongs to --share. Without it, every score column is kept.")
    return names(keep)
