"""The phrases of a long recording, which serve as rows of a feature table."""

import re
from collections.abc import Sequence

from speechmotor.features.analysis import Analysis
from speechmotor.features.segments import detected_phrases, trials
from speechmotor.features.tiers import annotated, chosen, kind, word_count
from speechmotor.schemas.recording import Interval

LONG_S = 8.0  # a shorter recording is one phrase
SHORTEST_ROW_S = 1.0  # statistics of a few frames say little


def phrases(analysis: Analysis) -> tuple[Interval, ...]:
    """The spans to cut a recording into. Empty where it stays whole."""
    if marked := chosen(analysis):
        return marked
    task_kind = kind(analysis)
    whole = Interval(0.0, analysis.recording.seconds)
    # Tiers that were written out and read back unchanged must not change the rows.
    marked = annotated(analysis, "phrase")
    if marked and marked != detected_phrases(analysis, whole):
        return marked
    if task_kind == "vowel" or whole.end_s < LONG_S or (task_kind == "phrase" and _one_sentence(analysis)):
        return ()
    windows = annotated(analysis, "trial")
    if task_kind == "ddk":
        rows = [trial.span for trial in analysis.shared(trials)]
    elif len(windows) > 1:
        rows = list(windows)
    else:
        rows = _joined(detected_phrases(analysis, windows[0] if windows else whole))
    return tuple(rows) if len(rows) > 1 else ()


def _one_sentence(analysis: Analysis) -> bool:
    """A slow or halting speaker pauses inside a sentence, which stays one row all the same."""
    text = (analysis.recording.label.text or "").strip()
    return 0 < word_count(text) <= 25 and not re.search(r"[.!?]\s+\w", text)


def _joined(stretches: Sequence[Interval]) -> list[Interval]:
    """Join each short stretch to the next or, failing that, the one before, if that is close."""
    rows: list[Interval] = []
    for place, stretch in enumerate(stretches):
        gap_s = stretch.start_s - rows[-1].end_s if rows else float("inf")
        next_gap_s = (
            stretches[place + 1].start_s - stretch.end_s if place + 1 < len(stretches) else float("inf")
        )
        if gap_s < SHORTEST_ROW_S and (_short(rows[-1]) or (_short(stretch) and gap_s <= next_gap_s)):
            rows[-1] = rows[-1]._replace(end_s=stretch.end_s)
        else:
            rows.append(stretch._replace(text=str(len(rows) + 1)))
    return rows


def _short(span: Interval) -> bool:
    return span.end_s - span.start_s < SHORTEST_ROW_S
