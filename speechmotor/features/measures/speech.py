"""Measures of connected speech and of diadochokinesis: pauses, rate, prosody, rhythm and formant movement."""

import re
from collections.abc import Sequence
from itertools import compress, pairwise

import numpy as np

from speechmotor.dsp.frames import deltas, frame_blocks, hann_window
from speechmotor.dsp.spectra import bin_frequencies_hz, power_spectra
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.activity import activity
from speechmotor.features.detection.ddk import alternates, closure_depth_db
from speechmotor.features.detection.levels import STEP_S, frames_of, levels, to_frames
from speechmotor.features.detection.segments import PAUSE_S, Trial, trials
from speechmotor.features.detection.skips import skipped_words
from speechmotor.features.detection.syllables import peak_levels_db, voice_onset_s
from speechmotor.features.detection.tiers import annotated, syllables_of, word_count
from speechmotor.features.detection.unmarked import unmarked_speech
from speechmotor.features.pitch import FRAME_STEP_S, pitch
from speechmotor.features.timebase import mean
from speechmotor.features.verdicts import Flagged, Values, withheld
from speechmotor.features.vowel import spoken_f0, voice_measures
from speechmotor.features.vowel.formants import formants
from speechmotor.features.vowel.noise import prominence
from speechmotor.schemas.arrays import F32, F64, Mask
from speechmotor.schemas.notes import NO_NOTE, Note
from speechmotor.schemas.recording import Interval

_FEWEST_FRAMES = 10
_MODULATION_WINDOW = to_frames(2.0)
_UNSPACED_SCRIPTS = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, Japanese, Chinese
_MERGED = 0.72  # of a text's syllables are heard in quick speech, where 0.85 is usual
_HALTING = 1.2  # times as many are heard where a speaker breaks and restarts words
_UNREAD_SHARE = 0.05  # of the words: fewer move the rate by less than it varies between readings
_SLURRED_WORDS = 2  # so few may have been said too weakly to be found
_COUGH_S = 1.0  # a longer span that is excluded may hold words
_ABUTTING_S = 0.1  # a cut this near to the speech may have been made in it

FEWEST_SYLLABLES = 6
CLEAR_CLOSURE_DB = 6.0
SILENT_CLOSURE_DB = 20.0
_ONE_BEAT = (0.5, 1.8)  # of the median interval: outside it, a syllable may be split or missed
_OFF_BEAT_SHARE = 0.1  # of the intervals: so many errors move the rate by as much
_SHORTEST_VOT_S = 0.005


def connected_measures(analysis: Analysis, trial: Trial) -> Values:
    """Of a trial that has at least one phrase."""
    extent = Interval(trial.phrases[0].start_s, trial.phrases[-1].end_s)
    return {
        **voice_measures(analysis, extent),
        "cpps_phrases": mean(_within(analysis.shared(prominence), trial.phrases, FRAME_STEP_S)),
        **_timing(analysis, trial, extent),
        **_prosody(analysis, trial, extent),
        **_rhythm(analysis, trial.phrases),
        **_formant_movement(analysis, extent),
    }


def _timing(analysis: Analysis, trial: Trial, extent: Interval) -> Values:
    duration_s = extent.end_s - extent.start_s
    gaps_s = np.array([later.start_s - earlier.end_s for earlier, later in pairwise(trial.phrases)])
    pauses_s = gaps_s[gaps_s > PAUSE_S - STEP_S / 2]
    speaking_s = duration_s - pauses_s.sum()
    count = len(trial.syllables)
    values = {
        "pause_percent": 100 * pauses_s.sum() / duration_s,
        "pause_count": len(pauses_s),
        "pause_mean": pauses_s.mean() if len(pauses_s) else np.nan,
        "phrase_mean": speaking_s / (len(pauses_s) + 1),
        "syllable_count": count,
        "syllable_rate": count / duration_s if count else np.nan,
        "articulation_rate": count / speaking_s if count else np.nan,
        "syllable_interval_cv": _length_cv(trial.syllables),
    }
    doubt = unmarked_speech(analysis, trial)
    return {
        **{name: Flagged(value, doubt) if np.isfinite(value) else value for name, value in values.items()},
        "speech_duration": duration_s,
        "voiced_percent": 100 * mean(_within(analysis.shared(pitch).voiced, trial.phrases, FRAME_STEP_S)),
        "speaking_rate": _speaking_rate(analysis, trial, extent),
    }


def text_of(analysis: Analysis, trial: Trial) -> tuple[str, bool]:
    """A trial's text, and whether it is only assumed that each trial repeats it."""
    text = (analysis.recording.label.text or "").strip()
    # Trials either repeat the text, or share it out and carry their part as their label.
    repeats = len(analysis.shared(trials)) > 1
    label = trial.span.text.strip()
    if repeats and " " in label and label.casefold() in text.casefold():
        return label, False
    return text, repeats


def _speaking_rate(analysis: Analysis, trial: Trial, extent: Interval) -> float | Flagged:
    text, repeats = text_of(analysis, trial)
    if not text:
        return withheld(Note("text_unknown"))
    if _UNSPACED_SCRIPTS.search(text) and " " not in text:
        return withheld(Note("text_unspaced"))
    if not (words := word_count(text)):
        return withheld(Note("text_empty"))
    rate = 60 * words / (extent.end_s - extent.start_s)
    if not _fits(len(trial.syllables), *syllables_of(text)):
        reason = Note("text_mismatch", syllables=len(trial.syllables), words=words)
        return withheld(reason) if repeats else Flagged(rate, reason)
    if (excluded_s := _excluded_s(analysis, extent)) > _COUGH_S:
        return Flagged(rate, Note("text_excluded", seconds=excluded_s))
    if (unread := skipped_words(analysis, trial, text)) > max(_SLURRED_WORDS, _UNREAD_SHARE * words):
        return Flagged(rate, Note("text_unread", count=unread, words=words))
    return Flagged(rate, Note("text_repeated")) if repeats else rate


def _excluded_s(analysis: Analysis, extent: Interval) -> float:
    """What the user has cut from within the speech, or from its very ends."""
    splice = analysis.splice
    joins_s = splice.spliced_s(np.array([span.start_s for span in splice.excluded]))
    inside = (extent.start_s - _ABUTTING_S < joins_s) & (joins_s < extent.end_s + _ABUTTING_S)
    return sum(span.end_s - span.start_s for span in compress(splice.excluded, inside))


def _fits(heard: int, fewest: int, most: int) -> bool:
    """Whether one whole reading gives so many syllables. The chance error of a count grows as its root."""
    return bool(_MERGED * fewest - 0.6 * fewest**0.5 <= heard <= _HALTING * most + 2 * most**0.5)


def _length_cv(syllables: Sequence[Interval]) -> float:
    lengths_s = np.array([syllable.end_s - syllable.start_s for syllable in syllables])
    return (
        float(100 * lengths_s.std(ddof=1) / lengths_s.mean()) if np.count_nonzero(lengths_s) > 2 else np.nan
    )


def _prosody(analysis: Analysis, trial: Trial, extent: Interval) -> Values:
    values: Values = {}
    f0_hz = _within(spoken_f0(analysis, extent), trial.phrases, FRAME_STEP_S)
    if len(f0_hz) >= _FEWEST_FRAMES:
        values["f0_range"] = 12 * np.ptp(np.log2(np.percentile(f0_hz, [5, 95])))
    level_db = _within(analysis.shared(levels).level_db, trial.phrases, STEP_S)
    # Further down, the spread would depend on the room's noise.
    level_db = level_db[level_db > analysis.shared(activity).speech_db - 20]
    if len(level_db) >= _FEWEST_FRAMES:
        values["intensity_sd"] = level_db.std(dtype=np.float64)
    if len(trial.syllables) >= 3:
        values["stress_sd"] = peak_levels_db(analysis, trial.syllables).std(ddof=1)
    return values


def _rhythm(analysis: Analysis, phrases: Sequence[Interval]) -> Values:
    envelope = np.sqrt(_within(analysis.shared(levels).power, phrases, STEP_S))
    if len(envelope) < to_frames(0.5):
        return {}
    swing = envelope / envelope.mean() - np.float32(1)
    # Windows hang over both ends, so that every frame weighs the same and a short phrase needs no other way.
    padded = np.pad(swing, _MODULATION_WINDOW)
    power = np.zeros(_MODULATION_WINDOW // 2 + 1)
    for _, frames in frame_blocks(padded, _MODULATION_WINDOW, _MODULATION_WINDOW // 4):
        power += power_spectra(frames, hann_window(_MODULATION_WINDOW), _MODULATION_WINDOW).sum(axis=0)
    power *= 2 / (1.5 * _MODULATION_WINDOW * len(swing))  # squared Hann windows at this overlap sum to 1.5
    rates_hz = bin_frequencies_hz(_MODULATION_WINDOW, 1 / STEP_S)
    slow, fast = (rates_hz >= 1) & (rates_hz < 4), (rates_hz >= 4) & (rates_hz <= 10)
    if not (power[slow].any() and power[fast].any()):
        return {}
    return {
        "modulation_frequency": np.average(rates_hz[slow | fast], weights=power[slow | fast]),
        "modulation_depth": 100 * np.sqrt(power[slow | fast].sum()),
        "modulation_ratio": 10 * np.log10(power[slow].sum() / power[fast].sum()),
    }


def _formant_movement(analysis: Analysis, extent: Interval) -> Values:
    frames = frames_of(extent, FRAME_STEP_S)
    level_db = analysis.shared(levels).level_db[:: to_frames(FRAME_STEP_S)][frames]
    strong = level_db > analysis.shared(activity).speech_db - 15  # nasals and voiced stops have no F1 and F2
    tracks_hz = np.where(strong[:, None], analysis.shared(formants)[frames, :2], np.float32(np.nan))
    found = ~np.isnan(tracks_hz).any(axis=1)
    if found.sum() < _FEWEST_FRAMES:
        return {}
    f1_range_hz, f2_range_hz = np.ptp(np.percentile(tracks_hz[found], [10, 90], axis=0), axis=0)
    speed = np.abs(deltas(tracks_hz[:, 1])[found]) / FRAME_STEP_S
    return {"f1_range": f1_range_hz, "f2_range": f2_range_hz, "f2_slope": float(np.percentile(speed, 75))}


def _within(contour: F32 | Mask, spans: Sequence[Interval], step_s: float) -> F32:
    """The contour's values inside the spans, joined, without NaN."""
    values = np.concatenate([contour[frames_of(span, step_s)] for span in spans], dtype=np.float32)
    return values[~np.isnan(values)]


def ddk_measures(analysis: Analysis, trial: Trial) -> Values:
    bursts_s = np.array([syllable.start_s for syllable in trial.syllables])
    count = len(bursts_s)
    if count < 3 or bursts_s[-1] == bursts_s[0]:
        return {"syllable_count": count}
    # The three syllables of pa-ta-ka differ in length and level, so its unit is the triplet.
    unit = 3 if trial.triplets else 1
    beats_s = bursts_s[::unit]
    intervals_s = np.diff(beats_s)
    values = {"ddk_rate": (count - 1) / (bursts_s[-1] - bursts_s[0])}
    if len(intervals_s) >= 2:
        values["ddk_interval_cv"] = 100 * intervals_s.std(ddof=1) / intervals_s.mean()
    if len(intervals_s) >= 3:
        values["ddk_acceleration"] = -100 * _slope(beats_s[:-1], intervals_s) / intervals_s.mean()
    if (units := count // unit) >= 3:
        peaks_db = peak_levels_db(analysis, trial.syllables)[: units * unit].reshape(units, unit)
        values["ddk_intensity_decay"] = -_slope(beats_s[:units], peaks_db.mean(axis=1))
    doubt = Note("few_syllables", count=count) if count < FEWEST_SYLLABLES else NO_NOTE
    depth_db = closure_depth_db(analysis, trial.syllables)
    shallow = Note("shallow_closures", depth_db=depth_db) if depth_db < CLEAR_CLOSURE_DB else NO_NOTE
    miscounted = shallow or _miscounted(analysis, trial)
    doubt = doubt or miscounted
    return {
        "syllable_count": Flagged(count, miscounted),
        **{name: Flagged(value, doubt) for name, value in values.items()},
        "voice_onset_time": _voice_onset_time(analysis, trial.syllables, doubt)
        if depth_db >= SILENT_CLOSURE_DB
        else withheld(Note("no_voice_onset", depth_db=depth_db)),
    }


def _miscounted(analysis: Analysis, trial: Trial) -> Note:
    if annotated(analysis, "syllable"):
        return unmarked_speech(analysis, trial)
    # The flapped t of "buttercup" has hardly a closure, and what is left keeps a steady beat.
    if trial.triplets and alternates(analysis, trial.syllables, cycle=2):
        return Note("in_twos")
    intervals_s = np.diff([syllable.start_s for syllable in trial.syllables])
    beats = intervals_s / np.median(intervals_s)
    share = float(np.mean((beats < _ONE_BEAT[0]) | (beats > _ONE_BEAT[1])))
    return Note("off_beat", share=share) if share > _OFF_BEAT_SHARE else NO_NOTE


def _slope(time_s: F64, values: F64) -> float:
    centred_s = time_s - time_s.mean()
    return float(centred_s @ values / (centred_s @ centred_s))


def _voice_onset_time(analysis: Analysis, syllables: Sequence[Interval], doubt: Note) -> Flagged:
    sound = analysis.shared(levels)
    leads_s = np.zeros(len(syllables))
    for place, syllable in enumerate(syllables):
        following_s = syllables[place + 1].start_s if place + 1 < len(syllables) else syllable.start_s + 0.2
        # A syllable that was marked as a point lasts until the next.
        frames = frames_of(
            syllable if syllable.end_s > syllable.start_s else Interval(syllable[0], following_s)
        )
        if sound.voiced[frames].any():
            leads_s[place] = voice_onset_s(sound, frames) - syllable.start_s
    if np.mean(leads_s > _SHORTEST_VOT_S) < 0.5:
        return withheld(Note("no_burst"))
    return Flagged(1000 * float(np.median(leads_s[leads_s > _SHORTEST_VOT_S])), doubt)
