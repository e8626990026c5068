"""Kills, a full disk and rival writers, each in a real process."""

import multiprocessing
import os
import random
import signal
import sys
import time
from functools import partial

import pytest

from speechmotor import Study

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and sets a file size limit")


def start(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    return process


def finish(process):
    process.join(60)
    return process.exitcode


def test_200_kills_lose_nothing(study, wav, tmp_path):
    files = [wav(f"in/{seed}.wav", seed, seconds=0.2) for seed in range(6)]
    begun = time.perf_counter()
    study.ingest_audio(files[0], subject="P1", task="vowel")
    study.ingest_audio(files[1], subject="P1", task="again")
    pause_s, chance = time.perf_counter() - begun, random.Random(0)

    def churn(under_way):
        while True:
            for file in files[1:]:
                study.ingest_audio(file, subject="P1", task="again", run="1", replace=True)
                under_way.set()

    first = study.load("P1", "vowel").audio.samples
    caught_writing = 0
    for _ in range(200):
        under_way = multiprocessing.get_context("fork").Event()
        process = start(partial(churn, under_way))
        assert under_way.wait(60)
        time.sleep(chance.uniform(0, min(pause_s, 0.04)))
        os.kill(process.pid, signal.SIGKILL)
        assert finish(process) == -signal.SIGKILL
        caught_writing += any((tmp_path / "study/partial").iterdir())
        assert study.verify().problems == ()
        assert len(study.recordings()) == 2
    assert caught_writing
    assert (study.load("P1", "vowel").audio.samples == first).all()
    assert not study.ingest_audio(files, subject="P1", task="vowel").refused
    assert len(study.recordings()) == 7
    assert not any((tmp_path / "study/partial").iterdir())


@pytest.mark.parametrize("room_bytes", [0, 600, 5_000, 40_000])
def test_a_full_disk_loses_nothing(study, wav, tmp_path, room_bytes):
    small, large = wav("a.wav", 1), wav("b.wav", 2, seconds=3)
    study.ingest_audio(small, subject="P1", task="vowel")
    before = (tmp_path / "study/sessions/P1/1.h5").read_bytes()

    def cramped():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))
        refused = study.ingest_audio(large, subject="P1", task="vowel").refused
        os._exit(0 if len(refused) == 1 and "cannot be written" in refused[0] else 3)

    assert finish(start(cramped)) == 0
    assert (tmp_path / "study/sessions/P1/1.h5").read_bytes() == before
    assert not any((tmp_path / "study/partial").iterdir())
    assert [outcome.status for outcome in study.ingest_audio(large, subject="P1", task="vowel").outcomes] == [
        "stored"
    ]


def test_two_writers_into_one_session_lose_no_update(study, wav):
    files = [wav(f"in/{seed}.wav", seed, seconds=0.2) for seed in range(24)]

    def writer(own):
        return lambda: [study.ingest_audio(file, subject="P1", task="vowel") for file in own]

    assert [finish(process) for process in [start(writer(files[:12])), start(writer(files[12:]))]] == [0, 0]
    assert [listed.run for listed in study.recordings()] == [str(run) for run in range(1, 25)]
    assert study.verify().problems == ()


def test_two_writers_cannot_store_one_sound_under_two_subjects(tmp_path, wav):
    file = wav("a.wav", seconds=2)
    for attempt in range(5):
        study = Study(tmp_path / f"study{attempt}", jobs=1)
        rivals = [
            start(lambda s=subject, study=study: study.ingest_audio(file, subject=s, task="vowel"))
            for subject in "AB"
        ]
        assert [finish(process) for process in rivals] == [0, 0]
        assert len(study.recordings()) == 1
