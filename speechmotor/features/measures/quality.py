"""How well a recording was made, and whether it holds what its task says. Never how good the voice is."""

from dataclasses import replace
from math import nan
from typing import cast

import numpy as np

from speechmotor.features.analysis import Analysis
from speechmotor.features.channel import Flaw, findings, flaws, verdict_under
from speechmotor.features.definitions import DEFINITIONS, Need
from speechmotor.features.detection.activity import SHORTEST_S, activity
from speechmotor.features.detection.levels import STEP_S, frames_of, levels
from speechmotor.features.detection.segments import (
    Trial,
    detected_phrases,
    sounds_spoken,
    spoken_part,
    trials,
)
from speechmotor.features.detection.syllables import nuclei
from speechmotor.features.detection.tiers import kind
from speechmotor.features.takes.vowels import move_db
from speechmotor.features.verdicts import Fault, Flagged, Values, recording_faults
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import Interval
from speechmotor.schemas.results.measures import Quality
from speechmotor.schemas.signals import AudioInfo

# Sound that is unlike its task.
_HELD_S = 1.5  # a single slow word is shorter
_HELD_VOICED_SHARE = 0.8  # speech has more voiceless consonants
_CONSONANT_DIP_DB = 6.0  # deeper than most tremor
_SLOWEST_SYLLABLES_PER_S = 0.7  # under the slowest dysarthric speech
_HELD_MOVE_DB = 2.4  # in a sentence of vowels and nasals the level hardly dips, but the spectrum moves more
_RHYTHM_SYLLABLES = 6  # fewer intervals have no quartiles
_SPEECH_RHYTHM_SHARE = 0.5  # quartile range over median interval; irregular DDK stays under it
_FEWEST_SPOKEN_SYLLABLES = 3  # a vowel may swell once or twice
_MOSTLY_SHARE = 0.5  # of the sound: instructions before a vowel take less
_BROKEN_VOWEL = Note("broken_vowel")
# As a vowel's pitch wobbles, its harmonics slide over the ripple that a room puts on the spectrum, and its
# level wobbles too. The faintest echo that shows can make a deep tremor so, and seldom hides one.
_TREMBLING_ECHO_DB = -25.0
_SHALLOW_TREMOR_PERCENT = 6.0
# What may be the speaker's own, or touches only a few measures, is no problem of the whole recording. Each
# such measure gives the reason. The last four are named as noise and clipping.
UNLISTED = (
    *("weak_voicing", "aphonia", "unknown_noise", "covering_noise", "unknown_gain"),
    *("slight_echo", "faint_echo", "codec_holes", "codec_noise", "unknown_blocks"),
    *("background", "babble", "babble_or_gain", "flattening"),
)


def quality(analysis: Analysis) -> Quality:
    audio = analysis.recording.audio
    info = audio.info if audio else AudioInfo()
    why_unusable = _unusable(analysis)
    unmet = faults(analysis)
    notes = {} if why_unusable else analysis.shared(flaw_notes)
    problems = [fault.reason for need, fault in unmet.items() if need != "audible"]  # "quiet" gives the SNR
    if not why_unusable:
        named = (*UNLISTED, "telephone_band") if "wideband" in unmet else UNLISTED  # by where it stops
        problems += [note for flaw, note in notes.items() if flaw not in named]
        problems += filter(None, (mismatch(analysis, trial) for trial in analysis.shared(trials)))
    return Quality(
        seconds=whole.seconds if (whole := analysis.splice.whole.audio) else 0.0,
        snr_db=analysis.shared(activity).snr_db,
        clipped_share=info.clipped_share,
        bandwidth_hz=info.bandwidth_hz,
        codec=info.codec,
        unusable=why_unusable,
        problems=tuple(dict.fromkeys(problems)),
        least_snr_db=notes["unknown_noise"].values["value"] if "unknown_noise" in notes else None,
    )


def faults(analysis: Analysis) -> dict[Need, Fault]:
    audio = analysis.recording.audio
    return recording_faults(audio.info, audio.rate_hz, analysis.shared(activity).snr_db) if audio else {}


def flaw_faults(analysis: Analysis) -> dict[str, list[Fault]]:
    """By measure, what the recording's flaws hold against it."""
    notes = analysis.shared(flaw_notes)
    return {
        name: [
            Fault(note, verdict == "withheld")
            for flaw, note in notes.items()
            if (verdict := verdict_under([flaw], name)) != "ok"
        ]
        for name in DEFINITIONS
    }


def flaw_notes(analysis: Analysis) -> dict[Flaw, Note]:
    """What the room, the phone and the line did, as the signal shows it."""
    found = analysis.shared(findings)
    held = analysis.shared(trials) if found.is_vowel else ()
    is_spoken = bool(held) and all(_as_speech(analysis, trial) for trial in held)
    # By a vowel's limits, any speech is mottled. If it is so by its own too, it may be a vowel in pieces.
    present = flaws(replace(found, is_vowel=False, weak_mottle_db=nan) if is_spoken else found)
    if found.is_vowel:
        present.pop("weak_voicing", None)  # each trial has its own check
    notes = {flaw: Note(flaw, value=value) for flaw, value in present.items()}
    if is_spoken and "spectral_gate" in notes:
        notes["spectral_gate"] = _BROKEN_VOWEL
    for flaw in analysis.recording.audio.info.processing if analysis.recording.audio else ():
        notes.setdefault(cast(Flaw, flaw), Note("browser_processing"))
    if "hidden_clipping" in notes and (clipped := faults(analysis).get("unclipped")):
        notes["hidden_clipping"] = clipped.reason  # it is not hidden, and is named once
    return notes


def echoed_tremor(analysis: Analysis, values: dict[str, float]) -> Values:
    """A vowel's amplitude tremor, where an echo that spoils nothing else may have made it."""
    if (
        values["amplitude_tremor_depth"] > _SHALLOW_TREMOR_PERCENT
        and analysis.shared(findings).echo_db > _TREMBLING_ECHO_DB
        and not analysis.shared(flaw_faults)["amplitude_tremor_depth"]
    ):
        names = ("amplitude_tremor_rate", "amplitude_tremor_depth")
        return {name: Flagged(values[name], Note("echoed_tremor")) for name in names if values[name] > 0}
    return {}


def mismatch(analysis: Analysis, trial: Trial) -> Note | None:
    """How a trial is unlike its task. The tests are loose: severe dysarthria must pass them."""
    task_kind, spoken = kind(analysis), spoken_part(analysis, trial.span)
    if spoken is None:
        return None
    if task_kind == "vowel":
        note = _as_speech(analysis, trial)
        return _BROKEN_VOWEL if note and _BROKEN_VOWEL in analysis.shared(flaw_notes).values() else note
    frames = frames_of(spoken)
    voiced = analysis.shared(levels).voiced[frames][analysis.shared(activity).speech[frames]]
    seconds = len(voiced) * STEP_S
    if (
        seconds > _HELD_S
        and voiced.mean() > _HELD_VOICED_SHARE
        and len(nuclei(analysis, spoken, dip_db=_CONSONANT_DIP_DB)) < _SLOWEST_SYLLABLES_PER_S * seconds
        and move_db(analysis, spoken) < _HELD_MOVE_DB
    ):
        return Note("vowel_for_ddk" if task_kind == "ddk" else "vowel_for_speech")
    if task_kind == "ddk" and len(trial.syllables) >= _RHYTHM_SYLLABLES:
        intervals_s = np.diff([syllable.start_s for syllable in trial.syllables])
        low, middle, high = np.percentile(intervals_s, [25, 50, 75])
        if high - low > _SPEECH_RHYTHM_SHARE * middle:
            return Note("speech_for_ddk")
    return None


def _as_speech(analysis: Analysis, trial: Trial) -> Note | None:
    """How a vowel's trial is like speech. What is said of the whole file is not said again of its trials."""
    if analysis.found.doubt == "mostly_speech":
        return Note("mostly_speech")
    if (spoken := spoken_part(analysis, trial.span)) and sounds_spoken(analysis, spoken):
        return Note("speech_for_vowel")
    return Note("mostly_speech") if analysis.shared(_mostly_spoken) else None


def _mostly_spoken(analysis: Analysis) -> bool:
    """Whether the vowels that were found may be just the smoothest stretches of a reading."""
    held = [trial.span for trial in analysis.shared(trials)]
    if all(len(nuclei(analysis, span)) < _FEWEST_SPOKEN_SYLLABLES for span in held):
        return False
    found = detected_phrases(analysis, Interval(0.0, analysis.recording.seconds))
    spoken_s = sum(span.end_s - span.start_s for span in found if sounds_spoken(analysis, span))
    return spoken_s > _MOSTLY_SHARE * sum(span.end_s - span.start_s for span in found)


def _unusable(analysis: Analysis) -> Note | None:
    if analysis.shared(activity).speech.any():
        return None
    audio, signal = analysis.recording.audio, analysis.signal
    if audio and audio.seconds < SHORTEST_S:
        return Note("too_short", seconds=SHORTEST_S)
    if not len(signal) or signal.min() == signal.max():
        return Note("silent")
    return Note("only_noise")
