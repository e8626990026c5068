"""How a session compares with the cohort that a model was trained on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from speechmotor.modeling.layout import slot_of
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.findings.takes import SPEAKER_DOUBTS
from speechmotor.schemas.labels import Label
from speechmotor.schemas.names import task_key
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.measures import CLEAR_SNR_DB, Quality
from speechmotor.schemas.results.models import Layout, RecordingConditions, Trained

_ANALYSED_HZ = 8000.0  # features see nothing above it
_BANDWIDTH_TOLERANCE = 1.15
_COMMON_SHARE = 0.1  # of the cohort's recordings: a problem this common is part of its validated error
_NOISIER_PERCENTILE = 5
_FEWEST_FOR_RANGE = 8  # sessions: a new value lies outside the range of seven one time in four
_SNR_TOLERANCE_DB = 3.0  # two takes in one room differ by this much


def slot_name(layout: Layout, label: Label) -> str | None:
    """The model's task that a recording serves, if any."""
    place = slot_of(layout.slots, task_key(label.task), label.kind)
    return None if place is None else layout.slots[place].name


def conditions_of(entries: Sequence[Entry], qualities: Sequence[Quality] = ()) -> RecordingConditions:
    problems = Counter(code for quality in qualities for code in {note.code for note in quality.problems})
    snrs_db = [quality.snr_db for quality in qualities if quality.snr_db is not None]
    # A vowel that can hide no noise that matters counts as just clear.
    least_snrs_db = np.fmin(np.array([quality.least_snr_db for quality in qualities], float), CLEAR_SNR_DB)
    sounds = [entry.audio.info for entry in entries if entry.audio]
    movements = [entry.motion.info for entry in entries if entry.motion]
    bandwidths = [min(info.bandwidth_hz, _ANALYSED_HZ) for info in sounds if info.bandwidth_hz]
    return RecordingConditions(
        devices=tuple(sorted({entry.label.device.casefold() for entry in entries if entry.label.device})),
        codecs=tuple(sorted({info.codec if info.lossy else "lossless" for info in sounds})),
        bandwidth_hz=(min(bandwidths), max(bandwidths)) if bandwidths else None,
        lowpass_hz=tuple(sorted({info.lowpass_hz for info in movements if info.lowpass_hz})),
        axes=tuple(sorted({info.calibration.method for info in movements if info.calibration})),
        problems=tuple(
            sorted(code for code, count in problems.items() if count >= _COMMON_SHARE * len(qualities))
        ),
        snr_db=float(np.percentile(snrs_db, _NOISIER_PERCENTILE)) if snrs_db else None,
        movement=tuple(sorted({info.origin for info in movements})),
        least_snr_db=float(np.percentile(least_snrs_db, _NOISIER_PERCENTILE)) if qualities else None,
    )


def new_problems(quality: Quality, cohort: RecordingConditions) -> Iterator[Note]:
    """A recording's problems, but for those that the cohort often had, and as badly.

    No cohort teaches a model whose voice it hears.
    """
    for problem in quality.problems:
        if problem.code == "noisy" and quality.snr_db is not None and cohort.snr_db is not None:
            is_met = quality.snr_db > cohort.snr_db - _SNR_TOLERANCE_DB
        else:
            is_met = problem.code in cohort.problems and problem.code not in SPEAKER_DOUBTS
        if not is_met:
            yield problem
    least_db, usual_db = quality.least_snr_db, cohort.least_snr_db
    if least_db is not None and usual_db is not None and least_db < usual_db - _SNR_TOLERANCE_DB:
        yield Note("unknown_noise")


def other_movement(entries: Iterable[Entry], trained: Trained) -> Note | None:
    """Where a video's tracks would stand in for an articulograph's, or the other way round."""
    known = trained.provenance.conditions.movement
    others = _new(sorted({entry.movement for entry in entries if entry.movement}), known)
    return Note("other_movement", own=others, known=known) if others else None


def differences(entries: Sequence[Entry], trained: Trained) -> Iterator[Note]:
    """The ways in which these recordings were made unlike any of the cohort's."""
    session, cohort = conditions_of(entries), trained.provenance.conditions
    if devices := _new(session.devices, cohort.devices):
        yield Note("unlike_device", devices=devices, known=cohort.devices)
    if codecs := _new(session.codecs, cohort.codecs):
        yield Note("unlike_codec", codecs=codecs, known_codecs=cohort.codecs)
    if trained.model.card.sensors:
        if lowpass_hz := _new(session.lowpass_hz, cohort.lowpass_hz):
            yield Note("unlike_lowpass", own=lowpass_hz, known=cohort.lowpass_hz)
        if axes := _new(session.axes, cohort.axes):
            yield Note("unlike_axes", own=axes, known=cohort.axes)
    if session.bandwidth_hz and cohort.bandwidth_hz:
        low_hz, high_hz = cohort.bandwidth_hz
        for bandwidth_hz in set(session.bandwidth_hz):
            if not low_hz / _BANDWIDTH_TOLERANCE <= bandwidth_hz <= high_hz * _BANDWIDTH_TOLERANCE:
                yield (Note("unlike_bandwidth", hz=bandwidth_hz, low_hz=low_hz, high_hz=high_hz))
                break


def _new(values: Sequence[object], known: Sequence[object]) -> list[object]:
    return [value for value in values if known and value not in known]


def reference_of(
    sessions: Iterable[Mapping[tuple[str, str, str], float]],
) -> dict[str, dict[str, tuple[float, float, float]]]:
    """The spread of each clinical measure over sessions, whose values are by task, measure and unit.

    The percentiles are those between which nine new values in ten will lie, as far as the sessions reach.
    """
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for session in sessions:
        for (slot, measure, _), value in session.items():
            values[slot][measure].append(value)
    return {
        slot: {
            measure: tuple(np.percentile(seen, [5, 50, 95], method="weibull").tolist())
            for measure, seen in measures.items()
            if len(seen) >= _FEWEST_FOR_RANGE
        }
        for slot, measures in values.items()
    }
