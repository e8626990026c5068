"""A recording as ordinary files."""

from pathlib import Path

import numpy as np
import soundfile

from speechmotor.report.output import new_file
from speechmotor.report.spreadsheet import write_series
from speechmotor.report.textgrid import write_textgrid
from speechmotor.schemas.audio import Audio
from speechmotor.schemas.motion import Motion
from speechmotor.schemas.recording import Recording

_SUBTYPES = {"int16": "PCM_16", "int32": "PCM_32", "float32": "FLOAT", "float64": "DOUBLE"}
_WAV_LIMIT_BYTES = 2**32 - 2**10


def write_signals(folder: Path, stem: str, recording: Recording) -> list[Path]:
    written = []
    if recording.audio:
        written.append(folder / f"{stem}.wav")
        _write_wav(written[-1], recording.audio)
    if recording.motion:
        written.append(folder / f"{stem}_motion.csv")
        _write_trajectories(written[-1], recording.motion)
    if recording.annotations:
        written.append(folder / f"{stem}.TextGrid")
        write_textgrid(written[-1], recording.annotations, recording.seconds)
    return written


def _write_wav(path: Path, audio: Audio) -> None:
    dtype = audio.samples.dtype
    container = "WAV" if len(audio.samples) * dtype.itemsize < _WAV_LIMIT_BYTES else "RF64"
    with new_file(path) as partial:
        try:
            with soundfile.SoundFile(
                partial, "w", audio.rate_hz, 1, _SUBTYPES[dtype.name], format=container
            ) as file:
                for block in audio.raw_blocks():
                    file.write(block)
        except (soundfile.LibsndfileError, AssertionError) as error:  # it asserts that a write was complete
            raise OSError(str(error) or "the disk is full") from error


def _write_trajectories(path: Path, motion: Motion) -> None:
    columns = {
        f"{sensor}_{axis}": track[:, place]
        for sensor, track in motion.positions_mm.items()
        for place, axis in enumerate("xyz")
    }
    write_series(path, motion.start_s + np.arange(motion.samples) / motion.rate_hz, columns)
