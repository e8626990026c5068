"""Sound and articulator movement, with what is known about how each was recorded."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from speechmotor.schemas.arrays import F32, F64
from speechmotor.schemas.findings.filming import Filming
from speechmotor.schemas.notes import Note

BLOCK_SAMPLES = 1 << 20

Channel = int | str  # a device's channel number, from 1, or an mview sensor's name
Vector = tuple[float, float, float]
Movement = Literal["articulograph", "video"]  # where tracks come from

FROM_JAW = "_from_jaw"  # ends the name of a track from which the jaw's movement has been taken out

DEFAULT_LOWPASS_HZ = 20.0
# Raise it, with the versions of the feature sets that read movement, when raw samples give other
# trajectories or checks. What was stored under an earlier one is then processed again as it is read.
PROCESSING_VERSION = 2


JUMPY_SHARE = 0.01  # of the samples. Each jump is taken out, but so many show a failing sensor
ERRATIC_SHARE = 0.05
NOISY_SHARE = 0.1  # of a recording: with more of it lost in noise, the rest is not to be trusted either
LOOSE_FIT_MM = 1.0  # RMS: as large as the smallest stroke
FAILED_FIT_MM = 3.0
_FEW_JUMPS = 4  # two spikes say nothing, however short the recording


@dataclass(frozen=True)
class Source:
    """A device file. Its folder is not kept, as paths hold people's names."""

    name: str
    sha256: str
    format: str


class Samples(Protocol):
    """A numpy array, or samples on disk that are sliced like one: an hour need not fit in memory."""

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class AudioInfo:
    """What is known about a sound besides its samples."""

    source: Source | None = None
    codec: str = "pcm"
    lossy: bool = False
    bit_rate: int | None = None  # bits a second
    bandwidth_hz: float | None = None  # the highest frequency that carries signal
    clipped_share: float = 0.0  # of the samples, at the original rate
    channel: int = 1  # the one that was kept, from 1
    channels: int = 1
    fingerprint: str = ""  # of the decoded samples: the same for a WAV and its FLAC copy
    steps: tuple[str, ...] = ()
    channel_stated: bool | None = None  # by the user
    processing: tuple[str, ...] = ()  # the flaws that the device is known to have caused
    span_s: tuple[float, float] | None = None  # in its file, where that holds a whole visit
    faceless: bool = False  # of a video in which no lips could be tracked
    short_block_share: float | None = None  # of AAC's frames, in the 2 s where most were coded as clicks

    def __post_init__(self) -> None:
        if self.channel_stated is None:  # the first release stored it only in the words of the last step
            object.__setattr__(self, "channel_stated", "".join(self.steps).endswith("(as stated)"))

    @property
    def lacks_blocks(self) -> bool:
        """Whether it is AAC from the first release, which did not count the short blocks."""
        return self.codec == "aac" and self.short_block_share is None

    @property
    def marks(self) -> set[str]:
        """What identifies the sound: its samples, and its place in its file, for decoders may differ."""
        place = f"{self.channel}-{self.span_s[0]:.3f}" if self.span_s else self.channel
        by_file = [f"{self.source.sha256}-{place}"] if self.source and self.source.sha256 else []
        return {self.fingerprint, *by_file}


@dataclass(frozen=True)
class Audio:
    """Signed integer samples span their type's range; floating-point samples span -1 to 1."""

    samples: Samples
    rate_hz: int
    info: AudioInfo = AudioInfo()

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate_hz

    def raw_blocks(self) -> Iterator[NDArray[Any]]:
        """The samples as they are, a block at a time."""
        for start in range(0, len(self.samples), BLOCK_SAMPLES):
            yield self.samples[start : start + BLOCK_SAMPLES]

    def blocks(self) -> Iterator[F32]:
        """The samples between -1 and 1, a block at a time."""
        return map(to_unit_range, self.raw_blocks())


def to_unit_range(samples: NDArray[Any]) -> F32:
    """Scale integer samples so that full scale is 1."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    scaled: F32 = np.multiply(samples, 1 / (np.iinfo(samples.dtype).max + 1), dtype=np.float32)
    return scaled


@dataclass(frozen=True)
class Head:
    reference: tuple[Channel, ...] = ()
    corrected: bool | None = None
    axes: dict[str, str] | None = None


@dataclass(frozen=True)
class BitePlate:
    """Two sensors on its midline, or three that span the bite plane."""

    front: Channel
    back: Channel | None = None
    left: Channel | None = None
    right: Channel | None = None

    @property
    def channels(self) -> dict[str, Channel]:
        return {place: channel for place, channel in vars(self).items() if channel is not None}


@dataclass(frozen=True)
class Palate:
    probe: Channel


@dataclass(frozen=True)
class SensorMap:
    """Which channel was glued where."""

    sensors: dict[str, Channel]
    head: Head = Head()
    bite_plate: BitePlate | None = None
    palate: Palate | None = field(default=None, compare=False)  # it changes no trajectory


@dataclass(frozen=True)
class RawMotion:
    """A device's samples, all that is needed to process them again. NaN is the mask of what is missing.

    Channels with no valid sample are left out. `quaternions` are those of the sensors that may be 6D.
    """

    time_s: F64  # the device's own stamps, on the audio's clock
    positions_mm: dict[str, F32]  # by channel: samples x 3
    quaternions: dict[str, F32]  # by channel: samples x 4, scalar first
    rate_hz: float
    source: Source
    details: dict[str, Any] = field(default_factory=dict)  # JSON: what the header or a sidecar states
    # By channel, as the device gives them: a Wave's quaternion, or azimuth and elevation in degrees.
    orientations: dict[str, F32] = field(default_factory=dict)


@dataclass(frozen=True)
class Calibration:
    """What all the recordings of a session share: the head's template and the anatomical axes."""

    method: Note  # how the axes were found
    origin_mm: Vector
    axes: tuple[Vector, Vector, Vector]  # left, up and forward, in the head's frame
    template_mm: tuple[Vector, ...] = ()  # the 5D references' places on the head
    places_mm: dict[str, Vector] = field(default_factory=dict)  # by channel: where each sensor usually is


@dataclass(frozen=True)
class SensorCheck:
    """How well one sensor tracked."""

    missing_share: float
    longest_gap_s: float
    jumps: int
    head_residual_mm: float | None = None
    fault: Note | None = None  # why the sensor is kept out of features
    bridged_share: float = 0.0  # of the stored samples: interpolated across a short gap or a spike
    noisy_share: float = 0.0  # of the recording: where noise hides the movement
    slips: int = 0  # sudden shifts that last, too small for the sensor to have come off
    shift_mm: float = 0.0  # from its place in like recordings. Added as the session is read


@dataclass(frozen=True)
class MotionInfo:
    """How trajectories were made from the raw samples."""

    source: Source | None = None
    sensor_map: SensorMap | None = None
    calibration: Calibration | None = None
    lowpass_hz: float | None = None
    checks: dict[str, SensorCheck] = field(default_factory=dict)
    steps: tuple[str, ...] = ()
    samples: int | None = None  # of the whole recording, to which the checks refer
    version: int = 1  # of the processing
    oriented: bool = False  # the raw samples hold the sensors' orientations
    jaw_method: Note | None = None  # how the tracks named with `FROM_JAW` were made
    palate_mm: tuple[Vector, ...] = ()  # the session's outline, from back to front
    # Of the sound sensors: the 2nd, 50th and 98th percentile of each coordinate.
    extents_mm: dict[str, tuple[Vector, ...]] = field(default_factory=dict)
    origin: Movement = "articulograph"
    filming: Filming | None = None  # of a video, which has no raw samples

    @property
    def why_unoriented(self) -> Note:
        """For a sensor that has no orientation."""
        if self.origin == "video":
            return Note("video_unoriented")
        return Note("angles_unread") if self.oriented else Note("not_oriented")


@dataclass(frozen=True)
class Motion:
    """Head-corrected trajectories on a uniform grid: x to the speaker's left, y up, z forward."""

    positions_mm: dict[str, F32]  # by sensor name: samples x 3, NaN in gaps
    rate_hz: float
    start_s: float = 0.0  # of the first sample, on the audio's clock
    info: MotionInfo = MotionInfo()
    # By sensor name: the unit vector along its coil. Made from the raw samples when they are asked for.
    orientations: dict[str, F32] = field(default_factory=dict)

    @property
    def samples(self) -> int:
        return max((len(track) for track in self.positions_mm.values()), default=0)

    @property
    def seconds(self) -> float:
        return self.samples / self.rate_hz

    @property
    def axes(self) -> str:
        """Those that were measured. A video has no depth, and its z is 0."""
        return "xy" if self.info.origin == "video" else "xyz"

    @property
    def usable(self) -> dict[str, F32]:
        """The sensors that passed their checks."""
        faulty = {name for name, check in self.info.checks.items() if check.fault}
        return {name: track for name, track in self.positions_mm.items() if name not in faulty}


def findings_of(check: SensorCheck, samples: float, *, in_head: bool = True) -> Iterator[tuple[Note, bool]]:
    """What is wrong with a sensor, in words that follow its name, and whether that withholds its measures.

    A distance between two sensors is not `in_head`: no error in the head's fit changes it.
    """
    if check.fault:
        yield check.fault, True
        return
    if check.jumps > max(JUMPY_SHARE * samples, _FEW_JUMPS):
        yield Note("sensor_jumps", count=check.jumps), check.jumps > ERRATIC_SHARE * samples
    if check.noisy_share > NOISY_SHARE:
        yield Note("sensor_noisy", share=check.noisy_share), True
    if check.slips:
        yield Note("sensor_slipped"), False
    if check.shift_mm:
        yield Note("sensor_shifted", mm=check.shift_mm), False
    if in_head and (residual_mm := check.head_residual_mm or 0) > LOOSE_FIT_MM:
        yield Note("sensor_loose_fit", mm=residual_mm), residual_mm > FAILED_FIT_MM
