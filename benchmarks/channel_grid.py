"""The recordings, degradations and tolerances of `accuracy/channel.py`. All degradations are simulated."""

import csv
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile
import soxr
from scipy.signal import butter, oaconvolve, sosfilt

from benchmarks.scratch import scratch_folder
from benchmarks.timing import data_folder
from speechmotor.simulate import degradation as degrade

RATE_HZ = 16_000

# A value is right within the larger of an amount, in its unit, and a share of the clean value. These were
# set before any result was seen: a fifth to a quarter of the usual limits of normal jitter (1%) and shimmer
# (4%), half a semitone, the 5% by which a formant must move to be heard, and a tenth of a rate.
TOLERANCES = {
    "f0_median": (0, 0.03), "f0_sd": (0.25, 0.15), "f0_range": (1, 0.15),
    "jitter_local": (0.2, 0.2), "jitter_rap": (0.12, 0.2), "jitter_ppq5": (0.12, 0.2),
    "shimmer_local": (1, 0.2), "shimmer_apq5": (0.7, 0.2),
    "model_jitter": (0.2, 0.2), "model_shimmer": (1, 0.2),
    "hnr": (2, 0), "h1_h2": (2, 0), "cpps": (1, 0), "cpps_phrases": (1, 0), "gne": (0.05, 0),
    "pitch_period_entropy": (0.05, 0), "voice_breaks": (1, 0), "voice_break_percent": (2, 0),
    "frequency_tremor_rate": (0.5, 0), "frequency_tremor_depth": (0.2, 0.2),
    "amplitude_tremor_rate": (0.5, 0), "amplitude_tremor_depth": (1.5, 0.2),
    "f1": (30, 0.05), "f2": (0, 0.05), "phonation_time": (0.2, 0.05),
    "syllable_count": (1, 0.1), "syllable_rate": (0, 0.1), "articulation_rate": (0, 0.1),
    "speaking_rate": (0, 0.05), "syllable_interval_cv": (0, 0.2), "speech_duration": (0.15, 0.05),
    "pause_percent": (3, 0), "pause_count": (1, 0), "pause_mean": (0.1, 0.15), "phrase_mean": (0, 0.2),
    "voiced_percent": (5, 0), "intensity_sd": (0.75, 0), "stress_sd": (1, 0),
    "modulation_frequency": (0.3, 0), "modulation_depth": (0, 0.1), "modulation_ratio": (1.5, 0),
    "f1_range": (0, 0.15), "f2_range": (0, 0.15), "f2_slope": (0, 0.2), "subharmonic_percent": (5, 0),
}  # fmt: skip


class Take(NamedTuple):
    path: Path
    corpus: str
    subject: str
    is_vowel: bool
    is_disordered: bool
    tunes: bool  # every other speaker of a corpus. Thresholds were chosen on these alone

    @property
    def longest_s(self) -> float:
        return 4.0 if self.is_vowel else 8.0


def takes() -> list[Take]:
    """Every recording of the corpora."""
    found = []
    for corpus in ("pvqd", "minsk_als", "torgo", "timit", "speechocean"):
        folder = data_folder() / "corpora" / corpus
        disordered = {
            row["subject"]
            for row in _rows(folder / "scores.csv")
            if row.get("is_patient") == "1" or float(row.get("grbas_g", 0)) >= 1
        }
        rows = _rows(folder / "manifest.csv")
        tuning = sorted({row["subject"] for row in rows})[::2]
        for row in rows:
            who, is_vowel = row["subject"], row["task"].startswith("vowel")
            found.append(Take(folder / row["file"], corpus, who, is_vowel, who in disordered, who in tuning))
    readings = sorted((data_folder() / "reading").glob("*.flac"))
    return found + [
        Take(path, "reading", path.stem[:4], False, "_pd_" in path.stem, False) for path in readings
    ]


def grid_takes() -> list[Take]:
    """One vowel and one stretch of speech from each speaker of a sample, to keep the grid quick."""
    chosen = []
    everything = sorted(takes(), key=lambda take: take.path.stat().st_size)
    for corpus, every in (
        ("pvqd", 3),
        ("minsk_als", 4),
        ("torgo", 2),
        ("timit", 4),
        ("speechocean", 30),
        ("reading", 2),
    ):
        own = [take for take in everything if take.corpus == corpus]
        for number, subject in enumerate(sorted({take.subject for take in own})):
            if number % every < 2:
                chosen += {take.is_vowel: take for take in own if take.subject == subject}.values()
    return chosen


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else []


# Each takes the sound at 16 kHz, its rate and a seed.
Change = Callable[..., np.ndarray]


def _unseeded(change: Change, **settings: object) -> Change:
    return lambda signal, rate_hz, seed: change(signal, rate_hz, **settings)


def _in_noise(change: Change, snr_db: float) -> Change:
    return lambda x, rate_hz, seed: change(
        degrade.noisy(x, rate_hz, snr_db=snr_db, seed=seed), rate_hz, seed=seed
    )


def _clipped(
    signal: np.ndarray, rate_hz: int, seed: int, *, share: float, codec: degrade.Codec
) -> np.ndarray:
    """At a recorder's rate, and then turned down and compressed."""
    flat = degrade.clipped(soxr.resample(signal, rate_hz, 48_000), share=share)
    return degrade.recoded(soxr.resample(flat, 48_000, rate_hz), rate_hz, codec=codec, bit_rate=64_000)


def _in_babble(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
    """Eight of TIMIT's talkers at once, 20 dB down."""
    paths = sorted((data_folder() / "corpora" / "timit").rglob("*.flac"))
    rng, babble = np.random.default_rng(seed), np.zeros(len(signal))
    for place in rng.choice(len(paths), 8):
        talker, _ = soundfile.read(paths[place])
        babble += np.resize(np.roll(talker, rng.integers(len(talker))), len(signal)) / talker.std()
    return signal + babble * 0.1 * degrade.speech_rms(signal, rate_hz) / babble.std()


def _in_office(
    signal: np.ndarray, rate_hz: int, seed: int, *, distance_m: float, snr_db: float
) -> np.ndarray:
    """In a box of 5 x 4 x 2.7 m with hard walls, by image sources.

    The speaker sways by 1 cm either way every 4 s, so the echoes do not stand still as a filter's do.
    """
    rng, size_m, reflection, speed_m_s = np.random.default_rng(seed), np.array([5, 4, 2.7]), 0.87, 343
    mouth_m = rng.uniform(1, size_m - 1)
    microphone_m, sway_m = mouth_m + distance_m * np.array([0.78, 0.59, -0.2]), 0.01 * np.array([0.6, 0.8, 0])
    cells = np.indices((33, 41, 61)).reshape(3, -1).T - (16, 20, 30)  # every echo of the first 230 ms
    gains = (-reflection) ** np.abs(cells).sum(axis=1)
    places = np.linspace(-1, 1, 9)
    now = np.sin(2 * np.pi * np.arange(len(signal)) / (4 * rate_hz))
    sound = np.zeros(len(signal))
    for place in places:
        source_m = mouth_m + place * sway_m
        images_m = cells * size_m + np.where(cells % 2, size_m - source_m, source_m)
        paths_m = np.linalg.norm(images_m - microphone_m, axis=1)
        # Delays are rounded at eight times the rate, and count from the direct sound.
        delays = np.rint((paths_m - paths_m.min()) / speed_m_s * 8 * rate_hz).astype(int) + 256
        response = soxr.resample(np.bincount(delays, gains / paths_m), 8, 1)
        sound += np.interp(now, places, places == place) * oaconvolve(signal, response)[32:][: len(signal)]
    return degrade.noisy(np.float32(0.4 * sound / np.abs(sound).max()), rate_hz, snr_db=snr_db, seed=seed)


def _on_soft_line(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
    band = butter(4, (300, 3400), "bandpass", fs=rate_hz, output="sos")
    return degrade.noisy(np.float32(sosfilt(band, signal)), rate_hz, snr_db=30, slope_db=0, seed=seed)


def _on_gentle_line(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
    """Edges of 12 dB an octave, and then sampled at 8 kHz."""
    band = butter(2, (300, 3400), "bandpass", fs=rate_hz, output="sos")
    return soxr.resample(soxr.resample(sosfilt(band, signal), rate_hz, 8000), 8000, rate_hz)


def _between_quiet_ends(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
    """Noise 20 dB down, with a second of hiss 50 dB down put before and after it."""
    ends = np.random.default_rng(seed).normal(0, 0.003 * degrade.speech_rms(signal, rate_hz), (2, rate_hz))
    return np.concatenate([ends[0], degrade.noisy(signal, rate_hz, snr_db=20, seed=seed), ends[1]])


def write_voice_memo(take: Take, path: Path, *, by_ffmpeg: bool) -> Path:
    """From the original's whole band, as an m4a file. PyAV's encoder and an older ffmpeg's differ."""
    if by_ffmpeg:
        options = f"-t {take.longest_s} -ar 48000 -c:a aac -b:a 64k".split()
        subprocess.run(["ffmpeg", "-y", "-i", take.path, *options, path], capture_output=True, check=True)
        return path
    signal, rate_hz = soundfile.read(take.path, dtype="float32")
    signal = soxr.resample(signal[: round(take.longest_s * rate_hz)], rate_hz, 48_000)
    frame = av.AudioFrame.from_ndarray(signal[None] * (0.4 / np.abs(signal).max()), "fltp", "mono")
    frame.sample_rate = 48_000
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", rate=48_000, layout="mono", bit_rate=64_000)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def _noisered(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
    """As a user does it in an editor: with the profile of a second of the noise alone."""
    profile = _folder() / "noise.prof"
    padded = degrade.padded(signal, rate_hz, lead_s=1, trail_s=0.2, snr_db=25, seed=seed)
    _piped(f"sox -R {_RAW} -n noiseprof {profile}")(padded[:rate_hz], rate_hz, seed)
    return _piped(f"{_SOX} noisered {profile} 0.2")(padded[rate_hz:], rate_hz, seed)[: len(signal)]


def _noisereduce(**settings: object) -> Change:
    """The Python package, which takes the noise from the recording itself."""

    def change(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
        from noisereduce import reduce_noise

        return reduce_noise(signal, rate_hz, **settings)

    return change


def _noisereduce_by_sample(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
    padded = degrade.padded(signal, rate_hz, lead_s=1, trail_s=0.2, snr_db=25, seed=seed)
    reduced = _noisereduce(stationary=True, y_noise=padded[:rate_hz])(padded, rate_hz, seed)
    return reduced[rate_hz:][: len(signal)]


def _webrtc(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
    """The suppressor of browsers' calls, at the second of its four levels."""
    from webrtc_noise_gain import AudioProcessor

    processor, size = AudioProcessor(0, 2), rate_hz // 100
    frames = np.pad(np.int16(signal * 32767), (0, -len(signal) % size)).reshape(-1, size)
    sound = b"".join(processor.Process10ms(frame.tobytes()).audio for frame in frames)
    return np.frombuffer(sound, np.int16)[: len(signal)] / 32767


def _rnnoise(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
    """A neural suppressor. It works at 48 kHz, and answers two frames late."""
    from pyrnnoise import rnnoise

    state, size = rnnoise.create(), rnnoise.FRAME_SIZE
    samples = np.int16(soxr.resample(signal, rate_hz, rnnoise.SAMPLE_RATE) * 32767)
    frames = np.pad(samples, (0, 3 * size - len(samples) % size)).reshape(-1, size)
    sound = np.concatenate([rnnoise.process_mono_frame(state, frame)[0] for frame in frames][2:])
    rnnoise.destroy(state)
    return soxr.resample(sound / 32767, rnnoise.SAMPLE_RATE, rate_hz)[: len(signal)]


def _piped(*commands: str) -> Change:
    def change(signal: np.ndarray, rate_hz: int, seed: int) -> np.ndarray:
        data = signal.astype("<f4").tobytes()
        for command in commands:
            data = subprocess.run(command.split(), input=data, capture_output=True, check=True).stdout
        return np.frombuffer(data, "<f4")[: len(signal)]

    return change


def _coded(options: str) -> Change:
    return _piped(f"ffmpeg -f f32le -ar {RATE_HZ} -i - -c:a {options} -", "ffmpeg -i - -f f32le -")


_folder = cache(scratch_folder)
_RAW = f"-t f32 -r {RATE_HZ} -c 1 -"
_SOX = f"sox -R {_RAW} {_RAW}"
_FFMPEG = f"ffmpeg -f f32le -ar {RATE_HZ} -i - -f f32le -af"

VOICE_MEMO = "voice memo, AAC 64 kb/s"
FFMPEG_MEMO = "ffmpeg AAC 64 kb/s"
GRID: dict[str, Change] = {
    "clean": lambda signal, rate_hz, seed: signal,
    "20 dB softer": lambda signal, rate_hz, seed: degrade.amplified(signal, gain_db=-20),
    "noise 35 dB down": partial(degrade.noisy, snr_db=35),
    "noise 20 dB down": partial(degrade.noisy, snr_db=20),
    "the same, between quiet ends": _between_quiet_ends,
    "rumble 25 dB down": partial(degrade.noisy, snr_db=25, slope_db=-6),
    "babble 20 dB down": _in_babble,
    "hum at 60 Hz, 10 dB down": partial(degrade.humming, snr_db=10, mains_hz=60),
    "hum at 50 Hz, 25 dB down": partial(degrade.humming, snr_db=25, harmonics=12),
    "faint echoes": partial(degrade.reverberant, rt60_s=0.5, direct_db=17),
    "office, at 10 cm": partial(_in_office, distance_m=0.1, snr_db=45),
    "small room, near": partial(degrade.reverberant, rt60_s=0.3, direct_db=12),
    "office, at 50 cm": partial(_in_office, distance_m=0.5, snr_db=35),
    "medium room, noise 30 dB down": lambda signal, rate_hz, seed: degrade.noisy(
        degrade.reverberant(signal, rate_hz, rt60_s=0.5, direct_db=6, seed=seed),
        rate_hz,
        snr_db=30,
        seed=seed,
    ),
    "live room, far": partial(degrade.reverberant, rt60_s=0.7, direct_db=0),
    "another microphone": degrade.other_microphone,
    "telephone": _unseeded(degrade.telephoned),
    "soft telephone band, hiss": _on_soft_line,
    "gentle telephone band": _on_gentle_line,
    "Opus 12 kb/s": _unseeded(degrade.recoded, codec="opus", bit_rate=12_000),
    "MP3 16 kb/s": _unseeded(degrade.recoded, codec="mp3", bit_rate=16_000),
    "AAC 48 kb/s": _unseeded(degrade.recoded, codec="aac", bit_rate=48_000),
    "1% clipped, MP3": partial(_clipped, share=0.01, codec="mp3"),
    "3% clipped, MP3": partial(_clipped, share=0.03, codec="mp3"),
    "10% clipped, AAC": partial(_clipped, share=0.1, codec="aac"),
    "automatic gain": _in_noise(_unseeded(degrade.levelled), 40),
    "noise suppression": _in_noise(_unseeded(degrade.suppressed), 25),
}

# Made by other programs.
FOREIGN: dict[str, Change] = {
    "sox reverb": _piped(f"{_SOX} gain -6 reverb 60 50 60"),
    "sox compand": _in_noise(_piped(f"{_SOX} compand 0.02,0.3 -90,-65,-45,-22,0,-18 -3 -20 0.02"), 40),
    "sox GSM": _piped(f"sox -R {_RAW} -t gsm -r 8000 -", f"sox -R -t gsm -r 8000 - {_RAW}"),
    "ffmpeg afftdn": _in_noise(_piped(f"{_FFMPEG} afftdn=nr=20:nf=-40:tn=1 -"), 25),
    "ffmpeg afftdn, default": _in_noise(_piped(f"{_FFMPEG} afftdn -"), 25),
    "ffmpeg afftdn, strong, no noise": _piped(f"{_FFMPEG} afftdn=nr=25:nf=-35 -"),
    "ffmpeg anlmdn": _in_noise(_piped(f"{_FFMPEG} anlmdn=s=0.05 -"), 25),
    "ffmpeg dynaudnorm": _in_noise(_piped(f"{_FFMPEG} dynaudnorm=f=50:g=5:m=20:p=0.5 -"), 40),
    "ffmpeg aecho": _piped(f"{_FFMPEG} aecho=1:0.6:17|31|47|71|97:0.4|0.3|0.25|0.2|0.15 -"),
    "ffmpeg speechnorm": _in_noise(_piped(f"{_FFMPEG} speechnorm=e=12:r=0.005:l=1 -"), 40),
    "ffmpeg agate": _in_noise(_piped(f"{_FFMPEG} agate=threshold=0.02:ratio=6:release=80 -"), 25),
    "ffmpeg afwtdn": _in_noise(_piped(f"{_FFMPEG} afwtdn=sigma=0.004 -"), 25),
    "sox noisered": _noisered,
    "noisereduce": _in_noise(_noisereduce(), 25),
    "noisereduce, stationary": _in_noise(_noisereduce(stationary=True), 25),
    "noisereduce, with a sample of the noise": _noisereduce_by_sample,
    "noisereduce, by 80%": _in_noise(_noisereduce(prop_decrease=0.8), 25),
    "noisereduce, stationary, by 80%": _in_noise(_noisereduce(stationary=True, prop_decrease=0.8), 25),
    "WebRTC noise suppression": _in_noise(_webrtc, 25),
    "RNNoise": _in_noise(_rnnoise, 25),
    "ffmpeg loudnorm": _in_noise(_piped(f"{_FFMPEG} loudnorm -ar {RATE_HZ} -"), 40),
    "ffmpeg Speex": _coded("libspeex -b:a 16k -f ogg"),
}

# Made by other programs, and never used to choose a rule or a threshold, on any speaker.
UNSEEN: dict[str, Change] = {
    "sox echos": _piped(f"{_SOX} echos 0.8 0.7 23 0.3 37 0.25 53 0.2"),
    "sox overdrive": _piped(f"{_SOX} overdrive 12 10"),
    "sox compand as a gate": _in_noise(_piped(f"{_SOX} compand 0.005,0.15 -60,-90,-40,-65,-32,-32,0,0"), 25),
    "ffmpeg acompressor": _in_noise(_piped(f"{_FFMPEG} acompressor=threshold=0.02:ratio=6:makeup=4 -"), 40),
    "ffmpeg G.722": _coded("g722 -f wav"),
    "ffmpeg Vorbis 24 kb/s": _coded("libvorbis -b:a 24k -f ogg"),
}
