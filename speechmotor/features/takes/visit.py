"""Splitting one take that holds a whole visit into its tasks: by a TextGrid's labels, or else by ear."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.ddk import alternates
from speechmotor.features.takes.labelled import intrusion_of, labelled, task_tier
from speechmotor.features.takes.noises import tones
from speechmotor.features.takes.patient import speech_or_noise
from speechmotor.features.takes.repeats import SURE_TRAIN_SYLLABLES, TRAIN_DB, Stretch, between_rests
from speechmotor.features.takes.sounds import (
    in_order,
    length_s,
    phrases,
    pitch_of,
    silenced,
    whole,
)
from speechmotor.features.takes.timbre import voices_of
from speechmotor.features.takes.voice_encoder import VoiceEncoder
from speechmotor.features.takes.vowels import SURE_VOWEL_S, Vowel, other_quality, vowels_and_rest
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.findings.takes import Doubt, LeftOut
from speechmotor.schemas.labels import Kind
from speechmotor.schemas.names import HEARD_SPEECH, kind_of
from speechmotor.schemas.recording import Interval, spoken

_ROOM_S = 0.5  # of silence kept around a task, which shows its background and that it was not cut
_SLACK_S = 0.1  # a sound that passes its label's edge by no more than this belongs to that label
_ALONE_S = 0.8  # a short vowel or train with less silence between it and speech is part of that speech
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
    short_trains = {each.span for each in stretches if len(each.vowels_db) < SURE_TRAIN_SYLLABLES}
    triplets = _triplets(analysis, [each for each in stretches if each.variety_db < TRAIN_DB])
    for stretch in stretches:
        if stretch.span in triplets:
            found.append(_Sound(stretch.span, "ddk", triplets=triplets[stretch.span]))
        else:
            vowels, rest = vowels_and_rest(analysis, stretch.span)
            found += [_Sound(vowel.span, "vowel", vowel) for vowel in vowels]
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
        if word or (turn in talking and sound.kind == "ddk" and sound.span in short_trains):
            found[place] = _Sound(sound.span, "monologue")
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
    parts: list[Part] = []
    first = None  # of the last part
    edges_s = [0.0, *(time_s for group in groups for each in group for time_s in each.span[:2])]
    edges_s.append(whole(analysis).end_s)
    sounds = [(place, sound) for place, group in enumerate(groups) for sound in group]
    for number, (place, sound) in enumerate(sounds):
        if place in remarks:
            continue
        before_s, start_s, end_s, after_s = edges_s[2 * number : 2 * number + 4]
        end_s += min(_ROOM_S, (after_s - end_s) / (2 if number + 1 < len(sounds) else 1))
        # Attempts stay together across a remark, so that a demonstration is heard beside the patient's.
        if first and _same_task(first, sound):
            parts[-1] = parts[-1]._replace(end_s=end_s)
        else:
            start_s -= min(_ROOM_S, (start_s - before_s) / (2 if number else 1))
            parts.append(Part(start_s, end_s, _task(sound), sound.kind, doubts.get(place)))
            first = sound
    return Visit(tuple(parts), in_order([*beeps, *left_out]))


def _same_task(first: _Sound, second: _Sound) -> bool:
    return (first.kind, first.triplets) == (second.kind, second.triplets) and not (
        first.vowel and second.vowel and other_quality(first.vowel, second.vowel)
    )


def _task(sound: _Sound) -> str:
    if sound.vowel:
        return f"vowel_{sound.vowel.quality}".rstrip("_")
    if sound.triplets:
        return "pataka"
    return "ddk" if sound.kind == "ddk" else HEARD_SPEECH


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
