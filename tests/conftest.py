import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from speechmotor import Study
from speechmotor.cli import app
from speechmotor.simulate.cohort import write_als_cohort, write_parkinson_cohort
from speechmotor.simulate.voice import Room, Voice, vowel

# Two test processes share the cores, and BLAS threads that compete for them are many times slower.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
threadpool_limits(1)

# No deadline: the first call of a kernel compiles it.
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which is not part of the project."""
    folder = os.environ.get("SPEECHMOTOR_DATA")
    if not folder:
        pytest.skip("SPEECHMOTOR_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def wav(tmp_path):
    """Writes a different simulated vowel for each seed, below the test's folder."""

    def write(name, seed=0, *, seconds=0.6, rate_hz=16000):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        voice = Voice(f0_hz=110 + 7 * (seed % 20), jitter_percent=0.5, shimmer_percent=2, hnr_db=25)
        made = vowel(voice, Room(rate_hz=rate_hz), duration_s=seconds, seed=seed)
        soundfile.write(path, np.round(made.signal * 32767).astype(np.int16), rate_hz)
        return path

    return write


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study", jobs=1)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in the test's folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPEECHMOTOR_STORE", raising=False)

    def run(*arguments, code=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture(scope="session")
def als_files(tmp_path_factory):
    return write_als_cohort(tmp_path_factory.mktemp("als"), subjects=10, visits=2, phrases=2)


@pytest.fixture(scope="session")
def parkinson_files(tmp_path_factory):
    return write_parkinson_cohort(tmp_path_factory.mktemp("parkinson"), subjects=12, visits=2)
