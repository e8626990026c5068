"""One recording's part of the table of intervals. Most of this runs in the workers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from speechmotor.features.analysis import Analysis
from speechmotor.features.measures.intervals import interval_analysis, interval_measures, tier_named, tracked
from speechmotor.features.measures.intervals.columns import Column
from speechmotor.features.measures.intervals.gestures import GestureRows, gesture_rows
from speechmotor.features.measures.intervals.marks import (
    from_points,
    gesture_tier_name,
    label_filter,
    to_points,
)
from speechmotor.features.measures.intervals.movement import LIP_APERTURE, track_names
from speechmotor.features.measures.intervals.sound import doubt_under_own_pitch, may_be_halved
from speechmotor.features.measures.own_pitch import doubt_of_pitch
from speechmotor.schemas.annotations import signed
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError, StoreError
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.names import standard_names
from speechmotor.schemas.notes import Note
from speechmotor.schemas.recording import Annotations, Recording, Tier
from speechmotor.schemas.results.measures import Assessment
from speechmotor.schemas.signals import FROM_JAW, Motion
from speechmotor.store.folder import Store
from speechmotor.store.session import SessionReader
from speechmotor.study.extraction import Request, current, extract
from speechmotor.study.segmenting.tracks import oriented, with_jaw_tracks
from speechmotor.study.workers import Workers


@dataclass(frozen=True)
class Wanted:
    tier: str
    labels: tuple[str, ...]
    gesture: str | None
    from_jaw: bool
    settings: FeatureSettings


@dataclass(frozen=True)
class Part:
    """`problem` is why there are no rows, or why they lack the gesture or the jaw's frame."""

    entry: Entry
    tiers: tuple[str, ...] = ()  # all that the recording has
    labels: tuple[str, ...] | None = None  # all that the wanted tier has; None without that tier
    intervals: Tier = ()
    measures: dict[str, Column] = field(default_factory=dict)
    gestures: GestureRows | None = None
    textgrid: Annotations | None = None  # with the gestures' tier
    jaw_method: Note | None = None
    problem: str | None = None
    may_be_halved: bool = False  # its pitch


def parts_of(store: Store, wanted: Wanted, entries: list[Entry]) -> list[Part]:
    """Of recordings of one session."""
    with store.open(entries[0].label.visit) as session:
        stored = {entry.label.key: entry for entry in session.catalog.recordings}
        if changed := [entry.label.key for entry in entries if stored.get(entry.label.key) != entry]:
            raise StoreError(f"{changed[0]} was changed while it was measured. Run the command again.")
        return [_part(session, entry, wanted, _aligned(store, entry, wanted)) for entry in entries]


def _aligned(store: Store, entry: Entry, wanted: Wanted) -> Annotations:
    """The words and phones, where listening is asked for. A user's own tiers stand in them."""
    if not wanted.settings.listens:
        return {}
    from speechmotor.features.measures.listened import aligned_tiers

    (done,) = extract(store, Workers(jobs=1), [entry], Request(settings=wanted.settings, assessed=True))
    return {} if done.refusal else aligned_tiers(done.assessment.heard)


def _part(session: SessionReader, entry: Entry, wanted: Wanted, aligned: Annotations) -> Part:
    recording, problem = (oriented if wanted.from_jaw else current)(session, entry), None
    if aligned:
        recording = replace(recording, annotations={**(recording.annotations or {}), **aligned})
    part = partial(Part, entry, tuple(recording.annotations or ()))
    try:
        if not (found := tier_named(recording, wanted.tier)):
            return part()
    except InputError as error:
        return part(problem=str(error))
    _, tier = found
    labels = tuple(dict.fromkeys(interval.text for interval in tier))
    matches = label_filter(wanted.labels, labels)
    places = [place for place, interval in enumerate(tier) if matches(interval.text)]
    if not places:
        return part(labels)
    try:
        recording = with_jaw_tracks(recording) if wanted.from_jaw else recording
    except InputError as error:
        problem = str(error)
    analysis = interval_analysis(recording)
    intervals, motion = tuple(tier[place] for place in places), tracked(recording, analysis)
    gestures = textgrid = None
    if wanted.gesture:
        try:
            gestures, textgrid = _gestures(recording, motion, analysis, wanted, found, places)
        except InputError as error:
            problem = problem or str(error)
    measures = interval_measures(analysis, motion, intervals)
    jaw_method = motion.info.jaw_method if motion else None
    is_low = bool(recording.audio) and may_be_halved(analysis)
    return part(labels, intervals, measures, gestures, textgrid, jaw_method, problem, is_low)


def doubt_halved(store: Store, workers: Workers, parts: Sequence[Part], entries: Sequence[Entry]) -> None:
    """Give intervals the doubt that their recording has beside the other `entries` of its session."""
    suspects = [part for part in parts if part.may_be_halved]
    visits = {part.entry.label.visit for part in suspects}
    sounds = Counter(entry.label.visit for entry in entries if entry.audio and entry.label.visit in visits)
    if not (peers := [entry for entry in entries if entry.audio and sounds[entry.label.visit] > 1]):
        return
    from speechmotor.study.outputs.sessions import assess_sessions

    assessed = assess_sessions(store, workers, peers, FeatureSettings())
    for part in suspects:
        found = assessed.get(part.entry.label.key)
        if isinstance(found, Assessment) and (reason := doubt_of_pitch(found)):
            doubt_under_own_pitch(part.measures, reason)


def _gestures(
    recording: Recording,
    motion: Motion | None,
    analysis: Analysis,
    wanted: Wanted,
    named_tier: tuple[str, Tier],
    places: list[int],
) -> tuple[GestureRows, Annotations]:
    if not motion:
        raise InputError("it has no movement, and so no gestures.")
    track, (tier_name, tier) = _track_named(motion, wanted.gesture or ""), named_tier
    name, tiers = gesture_tier_name(track, tier_name), recording.annotations or {}
    is_users = name in tiers and recording.origins.get(name) != "detector"
    marked = from_points(tiers[name], tier, name) if is_users else {}
    intervals, own = tuple(tier[place] for place in places), [marked.get(place) for place in places]
    rows = gesture_rows(motion, track_names(motion)[track], intervals, own, analysis.splice.excluded)
    # What the user marked stays in the tier, also under labels that are not asked for this time.
    landmarks = dict(zip(places, rows.landmarks, strict=True)) | marked
    covered = wanted.labels and (*wanted.labels, *(tier[place].text for place in marked.keys() - places))
    points = to_points(tier, landmarks, tuple(dict.fromkeys(covered)))
    detected = {each for each, origin in recording.origins.items() if origin == "detector"} & tiers.keys()
    detected |= {each for each in (tier_name, name) if each not in tiers}
    return rows, signed({**tiers, tier_name: tier, name: points}, sorted(detected), recording.seconds)


def _track_named(motion: Motion, asked: str) -> str:
    """By its own name or its usual one, in any letter case: `TT`, `tongue tip`, `LA`."""
    names = list(track_names(motion))
    standard = standard_names(name for name in names if not name.endswith(FROM_JAW))
    plain = "_".join(asked.casefold().replace("-", " ").split())
    ending = FROM_JAW if plain.endswith(FROM_JAW) else ""
    plain = plain.removesuffix(ending)
    meant = LIP_APERTURE if plain in ("la", "lips", "aperture") else standard_names([plain])[plain]
    found = [name for name in standard if "_".join(name.casefold().split()) == plain]
    found += [name for name in standard if standard[name] == meant]
    if not found or found[0] + ending not in names:
        raise InputError(f"it has no track `{asked}`. --gesture takes one of: {', '.join(names)}.")
    return found[0] + ending
