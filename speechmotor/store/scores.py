"""The study's scores: one file, apart from the signals."""

from collections.abc import Iterator
from contextlib import contextmanager

from speechmotor.schemas.scores import Score
from speechmotor.store.container import get_document, put_document, reading, writing
from speechmotor.store.folder import Store

ScoreKey = tuple[str, str | None, str]  # subject, session, column


def key_of(score: Score) -> ScoreKey:
    return score.subject, score.session, score.column


def load_scores(store: Store) -> list[Score]:
    path = store.root / "scores.h5"
    if not path.exists():
        return []
    with reading(path, "scores") as file:
        return get_document(file, "scores", list[Score])


@contextmanager
def editing_scores(store: Store) -> Iterator[dict[ScoreKey, Score]]:
    """The locked scores. What the block leaves in the dict is stored, if it differs."""
    with store.lock("scores"):
        before = load_scores(store)
        scores = {key_of(score): score for score in before}
        yield scores
        if (after := list(scores.values())) != before:
            with writing(store.root / "scores.h5", "scores", temporary=store.partial_path("scores")) as file:
                put_document(file, "scores", after)
