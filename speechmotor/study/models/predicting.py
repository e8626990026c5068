"""Predictions for stored sessions and loose files, and how each compares with the model's cohort."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from speechmotor.dsp.soundprint import Soundprint
from speechmotor.ingest.audio import AUDIO_SUFFIXES
from speechmotor.ingest.naming.sessions import UNNAMED, by_session, may_repeat, told_apart, unasked_merges
from speechmotor.ingest.sheets import Table
from speechmotor.modeling import prediction as fitted
from speechmotor.modeling.comparison import slot_name
from speechmotor.modeling.stand_ins import as_the_model_names_it
from speechmotor.schemas.catalog import Entry
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.schemas.findings.face import FaceTracks
from speechmotor.schemas.labels import NamedFile, SessionKey
from speechmotor.schemas.names import is_whole_visit, next_free_run, task_key
from speechmotor.schemas.notes import Note
from speechmotor.schemas.results.evaluation import Prediction
from speechmotor.schemas.results.models import Layout, Predictions, Trained
from speechmotor.schemas.scores import Column
from speechmotor.store import copies
from speechmotor.store.documents import load_model
from speechmotor.store.folder import Store
from speechmotor.store.merging import about
from speechmotor.store.session import describe
from speechmotor.study.destinations import Destinations
from speechmotor.study.extraction import Extracted, Request, compute, extract
from speechmotor.study.faces import loose_faces
from speechmotor.study.ingesting.copies import counted_once
from speechmotor.study.ingesting.filmed import filmed_recording, filmed_visit
from speechmotor.study.ingesting.recordings import file_cost_s, load_audio, load_visit
from speechmotor.study.ingesting.scores import scores_by_session
from speechmotor.study.models.ranges import beside_reference, percentiles
from speechmotor.study.models.retraining import needs_rebuilding
from speechmotor.study.models.speech import model_request, model_table
from speechmotor.study.models.verdicts import judged, under_other_ids
from speechmotor.study.options import File, Files, Id, Naming, as_paths, named, picked
from speechmotor.study.pretrained import Listen, with_encoder, with_listening, worker_gb
from speechmotor.study.problems import intrusions
from speechmotor.study.questions.reference import Comparison
from speechmotor.study.workers import Workers, one_thread

if TYPE_CHECKING:
    from speechmotor.study.api import Study


logger = logging.getLogger(__name__)


def predict(
    study: Study,
    model: File,
    files: Files = (),
    *,
    subject: str | None = None,
    session: Id | None = None,
    task: str | None = None,
    run: Id | None = None,
    kind: str | None = None,
    date: str | None = None,
    device: str | None = None,
    text: str | None = None,
    pattern: str | None = None,
    manifest: Table | None = None,
    sheet: str | None = None,
    header_row: int | str | None = None,
    date_order: str | None = None,
    channel: int | None = None,
    face_model: File | None = None,
    encoder: str | None = None,
    listen: Listen = False,
    reference: File | None = None,
    age: float | None = None,
    sex: str | None = None,
) -> Predictions:
    """A prediction for each stored session, or for audio files named as for `ingest_audio`.

    Parameters
    ----------
    files
        Audio files or folders, in place of the study. Videos, for a model that learned from video.
    subject, session
        Only these stored sessions or, with files, whose they are.
    task, run
        The files' task and take. The task "session" is a whole visit, which is split into its tasks.
    encoder
        Where to get the model's encoder, if it is not on this computer.
    listen
        A model that was trained with `listen` listens by itself. This lets it download the recognisers, or
        names their folder.

    Returns
    -------
    Predictions
        Each session's predicted score, with its 90% interval and its verdict. Check its `refused`.

    Examples
    --------
    >>> study.predict("model.h5", subject="PD01").to_frame()
    >>> study.predict("model.h5", "new_patient", pattern="{task}.*")
    """
    naming = picked(Naming, locals())
    if not reference and (age is not None or sex):
        raise UsageError("--age and --sex choose a range of --reference, and change no prediction. Add it.")
    comparison = Comparison.of(reference, age, sex)
    predictor = Predictor(
        Path(model), study._workers, store=study._store, encoder=encoder, listen=listen, comparison=comparison
    )
    if as_paths(files) or manifest is not None:
        return predictor.loose(files, naming, channel=channel, face_model=face_model)
    of_files = {**naming, "channel": channel, "subject": None, "session": None}
    if given := [name for name, value in of_files.items() if value]:
        raise UsageError(f"--{given[0].replace('_', '-')} describes files, and none is given.")
    return predictor.stored(study._store, study._entries(subject, session))


def by_visit(extracted: Sequence[Extracted]) -> dict[SessionKey, list[Extracted]]:
    sessions = defaultdict(list)
    for done in extracted:
        sessions[done.entry.label.visit].append(done)
    return sessions


class Predictor:
    """An open model file. `encoder` and `listen` say where to get its networks, and allow a download."""

    def __init__(
        self,
        path: Path,
        workers: Workers,
        *,
        store: Store | None = None,
        encoder: str | None = None,
        listen: Listen = False,
        comparison: Comparison | None = None,
    ) -> None:
        self._comparison = comparison or Comparison()
        self._trained, self._workers = load_model(path), workers
        if why := needs_rebuilding(path, self._trained, store):
            raise InputError(why)
        self._request = _request(path, self._trained, encoder, listen)

    def stored(self, store: Store, entries: Sequence[Entry]) -> Predictions:
        serving = {
            entry.label.key: as_the_model_names_it(self._trained.model.layout, entry) for entry in entries
        }
        used = [
            entry
            for entry in entries
            if slot_name(self._trained.model.layout, serving[entry.label.key].label)
        ]
        done = {found.entry.label.key: found for found in extract(store, self._workers, used, self._request)}
        return self._predictions(
            [replace(done.get(key) or Extracted(entry, {}), entry=entry) for key, entry in serving.items()],
            [],
            scores_by_session(store, store.catalogs()) if self._comparison.reference else {},
            copies.within_stored_tasks(store, entries),
        )

    def loose(
        self, paths: Files, naming: Naming, *, channel: int | None, face_model: File | None = None
    ) -> Predictions:
        """Files are pooled only where their naming makes them one session."""
        files, refusals = named(
            paths, AUDIO_SUFFIXES, {**naming, "subject": naming.get("subject") or UNNAMED}
        )
        # A name that the user typed, or that the model has met, is a task's and nobody's id.
        known = {*self._trained.provenance.task_names, task_key(naming.get("task") or "")}
        files = told_apart(files, subject_stated=bool(naming.get("subject")), known_tasks=known)
        merges = {f: why for own in by_session(files).values() for f, why in unasked_merges(own).items()}
        refusals += [about(file.path, reason) for file, reason in merges.items()]
        files, layout = [file for file in files if file not in merges], self._trained.model.layout
        is_filmed = (
            self._trained.model.card.sensors and "video" in self._trained.provenance.conditions.movement
        )
        rule = Destinations("predict", replace=False)
        faces = loose_faces(self._workers, files, rule, face_model=face_model) if is_filmed else {}
        repeated = set(may_repeat(files))
        results = self._workers.map(
            partial(_extract_file, layout, self._request, channel),
            [(file, faces.get(file.path), file in repeated) for file in files],
            [10 * file_cost_s(file) for file in files],
            "Computing features",
            worker_gb=worker_gb(self._request.settings),
        )
        read = [result for result in results if not isinstance(result, str)]
        extracted = [*_numbered([done for parts, _ in read for done in parts])]
        sounds = {mark: sound for _, own in read for mark, sound in own.items()}
        labels = (done.entry.label for done in extracted)
        for task in dict.fromkeys(label.task for label in labels if not slot_name(layout, label)):
            tasks = ", ".join(f"`{slot.name}`" for slot in layout.slots)
            logger.warning("The model has no use for task `%s`. It knows its tasks as %s.", task, tasks)
        return self._predictions(
            extracted,
            [*refusals, *(result for result in results if isinstance(result, str))],
            {},
            copies.within_loose_tasks((done.entry for done in extracted), sounds),
        )

    def _predictions(
        self,
        extracted: Sequence[Extracted],
        refusals: list[str],
        scores: Mapping[str, Column],
        recoded: copies.Pairs,
    ) -> Predictions:
        twice = counted_once([done.entry for done in extracted], recoded)
        extracted = [done for done in extracted if done.entry.label.key not in twice]
        sessions = by_visit(extracted)
        self._comparison.require_one_person({key.subject for key in sessions})
        with one_thread():
            bare = (
                fitted.predict(self._trained.model, model_table(extracted, self._request))
                if extracted
                else []
            )
        known = under_other_ids({one.subject for one in bare}, self._trained)
        predictions = tuple(
            self._explained(
                one, sessions[SessionKey(one.subject, one.session)], is_known=one.subject in known
            )
            for one in bare
        )
        refusals += [
            f"{one.subject}/{one.session}: {' '.join(one.notes)}"
            for one in predictions
            if one.prediction is None
        ]
        if self._comparison.reference:
            predictions = tuple(
                beside_reference(
                    one, sessions[SessionKey(one.subject, one.session)], self._comparison, scores
                )
                for one in predictions
            )
        return Predictions(predictions, tuple(refusals))

    def _explained(self, bare: Prediction, recordings: Sequence[Extracted], *, is_known: bool) -> Prediction:
        prediction, provenance = judged(bare, recordings, self._trained), self._trained.provenance
        parts = [
            Note("part_of_visit", task=done.entry.label.task, start_s=span_s[0], end_s=span_s[1])
            for done in recordings
            if done.entry.audio and (span_s := done.entry.audio.info.span_s)
        ]
        if parts:
            prediction = replace(prediction, notes=(*prediction.notes, Note("visit_split", parts=parts)))
        if prediction.prediction is None:
            return prediction
        found = (intrusions(done.entry.label.task, done.assessment) for done in recordings if done.results)
        coding = () if prediction.probabilities else provenance.target_notes  # these name their classes
        notes = [*dict.fromkeys(filter(None, found)), *coding]
        prints = (done.entry.fingerprints for done in recordings if done.results)
        if not prediction.is_trained_on:
            if is_known:
                notes.append(Note("trained_on_subject"))
            elif any(own.intersection(provenance.fingerprints) for own in prints):
                notes.append(Note("trained_on_recording"))
        return replace(
            prediction, notes=(*prediction.notes, *notes), measures=percentiles(recordings, self._trained)
        )


def _numbered(extracted: Sequence[Extracted]) -> Iterator[Extracted]:
    for own in by_visit(extracted).values():
        labels = [done.entry.label for done in own]
        for done in own:
            label = done.entry.label
            labels.append(label if label.run else next_free_run(label, labels))
            yield replace(done, entry=replace(done.entry, label=labels[-1]))


def _request(path: Path, trained: Trained, encoder: str | None, listen: Listen) -> Request:
    settings = trained.provenance.settings
    has_encoder = "encoder" in trained.model.card.families
    if encoder and not has_encoder:
        logger.warning("%s: this model has no encoder, so --encoder is not used.", path)
    if settings.encoder and has_encoder:
        settings = with_encoder(settings, encoder or settings.encoder, download=bool(encoder))
        if settings.encoder_sha256 != trained.provenance.settings.encoder_sha256:
            raise InputError(
                f"{path}: was trained with the encoder {trained.provenance.settings.encoder}, whose weights "
                f"have the SHA-256 {trained.provenance.settings.encoder_sha256}. Those in "
                f"{settings.encoder} differ. Name the right ones with --encoder."
            )
    if settings.listens:
        settings = with_listening(settings, listen)
    return model_request(trained.model.card.families, settings, by_phrase=trained.model.layout.by_phrase)


def _extract_file(
    layout: Layout, request: Request, channel: int | None, job: tuple[NamedFile, FaceTracks | None, bool]
) -> tuple[list[Extracted], dict[str, Soundprint]] | str:
    """The features and soundprints of a file or of each task in it, or the reason why it has none."""
    file, face, may_be_copy = job
    try:
        if is_whole_visit(file.label):
            file, settings = replace(file, label=replace(file.label, run=None)), request.settings
            parts, _ = (
                filmed_visit(file, face, channel, settings) if face else load_visit(file, channel, settings)
            )
        else:
            parts = [filmed_recording(file, face, channel) if face else load_audio(file, channel)]
        extracted = []
        for recording in parts:
            entry = as_the_model_names_it(layout, describe(recording))
            names = request.names_for(recording) if slot_name(layout, entry.label) else []
            extracted.append(Extracted(entry, dict(compute(recording, names, request))))
        return extracted, copies.soundprints(parts) if may_be_copy else {}
    except InputError as error:
        return about(file.path, error)
