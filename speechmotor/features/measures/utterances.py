"""The stretches of speech that a model's features are taken from, one by one.

A long pause cannot be told from the gap between two files that were joined. So every pause ends an
utterance, and a session has the same utterances however its files were cut.
"""

from dataclasses import dataclass, replace

import numpy as np

from speechmotor.dsp.frames import runs
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.levels import STEP_S, frames_of, levels
from speechmotor.features.detection.segments import Trial, detected_phrases, inside, trials
from speechmotor.features.detection.tiers import annotated, kind
from speechmotor.features.kinematics.sensors import samples_of
from speechmotor.features.kinematics.tracking import trusted
from speechmotor.features.kinematics.trials import speaking
from speechmotor.features.measures import own_assessment, trial_measures
from speechmotor.features.measures.quality import mismatch
from speechmotor.schemas.recording import Interval
from speechmotor.schemas.results.pooling import session_values

SHORTEST_S = 0.25  # a briefer sound has too few frames for a statistic, and is often a breath or a click
_HELD_DB = 6.0  # under a vowel's median level: at half its amplitude it is still swelling, or has stopped
_LONGEST_EDGE_S = 0.3  # a room's echo has died by then, so what is weak for longer is a fading voice


@dataclass(frozen=True)
class Utterance:
    """A held vowel, a train of syllables, or the connected speech between two pauses."""

    trial: Trial  # whose span is the utterance's
    number: int | None = None  # of the recording's trial, where it is a whole one

    @property
    def seconds(self) -> float:
        return self.trial.span.end_s - self.trial.span.start_s

    @property
    def weight(self) -> float:
        """In a mean over utterances. A whole trial counts once, and connected speech by its seconds."""
        return 1.0 if self.number else self.seconds


def utterances(analysis: Analysis) -> tuple[Utterance, ...]:
    """At least one: where nothing is found, the whole recording."""
    numbered = list(enumerate(analysis.shared(trials), 1))
    found = []
    for number, trial in [one for one in numbered if not mismatch(analysis, one[1])] or numbered:
        spans = _spoken(analysis, trial)
        if kind(analysis) not in ("vowel", "ddk"):
            found += [Utterance(Trial(span, (span,), inside(trial.syllables, span))) for span in spans]
        elif spans:
            found.append(Utterance(replace(trial, span=Interval(spans[0].start_s, spans[-1].end_s)), number))
    whole = Utterance(Trial(Interval(0.0, analysis.recording.seconds)), 1)
    return tuple([one for one in found if one.seconds >= SHORTEST_S] or found or [whole])


def held_part(analysis: Analysis, utterance: Utterance) -> Interval:
    """A vowel without its swell and its echo, which one file holds and the next has had cut off.

    Any other utterance is whole.
    """
    span = utterance.trial.span
    if kind(analysis) != "vowel" or not analysis.recording.audio:
        return span
    frames = frames_of(span)
    if not len(level_db := analysis.shared(levels).level_db[frames]):
        return span
    first, last = frames.start + np.flatnonzero(level_db > np.median(level_db) - _HELD_DB)[[0, -1]]
    return Interval(
        float(np.clip(first * STEP_S, span.start_s, span.start_s + _LONGEST_EDGE_S)),
        float(np.clip((last + 1) * STEP_S, span.end_s - _LONGEST_EDGE_S, span.end_s)),
    )


def values_of(analysis: Analysis, utterance: Utterance) -> dict[str, float]:
    """An utterance's clinical measures. A doubtful value counts, and a withheld one is missing."""
    if utterance.number:
        measures = [
            each for each in analysis.shared(own_assessment).measures if each.trial == utterance.number
        ]
    else:
        measures = trial_measures(analysis, 1, utterance.trial)
    values = session_values([measures])
    values.pop("speaking_rate", None)  # the text is the whole recording's
    if kind(analysis) == "vowel" and "cpps" in values:
        values["phonation_time"] = utterance.seconds  # the measure is withheld once the silence is trimmed
    return values


def _spoken(analysis: Analysis, trial: Trial) -> list[Interval]:
    """A trial's stretches of speech, inside any marked phrases: as heard or, without sound, as moved."""
    windows = trial.phrases if trial.phrases and annotated(analysis, "phrase") else (trial.span,)
    if heard := [span for window in windows for span in detected_phrases(analysis, window)]:
        return heard
    if not (motion := analysis.recording.motion):
        return []
    samples = samples_of(motion, trial.span)
    tracks_mm = [motion.positions_mm[sensor][samples] for sensor in trusted(motion)]
    edges = np.transpose(runs(speaking(analysis, motion, trial, tracks_mm))) + samples.start
    return [Interval(*ends_s) for ends_s in (motion.start_s + edges / motion.rate_hz).tolist()]
