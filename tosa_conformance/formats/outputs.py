"""An edited graph, written in the format that it was read from.

Importing this loads the writers, which validation has no need of.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from typing import Any, Protocol

from ..ir.edits import Edits
from ..ir.errors import TosaInputError
from ..ir.saving import Draft
from .bytecode import BytecodeFile
from .files import Bytes, FileBytes, pieces, take_file
from .flatbuffer.document import TosaFile
from .flatbuffer.writer import write_flatbuffer
from .inputs import Document, read_data
from .live import LiveModule
from .live.writer import LiveCopy
from .mlir.document import TextFile
from .mlir.source import ENCODING
from .mlir.writer import as_bytes, write_text

_LARGEST_HELD = 1 << 24  # bytes; a larger result waits in a temporary file


class Output(Protocol):
    @property
    def module(self) -> Any: ...

    def pieces(self) -> Iterable[bytes]: ...

    def reopened(self, name: str | None) -> AbstractContextManager[Document]: ...


def editable(document: Document) -> Document:
    """The document whose graph may be edited. That of a live module is a copy."""
    return LiveCopy(document) if isinstance(document, LiveModule) else document


def write(document: Document, edits: Edits, draft: Draft | None = None) -> Output:
    """A changed file goes straight into `draft`, so that its weights are copied only once."""
    if isinstance(document, LiveCopy):
        document.apply(edits)
        return document
    if isinstance(document, TextFile) and document.source.is_str:
        return _Text("".join(map(str, write_text(document, edits))))
    copied: dict[int, int] = {}
    contents = _contents(document, edits, copied)
    data = take_file(draft.write(contents), None) if draft and edits else spooled(contents)
    return _File(data, copied)


def _contents(document: Document, edits: Edits, copied: dict[int, int]) -> Iterable[bytes]:
    if isinstance(document, TextFile):
        return _noting_weights(write_text(document, edits), copied)
    if isinstance(document, BytecodeFile):
        text = as_bytes(write_text(document.text, edits))
        return pieces(document.encode(text) if edits else document.data)
    if isinstance(document, TosaFile):
        return write_flatbuffer(document, edits) if edits else pieces(document.decoder.buffer)
    raise TosaInputError(
        "a .pte can be checked, but not repaired in place; let OUT end in .tosa or .mlir"
    )


def _noting_weights(text: Iterable[str | bytes], copied: dict[int, int]) -> Iterator[bytes]:
    """With where each weight starts and ends, the result is read back in a tenth of the time."""
    start = end = 0
    for piece in text:
        data = piece.encode(*ENCODING) if isinstance(piece, str) else piece
        end += len(data)
        if isinstance(piece, str):
            start = end
        else:
            copied[start] = end
        yield data


class _Text:
    def __init__(self, text: str) -> None:
        self.module = text

    def pieces(self) -> Iterable[bytes]:
        return as_bytes([self.module])

    @contextmanager
    def reopened(self, name: str | None) -> Iterator[Document]:
        yield TextFile(self.module, name)


class _File:
    def __init__(self, data: Bytes, copied: Mapping[int, int]) -> None:
        self._data = data
        self._copied = copied

    @cached_property
    def module(self) -> bytes:
        return self._data[:]

    def pieces(self) -> Iterable[bytes]:
        return pieces(self._data)

    @contextmanager
    def reopened(self, name: str | None) -> Iterator[Document]:
        with ExitStack() as files:
            if self._copied:
                yield TextFile(self._data, name, copied=self._copied)
            else:
                yield read_data(self._data, name, files)


def spooled(chunks: Iterable[bytes]) -> Bytes:
    with ExitStack() as cleanup:
        file = cleanup.enter_context(tempfile.SpooledTemporaryFile(_LARGEST_HELD))
        for chunk in chunks:
            file.write(chunk)
        size = file.tell()
        file.seek(0)
        if size <= _LARGEST_HELD:
            return file.read()
        cleanup.pop_all()
        return FileBytes(file, size, None)
