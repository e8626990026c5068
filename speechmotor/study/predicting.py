"""Predictions for stored sessions and for loose files. The model file alone decides how features are made."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from speechmotor.features.sets import FEATURE_SETS
from speechmotor.modeling.prediction import predict
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.labels import NamedFile, SessionKey
from speechmotor.schemas.models import Layout
from speechmotor.schemas.results import Prediction
from speechmotor.schemas.trained import Predictions, Trained
from speechmotor.store.folder import Store
from speechmotor.store.model import load_model
from speechmotor.store.session import describe
from speechmotor.study.cohort import model_table, unusable
from speechmotor.study.extraction import Extracted, Request, compute, extract
from speechmotor.study.intake import about
from speechmotor.study.likeness import differences, slot_name, standings
from speechmotor.study.naming import Files, Naming, named
from speechmotor.study.settings import with_encoder
from speechmotor.study.workers import Workers

_UNNAMED = "unnamed"

logger = logging.getLogger(__name__)


class Predictor:
    """An open model file. `encoder` says where to get its encoder, and allows a download."""

    def __init__(self, path: Path, workers: Workers, *, encoder: str | None = None) -> None:
        self._trained, self._workers = load_model(path), workers
        self._request = _request(path, self._trained, encoder)

    def stored(self, store: Store, entries: Sequence[Entry]) -> Predictions:
        used = [entry for entry in entries if slot_name(self._trained.model.layout, entry.label)]
        done = {found.entry.label.key: found for found in extract(store, self._workers, used, self._request)}
        return self._predictions([done.get(entry.label.key) or Extracted(entry, {}) for entry in entries], [])

    def loose(self, paths: Files, naming: Naming, *, channel: int | None) -> Predictions:
        """Files that nothing tells apart are one session."""
        from speechmotor.ingest.audio import AUDIO_SUFFIXES
        from speechmotor.study.ingestion import file_cost_s

        files, refusals = named(
            paths, AUDIO_SUFFIXES, {**naming, "subject": naming.get("subject") or _UNNAMED}
        )
        if (unnamed := sum(file.label.subject == _UNNAMED for file in files)) > 1:
            logger.info(
                "The %d files are taken as one person's. --pattern or --manifest tells people apart.", unnamed
            )
        runs = count(1)
        files = [
            replace(file, label=replace(file.label, run=file.label.run or str(next(runs)))) for file in files
        ]
        work = partial(_extract_file, self._trained.model.layout, self._request, channel)
        results = self._workers.map(
            work, files, [10 * file_cost_s(file) for file in files], "Computing features"
        )
        extracted = [result for result in results if isinstance(result, Extracted)]
        return self._predictions(
            extracted, [*refusals, *(result for result in results if isinstance(result, str))]
        )

    def _predictions(self, extracted: Sequence[Extracted], refusals: list[str]) -> Predictions:
        sessions: dict[SessionKey, list[Extracted]] = defaultdict(list)
        for done in extracted:
            sessions[done.entry.label.visit].append(done)
        bare = predict(self._trained.model, model_table(extracted, self._request)) if extracted else []
        predictions = tuple(
            self._explained(one, sessions[SessionKey(one.subject, one.session)]) for one in bare
        )
        refusals += [
            f"{one.subject}/{one.session}: no prediction. {' '.join(one.notes)}"
            for one in predictions
            if one.prediction is None
        ]
        return Predictions(predictions, tuple(refusals))

    def _explained(self, prediction: Prediction, recordings: Sequence[Extracted]) -> Prediction:
        notes = [
            f"{done.entry.label.task} run {done.entry.label.run} is unusable: {reason}"
            for done in recordings
            if (reason := unusable(done))
        ]
        if prediction.prediction is None:
            return replace(prediction, notes=(*notes, *prediction.notes))
        notes += differences([done.entry for done in recordings if done.results], self._trained)
        return replace(
            prediction, notes=(*prediction.notes, *notes), measures=standings(recordings, self._trained)
        )


def _request(path: Path, trained: Trained, encoder: str | None) -> Request:
    settings = trained.provenance.settings
    for name, version in trained.provenance.versions.items():
        if name not in FEATURE_SETS or FEATURE_SETS[name].version != version:
            raise InputError(
                f"{path}: was trained on version {version} of the feature set `{name}`, which this "
                "speechmotor "
                "does not compute. Train it again, or predict with the speechmotor named on its card."
            )
    if settings.encoder and "encoder" in trained.model.card.families:
        settings = with_encoder(settings, encoder or settings.encoder, download=bool(encoder))
        if settings.encoder_sha256 != trained.provenance.settings.encoder_sha256:
            raise InputError(
                f"{path}: was trained with the encoder {trained.provenance.settings.encoder}, whose weights "
                "have the "
                f"SHA-256 {trained.provenance.settings.encoder_sha256}. Those in {settings.encoder} differ. "
                "Name the right ones with --encoder."
            )
    return Request(trained.model.card.families, settings, trained.model.layout.by_phrase, assessed=True)


def _extract_file(layout: Layout, request: Request, channel: int | None, file: NamedFile) -> Extracted | str:
    """A file's features, or the reason why it has none."""
    from speechmotor.study.ingestion import load_audio

    try:
        recording = load_audio(file, channel)
        names = request.names_for(recording) if slot_name(layout, file.label) else []
        return Extracted(describe(recording), dict(compute(recording, names, request)))
    except InputError as error:
        return about(file.path, error)
