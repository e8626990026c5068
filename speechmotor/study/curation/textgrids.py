"""A whole study's TextGrids: written with their sound, corrected in Praat, and read back."""

from __future__ import annotations

import hashlib
import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from speechmotor.ingest.textgrid import annotations_in, read_textgrid
from speechmotor.report.signals import signal_files, write_signals
from speechmotor.schemas.annotations import (
    SIGNATURE,
    Annotated,
    Edit,
    Stamp,
    corrected_tiers,
    in_force,
    stamp_of,
    stamped,
)
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import ChangedError, InputError, StoreError
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.findings.takes import Findings, LeftOut
from speechmotor.schemas.labels import is_litter
from speechmotor.schemas.recording import EXCLUDED, Annotations, Recording, is_exclusion, role_of
from speechmotor.schemas.results.ingest import IngestResult, Outcome
from speechmotor.store.exclusions import signal_of
from speechmotor.store.folder import Store
from speechmotor.store.merging import refusal
from speechmotor.store.session import SessionReader
from speechmotor.study.curation.annotating import editing_tiers
from speechmotor.study.extraction import current
from speechmotor.study.options import File, Files, Id, as_paths
from speechmotor.study.outputs.tables import new_stem

if TYPE_CHECKING:
    from speechmotor.study.api import Study

_CPU_SHARE = 0.003  # of a recording's length, to find its trials and syllables

logger = logging.getLogger(__name__)


def export_textgrids(
    study: Study, out: File, *, subject: str | None = None, session: Id | None = None, replace: bool = False
) -> list[Path]:
    """Write each recording's sound, and a TextGrid of its stored and detected tiers, to correct in Praat.

    Examples
    --------
    >>> study.export_textgrids("to_check", subject="PD01")
    """
    store, taken = study._store, set[str]()
    stems = {
        entry.label.key: (new_stem(entry.label.key, taken), entry)
        for entry in study._entries(subject, session)
    }
    files = (
        signal_files(stem, audio=bool(e.audio), motion=False, annotations=True) for stem, e in stems.values()
    )
    rule = study._destinations("export textgrids", replace=replace, share=False)
    outputs = rule.folder(out, [name for names in files for name in names])
    visits = [list(group) for _, group in groupby((e for _, e in stems.values()), lambda e: e.label.visit)]
    costs_s = [_CPU_SHARE * sum(entry.seconds for entry in entries) for entries in visits]
    found = study._workers.map(partial(_tiers_of_session, store), visits, costs_s, "Finding the tiers")
    for entries, grids in zip(visits, found, strict=True):
        with store.open(entries[0].label.visit) as stored:
            for entry, tiers in zip(entries, grids, strict=True):
                sound = Recording(entry.label, stored.recording(entry).audio, annotations=tiers)
                write_signals(lambda name: outputs[name].writing(), stems[entry.label.key][0], sound)
    return [output.path for output in outputs.values()]


def ingest_textgrids(
    study: Study, paths: Files, *, dry_run: bool = False, replace: bool = False
) -> IngestResult:
    """Read back what `export_textgrids` wrote. Only the tiers that you changed are stored.

    Parameters
    ----------
    paths
        TextGrids under any name, or folders of them. No sound file is needed.
    replace
        Store a corrected tier even if it was also edited in the study since the export.

    Returns
    -------
    IngestResult
        An outcome for each file. Check its `refused`.

    Examples
    --------
    >>> study.ingest_textgrids("to_check")
    """
    known = {
        _identity(entry): entry
        for catalog in study._catalogs(None, None, with_excluded=True)
        for entry in catalog.recordings
    }
    outcomes, corrected = [], defaultdict(list)
    for path in _textgrids(as_paths(paths)):
        try:
            stamp = stamp_of(read_textgrid(path))
            if stamp is None or stamp.recording not in known:
                raise InputError(_UNKNOWN if stamp else _UNSTAMPED)
            entry = known[stamp.recording]
            tiers = corrected_tiers(annotations_in(path, entry.end_s, entry.seconds), stamp)
            _warn_of_kept_corrections(study._store, entry, path, stamp, tiers)
            if tiers:
                corrected[stamp.recording].append((path, stamp, tiers))
            else:
                outcomes.append(Outcome(str(path), "unchanged", entry))
        except InputError as error:
            outcomes.append(refusal(path, error))
    for identity, files in corrected.items():
        for path, stamp, tiers in files:
            try:
                if rivals := [other for other, _, theirs in files if theirs != tiers]:
                    raise InputError(f"{rivals[0]} corrects the same recording in another way. Keep one.")
                entry = known[identity]
                with editing_tiers(study._store, entry) as (editor, now):
                    new = {name: tier for name, tier in tiers.items() if tier != now.tiers.get(name)}
                    if not replace:
                        _refuse_later_edits(now, stamp, list(new))
                    if new and not dry_run:
                        editor.annotate(entry.label.key, new, read_back=True)
                outcomes.append(Outcome(str(path), "updated" if new else "unchanged", entry))
            except (InputError, StoreError) as error:
                outcomes.append(refusal(path, error))
    return IngestResult(tuple(sorted(outcomes, key=lambda outcome: outcome.file)), dry_run)


_UNSTAMPED = (
    f"`export textgrids` did not write it, or its tier `{SIGNATURE}` was changed. "
    "Put it beside its sound file, under that file's name, and ingest that."
)
_UNKNOWN = "its recording is not in this study, or was replaced or renamed since. Export the TextGrids again."


def _identity(entry: Entry) -> str:
    return hashlib.sha256(repr((*entry.label.key, signal_of(entry))).encode()).hexdigest()[:16]


def shown_tiers(
    session: SessionReader,
    entry: Entry,
    settings: FeatureSettings,
    left_out: tuple[LeftOut, ...] | None = None,
) -> tuple[Annotations, int]:
    """The stored and the detected tiers, to correct, and the revision that they are of.

    `left_out` is what measuring has found in the recording, which is then not searched again.
    """
    from speechmotor.features.analysis import Analysis
    from speechmotor.features.detection.segments import textgrid_tiers
    from speechmotor.features.takes import patient_analysis

    now = session.annotated(entry.label.key)
    try:
        recording = current(session, entry)
        found = textgrid_tiers(
            patient_analysis(recording, settings)
            if left_out is None
            else Analysis(recording, settings, Findings(left_out))
        )
    except InputError:  # a stored tier does not fit, which is the more reason to correct it
        found = {}
    return _beside(now, found), now.revision


def _tiers_of_session(store: Store, entries: Sequence[Entry]) -> list[Annotations]:
    grids = []
    with store.open(entries[0].label.visit) as session:
        for entry in entries:
            if entry not in session.catalog.recordings:
                raise ChangedError(f"{entry.label.key} was changed during the export. Run the command again.")
            tiers, revision = shown_tiers(session, entry, FeatureSettings())
            grids.append(stamped(tiers, Stamp(_identity(entry), revision), entry.end_s))
    return grids


def _beside(now: Annotated, found: Annotations) -> Annotations:
    """The user's tiers as they are stored, and the detected ones that no such tier overrules."""
    own = {name: tier for name, tier in now.tiers.items() if now.origins[name] != "detector"}
    taken = {_meaning(name) for name, tier in own.items() if tier}
    detected = {name: tier for name, tier in found.items() if _meaning(name) not in taken}
    return {**now.tiers, **detected, **({} if EXCLUDED in taken else {EXCLUDED: ()})}


def _meaning(tier_name: str) -> str:
    return role_of(tier_name) or (EXCLUDED if is_exclusion(tier_name) else tier_name)


def _textgrids(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        found = [p for p in path.rglob("*") if p.suffix.casefold() == ".textgrid" and not is_litter(p.name)]
        if not found:
            raise InputError(f"{path}: holds no TextGrid. `speechmotor export textgrids` writes them.")
        yield from sorted(found)


def _warn_of_kept_corrections(
    store: Store, entry: Entry, path: Path, stamp: Stamp, changed: Collection[str]
) -> None:
    """A correction that was taken back in Praat cannot be told from an old copy of the file."""
    with store.open(entry.label.visit, check_seal=False) as session:
        later = _edits_since(session.annotated(entry.label.key), stamp)
    if kept := [name for edit in later if edit.read_back for name in edit.tiers if name not in changed]:
        logger.warning(
            "%s: its tier %r is as it was exported, so the correction that was read back since is kept. "
            "To change that, export the TextGrid again.",
            path,
            kept[0],
        )


def _edits_since(now: Annotated, stamp: Stamp) -> list[Edit]:
    return [edit for number, edit in in_force(now.edits).items() if number > stamp.revision]


def _refuse_later_edits(now: Annotated, stamp: Stamp, names: Sequence[str]) -> None:
    """A file may be corrected and read back many times. What else was done since, it has never seen."""
    later = _edits_since(now, stamp)
    if both := [name for name in names if any(name in edit.tiers and not edit.read_back for edit in later)]:
        raise InputError(
            f"its tier {both[0]!r} was also edited in the study since the export. "
            "Export it again and repeat your correction, or pass --replace to overrule that edit."
        )
