"""Each trial of connected speech as the recognisers heard it, and its measures with their verdicts."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import isnan
from pathlib import Path
from typing import NamedTuple

from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.analysis import Analysis
from speechmotor.features.definitions import CLEAR_SNR_DB, DEFINITIONS
from speechmotor.features.detection.activity import activity
from speechmotor.features.detection.segments import Trial, trials
from speechmotor.features.detection.tiers import is_word_count, kind
from speechmotor.features.listening import Recognisers, align, hear, measures, tally, tiers
from speechmotor.features.listening.corrections import with_words
from speechmotor.features.listening.scores import BREAK_WORDS, unexplained
from speechmotor.features.listening.segmental import corner_vowels, is_arpabet, precision_by_class, sounds
from speechmotor.features.measures.quality import faults, flaw_faults, mismatch
from speechmotor.features.measures.speech import text_of
from speechmotor.features.pitch import FRAME_STEP_S
from speechmotor.features.verdicts import Conditions, Fault, Flagged, judged
from speechmotor.features.vowel.formants import formants
from speechmotor.schemas.errors import UsageError
from speechmotor.schemas.findings.listening import Heard, Hearing, Listening
from speechmotor.schemas.notes import NO_NOTE, Note, joined
from speechmotor.schemas.progress import steps
from speechmotor.schemas.recording import Annotations, Interval, Tier, spoken, within
from speechmotor.schemas.results.measures import Assessment, Basis, Measure
from speechmotor.schemas.results.pooling import FEWEST_PHONES, vowel_space

NAMES = [name for name, each in DEFINITIONS.items() if each.source == "listening"]


class Listened(NamedTuple):
    """One trial. Its times count from `start_s` of the analysis."""

    start_s: float
    text: str
    listening: Listening
    words: Tier
    phones: Tier
    doubt: Note = NO_NOTE  # of the phones


def with_listening(assessment: Assessment, analysis: Analysis) -> Assessment:
    """With each trial's words and the measures of listening, and a speaking rate of the part read."""
    if not analysis.shared(listened):
        return assessment
    unmet, snr_db = faults(analysis), analysis.shared(activity).snr_db
    if snr_db is not None and round(snr_db) < CLEAR_SNR_DB:
        unmet["clear"] = Fault(Note("not_clear", snr_db=snr_db, needed_db=CLEAR_SNR_DB))
    found = []
    for number, trial in enumerate(analysis.shared(trials), 1):
        conditions = Conditions(unmet, mismatch=mismatch(analysis, trial), flaws=analysis.shared(flaw_faults))
        found += [
            _of_part_read(one, analysis, conditions) if one.measure == "speaking_rate" else one
            for one in assessment.measures
            if one.trial == number
        ]
        found += _measures(analysis, number, conditions)
    return replace(assessment, measures=tuple(found), heard=tuple(_heard(analysis)))


def aligned_tiers(heard: Sequence[Heard]) -> Annotations:
    """The tiers `word` and `phone` of a whole recording. None where nobody listened."""
    words, phones = sum((one.words for one in heard), ()), sum((one.phones for one in heard), ())
    return {"word": words, "phone": phones} if heard else {}


@dataclass
class Memory:
    """What the networks gave, by a hash of what they heard. A store fills it from its cache."""

    hearings: dict[str, Hearing] = field(default_factory=dict)


def memory(_: Analysis) -> Memory:
    return Memory()


def listened(analysis: Analysis) -> tuple[Listened, ...]:
    """One for each trial, or none where the task is no connected speech."""
    if not analysis.recording.audio or kind(analysis) in ("vowel", "ddk"):
        return ()
    if not (models := analysis.settings.listen_models):
        raise UsageError("This needs the recognisers. Add --listen.")
    recognisers = Recognisers(Path(models.transcriber), Path(models.wav2vec2))
    kept = analysis.shared(memory).hearings
    earlier = dict(kept)
    kept.clear()  # so that it ends with only those that are in use
    return tuple(_of_trial(analysis, trial, recognisers, earlier) for trial in steps(analysis.shared(trials)))


def _of_trial(
    analysis: Analysis, trial: Trial, recognisers: Recognisers, earlier: dict[str, Hearing]
) -> Listened:
    span = Interval(int(trial.span.start_s / FRAME_STEP_S) * FRAME_STEP_S, trial.span.end_s)
    signal = analysis.signal[round(span.start_s * ANALYSIS_RATE_HZ) : round(span.end_s * ANALYSIS_RATE_HZ)]
    speech = [Interval(start_s - span.start_s, end_s - span.start_s) for start_s, end_s, _ in trial.phrases]
    digest = hashlib.sha256(repr(speech).encode())
    digest.update(signal.data)
    key = digest.hexdigest()
    hearing = analysis.shared(memory).hearings[key] = earlier.get(key) or hear(signal, speech, recognisers)
    text, _ = text_of(analysis, trial)
    text = "" if is_word_count(text) else text
    listening = align(signal, hearing, text=text)
    found, marked = tiers(listening), within(corrected_tiers(analysis), span)
    if marked.get("word"):
        listening = with_words(listening, marked["word"])
    doubt = NO_NOTE
    if marked.get("phone") and not is_arpabet(marked["phone"]):
        marked, doubt = {}, Note("phones_unread")
    words, phones = (marked.get(name) or found[name] for name in ("word", "phone"))
    return Listened(span.start_s, "" if listening.other_text else text, listening, words, phones, doubt)


def corrected_tiers(analysis: Analysis) -> Annotations:
    """The tiers `word` and `phone`, also named in the plural, where they are not the aligner's own."""
    recording = analysis.recording
    return {
        role: tuple(sorted(spoken(tier)))
        for name, tier in (recording.annotations or {}).items()
        if (role := name.strip().casefold().removesuffix("s")) in ("word", "phone")
        and recording.origins.get(name) != "detector"
    }


def _heard(analysis: Analysis) -> Iterator[Heard]:
    """Each trial's words and tiers, on the recording's own clock."""
    for number, one in enumerate(analysis.shared(listened), 1):
        listening, shift_s = one.listening, one.start_s
        words, phones = (analysis.splice.original(_later(tier, shift_s)) for tier in (one.words, one.phones))
        statuses = tuple((word.token, word.status) for word in listening.words if word.token is not None)
        transcript = listening.hearing.transcript if listening.supported else ""
        yield Heard(number, one.text, transcript, statuses, words, phones)


def _later(tier: Tier, shift_s: float) -> Tier:
    """To the millisecond and with no overlap, as a TextGrid keeps it."""
    moved: list[Interval] = []
    for start_s, end_s, label in tier:
        start_s = max(round(start_s + shift_s, 3), moved[-1].end_s if moved else 0.0)
        if (end_s := round(end_s + shift_s, 3)) > start_s:
            moved.append(Interval(start_s, end_s, label))
    return tuple(moved)


def _measures(analysis: Analysis, number: int, conditions: Conditions) -> Iterator[Measure]:
    """Of the trial with this number. Each carries what pooling it with other sentences needs."""
    one = analysis.shared(listened)[number - 1]
    scores = measures(one.listening)
    for name, score in scores.items():
        measure = judged(number, name, Flagged(score.value, score.reason), conditions)
        yield replace(measure, basis=Basis(score.weight))
    # Phones are as sure as the words that they were aligned to: the text's, or else the transcript's.
    of_words = scores["articulatory_precision" if one.listening.has_text else "asr_word_rate"]
    doubt = joined([of_words.reason, one.doubt])
    formants_hz = analysis.shared(formants)[round(one.start_s / FRAME_STEP_S) :]
    found = [] if isnan(of_words.value) else sounds(one.words, one.phones, one.listening.hearing, formants_hz)
    for name, (precision, count) in precision_by_class(found).items():
        few = Note("few_phones", count=count) if 0 < count < FEWEST_PHONES else NO_NOTE
        reason = joined([doubt, few]) if count or not found else NO_NOTE
        measure = judged(number, name, Flagged(precision, reason), conditions)
        yield replace(measure, basis=Basis(count))
    vowels = corner_vowels(found)
    for name, value in vowel_space(vowels).items():
        measure = judged(number, name, Flagged(value if not isnan(value) else 0.0, doubt), conditions)
        if (
            isnan(value) and measure.value is not None
        ):  # its other reasons are kept for the session, which may have vowels enough
            reason = joined([Note("few_vowels"), measure.reason]) if found else doubt or Note("no_words")
            measure = replace(measure, value=None, verdict="withheld", reason=reason)
        yield replace(measure, basis=Basis(vowels=vowels))


def _of_part_read(rate: Measure, analysis: Analysis, conditions: Conditions) -> Measure:
    """The speaking rate again, where what was said is more or less than the text."""
    listening = analysis.shared(listened)[rate.trial - 1].listening
    counts, score = tally(listening), measures(listening)["asr_reading_rate"]
    departs = counts.skipped or counts.read < counts.words or counts.extra >= BREAK_WORDS
    is_unsure = listening.readings > 1 or rate.reason.code in (
        "text_mismatch",
        "text_unread",
        "text_excluded",
    )
    if listening.other_text or (listening.followed and counts.read and (departs or is_unsure)):
        return judged(rate.trial, rate.measure, Flagged(score.value, score.reason), conditions)
    if counts.read and score.reason and rate.value is not None:
        own = [word for word in listening.words if word.status != "extra"]
        if isnan(score.value) or unexplained(own, listening.hearing):
            return replace(rate, verdict="doubtful", reason=joined([score.reason, rate.reason]))
    return rate
