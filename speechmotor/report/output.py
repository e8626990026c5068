"""Files for the user, which appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from speechmotor.schemas.errors import StoreError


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
    except OSError as error:
        raise StoreError(f"{path}: cannot be written ({error.strerror or error}).") from error
    finally:
        with suppress(OSError):
            partial.unlink()
