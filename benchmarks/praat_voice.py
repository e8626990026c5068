"""Praat's voice measures, asked of it through parselmouth as a clinic's script would."""

import numpy as np
import parselmouth
from parselmouth.praat import call

FLOOR_HZ, CEILING_HZ = 60, 600
WHOLE = (0, 0, 0.0001, 0.02, 1.3)  # time range, shortest and longest period, largest period factor


def cpps(sound: parselmouth.Sound) -> float:
    cepstrogram = call(sound, "To PowerCepstrogram", 60, 0.002, 5000, 50)
    return call(
        cepstrogram, "Get CPPS", "no", 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust"
    )


def measures(samples: np.ndarray, rate_hz: int) -> dict[str, float]:
    """Pitch, jitter, shimmer, HNR, CPPS and formants, under speechmotor's names and in its units."""
    sound = parselmouth.Sound(samples.astype(np.float64), rate_hz)
    pitch = sound.to_pitch(pitch_floor=FLOOR_HZ, pitch_ceiling=CEILING_HZ)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    f0_hz = call(pitch, "Get quantile", 0, 0, 0.5, "Hertz")
    formants = sound.to_formant_burg(time_step=0.01, maximum_formant=5000 if f0_hz < 160 else 5500)
    return {
        "f0_median": f0_hz,
        "jitter_local": 100 * call(pulses, "Get jitter (local)", *WHOLE),
        "jitter_rap": 100 * call(pulses, "Get jitter (rap)", *WHOLE),
        "jitter_ppq5": 100 * call(pulses, "Get jitter (ppq5)", *WHOLE),
        "shimmer_local": 100 * call([sound, pulses], "Get shimmer (local)", *WHOLE, 1.6),
        "shimmer_apq5": 100 * call([sound, pulses], "Get shimmer (apq5)", *WHOLE, 1.6),
        "hnr": call(sound.to_harmonicity_cc(minimum_pitch=75), "Get mean", 0, 0),
        "cpps": cpps(sound),
        "f1": call(formants, "Get quantile", 1, 0, 0, "Hertz", 0.5),
        "f2": call(formants, "Get quantile", 2, 0, 0, "Hertz", 0.5),
    }
