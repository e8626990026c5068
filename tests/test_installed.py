"""The first commands of a new user, through the installed program. `.ci/wheel` runs them in new installs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PHONE_FILES_S = {
    "apple_coremedia.m4a": 9.66,
    "apple_video.mp4": 2.26,
    "chrome_mediarecorder_no_duration.webm": 25.5,
    "fixture.opus": 2.91,
    "whatsapp_no_last_page.oga": 5.64,
}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.delenv("SPEECHMOTOR_STORE", raising=False)

    def run(*arguments):
        program = Path(sys.executable).with_name("cli")
        done = subprocess.run([program, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_real_phone_files_are_stored_whole(installed, data):
    files = [data / "containers" / name for name in PHONE_FILES_S]
    installed("ingest", "audio", *files, "--subject", "A", "--task", "monologue")
    stored_s = [row["audio_seconds"] for row in json.loads(installed("list", "--json"))]
    assert sorted(stored_s) == pytest.approx(sorted(PHONE_FILES_S.values()), abs=0.02)


def test_a_real_wave_export_is_stored_with_its_sound(installed, data):
    folder = data / "wave/marquette"
    naming = ("--subject", "A", "--task", "reading")
    installed("ingest", "wave", folder / "sub003_oe.tsv", "--sensors", folder / "sensors.toml", *naming)
    (row,) = json.loads(installed("list", "--json"))
    assert (row["audio_seconds"], row["motion_seconds"]) == pytest.approx((26.5, 26.5), abs=0.2)


def test_limiting_threads_does_not_hang_while_another_thread_imports():
    """The review server's first requests do both at once."""
    script = """
import threading
from speechmotor.study import workers

importing = threading.Thread(target=__import__, args=["scipy.signal"])
importing.start()
while importing.is_alive():
    workers._thread_pools.cache_clear()
    with workers.one_thread():
        pass
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0
