"""Splitting one take that holds a whole visit into its tasks: by a TextGrid's labels, or else by ear."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.ddk import alternates
from speechmotor.features.takes.demonstrations import LONGEST_DEMONSTRATION_S
from speechmotor.features.takes.labelled import intrusion_of, labelled, task_tier
from speechmotor.features.takes.noises import tones
from speechmotor.features.takes.patient import speech_or_noise
from speechmotor.features.takes.repeats import SURE_TRAIN_SYLLABLES, TRAIN_DB, Stretch, between_rests
from speechmotor.features.takes.sounds import (
    TURN_GAP_S,
    in_order,
    length_s,
    phrases,
    pitch_of,
    silenced,
    whole,
)
from speechmotor.features.takes.timbre import voices_of
from speechmotor.features.takes.voice_encoder import VoiceEncoder
from speechmotor.features.takes.vowels import (
    SURE_VOWEL_S,
    Vowel,
    move_db,
    names,
    other_quality,
    vowels_and_rest,
)
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.findings.takes import Doubt, LeftOut
from speechmotor.schemas.labels import Kind
from speechmotor.schemas.names import HEARD_SPEECH, kind_of
from speechmotor.schemas.recording import Interval, spoken

_ROOM_S = 0.5  # of silence kept around a task, which shows its background and that it was not cut
_SLACK_S = 0.1  # a sound that passes its label's edge by no more than this belongs to that label
_ALONE_S = 0.8  # a short vowel or train with less silence between it and speech is part of that speech
_LONGEST_PAUSE_S = 2.0  # between the words of a slow speaker
# Slurred words can pass for a vowel that is shorter than this, and less steady than nine true ones in ten.
_LONGEST_SLUR_S, _SLURRED_MOVE_DB = 4.0, 1.9
_LONGEST_REMARK_S = 5.0  # shorter speech beside other tasks is an instruction, a question or a goodbye
_LONGEST_INSTRUCTION_S = 30.0
_OTHER_REGISTER_SEMITONES = 5.0  # few people speak this far from the pitch of their own vowels and trains


class Part(NamedTuple):
    """One task of a visit, with some silence around it. It may hold several attempts."""

    start_s: float
    end_s: float
    task: str  # the label or, by ear, vowel_a, vowel_i and so on, vowel, ddk, pataka or speech
    kind: Kind
    doubt: Doubt | None = None


@dataclass(frozen=True)
class Visit:
    parts: tuple[Part, ...]
    left_out: tuple[LeftOut, ...]  # these may lie inside a part
    tier: str | None = None  # whose labels were followed. None by ear


class _Sound(NamedTuple):
    span: Interval
    kind: Kind
    vowel: Vowel | None = None
    triplets: bool = False  # a train of pa-ta-ka, whose rate is not that of one syllable
    may_be_words: bool = False


def split_visit(analysis: Analysis, *, encoder: VoiceEncoder | None = None) -> Visit:
    """The tasks in a take of a whole visit. Each may still hold an examiner: give it to `find_task`.

    Parameters
    ----------
    analysis
        The take. A tier of its annotations that names tasks, such as `vowel_a`, `pataka` and `reading`,
        is followed. Without one, vowels, syllable trains and speech are told apart by ear.
    encoder
        From `read_voice_encoder`, to tell a long instruction from the patient's speech.

    Examples
    --------
    >>> [part.task for part in split_visit(analysis).parts]  # doctest: +SKIP
    ['vowel_a', 'vowel_i', 'pataka', 'speech']
    """
    tier = task_tier(analysis.recording)
    if wanted := analysis.settings.tier:
        names = {name.strip().casefold(): name for name in analysis.recording.annotations or ()}
        if not (tier := names.get(wanted.strip().casefold())):
            raise InputError(f"it has no tier {wanted!r}. Give --tier one of: {', '.join(names.values())}.")
    return _by_labels(analysis, tier) if tier else _by_ear(analysis, encoder)


def _by_labels(analysis: Analysis, tier: str) -> Visit:
    end_s = analysis.recording.seconds
    spans = [
        Interval(max(0.0, span.start_s), min(span.end_s, end_s), span.text)
        for span in sorted((analysis.recording.annotations or {})[tier])
        if spoken((span,)) and not intrusion_of(span.text) and span.text.casefold() != "rest"
    ]
    kinds = {
        span: kind_of(span.text) or _heard_kind(analysis.cut(span)) for span in spans if length_s(span) > 0
    }
    tasks = [(span, kind) for span, kind in kinds.items() if kind]
    sounds = [*phrases(analysis, gap_s=0.0), *(span for span, _ in tasks)]
    parts = [Part(*_with_room(span, sounds, end_s), span.text, kind) for span, kind in tasks]
    return Visit(tuple(parts), labelled(analysis.recording), tier)


def _with_room(span: Interval, sounds: Sequence[Interval], end_s: float) -> tuple[float, float]:
    """A labelled task, with up to half of the silence between it and the next sound on each side."""
    first_s, last_s = span.start_s - _SLACK_S, span.end_s + _SLACK_S
    before_s = max((each.end_s for each in sounds if each.start_s < first_s), default=-span.start_s)
    after_s = min((each.start_s for each in sounds if each.end_s > last_s), default=2 * end_s - span.end_s)
    earlier_s, later_s = np.clip([(span.start_s - before_s) / 2, (after_s - span.end_s) / 2], 0, _ROOM_S)
    return span.start_s - float(earlier_s), span.end_s + float(later_s)


def _heard_kind(analysis: Analysis) -> Kind | None:
    seconds: dict[Kind, float] = {}
    for sound in _sounds(analysis):
        seconds[sound.kind] = seconds.get(sound.kind, 0) + length_s(sound.span)
    return max(seconds, key=seconds.__getitem__, default=None)


def _sounds(analysis: Analysis) -> list[_Sound]:
    """Every train, vowel and phrase, in order."""
    found, stretches = [], between_rests(analysis)
    triplets = _triplets(analysis, [each for each in stretches if each.variety_db < TRAIN_DB])
    for stretch in stretches:
        if stretch.span in triplets:
            few = len(stretch.syllables) < SURE_TRAIN_SYLLABLES
            found.append(_Sound(stretch.span, "ddk", triplets=triplets[stretch.span], may_be_words=few))
        else:
            vowels, rest = vowels_and_rest(analysis, stretch.span)
            found += [_Sound(one.span, "vowel", one, may_be_words=_is_slur(analysis, one)) for one in vowels]
            found += [_Sound(span, "monologue") for span in rest]
    found.sort(key=lambda sound: sound.span)
    longest_s = max((length_s(sound.span) for sound in found if sound.vowel), default=0)
    gaps_s = [after.span.start_s - before.span.end_s for before, after in pairwise(found)]
    turns = np.cumsum([0, *(gap_s > _ALONE_S for gap_s in gaps_s)]).tolist()
    talking = {turn for turn, sound in zip(turns, found, strict=False) if sound.kind == "monologue"}
    for place, (turn, sound) in enumerate(zip(turns, found, strict=False)):
        # Someone who holds one vowel for long has no need of a short one.
        shortest_s = SURE_VOWEL_S if turn in talking else min(SURE_VOWEL_S, longest_s / 2)
        word = sound.vowel and length_s(sound.span) < shortest_s
        if word or (turn in talking and sound.kind == "ddk" and sound.may_be_words):
            found[place] = _Sound(sound.span, "monologue")
    return _with_slow_words(found)


def _is_slur(analysis: Analysis, vowel: Vowel) -> bool:
    return length_s(vowel.span) < _LONGEST_SLUR_S and move_db(analysis, vowel.span) > _SLURRED_MOVE_DB


def _with_slow_words(sounds: Sequence[_Sound]) -> list[_Sound]:
    """An unsure vowel or train amid more speech than an instruction may be words of that speech.

    It is, if the patient surely did that task elsewhere, or if it touches the speech and cannot be the answer
    to a demonstration. Otherwise it stays in doubt.
    """
    sure = [sound for sound in sounds if not sound.may_be_words]
    done = {sound.kind for sound in sure if length_s(sound.span) > LONGEST_DEMONSTRATION_S}
    shown = {sound.kind for sound in sure}
    found = []
    for _, group in groupby(sounds, lambda sound: sound.may_be_words or sound.kind == "monologue"):
        own = list(group)
        talk = [sound.span for sound in own if sound.kind == "monologue"]
        for sound in own:
            if sound.may_be_words:
                start_s, end_s, _ = sound.span
                gap_s = min((max(one.start_s - end_s, start_s - one.end_s) for one in talk), default=np.inf)
                if length_s(*talk) < _LONGEST_REMARK_S or gap_s > _LONGEST_PAUSE_S:
                    sound = sound._replace(may_be_words=False)
                elif sound.kind in done or (gap_s < TURN_GAP_S and sound.kind not in shown):
                    sound = _Sound(sound.span, "monologue")
            found.append(sound)
    return found


def _triplets(analysis: Analysis, trains: Sequence[Stretch]) -> dict[Interval, bool]:
    """Which trains go in threes. A short one, such as a demonstration, is taken to be like the next."""
    found, sure = {}, [each for each in trains if len(each.syllables) >= SURE_TRAIN_SYLLABLES]
    like = sure[-1] if sure else None
    for train in reversed(trains):
        like = train if len(train.syllables) >= SURE_TRAIN_SYLLABLES else like
        found[train.span] = alternates(analysis, (like or train).syllables)
    return found


def _by_ear(take: Analysis, encoder: VoiceEncoder | None) -> Visit:
    beeps = tones(take)
    analysis = silenced(take, beeps)
    groups = [list(group) for _, group in groupby(_sounds(analysis), lambda sound: sound.kind)]
    remarks, doubts = _remarks(analysis, groups, encoder)
    left_out = [
        LeftOut(span.start_s, span.end_s, speech_or_noise(analysis, span))
        for place in remarks
        for span, *_ in groups[place]
    ]
    tasks: list[list[_Sound]] = []
    parts: list[Part] = []
    edges_s = [0.0, *(time_s for group in groups for each in group for time_s in each.span[:2])]
    edges_s.append(whole(analysis).end_s)
    sounds = [(place, sound) for place, group in enumerate(groups) for sound in group]
    for number, (place, sound) in enumerate(sounds):
        if place in remarks:
            continue
        before_s, start_s, end_s, after_s = edges_s[2 * number : 2 * number + 4]
        end_s += min(_ROOM_S, (after_s - end_s) / (2 if number + 1 < len(sounds) else 1))
        # Attempts stay together across a remark, so that a demonstration is heard beside the patient's.
        if tasks and _same_task(tasks[-1][0], sound):
            parts[-1] = parts[-1]._replace(end_s=end_s)
            tasks[-1].append(sound)
        else:
            start_s -= min(_ROOM_S, (start_s - before_s) / (2 if number else 1))
            parts.append(Part(start_s, end_s, "", sound.kind, doubts.get(place)))
            tasks.append([sound])
    heard = (
        part._replace(task=name, doubt="maybe_words" if all(one.may_be_words for one in own) else part.doubt)
        for part, name, own in zip(parts, _names(tasks), tasks, strict=True)
    )
    return Visit(tuple(heard), in_order([*beeps, *left_out]))


def _same_task(first: _Sound, second: _Sound) -> bool:
    return (first.kind, first.triplets) == (second.kind, second.triplets) and not (
        first.vowel and second.vowel and other_quality(first.vowel, second.vowel)
    )


def _names(tasks: Sequence[Sequence[_Sound]]) -> Iterator[str]:
    """Each after its longest sound, as the first may be a demonstration."""
    longest = [max(sounds, key=lambda sound: length_s(sound.span)) for sounds in tasks]
    qualities = iter(names([sound.vowel for sound in longest if sound.vowel]))
    for sound in longest:
        if sound.vowel:
            yield f"vowel_{next(qualities)}".rstrip("_")
        elif sound.kind == "ddk":
            yield "pataka" if sound.triplets else "ddk"
        else:
            yield HEARD_SPEECH


def _remarks(
    analysis: Analysis, groups: Sequence[Sequence[_Sound]], encoder: VoiceEncoder | None
) -> tuple[set[int], dict[int, Doubt]]:
    """Which groups of phrases are no task, and which may be the examiner's."""
    spans = {place: [each.span for each in group] for place, group in enumerate(groups)}
    talk = {place: spans.pop(place) for place, group in enumerate(groups) if group[0].kind == "monologue"}
    if not spans:
        return set(), {}
    seconds = {place: length_s(*each) for place, each in talk.items()}
    remarks = {place for place in talk if seconds[place] < _LONGEST_REMARK_S}
    long = [place for place in talk if place not in remarks]
    own_pitch = pitch_of(analysis, *(span for each in spans.values() for span in each))
    # Speech that no task follows, or that goes on for long, was no instruction.
    sure = [place for place in long if place == len(groups) - 1 or seconds[place] > _LONGEST_INSTRUCTION_S]
    doubts: dict[int, Doubt] = {}
    for place in long:
        main = max(sure or long, key=seconds.__getitem__)
        if place != main and _other_voice(analysis, talk[place], talk[main], encoder):
            if sure and place not in sure:
                remarks.add(place)
            else:
                doubts[place] = doubts[main] = "two_voices"
        elif (
            place not in sure
            and abs(pitch_of(analysis, *talk[place]) - own_pitch) > _OTHER_REGISTER_SEMITONES
        ):
            doubts.setdefault(place, "maybe_two_voices")
    return remarks, doubts


def _other_voice(
    analysis: Analysis, first: list[Interval], second: list[Interval], encoder: VoiceEncoder | None
) -> bool:
    is_first = np.arange(len(first) + len(second)) < len(first)
    return voices_of(analysis, first + second, encoder).between(is_first, ~is_first) > 1
