"""Finding the patient's task in a take, by what the task is and by who speaks first."""

from collections.abc import Sequence
from itertools import compress, groupby, pairwise

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.activity import activity
from speechmotor.features.takes.demonstrations import LONGER, LONGEST_DEMONSTRATION_S, demonstrations
from speechmotor.features.takes.noises import coughs, explodes, tones, voiced_share
from speechmotor.features.takes.repeats import TRAIN_DB, between_rests, made_of
from speechmotor.features.takes.sounds import (
    TURN_GAP_S,
    in_order,
    length_s,
    phrases,
    silenced,
    whole,
)
from speechmotor.features.takes.voice_encoder import VoiceEncoder
from speechmotor.features.takes.voices import second_voice
from speechmotor.features.takes.vowels import (
    OTHER_F2,
    SURE_VOWEL_S,
    VOWELS,
    Vowel,
    asked_for,
    is_drawn_out,
    is_mixed,
    is_talk,
    may_be_other_quality,
    names,
    unlike,
    vowel_label,
    vowels_and_rest,
)
from speechmotor.features.timebase import FRAME_STEP_S, indices_between, mean
from speechmotor.schemas.findings.takes import Doubt, Findings, Intrusion, LeftOut
from speechmotor.schemas.labels import Kind
from speechmotor.schemas.names import meaning_of
from speechmotor.schemas.recording import Interval

_BEFORE_S, _AFTER_S = 0.15, 0.35  # around what is left out, for its breath and its echo
_KEPT_MARGIN_S = 0.1  # of silence beside what is kept. Two of these are less than a pause
_SPOKEN_VOICED_SHARE = 0.5  # what is left out is called speech over this, and noise under it
_SHORTEST_ATTEMPT_S = 1.0  # or half the longest. A shorter held sound is a word or a false start
_TRAIN_SLACK = 2  # one person's pa, ta and ka differ that much more than two attempts at a vowel
# Asked for, and heard. Dysarthria draws vowels towards the middle, but seldom this far.
_MISTAKEN = {("a", "i"), ("i", "a"), ("i", "o")}
_STUMBLING = 1.5  # times the variety of the best train, up to which another is a train too
_OPENER_SHARE = 0.4  # of the speech. Whoever opens the take and says less than this is the examiner
_HARMLESS_SHARE = 0.03  # whoever said this little, leaving it out moves no measure
_LISTENING_SPEED_SHARE = 1 / 3  # of the liveliest phrase's: a mouth that moves less is not what speaks
_INTERRUPTER_SHARE = 0.25  # likewise for someone who speaks later


def find_task(analysis: Analysis, kind: Kind | None, *, encoder: VoiceEncoder | None = None) -> Findings:
    """What to leave out of a take, so that only the patient's task is measured.

    Nothing but tones is left out of a take in which nothing is like its task, and never the whole take.

    Parameters
    ----------
    analysis
        The take. Its task's name says which vowel is wanted, and /a/ is where it names none.
    kind
        The kind of task. None is connected speech.
    encoder
        From `read_voice_encoder`, to tell voices apart in connected speech. Without it, cepstra and pitch do.

    Examples
    --------
    >>> find_task(analysis, "vowel").left_out  # doctest: +SKIP
    (LeftOut(start_s=0.47, end_s=1.53, label='tone', origin='detector'),)
    """
    beeps = tones(analysis)
    rest = silenced(analysis, beeps)
    if not rest.shared(activity).speech.any():
        return Findings(doubt="only_tones" if beeps else None)
    if kind == "vowel":
        found = _in_vowels(rest)
    elif kind == "ddk":
        found = _in_trains(rest)
    else:
        found = _in_speech(rest, encoder, one_sentence=kind == "phrase")
    return found._replace(left_out=in_order([*beeps, *found.left_out]))


def _in_vowels(analysis: Analysis) -> Findings:
    held, others = vowels_and_rest(analysis)
    if not held:
        return Findings(doubt="mostly_speech" if any(is_talk(analysis, span) for span in others) else None)
    longest_s = max(length_s(vowel.span) for vowel in held)
    if longest_s < SURE_VOWEL_S and length_s(*others) > 4 * longest_s:
        return Findings(doubt="mostly_speech")  # the vowel may be only its smoothest word
    shortest_s = min(_SHORTEST_ATTEMPT_S, longest_s / 2)
    others += [vowel.span for vowel in held if length_s(vowel.span) < shortest_s]
    vowels = [vowel for vowel in held if length_s(vowel.span) >= shortest_s]
    quality = meaning_of(analysis.recording.label.task).vowel
    wanted = asked_for(analysis, vowels, quality or VOWELS[0])
    attempts = [vowel.span for vowel in wanted]
    one_vowel = not any(may_be_other_quality(wanted[0], vowel) for vowel in wanted)
    shown, voices = demonstrations(analysis, attempts, 1, one_task=one_vowel)
    mixed = any(is_mixed(analysis, span) for span in attempts if span not in shown)
    if (voices.suspect and not one_vowel) or (mixed and not voices.doubt):
        voices = Findings(doubt="mixed_vowels")
    doubt = voices.doubt
    if all((quality, vowel.quality) in _MISTAKEN for vowel in wanted):
        doubt = doubt or "other_vowel"
    named = dict(zip((vowel.span for vowel in vowels), names(vowels), strict=True))
    kept = named[min(wanted, key=lambda vowel: vowel.distance(quality or VOWELS[0])).span]
    labels: dict[Interval, Intrusion | None] = {
        span: vowel_label("" if name in (kept, quality) else name) for span, name in named.items()
    }
    labels |= {span: "demonstration" if span in shown else None for span in attempts}
    own = [span for span in attempts if span not in shown]
    for span in others:
        labels[span] = None if _is_piece(analysis, span, own) else speech_or_noise(analysis, span)
    wanted_own = [vowel for vowel in wanted if vowel.span in own]
    if rivals := _rivals(analysis, wanted_own, vowels, [span for span in others if labels[span]]):
        labels |= dict.fromkeys(rivals)
        doubt = doubt or "maybe_two_voices"
    doubt = doubt or _doubt_of_cuts(labels)
    return Findings(
        _spans(analysis, labels), doubt, voices.suspect, kept if len(wanted) < len(vowels) else ""
    )


def _rivals(
    analysis: Analysis, wanted: Sequence[Vowel], vowels: Sequence[Vowel], others: Sequence[Interval]
) -> list[Interval]:
    """Later sounds that may be the patient's attempt, in which case the first was the examiner's."""
    own = [vowel.span for vowel in wanted]
    own_s = length_s(*own)
    near_a = [vowel for vowel in vowels if vowel.quality in ("e", "o")]
    rivals = [each.span for each in near_a if length_s(each.span) > LONGER * own_s]
    if own_s < LONGEST_DEMONSTRATION_S:
        # One person's /a/ may be named /e/ or /o/ beside another's, for its F1 alone.
        rivals += [each.span for each in near_a if each.f2_apart(wanted[0]) < OTHER_F2]
        # The same vowel again was set aside as a glide or for its F2, which may as well be another speaker's.
        rivals += [each.span for each in vowels if each.quality == wanted[0].quality]
        # The vowel of a voice that is mostly breath or creak is too unsteady to be recognised.
        rivals += [span for span in others if is_drawn_out(analysis, span) and not explodes(analysis, span)]
    return [span for span in rivals if span > own[-1]]


def _is_piece(analysis: Analysis, span: Interval, attempts: Sequence[Interval]) -> bool:
    """A voice that fails leaves pieces that are like its vowel but not steady, or goes on in breath."""
    gap_s, nearest = min(
        (max(each.start_s - span.end_s, span.start_s - each.end_s), each) for each in attempts
    )
    if gap_s < TURN_GAP_S and speech_or_noise(analysis, span) == "noise" and not explodes(analysis, span):
        return True
    return not unlike(analysis, span, nearest) and not is_talk(analysis, span)


def _in_trains(analysis: Analysis) -> Findings:
    found = between_rests(analysis)
    best_db = min((stretch.variety_db for stretch in found), default=np.inf)
    if best_db > _STUMBLING * TRAIN_DB:
        return Findings()
    trains = [each for each in found if each.variety_db < max(TRAIN_DB, _STUMBLING * best_db)]
    shown, voices = demonstrations(analysis, [each.span for each in trains], _TRAIN_SLACK, one_task=False)
    own = [each for each in trains if each.span not in shown]
    labels: dict[Interval, Intrusion | None] = {
        each.span: None if made_of(each, own) else speech_or_noise(analysis, each.span) for each in found
    }
    labels |= {each.span: "demonstration" if each.span in shown else None for each in trains}
    return voices._replace(left_out=_spans(analysis, labels), doubt=voices.doubt or _doubt_of_cuts(labels))


def _doubt_of_cuts(labels: dict[Interval, Intrusion | None]) -> Doubt | None:
    """Where talk runs into the task, no silence shows where one ends: the cut may be some syllables off."""
    touching = (pair for pair in pairwise(sorted(labels)) if pair[1].start_s - pair[0].end_s < TURN_GAP_S)
    sides = ({labels[span] for span in pair} for pair in touching)
    return "touching_talk" if any(None in both and both & {"speech", "noise"} for both in sides) else None


def _in_speech(analysis: Analysis, encoder: VoiceEncoder | None, *, one_sentence: bool) -> Findings:
    labels: dict[Interval, Intrusion | None] = dict.fromkeys(phrases(analysis))
    labels |= dict.fromkeys(coughs(analysis, list(labels)), "noise")
    spoken = [span for span, label in labels.items() if not label]
    split = second_voice(analysis, spoken, encoder)
    if not split:
        return Findings(_spans(analysis, labels))
    spoken = list(split.spans)
    labels = {span: label for span, label in labels.items() if label} | dict.fromkeys(spoken)
    if still := _while_still(analysis, spoken):
        return Findings(_spans(analysis, labels | dict.fromkeys(still, "second_voice")))
    lengths_s = np.array([length_s(span) for span in spoken])
    other, share = split.lesser, lengths_s[split.lesser].sum() / lengths_s.sum()
    unsure = other & ~split.sure  # these stay: a false alarm must not cost the patient's speech
    # An instruction may well be longer than the one sentence that follows it.
    answers = one_sentence and not other[0] and other[-1]
    doubt: Doubt | None = None
    if answers or share >= (_OPENER_SHARE if other[0] else _INTERRUPTER_SHARE):
        if split.plain:
            doubt, other, unsure = "two_voices", other if other[0] else ~other, np.zeros_like(other)
        else:
            unsure = other
    elif share < _HARMLESS_SHARE:
        unsure[:] = False
    labels |= dict.fromkeys(compress(spoken, other & ~unsure), "second_voice")
    suspect = tuple(compress(spoken, unsure))
    return Findings(_spans(analysis, labels), "maybe_two_voices" if suspect else doubt, suspect)


def _while_still(analysis: Analysis, spoken: Sequence[Interval]) -> list[Interval]:
    """The phrases during which the articulators rest. Of two voices, the sensors show the wearer's."""
    if not ((motion := analysis.recording.motion) and motion.usable):
        return []
    speeds = {}
    for span in spoken:
        samples = indices_between(span.start_s, span.end_s, 1 / motion.rate_hz, first_s=motion.start_s)
        steps_mm = [
            np.linalg.norm(np.diff(track[samples], axis=0), axis=1) for track in motion.usable.values()
        ]
        speeds[span] = mean(np.concatenate(steps_mm))
    lasting = [speed for span, speed in speeds.items() if length_s(span) >= _SHORTEST_ATTEMPT_S and speed > 0]
    return [
        span for span, speed in speeds.items() if speed < _LISTENING_SPEED_SHARE * max(lasting, default=0)
    ]


def speech_or_noise(analysis: Analysis, span: Interval) -> Intrusion:
    return "speech" if voiced_share(analysis, span) > _SPOKEN_VOICED_SHARE else "noise"


def _spans(analysis: Analysis, labels: dict[Interval, Intrusion | None]) -> tuple[LeftOut, ...]:
    """Neighbours with one label as one span, with a margin that stays clear of the sounds beside it."""
    groups = [(label, list(spans)) for label, spans in groupby(sorted(labels), labels.get)]
    found = []
    for place, (label, spans) in enumerate(groups):
        if label is None:
            continue
        start_s, end_s = spans[0].start_s, spans[-1].end_s
        before, after = groups[max(0, place - 1) : place], groups[place + 1 : place + 2]
        earliest_s = min(start_s, before[0][1][-1].end_s + _KEPT_MARGIN_S) if before else 0.0
        latest_s = max(end_s, after[0][1][0].start_s - _KEPT_MARGIN_S) if after else whole(analysis).end_s
        # The silences around a turn in the middle of the patient's speech are not the patient's pauses.
        if label != "second_voice" or not before or not after:
            earliest_s, latest_s = max(start_s - _BEFORE_S, earliest_s), min(end_s + _AFTER_S, latest_s)
        # Whole pitch frames go, so that what follows is analysed on the same frames as it would have been.
        earliest_s, latest_s = (
            round(time_s / FRAME_STEP_S) * FRAME_STEP_S for time_s in (earliest_s, latest_s)
        )
        found.append(LeftOut(earliest_s, min(latest_s, whole(analysis).end_s), label))
    return tuple(found)
