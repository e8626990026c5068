"""Whether a held vowel's formants are its own resonances, and not harmonics or a choice between two."""

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch import pitch
from speechmotor.features.timebase import frames_between, median
from speechmotor.features.verdicts import Flagged, Values
from speechmotor.features.vowel import steady_part
from speechmotor.features.vowel.formants import formants
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import Interval

_HIGHEST_F0_HZ = 260.0  # above it, a harmonic passes for a resonance, and trackers disagree twice as often
_SAME_FORMANT = 0.15  # as a log ratio to the median
_STEADY_SHARE = 0.7  # of the frames: under it, another tracker disagrees five times as often


def doubted_formants(analysis: Analysis, span: Interval) -> Values:
    """Those of `f1` and `f2` that cannot be trusted."""
    f0_hz = analysis.shared(pitch).f0_hz
    steady = steady_part(f0_hz, frames_between(span.start_s, span.end_s))
    usual_f0_hz, doubted = median(f0_hz[steady]), Values()
    for name, track_hz in zip(("f1", "f2"), analysis.shared(formants)[steady].T, strict=False):
        if len(known_hz := track_hz[~np.isnan(track_hz)]):
            usual_hz = median(known_hz)
            share = float(np.mean(np.abs(np.log(known_hz / usual_hz)) < _SAME_FORMANT))
            if usual_f0_hz > _HIGHEST_F0_HZ:
                doubted[name] = Flagged(usual_hz, Note("sparse_harmonics", f0_hz=usual_f0_hz))
            elif share < _STEADY_SHARE:
                doubted[name] = Flagged(usual_hz, Note("unsteady_formant", share=share))
    return doubted
