"""The demo, and then the manual's own commands in the folder that it leaves."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").glob("*.md"))
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
ENVIRONMENT.pop("SPEECHMOTOR_STORE", None)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def run(command, folder, **variables):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert "Traceback" not in done.stderr and "Warning:" not in done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    return folder / "demo", run(
        [sys.executable, "-m", "speechmotor", "demo"], folder, SPEECHMOTOR_STORE="real"
    )


def test_the_demo_says_that_it_is_simulated_and_leaves_its_files(demo):
    folder, printed = demo
    assert "simulated" in printed.splitlines()[0]
    assert (folder / "model.h5").exists() and (folder / "als/sensors.toml").exists()
    assert any(page.name in printed for page in folder.glob("*.html"))
    assert not list(folder.parent.rglob("real"))


def test_the_demo_keeps_out_of_other_peoples_files(cli, tmp_path):
    (tmp_path / "mine/study").mkdir(parents=True)
    assert "already holds" in cli("demo", "mine", code=2).stderr


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "bash") or blocks(p, "python")], ids=lambda p: p.stem
)
def test_a_pages_commands_run(page, demo, tmp_path):
    folder = shutil.copytree(demo[0], tmp_path / "demo")
    run([sys.executable, "-c", "\n".join(blocks(page, "python"))], folder)
    run(["bash", "-eo", "pipefail", "-c", "\n".join(blocks(page, "bash"))], folder)


def test_every_page_is_listed_and_every_link_leads_somewhere():
    readme = ROOT / "README.md"
    assert [
        page.name for page in PAGES if f"docs/{page.name}" not in readme.read_text(encoding="utf-8")
    ] == []
    for page in (readme, *PAGES):
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
