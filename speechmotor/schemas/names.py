"""What the names of tasks and sensors mean, and when two names are the same."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple, Protocol, TypeVar

from speechmotor.schemas.labels import Kind, Label, SessionKey

Value = TypeVar("Value")

WHOLE_VISIT = "session"  # the task of a take that holds several
NEVER_AVERAGED = ("vowel", "ddk")  # /a/ and /i/ have no common formants, nor `pa` and `pataka` a common rate
HEARD_SPEECH = "speech"  # the ear cannot tell a reading from a monologue


class Named(Protocol):
    """A recording's label, or its row in a table."""

    @property
    def task(self) -> str: ...
    @property
    def visit(self) -> SessionKey: ...


class Task(NamedTuple):
    """What a task's name says. None is what it leaves open."""

    kind: Kind | None = None
    vowel: str | None = None  # `a`, `e`, `i`, `o` or `u`
    triplets: bool | None = None  # of DDK: pa-ta-ka, or one syllable repeated


# Patterns for the words of a name, in order of precedence: `read_sentences` holds phrases.
_TASKS = {
    Task(
        "ddk", triplets=True
    ): r"(ddk)?(pataka\w*|pataga|pakata|petaka|p(a|uh)?t(a|uh)?k(a|uh)?|smr|bdg|badaga"
    r"|buhduhguh|buttercups?|pattycakes?)(ddk)?",
    Task("ddk", triplets=False): r"(ddk)?(amr|(?P<one>[ptkbdg](a|uh))(?P=one)+)(ddk)?|ddk[ptkbdg](a|uh|e)?",
    Task("ddk"): r"ddk\w*|diadocho\w*|(pa|ta|ka){2,}",
    Task("vowel"): r"vowels?|vowel([aeiou]+h*|iy|uw)|phonation\w*|sustained\w*|mpt|a{2,}h*|ah{2,}",
    Task("phrase"): r"phrases?|sentences?|words?|utterances?|sit|capev",
    Task("reading"): r"reading|read|readtext|passage|paragraph|rainbow|grandfather|bamboo|caterpillar"
    r"|northwind\w*|text",
    Task("monologue"): r"monolog\w*|spontaneous\w*|conversation\w*|dialog\w*|picture\w*|interview|freespeech"
    r"|narrative|story|retell\w*|cookietheft",
}
# Too short to trust inside a longer name: `reading_a` is a reading, `a` alone is a vowel.
_WHOLE_NAMES = {
    Task("vowel"): r"a+h*|i+|u+|e+|o+|iy|uw",
    Task("ddk", triplets=False): r"[ptkbdg](a|uh)",
}
_VOWELS = {"a": r"a+h*", "e": r"e|eh+", "i": r"i+|ee+|iy", "o": r"o|oh+", "u": r"u+|oo+|uw"}
_OF_PITCH = (
    r"(high|low|loud|soft)(er|est)?|\w*pitch\w*|glid\w*|gliss\w*|sirens?|scales?|range|falsetto|fry|creak\w*"
    r"|sing\w*|song|sung|shout\w*"
)
_ONE_SYLLABLE = r"[ptkbdg]e?|repeated"  # says so only of what is known to be DDK

# What a phone or a file manager adds to a name that is taken, and what people add as they save a take.
_COPY_MARK = re.compile(r"^copy[\s_]of[\s_]|[\s_-]+copy(\s*\(\d+\)|\s\d+)?$|\s*\(\d+\)$", re.IGNORECASE)
_IN_PASSING = r"0*1|final|new|redo|retake|take|sustained"

# Beside a letter, a separator changes nothing. In `day-1`, `dose -1`, `dose .5` and `RBD- men` it is a sign.
_SIGN = r"(?:(?<=day)|(?<=week)|(?<=month))-\d|[\s_]+[-.]\d|-[\s_]"
_SEPARATORS = re.compile(rf"(?<=[^\W\d_])(?!{_SIGN})[\s_.-]+(?=[^\W_])|(?<=\d)[\s_.-]+(?=[^\W\d_])")

# Spellings without their separators, the likeliest first: TB is the back only where no sensor lies behind it.
SENSORS = {
    "tongue_back": ("tongueback", "tongueroot", "tonguerear", "tonguedorsum", "tr", "td", "tb"),
    "tongue_tip": ("tonguetip", "tt", "ttip"),
    "upper_lip": ("upperlip", "lipupper", "ul", "ulip"),
    "lower_lip": ("lowerlip", "liplower", "ll", "llip"),
    "jaw": ("jaw", "jw", "mandible", "lowerincisor", "li"),
}


def task_key(task: str) -> str:
    """Two names are one task if their keys are equal."""
    return task.casefold()


def plain_task(task: str) -> str:
    """A name without what people add to a file's name in passing: `Sustained vowel 1` is `vowel`."""
    words = re.findall(r"[^\W\d_]+|\d+", _COPY_MARK.sub("", task_key(task)))
    plain = " ".join(word.removesuffix("s") or word for word in words if not re.fullmatch(_IN_PASSING, word))
    return plain if kind_of(task) and meaning_of(plain) == meaning_of(task) else task_key(task)


def without_copy_mark(task: str) -> str:
    """`puppy copy` and `puppy (2)` are `puppy`."""
    return _COPY_MARK.sub("", task)


def own_task(task: str) -> str:
    """One name for all spellings: `a` and `Vowel A (2)` are `vowel_a`, and `vowel_a_loud` is not."""
    plain = plain_task(without_copy_mark(task))
    vowel, bare = meaning_of(plain).vowel, plain.removeprefix("vowel").strip(" _-")
    return f"vowel_{vowel}" if vowel and set(bare) == {vowel} else plain


def one_name_each(labels: Sequence[Named]) -> dict[str, str]:
    """Each task's name in results: that of its commonest spelling.

    Names with one `plain_task` are one task, unless a session has two of them: then the lab tells them apart.
    """
    counts = Counter(task_key(label.task) for label in labels)
    first = {task_key(label.task): label.task for label in reversed(labels)}
    plain = {key: plain_task(name) for key, name in first.items()}
    together = defaultdict(set)
    for label in labels:
        together[label.visit, plain[task_key(label.task)]].add(_COPY_MARK.sub("", task_key(label.task)))
    told_apart = {name for (_, name), own in together.items() if len(own) > 1}
    leaders: dict[str, str] = {}
    for key in sorted(counts, key=lambda key: (bool(_COPY_MARK.search(key)), -counts[key])):
        first[key] = first[key] if plain[key] in told_apart else leaders.setdefault(plain[key], first[key])
    return {label.task: first[task_key(label.task)] for label in labels}


def names_of_task(task: str, labels: Sequence[Named]) -> set[str]:
    """Every spelling, among these recordings, of the task that a user names."""
    names = one_name_each(labels)
    meant = {one for name, one in names.items() if task_key(name) == task_key(task)}
    meant = meant or {one for one in set(names.values()) if plain_task(one) == plain_task(task)}
    return {name for name, one in names.items() if one in meant}


def meaning_of(task: str) -> Task:
    """Recognise a task from the names that labs usually give it."""
    words = words_of(task)
    whole = "".join(words)
    found = [each for each, pattern in _TASKS.items() if _any_match(pattern, [*words, whole])]
    found += [each for each, pattern in _WHOLE_NAMES.items() if re.fullmatch(pattern, whole)]
    found += [Task(triplets=False)] if re.fullmatch(_ONE_SYLLABLE, whole) else []
    bare = [word.removeprefix("vowel") for word in words]
    vowels = [vowel for vowel, pattern in _VOWELS.items() if _any_match(pattern, bare)]
    return (found[0] if found else Task())._replace(vowel=vowels[0] if len(vowels) == 1 else None)


def kind_of(task: str) -> Kind | None:
    return meaning_of(task).kind


def asks_for_a_pitch(task: str) -> bool:
    """Whether the voice leaves its usual pitch on purpose, as in `vowel_high` or `loud reading`."""
    return _any_match(_OF_PITCH, words_of(task))


def is_whole_visit(label: Label) -> bool:
    """With a stated kind, `session` is a task's name like any other."""
    return task_key(label.task) == WHOLE_VISIT and label.kind is None


def without_separators(name: str) -> str:
    """`Visit 1`, `visit_1` and `VISIT1` are one name. `1-23` and `12-3` are two, as are `A-` and `A`."""
    return _SEPARATORS.sub("", name.casefold())


def standard_names(sensors: Iterable[str]) -> dict[str, str]:
    """Each sensor's name in `SENSORS`, or else its own. `UL` and `UpperLip` are `upper_lip`."""
    names = {name: name for name in sensors}
    spelled = {re.sub(r"[\W_]", "", name.casefold()): name for name in names}
    for standard, spellings in SENSORS.items():
        if standard not in names and (found := [spelled[each] for each in spellings if each in spelled]):
            names[found[0]] = standard
    return names


def renamed(by_sensor: Mapping[str, Value], names: Mapping[str, str]) -> dict[str, Value]:
    return {names[sensor]: value for sensor, value in by_sensor.items()}


def sensors_on(part: str, sensors: Iterable[str]) -> list[str]:
    """Those that are this sensor, or are on this part, such as `lip` or `tongue`."""
    wanted = {"lips": "lip"}.get(part.casefold(), part.casefold())
    return [
        own
        for own, standard in standard_names(sensors).items()
        if wanted in (own.casefold(), standard, *words_of(own), *words_of(standard))
        or (wanted == "tongue" and own.casefold().startswith(wanted))
    ]


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _any_match(pattern: str, words: Iterable[str]) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def next_free_run(label: Label, others: Iterable[Label]) -> Label:
    """The label with the lowest number that no run of its session and task has. `01` counts as 1."""
    rivals = [
        one for one in others if one.visit == label.visit and task_key(one.task) == task_key(label.task)
    ]
    used = {one.run.lstrip("0") for one in rivals if one.run}
    return replace(label, run=next(run for run in map(str, count(1)) if run not in used))
