"""What a device file holds, as `inspect` reports it."""

from dataclasses import dataclass

from speechmotor.schemas.audio import AudioInfo
from speechmotor.schemas.motion import Channel, Vector


@dataclass(frozen=True)
class ChannelSummary:
    """One live channel, in the file's own frame."""

    channel: Channel
    kind: str  # 5D or 6D
    missing_share: float
    position_mm: Vector  # the median
    scatter_mm: float  # the mean distance from it


@dataclass(frozen=True)
class SoundSummary:
    rate_hz: int
    seconds: float
    info: AudioInfo


@dataclass(frozen=True)
class Inspection:
    """An audio file has only its sound. An articulograph's file may have that too."""

    file: str
    format: str
    rate_hz: float | None  # None where the file does not give it
    seconds: float | None
    samples: int
    sound: SoundSummary | None = None
    channels: tuple[ChannelSummary, ...] = ()
    corrected: bool | None = None  # None where the evidence is not clear
    evidence: tuple[str, ...] = ()
    tiers: tuple[str, ...] = ()
    sensor_map: str | None = None  # a draft, as TOML
