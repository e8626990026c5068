"""Applying a trained model. This imports numpy alone, as start-up is most of the time of one prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from speechmotor.modeling.classes import Calibrator, class_prefix
from speechmotor.modeling.estimators.fitted import FittedSVR
from speechmotor.modeling.layout import Inputs, arrange, describe, pool, syllables_per_take
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.features import FeatureTable
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.evaluation import Prediction
from speechmotor.schemas.results.measures import Verdict
from speechmotor.schemas.results.models import Model, Slot

_NOTABLE_SHARE = 0.1  # of the model's weight, missing or out of range
_MOST_SHARE = 0.5  # of it, missing or far out: the prediction would rest on little that the model has met
_FAR_RANGES = 0.5  # beyond the cohort's range, as a share of that range


def predict(model: Model, table: FeatureTable) -> list[Prediction]:
    """One prediction for each session of the table, in its order. Columns are matched by name."""
    card, inputs = model.card, arrange(model.layout, table)
    machine = FittedSVR.from_arrays(model.arrays)
    half_width = float(model.arrays["half_width"])
    bounds = model.arrays.get("scale_bounds", machine.bounds)  # a file of the first release has one for both
    pooled = np.clip(
        pool(machine.predict(inputs.values), inputs.session_of_row, len(inputs.sessions)), *bounds
    )
    trained_on = {subject.casefold() for subject in card.subject_ids}
    unit = card.scale.unit if card.scale else ""

    predictions = []
    for place, (key, lacking) in enumerate(zip(inputs.sessions, inputs.lacking, strict=True)):
        if lacking:
            reason = Note("lacking", parts=lacking)
            predictions.append(
                Prediction(*key, None, None, None, (reason,), card.target, unit, verdict="withheld")
            )
            continue
        rows = inputs.values[inputs.session_of_row == place].take(machine.columns, axis=1)
        notes = [*_mistimed(table, model.layout.slots, inputs.used[place]), *_unlike_training(model, rows)]
        if _is_foreign(model, rows):
            reasons = (*notes, Note("too_unlike"))
            predictions.append(
                Prediction(*key, None, None, None, reasons, card.target, unit, verdict="withheld")
            )
            continue
        verdict: Verdict = "doubtful" if notes else "ok"
        if key.subject.casefold() in trained_on:
            notes.append(Note("trained_on_subject"))
        if np.isclose(pooled[place], machine.bounds).any() and not np.isclose(pooled[place], bounds).any():
            notes.append(Note("at_range_end", low=card.score_range[0], high=card.score_range[1]))
        if not card.validation.beats_mean:
            notes.append(Note("no_better_than_mean"))
        value, low, high = np.clip(pooled[place] + np.array([0, -half_width, half_width]), *bounds).tolist()
        predictions.append(
            Prediction(*key, value, low, high, tuple(notes), card.target, unit, verdict=verdict)
        )
    calibrator = Calibrator.from_arrays(model.arrays)
    return _with_classes(predictions, model, inputs, calibrator) if calibrator else predictions


def _with_classes(
    predictions: list[Prediction], model: Model, inputs: Inputs, calibrator: Calibrator
) -> list[Prediction]:
    names, (low, high) = model.card.classes, model.arrays["scale_bounds"]
    outputs = []
    for prefix in map(class_prefix, range(len(names) if len(names) > 2 else 1)):
        machine = FittedSVR.from_arrays({name: model.arrays[prefix + name] for name in FittedSVR._fields})
        pooled = pool(machine.predict(inputs.values), inputs.session_of_row, len(inputs.sessions))
        outputs.append(np.clip((pooled - low) / (high - low), 0, 1))
    probabilities = calibrator.probabilities(np.column_stack(outputs))
    found = []
    for one, shares, called in zip(
        predictions, probabilities.tolist(), calibrator.called(probabilities).tolist(), strict=True
    ):
        with_class = replace(
            one,
            predicted_class=names[called],
            probability=shares[called if len(names) > 2 else 1],
            probabilities=dict(zip(names, shares, strict=True)),
        )
        if len(names) > 2:
            with_class = replace(with_class, prediction=float(called), low=None, high=None)
        found.append(one if one.prediction is None else with_class)
    return found


def _mistimed(table: FeatureTable, slots: Sequence[Slot], by_slot: list[list[int]]) -> Iterator[Note]:
    """Half a passage would pass for quick speech, and two readings in one file for slow."""
    for slot, rows in zip(slots, by_slot, strict=True):
        if slot.take_syllables:
            (least, most), found = slot.take_syllables, syllables_per_take(table, rows, slot)
            if found < least or found > most:
                yield Note("other_amount", slot=describe(slot), found=found, least=least, most=most)


def _unlike_training(model: Model, rows: F32) -> list[Note]:
    arrays, notes = model.arrays, []
    missing = np.isnan(rows).mean(axis=0) @ arrays["shares"]
    if missing > _NOTABLE_SHARE + float(arrays["usual_missing"]):  # some are undefined for most people
        notes.append(Note("imputed_features", share=missing))
    outside = ((rows < arrays["lowest"]) | (rows > arrays["highest"])).mean(axis=0) @ arrays["shares"]
    if outside > max(_NOTABLE_SHARE, float(arrays["usual_outside"])):
        notes.append(Note("outlying_features", share=outside))
    return notes


def _is_foreign(model: Model, rows: F32) -> bool:
    """A patient who is worse than the whole cohort lies just beyond its range, and is still predicted."""
    lowest, highest = model.arrays["lowest"], model.arrays["highest"]
    reach = _FAR_RANGES * (highest - lowest)
    shares, usual = model.arrays["shares"], float(model.arrays["usual_missing"])
    far = ((rows < lowest - reach) | (rows > highest + reach)).mean(axis=0) @ shares
    missing = max(np.isnan(rows).mean(axis=0) @ shares - usual, 0)  # some are undefined for most people
    return bool(far + missing > _MOST_SHARE * (1 - usual))
