"""The container of a model file: an uncompressed ZIP of one JSON document and some .npy arrays."""

from __future__ import annotations

import errno
import json
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from sapwood._model.damage import check_text, require

DOCUMENT = "model.json"

# NumPy's own parser takes types that are unsafe from a stranger, so headers must match this first.
ARRAY_TYPE = re.compile(
    r"\|(?:b1|[iu]1|S[1-9]\d{0,7})|<(?:[iuf][248]|U[1-9]\d{0,7}|[Mm]8\[(?:[YMWDhm]|[munpfa]?s)\])"
)
_HEADER = re.compile(
    rf"\{{'descr': '({ARRAY_TYPE.pattern})', 'fortran_order': False, "
    r"'shape': \(([\d, ]*)\), \} *\n"
)
_NPY_MAGIC = b"\x93NUMPY\x01\x00"


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once all of it is on the disk."""
    target = path.resolve()  # a symbolic link stays one
    exists = target.exists()
    if exists and not target.is_file():
        raise ValueError(f"path must name a regular file, which {str(path)!r} is not.")
    if exists and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = target.with_name(f".sapwood-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if exists:
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_archive(path: Path, document: Any, arrays: Mapping[str, list[NDArray[Any]]]) -> None:
    """Write the file. A bare ZipInfo carries no clock time, so equal models give equal bytes."""
    with _replacing(path) as file, ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(DOCUMENT), json.dumps(document, allow_nan=False))
        for name, parts in arrays.items():
            with archive.open(ZipInfo(name), "w", force_zip64=True) as member:
                _write_array(member, parts)


def _write_array(member: IO[bytes], parts: list[NDArray[Any]]) -> None:
    """Write one array, or several flat ones end to end."""
    dtype = np.result_type(*{part.dtype for part in parts}).newbyteorder("<")
    shape = (sum(map(len, parts)),) if parts[1:] else parts[0].shape
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(member, header)
    for part in parts:
        member.write(np.ascontiguousarray(part, dtype).reshape(-1).view(np.uint8).data)


class ArchiveReader:
    """Reads each member at most once, and no more bytes in all than the file has."""

    def __init__(self, file: IO[bytes]) -> None:
        self._size = self._unread = file.seek(0, os.SEEK_END)
        self._archive = ZipFile(file)
        self._members = {member.filename: member for member in self._archive.infolist()}

    def _open(self, name: str) -> tuple[IO[bytes], int]:
        member = self._members.pop(name)
        require(member.compress_type == ZIP_STORED, f"{name} is compressed")
        self._unread -= member.file_size
        require(
            self._unread >= 0
            and member.compress_size == member.file_size
            and 0 <= member.header_offset < self._size,
            f"{name} does not fit in the file",
        )
        return self._archive.open(member), member.file_size

    def document(self) -> Any:
        return json.load(self._open(DOCUMENT)[0])

    def array(self, name: str) -> NDArray[Any]:
        member, size = self._open(name)
        magic, length = member.read(len(_NPY_MAGIC)), int.from_bytes(member.read(2), "little")
        header = _HEADER.fullmatch(member.read(length).decode("ascii"))
        if magic != _NPY_MAGIC or not header:
            raise ValueError(f"{name} is not a plain array")
        dtype, shape = np.dtype(header[1]), [int(n) for n in re.findall(r"\d+", header[2])]
        require(
            math.prod(shape) * dtype.itemsize == size - member.tell()
            and math.prod(filter(None, shape)) <= size,  # an empty array has no vast other axis
            f"{name} is not of the size that it declares",
        )
        member.seek(0)
        array: NDArray[Any] = np.lib.format.read_array(member, allow_pickle=False)
        check_text(array)
        return array
