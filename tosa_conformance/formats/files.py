"""The bytes of a file, and how much of them the formats take.

A large file is read in pieces as they are asked for. It is not mapped, since a mapped file that
someone truncates kills the process.
"""

from __future__ import annotations

import os
import stat
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from ..ir.messages import TosaInputError

_LARGEST_HELD = 1 << 21
_PIECE = 1 << 20
_PAGE = 1 << 14
_PAGES_KEPT = 256

# Level none allows 256 nested control-flow operators, inside a module and a function.
MAX_NESTING = 1024
MAX_OPERATIONS = 2_000_000
MAX_RANK = 1024  # also the length of a !tosa.shape
MAX_NUMBER_LENGTH = 400  # characters in one number; the largest f64 takes 309 written out
MAX_EXPANDED_BYTES = 1 << 34  # of all splats together, in a format that has none

TOO_DEEP = f"regions nest more than {MAX_NESTING} deep, which is the limit"
TOO_MANY = f"the graph has more than {MAX_OPERATIONS:,} operations, which is the limit"
RANK_TOO_HIGH = f"a type has more than {MAX_RANK} dimensions, which is the limit"


class FileBytes:
    """Slices like `bytes`. It owns its file, until `close` or the last reference goes."""

    def __init__(self, file: IO[bytes], size: int, name: str | None) -> None:
        self._file = file
        self._size = size
        self._name = name
        self._pages: dict[int, bytes] = {}
        self.close = weakref.finalize(self, file.close)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, end, _ = span.indices(self._size)
        page, offset = divmod(start, _PAGE)
        if offset + end - start > _PAGE:
            return self._read(start, end)
        if page not in self._pages:
            if len(self._pages) == _PAGES_KEPT:
                self._pages.clear()
            self._pages[page] = self._read(page * _PAGE, min((page + 1) * _PAGE, self._size))
        return self._pages[page][offset : offset + max(end - start, 0)]

    def _read(self, start: int, end: int) -> bytes:
        try:
            self._file.seek(start)
            data = self._file.read(end - start)
        except OSError as error:
            raise _unreadable(error, self._name) from None
        if len(data) < end - start:
            raise TosaInputError("the file was truncated while it was being read", self._name)
        return data


Bytes = bytes | FileBytes


def open_bytes(path: str, name: str) -> Bytes:
    try:
        return take_file(open(path, "rb"), name)
    except (OSError, ValueError) as error:  # the latter is for a null character in the path
        raise _unreadable(error, name) from None


@contextmanager
def unchanged(source: object) -> Iterator[None]:
    """Data is read on demand, so a file that changes meanwhile would give a mixture."""
    is_file = isinstance(source, os.PathLike) and os.path.isfile(source)
    path = os.fsdecode(source) if isinstance(source, os.PathLike) and is_file else None
    before = path and _version_of(path)
    yield
    if path and _version_of(path) != before:
        raise TosaInputError(
            "this changed while it was being repaired or converted; nothing was written", path
        )


def _version_of(path: str) -> tuple[int, ...]:
    with suppress(FileNotFoundError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()


def take_file(file: IO[bytes], name: str | None) -> Bytes:
    """The whole of an open file, which the caller must not use or close afterwards."""
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and status.st_size > _LARGEST_HELD:
        return FileBytes(file, status.st_size, name)
    with file:
        never_ends = stat.S_ISCHR(status.st_mode) and not file.isatty()  # such as /dev/zero
        return file.read(64 if never_ends else -1)


def pieces(data: Bytes, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    end = len(data) if end is None else end
    return (data[at : min(at + _PIECE, end)] for at in range(start, end, _PIECE))


def close(data: object) -> None:
    if isinstance(data, FileBytes):
        data.close()


def _unreadable(error: Exception, name: str | None) -> TosaInputError:
    reason = getattr(error, "strerror", None) or str(error)
    return TosaInputError(f"cannot be read: {reason.lower()}", name)
