"""A graph in a form that any MLIR build reads.

Only TOSA's custom syntax differs between builds. It is rewritten in the text, so that a graph
crosses to IREE without torch-mlir being installed.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .. import TosaInputError
from ..formats import is_bytecode, is_flatbuffer
from ..formats.mlir import TextFile
from ..formats.mlir.writer import as_bytes, write_portable


def to_portable(source: Any) -> bytes:
    """Takes what `validate` has accepted. Bytecode stays as it is."""
    if isinstance(source, str):
        data = source.encode()
    elif isinstance(source, os.PathLike):
        data = Path(source).read_bytes()
    elif isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    else:
        operation = source.operation.clone(ip=False)  # only without a parent are resources printed
        data = operation.get_asm(binary=True, print_generic_op_form=True, enable_debug_info=True)

    if is_bytecode(data):
        return data
    if is_flatbuffer(data):
        raise TosaInputError(
            "IREE cannot be given a .tosa FlatBuffer; convert it to MLIR with tosa-translate"
        )
    text = TextFile(data)
    if text.has_elided_data:
        raise TosaInputError(
            "this graph's weights are elided, so it can be checked but not compiled"
        )
    return b"".join(as_bytes(write_portable(text)))
