"""Writing a document: with its graph's edits, or in another format."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Protocol

from ..ir import Graph, walk
from ..ir.edits import Edits
from ..ir.files import one_of
from ..ir.messages import UsageError
from ..ir.saving import Draft
from . import MODEL_SUFFIXES, Document, read_data
from .bytecode import BytecodeFile
from .files import Bytes, FileBytes, pieces, take_file
from .flatbuffer.program import ProgramFile
from .live import LiveModule
from .mlir.document import TextFile
from .mlir.generic import print_graph
from .mlir.scanner import ENCODING

FORMATS = ("generic", "tosa")  # that any document can be converted to

_BY_SUFFIX = {".mlir": "generic", ".tosa": "tosa", ".mlirbc": "bytecode"}
_LARGEST_HELD = 1 << 24  # bytes; a larger result waits in a temporary file


class Output(Protocol):
    """An edited document. `module` is of the kind that the user gave: live, a str, or bytes."""

    @property
    def module(self) -> Any: ...

    def pieces(self) -> Iterable[bytes]: ...

    def reopened(self, name: str | None) -> AbstractContextManager[Document]: ...


def write(document: Document, edits: Edits, draft: Draft | None = None) -> Output:
    """A changed file goes straight into `draft`, so that its weights are copied only once."""
    edited = document.edited(edits)
    if isinstance(document, LiveModule):
        return _Live(document)
    if isinstance(document, TextFile) and document.source.is_str:
        return _Text("".join(map(str, edited)))
    copied: dict[int, int] = {}
    contents = _noting_weights(edited, copied)
    data = take_file(draft.write(contents), None) if draft and edits else spooled(contents)
    return _File(data, copied if isinstance(document, TextFile) else {})


def as_output(document: Document) -> Output:
    """The document as it is. A live module is a clone."""
    return write(document.editable(), Edits())


def rewritten(document: Document, graph: Graph) -> Output:
    """A graph that was made from a document's, as that kind of document."""
    if document.format == "tosa":
        from .flatbuffer.serializer import serialize  # it needs NumPy, which is slow to import

        return _File(spooled(serialize(graph)), {})
    text = print_graph(graph, is_from_mlir=True)
    if isinstance(document, BytecodeFile):
        return _File(document.encoded(text), {})
    if isinstance(document, LiveModule):
        return _Live(document.parsed(b"".join(text)))
    if isinstance(document, TextFile) and document.source.is_str:
        return _Text(b"".join(text).decode(*ENCODING))
    return _File(spooled(text), {})


def converted(document: Document, format: str) -> Iterable[bytes]:
    is_text = one_of("format", str(format), FORMATS) == "generic"
    return document.as_generic() if is_text else document.as_flatbuffer()


def without_program(document: Document) -> Document:
    """An ExecuTorch program's one graph, or else the document."""
    return document.only_delegate() if isinstance(document, ProgramFile) else document


def output_format(
    document: Document, path: str | os.PathLike[str], asked: str | None = None
) -> str | None:
    """The format to convert a document to for a path, or None to keep its own.

    Raises UsageError if the path's name promises another format than would be written.
    """
    suffix, own = os.path.splitext(path)[1].lower(), document.format
    named = _BY_SUFFIX.get(suffix)
    if suffix in MODEL_SUFFIXES or (named == "bytecode" and own != named):
        raise UsageError(
            f"{os.fspath(path)} names a format that we do not write from this input; let it end"
            " in .mlir or .tosa"
        )
    if named and asked and named != asked:
        raise UsageError(f"{os.fspath(path)} names another format than {asked}; change either")
    return asked or (named if named != own else None)


def losses(document: Document, format: str) -> list[str]:
    """What a conversion leaves out, as notes for the user."""
    if format != "tosa" or document.format == format:
        return []
    modules = (each for each in walk(document.graph().roots) if each.name == "builtin.module")
    if any("tosa.target_env" in each.form.attributes for each in modules):
        return ["a .tosa file cannot keep tosa.target_env, so name the target when you check it"]
    return []


def _noting_weights(text: Iterable[str | bytes], copied: dict[int, int]) -> Iterator[bytes]:
    """Notes where each weight starts and ends, so that text is read back ten times as fast."""
    start = end = 0
    for piece in text:
        data = piece.encode(*ENCODING) if isinstance(piece, str) else piece
        end += len(data)
        if isinstance(piece, str):
            start = end
        else:
            copied[start] = end
        yield data


class _Live:
    def __init__(self, document: LiveModule) -> None:
        self.module = document.module
        self._surroundings = document.surroundings

    def pieces(self) -> Iterable[bytes]:
        return LiveModule(self.module).pieces()

    def reopened(self, name: str | None) -> AbstractContextManager[Document]:
        return nullcontext(LiveModule(self.module, self._surroundings))


class _Text:
    def __init__(self, text: str) -> None:
        self.module = text

    def pieces(self) -> Iterable[bytes]:
        return [self.module.encode(*ENCODING)]

    def reopened(self, name: str | None) -> AbstractContextManager[Document]:
        return nullcontext(TextFile(self.module, name))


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
