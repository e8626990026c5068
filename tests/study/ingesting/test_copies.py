"""One take under two names, though recoded, resampled or cut."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from speechmotor import InputError, Study
from speechmotor.dsp.soundprint import soundprint
from speechmotor.ingest.audio import read_audio
from speechmotor.schemas.labels import Label
from speechmotor.schemas.recording import Recording
from speechmotor.schemas.signals import Audio
from speechmotor.simulate.voice import Room, Voice, ddk, vowel
from speechmotor.store import copies
from speechmotor.store.copies import opened
from speechmotor.store.editing import Overtaken, editing
from speechmotor.study.ingesting.copies import refuse_copies

RATE = 16_000


@cache
def take(seed):
    """Every take is by the same voice."""
    voice = Voice(f0_hz=140, jitter_percent=0.5, shimmer_percent=3, hnr_db=22)
    return vowel(voice, Room(), duration_s=2.5, seed=seed).signal


def changed(signal):
    return 0.4 * soxr.resample(signal[5003:-4000], RATE, 44100), 44100


@pytest.fixture
def put(study, tmp_path):
    def ingest(subject, signal, rate_hz=RATE, *, into=study, suffix="wav", **options):
        path = tmp_path / f"{subject}{options.get('session', '')}.{suffix}"
        soundfile.write(path, signal, rate_hz)
        return into.ingest_audio(path, subject=subject, task="vowel", **options)

    return ingest


def index_of(study):
    return study._store.root / "index" / "sounds.sqlite"


def found(stored, signal, rate_hz=RATE):
    with opened(None) as index:
        for name, one in stored.items():
            index.add(name, soundprint(Audio(one.astype(np.float32), RATE)), ())
        return index.copies_of(soundprint(Audio(signal.astype(np.float32), rate_hz)))


@given(st.integers(0, RATE), st.integers(0, RATE), st.sampled_from([8000, 22050, 48000]), st.floats(-40, 6))
def test_any_cut_padding_rate_and_gain_is_recognised(start, padding, rate_hz, gain_db):
    piece = np.pad(take(1)[start : start + 20_000], (padding, 0)) * 10 ** (gain_db / 20)
    copy = soxr.resample(piece, RATE, rate_hz)
    assert found({"one": take(1), "two": take(2)}, copy, rate_hz) == {"one"}
    assert found({"piece": piece}, take(1)) == {"piece"}


def test_a_shared_beep_prompt_room_or_silence_makes_no_copy():
    beep = 0.9 * np.sin(2 * np.pi * 1000 * np.arange(3 * RATE) / RATE)
    room = 3e-4 * np.random.default_rng(0).normal(size=10 * RATE)
    for shared in (beep, room, np.zeros(10 * RATE), take(3)):
        assert not found({"one": np.r_[shared, take(1)]}, np.r_[shared, take(2)])
    assert not found({"one": np.r_[take(1), beep]}, np.r_[beep, take(2)])
    assert found({"one": np.r_[beep, take(1)]}, np.r_[room, take(1)]) == {"one"}
    assert not found({"one": np.zeros(RATE)}, np.zeros(10))


@given(st.integers(0, 3 * RATE), st.sampled_from(["before", "after", "around"]))
def test_two_answers_to_one_long_played_instruction_are_no_copies(wait, place):
    played, silence = np.concatenate([take(seed) for seed in range(3, 8)]), np.zeros(3 * RATE)
    before, after = np.split(played, [{"before": len(played), "after": 0, "around": len(played) // 2}[place]])
    first = np.r_[before, take(1), silence, after]
    assert not found({"one": first}, np.r_[before, silence[:wait], take(2), silence[wait:], after])
    assert found({"one": first}, first[wait:]) == {"one"}


def test_a_copy_with_a_piece_cut_out_of_it_is_a_copy():
    whole = np.concatenate([take(seed) for seed in range(1, 8)])
    shorter = np.delete(whole, slice(-4 * RATE, -3 * RATE + 77))
    assert found({"whole": whole}, shorter) == {"whole"}
    assert found({"shorter": shorter}, whole) == {"shorter"}


@pytest.mark.parametrize("suffix", ["wav", "mp3", "ogg"])
def test_a_changed_copy_is_refused_under_another_subject(put, suffix):
    put("A", take(1))
    for dry_run in (True, False):
        (reason,) = put("B", *changed(take(1)), suffix=suffix, dry_run=dry_run).refused
        assert "already stored for subject A" in reason
    assert not put("B", take(2)).refused


def test_two_microphones_that_hear_each_other_are_two_recordings(put):
    talk = np.column_stack([np.r_[take(1), 0.2 * take(2)], np.r_[0.2 * take(1), take(2)]])
    assert not put("A", talk, channel=1).refused and not put("B", talk, channel=2).refused


@pytest.mark.parametrize("loss", ["folder", "file", "garbage", "cut", "empty"])
def test_a_lost_or_damaged_index_is_made_again(study, put, loss):
    put("A", take(1))
    path = index_of(study)
    if loss == "folder":
        shutil.rmtree(path.parent)
    elif loss == "file":
        path.unlink()
    else:
        path.write_bytes({"garbage": b"x" * 9000, "cut": path.read_bytes()[:5000], "empty": b""}[loss])
    assert put("B", *changed(take(1))).refused and put("C", take(1)).refused and put("a", take(2)).refused


def test_a_writer_killed_inside_the_index_leaves_it_as_it_was(study, put):
    put("A", take(1))
    script = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA cache_size = 1');"
        "db.execute('DELETE FROM keys'); db.execute('UPDATE sounds SET words = zeroblob(99999)'); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script, index_of(study)], check=False)
    assert index_of(study).with_name("sounds.sqlite-journal").exists()
    assert put("B", *changed(take(1))).refused


def test_of_two_writers_with_one_take_the_later_is_refused(study, put, tmp_path):
    put("C", take(2))
    soundfile.write(tmp_path / "copy.wav", *changed(take(1)))
    label = Label("B", "vowel", run="1")
    with pytest.raises(Overtaken, match="subject A"), editing(study._store, label.visit) as session:
        session.put(Recording(label, read_audio(tmp_path / "copy.wav")))
        assert not put("A", take(1)).refused
    assert [catalog.subject for catalog in study._store.catalogs()] == ["A", "C"]


def test_a_removed_person_leaves_nothing_in_the_index(study, put):
    put("A", take(1)), put("A", take(3), run=1, replace=True), put("C", take(2))
    with closing(sqlite3.connect(index_of(study))) as database:
        rows = database.execute("SELECT mark, words FROM sounds ORDER BY id").fetchall()
    study.remove(subject="A")
    left = index_of(study).read_bytes()
    assert [(mark.encode() in left, words[60:120] in left) for mark, words in rows] == [
        *[(False, False)] * 2,
        (True, True),
    ]
    assert not put("B", *changed(take(1))).refused and put("D", *changed(take(2))).refused


@pytest.mark.parametrize("writable", [True, False])
def test_copies_that_are_already_stored_are_found(study, put, tmp_path, monkeypatch, writable):
    other = Study(tmp_path / "other", jobs=1)
    put("A", take(1)), put("C", take(2)), put("B", *changed(take(1)), into=other)
    store = study._store
    refuse_copies(store, store.catalogs())
    shutil.copytree(other._store.root / "sessions", store.root / "sessions", dirs_exist_ok=True)
    if not writable:
        monkeypatch.setattr(copies, "_path", lambda _: tmp_path / "A.wav" / "index")
    for _ in range(2):
        with pytest.raises(InputError, match="A/1/vowel/1 and B/1/vowel/1 are the same recording"):
            refuse_copies(store, store.catalogs())


def test_one_take_in_two_sessions_is_no_retest(study, put, caplog):
    for seed, subject in enumerate("AB"):
        put(subject, take(seed), session="v1", date="2026-01-01")
    put("A", *changed(take(0)), session="v2", date="2026-01-03")
    assert "also stored as A/v1" in caplog.text
    put("B", take(2), session="v2", date="2026-01-03")
    change = study.change(measures=["f0_median"])
    assert [len(trend.points) for trend in change.trends] == [1, 2] and change.reliability[0].subjects == 1


def test_even_syllable_trains_of_one_rate_are_no_copies():
    one, other = (ddk(Voice(jitter_percent=0.5, hnr_db=30), Room(), seed=seed).signal for seed in (1, 2))
    assert not found({"one": one}, other) and found({"one": one}, *changed(one)) == {"one"}
