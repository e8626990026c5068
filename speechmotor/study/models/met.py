"""Whom a model has met: by its recordings, by recoded or cut copies of them, and by id."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechmotor.dsp.soundprint import VERSION, Soundprint
from speechmotor.ingest.naming.people import who_is_who
from speechmotor.ingest.sheets import Table
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.results.models import Trained
from speechmotor.store.copies import opened, print_of
from speechmotor.store.folder import Store
from speechmotor.study.models.verdicts import under_other_ids


def soundprint_arrays(store: Store, entries: Sequence[Entry]) -> dict[str, NDArray[Any]]:
    """For a model file: 14 kB for a minute of sound, which cannot be played."""
    held = [(sound.words.copy(), sound.keys) for _, sound in _soundprints(store, entries)]
    if not held:
        return {}
    return {
        "sound_version": np.array(VERSION),
        "sound_words": np.concatenate([words for words, _ in held]),
        "sound_keys": np.concatenate([keys for _, keys in held]).astype(np.int32),
        "sound_edges": np.cumsum([(0, 0), *((len(words), len(keys)) for words, keys in held)], axis=0),
    }


def met_by_recording(
    store: Store, entries: Sequence[Entry], trained: Trained, named: Collection[str]
) -> set[str]:
    """The subjects who have a recording that the model was trained on, or a copy of one.

    The search for copies is slow, and spares those who are already `named` by their id.
    """
    known, arrays = set(trained.provenance.fingerprints), trained.model.arrays
    met = {entry.label.subject for entry in entries if entry.fingerprints & known}
    if arrays.get("sound_version") != VERSION:
        return met
    with opened(None) as index:
        for mark, (start, end) in enumerate(pairwise(arrays["sound_edges"])):
            words, keys = arrays["sound_words"][start[0] : end[0]], arrays["sound_keys"][start[1] : end[1]]
            index.add(str(mark), Soundprint(np.repeat(words, 2), keys, np.zeros((0, 2), np.int32)), ())
        others = [
            entry for entry in entries if entry.label.subject not in met and entry.label.subject not in named
        ]
        return met | {
            entry.label.subject for entry, one in _soundprints(store, others) if index.copies_of(one)
        }


def met_by_id(subjects: Collection[str], trained: Trained, people: Table | None) -> set[str]:
    """Two sites may both have a P01, and so may two visits of one person: only the user can tell."""
    answer = people.strip().casefold() if isinstance(people, str) else None
    if answer == "different":
        return set()
    known = set(trained.model.card.subject_ids)
    folded = {subject.casefold() for subject in known}
    met = {subject for subject in subjects if subject.casefold() in folded}
    if people is not None and answer != "same":
        person = who_is_who({*known, *subjects}, people)
        return met | {one for one in subjects if person.get(one) in {person.get(id_, id_) for id_ in known}}
    return met | under_other_ids(subjects, trained)


def _soundprints(store: Store, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Soundprint]]:
    for visit, own in groupby((entry for entry in entries if entry.audio), lambda entry: entry.label.visit):
        with store.open(visit) as session:
            for entry in own:
                yield entry, print_of(session.recording(entry))
