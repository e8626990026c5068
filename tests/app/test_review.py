"""The review page, served by the real command, in a real browser."""

import http.client
import json
import os
import subprocess
import sys
import threading
import time
import tracemalloc
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
import soundfile

from speechmotor.app.review import queue, views
from speechmotor.simulate.voice import Room, Voice, speech, vowel
from speechmotor.study.extraction import Request, extract

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=120_000)  # the first measures may have to compile

MARKUP = "<img src=x onerror=alert(1)>"
VOWEL = ["A", "1", "vowel", "1"]


@pytest.fixture
def small(study, tmp_path):
    """A's vowel is 2 s at 120 Hz, then after a breath 2 s at 135 Hz. B's is clipped."""
    room = Room(lead_s=0.5, trail_s=0.5, snr_db=45)
    held = [
        vowel(
            Voice(f0_hz=f0_hz, jitter_percent=0.5, shimmer_percent=2, hnr_db=25),
            room,
            duration_s=2,
            seed=f0_hz,
        )
        for f0_hz in (120, 135, 200)
    ]
    sounds = {"A": np.r_[held[0].signal, held[1].signal], "B": np.clip(30 * held[2].signal, -1, 1)}
    for subject, sound in sounds.items():
        soundfile.write(tmp_path / f"{subject}.wav", sound, 16_000)
        study.ingest_audio(tmp_path / f"{subject}.wav", subject=subject, task="vowel")
    return study


@pytest.fixture
def serve(tmp_path):
    """Each call kills the last server, and gives the address of a new one."""
    running = []

    def stop():
        for server in running:
            server.kill()
            server.communicate()
        running.clear()

    def start():
        stop()
        command = [
            sys.executable,
            "-m",
            "speechmotor",
            "review",
            "--no-browser",
            "--store",
            tmp_path / "study",
        ]
        running.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path))
        address = running[0].stdout.readline().strip()
        while (read := ask(address, "queue"))["done"] != read["sessions"]:
            time.sleep(0.05)
        return address

    yield start
    stop()


def request(address, path, fields=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=120)
    connection.request("GET" if fields is None else "POST", path, fields and json.dumps(fields), headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def ask(address, name, **fields):
    return json.loads(request(address, urlsplit(address).path + name, {"key": VOWEL, **fields})[1])


def exported_f0(cli, tmp_path):
    cli("export", "measures", "--out", "out", "--subject", "A", "--jobs", 1)
    return pd.read_csv(next((tmp_path / "out").glob("*wide*"))).loc[0, "vowel.f0_median"]


def measured(page, title):
    expect(page.locator("#title")).to_have_text(title)
    expect(page.locator("#measures")).to_have_attribute("aria-busy", "false")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if folder := os.environ.get("SPEECHMOTOR_SCREENS"):
        page.wait_for_timeout(500)
        page.screenshot(
            path=Path(folder, f"review {page.viewport_size['width']} {title[0]}.png"), full_page=True
        )


def shown_f0(page):
    return page.locator("tr[title=f0_median] td:nth-child(3)")


def tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"the keyboard does not reach {selector}")


def open_a(page):
    expect(page.locator("#queue option")).to_have_count(2)
    page.locator("#queue").select_option(label=page.locator("#queue option", has_text="A /").inner_text())
    measured(page, "A / 1 / vowel / 1")


def test_a_correction_by_keyboard_lasts_and_can_be_undone(small, serve, browser, screen, cli, tmp_path):
    before = exported_f0(cli, tmp_path)
    small.measures()
    page = browser(serve(), size=screen)
    measured(page, "B / 1 / vowel / 1")
    assert "clipped" in page.locator("#queue option").first.inner_text()
    page.keyboard.press("r")
    measured(page, "A / 1 / vowel / 1")
    expect(shown_f0(page)).to_have_text(["120", "135"])
    expect(page.locator("#summary")).to_contain_text("0 of 2")

    tab_to(page, ".lane button[aria-label^='trial 2']")
    page.keyboard.press("Enter")
    tab_to(page, "#delete")
    page.keyboard.press("Enter")
    expect(shown_f0(page)).to_have_text(["120"])
    tab_to(page, ".lane button")
    page.keyboard.press("Enter")
    tab_to(page, "#label")
    page.keyboard.type(MARKUP + "\n")
    expect(page.locator(".lane button")).to_have_text([MARKUP])
    measured(page, "A / 1 / vowel / 1")

    page = browser(serve(), size=screen)
    assert (before, exported_f0(cli, tmp_path)) == pytest.approx((127.5, 120), abs=0.3)
    assert small.annotations("B", "vowel").is_reviewed
    measured(page, "A / 1 / vowel / 1")
    for edits in (1, 0):
        page.keyboard.press("u")
        expect(page.locator("#edits li")).to_have_count(edits)
    expect(shown_f0(page)).to_have_text(["120", "135"])
    assert exported_f0(cli, tmp_path) == before


@pytest.mark.parametrize("is_cached", [False, True])
def test_an_edit_that_comes_while_measuring_is_in_the_measures(small, is_cached, monkeypatch):
    edits = [[(0.5, 2.5, "1")]]

    def overtaken(*arguments):
        if edits:
            small.annotate("A", "vowel", tier="trial", intervals=edits.pop())
        return extract(*arguments)

    entry = small._catalogs("A", "1")[0].recordings[0]
    if is_cached:
        small.measures()
    monkeypatch.setattr(queue, "extract", overtaken)
    found = queue.Queue(small._store, Request(assessed=True)).measure(entry)
    f0_hz = [one.value for one in found.assessment.measures if one.measure == "f0_median"]
    assert f0_hz == pytest.approx([120], abs=0.3)


def test_a_measured_recording_is_not_searched_again_for_its_tiers(study, tmp_path, monkeypatch):
    beep = 0.05 * np.sin(2 * np.pi * 1000 * np.arange(8000) / 16_000)
    held = vowel(Voice(jitter_percent=0.5), Room(lead_s=0.5, trail_s=0.5, snr_db=45), duration_s=2).signal
    soundfile.write(tmp_path / "A.wav", np.r_[np.zeros(8000), beep, held], 16_000)
    study.ingest_audio(tmp_path / "A.wav", subject="A", task="vowel")
    entry, request = study._catalogs("A", "1")[0].recordings[0], Request(assessed=True)
    found = queue.Queue(study._store, request).measure(entry)
    with study._store.open(entry.label.visit) as session:
        searched, _ = views.shown_tiers(session, entry, request.settings)
    monkeypatch.delattr("speechmotor.features.takes.find_task")
    tiers = views.measured(study._store, found, request.settings)["tiers"]
    assert [span.text for span in tiers["left_out"]] == ["tone"]
    assert tiers.items() <= searched.items()


def test_a_request_that_fails_does_not_drop_the_next(small, serve, browser):
    page = browser(serve())
    open_a(page)
    held = []
    page.route("**/measures", lambda route: held.append(route), times=1)
    page.locator(".lane button").first.click()
    page.click("#delete")
    while not held:
        page.wait_for_timeout(20)
    page.click("#undo")
    expect(page.locator("#edits li")).to_have_count(0)
    page.evaluate("document.querySelector('#measures tbody').replaceChildren()")
    held[0].fulfill(json={"refused": "The disk is busy."})
    expect(shown_f0(page)).to_have_text(["120", "135"])


def test_the_mouse_moves_plays_and_excludes(small, serve, browser):
    page = browser(serve())
    open_a(page)
    box = page.locator("#signals").bounding_box()

    def drag(from_s, to_s, y):
        page.mouse.move(box["x"] + box["width"] * from_s / 6, y)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * to_s / 6, y, steps=3)
        page.mouse.up()

    drag(2.48, 1.98, page.locator(".lane button").first.bounding_box()["y"] + 8)
    expect(page.locator("#edits li")).to_have_count(1)
    assert small.annotations("A", "vowel").tiers["trial"][0].end_s == pytest.approx(2, abs=0.05)
    measured(page, "A / 1 / vowel / 1")
    page.keyboard.press("u")
    expect(page.locator("#edits li")).to_have_count(0)
    measured(page, "A / 1 / vowel / 1")

    drag(0.2, 2.9, box["y"] + 50)
    page.click("#play")
    page.wait_for_function("() => Math.abs(document.getElementById('player').duration - 2.7) < 0.02")
    page.click("#speaker")
    expect(shown_f0(page)).to_have_text(["135"])
    page.click("#undo")
    expect(shown_f0(page)).to_have_text(["120", "135"])
    drag(3.1, 5.9, box["y"] + 50)
    page.fill("#reason", "a door")
    page.press("#reason", "Enter")
    expect(shown_f0(page)).to_have_text(["120"])
    page.fill("#low", "150")
    page.fill("#high", "100")
    page.press("#high", "Enter")
    expect(page.locator("#message")).to_contain_text("Not stored")
    page.fill("#high", "400")
    page.press("#high", "Enter")
    expect(shown_f0(page)).not_to_have_text(["120"])

    page.select_option("#scope", "the recording")
    page.fill("#reason", MARKUP)
    page.press("#reason", "Enter")
    expect(page.locator("#exclusions")).to_contain_text(MARKUP)
    assert set(small.measures().subject) == {"B"}
    page.get_by_role("button", name="Take back").click()
    expect(page.locator("#exclusions li")).to_have_count(0)
    assert [one.reason for one in small.exclusions().exclusions] == ["a door"]


def test_sensors_are_drawn_and_can_be_excluded(study, als_files, serve, browser):
    folder = als_files.manifest.parent
    export = folder / "recordings/ALS01/visit1/phrase_01.tsv"
    study.ingest_wave(export, sensors=folder / "sensors.toml", subject="Movement", task="phrase")
    page = browser(address := serve())
    measured(page, "Movement / 1 / phrase / 1")
    picture = ask(
        address, "picture", key=["Movement", "1", "phrase", "1"], start_s=0.5, end_s=1.0, steps=4000
    )
    motion = study.load("Movement", "phrase").motion
    first = round((picture["sensors"]["start_s"] - motion.start_s) * motion.rate_hz)
    up_mm = picture["sensors"]["tracks"]["lower_lip"][0][0]
    assert picture["sensors"]["start_s"] == pytest.approx(0.5, abs=0.011)
    np.testing.assert_allclose(
        up_mm, motion.positions_mm["lower_lip"][first : first + len(up_mm), 1], atol=1e-4
    )
    page.select_option("#scope", "sensor tongue_tip")
    page.fill("#reason", "came off")
    page.press("#reason", "Enter")
    expect(page.locator("tr[title=tongue_tip_peak_speed]")).to_contain_text("withheld")


def test_a_second_tab_is_told_that_its_edit_was_not_stored(small, serve, browser):
    first = browser(address := serve())
    second = first.context.new_page()
    second.goto(address)
    for page in (first, second):
        open_a(page)
    for page, number in ((first, 1), (second, 0)):
        page.locator(".lane button").nth(number).click()
        page.click("#delete")
        expect(shown_f0(page)).to_have_text(["120"])
    expect(second.locator("#message")).to_contain_text("changed meanwhile")
    assert small.annotations("A", "vowel").revision == 1


def test_neither_a_kill_nor_an_ingest_loses_a_stored_edit(small, serve, wav):
    confirmed = [0]

    def keep_editing(address):
        try:
            for revision in count(small.annotations("A", "vowel").revision):
                answer = ask(
                    address, "annotate", revision=revision, tier="note", new=[0, 1, str(revision + 1)]
                )
                confirmed.append(answer["revision"])
        except (OSError, http.client.HTTPException, ValueError):
            pass  # killed

    address = serve()
    for run in (2, 3, 4):
        seen, editor = len(confirmed), threading.Thread(target=keep_editing, args=[address])
        editor.start()
        while len(confirmed) < seen + 2 and editor.is_alive():
            time.sleep(0.01)
        assert not small.ingest_audio(wav("more.wav", run), subject="A", task="vowel", run=run).refused
        assert editor.is_alive()
        address = serve()
        editor.join()
        now = small.annotations("A", "vowel")
        assert now.revision - confirmed[-1] in (0, 1) and now.tiers["note"][0].text == str(now.revision)
    assert len(small.recordings(subject="A")) == 4 and not small.verify().problems


def test_strangers_are_refused(small, serve):
    address = serve()
    own, fields = urlsplit(address), {"key": VOWEL, "revision": 0}
    assert own.hostname == "127.0.0.1" and len(own.path) > 30
    assert request(address, own.path + "recording", fields, Origin=f"http://{own.netloc}")[0] == 200
    for path, headers in (
        ("/reviewed", {}),
        (own.path[:-2] + "/reviewed", {}),
        (own.path + "reviewed", {"Origin": "http://other.invalid"}),
        (own.path + "reviewed", {"Origin": "null"}),
        (own.path + "reviewed", {"Host": f"other.invalid:{own.port}"}),
    ):
        assert request(address, path, fields, **headers)[0] == 403
    assert request(address, "/")[0] == 403 and not small.annotations("A", "vowel").edits
    for path in ("../A.wav", "%2e%2e/A.wav", "../server.py", "sessions/A/1.h5"):
        assert request(address, own.path + path)[0] == 404
    assert "refused" in ask(address, "sound", key=["../..", "A", "vowel", "1"])
    assert request(address, own.path + "picture", {"key": VOWEL, "steps": 10**9})[0] == 400


def test_a_port_that_is_taken_is_named(small, serve, cli):
    assert "cannot be used" in cli("review", "--port", urlsplit(serve()).port, "--no-browser", code=2).stderr


def test_a_picture_reads_its_window_alone(study, tmp_path):
    passage = speech(Voice(f0_hz=150), Room(snr_db=40)).signal
    soundfile.write(tmp_path / "long.wav", np.resize(passage, 600 * 16_000), 16_000)
    entry = study.ingest_audio(tmp_path / "long.wav", subject="A", task="reading").outcomes[0].entry
    views.picture(study._store, entry, 0, 2, 100)
    tracemalloc.start()
    f0_hz = views.picture(study._store, entry, 500, 502, 100)["sound"]["f0_hz"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 16_000 * 2 / 3 and np.nanmedian(np.array(f0_hz, float)) == pytest.approx(150, rel=0.2)
