"""What the user has said about a recording: its kind of task, its text, and which tier marks what."""

import re
import unicodedata

from speechmotor.features.analysis import Analysis
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.labels import Kind
from speechmotor.schemas.names import kind_of
from speechmotor.schemas.recording import Interval, Role, is_pitch_range, misfit, role_of, spoken

_SHORTEST_WINDOW_S = 1.0
_COUNT = re.compile(r"\s*(\d{1,9})([.,]0+)?(\s*words?)?\s*", re.IGNORECASE)
_VOWELS = re.compile(
    "[aeiouyæøœ\\u0131\\u0430\\u0435\\u0438\\u043e\\u0443ыэюя\\u0456є]+"
)  # Latin and Cyrillic, without accents
_MUTE_ENDING = re.compile("[^aeiouy]e[sd]?$")  # in English and French
_SYLLABLES_A_WORD = (1, 3)  # on average, where spelling does not tell


def kind(analysis: Analysis) -> Kind | None:
    """None is a task that was neither stated nor recognised. It is measured as connected speech."""
    label = analysis.recording.label
    return label.kind or kind_of(label.task)


def is_word_count(text: str) -> bool:
    return bool(_COUNT.fullmatch(text))


def word_count(text: str) -> int:
    """The words of a text. A number alone, also as a spreadsheet saves it, is their count."""
    if stated := _COUNT.fullmatch(text):
        return int(stated[1])
    return len(words_of(text))


def syllables_of(text: str) -> tuple[int, int]:
    """The fewest and the most that its spelling suggests, in whatever language."""
    fewest = most = 0
    unspelled = word_count(text)
    for word in words_of(text) if not is_word_count(text) else ():
        letters = "".join(filter(str.isalpha, unicodedata.normalize("NFD", word.casefold())))
        if vowels := len(_VOWELS.findall(letters)):
            fewest += max(vowels - bool(_MUTE_ENDING.search(letters)), 1)
            most, unspelled = most + vowels, unspelled - 1
    return fewest + unspelled * _SYLLABLES_A_WORD[0], most + unspelled * _SYLLABLES_A_WORD[1]


def words_of(text: str) -> list[str]:
    return [word for word in re.split(r"\s+|--+|[\u2013\u2014]", text) if any(map(str.isalnum, word))]


def annotated(analysis: Analysis, role: Role) -> tuple[Interval, ...]:
    """The intervals that the annotations give for a role, in order. Empty where they give none."""
    return analysis.shared(_by_role).get(role, ())


def chosen(analysis: Analysis) -> tuple[Interval, ...]:
    """The intervals of the tier that the settings name, unless that marks syllables."""
    name = analysis.settings.tier
    return annotated(analysis, _role_of(name)) if name and _role_of(name) != "syllable" else ()


def _role_of(chosen_name: str) -> Role:
    return role_of(chosen_name) or "trial"


def _by_role(analysis: Analysis) -> dict[Role, tuple[Interval, ...]]:
    annotations = analysis.recording.annotations or {}
    tiers = {_plain(name): spoken(tier) for name, tier in annotations.items() if not is_pitch_range(name)}
    # What a detector marked is detected anew, so it changes nothing.
    detected = {_plain(name) for name, origin in analysis.recording.origins.items() if origin == "detector"}
    names = {
        role: name
        for name, tier in tiers.items()
        if tier and name not in detected and (role := role_of(name))
    }
    wanted = analysis.settings.tier
    if wanted and tiers:
        if _plain(wanted) not in tiers:
            raise InputError(
                f"{_name(analysis)}: the annotations have no tier {wanted!r}. "
                f"Give --tier one of: {', '.join(analysis.recording.annotations or ())}."
            )
        names[_role_of(wanted)] = _plain(wanted)
    elif len(tiers) == 1 and not names and not detected and kind(analysis) in ("vowel", "ddk"):
        # In these tasks, long intervals on the only tier can mark nothing but the trials.
        ((name, tier),) = tiers.items()
        if all(end_s - start_s >= _SHORTEST_WINDOW_S for start_s, end_s, _ in tier):
            names["trial"] = name
    return {role: _checked(analysis, role, name, tiers[name]) for role, name in names.items()}


def _checked(analysis: Analysis, role: Role, name: str, tier: tuple[Interval, ...]) -> tuple[Interval, ...]:
    seconds = analysis.recording.seconds
    if finding := misfit(name, tier, role, seconds):
        raise InputError(
            f"{_name(analysis)}: {finding}. Ingest a corrected TextGrid, or take this one out of the "
            "study with `speechmotor remove --annotations`."
        )
    return tuple(
        sorted(
            Interval(max(0.0, start_s), min(end_s, seconds), text)
            for start_s, end_s, text in tier
            if end_s >= 0 and start_s < seconds
        )
    )


def _name(analysis: Analysis) -> str:
    audio = analysis.recording.audio
    return audio.info.source.name if audio and audio.info.source else str(analysis.recording.label.key)


def _plain(name: str) -> str:
    return name.strip().casefold()
