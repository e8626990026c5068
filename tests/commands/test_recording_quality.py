"""What a phone, a room or a line did leaves a value right or not `ok`, in files and in arrays."""

import json
from dataclasses import replace

import av
import numpy as np
import pytest
import soundfile
import soxr

import speechmotor
from speechmotor.dsp.resample import to_analysis_rate
from speechmotor.simulate import degradation as degrade
from speechmotor.simulate.voice import Room, Voice, speech, vowel

RATE = 16_000
VOICE = Voice(f0_hz=112, jitter_percent=0.5, shimmer_percent=2, hnr_db=26, noise="breath")
CLEAR = Voice(f0_hz=112, jitter_percent=0.2, shimmer_percent=1, hnr_db=34, noise="breath")
TEXT = "the patient takes a big deep breath, and keeps talking about a packet of tickets, until it stops"


@pytest.fixture(scope="module")
def sounds():
    return {
        "vowel": vowel(CLEAR, duration_s=3, drift_semitones=0.6).signal,
        "reading": speech(VOICE, Room(snr_db=40, lead_s=0.5, trail_s=0.5), text=TEXT, pause_s=0.9).signal,
    }


@pytest.fixture
def measured(cli, tmp_path):
    def measure(signal, task):
        samples = np.round(signal * 16_000 / np.abs(signal).max()).astype(np.int16)
        soundfile.write(tmp_path / "take.wav", samples, RATE)
        rows = json.loads(cli("measure", tmp_path / "take.wav", "--task", task, "--json").stdout)
        [same] = speechmotor.measure(samples, RATE, task=task).assessments.values()
        assert [(one.value, one.verdict) for one in same.measures] == [
            (r["value"], r["verdict"]) for r in rows
        ]
        return {row["measure"]: row for row in rows}

    return measure


def test_a_telephone_has_no_h1_h2(measured, sounds):
    row = measured(degrade.telephoned(sounds["vowel"], RATE), "vowel")["h1_h2"]
    assert (row["value"], row["verdict"]) == (None, "withheld") and "under 230 Hz" in row["reason"]


def test_hum_10_db_down_leaves_the_hnr_right(measured, sounds):
    clean = measured(sounds["vowel"], "vowel")["hnr"]
    humming = measured(degrade.humming(sounds["vowel"], RATE, snr_db=10, mains_hz=60), "vowel")["hnr"]
    assert humming["value"] == pytest.approx(clean["value"], abs=1)


def test_hum_is_removed_across_an_excluded_span(study, sounds, tmp_path):
    for subject, snr_db in (("A", 90), ("B", 15)):
        soundfile.write(tmp_path / "a.wav", degrade.humming(sounds["reading"] / 2, RATE, snr_db=snr_db), RATE)
        study.ingest_audio(tmp_path / "a.wav", subject="P", session=subject, task="reading")
        for start_s in (1.2, 2.5, 3.6):
            span = [*study.annotations("P", "reading", session=subject).tiers.get("excluded", ())]
            span.append((start_s, start_s + 0.207, "cough"))
            study.annotate("P", "reading", session=subject, tier="excluded", intervals=span)
    clean, humming = study.measures().query("measure == 'hnr'").value
    assert humming == pytest.approx(clean, abs=0.5)


def suppressed(x):
    return degrade.suppressed(degrade.noisy(x, RATE, snr_db=25), RATE)


def clipped(x):
    return degrade.recoded(degrade.clipped(x, share=0.03) / 4, RATE, codec="mp3", bit_rate=64_000)


@pytest.mark.parametrize(
    ("change", "task", "measure", "words"),
    [
        (lambda x: degrade.recoded(x, RATE, codec="opus", bit_rate=12_000), "vowel", "cpps", "speech codec"),
        (suppressed, "reading", "hnr", "noise suppression"),
        (lambda x: degrade.reverberant(x, RATE, rt60_s=0.8, direct_db=-3), "reading", "hnr", "echoes"),
        (lambda x: degrade.levelled(x, RATE), "reading", "pause_percent", "automatic gain"),
        (clipped, "reading", "shimmer_local", "clipped"),
        (lambda x: degrade.noisy(x, RATE, snr_db=20), "reading", "f2_slope", "background"),
    ],
)
def test_what_is_spoilt_is_not_ok_and_says_why(measured, sounds, change, task, measure, words):
    assert measured(sounds[task], task)[measure]["verdict"] == "ok"
    row = measured(change(sounds[task]), task)[measure]
    assert row["verdict"] != "ok" and words in row["reason"]


def test_noise_on_a_trimmed_vowel_is_not_taken_for_the_voice(measured, sounds):
    clean = measured(sounds["vowel"], "vowel")
    noisy = measured(degrade.noisy(sounds["vowel"], RATE, snr_db=20), "vowel")
    for name in ("hnr", "cpps", "shimmer_local"):
        assert (clean[name]["verdict"], noisy[name]["verdict"]) == ("ok", "doubtful")
        assert noisy[name]["value"] and "record a second of silence" in noisy[name]["reason"]
    assert noisy["f0_median"]["verdict"] == "ok"


def test_a_hoarse_vowel_is_ok_with_room_sound_around_it(measured):
    hoarse = Voice(jitter_percent=1.5, shimmer_percent=6, hnr_db=10)
    row = measured(vowel(hoarse, Room(snr_db=40, lead_s=1, trail_s=0.5), duration_s=2).signal, "vowel")["hnr"]
    assert row["verdict"] == "ok" and row["value"] < 12


def write_memo(path, signal, layout="mono"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", rate=48_000, layout=layout, bit_rate=64_000)
        planes = np.tile(np.float32(signal), (1 + (layout == "stereo"), 1))
        frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
        frame.sample_rate = 48_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(("name", "layout"), [("a.m4a", "mono"), ("a.m4a", "stereo"), ("a.aac", "mono")])
def test_the_frames_that_an_encoder_took_for_clicks_are_counted(tmp_path, name, layout):
    def share(signal):
        return speechmotor.read_audio(write_memo(tmp_path / name, signal, layout)).info.short_block_share

    tone = 0.1 * np.sin(np.arange(5 * 48_000) / 20)
    assert share(tone) < 0.05
    tone[48_000 : 3 * 48_000 : 9600] = 0.9  # ten clicks in the 94 frames of 2 s
    assert 0.1 <= share(tone) <= 0.25


def test_a_low_voice_that_an_encoder_took_for_clicks_is_not_ok(cli, tmp_path, data):
    def hnr(path):
        rows = json.loads(cli("measure", path, "--task", "vowel", "--json").stdout)
        return next(row for row in rows if row["measure"] == "hnr")

    path = data / "corpora/minsk_als/HC/026_a.flac"
    signal, rate_hz = soundfile.read(path)
    memo = hnr(write_memo(tmp_path / "memo.m4a", soxr.resample(signal, rate_hz, 48_000)))
    assert hnr(path)["verdict"] == "ok"
    assert memo["verdict"] == "doubtful" and "for clicks" in memo["reason"]


def test_a_memo_of_the_first_release_is_checked_when_ingested_again(study, tmp_path, monkeypatch):
    def ingested():
        result = study.ingest_audio(tmp_path / "a.m4a", subject="P", session="1", task="vowel")
        return result.to_frame().status.item(), study.measures().query("measure == 'hnr'").reason.item()

    voice = Voice(f0_hz=180, jitter_percent=0.5, hnr_db=20, noise="breath", open_quotient=0.9)
    write_memo(
        tmp_path / "a.m4a", vowel(voice, Room(rate_hz=48_000, snr_db=40, lead_s=1), quality="u").signal
    )
    with monkeypatch.context() as earlier:
        earlier.setattr("speechmotor.ingest.audio.containers.densest_share", lambda *_: None)
        assert "ingest the file again" in ingested()[1]
    status, reason = ingested()
    assert status == "updated" and "ingest" not in reason
    assert ingested()[0] == "unchanged"


def test_a_voice_memo_is_measured_and_its_suppression_is_seen(cli, tmp_path):
    def doubted(signal):
        write_memo(tmp_path / "memo.m4a", signal)
        rows = json.loads(cli("measure", "memo.m4a", "--task", "vowel", "--json").stdout)
        return {row["measure"] for row in rows if row["verdict"] == "doubtful"}

    room = Room(rate_hz=48_000, snr_db=40, lead_s=1, trail_s=1)
    signal = vowel(replace(VOICE, f0_hz=215), room, duration_s=3, drift_semitones=0.6).signal
    assert doubted(signal) <= {"cpps", "gne"}
    assert "shimmer_local" in doubted(degrade.suppressed(degrade.noisy(signal, 48_000, snr_db=25), 48_000))


def test_a_real_aphonic_speaker_keeps_the_measures_of_timing(measured, data):
    signal = to_analysis_rate(speechmotor.read_audio(data / "corpora/pvqd/audio/PT008_sentences.flac"))
    rows = measured(signal, "reading")
    assert rows["f0_median"]["verdict"] == rows["jitter_local"]["verdict"] == "withheld"
    assert rows["pause_percent"]["value"] is not None


@pytest.mark.parametrize("f0_hz", [112, 220])
def test_rumble_under_the_voice_leaves_hnr_and_shimmer_right(measured, f0_hz):
    voice = Voice(f0_hz=f0_hz, jitter_percent=0.2, shimmer_percent=1, hnr_db=30, noise="breath")
    signal = vowel(voice, Room(snr_db=55, lead_s=1, trail_s=0.5), duration_s=2, drift_semitones=0.6).signal
    clean = measured(signal, "vowel")
    rumbling = measured(degrade.noisy(signal, RATE, snr_db=18, slope_db=-24), "vowel")
    for name, tolerance in (("hnr", 2), ("shimmer_local", 1), ("h1_h2", 0.3)):
        assert rumbling[name]["value"] == pytest.approx(clean[name]["value"], abs=tolerance)
