"""The table of feature sets, and the version of each group of values. Reading it imports no set.

Raise a group's version when any of its values can change, also through shared code, or when it loses a
column. A new measure raises none. Then run `python tests/features/test_versions.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from speechmotor.features.definitions import DEFINITIONS, definition_of, motion_names
from speechmotor.schemas.features import INTELLIGIBILITY, TIMING, FeatureVector
from speechmotor.schemas.results.models import Model

if TYPE_CHECKING:
    from speechmotor.features.analysis import Analysis


SEGMENTS = "segments"  # the trials, phrases and syllables that `clinical` and every model rest on
TAKES = "takes"  # what is left out as not the patient's task, on which every set rests

# Every other group is at version 1. The groups of `clinical` are those of features/definitions.py.
_RAISED = {
    TIMING: 4,  # also for how every set is taken from the utterances, and for the simulated changes
    TAKES: 5,
    SEGMENTS: 4,
    "articulatory": 2,
    "clinical/cepstrum": 3,
    "clinical/coordination": 2,
    "clinical/ddk": 3,
    "clinical/duration": 3,
    "clinical/formants": 3,
    "clinical/harmonics": 4,
    "clinical/kinematics": 2,
    "clinical/pauses": 3,
    "clinical/perturbation": 5,
    "clinical/pitch": 4,
    "clinical/prosody": 4,
    "clinical/rate": 3,
    "clinical/repetition": 2,
    "clinical/rhythm": 3,
    "clinical/stability": 3,
    "clinical/tremor": 4,
    "clinical/vowel space": 3,
    "compare": 4,
    "encoder": 3,
    "parkinson": 4,
}


@dataclass(frozen=True)
class FeatureSet:
    """A module of this package with a function `extract(analysis) -> FeatureVector`."""

    name: str
    signals: tuple[Literal["audio", "motion"], ...]  # it applies to a recording that has any of these
    cost: float  # rough CPU seconds per second of recording, to judge whether more workers pay
    settings: tuple[str, ...] = ()  # the fields of FeatureSettings that it reads

    def extract(self, analysis: "Analysis") -> FeatureVector:
        vector: FeatureVector = import_module(f"speechmotor.features.{self.name}").extract(analysis)
        return vector


FEATURE_SETS = {
    feature_set.name: feature_set
    for feature_set in (
        FeatureSet("compare", ("audio",), 0.001, ("window_s", "shift_s")),
        FeatureSet("articulatory", ("motion",), 0.002, ("window_s", "shift_s")),
        FeatureSet("parkinson", ("audio",), 0.002),
        FeatureSet("clinical", ("audio", "motion"), 0.006, ("tier",)),
        FeatureSet("timing", ("audio", "motion"), 0.001, ("tier",)),
        FeatureSet("intelligibility", ("audio",), 0.0, ("tier",)),  # listening is costed by itself
        FeatureSet("encoder", ("audio",), 0.02, ("encoder_sha256",)),
    )
}


def group_of(family: str, column: str) -> str:
    """The measures of `clinical` fall into groups. Each other set is one group."""
    if family != "clinical":
        return family
    definition = definition_of(column)
    return INTELLIGIBILITY if definition.source == "listening" else f"clinical/{definition.group}"


VERSIONS = {
    group: _RAISED.get(group, 1)
    for group in (
        *(name for name in FEATURE_SETS if name != "clinical"),
        TAKES,
        SEGMENTS,
        *(group_of("clinical", name) for name in DEFINITIONS),
    )
}


def versions_of(family: str) -> dict[str, int]:
    return {group: version for group, version in VERSIONS.items() if group.partition("/")[0] == family}


def clinical_version() -> int:
    """One number for a paper or a report to cite. It rises with every correction of a measure."""
    others = VERSIONS[TAKES], *versions_of("clinical").values()
    return VERSIONS[SEGMENTS] + sum(version - 1 for version in others)


def is_corrected(group: str, recorded: Mapping[str, int]) -> bool:
    """Whether a group has changed since a model recorded these versions."""
    return VERSIONS.get(group) != recorded.get(group, 1)


def groups_used(model: Model) -> list[str]:
    """The groups that a model's predictions depend on."""
    groups = {TAKES, SEGMENTS, TIMING, *model.card.families}
    if "clinical" in groups:
        measures = {*DEFINITIONS, *(name for name, _, _ in motion_names(model.card.sensors))}
        used = {name for names in model.layout.features for name in names} & measures
        groups = groups - {"clinical"} | {group_of("clinical", name) for name in used}
    return sorted(groups)
