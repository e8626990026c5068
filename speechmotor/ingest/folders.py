"""Finding files in folders that were made on any system."""

import os
import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path

from speechmotor.schemas.errors import InputError
from speechmotor.schemas.labels import natural_order

_SYSTEM_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir")


def walk(folder: Path, suffixes: Collection[str], refusals: list[str]) -> Iterator[Path]:
    """The files with these suffixes, in natural order. A folder that cannot be read joins `refusals`."""

    def refuse(error: OSError) -> None:
        refusals.append(f"{error.filename}: the folder cannot be read ({error.strerror}).")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:  # by a link that leads back
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(
            (f for f in folders if f[0] != "." and f not in _SYSTEM_FOLDERS), key=natural_order
        )
        files = (Path(parent, name) for name in sorted(names, key=natural_order) if name[0] != ".")
        yield from (file for file in files if file.suffix.lower() in suffixes)


def in_any_case(folder: Path, name: str) -> Path | None:
    """The entry of that name, as Windows and macOS would find it. Refuses to choose between two."""
    try:
        if (folder / name).exists():
            return folder / name
        spellings = _names_in(folder.absolute(), folder.stat().st_mtime_ns).get(_folded(name), [])
    except (OSError, ValueError):
        return None
    if len(spellings) > 1:
        raise InputError(f"{folder}: {' and '.join(spellings)} differ only in letter case. Rename one.")
    return folder / spellings[0] if spellings else None


@lru_cache(maxsize=64)
def _names_in(folder: Path, _changed_ns: int) -> dict[str, list[str]]:
    """Cached, as each of a folder's thousands of files may ask."""
    names: dict[str, list[str]] = {}
    for entry in sorted(entry.name for entry in folder.iterdir()):
        names.setdefault(_folded(entry), []).append(entry)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
