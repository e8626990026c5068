"""Signals reduced to what a figure can show. Times are seconds on the recording's clock."""

from dataclasses import dataclass

from speechmotor.schemas.arrays import F32, F64
from speechmotor.schemas.labels import RecordingKey
from speechmotor.schemas.recording import Interval


@dataclass(frozen=True)
class Outline:
    """A waveform: its lowest and highest sample in each of equal steps over `span`."""

    span: Interval
    low: F32
    high: F32


@dataclass(frozen=True)
class HarmonicPicture:
    """A few pitch periods, and the two harmonic models of them."""

    time_s: F64
    observed: F32
    fitted: F32
    fitted_constant: F32
    envelopes: F32  # harmonics x samples
    hnr_db: float


@dataclass(frozen=True)
class SoundPicture:
    outline: Outline
    whole: Outline | None  # where the rest shows only an excerpt
    spectrogram_db: F32 | None  # steps x bins from 0 to `top_hz`, relative to the strongest
    top_hz: float
    pitch_time_s: F64
    f0_hz: F32
    trials: tuple[Interval, ...]
    pauses: tuple[Interval, ...]
    syllables: tuple[Interval, ...]
    harmonic: HarmonicPicture | None
    samples: F32 | None  # to listen to, at twice `top_hz`


@dataclass(frozen=True)
class MotionPicture:
    time_s: F64
    after_mm: dict[str, F32]  # by sensor: samples x (left, up, forward)
    before_mm: dict[str, F32]  # the device's own samples, moved as one rigid body onto the same axes
    gaps: tuple[Interval, ...]  # of any sensor that is in use
    steps: tuple[str, ...]


@dataclass(frozen=True)
class Picture:
    key: RecordingKey
    excerpt: Interval | None  # of a long recording
    sound: SoundPicture | None
    motion: MotionPicture | None
