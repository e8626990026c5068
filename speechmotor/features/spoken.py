"""A feature set as a model takes it: from each utterance by itself, and at one level."""

from collections.abc import Iterator, Sequence

import numpy as np

from speechmotor.features import clinical, timing
from speechmotor.features.analysis import Analysis
from speechmotor.features.measures.utterances import Utterance, held_part, utterances, values_of
from speechmotor.features.sets import FEATURE_SETS
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.features import INTELLIGIBILITY, TIMING, Columns, FeatureVector
from speechmotor.schemas.results.pooling import pooled

_LEVEL_RMS = 0.1  # -20 dBFS: a loud voice cannot be told from a near microphone


def spoken_features(
    analysis: Analysis, names: Sequence[str], *, by_utterance: bool
) -> Iterator[tuple[str, Columns, F32]]:
    """Each set's columns, with a row for each utterance or one row for them all."""
    if INTELLIGIBILITY in names:  # the text is the whole recording's, and words are pooled by their counts
        columns, values = FEATURE_SETS[INTELLIGIBILITY].extract(analysis)
        yield INTELLIGIBILITY, columns, values[None]
    if TIMING in names:
        rows = timing.by_utterance(analysis)
        yield TIMING, timing.COLUMNS, rows if by_utterance else rows.sum(axis=0, keepdims=True)
    if not (names := [name for name in names if name not in (INTELLIGIBILITY, TIMING)]):
        return
    spoken = analysis.shared(utterances)
    vectors = [_of_utterance(analysis, one, names) for one in spoken]
    for name, own in zip(names, zip(*vectors, strict=True), strict=True):
        columns, rows = own[0].columns, np.stack([vector.values for vector in own])
        if by_utterance:
            yield name, columns, rows
        else:
            row = pooled(rows, columns.name, [one.weight for one in spoken])
            yield name, columns, row[None].astype(np.float32)


def _of_utterance(analysis: Analysis, utterance: Utterance, names: Sequence[str]) -> list[FeatureVector]:
    alone = analysis.cut(held_part(analysis, utterance), rms=_LEVEL_RMS)

    def vector(name: str) -> FeatureVector:
        if name == "clinical":  # the recording's own contours serve, and its background gives the verdicts
            return clinical.vector_of(analysis, values_of(analysis, utterance))
        return FEATURE_SETS[name].extract(alone)

    return list(map(vector, names))
