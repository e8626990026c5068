"""Whether a held vowel's formants are its own resonances, and not harmonics or a choice between two."""

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.pitch import pitch
from speechmotor.features.timebase import frames_between, median
from speechmotor.features.verdicts import Flagged, Values
from speechmotor.features.vowel import steady_part
from speechmotor.features.vowel.formants import resonances
from speechmotor.schemas.arrays import F64, Mask
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import Interval

_HIGHEST_F0_HZ = 260.0  # above it, the tract rings too briefly, and a harmonic passes for a resonance
_FEWEST_HARMONICS = 5  # up to a formant. With more, the nearest one is within a tenth of it anyway
# From this pitch on, the second harmonic draws F1 onto itself from over a tenth away.
_DRAWING_F0_HZ, _ON_HARMONIC = 180.0, 0.15  # of the pitch, to each side of that harmonic
# A pole broader than either only shapes the slope of the spectrum, or the noise that hides the formant.
_BROADEST_HZ, _BROADEST_SHARE = 400.0, 0.5  # of its frequency
_SAME_FORMANT = 0.15  # as a log ratio to the median
_STEADY_SHARE = 0.7  # of the frames: under it, another tracker disagrees five times as often


def doubted_formants(analysis: Analysis, span: Interval) -> Values:
    """Those of `f1` and `f2` that cannot be trusted."""
    f0_hz = analysis.shared(pitch).f0_hz
    steady = steady_part(f0_hz, frames_between(span.start_s, span.end_s))
    usual_f0_hz, doubted = median(f0_hz[steady]), Values()
    for name, (track_hz, widths_hz) in zip(("f1", "f2"), analysis.shared(resonances)[steady].T, strict=False):
        if len(known_hz := track_hz[~np.isnan(track_hz)]):
            usual_hz, width_hz = median(known_hz), median(widths_hz)
            share = float(np.mean(np.abs(np.log(known_hz / usual_hz)) < _SAME_FORMANT))
            if between_harmonics(usual_hz, usual_f0_hz):
                doubted[name] = Flagged(usual_hz, Note("sparse_harmonics", f0_hz=usual_f0_hz))
            elif share < _STEADY_SHARE:
                doubted[name] = Flagged(usual_hz, Note("unsteady_formant", share=share))
            elif width_hz > min(_BROADEST_HZ, _BROADEST_SHARE * usual_hz):
                doubted[name] = Flagged(usual_hz, Note("broad_formant", hz=width_hz))
    return doubted


def between_harmonics(formant_hz: float | F64, f0_hz: float | F64) -> Mask:
    """Whether the harmonics lie too far apart to show a formant."""
    harmonic = np.divide(formant_hz, f0_hz)
    is_drawn = (f0_hz > _DRAWING_F0_HZ) & (abs(harmonic - 2) < _ON_HARMONIC)
    return np.asarray(is_drawn | ((f0_hz > _HIGHEST_F0_HZ) & (harmonic < _FEWEST_HARMONICS)))
