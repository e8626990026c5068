"""From a store to what the models work on: a feature table, a target and covariates."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from speechmotor.features.sets import FEATURE_SETS
from speechmotor.ingest.naming.people import who_is_who
from speechmotor.ingest.scores.feature_tables import read_feature_table
from speechmotor.ingest.sheets import Table, path_of
from speechmotor.modeling.cohort import Covariates, Target
from speechmotor.modeling.recipes import Recipe
from speechmotor.modeling.target import coding_notes, covariates_of, refuse_twin_ids, target_of
from speechmotor.schemas.catalog import Catalog, Entry
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.features import ELSEWHERE, INTELLIGIBILITY, SINGLE_CHANGES, FeatureTable
from speechmotor.schemas.labels import SessionKey
from speechmotor.schemas.names import names_of_task, one_name_each, sensors_on
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import PitchRange
from speechmotor.schemas.scores import Codebook, Codes, Column, Ranges, column_name
from speechmotor.stats.where import require_matching
from speechmotor.store.copies import within_stored_tasks
from speechmotor.store.documents import load_scores
from speechmotor.store.folder import Store
from speechmotor.study.extraction import Extracted, Request, extract_all
from speechmotor.study.ingesting.copies import counted_once, refuse_copies
from speechmotor.study.ingesting.scores import scores_by_session
from speechmotor.study.models.same_voices import sound_alikes
from speechmotor.study.models.speech import changed_tables, left_out, model_request, model_table, unusable
from speechmotor.study.movement import refuse_mixed
from speechmotor.study.options import Quantity, feature_settings, names
from speechmotor.study.pretrained import Listen
from speechmotor.study.selection import select

if TYPE_CHECKING:
    from speechmotor.study.api import Study

Named = Mapping[str, Sequence[str]]  # columns, by the option that names them

logger = logging.getLogger(__name__)


class ModelInputs(TypedDict, total=False):
    """What a model may use, and how its features are computed."""

    where: str | None  # a condition on the sessions' scores and fields
    inputs: str | Sequence[str]  # audio, lips, tongue, or sensors by name; by default all that the cohort has
    tasks: str | Sequence[str]
    covariates: str | Sequence[str]  # for the baseline without speech
    missing: Codes | None  # missing-data codes: "-999,-99", or "moca=88"
    ranges: Ranges | None  # "fluency=0:10"; without a name, the target's
    encoder: str | None
    listen: Listen
    window: Quantity | None
    shift: Quantity | None
    tier: str | None
    pitch_range: PitchRange | None
    people: Table | None  # who is who: `same`, `different`, or a sheet of subject and person


@dataclass(frozen=True)
class ScoredFeatures:
    table: FeatureTable
    target: Target
    covariates: Covariates
    extracted: Sequence[Extracted]
    request: Request
    target_notes: tuple[Note, ...]
    left_out: tuple[Note, ...] = ()
    columns: Covariates = field(default_factory=dict)  # those that --with and --hold-out name


def scored_sessions(
    store: Store, column: str, material: ModelInputs
) -> tuple[list[Catalog], Mapping[str, Column], Target]:
    """The chosen sessions that have a score in `column`, and all their scores."""
    catalogs = store.catalogs()
    refuse_twin_ids(catalogs)
    refuse_copies(store, catalogs)
    codebook = Codebook.of(material.get("missing"), material.get("ranges"), target=column)
    scores = scores_by_session(store, catalogs, codebook)
    codebook.require(scores, "the study")
    chosen = select(store, material.get("where"), scores)
    catalogs, scores = chosen.sessions(catalogs), chosen.scores(scores)
    target = target_of(scores, column, codebook.over(load_scores(store)))
    scored = [catalog for catalog in catalogs if catalog.visit in target.scores]
    if unscored := len(catalogs) - len(scored):
        logger.info("Sessions without a score for %s, which are left out: %d.", target.name, unscored)
    return scored, scores, target


def gather(
    study: Study,
    column: str,
    recipe: Recipe,
    material: ModelInputs,
    *,
    for_card: bool = False,
    named: Named | None = None,
) -> ScoredFeatures:
    """The sessions that have a score in `column`, as `recipe` wants them. A card tries each change."""
    store = study._store
    scored, scores, target = scored_sessions(store, column, material)
    others = _named_columns(scores, scored, named or {}, target)
    covariates = covariates_of(scores, scored, names(material.get("covariates")), target.name)
    entries = _of_tasks(
        [entry for catalog in scored for entry in catalog.recordings], names(material.get("tasks"))
    )
    signals = _signals(entries, names(material.get("inputs")))
    if any(signals) and any("motion" in FEATURE_SETS[name].signals for name in recipe.sets):
        refuse_mixed(entries, material.get("where"))
    encoder, listen = material.get("encoder"), material.get("listen") or False
    if (encoder or listen) and recipe.name != "auto":
        option = "--encoder" if encoder else "--listen"
        raise UsageError(f"{option} belongs to recipe `auto`; `{recipe.name}` uses its paper's features.")
    settings = feature_settings(
        encoder=encoder,
        listen=listen,
        window=material.get("window"),
        shift=material.get("shift"),
        tier=material.get("tier"),
        pitch_range=material.get("pitch_range"),
    )
    is_answered = str(material.get("people")).strip().casefold() == "different"
    alike = [] if is_answered else sound_alikes(store, study._workers, entries, settings)
    target = with_people(target, {catalog.subject for catalog in scored}, material, alike)
    wanted = {"motion" if signal else "audio" for signal in signals}
    sets = [
        name
        for name in (
            *recipe.sets,
            *["encoder"] * bool(settings.encoder),
            *[INTELLIGIBILITY] * settings.listens,
        )
        if wanted & {*FEATURE_SETS[name].signals}
    ]
    if not sets:
        raise InputError(f"Recipe `{recipe.name}` needs sound, and there is none among these inputs.")
    request = model_request(sets, settings, by_phrase=recipe.by_phrase)
    twice = counted_once(entries, within_stored_tasks(store, entries))
    entries = [entry for entry in entries if signals & _signals_of(entry) and entry.label.key not in twice]
    extracted = extract_all(store, study._workers, entries, request)
    for done in extracted:
        if reason := unusable(done):
            logger.warning("%s: its sound is left out: %s", done.entry.label.key, reason)
    table = model_table(extracted, request)
    changes = [*SINGLE_CHANGES * for_card, *[ELSEWHERE] * recipe.learns_changes]
    table = replace(table, changed=changed_tables(store, study._workers, extracted, request, changes))
    columns = zip(table.columns.family, table.columns.sensor, strict=True)
    table = table.take_columns(
        [name in sets and signals.issuperset(read.split("+")) for name, read in columns]
    )
    return ScoredFeatures(
        table,
        target,
        covariates,
        extracted,
        request,
        coding_notes(target, scores),
        left_out(extracted),
        others,
    )


def gather_table(
    store: Store,
    path: Table,
    column: str,
    material: ModelInputs,
    *,
    named: Named | None = None,
    **layout: Any,
) -> ScoredFeatures:
    """A user's own feature table. Where it has no scores, the store's are used."""
    applies = ("where", "covariates", "people", "missing", "ranges")
    if given := [name for name, value in material.items() if name not in applies and value]:
        raise UsageError(f"--table brings its own features, so --{given[0]} does not apply.")
    asked = names(material.get("covariates"))
    codebook = Codebook.of(material.get("missing"), material.get("ranges"), target=column)
    pick = None if (where := material.get("where")) is None else partial(require_matching, where)
    named = named or {}
    no_features = [*asked, *(name for each in named.values() for name in each)]
    own = read_feature_table(path, column, covariates=no_features, codebook=codebook, pick=pick, **layout)
    name = column_name(column)
    catalogs = store.catalogs() if own.scores is None and store.exists else []
    scores = {name: own.scores} if own.scores else {}
    if catalogs:
        scores, codebook = scores_by_session(store, catalogs, codebook), codebook.over(load_scores(store))
    if name not in scores:
        raise InputError(
            f"{path_of(path)}: has no scores in a column `{column}`, and there is no study at {store.root} "
            "that has them. Give --target a name from the table's header."
        )
    target = target_of(scores, column, codebook)
    target = with_people(
        target, {row.subject for row in own.table.rows if row.visit in target.scores}, material
    )
    known = {**scores, **own.covariates}
    covariates = covariates_of(known, catalogs, asked, target.name)
    others = _named_columns(known, catalogs, {**named, "--time-column": ()}, target)
    notes = coding_notes(target, scores)
    return ScoredFeatures(own.table, target, covariates, (), Request(), notes, (), others)


def with_people(
    target: Target, subjects: Collection[str], material: ModelInputs, sound_alike: Sequence[list[str]] = ()
) -> Target:
    return replace(target, people=who_is_who(subjects, material.get("people"), sound_alike))


def _named_columns(
    scores: Mapping[str, Column], catalogs: Sequence[Catalog], named: Named, target: Target
) -> Covariates:
    found: dict[str, Mapping[SessionKey, float | str]] = {}
    for option, asked in named.items():
        if target.name in map(column_name, asked):
            raise UsageError(f"{option} names `{target.name}`, which is the target itself.")
        found |= covariates_of(scores, catalogs, asked, target.name, option) if asked else {}
    return found


def _of_tasks(entries: list[Entry], tasks: list[str]) -> list[Entry]:
    labels, wanted = [entry.label for entry in entries], set[str]()
    for task in tasks:
        if not (found := names_of_task(task, labels)):
            known = ", ".join(sorted(set(one_name_each(labels).values())))
            raise UsageError(f"No scored session has the task `{task}`. The tasks are {known}.")
        wanted |= found
    return [entry for entry in entries if not wanted or entry.label.task in wanted]


def _signals_of(entry: Entry) -> set[str]:
    """Named as in `Columns.sensor`: "" is sound."""
    return {*([""] if entry.audio else []), *(entry.motion.sensors if entry.motion else ())}


def _signals(entries: Sequence[Entry], inputs: list[str]) -> set[str]:
    present = set[str]().union(*map(_signals_of, entries))
    chosen: set[str] = set()
    for name in map(str.casefold, inputs):
        found = present & {""} if name in ("audio", "acoustic") else set(sensors_on(name, present))
        if not found:
            have = ", ".join(sorted(signal or "audio" for signal in present))
            raise UsageError(f"--inputs names `{name}`, which no scored session has. They have: {have}.")
        chosen |= found
    return chosen or present
