"""Who said what, and when: the names under which a recording is kept."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

Kind = Literal["vowel", "ddk", "reading", "phrase", "monologue"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_WORDS_BY_KIND: dict[Kind, str] = {
    "ddk": "ddk pataka ptk puhtuhkuh amr smr diadochokinesis diadochokinetic papapa tatata kakaka",
    "vowel": "vowel vowels phonation sustained mpt",
    "reading": "reading read readtext passage rainbow grandfather bamboo caterpillar northwind text",
    "phrase": "phrase phrases sentence sentences word words utterance sit capev",
    "monologue": "monologue monolog spontaneous conversation dialogue picture story interview",
}
# Too short to trust inside a longer name: `reading_a` is a reading, `a` alone is a vowel.
_WHOLE_NAMES_BY_KIND: dict[Kind, str] = {
    "vowel": "a+h* i+ u+ e+ o+",
    "ddk": "pa ta ka ba da ga puh tuh kuh pataka",
    "reading": "northwind.*",
}


def kind_of(task: str) -> Kind | None:
    """Recognise a task's kind from the names that labs usually give it."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", task).casefold())
    for kind, known in _WORDS_BY_KIND.items():
        if set(words) & set(known.split()):
            return kind
    for kind, patterns in _WHOLE_NAMES_BY_KIND.items():
        if re.fullmatch(patterns.replace(" ", "|"), "".join(words)):
            return kind
    return None


class SessionKey(NamedTuple):
    """One visit of one person. Ids are text: `007` stays `007`."""

    subject: str
    session: str


class RecordingKey(NamedTuple):
    """One take of one task in one visit."""

    subject: str
    session: str
    task: str
    run: str

    @property
    def visit(self) -> SessionKey:
        return SessionKey(self.subject, self.session)

    def __str__(self) -> str:
        return "/".join(self)


@dataclass(frozen=True)
class Label:
    """A recording's fields, as options, a pattern or a manifest give them."""

    subject: str
    task: str
    session: str = "1"
    run: str | None = None  # None until the store has given it the next free number
    kind: Kind | None = None  # None where it was neither stated nor recognised
    date: str | None = None  # YYYY-MM-DD
    device: str | None = None
    text: str | None = None  # what was said, or its number of words

    @property
    def visit(self) -> SessionKey:
        return SessionKey(self.subject, self.session)

    @property
    def key(self) -> RecordingKey:
        return RecordingKey(self.subject, self.session, self.task, self.run or "1")


@dataclass(frozen=True)
class NamedFile:
    """A device file with the fields under which it is to be stored."""

    path: Path
    label: Label
    sensors: Path | None = None
    bite_plate: Path | None = None


def natural_order(text: str) -> tuple[tuple[int, str, str], ...]:
    """Sort key under which `visit2` comes before `visit10`."""
    parts = re.split(r"([0-9]+)", text)
    return tuple(
        (len(part.lstrip("0")), part.lstrip("0"), part) if place % 2 else (0, part.casefold(), part)
        for place, part in enumerate(parts)
    )
