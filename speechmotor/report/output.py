"""Files for the user, which appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Literal

from speechmotor.schemas.errors import StoreError, UsageError

# No suffix allows /dev/stdout.
_SUFFIXES = {"page": (".html", ".htm"), "table": (".csv", ".txt", ""), "model": (".h5", ".hdf5", "")}


def output_path(out: str | PathLike[str], kind: Literal["page", "table", "model"]) -> Path:
    """Call this before the work. A slip such as `--contours a.wav b.wav` must not replace a recording."""
    path, suffixes = Path(out), _SUFFIXES[kind]
    if path.suffix.casefold() not in suffixes or path.is_dir():
        raise UsageError(f"{path}: is no name for a {kind}. Give a file name that ends in {suffixes[0]}.")
    return path


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which becomes `path` if the block succeeds."""
    if path.exists() and not path.is_file() and not path.is_dir():  # /dev/stdout, or a pipe
        yield path
        return
    partial = path.parent / f".{path.name}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except (FileExistsError, NotADirectoryError) as error:
        raise StoreError(f"{path}: cannot be written, as {path.parent} is not a folder.") from error
    except OSError as error:
        raise StoreError(f"{path}: cannot be written ({error.strerror or error}).") from error
    finally:
        with suppress(OSError):
            partial.unlink()
