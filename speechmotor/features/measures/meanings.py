"""What the measures mean to a clinician: the few that a visit's page shows, by subsystem of speech."""

from speechmotor.features.definitions import CONNECTED, DDK, VOWEL
from speechmotor.schemas.results.visit import Meaning

SUBSYSTEMS = ("Breathing", "Voice", "Articulation", "Rate", "Intelligibility")

# A meaning says what a higher or lower value sounds like, and never names a disease.
# fmt: off
_TABLE = (
    Meaning("phonation_time", "Breathing", "Phonation time", VOWEL,
            "How long the vowel was held. If the longest possible was asked for, a short time reflects "
            "little breath or air escaping at the vocal folds."),
    Meaning("phrase_mean", "Breathing", "Length of phrases", ("reading", "monologue"),
            "Speech between two pauses. Shorter when the speaker has to breathe or rest more often."),
    Meaning("avqi", "Voice", "Hoarseness (AVQI)", (),
            "Voice quality in vowel and speech together, from about 0 to 10. Higher is hoarser."),
    Meaning("cpps", "Voice", "Clarity of voice (CPPS)", VOWEL + CONNECTED,
            "How far the voice stands out from its own noise. Lower when breathy, rough or soft, and "
            "always far lower in speech than in a vowel."),
    Meaning("f0_median", "Voice", "Speaking pitch", CONNECTED,
            "The middle pitch of speech. It depends on sex, age and loudness."),
    Meaning("f0_range", "Voice", "Pitch range", CONNECTED,
            "How far the pitch moves in speech. Lower sounds more monotonous."),
    Meaning("f0_sd", "Voice", "Unsteadiness of pitch", VOWEL,
            "How far the pitch wanders in a held vowel. Higher with tremor, drift or breaks."),
    Meaning("articulatory_precision", "Articulation", "Precision of sounds", CONNECTED,
            "How clearly a recogniser finds the text's sounds, from 0 to 1. Clear speech is near 1; slurring "
            "and a strong accent lower it."),
    Meaning("formant_centralisation_ratio", "Articulation", "Vowel centralisation", (),
            "How alike /a/, /i/ and /u/ are. Higher when the tongue and jaw move less."),
    Meaning("vowel_space_area", "Articulation", "Vowel space", (),
            "How far apart /a/, /i/ and /u/ lie. Smaller when the tongue and jaw move less."),
    Meaning("speech_centralisation_ratio", "Articulation", "Vowel centralisation in speech",
            ("reading", "monologue"),
            "How alike the vowels of running speech are. Higher when the tongue and jaw move less."),
    Meaning("f2_slope", "Articulation", "Speed of transitions (F2 slope)", CONNECTED,
            "How fast the sound changes within syllables. Lower when the tongue moves slowly or little."),
    Meaning("ddk_rate", "Articulation", "Syllable repetition (DDK)", DDK,
            "Syllables a second, as fast as possible. Lower when the lips and tongue are slow."),
    Meaning("ddk_interval_cv", "Articulation", "Irregularity of repetition", DDK,
            "How much the beat varies. Higher is less even."),
    Meaning("speaking_rate", "Rate", "Speaking rate", CONNECTED,
            "Words a minute, pauses included. Lower when movements are slow or pauses are long."),
    Meaning("articulation_rate", "Rate", "Articulation rate", CONNECTED,
            "Syllables a second, without the pauses. Lower when the movements themselves are slow."),
    Meaning("pause_percent", "Rate", "Time in pauses", ("reading", "monologue"),
            "Higher with more or longer pauses, whether for breath, effort or finding words."),
    Meaning("asr_words_right", "Intelligibility", "Words recognised", CONNECTED,
            "The share of the text that a recogniser heard. It follows intelligibility, and is not a "
            "listener's score."),
    Meaning("asr_intelligible_rate", "Intelligibility", "Recognised words a minute", CONNECTED,
            "Rate and words recognised together: how much gets across in a minute."),
    Meaning("asr_clarity", "Intelligibility", "Clarity of free speech", ("monologue",),
            "How sure a recogniser is of what it heard, from 0 to 1. It needs no text."),
)
# fmt: on

MEANINGS = {meaning.measure: meaning for meaning in _TABLE}
