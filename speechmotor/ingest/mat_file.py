"""MATLAB files up to version 7. Damage can crash scipy's reader, so their structure is checked first."""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from speechmotor.ingest.source import read_bytes
from speechmotor.schemas.errors import InputError

MAX_MAT_MB = 1_000  # on disk, and once decompressed

_HEADER_BYTES = 128
# The types of element, and the classes of array.
_NUMBERS = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_MATRIX, _COMPRESSED = 14, 15
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_COMPLEX_FLAG = 0x800


def is_mat(start: bytes) -> bool:
    return start.startswith(b"MATLAB ")


def read_mat(path: Path) -> dict[str, Any]:
    """The variables. A struct is a dict, and a struct array a list of them."""
    from scipy.io import loadmat

    data = read_bytes(path, limit_mb=MAX_MAT_MB)
    if data.startswith(b"MATLAB 7.3"):
        raise InputError(f"{path}: this is a MATLAB 7.3 file. Save it again with `save(..., '-v7')`.")
    try:
        _check_variables(data, path)
        with warnings.catch_warnings(action="ignore"):
            variables: dict[str, Any] = loadmat(io.BytesIO(data), simplify_cells=True)
    except InputError:
        raise
    except Exception as error:  # scipy reports damage with whichever exception it happens to cause
        raise InputError(f"{path}: this MATLAB file is damaged or cut short. Copy it again.") from error
    return variables


def _check_variables(data: bytes, path: Path) -> None:
    order = "<" if data[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    room = MAX_MAT_MB * 10**6
    for kind, body in _elements(memoryview(data)[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            expanded = zlib.decompressobj().decompress(body, room)
            if not (room := room - len(expanded)):
                raise InputError(f"{path}: it expands to over the limit of {MAX_MAT_MB} MB. Split it.")
            [(kind, body)] = _elements(memoryview(expanded), order)
        _check_array(kind, body, order)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and the bytes of each element. One of up to four bytes shares a word with its type."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        start, padded = at + 8, size if kind == _COMPRESSED else -(-size // 8) * 8
        if kind >> 16:
            kind, size, start, padded = kind & 0xFFFF, kind >> 16, at + 4, 4
        if size > padded or start + size > len(data):
            raise ValueError("an element runs past its end")
        yield kind, data[start : start + size]
        at = start + padded


def _check_array(kind: int, body: memoryview, order: str) -> None:
    """An array must hold as many lists of numbers, and then as many arrays, as its class and shape imply."""
    if kind != _MATRIX:
        raise ValueError("an array is missing")
    if not body:
        return
    parts = list(_elements(body, order))
    [flags, _] = struct.unpack(f"{order}II", parts[0][1])
    array_class, imaginary = flags & 0xFF, bool(flags & _COMPLEX_FLAG)
    size = (
        math.prod(struct.unpack(f"{order}{len(parts[1][1]) // 4}i", parts[1][1]))
        if array_class != _OPAQUE
        else 1
    )
    # Flags, shape and name come first.
    if array_class in (_STRUCT, _OBJECT):
        lists = 5 + (array_class == _OBJECT)
        [name_bytes] = struct.unpack(f"{order}i", parts[lists - 2][1])
        arrays = size * (len(parts[lists - 1][1]) // max(name_bytes, 1))
    else:
        layouts = {
            _CELL: (3, size),
            _CHAR: (4, 0),
            _SPARSE: (6 + imaginary, 0),
            _FUNCTION: (3, 1),
            _OPAQUE: (4, 1),
        }
        lists, arrays = layouts.get(array_class, (4 + imaginary, 0))
    fits = len(parts) == lists + arrays and (0 <= size <= len(body) or array_class == _SPARSE)
    if not fits or any(kind not in _NUMBERS for kind, _ in parts[:lists]):
        raise ValueError("an array does not match its description")
    for part in parts[lists:]:
        _check_array(*part, order)
