"""Any input as generic MLIR, which every build reads, or as a .tosa FlatBuffer."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from typing import Any

from ..ir import walk
from ..ir.errors import UsageError
from ..ir.tables import one_of
from .bytecode import BytecodeFile
from .flatbuffer.document import TosaFile
from .flatbuffer.program import ProgramFile
from .inputs import MODEL_SUFFIXES, Document, opened
from .live import LiveModule
from .live.writer import LiveCopy
from .mlir.document import TextFile
from .mlir.generic import print_graph
from .mlir.writer import as_bytes, write_portable

FORMATS = ("generic", "tosa")

_BY_SUFFIX = {".mlir": "generic", ".tosa": "tosa", ".mlirbc": "bytecode"}


def convert(module: Any, format: str) -> bytes:
    """Write what `validate` takes as "generic" MLIR text, or as a "tosa" FlatBuffer.

    What the format cannot hold raises TosaInputError, with the operation's place.
    """
    with opened(module) as document:
        contents = b"".join(converted(document, format))
        log_losses(document, format)
        return contents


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


def output_format(
    document: Document, path: str | os.PathLike[str], asked: str | None = None
) -> str | None:
    """The format to convert a document to for a path, or None to keep its own.

    Raises UsageError if the path's name promises another format than would be written.
    """
    suffix, own = os.path.splitext(path)[1].lower(), own_format(document)
    named = _BY_SUFFIX.get(suffix)
    if suffix in MODEL_SUFFIXES or (named == "bytecode" and own != named):
        raise UsageError(
            f"{os.fspath(path)} names a format that we do not write from this input; let it end"
            " in .mlir or .tosa"
        )
    if named and asked and named != asked:
        raise UsageError(f"{os.fspath(path)} names another format than {asked}; change either")
    return asked or (named if named != own else None)


def own_format(document: Document) -> str | None:
    return {TextFile: "generic", TosaFile: "tosa", BytecodeFile: "bytecode"}.get(type(document))


def losses(document: Document, format: str) -> list[str]:
    """What a conversion leaves out, as notes for the user."""
    if format != "tosa" or isinstance(document, TosaFile):
        return []
    modules = (each for each in walk(document.graph().roots) if each.name == "builtin.module")
    if any("tosa.target_env" in each.form.attributes for each in modules):
        return ["a .tosa file cannot keep tosa.target_env, so name the target when you check it"]
    return []


def log_losses(document: Document, format: str) -> None:
    for loss in losses(document, format):
        logging.getLogger("tosa_conformance").warning("tosa-conformance: %s", loss)


def _as_text(document: Document) -> Iterable[bytes]:
    if isinstance(document, LiveModule | LiveCopy):
        document = TextFile(document.printed())
    elif isinstance(document, BytecodeFile):
        document = document.text
    if isinstance(document, TextFile):
        return as_bytes(write_portable(document))
    return as_bytes(print_graph(document.graph()))
