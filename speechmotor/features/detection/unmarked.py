"""Speech that a user's tier passes over, as when it was marked in part, or before an exclusion was undone."""

import numpy as np

from speechmotor.dsp.frames import runs
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.ddk import ddk_syllables
from speechmotor.features.detection.segments import Trial, detected_phrases
from speechmotor.features.detection.syllables import nuclei
from speechmotor.features.detection.tiers import annotated
from speechmotor.schemas.notes import NO_NOTE, Note
from speechmotor.schemas.recording import Interval

_FEWEST = 3  # in a row. One or two are the detector's errors, which the user has corrected
_SLACK_S = 0.05  # between a mark and the syllable that it stands for


def unmarked_speech(analysis: Analysis, trial: Trial) -> Note:
    """Why the trial's counts, rates and pauses may be wrong, if they rest on tiers with such a gap."""
    if not trial.syllables or not (annotated(analysis, "syllable") or annotated(analysis, "phrase")):
        return NO_NOTE
    # A train is timed from its first syllable to its last, and speech by its phrases.
    timed = trial.phrases or trial.syllables
    span = Interval(timed[0].start_s, timed[-1].end_s)
    if trial.phrases:
        heard = [one for phrase in detected_phrases(analysis, span) for one in nuclei(analysis, phrase)]
    else:
        heard = list(ddk_syllables(analysis, span))
    starts_s, ends_s = np.reshape([one[:2] for one in heard], (-1, 2)).T
    first_s, last_s = np.sort([one[:2] for one in trial.syllables], axis=0).T
    begun, ended = np.searchsorted(first_s, ends_s + _SLACK_S), np.searchsorted(last_s, starts_s - _SLACK_S)
    first, stop = runs(begun == ended)
    if not (long := stop - first >= _FEWEST).any():
        return NO_NOTE
    start_s = float(analysis.splice.original_s(starts_s[first[long]])[0])
    return Note("unmarked_speech", count=int((stop - first)[long].sum()), start_s=start_s)
