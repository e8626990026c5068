"""The containers of phones, browsers and messengers, through FFmpeg. No tag is ever read."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from speechmotor.dsp.spool import Spool
from speechmotor.ingest.audio.aac import densest_share, has_short_blocks
from speechmotor.ingest.audio.decoding import (
    MAX_LOST_SHARE,
    Decoded,
    check_length,
    check_limits,
    split_channels,
)
from speechmotor.ingest.files import opened
from speechmotor.schemas.errors import InputError

# Playlists and other formats that name further files are left out, and so is every protocol.
_OPTIONS = {
    "format_whitelist": "mov,matroska,ogg,mp3,aac,amr,wav,w64,flac,aiff,caf,asf,au,avi,nistsphere,wv,mpeg",
    "protocol_whitelist": "none",
}
_BLOCK_FRAMES = 1 << 16
_CODEC_SLACK_S = 0.15  # priming and padding, which some headers count
_JITTER_S = 0.05  # recorders stamp frames by the wall clock, so a smaller lag is no gap
_OGG_PAGE_BYTES = 65_307


def decode_container(file: BinaryIO, path: Path) -> Decoded:
    """The first sound track, with each frame at its time stamp.

    Further tracks of the same make count as more channels: a call's recorder gives each speaker one.
    """
    decoded, alike = _decode_track(file, path, 0)
    frames = len(decoded.channels[0])
    for track in alike:
        for samples in _decode_track(file, path, track)[0].channels:
            spool = Spool(samples.dtype)
            for start in range(0, frames, _BLOCK_FRAMES):
                size = min(_BLOCK_FRAMES, frames - start)
                block = samples[start : start + size]
                spool.append(np.pad(block, (0, size - len(block))))
            decoded.channels.append(spool.samples())
        check_limits(
            path, frames=frames, channels=len(decoded.channels), rate_hz=decoded.rate_hz, sample_bytes=4
        )
    return decoded


def open_container(file: BinaryIO) -> Any:
    import av

    # PyAV 18, the last for Python 3.11, raises on a tag that is not UTF-8. Later ones have no such argument.
    tags: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    file.seek(0)
    return av.open(file, "r", container_options=_OPTIONS, **tags)


def picture_streams(container: Any) -> list[Any]:
    """Without a sound file's cover, which FFmpeg lists as a video."""
    import av

    cover = av.stream.Disposition.attached_pic
    return [each for each in container.streams.video if each.codec_context and not each.disposition & cover]


def picture_seconds(path: Path) -> float | None:
    """A video's length by its header, or 0 where that has none. None for any other file."""
    import av

    with (
        suppress(InputError, av.FFmpegError, ValueError),
        opened(path) as file,
        open_container(file) as found,
    ):
        return (found.duration or 0) / 1e6 if picture_streams(found) else None
    return None


def sound_start_s(container: Any, path: Path) -> float | None:
    """The container's time of the sample that `read_audio` puts first. None where it has no sound."""
    for stream in container.streams.audio:
        if stream.codec_context:
            timeline = _Timeline(path, stream.codec_context.codec.canonical_name)
            first = next(timeline.pieces(container.demux(stream), 0.0), None)
            return None if first is None else timeline._origin_s or 0.0
    return None


def _decode_track(file: BinaryIO, path: Path, track: int) -> tuple[Decoded, list[int]]:
    """One sound track, and the later ones that have its codec, rate and number of channels."""
    import av

    try:
        with open_container(file) as container:
            streams = [stream for stream in container.streams.audio if stream.codec_context]
            if not streams:
                raise InputError(
                    f"{path}: the file has no sound track that can be decoded. Export it as WAV."
                )
            codecs = [each.codec_context for each in streams]
            makes = [(codec.name, codec.sample_rate, codec.channels) for codec in codecs]
            alike = [later for later in range(track + 1, len(streams)) if makes[later] == makes[track]]
            return _decode(container, streams[track], file, path), alike
    except (av.FFmpegError, ValueError) as error:
        fix = (
            "An articulograph's file goes in with `speechmotor ingest wave` or `ingest ema`."
            if path.suffix.lower() in (".tsv", ".pos", ".mat")
            else "Check that it plays, and copy it from the device again."
        )
        raise InputError(
            f"{path}: this is not an audio file, or it is damaged or cut short. {fix}"
        ) from error


def _decode(container: Any, stream: Any, file: BinaryIO, path: Path) -> Decoded:
    codec = stream.codec_context.codec
    format = container.format.name.split(",")[0]
    declared_s = _declared_seconds(container, stream)
    timeline = _Timeline(path, codec.canonical_name)
    packets = container.demux(stream)
    pieces = timeline.pieces(map(_untrimmed, packets) if format == "mov" else packets, declared_s)
    first = next(pieces, None)  # only a decoded frame tells the true rate
    blocks = [] if first is None else _joined(chain([first], pieces))
    channels = split_channels(blocks, timeline.rate_hz, path)
    seconds = len(channels[0]) / timeline.rate_hz

    repairs = timeline.repairs()
    if format == "mp3" and not _has_mp3_length(file, timeline.first_byte):
        declared_s = 0.0
    repairs += check_length(path, found_s=seconds, declared_s=declared_s, slack_s=_CODEC_SLACK_S)
    if format == "ogg" and _ends_inside_ogg_page(file):
        repairs.append(f"the file is cut short after {seconds:.2f} s; Ogg does not say how much is missing")
    name = "pcm" if codec.name.startswith(("pcm_s", "pcm_u", "pcm_f")) else codec.canonical_name
    return Decoded(
        channels,
        timeline.rate_hz,
        {"mov": "mp4"}.get(format, format),
        codec=name,
        lossy=name != "pcm" and not codec.lossless,
        bit_rate=round(8 * timeline.coded_bytes / seconds),
        repairs=repairs,
        short_block_share=densest_share(timeline.short, timeline.rate_hz) if name == "aac" else None,
    )


def _untrimmed(packet: Any) -> Any:
    """Only newer FFmpegs cut the padding off an MP4's last frame. With it, all give the same samples."""
    if packet.has_sidedata("skip_samples"):
        trim = packet.get_sidedata("skip_samples")
        counts = bytes(trim)  # four bytes for the start, four for the end, and their reasons
        trim.update(counts[:4] + bytes(4) + counts[8:])
        packet.set_sidedata(trim)
    return packet


def _declared_seconds(container: Any, stream: Any) -> float:
    """The length in the header. 0 where FFmpeg has only guessed one, or it may be the picture's."""
    if container.format.name in ("aac", "amr", "ogg", "asf", "avi", "mpeg"):
        return 0.0
    if stream.duration:
        return float(stream.duration * stream.time_base)
    start_s = float((stream.start_time or 0) * stream.time_base)
    return (container.duration or 0) / 1e6 - start_s if len(container.streams) == 1 else 0.0


def _has_mp3_length(file: BinaryIO, first_byte: int) -> bool:
    """Whether a frame before the sound states the length. Without one, it is guessed from the bit rate."""
    start = max(0, first_byte - 2048)
    file.seek(start)
    before = file.read(first_byte - start)
    return any(mark in before for mark in (b"Xing", b"Info", b"VBRI"))


def _ends_inside_ogg_page(file: BinaryIO) -> bool:
    file.seek(max(0, file.seek(0, 2) - _OGG_PAGE_BYTES))
    page = file.read().rpartition(b"OggS")[2]
    if len(page) < 23:
        return True
    table = page[23 : 23 + page[22]]
    return len(page) < 23 + page[22] + sum(table)


class _Timeline:
    """Lays decoded frames end to end, with silence wherever the time stamps show that some are missing."""

    def __init__(self, path: Path, codec: str) -> None:
        self._path = path
        self._has_silence_frames = codec.startswith("amr")  # which FFmpeg's decoder rejects
        self._is_aac, self.short = codec == "aac", bytearray()  # whether each packet has short blocks
        self._shape: tuple[int, int, str] | None = None
        self._origin_s: float | None = None
        self._frames = self._filled_frames = self._packets = self._damaged_packets = 0
        self._rejected_until_s: float | None = None
        self.rate_hz = self.coded_bytes = self.first_byte = 0

    def pieces(self, packets: Iterator[Any], declared_s: float) -> Iterator[NDArray[Any]]:
        """Frames x channels, in order."""
        piece = None
        for frame in self._decoded(packets):
            piece = _samples_of(frame)
            self._check_shape(frame, piece, declared_s)
            if (time_s := frame.time) is not None:
                slack_s = max(_JITTER_S, 1.5 * len(piece) / self.rate_hz)
                yield from self._silence(time_s, piece, slack_s if self._rejected_until_s is None else 0.0)
            self._rejected_until_s = None
            self._frames += len(piece)
            yield piece
        if piece is not None and self._rejected_until_s is not None and self._has_silence_frames:
            yield from self._silence(self._rejected_until_s, piece, 0.0)

    def repairs(self) -> list[str]:
        """What was put right. Refuses a file with too much damage."""
        if self._damaged_packets == 1 and self._rejected_until_s is not None:
            repairs = ["the last frame is cut off, and was left out"]
        elif self._damaged_packets > MAX_LOST_SHARE * self._packets:
            raise InputError(
                f"{self._path}: {self._damaged_packets} of its {self._packets} frames are damaged. "
                "Copy it from the device again."
            )
        else:
            repairs = [f"damaged frames left out: {self._damaged_packets}"] if self._damaged_packets else []
        if self._filled_frames:
            repairs.append(f"{self._filled_frames / self.rate_hz:.2f} s without sound filled with silence")
        return repairs

    def _decoded(self, packets: Iterator[Any]) -> Iterator[Any]:
        import av

        for packet in packets:
            if not self._packets:
                self.first_byte = packet.pos or 0
            self._packets += 1
            self.coded_bytes += packet.size
            if self._is_aac:
                self.short.append(has_short_blocks(bytes(packet)))
            try:
                frames = packet.decode()
            except av.FFmpegError:
                start_s = float((packet.pts or 0) * packet.time_base)
                self._rejected_until_s = start_s + float((packet.duration or 0) * packet.time_base)
                self._damaged_packets += not self._has_silence_frames
                if self._origin_s is None and self._has_silence_frames:
                    self._origin_s = start_s
            else:
                yield from frames

    def _check_shape(self, frame: Any, piece: NDArray[Any], declared_s: float) -> None:
        shape = (frame.sample_rate, piece.shape[1], piece.dtype.char)
        if self._shape is None:
            self._shape, self.rate_hz = shape, frame.sample_rate
            self._check_limits(declared_s * self.rate_hz, piece)
        elif shape != self._shape:
            raise InputError(
                f"{self._path}: the sample rate or the channels change after "
                f"{self._frames / self.rate_hz:.2f} s. Export it as WAV."
            )

    def _check_limits(self, frames: float, like: NDArray[Any]) -> None:
        check_limits(
            self._path,
            frames=frames,
            channels=like.shape[1],
            rate_hz=self.rate_hz,
            sample_bytes=like.itemsize,
        )

    def _silence(self, until_s: float, like: NDArray[Any], slack_s: float) -> Iterator[NDArray[Any]]:
        if self._origin_s is None:
            self._origin_s = until_s
        gap = round((until_s - self._origin_s) * self.rate_hz) - self._frames
        if gap > slack_s * self.rate_hz:
            self._check_limits(self._frames + gap, like)
            self._frames += gap
            self._filled_frames += gap
            for start in range(0, gap, _BLOCK_FRAMES):
                yield np.zeros((min(_BLOCK_FRAMES, gap - start), like.shape[1]), like.dtype)


def _samples_of(frame: Any) -> NDArray[Any]:
    planes = frame.to_ndarray()
    samples: NDArray[Any] = planes.T if frame.format.is_planar else planes.reshape(frame.samples, -1)
    return (samples.astype(np.int16) - 128) << 8 if samples.dtype == np.uint8 else samples


def _joined(pieces: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Codec frames last about 20 ms, which is too little to handle one by one."""
    held: list[NDArray[Any]] = []
    frames = 0
    for piece in pieces:
        held.append(piece.T)
        frames += len(piece)
        if frames >= _BLOCK_FRAMES:
            yield np.concatenate(held, axis=1).T
            held, frames = [], 0
    if held:
        yield np.concatenate(held, axis=1).T
