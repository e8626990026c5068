"""The one table of clinical measures. Verdicts, the data dictionary and the manual all read it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from speechmotor.schemas.findings.face import LIP_CORNERS
from speechmotor.schemas.labels import KINDS, Kind
from speechmotor.schemas.names import sensors_on, standard_names
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.measures import CLEAR_SNR_DB as CLEAR_SNR_DB
from speechmotor.schemas.signals import ERRATIC_SHARE, FAILED_FIT_MM, FROM_JAW, JUMPY_SHARE, LOOSE_FIT_MM

Need = Literal["quiet", "clear", "audible", "unclipped", "uncompressed", "wideband", "voiced", "tracked"]
Source = Literal["audio", "motion", "session", "listening"]

QUIET_SNR_DB = 30.0
AUDIBLE_SNR_DB = 15.0
DROWNED_SNR_DB = 10.0
CLIPPED_SHARE = 0.001
FLATTENED_SHARE = 0.05
LOW_BIT_RATE = 60_000  # files that were encoded at 64 kb/s report a little less
WIDEBAND_HZ = 4500.0
VOICED_SHARE = 0.5
GAPPED_SHARE = 0.05
LOST_SHARE = 0.5
NOISE_SHARE_DOUBTED = 0.25  # of the power of a speed, which is then 15% too high
NOISE_SHARE_LOST = 0.5
LOUD_NOISE_MM_S = 20.0  # RMS: as fast as a small stroke
ABOVE_PALATE_MM = 2.0  # the probe's thickness and the error of head correction account for less
AVQI_TOP_HZ = 10_000
AVQI_VOWEL_S = 3.0
AVQI_SPEECH_S = 6.0  # of voiced pieces: a few sentences. A whole passage would drown the vowel
JERK_HZ = 12.0  # keeps 96% of the fastest syllable trains, at 8 Hz

NEEDS: dict[Need, str] = {
    "quiet": f"doubtful under {QUIET_SNR_DB:g} dB SNR, withheld under {DROWNED_SNR_DB:g} dB",
    "clear": f"doubtful under {CLEAR_SNR_DB:g} dB SNR",
    "audible": f"doubtful under {AUDIBLE_SNR_DB:g} dB SNR",
    "unclipped": f"doubtful with over {CLIPPED_SHARE:.1%} of the samples clipped; "
    f"shimmer and amplitude tremor are withheld over {FLATTENED_SHARE:.0%}",
    "uncompressed": f"doubtful with a lossy codec under {LOW_BIT_RATE / 1000:g} kb/s, or of unknown bit rate",
    "wideband": f"doubtful where the sound stops under {WIDEBAND_HZ / 1000:g} kHz",
    "voiced": f"doubtful where under {VOICED_SHARE:.0%} of a vowel is voiced",
    "tracked": f"doubtful with over {GAPPED_SHARE:.0%} of samples missing, withheld over {LOST_SHARE:.0%}; "
    f"doubtful with jumps at over {JUMPY_SHARE:.0%} of samples, withheld over {ERRATIC_SHARE:.0%}; "
    f"doubtful where the head's references fit worse than {LOOSE_FIT_MM:g} mm, withheld over "
    f"{FAILED_FIT_MM:g} mm; withheld for a faulty or noisy sensor; for a video, also by how it was filmed",
}

# Clipping flattens the very thing that these measure. The others it only colours.
OF_AMPLITUDE = (
    "shimmer_local",
    "shimmer_apq5",
    "model_shimmer",
    "amplitude_tremor_rate",
    "amplitude_tremor_depth",
)

SENSOR = "<sensor>_"  # stands for each sensor's name
_PAIRS = {"lip_aperture": ("upper_lip", "lower_lip"), "tongue_lip": ("tongue_tip", "lower_lip")}


@dataclass(frozen=True)
class Definition:
    name: str
    unit: str
    definition: str
    group: str
    kinds: tuple[Kind, ...]
    settings: str
    needs: tuple[Need, ...]
    shortest_s: float  # doubtful on less speech than this
    undefined: Note  # the reason to give where it has no value
    source: Source


def _group(
    group: str,
    kinds: tuple[Kind, ...],
    *measures: tuple[str, str, str],
    settings: str,
    needs: tuple[Need, ...],
    undefined: Note,
    shortest_s: float = 0.0,
    source: Source = "audio",
) -> Iterator[Definition]:
    for name, unit, definition in measures:
        yield Definition(name, unit, definition, group, kinds, settings, needs, shortest_s, undefined, source)


VOWEL: tuple[Kind, ...] = ("vowel",)
DDK: tuple[Kind, ...] = ("ddk",)
CONNECTED: tuple[Kind, ...] = ("reading", "phrase", "monologue")
_VOICE_QUALITY: tuple[Need, ...] = ("quiet", "unclipped", "uncompressed", "voiced")
_NO_VOICE = Note("unvoiced")

# fmt: off
_TABLE = (
    *_group(
        "pitch", VOWEL + CONNECTED,
        ("f0_median", "Hz", "Median fundamental frequency of the voiced frames."),
        ("f0_sd", "semitones", "Standard deviation of the fundamental frequency over the voiced frames."),
        settings="Normalised cross-correlation and Viterbi search, 50-700 Hz unless a range is stated, "
        "every 10 ms. Period doubling counts at its undoubled pitch. Connected speech is measured without "
        "its creak: the stretches that drop under the median by a leap, or lie 9 semitones under it. "
        "Up to 0.1 s at each end of a vowel is left out, here and in every measure of its sound but `cpps`, "
        "voice breaks and `phonation_time`.",
        needs=("audible", "voiced"), shortest_s=0.5, undefined=_NO_VOICE,
    ),
    *_group(
        "subharmonics", VOWEL,
        ("subharmonic_percent", "%", "Share of the voiced frames with period doubling or tripling."),
        settings="Over 6 periods, the sound differs from the next cycle (1 - correlation) by over 0.02, "
        "and by under half as much from the second, less any drift, or the third. Most of 9 neighbouring "
        "frames must agree.",
        needs=("quiet", "voiced"), shortest_s=1.0, undefined=_NO_VOICE,
    ),
    *_group(
        "perturbation", VOWEL + CONNECTED,
        ("jitter_local", "%", "Mean absolute difference of consecutive periods, over the mean period."),
        ("jitter_rap", "%", "Mean distance of a period from the mean of the 3 around it, over the mean."),
        ("jitter_ppq5", "%", "Mean distance of a period from the mean of the 5 around it, over the mean."),
        ("shimmer_local", "%", "Mean absolute difference of consecutive cycles' amplitudes, over the mean."),
        ("shimmer_apq5", "%", "Mean distance of an amplitude from the mean of 5 around it, over the mean."),
        settings="Cycles are found by waveform matching. Steps over a factor of 1.3 in period or "
        "1.6 in amplitude are left out. In connected speech the values also hold intonation and stress.",
        needs=_VOICE_QUALITY, shortest_s=1.0, undefined=Note("few_cycles"),
    ),
    *_group(
        "harmonics", VOWEL + CONNECTED,
        ("hnr", "dB", "Harmonics-to-noise ratio: the energy of the harmonic model over that of the rest."),
        ("h1_h2", "dB", "Level of the first harmonic over the second as recorded, corrected for neither the "
         "formants nor the microphone. No recording shows the microphone's part, so compare it only "
         "within one device."),
        ("model_jitter", "%", "SD of the matched periods in the model's window, over their mean."),
        ("model_shimmer", "%", "Slow variation of the amplitude inside the harmonic model's window."),
        settings="Time-varying harmonic model of 6 periods (constant for `h1_h2`) every 10 ms; mean over "
        "the voiced frames.",
        needs=_VOICE_QUALITY, shortest_s=1.0, undefined=_NO_VOICE,
    ),
    *_group(
        "cepstrum", VOWEL + CONNECTED,
        ("cpps", "dB", "Smoothed cepstral peak prominence from first to last sound, voiced or not."),
        settings="On Praat's scale: 60 Hz floor, 5 ms step, 5 kHz, pre-emphasis from 50 Hz, smoothing over "
        "10 ms and 1 ms, peak at 60-330 Hz, a robust straight trend from 1 ms.",
        needs=("quiet", "unclipped", "uncompressed", "wideband"), shortest_s=1.0,
        undefined=Note("under_one_window"),
    ),
    *_group(
        "cepstrum", CONNECTED,
        ("cpps_phrases", "dB", "Smoothed cepstral peak prominence inside the phrases."),
        settings="As `cpps`, without the pauses, which lower it.",
        needs=("quiet", "unclipped", "uncompressed", "wideband"), shortest_s=1.0,
        undefined=Note("under_one_window"),
    ),
    *_group(
        "harmonics", VOWEL,
        ("gne", "ratio", "Glottal-to-noise excitation ratio: near 1 for pulses, lower for breath."),
        settings="Highest correlation between the envelopes of 1 kHz bands of the linear-prediction "
        "residual, up to 5 kHz; mean over segments of 250 ms.",
        needs=(*_VOICE_QUALITY, "wideband"), shortest_s=1.0, undefined=_NO_VOICE,
    ),
    *_group(
        "stability", VOWEL,
        ("pitch_period_entropy", "ratio", "Entropy of the whitened semitone contour, from 0 to 1."),
        ("voice_breaks", "count", "Gaps of 20 ms or more between the first and last voiced frame."),
        ("voice_break_percent", "%", "Share of that time which the gaps take."),
        settings="From the 10 ms pitch track.",
        needs=("audible",), shortest_s=1.0, undefined=_NO_VOICE,
    ),
    *_group(
        "tremor", VOWEL,
        ("frequency_tremor_rate", "Hz", "Rate of the strongest modulation of the fundamental frequency."),
        ("frequency_tremor_depth", "%", "Its peak deviation from the mean frequency."),
        ("amplitude_tremor_rate", "Hz", "Rate of the strongest modulation of the amplitude."),
        ("amplitude_tremor_depth", "%", "Its peak deviation from the mean amplitude."),
        settings="2-15 Hz. Needs 1 s of voice. There is no rate where no modulation stands out.",
        needs=("audible", "unclipped", "voiced"), shortest_s=2.0,
        undefined=Note("no_tremor"),
    ),
    *_group(
        "formants", VOWEL,
        ("f1", "Hz", "Median first formant of the voiced frames."),
        ("f2", "Hz", "Median second formant of the voiced frames."),
        settings="Linear prediction of order 14 up to 6 kHz, weighted to the closed phase of the glottis, "
        "over 30 ms and every 10 ms, with no setting for the speaker.",
        needs=("audible", "unclipped", "voiced"), shortest_s=0.3, undefined=_NO_VOICE,
    ),
    *_group(
        "duration", VOWEL,
        ("phonation_time", "s", "Length of the vowel from onset to offset."),
        settings="Needs 0.1 s of recording before and after it. It is a maximum only if one was asked for.",
        needs=("audible", "voiced"), undefined=Note("no_vowel"),
    ),
    *_group(
        "rate", DDK + CONNECTED,
        ("syllable_count", "count", "Number of syllables."),
        settings="Peaks of the level around the first formant: on the beat in DDK, and with dips of "
        "2.5 dB in connected speech.",
        needs=("audible",), undefined=Note("no_syllable"),
    ),
    *_group(
        "ddk", DDK,
        ("ddk_rate", "1/s", "Syllables a second: 1 over the mean interval from burst to burst."),
        ("ddk_interval_cv", "%", "SD of those intervals over their mean; per triplet for pa-ta-ka."),
        ("ddk_acceleration", "%/s", "Change of rate each second, over the mean rate. Positive is faster."),
        ("ddk_intensity_decay", "dB/s", "Fall of the syllables' peak level each second. Positive is fading."),
        ("voice_onset_time", "ms", "Median time from burst to voicing. Needs closures 20 dB deep."),
        settings="Bursts are placed to 1 ms. Trends are least-squares lines, per triplet for pa-ta-ka. "
        "Doubtful on fewer than 6 syllables, or closures under 6 dB deep.",
        needs=("audible",), undefined=Note("short_trial"),
    ),
    *_group(
        "pauses", CONNECTED,
        ("pause_percent", "%", "Share of the time from first to last speech that is pause."),
        ("pause_count", "count", "Number of pauses."),
        ("pause_mean", "s", "Mean length of the pauses."),
        ("phrase_mean", "s", "Mean length of the stretches of speech between pauses."),
        ("speech_duration", "s", "Time from first to last speech, pauses included."),
        ("voiced_percent", "%", "Share of the time outside pauses that is voiced."),
        settings="A pause is a silence of 300 ms or more. Sound is 6 dB over the background in some band, "
        "and less than 30 dB below the speech level.",
        needs=("audible",), undefined=Note("no_pause"),
    ),
    *_group(
        "rate", CONNECTED,
        ("speaking_rate", "words/min", "Words of the text over the time from first to last speech."),
        ("syllable_rate", "1/s", "Syllables over the time from first to last speech."),
        ("articulation_rate", "1/s", "Syllables over that time without the pauses."),
        ("syllable_interval_cv", "%", "SD of the syllables' lengths over their mean."),
        settings="Words come from the recording's `text`: what was said, or the number of words. Syllables "
        "come from the signal.",
        needs=("audible",), shortest_s=1.0, undefined=Note("short_ddk"),
    ),
    *_group(
        "prosody", CONNECTED,
        ("f0_range", "semitones", "5th to 95th percentile of the fundamental frequency, without creak."),
        ("intensity_sd", "dB", "Standard deviation of the level of speech."),
        ("stress_sd", "dB", "Standard deviation of the syllables' peak levels."),
        settings="Inside the phrases. Levels are 125-7000 Hz over 25 ms; `intensity_sd` takes those that "
        "are less than 20 dB below the speech level.",
        needs=("audible", "unclipped"), shortest_s=1.0, undefined=Note("little_voice"),
    ),
    *_group(
        "rhythm", CONNECTED,
        ("modulation_frequency", "Hz", "Centre of gravity of the envelope's spectrum from 1 to 10 Hz."),
        ("modulation_depth", "%", "RMS of the envelope from 1 to 10 Hz, over its mean."),
        ("modulation_ratio", "dB", "Power of the envelope at 1-4 Hz over that at 4-10 Hz. Higher is slower."),
        settings="Amplitude envelope of the phrases, joined; 2 s Hann windows, every 0.5 s.",
        needs=("audible", "unclipped"), shortest_s=2.0, undefined=Note("little_speech"),
    ),
    *_group(
        "formants", CONNECTED,
        ("f1_range", "Hz", "10th to 90th percentile of the first formant."),
        ("f2_range", "Hz", "10th to 90th percentile of the second formant."),
        ("f2_slope", "Hz/s", "Upper quartile of the speed of the second formant: its transitions."),
        settings="Voiced frames less than 15 dB below the speech level. Speed is the slope of a line "
        "through 5 frames, 10 ms apart.",
        needs=("audible", "unclipped"), shortest_s=2.0, undefined=_NO_VOICE,
    ),
    *_group(
        "vowel space", VOWEL,
        ("vowel_space_area", "Hz^2", "Area of the triangle of /a/, /i/ and /u/ in the F1-F2 plane."),
        ("formant_centralisation_ratio", "ratio", "(F2u + F2a + F1i + F1u) / (F2i + F1a)."),
        settings="One value a session, from the median `f1` and `f2` of tasks named like `vowel_a`, "
        "`vowel_i` and `vowel_u`. It takes the worst of their verdicts.",
        needs=(), undefined=Note("no_formants"), source="session",
    ),
    *_group(
        "avqi", VOWEL + CONNECTED,
        ("avqi", "index", "Acoustic Voice Quality Index 03.01, from about 0 to 10. Higher is hoarser."),
        settings=f"One value a session, from the last {AVQI_VOWEL_S:g} s of an /a/ and the first "
        f"{AVQI_SPEECH_S:g} s of voiced connected speech (Barsties and Maryn 2016). It takes the verdicts of "
        f"their `cpps` and `shimmer_local`, and is withheld where the sound stops under "
        f"{AVQI_TOP_HZ / 1000:g} kHz.",
        needs=(), shortest_s=1.5, undefined=_NO_VOICE, source="session",
    ),
    *_group(
        "intelligibility", CONNECTED,
        ("asr_words_right", "%", "Share of the text's words that a speech recogniser heard."),
        ("asr_intelligible_rate", "words/min", "Those words over the time that the reading took."),
        ("asr_reading_rate", "words/min", "The words that were read, heard or not, over that time."),
        ("asr_word_rate", "words/min", "Words of the transcript over their time. Needs no text."),
        settings="Whisper-base transcribes English without seeing the text. Skipped lines, restarts and "
        "other people's words do not count. A session's sentences are pooled by their words and seconds.",
        needs=("clear", "wideband"), undefined=Note("no_words"), source="listening",
    ),
    *_group(
        "precision", CONNECTED,
        ("articulatory_precision", "ratio", "Mean peak probability of the text's letters, from 0 to 1."),
        ("asr_text_fit", "nats", "Log probability of the text less that of the likeliest letters, a letter."),
        ("asr_clarity", "ratio", "Precision of the transcript's letters. Needs no text."),
        ("precision_stops", "ratio", "Precision of /p b t d k g/."),
        ("precision_fricatives", "ratio", "Precision of the fricatives and affricates."),
        ("precision_nasals", "ratio", "Precision of the nasals."),
        ("precision_approximants", "ratio", "Precision of /l r w j/."),
        ("precision_vowels", "ratio", "Precision of the vowels."),
        settings="Probabilities are those of wav2vec2-base-960h, where the letters fit best. Phones are "
        "aligned by pocketsphinx. A class is doubtful on fewer than 5 phones.",
        needs=("clear", "wideband", "unclipped"), undefined=Note("no_such_phone"), source="listening",
    ),
    *_group(
        "spoken vowels", CONNECTED,
        ("speech_vowel_space_area", "Hz^2", "F1-F2 area of the vowels of heed, had, hod and who'd."),
        ("speech_centralisation_ratio", "ratio", "(F2u + F2a + F1i + F1u) / (F2i + F1a) of those vowels."),
        settings="Median formants in the middle third of aligned vowels of 60 ms or more, outside doubtful "
        "words. It needs two tokens of each vowel, and a session's sentences pool their tokens.",
        needs=("audible", "unclipped"), undefined=Note("few_vowels"), source="listening",
    ),
    *_group(
        "kinematics", KINDS,
        (SENSOR + "range", "mm", "Extent of the movement along its main axis."),
        (SENSOR + "path", "mm", "Distance travelled, outside rests and gaps."),
        (SENSOR + "peak_speed", "mm/s", "Highest speed."),
        (SENSOR + "mean_speed", "mm/s", "Mean speed during speech."),
        (SENSOR + "jerk", "mm/s^3", f"RMS third derivative of position below {JERK_HZ:g} Hz, less noise."),
        (SENSOR + "stroke_count", "count", "Movements of 1 mm or more between two minima of speed."),
        (SENSOR + "stroke_duration", "s", "Their mean length."),
        (SENSOR + "hull_area", "mm^2", "Working space: area of the convex hull in side view."),
        (SENSOR + "hull_volume", "mm^3", "Working space: volume of the convex hull."),
        settings="Three dimensions, finite differences (central for speed), never across a gap or in a rest. "
        "Speed dips between strokes by a tenth of its 95th percentile, at least 5 mm/s, and 2.5 times the "
        "sensor's noise. Speeds, path and jerk are withheld where noise gives over half of their power. Jerk "
        "grows with the size and pace of a movement, so compare it within one task.",
        needs=("tracked",), undefined=Note("still_sensor"), source="motion",
    ),
    *_group(
        "palate", KINDS,
        (SENSOR + "palate_distance_min", "mm", "Closest approach of a tongue sensor to the palate."),
        (SENSOR + "palate_distance_mean", "mm", "Its mean distance from the palate during speech."),
        settings="Needs a palate trace. To the nearest point of its outline in the side view, and negative "
        f"above it. Doubtful over {ABOVE_PALATE_MM:g} mm above. Samples behind or ahead of the trace count "
        "as missing.",
        needs=("tracked",), undefined=Note("no_movement_data"), source="motion",
    ),
    *_group(
        "coordination", KINDS,
        ("lip_aperture_mean", "mm", "Mean distance between `upper_lip` and `lower_lip`."),
        ("lip_aperture_range", "mm", "Largest minus smallest distance between them."),
        ("lip_aperture_peak_speed", "mm/s", "Fastest change of that distance."),
        ("tongue_lip_lag", "ms", "Delay of `lower_lip` after `tongue_tip`. Negative: the lip leads."),
        settings="Rests are left out. The lag is the peak within 250 ms of the cross-correlation of vertical "
        "velocities. It is doubtful under r = 0.4, and withheld under 0.2.",
        needs=("tracked",), undefined=Note("uncoupled"), source="motion",
    ),
    *_group(
        "face", KINDS,
        ("lip_width_mean", "mm", "Mean distance between the corners of the mouth."),
        ("lip_width_range", "mm", "Largest minus smallest distance between them."),
        ("lip_symmetry", "%", "RMS speed of the stiller corner over that of the other. 100 is symmetric."),
        settings="Needs `left_lip_corner` and `right_lip_corner`, as a video gives them. Rests are left out. "
        "Symmetry is withheld where noise gives over half of the power of the livelier corner's speed.",
        needs=("tracked",), undefined=Note("still_corners"), source="motion",
    ),
    *_group(
        "face", DDK,
        ("lip_syllable_rate", "1/s", "Openings of the lips a second, outside pauses."),
        settings="For a video of one syllable that closes the lips, such as pa. An opening is a swing of the "
        "aperture by 1 mm and a quarter of its range. Doubtful over 10% from the sound's rate.",
        needs=("tracked",), undefined=Note("few_lip_openings"), source="motion",
    ),
    *_group(
        "repetition", DDK + CONNECTED,
        (SENSOR + "spatiotemporal_index", "index", "Sum of 50 SDs across repetitions. 0 is identical."),
        settings="Vertical position, normalised in time and to unit SD, over 3 or more repetitions: cycles "
        "of DDK, repeated phrases, or a session's runs. Not checked against a published implementation.",
        needs=("tracked",), undefined=Note("few_repetitions"), source="motion",
    ),
)
# fmt: on

DEFINITIONS = {definition.name: definition for definition in _TABLE}


def definition_of(measure: str) -> Definition:
    """The definition of a measure, which may carry a sensor's name: `jaw_path`."""
    if measure in DEFINITIONS:
        return DEFINITIONS[measure]
    for name, definition in DEFINITIONS.items():
        if name.startswith(SENSOR) and measure.endswith("_" + name.removeprefix(SENSOR)):
            return definition
    raise KeyError(measure)


def pair_of(prefix: str, sensors: Sequence[str]) -> tuple[str, ...]:
    """The two sensors behind the measures with this prefix, under their own names. Empty without both."""
    own = {standard: name for name, standard in standard_names(sensors).items()}
    return tuple(own[name] for name in _PAIRS[prefix]) if own.keys() >= set(_PAIRS[prefix]) else ()


def under_palate(sensors: Sequence[str]) -> list[str]:
    """A track from which the jaw was taken out is not where the tongue is."""
    return [name for name in sensors_on("tongue", sensors) if not name.endswith(FROM_JAW)]


def motion_names(
    sensors: Sequence[str], *, palate: bool = False
) -> Iterator[tuple[str, Definition, tuple[str, ...]]]:
    """Each measure that these sensors give: its name, its definition, and the sensors that it reads."""
    tongue = under_palate(sensors) if palate else []
    for sensor in sorted(sensors):
        for name, definition in DEFINITIONS.items():
            if name.startswith(SENSOR) and (definition.group != "palate" or sensor in tongue):
                yield f"{sensor}_{name.removeprefix(SENSOR)}", definition, (sensor,)
    for prefix in _PAIRS:
        if pair := pair_of(prefix, sensors):
            yield from ((name, each, pair) for name, each in DEFINITIONS.items() if name.startswith(prefix))
    if (lips := pair_of("lip_aperture", sensors)) and set(LIP_CORNERS) <= set(sensors):
        for name, definition in DEFINITIONS.items():
            if definition.group == "face":
                yield name, definition, lips if name == "lip_syllable_rate" else LIP_CORNERS
