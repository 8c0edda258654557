"""Writes a file so that a failure or an interrupt leaves the old one whole."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from .files import AnyPath, descriptor_named

if TYPE_CHECKING:
    from typing_extensions import Self

_PRIVATE, _AS_USUAL = 0o600, 0o666  # the first until the draft has the old file's rights


class Draft:
    """A file beside a path. If it is written and the `with` block ends well, it takes its place."""

    def __init__(self, destination: AnyPath) -> None:
        if os.fspath(destination).endswith((os.sep, "/")):
            raise IsADirectoryError(
                errno.EISDIR, "this names a folder, not a file", os.fspath(destination)
            )
        self._destination = destination
        self._place = place = Path(os.path.realpath(destination))  # a link stays a link
        self._path = place.parent / f".{place.name[:40]}.{os.urandom(4).hex()}.tmp"
        self._written: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if self._written:
                self._written.close()
            if self._written and error is None:
                with self._naming_the_destination():
                    self._take_over_rights()
                    self._path.replace(self._place)
        finally:
            with suppress(OSError):
                self._path.unlink()

    @property
    def is_written(self) -> bool:
        return self._written is not None

    def write(self, pieces: Iterable[bytes]) -> IO[bytes]:
        """Returns the file, to be read until the block ends."""
        with self._naming_the_destination():
            mode = _PRIVATE if self._place.exists() else _AS_USUAL
            if self._place.exists() and not _is_writable(self._place):
                raise PermissionError(errno.EACCES, "the file is read-only")
            with open(self._path, "xb", opener=partial(os.open, mode=mode)) as file:
                file.writelines(pieces)
            self._written = self._path.open("rb")
        return self._written

    def _take_over_rights(self) -> None:
        if not self._place.exists():
            return
        old, new = self._place.stat(), self._path.stat()
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            try:
                os.chown(self._path, old.st_uid, old.st_gid)
            except PermissionError:
                raise PermissionError(errno.EPERM, "its owner would change") from None
        shutil.copymode(self._place, self._path)

    @contextmanager
    def _naming_the_destination(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(self._destination)) from None


def _is_writable(path: Path) -> bool:
    """The superuser may write anything, but does not mean to replace what is marked read-only."""
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)


def is_replaceable(path: AnyPath) -> bool:
    """Whether a new file may take the path's place: not for a device, a pipe or /dev/stdout."""
    return descriptor_named(path) is None and (os.path.isfile(path) or not os.path.exists(path))


def save(path: AnyPath, pieces: Iterable[bytes]) -> None:
    if is_replaceable(path):
        with Draft(path) as draft:
            draft.write(pieces)
        return
    descriptor = descriptor_named(path)  # to open it again would empty the file behind it
    with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
        stream.writelines(pieces)
