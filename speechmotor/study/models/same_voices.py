"""The subjects whose voices are so alike that they may be one person under two ids."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from speechmotor.schemas.arrays import F32
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.features import Columns, FeatureSettings
from speechmotor.schemas.labels import natural_order
from speechmotor.store import cache
from speechmotor.store.folder import Store
from speechmotor.study.extraction import ASSESSMENT, Request
from speechmotor.study.workers import Workers

_ENOUGH_S = 60.0  # of a person's recordings: more does not move the embedding
_COST = 0.01  # CPU seconds a second


def sound_alikes(
    store: Store, workers: Workers, entries: Sequence[Entry], settings: FeatureSettings
) -> list[list[str]]:
    """Pairs of ids, by their connected speech. Empty without the voice encoder."""
    if not settings.tells_voices:
        return []
    from speechmotor.features.takes.timbre import ONE_PERSON_SIMILARITY

    spoken: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.audio and entry.label.kind not in ("vowel", "ddk"):
            own = spoken.setdefault(entry.label.subject, [])
            own += [entry] if sum(one.seconds for one in own) < _ENOUGH_S else []
    subjects = sorted(spoken, key=natural_order)
    costs_s = [_COST * sum(entry.seconds for entry in spoken[subject]) for subject in subjects]
    work = partial(_voice, Store(store.root.resolve()), settings)
    found = workers.map(work, [spoken[subject] for subject in subjects], costs_s, "Comparing voices")
    voices = {subject: voice for subject, voice in zip(subjects, found, strict=True) if voice is not None}
    if not voices:
        return []
    ids, vectors = list(voices), np.stack(list(voices.values()))
    pairs = np.argwhere(np.triu(vectors @ vectors.T > ONE_PERSON_SIMILARITY, 1))
    return [[ids[first], ids[second]] for first, second in pairs]


def _voice(store: Store, settings: FeatureSettings, entries: Sequence[Entry]) -> F32 | None:
    keys = [Request(settings=settings).slot(entry, ASSESSMENT).key for entry in entries]
    slot = cache.CacheSlot(entries[0].label.key, "voice", cache.digest(keys))
    if isinstance(kept := cache.load(store, slot), cache.Block):
        return kept.values[0]  # type: ignore[no-any-return]
    from speechmotor.features.takes import patient_analysis
    from speechmotor.features.takes.timbre import speaker_embedding
    from speechmotor.features.takes.voice_encoder import voice_encoder_for

    encoder, analyses = voice_encoder_for(settings), []
    with ExitStack() as stack:  # an analysis reads its sound only when it needs it
        visits = dict.fromkeys(entry.label.visit for entry in entries)
        sessions = {visit: stack.enter_context(store.open(visit)) for visit in visits}
        for entry in entries:
            with suppress(InputError):  # it is named when its features are computed
                analyses.append(patient_analysis(sessions[entry.label.visit].recording(entry), settings))
        voice = speaker_embedding(analyses, encoder) if encoder else None
    if voice is not None:
        columns = Columns.of([str(unit) for unit in range(len(voice))], "voice", "voice")
        cache.save(store, slot, cache.Block(columns, voice[None]))
    return voice
