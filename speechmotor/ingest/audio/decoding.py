"""What every audio decoder hands over, and the limits for all of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from speechmotor.dsp.spool import Spool
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.signals import Samples

MAX_HOURS = 4
MAX_CHANNELS = 64
MAX_RATE_HZ = 384_000
MAX_DECODED_GB = 8
MAX_LOST_SHARE = 0.05  # of a recording, by truncation or damage


@dataclass
class Decoded:
    """Every channel of a file, before one is chosen."""

    channels: list[Samples]
    rate_hz: int
    format: str
    codec: str
    lossy: bool = False
    bit_rate: int | None = None
    repairs: list[str] = field(default_factory=list)  # which the user is told of
    short_block_share: float | None = None


def check_limits(name: object, *, frames: float, channels: int, rate_hz: int, sample_bytes: int) -> None:
    """Refuse a recording that is larger than any real one, from its header or from what is decoded so far."""
    if not 0 < rate_hz <= MAX_RATE_HZ:
        finding = f"its sample rate is {rate_hz:,} Hz, and the limit is {MAX_RATE_HZ:,} Hz. Resample it"
    elif not 0 < channels <= MAX_CHANNELS:
        finding = f"it has {channels} channels, and the limit is {MAX_CHANNELS}. Export the speech channel"
    elif frames > MAX_HOURS * 3600 * rate_hz:
        finding = f"it lasts more than the limit of {MAX_HOURS} hours. Split it"
    elif frames * channels * sample_bytes > MAX_DECODED_GB * 1e9:
        finding = f"it decodes to more than the limit of {MAX_DECODED_GB} GB. Export the speech channel"
    else:
        return
    raise InputError(f"{name}: {finding}.")


def check_length(name: object, *, found_s: float, declared_s: float, slack_s: float = 0.0) -> list[str]:
    """Refuse a badly truncated file. Returns the notice for one that lacks only its very end."""
    if declared_s - found_s <= slack_s:
        return []
    finding = f"the file is cut short: it holds {found_s:.2f} s of the {declared_s:.2f} s in its header"
    if found_s < (1 - MAX_LOST_SHARE) * declared_s:
        raise InputError(f"{name}: {finding}. Copy it from the device again.")
    return [finding]


def split_channels(blocks: Iterable[NDArray[Any]], rate_hz: int, name: object) -> list[Samples]:
    """Collect blocks of frames x channels into one run of samples for each channel."""
    spools: list[Spool] = []
    frames = 0
    for block in blocks:
        frames += len(block)
        channels = block.shape[1]
        check_limits(name, frames=frames, channels=channels, rate_hz=rate_hz, sample_bytes=block.itemsize)
        spools = spools or [Spool(block.dtype, shares=channels) for _ in range(channels)]
        for spool, samples in zip(spools, block.T, strict=True):
            spool.append(samples)
    if not frames:
        raise InputError(f"{name}: the file holds no sound. Copy it from the device again.")
    return [spool.samples() for spool in spools]
