"""Scores into the store, and out of it as a target and covariates."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from speechmotor.modeling.target import Covariates, Target
from speechmotor.schemas.catalog import Catalog
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.labels import SessionKey
from speechmotor.schemas.outcomes import ScoresResult
from speechmotor.schemas.scales import INTELLIGIBILITY, INTELLIGIBLE_RATE, SPEAKING_RATE, scale_of
from speechmotor.schemas.scores import Score, column_name, covariate_of
from speechmotor.store.folder import Store
from speechmotor.store.scores import editing_scores, key_of, load_scores

Column = dict[SessionKey, float | str]

_INTELLIGIBLE_RATE = "intelligible_rate"
_NAMED = 10  # in a notice
_NEGATIVE_WORDS = {
    "no",
    "n",
    "false",
    "control",
    "controls",
    "healthy",
    "hc",
    "normal",
    "negative",
    "absent",
    "none",
}

logger = logging.getLogger(__name__)


def ingest_scores(
    store: Store, path: Path, *, may_replace: bool, dry_run: bool, **layout: Any
) -> ScoresResult:
    from speechmotor.ingest.scores import read_scores

    catalogs = store.catalogs() if store.exists else []
    sheet = read_scores(path, sessions={catalog.visit: catalog.date for catalog in catalogs}, **layout)
    if not dry_run:
        store.create()
    counts: Counter[str] = Counter()
    refused = list(sheet.refused)
    with (
        nullcontext({key_of(s): s for s in load_scores(store)})
        if dry_run
        else editing_scores(store) as scores
    ):
        before: dict[tuple[str, str], list[Score]] = defaultdict(list)
        spellings = {score.subject.casefold(): score.subject for score in scores.values()}
        for score in scores.values():
            before[score.subject, score.column].append(score)
        for score in sheet.scores:
            # A subject's score holds for every session, so it and a session's score can overwrite each other.
            same = [old for old in before[score.subject, score.column] if old.session == score.session]
            overlapping = [
                old for old in before[score.subject, score.column] if None in (old.session, score.session)
            ]
            rivals = [
                old for old in (same if same and score.session else overlapping) if old.value != score.value
            ]
            if (twin := spellings.get(score.subject.casefold(), score.subject)) != score.subject:
                refused.append(
                    f"{path}: `{score.subject}` differs from the stored `{twin}` only in letter case."
                )
            elif rivals and not may_replace:
                refused.append(
                    f"{path}: {_whose(score)} has {score.column} = {_shown(score.value)}, but "
                    f"{_shown(rivals[0].value)} is stored "
                    f"for {_whose(rivals[0])}. Pass --replace to overwrite it; if these are two people, use "
                    "--id-prefix."
                )
            else:
                counts["replaced" if rivals else "unchanged" if key_of(score) in scores else "stored"] += 1
                for old in rivals:
                    if score.session is None:
                        scores.pop(key_of(old), None)
                scores[key_of(score)] = score
        joined = _joined(list(scores.values()), catalogs)
    columns = tuple(dict.fromkeys(score.column for score in sheet.scores))
    if _INTELLIGIBLE_RATE not in columns and {INTELLIGIBILITY, SPEAKING_RATE} <= set(map(scale_of, columns)):
        columns += (_INTELLIGIBLE_RATE,)
    clinical = [column for column in columns if not covariate_of(column)] or list(columns)
    unscored = tuple(
        "/".join(catalog.visit)
        for catalog in catalogs
        if not any(catalog.visit in joined.get(c, ()) for c in clinical)
    )
    return ScoresResult(
        columns,
        counts["stored"],
        counts["replaced"],
        counts["unchanged"],
        sheet.unmatched,
        unscored,
        tuple(dict.fromkeys(refused)),
        dry_run,
    )


def match_waiting_scores(store: Store, arrived: Collection[SessionKey]) -> None:
    """Give new sessions the scores that came before them, as if the sheet had come second."""
    waiting = load_scores(store)
    if not waiting:
        return
    from speechmotor.ingest.matching import respellings

    # The whole study is read only if it matters: it may hold someone else whom an id fits as well.
    if not respellings({(score.subject, score.session) for score in waiting}, arrived):
        return
    visits = [catalog.visit for catalog in store.catalogs()]
    with editing_scores(store) as scores:
        found = respellings({key[:2] for key in scores}, visits)
        moved = set()
        for key, score in list(scores.items()):
            if key[:2] not in found:
                continue
            subject, session = found[key[:2]]
            new = replace(score, subject=subject, session=session)
            if scores.setdefault(key_of(new), new) == new:
                del scores[key]
                moved.add(f"{_whose(score)} to {_whose(new)}")
    if moved:
        more = f" and {len(moved) - _NAMED:,} more" if len(moved) > _NAMED else ""
        logger.warning(
            "Scores that were stored earlier under another spelling were matched: %s%s.",
            ", ".join(sorted(moved)[:_NAMED]),
            more,
        )


def scores_by_session(store: Store, catalogs: Sequence[Catalog]) -> dict[str, Column]:
    """Each column's value for each of these sessions that has one."""
    return _joined(load_scores(store), catalogs)


def target_of(columns: Mapping[str, Column], asked: str) -> Target:
    name = column_name(asked)
    if name not in columns:
        known = (
            f"The columns are {', '.join(columns)}."
            if columns
            else "Add scores with `speechmotor ingest scores FILE`."
        )
        raise InputError(f"The study has no score called `{asked}`. {known}")
    if not columns[name]:
        raise InputError(
            f"No recording belongs to a subject and session with a score for {name}. Compare the ids in "
            "`speechmotor list` with the sheet's."
        )
    numbers = {visit: value for visit, value in columns[name].items() if not isinstance(value, str)}
    if len(numbers) < len(columns[name]):
        numbers = _two_valued(
            name, {visit: _shown(value).casefold() for visit, value in columns[name].items()}
        )
    return Target(name, numbers, scale_of(name))


def covariates_of(
    columns: Mapping[str, Column], catalogs: Sequence[Catalog], asked: Sequence[str], target: str
) -> Covariates:
    """The columns asked for, or else those that give age, sex, site and device."""
    devices: Column = {
        catalog.visit: " + ".join(sorted(used))
        for catalog in catalogs
        if (used := {entry.label.device for entry in catalog.recordings if entry.label.device})
    }
    known = {**({"device": devices} if devices else {}), **columns}
    names = [column_name(name) for name in asked] or [name for name in known if covariate_of(name)]
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"--covariates names `{unknown[0]}`, which is none of {', '.join(known)}.")
    return {name: known[name] for name in names if name != target}


def _joined(scores: Sequence[Score], catalogs: Sequence[Catalog]) -> dict[str, Column]:
    sessions = defaultdict(list)
    for catalog in catalogs:
        sessions[catalog.subject].append(catalog.visit)
    columns: dict[str, Column] = {score.column: {} for score in scores}
    # A session's own score comes last, and wins.
    for score in sorted(scores, key=lambda score: score.session is not None):
        for visit in sessions[score.subject]:
            if score.session in (None, visit.session):
                columns[score.column][visit] = score.value
    if rates := _intelligible_rates(columns):
        columns[_INTELLIGIBLE_RATE] = rates | columns.get(_INTELLIGIBLE_RATE, {})
    return columns


def _intelligible_rates(columns: Mapping[str, Column]) -> Column:
    """A session's rate as given under any name, or else intelligibility (%) / 100 x speaking rate.

    It is never stored, so it follows a corrected score, and its factors may come from two sheets.
    """
    scales = (INTELLIGIBLE_RATE, INTELLIGIBILITY, SPEAKING_RATE)
    found: dict[SessionKey, list[list[float]]] = defaultdict(lambda: [[] for _ in scales])
    for name, column in columns.items():
        if (scale := scale_of(name)) in scales:
            for visit, value in column.items():
                if not isinstance(value, str):
                    found[visit][scales.index(scale)].append(value)
    rates: Column = {}
    for visit, values in found.items():
        match values:
            case [[given], _, _]:
                rates[visit] = given
            case [[], [percent], [rate]]:
                rates[visit] = percent * rate / 100
    return rates


def _two_valued(name: str, words: dict[SessionKey, str]) -> dict[SessionKey, float]:
    levels = sorted(set(words.values()), key=lambda word: (word not in _NEGATIVE_WORDS, word))
    if len(levels) != 2:
        raise InputError(
            f"{name} holds text ({', '.join(levels[:5])}). A target must be numbers, or exactly two "
            "different words."
        )
    logger.info("%s: `%s` counts as 0 and `%s` as 1.", name, *levels)
    return {visit: float(levels.index(word)) for visit, word in words.items()}


def _whose(score: Score) -> str:
    return score.subject if score.session is None else f"{score.subject}/{score.session}"


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"
