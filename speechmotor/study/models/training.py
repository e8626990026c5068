"""Training on a study's own cohort."""

from __future__ import annotations

import dataclasses
import logging
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from speechmotor.features.sets import VERSIONS
from speechmotor.ingest.naming.people import listed_as
from speechmotor.ingest.sheets import Table
from speechmotor.modeling.comparison import conditions_of, reference_of
from speechmotor.modeling.recipes import recipe_named
from speechmotor.schemas.errors import UsageError
from speechmotor.schemas.features import ListenModels
from speechmotor.schemas.names import task_key
from speechmotor.schemas.recording import PitchRange
from speechmotor.schemas.results.models import Card, Provenance, Trained
from speechmotor.schemas.scores import Codes, Ranges
from speechmotor.store.documents import load_model, save_model
from speechmotor.study.destinations import Destinations
from speechmotor.study.ingesting.scores import scores_by_session
from speechmotor.study.models.cohort import ModelInputs, gather
from speechmotor.study.models.evaluating import fitting
from speechmotor.study.models.met import soundprint_arrays
from speechmotor.study.models.predicting import by_visit
from speechmotor.study.models.ranges import measures_by_slot, one_group
from speechmotor.study.models.retraining import given, needs_rebuilding, options_like, recorded
from speechmotor.study.models.speech import unusable
from speechmotor.study.options import File, Names, Quantity, picked
from speechmotor.study.pretrained import Listen

if TYPE_CHECKING:
    from speechmotor.study.api import Study

logger = logging.getLogger(__name__)


def train(
    study: Study,
    target: str | None = None,
    *,
    out: File,
    like: File | None = None,
    replace: bool = False,
    recipe: str | None = None,
    selector: str | None = None,
    folds: int | None = None,
    seed: int | None = None,
    where: str | None = None,
    inputs: Names = (),
    tasks: Names = (),
    covariates: Names = (),
    missing: Codes | None = None,
    ranges: Ranges | None = None,
    people: Table | None = None,
    encoder: str | None = None,
    listen: Listen = False,
    window: Quantity | None = None,
    shift: Quantity | None = None,
    tier: str | None = None,
    pitch_range: PitchRange | None = None,
) -> Card:
    """Validate a model, fit it on every scored session, and save it.

    Parameters
    ----------
    target : str
        The score to predict.
    out : path
        The model file to write. With `replace`, it may be any existing file.
    like : path, optional
        A model whose target, recipe and settings stand for every argument that you do not give.

    Examples
    --------
    >>> study.train("motor_updrs", out="model.h5")  # doctest: +SKIP
    >>> study.train(like="model.h5", out="model_new.h5")  # doctest: +SKIP
    """
    options = given(picked(ModelInputs, locals()))
    options |= given({"target": target, "recipe": recipe, "selector": selector, "folds": folds, "seed": seed})
    from speechmotor.modeling import training

    output = Destinations("train", replace=replace).file(out, "model")
    old = load_model(Path(like)) if like else None
    if old:
        options = options_like(study, old, options)
    elif not target:
        raise UsageError("Name the score to predict with --target, or an earlier model with --like.")
    chosen = recipe_named(options.get("recipe", "auto").casefold())
    chosen.selector(options.get("selector"))
    cohort = gather(
        study,
        options["target"],
        chosen,
        picked(ModelInputs, defaultdict(lambda: None, options)),
        for_card=True,
    )
    with fitting(study._workers, cohort, "Training") as progress:
        model = training.train(
            cohort.table,
            cohort.target,
            recipe=chosen.name,
            covariates=cohort.covariates,
            progress=progress,
            selector=options.get("selector"),
            folds=options.get("folds"),
            seed=options.get("seed", 0),
        )
    trained_on = set(model.card.subject_ids)
    if old and (trained_on, model.card.sessions) != (
        set(old.model.card.subject_ids),
        old.model.card.sessions,
    ):
        counts = [count for one in (model.card, old.model.card) for count in (one.sessions, one.subjects)]
        logger.warning(
            "The cohort differs: %d sessions of %d people, where that model had %d of %d.", *counts
        )
    used = [done for done in cohort.extracted if done.entry.label.subject in trained_on]
    sessions = by_visit(used)
    among, alike = one_group([*sessions], scores_by_session(study._store, study._store.catalogs()))
    provenance = Provenance(
        dataclasses.replace(
            cohort.request.settings,
            encoder=options.get("encoder"),
            listen_models=ListenModels() if cohort.request.settings.listens else None,
        ),
        VERSIONS,
        conditions_of(
            [done.entry for done in used],
            [one for done in used if not unusable(done) and (one := done.assessment.quality)],
        ),
        reference_of(
            {name: own.value for name, own in measures_by_slot(sessions[key], model.layout).items()}
            for key in alike
        ),
        tuple(sorted({fingerprint for done in used for fingerprint in done.entry.fingerprints})),
        cohort.target_notes,
        recorded(options),
        tuple(sorted({task_key(done.entry.label.task) for done in used})),
        listed_as(trained_on, options.get("people")),
        reference_among=among,
    )
    model = dataclasses.replace(
        model,
        arrays=model.arrays | soundprint_arrays(study._store, [done.entry for done in used]),
        card=dataclasses.replace(
            model.card, notes=(*cohort.target_notes, *cohort.left_out, *model.card.notes)
        ),
    )
    with output.writing() as path:
        save_model(path, Trained(model, provenance))
    return model.card


def card(model: File) -> Card:
    """What a model file says about itself. If it must be trained again, its first note says so.

    Examples
    --------
    >>> study.card("model.h5").validation.mae
    """
    trained = load_model(Path(model))
    own, why = trained.model.card, needs_rebuilding(Path(model), trained)
    return dataclasses.replace(own, notes=(why, *own.notes)) if why else own
