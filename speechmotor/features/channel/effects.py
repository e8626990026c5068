"""The flaws that a recording can have, and which measures each spoils. `signs` recognises them.

The lists were chosen on half of the speakers of `benchmarks/accuracy/channel.py`.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from speechmotor.features.definitions import (
    DEFINITIONS,
)
from speechmotor.schemas.results.measures import Verdict

Flaw = Literal[
    "background",
    "babble",
    "babble_or_gain",
    "unknown_noise",
    "covering_noise",
    "noise_gate",
    "hum",
    "hidden_clipping",
    "flattening",
    "reverberation",
    "slight_echo",
    "faint_echo",
    "automatic_gain",
    "unknown_gain",
    "limiter",
    "spectral_holes",
    "noise_reduction",
    "spectral_gate",
    "codec_holes",
    "codec_noise",
    "unknown_blocks",
    "speech_codec",
    "no_low_band",
    "telephone_band",
    "weak_voicing",
    "aphonia",
]


class Effect(NamedTuple):
    """What one flaw means."""

    doubtful: frozenset[str]
    withheld: frozenset[str] = frozenset()


def _named(*names: str) -> frozenset[str]:
    """Measures of sound, by their own name or their group's."""
    sound = [each for each in DEFINITIONS.values() if each.source in ("audio", "listening")]
    return frozenset(each.name for each in sound if each.name in names or each.group in names)


_QUALITY = ("perturbation", "harmonics", "cepstrum", "pitch_period_entropy", "subharmonic_percent", "avqi")
_AMPLITUDE_TREMOR = ("amplitude_tremor_rate", "amplitude_tremor_depth")
_SHIMMER = ("shimmer_local", "shimmer_apq5", "model_shimmer")
_LEVEL = ("intensity_sd", "stress_sd", "rhythm")
_PITCH = ("pitch", "f0_range", "pitch_period_entropy", "tremor", "perturbation", "subharmonic_percent")
_FORMANTS = ("formants", "spoken vowels")
_OF_VOICE = (
    *_PITCH,
    "hnr",
    "h1_h2",
    "model_jitter",
    "model_shimmer",
    *_FORMANTS,
    "voice_onset_time",
)
_HEARD = ("intelligibility", "precision")
_SYLLABLES = ("syllable_count", "syllable_rate", "articulation_rate")
_TIMING = ("pauses", *_SYLLABLES, "syllable_interval_cv")
_OF_NOISE = ("perturbation", "hnr", "gne", "model_shimmer", "cepstrum", "pitch_period_entropy", "avqi")
_OF_BACKGROUND = (
    *(*_FORMANTS, *_AMPLITUDE_TREMOR, "pitch_period_entropy", "intensity_sd", "modulation_depth"),
    *("pause_percent", "pause_mean", "phrase_mean", "voiced_percent", "articulation_rate"),
)
_OF_BABBLE = (*_TIMING, *_LEVEL, "f0_sd", "f0_range", "stability", "tremor", "duration")
_OF_CLICKS = ("hnr", "cepstrum", "gne", "avqi", *_SHIMMER)
_OF_EVEN_GAIN = (*_LEVEL, *_SYLLABLES, "syllable_interval_cv", "voiced_percent", "cepstrum")
_OF_LINE = (
    *(*_QUALITY, *_AMPLITUDE_TREMOR, *_LEVEL, *_FORMANTS, *_SYLLABLES),
    *("stability", "syllable_interval_cv", "voiced_percent", "f0_range"),
)
_NEARLY_ALL = (
    *(*_QUALITY, *_TIMING, *_LEVEL, *_FORMANTS, *_HEARD, "pitch", "f0_range", "tremor", "stability"),
    *("duration", "voice_onset_time", "ddk_interval_cv"),
)

EFFECTS: dict[Flaw, Effect] = {
    "background": Effect(_named(*_OF_BACKGROUND)),
    "babble": Effect(_named(*_OF_BABBLE)),
    "babble_or_gain": Effect(_named(*_OF_BABBLE)),
    "unknown_noise": Effect(_named(*_OF_NOISE, *_FORMANTS)),
    "covering_noise": Effect(_named(*_OF_NOISE, *_OF_BACKGROUND, *_LEVEL, "h1_h2")),
    "noise_gate": Effect(_named(*_OF_NOISE, *_OF_BACKGROUND)),
    "hum": Effect(_named(*_QUALITY, "tremor", "stability")),
    "hidden_clipping": Effect(_named(*_QUALITY, *_AMPLITUDE_TREMOR, *_LEVEL, *_FORMANTS, "precision")),
    "flattening": Effect(_named(*_SYLLABLES), _named(*_SHIMMER, *_AMPLITUDE_TREMOR)),
    "reverberation": Effect(_named(*_NEARLY_ALL)),
    "slight_echo": Effect(_named(*_QUALITY, *_AMPLITUDE_TREMOR, *_FORMANTS, "stability", "phonation_time")),
    "faint_echo": Effect(_named("perturbation", "hnr", "model_jitter", "model_shimmer", "voiced_percent")),
    "automatic_gain": Effect(
        _named(*_QUALITY, *_AMPLITUDE_TREMOR, *_TIMING, *_LEVEL, "ddk_intensity_decay", "duration")
        | _named("f0_sd", "f2_slope")
    ),
    "unknown_gain": Effect(_named(*_OF_EVEN_GAIN)),
    "limiter": Effect(_named(*_OF_EVEN_GAIN, "pauses")),  # it lifts breaths to the level of speech
    "spectral_holes": Effect(_named(*_QUALITY, "tremor", "stability", *_FORMANTS, "precision")),
    "noise_reduction": Effect(
        _named(*_QUALITY, *_FORMANTS, *_TIMING, *_AMPLITUDE_TREMOR, *_LEVEL, "stability", "precision")
        | _named("ddk_interval_cv", "ddk_intensity_decay", "voice_onset_time")
    ),
    "spectral_gate": Effect(_named(*_NEARLY_ALL, "ddk")),
    "codec_holes": Effect(_named("cepstrum", "gne", "avqi")),
    "codec_noise": Effect(_named(*_OF_CLICKS)),
    "unknown_blocks": Effect(_named(*_OF_CLICKS)),
    "speech_codec": Effect(_named(*_QUALITY, *_AMPLITUDE_TREMOR, "stability", *_FORMANTS, "precision")),
    "no_low_band": Effect(_named(*_OF_LINE, *_HEARD, "pitch"), _named("h1_h2")),
    "telephone_band": Effect(_named(*_OF_LINE)),
    "weak_voicing": Effect(_named(*_OF_VOICE)),
    "aphonia": Effect(_named(*_SYLLABLES, "syllable_interval_cv", "ddk_interval_cv"), _named(*_OF_VOICE)),
}


def verdict_under(present: Iterable[Flaw], measure: str) -> Verdict:
    """The best verdict that a measure can have in a recording with these flaws.

    Parameters
    ----------
    present
        As `flaws` gives them.
    measure
        A measure's name.

    Examples
    --------
    >>> verdict_under(["no_low_band"], "h1_h2"), verdict_under(["no_low_band"], "pause_count")
    ('withheld', 'ok')
    """
    effects = [EFFECTS[flaw] for flaw in present]
    if any(measure in effect.withheld for effect in effects):
        return "withheld"
    return "doubtful" if any(measure in effect.doubtful for effect in effects) else "ok"
