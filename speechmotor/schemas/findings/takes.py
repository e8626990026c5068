"""What a take holds beside the patient's task."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from speechmotor.schemas.recording import Annotations, Interval, Origin, Recording, Tier

LEFT_OUT = "left_out"  # the tier that shows it. One that the user made or changed replaces the detector
# Of a task that was cut from a whole visit: what lies beside it, and the doubt about whose it is.
BESIDE, DOUBTED = "beside_task", "doubt"

Intrusion = Literal[
    "tone",
    "noise",
    "speech",
    "demonstration",
    "second_voice",
    "other_task",
    "outside_task",  # of a whole visit
    "other_vowel",  # a glide, or a vowel that has no name
    "vowel_a",
    "vowel_e",
    "vowel_i",
    "vowel_o",
    "vowel_u",
    "other",  # under a label of the user's own
]
Doubt = Literal[
    "two_voices",
    "maybe_two_voices",
    "only_tones",
    "mostly_speech",
    "other_vowel",
    "mixed_vowels",
    "touching_talk",
    "maybe_words",
]
SPEAKER_DOUBTS = ("maybe_two_voices", "maybe_two_voices_at")  # the codes of their notes


@dataclass(frozen=True, order=True)
class LeftOut:
    """A span that is not the patient's task, what it is, and who says so."""

    start_s: float
    end_s: float
    label: Intrusion
    origin: Origin = "detector"

    @property
    def interval(self) -> Interval:
        return Interval(self.start_s, self.end_s, self.label)


class Findings(NamedTuple):
    """Of one take."""

    left_out: tuple[LeftOut, ...] = ()  # in order, and none overlaps another
    doubt: Doubt | None = None  # why what is left may not be the patient's. No measure is then `ok`
    suspect: Tier = ()  # what may be a second voice, and is kept
    vowel: str = ""  # a, e, i, o or u: the one that is kept, of several


def is_left_out(tier_name: str) -> bool:
    return tier_name.strip().casefold().replace(" ", "_") == LEFT_OUT


def corrections(recording: Recording) -> Annotations:
    """The tier `left_out`, where the user has made or changed it. Empty, it says that all is the task."""
    tiers = (recording.annotations or {}).items()
    return {
        name: tier for name, tier in tiers if is_left_out(name) and recording.origins.get(name) != "detector"
    }
