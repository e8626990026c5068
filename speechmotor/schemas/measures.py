"""Interpretable measures, each with a verdict on whether to trust it."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["ok", "doubtful", "withheld"]


@dataclass(frozen=True)
class Measure:
    """One measure of one trial. A withheld measure has no value."""

    trial: int  # from 1
    measure: str
    value: float | None
    unit: str
    verdict: Verdict = "ok"
    reason: str = ""


@dataclass(frozen=True)
class Quality:
    """How well a recording was made. It never judges the voice."""

    seconds: float
    snr_db: float | None  # None where the file holds no background to measure
    clipped_share: float
    bandwidth_hz: float | None
    codec: str
    unusable: str | None = None  # why no number should be drawn from it: silence, or noise alone
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Assessment:
    """Everything `measure` says about one recording."""

    measures: tuple[Measure, ...]
    quality: Quality | None  # None without sound
