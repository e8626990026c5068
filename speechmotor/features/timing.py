"""The feature set `timing`: a recording's speech and pauses, in totals that add up over files."""

from itertools import pairwise

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.activity import activity, stretches
from speechmotor.features.measures.utterances import utterances
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.features import (
    SPEECH_TIME,
    SPOKEN_SYLLABLES,
    TIMING,
    UTTERANCE_COUNT,
    Columns,
    FeatureVector,
)

COLUMNS = Columns.of(
    [SPEECH_TIME, UTTERANCE_COUNT, SPOKEN_SYLLABLES, "sounding_time", "hesitation_count", "paused_time"],
    TIMING,
    "durations",
)
_HESITATION_S = 0.15  # longer than the closure of a stop
_LONGEST_PAUSE_S = 0.6  # joined files leave about this gap or more, so a file's end counts as such a pause


def extract(analysis: Analysis) -> FeatureVector:
    """The seconds of speech, and the numbers of utterances, of syllables and of hesitations inside them.

    `speech_time` is without the pauses, `sounding_time` without the briefer silences too, and `paused_time`
    with up to 0.6 s of the pause after each utterance.

    Parameters
    ----------
    analysis
        The recording, as `Analysis.of_signal` gives it.

    Examples
    --------
    >>> columns, values = timing.extract(analysis)
    """
    return FeatureVector(COLUMNS, by_utterance(analysis).sum(axis=0))


def by_utterance(analysis: Analysis) -> F32:
    spoken, speech = analysis.shared(utterances), analysis.shared(activity).speech
    rows = []
    for one, next_s in zip(spoken, [*(one.trial.span.start_s for one in spoken[1:]), np.inf], strict=True):
        span, seconds = one.trial.span, one.seconds
        gaps_s = np.array(
            [after.start_s - sound.end_s for sound, after in pairwise(stretches(speech, span, 0))]
        )
        pause_s = np.clip(next_s - span.end_s, 0, _LONGEST_PAUSE_S)
        hesitations = np.count_nonzero(gaps_s.round(6) > _HESITATION_S)
        rows.append(
            (seconds, 1, len(one.trial.syllables), seconds - gaps_s.sum(), hesitations, seconds + pause_s)
        )
    return np.array(rows, np.float32)
