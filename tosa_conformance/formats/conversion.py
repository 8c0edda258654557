"""Any input as generic MLIR, which every build reads, or as a .tosa FlatBuffer."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from ..common.tables import one_of
from .bytecode import BytecodeFile
from .flatbuffer.document import TosaFile
from .flatbuffer.program import ProgramFile
from .inputs import Document, opened
from .live import LiveModule
from .live.writer import LiveCopy
from .mlir.document import TextFile
from .mlir.generic import print_graph
from .mlir.writer import as_bytes, write_portable

FORMATS = ("generic", "tosa")

_BY_SUFFIX = {".mlir": "generic", ".tosa": "tosa"}


def convert(module: Any, format: str) -> bytes:
    """Write what `validate` takes as "generic" MLIR text, or as a "tosa" FlatBuffer.

    What the format cannot hold raises TosaInputError, with the operation's place.
    """
    with opened(module) as document:
        return b"".join(converted(document, format))


def converted(document: Document, format: str) -> Iterable[bytes]:
    """In pieces, which are made while the document is open. Weights are read one at a time."""
    if one_of("format", str(format), FORMATS) == "generic":
        return _as_text(document)
    # The library that these build on imports NumPy, which is slow.
    from .flatbuffer.serializer import serialize
    from .flatbuffer.writer import rewrite_flatbuffer

    document = single_graph(document)
    if isinstance(document, TosaFile):
        return rewrite_flatbuffer(document)
    graph = document.graph()
    if len(graph.roots) > 1:
        cause = "a .tosa file holds one module, and another starts here"
        raise graph.error_at(graph.roots[1], cause)
    return serialize(graph)


def single_graph(document: Document) -> Document:
    return document.only_delegate() if isinstance(document, ProgramFile) else document


def format_named_by(path: str | os.PathLike[str]) -> str | None:
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower())


def other_format(document: Document, path: str | os.PathLike[str]) -> str | None:
    """The format that a path's suffix names, unless the document has it already."""
    return named if (named := format_named_by(path)) != own_format(document) else None


def own_format(document: Document) -> str | None:
    return {TextFile: "generic", TosaFile: "tosa"}.get(type(document))


def _as_text(document: Document) -> Iterable[bytes]:
    if isinstance(document, LiveModule | LiveCopy):
        document = TextFile(document.printed())
    elif isinstance(document, BytecodeFile):
        document = document.text
    if isinstance(document, TextFile):
        return as_bytes(write_portable(document))
    return as_bytes(print_graph(document.graph()))
