"""What a model file records beside the model: how its features were made, and what its cohort was like."""

from dataclasses import dataclass

from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.models import Model
from speechmotor.schemas.results import Bounds, Prediction


@dataclass(frozen=True)
class Conditions:
    """How the training cohort was recorded."""

    devices: tuple[str, ...]
    codecs: tuple[str, ...]  # "lossless" stands for every codec that is
    bandwidth_hz: Bounds | None
    lowpass_hz: tuple[float, ...]
    axes: tuple[str, ...]  # the ways in which the anatomical axes were found


@dataclass(frozen=True)
class Provenance:
    settings: FeatureSettings  # `encoder` is the name that the user gave
    versions: dict[str, int]  # of the feature sets
    conditions: Conditions
    reference: dict[str, dict[str, tuple[float, float, float]]]  # percentiles 5, 50, 95 by slot and measure
    fingerprints: tuple[str, ...] = ()  # of the training recordings, to know them under any name
    target_notes: tuple[str, ...] = ()  # what a reader needs to understand a prediction


@dataclass(frozen=True)
class Trained:
    """A model file's contents."""

    model: Model
    provenance: Provenance


@dataclass(frozen=True)
class Predictions:
    predictions: tuple[Prediction, ...]
    refused: tuple[str, ...]  # the files that could not be read, and the sessions without a number
