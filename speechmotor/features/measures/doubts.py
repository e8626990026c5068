"""Verdicts where it is not sure that the patient's task was measured, or where another task shows an echo."""

from collections.abc import Sequence
from dataclasses import replace

from speechmotor.features.verdicts import Fault
from speechmotor.schemas.findings.takes import Findings
from speechmotor.schemas.notes import Note, joined
from speechmotor.schemas.results.measures import Assessment, Measure

_REASONS = {
    note.code: note
    for note in (
        Note("two_voices"),
        Note("maybe_two_voices"),
        Note("only_tones"),
        Note("mostly_speech"),
        Note("other_vowel"),
        Note("mixed_vowels"),
        Note("touching_talk"),
        Note("maybe_words"),
    )
}
_WITHHOLDING = ("two_voices", "only_tones")  # what was measured is then a guess, or nobody's voice


def fault_of(found: Findings) -> Fault | None:
    """Why what was kept may not be the patient's."""
    if not found.doubt:
        return None
    reason = _REASONS[found.doubt]
    if found.suspect:
        seconds = sum(span.end_s - span.start_s for span in found.suspect)
        reason = Note("maybe_two_voices_at", seconds=seconds, start_s=found.suspect[0].start_s)
    return Fault(reason, withholds=found.doubt in _WITHHOLDING)


def with_findings(assessment: Assessment, found: Findings) -> Assessment:
    """With what was left out. Under a doubt no measure is `ok`, and the recording has a problem."""
    # Where the user marked the other vowels, what remains is the one that a task asks for by default.
    others = {span.label for span in found.left_out if span.label.startswith("vowel_")}
    vowel = found.vowel or ("a" if others and "vowel_a" not in others else "")
    assessment = replace(assessment, left_out=found.left_out, vowel=vowel)
    if not ((fault := fault_of(found)) and (quality := assessment.quality)):
        return assessment
    reason, withholds = fault
    if found.doubt == "mostly_speech" and (cause := Note("broken_vowel")) in quality.problems:
        reason = cause
    return replace(
        assessment,
        measures=tuple(doubted(measure, reason, withholds=withholds) for measure in assessment.measures),
        quality=replace(
            quality,
            problems=tuple(dict.fromkeys([reason, *quality.problems])),
            unusable=quality.unusable or (reason if withholds else None),
        ),
    )


def in_one_room(parts: Sequence[Assessment]) -> list[Assessment]:
    """The tasks of one take. An echo that shows in one is in the others all the same."""
    problems = (problem for part in parts if part.quality for problem in part.quality.problems)
    if not (echo := next((problem for problem in problems if problem.code == "reverberation"), None)):
        return list(parts)
    from speechmotor.features.channel import verdict_under

    def echoing(part: Assessment) -> Assessment:
        if not part.quality or any(problem.code == echo.code for problem in part.quality.problems):
            return part
        measures = (
            one
            if verdict_under(["reverberation"], one.measure) == "ok"
            else doubted(one, echo, withholds=False)
            for one in part.measures
        )
        quality = replace(part.quality, problems=(*part.quality.problems, echo))
        return replace(part, measures=tuple(measures), quality=quality)

    return list(map(echoing, parts))


def doubted(measure: Measure, reason: Note, *, withholds: bool) -> Measure:
    if withholds:
        return replace(measure, value=None, verdict="withheld", reason=reason)
    if measure.value is None or reason in measure.reason.values.get("notes", ()):
        return measure
    return replace(measure, verdict="doubtful", reason=joined([reason, measure.reason]))
