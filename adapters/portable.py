"""A graph in a form that any MLIR build reads.

torch-mlir's syntax, `tosa.op %a {axis = 1 : i32}`, is the generic form but for two details. Those
are rewritten in the text, so that it crosses to IREE without torch-mlir being installed.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from .. import TosaInputError

_ENUMS = {
    b"nan_mode": b"nan_mode",
    b"rounding_mode": b"rounding_mode",
    b"mode": b"resize_mode",
    b"block_size": b"block_size",
}
_SPACE = r"\s*(?://[^\r\n]*[\r\n]\s*)*"
_PIECE = re.compile(
    rf"""
      (?<![\w.\#!@%$-]) (?P<name>tosa\.(?!cond_if|while_loop|yield)\w+)
      (?P<operands>{_SPACE} (?:%[\w$.\#-]+ {_SPACE} (?:,{_SPACE})?)*) \{{
    | (?<![\w.]) "?(?P<key>nan_mode|rounding_mode|mode|block_size)"? {_SPACE} = {_SPACE}
      "?(?P<value>PROPAGATE|IGNORE|\w+_ROUND|BILINEAR|NEAREST_NEIGHBOR|BLOCK_SIZE_\d+)\b"?
    | (?P<list>\b(?:profiles|extensions)\ =\ ) \[\] (?=,\ extensions|>)
    | "[^"\\\n]*(?:\\.[^"\\\n]*)*" | //[^\r\n]*  # matched only to be left alone
    """.encode(),
    re.VERBOSE,
)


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

    if data.startswith(b"ML\xefR"):
        return data
    if data[4:8] == b"TOSA" and b"\x00" in data[:4]:
        raise TosaInputError(
            "IREE cannot be given a .tosa FlatBuffer; convert it to MLIR with tosa-translate"
        )
    if b"dense_resource<__elided__>" in data:
        raise TosaInputError(
            "this graph's weights are elided, so it can be checked but not compiled"
        )
    return _PIECE.sub(_rewrite, data.removeprefix(b"\xef\xbb\xbf"))


def _rewrite(piece: re.Match[bytes]) -> bytes:
    if piece["name"]:
        return b'"%s"(%s) {' % (piece["name"], piece["operands"])
    if piece["key"]:
        return b"%s = #tosa.%s<%s>" % (piece["key"], _ENUMS[piece["key"]], piece["value"])
    if piece["list"]:  # hosts print an empty list in a target, but do not parse one
        return piece["list"] + b"[none]"
    return piece[0]
