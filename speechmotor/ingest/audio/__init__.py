"""Any audio file -> its speech channel, exactly as decoded, with what is known about how it was made."""

import hashlib
import logging
import struct
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import ArrayLike

from speechmotor.dsp.soundcheck import (
    as_frames,
    extent_of,
    is_silent,
    speech_channel,
)
from speechmotor.ingest.audio.containers import decode_container
from speechmotor.ingest.audio.decoding import Decoded, split_channels
from speechmotor.ingest.audio.uncompressed import Patched, decode_nsp, decode_wav_or_flac, read_header
from speechmotor.ingest.files import opened, source_of
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.signals import Audio, AudioInfo, Source

AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".w64", ".rf64", ".au", ".sph"),
    *(".m4a", ".mp4", ".mov", ".3gp", ".3gpp", ".3ga", ".3g2", ".aac", ".amr", ".awb"),
    *(".mp3", ".ogg", ".oga", ".opus", ".webm", ".weba", ".mka", ".mkv", ".wma", ".avi"),
    *(".nsp", ".qta", ".wave", ".bwf", ".wv", ".m4b", ".m4v", ".mp2", ".mpg", ".mpeg", ".wmv", ".ogv"),
)
VIDEO_SUFFIXES = (
    ".mp4",
    ".mov",
    ".m4v",
    ".3gp",
    ".3g2",
    ".webm",
    ".mkv",
    ".avi",
    ".mpg",
    ".mpeg",
    ".wmv",
    ".ogv",
)
MIN_SECONDS = 0.1
MIN_RATE_HZ = 4000

_logger = logging.getLogger(__name__)


def read_audio(path: str | PathLike[str], *, channel: int | None = None) -> Audio:
    """Read the speech channel of a sound file by its content, whatever its name.

    Parameters
    ----------
    path
        A WAV, FLAC or phone recording.
    channel
        The channel to take, from 1. By default the one with the speech.

    Returns
    -------
    Audio
        `samples` as they were decoded, `rate_hz`, and `info` on the codec, bandwidth and clipping.

    Examples
    --------
    >>> audio = speechmotor.read_audio("vowel.m4a")
    >>> speechmotor.measure(audio, task="vowel")
    """
    path = Path(path)
    with opened(path) as file:
        if not path.stat().st_size:
            raise InputError(f"{path}: the file is empty. Copy it from the device again.")
        decoded = _decode(file, path)
    audio = _speech_channel(decoded, source_of(path, decoded.format), channel, path)
    if path.suffix.lower() in (".wav", ".flac") and decoded.format not in ("wav", "flac"):
        _logger.warning("%s: despite its name this is %s, and was read as such.", path, decoded.format)
    for repair in decoded.repairs:
        _logger.warning("%s: %s.", path, repair)
    return audio


def audio_from_samples(
    samples: ArrayLike, rate_hz: float, source: Source, *, channel: int | None = None
) -> Audio:
    """Sound that another file embeds, or a caller's array."""
    frames = as_frames(samples, rate_hz, source.name)
    rate = round(rate_hz)
    decoded = Decoded(split_channels([frames], rate, source.name), rate, source.format, "pcm")
    return _speech_channel(decoded, source, channel, source.name)


def as_part(audio: Audio) -> Audio:
    """A stretch of a file's sound, with a fingerprint of its own."""
    start_s, end_s = audio.info.span_s or (0.0, audio.seconds)
    steps = (*audio.info.steps, f"cut from {start_s:.3f} to {end_s:.3f} s of a whole visit")
    return replace(audio, info=replace(audio.info, fingerprint=_fingerprint(audio), steps=steps))


def require_usable(audio: Audio, name: object) -> None:
    """Refuse sound from which nothing can be measured. `name` begins the message."""
    extent = extent_of(audio)
    if audio.seconds < MIN_SECONDS:
        finding = f"the sound is too short: {audio.seconds:.3g} s, where {MIN_SECONDS} s is the least"
    elif audio.rate_hz < MIN_RATE_HZ:
        finding = f"its sample rate of {audio.rate_hz} Hz is too low for speech, which needs {MIN_RATE_HZ} Hz"
    elif not extent.is_finite:
        finding = "the sound holds samples that are NaN, infinite or absurdly large"
    elif is_silent(audio, extent):
        finding = f"channel {audio.info.channel} is silent" if audio.info.channels > 1 else "it is silent"
    else:
        return
    raise InputError(f"{name}: {finding}. Check that it plays, and export or record it again.")


def is_reading_of(info: AudioInfo, path: Path, channel: int | None) -> bool:
    """Whether `info` surely describes what reading this file would give, which is known without decoding.

    A channel that was stated before stands where none is stated now. One that was chosen is chosen again,
    and a file with a wrong header is read again, as a store may hold the wrong speaker or only the start.
    So is an AAC file whose blocks were not counted.
    """
    is_settled = info.channels == 1 or info.channel_stated
    if info.lacks_blocks or info.span_s or not (is_settled if channel is None else channel == info.channel):
        return False
    if not info.source or info.source.name != path.name or info.source != source_of(path, info.source.format):
        return False
    with opened(path) as file:
        header = read_header(file)
    return not (header and header.patches)


def _decode(file: BinaryIO, path: Path) -> Decoded:
    try:
        header = read_header(file)
    except struct.error as error:
        raise InputError(
            f"{path}: this file is damaged or cut short in its header. Copy it from the device again."
        ) from error
    mended = cast(BinaryIO, Patched(file, header.patches)) if header and header.patches else file
    decoded = (
        decode_wav_or_flac(file, header, path) or decode_nsp(file, path) or decode_container(mended, path)
    )
    decoded.repairs += header.repairs if header else []
    return decoded


def _speech_channel(decoded: Decoded, source: Source, channel: int | None, name: object) -> Audio:
    audio, reason = speech_channel(decoded.channels, decoded.rate_hz, channel, name, lossy=decoded.lossy)
    count = audio.info.channels
    steps = [f"decoded {decoded.codec} at {decoded.rate_hz} Hz", *decoded.repairs]
    if count > 1:
        steps.append(f"kept channel {audio.info.channel} of {count} ({reason})")

    info = replace(
        audio.info,
        source=source,
        codec=decoded.codec,
        bit_rate=decoded.bit_rate,
        short_block_share=decoded.short_block_share,
        fingerprint=_fingerprint(audio) if extent_of(audio).is_finite else "",
        steps=tuple(steps),
        channel_stated=count > 1 and channel is not None,
    )
    return replace(audio, info=info)


def _fingerprint(audio: Audio) -> str:
    """Equal for equal sound, in whichever container and sample type."""
    digest = hashlib.sha256()
    for block in audio.raw_blocks() if audio.samples.dtype == np.int16 else audio.blocks():
        digest.update((block + 0).data)  # turns -0.0 into 0.0
    return digest.hexdigest()
