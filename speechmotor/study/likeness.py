"""How a session compares with the cohort that a model was trained on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from speechmotor.modeling.layout import slot_of
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.labels import Label
from speechmotor.schemas.models import Layout
from speechmotor.schemas.results import Standing
from speechmotor.schemas.trained import Conditions, Trained
from speechmotor.study.extraction import Extracted

_ANALYSED_HZ = 8000.0  # features see nothing above it
_BANDWIDTH_TOLERANCE = 1.15


def slot_name(layout: Layout, label: Label) -> str | None:
    """The model's task that a recording serves, if any."""
    place = slot_of(layout.slots, label.task.casefold(), label.kind)
    return None if place is None else layout.slots[place].name


def conditions_of(entries: Sequence[Entry]) -> Conditions:
    sounds = [entry.audio.info for entry in entries if entry.audio]
    movements = [entry.motion.info for entry in entries if entry.motion]
    bandwidths = [min(info.bandwidth_hz, _ANALYSED_HZ) for info in sounds if info.bandwidth_hz]
    return Conditions(
        devices=tuple(sorted({entry.label.device.casefold() for entry in entries if entry.label.device})),
        codecs=tuple(sorted({info.codec if info.lossy else "lossless" for info in sounds})),
        bandwidth_hz=(min(bandwidths), max(bandwidths)) if bandwidths else None,
        lowpass_hz=tuple(sorted({info.lowpass_hz for info in movements if info.lowpass_hz})),
        axes=tuple(sorted({info.calibration.method for info in movements if info.calibration})),
    )


def differences(entries: Sequence[Entry], trained: Trained) -> Iterator[str]:
    """The ways in which these recordings were made unlike any of the cohort's."""
    session, cohort = conditions_of(entries), trained.provenance.conditions
    compared = {"device": "devices", "codec": "codecs"}
    if trained.model.card.sensors:
        compared |= {"low-pass cut-off (Hz)": "lowpass_hz", "way of finding the axes": "axes"}
    for what, field in compared.items():
        known = getattr(cohort, field)
        if known and (new := [value for value in getattr(session, field) if value not in known]):
            yield f"Its {what} ({_listed(new)}) is not the training cohort's ({_listed(known)})."
    if session.bandwidth_hz and cohort.bandwidth_hz:
        low_hz, high_hz = cohort.bandwidth_hz
        for bandwidth_hz in set(session.bandwidth_hz):
            if not low_hz / _BANDWIDTH_TOLERANCE <= bandwidth_hz <= high_hz * _BANDWIDTH_TOLERANCE:
                yield (
                    f"Its bandwidth ({bandwidth_hz:,.0f} Hz) lies outside the training cohort's "
                    f"({low_hz:,.0f} to {high_hz:,.0f} Hz)."
                )
                break


def measures_by_slot(recordings: Sequence[Extracted], layout: Layout) -> dict[tuple[str, str, str], float]:
    """One session's mean of each measure, by the model's task, the measure's name and its unit."""
    values = defaultdict(list)
    for done in recordings:
        if done.results and (slot := slot_name(layout, done.entry.label)):
            for measure in done.assessment.measures:
                if measure.value is not None:
                    values[slot, measure.measure, measure.unit].append(measure.value)
    return {key: fmean(seen) for key, seen in values.items()}


def standings(recordings: Sequence[Extracted], trained: Trained) -> tuple[Standing, ...]:
    reference = trained.provenance.reference
    return tuple(
        Standing(slot, measure, unit, value, *reference[slot][measure])
        for (slot, measure, unit), value in measures_by_slot(recordings, trained.model.layout).items()
        if measure in reference.get(slot, {})
    )


def _listed(values: Sequence[object]) -> str:
    return ", ".join(map(str, values))
