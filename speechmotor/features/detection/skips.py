"""Finding words of a text that were not read, without recognising any.

A count of syllables cannot: quick speakers merge a quarter of theirs, and halting ones add as many. But
spelling shows the order of vowels, closures and hisses, and so does the sound. Where the two are aligned,
a skipped line is one stretch of the text for which there is no sound.
"""

import re
import unicodedata

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.frames import moving_average
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.activity import activity
from speechmotor.features.detection.levels import decibels, frames_of, levels, to_frames
from speechmotor.features.detection.segments import Trial
from speechmotor.features.detection.tiers import words_of
from speechmotor.schemas.arrays import F32, Ints

# Vowels, sonorant consonants, closures (with the weak fricatives) and sibilants. Each has its usual
# sonority and hiss, in standard deviations of the reading, and lasts so many frames at least.
_SOUNDS = "VNTS"
_USUAL = np.array([(0.7, -0.6), (0.1, -0.4), (-1.0, 0.7), (-1.1, 1.8)], np.float32)
_FEWEST_FRAMES = np.array([2, 1, 1, 2])
_FRAMES_A_SYLLABLE = 10  # so that slow and quick readings weigh the same
_SPELLINGS = tuple(
    (re.compile(letters), sound)
    for letters, sound in (
        ("(?<=[aeiou])gh|(?<=w)h|(?<=n)g|^k(?=n)", ""),
        ("[tsc]i(?=[ao])|s?ch|sh|c(?=[eiy])|[szj]", "S"),
        ("(?<=[aeiouy][^aeiouy])e(?=[Sd]?$)", ""),  # mute in English and French
        ("x", "TS"),
        ("^y(?=[aeiou])", "N"),
        ("[aeiouy]+w?", "V"),
        ("[lrwmn]", "N"),
        ("[a-z]", "T"),
    )
)
_SPELLED_SHARE = 0.9  # of the words are in Latin letters, or else the text shows too little
_MOST_WORDS = 1000  # the work grows as their square, and a line is a small share of so many

_SYLLABLE_S = 0.4  # sonority is against the loudest frame in this time, as a voice may fade
_SMOOTHING_FRAMES = 5
_FLOOR_DB, _DEEPEST_DB = -50.0, -30.0  # against the speech level, and against that loudest frame
_VOWEL_WEIGHTS = np.array([0.2, 1, 0.5, 0, 0], np.float32)  # of the bands
# In natural logarithms of likelihood.
_WORST_FRAME = 4.0  # a slurred sound or a click costs no more
_PAUSE_IN_WORD = 6.0
# Whole readings seldom gain so much by leaving words out. A long text has more places for chance to do so.
_LEAST_SKIP, _SKIP_BY_LOG_WORDS = 15.0, 4.2


def skipped_words(analysis: Analysis, trial: Trial, text: str) -> int:
    """About how many of a text's words have no sound in a trial. 0 where its spelling does not tell."""
    words = [_sounds_of(word) for word in words_of(text)]
    if not trial.syllables or not _SPELLED_SHARE * len(words) < sum(map(bool, words)) <= _MOST_WORDS:
        return 0
    states = [
        np.repeat(kinds := [_SOUNDS.index(sound) for sound in word or "V"], _FEWEST_FRAMES[kinds])
        for word in words
    ]
    firsts = np.cumsum([0, *map(len, states)])
    # Quick speech has more syllables than are heard, and halting speech more than are written.
    syllables = max(len(trial.syllables), "".join(words).count("V"))
    skip = np.float32(max(_LEAST_SKIP, _SKIP_BY_LOG_WORDS * np.log(len(words))))
    return int(_align(*_costs(analysis, trial, syllables), np.concatenate(states), firsts, skip))


def _sounds_of(word: str) -> str:
    word = re.sub("[^a-z]", "", unicodedata.normalize("NFD", word.casefold()))
    for letters, sound in _SPELLINGS:
        word = letters.sub(sound, word)
    return re.sub(r"(.)\1+", r"\1", word)


def _costs(analysis: Analysis, trial: Trial, syllables: int) -> tuple[F32, F32]:
    """For each frame of the speech: the cost of each sound, and that of staying in a word to reach it."""
    every = analysis.shared(levels).bands
    spoken = [every[frames_of(phrase)] for phrase in trial.phrases]
    bands = moving_average(np.vstack(spoken), _SMOOTHING_FRAMES)
    bands += np.float32(10 ** ((analysis.shared(activity).speech_db + _FLOOR_DB) / 10))
    frames = np.linspace(0, len(bands) - 1, _FRAMES_A_SYLLABLE * syllables).astype(np.int64)
    vowel_db, reach = decibels(bands @ _VOWEL_WEIGHTS), to_frames(_SYLLABLE_S / 2)
    loudest_db = sliding_window_view(np.pad(vowel_db, reach, "edge"), 2 * reach + 1)[frames].max(axis=1)
    hiss_db = decibels(bands[frames, -1]) - vowel_db[frames]
    traits = np.column_stack([np.maximum(vowel_db[frames] - loudest_db, _DEEPEST_DB), hiss_db])
    traits = (traits - traits.mean(axis=0)) / np.maximum(traits.std(axis=0), 1)
    costs = ((traits[:, None] - _USUAL) ** 2).sum(axis=2)
    costs = np.minimum(costs - costs.min(axis=1, keepdims=True), _WORST_FRAME)
    phrase = np.cumsum(list(map(len, spoken))).searchsorted(frames, "right")
    return costs.astype(np.float32), np.float32(_PAUSE_IN_WORD) * (np.diff(phrase, prepend=0) > 0)


@kernel
def _align(costs: F32, pauses: F32, sounds: Ints, firsts: Ints, skip: np.float32) -> int:
    """The words that the cheapest path passes over. State j has sounded the first j of `sounds`."""
    total, skipped = np.full(len(sounds) + 1, np.inf, np.float32), np.zeros(len(sounds) + 1, np.int32)
    inside = np.ones(len(sounds) + 1, np.float32)
    inside[firsts], total[0] = 0, 0
    for frame in range(len(costs) + 1):
        best, less_words = np.float32(np.inf), 0
        for word, state in enumerate(firsts):
            if total[state] < best:
                best, less_words = total[state], skipped[state] - word
            elif best + skip < total[state]:
                total[state], skipped[state] = best + skip, less_words + word
        if frame == len(costs):
            break
        cost, pause = costs[frame], pauses[frame]
        for state in range(len(sounds), 0, -1):
            stay, move = total[state] + pause, total[state - 1] + pause * inside[state - 1]
            skipped[state] = skipped[state - 1] if move < stay else skipped[state]
            total[state] = min(stay, move) + cost[sounds[state - 1]]
        total[0] = np.inf
    return int(skipped[-1])
