"""The identity of a device file."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from speechmotor.schemas.errors import InputError
from speechmotor.schemas.source import Source


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """An ordinary file, open for reading. Whatever keeps it from being read is an InputError."""
    try:
        if not path.is_file():
            finding = "this is a folder or a device, not a file" if path.exists() else "there is no such file"
            raise InputError(f"{path}: {finding}. Check the path.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}).") from error


def read_bytes(path: Path, *, limit_mb: int) -> bytes:
    """The whole of a file that is meant to be small."""
    with opened(path) as file:
        size_mb = path.stat().st_size / 1e6
        if size_mb > limit_mb:
            raise InputError(
                f"{path}: the file has {size_mb:,.0f} MB, and the limit for its kind is {limit_mb} MB. "
                "Check that it is the right file, or split it."
            )
        return file.read()


def source_of(path: Path, format: str) -> Source:
    """The file's name and the hash of its bytes."""
    with opened(path) as file:
        digest = hashlib.sha256()
        while block := file.read(1 << 20):
            digest.update(block)
    # A name that the file system could not decode must still fit into JSON.
    return Source(path.name.encode(errors="replace").decode(), digest.hexdigest(), format)
