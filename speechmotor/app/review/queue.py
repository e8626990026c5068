"""The recordings that most need a look. They are found in the background, so any study opens at once."""

import heapq
import logging
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from speechmotor.features.definitions import definition_of
from speechmotor.features.measures.own_pitch import Usual, at_own_pitch, doubt_of_pitch, usual_pitches
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import ChangedError, SpeechmotorError, StoreError
from speechmotor.schemas.labels import RecordingKey, SessionKey, natural_order
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.sessions import ProblemKind
from speechmotor.store.folder import Store
from speechmotor.study.extraction import ASSESSMENT, Extracted, Request, extract
from speechmotor.study.problems import problems_of
from speechmotor.study.workers import Workers

SHOWN = 200
_ORDER = (*get_args(ProblemKind), "doubtful", "left_out", "fine", "settled")
# Every video gives these reasons, and no correction lifts them.
_OF_ANY_VIDEO = {"needs_depth", "needs_faster_frames", "not_lip_syllables", "within_drift", "small_movement"}

logger = logging.getLogger(__name__)


class Item(NamedTuple):
    rank: int
    key: RecordingKey
    reason: str
    needs_look: bool


class Queue:
    def __init__(self, store: Store, request: Request) -> None:
        self._store, self._request = store, request
        self._items: dict[RecordingKey, Item] = {}
        self._usual: dict[SessionKey, Usual] = {}
        self._done, self._sessions = 0, -1
        self._placing = threading.Lock()  # so that an earlier look never overwrites a later one
        self.stopped = threading.Event()

    def fill(self) -> None:
        """Measure what is not cached yet, a session at a time. A damaged one stops none of the others."""
        paths = self._store.session_paths()
        self._sessions = len(paths)
        for path in paths:
            if self.stopped.is_set():
                return
            try:
                if catalog := self._store.own_catalog(path):
                    self._fill_session(catalog.recordings)
            except SpeechmotorError as error:
                logger.warning("%s", error)
            self._done += 1

    def _fill_session(self, entries: Sequence[Entry]) -> None:
        """Once the session's usual pitch is known, the recordings far under it are placed again."""
        found = [done for done in map(self.measure, entries) if not (done.refusal or done.entry.is_excluded)]
        takes = [(done.entry.label, done.assessment) for done in found]
        self._usual |= usual_pitches(takes)
        for done, judged in zip(found, at_own_pitch(takes), strict=True):
            if doubt_of_pitch(judged):
                self.measure(done.entry)

    def measure(self, entry: Entry) -> Extracted:
        """A recording's measures as they are now, which also settle its place.

        An edit does not wait for them, so they are taken again if one comes meanwhile.
        """
        key = entry.label.key
        while True:
            try:
                (found,) = extract(self._store, Workers(1), [entry], self._request)
            except ChangedError:
                found = None
            with self._placing, self._store.open(key.visit, check_seal=False) as session:
                now = next((one for one in session.catalog.recordings if one.label.key == key), None)
                if now is None:
                    raise StoreError(f"{key} has been removed from the study.")
                if found and now == entry:
                    if not found.refusal:
                        (judged,) = at_own_pitch([(entry.label, found.assessment)], self._usual)
                        found = replace(found, results={ASSESSMENT: judged})
                    self._place(found, is_reviewed=session.annotated(key).is_reviewed)
                    return found
            entry = now

    def _place(self, found: Extracted, *, is_reviewed: bool) -> None:
        kind, reason = _concern(found, is_reviewed=is_reviewed)
        key = found.entry.label.key
        self._items[key] = Item(_ORDER.index(kind), key, reason, kind not in ("fine", "settled"))

    def listing(self, search: str) -> dict[str, object]:
        done, items = self._done, list(self._items.values())
        words = search.casefold().split()
        fitting = (item for item in items if all(word in str(item.key).casefold() for word in words))
        first = heapq.nsmallest(SHOWN, fitting, key=lambda item: (item.rank, natural_order(str(item.key))))
        return {
            "items": [item._asdict() for item in first],
            "needing": sum(item.needs_look for item in items),
            "recordings": len(items),
            "done": done,
            "sessions": self._sessions,
        }


def _concern(found: Extracted, *, is_reviewed: bool) -> tuple[str, str]:
    if found.entry.is_excluded or is_reviewed:
        return "settled", Note("review_excluded") if found.entry.is_excluded else Note("review_done")
    if found.refusal:
        return "unmeasured", found.refusal
    assessment = found.assessment
    if problems := list(problems_of(found.entry, assessment.quality)):
        return min(problems, key=lambda problem: _ORDER.index(problem.kind))
    # That there is no tremor to measure is no reason to look.
    for measure in assessment.measures:
        if found.entry.movement == "video" and measure.reason.code in _OF_ANY_VIDEO:
            continue
        if measure.verdict != "ok" and measure.reason != definition_of(measure.measure).undefined:
            return "doubtful", measure.reason
    return ("left_out", Note("review_left_out")) if assessment.left_out else ("fine", Note("review_fine"))
