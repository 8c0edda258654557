"""A graph in a form that any MLIR build reads, so that it crosses to IREE without torch-mlir."""

from __future__ import annotations

from typing import Any

from .. import TosaInputError
from ..formats import opened
from ..formats.bytecode import BytecodeFile
from ..formats.mlir.document import TextFile


def to_portable(source: Any) -> bytes:
    """Takes what `validate` has accepted. Bytecode stays as it is."""
    with opened(source) as document:
        if isinstance(document, BytecodeFile):
            return document.data[:]
        text = b"".join(document.as_generic())
    if TextFile(text).missing_resources:
        raise TosaInputError(
            "this graph's weights are elided, so it can be checked but not compiled"
        )
    return text
