"""Sound, movement and annotations on one timeline."""

from dataclasses import dataclass
from typing import NamedTuple

from speechmotor.schemas.audio import Audio
from speechmotor.schemas.labels import Label
from speechmotor.schemas.motion import Motion, RawMotion


class Interval(NamedTuple):
    """A labelled stretch of time. A point has equal ends."""

    start_s: float
    end_s: float
    text: str = ""


Annotations = dict[str, tuple[Interval, ...]]  # the labelled intervals of each tier


@dataclass(frozen=True)
class Recording:
    """One take of one task."""

    label: Label
    audio: Audio | None = None
    motion: Motion | None = None
    annotations: Annotations | None = None
    raw_motion: RawMotion | None = None  # loaded only to process it again

    @property
    def seconds(self) -> float:
        return max(
            self.audio.seconds if self.audio else 0.0,
            self.motion.start_s + self.motion.seconds if self.motion else 0.0,
        )
