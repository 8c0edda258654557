"""From any input to a graph."""

from __future__ import annotations

import mmap
import os
import re
import stat
from typing import Any

from ..errors import TosaInputError
from ..graph import Graph
from .live import is_live, read_live
from .mlir import read_text

GRAPH_SUFFIXES = (".mlir", ".mlirbc", ".tosa")

_FILE_NAME = re.compile(r'[^\n"%{}<>=]{1,4096}')
_FILE_SUFFIX = re.compile(r"\.(mlir|mlirbc|tosa|txt|bc|ir|tflite|onnx|pte|pt2?)$", re.IGNORECASE)

_CONVERT = "convert it to TOSA first"
_OTHER_FORMATS = [
    (rb"\xff\xfe|\xfe\xff|[^\x00]\x00[^\x00]\x00[^\x00]\x00", "UTF-16 text; save it as UTF-8"),
    (rb"\x00[^\x00]\x00[^\x00]\x00[^\x00]", "UTF-16 text; save it as UTF-8"),
    (rb"...\x00TFL3", f"a TFLite model; {_CONVERT}"),
    (rb"...\x00ET\d\d", "an ExecuTorch program; check the .tosa files that its backend dumps"),
    (rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", f"an ONNX model, by its look; {_CONVERT}"),
    (rb"PK\x03\x04", f"a zip archive, such as a saved PyTorch model; {_CONVERT}"),
    (rb"\x1f\x8b", "compressed with gzip; unpack it first"),
    (rb"version https://git-lfs", "a Git LFS pointer; fetch the file that it stands for"),
    (rb"[^\x00\n]*\x00", "a binary file, but neither MLIR bytecode nor a .tosa FlatBuffer"),
]


def read(source: Any, name: str | None = None) -> Graph:
    """`name` is what locations and errors call an input that is not a path."""
    if isinstance(source, str):
        _refuse_file_name(source)
        return read_text(source, name)
    if isinstance(source, os.PathLike):
        path = os.fsdecode(source)
        return _read_data(_map_file(path), name or path)
    if isinstance(source, bytes | bytearray | memoryview):
        return _read_data(bytes(source), name)
    if is_live(source):
        return read_live(source)
    raise TosaInputError(
        f"cannot read a {type(source).__name__}: pass an MLIR Module or Operation, MLIR text, a"
        " Path or the bytes of a file"
    )


def _read_data(data: bytes | mmap.mmap, file: str | None) -> Graph:
    """Each binary reader is imported when its format turns up, to keep start-up short."""
    head = data[:64]
    if head.startswith(b"ML\xefR"):
        from .bytecode import read_bytecode

        return read_bytecode(memoryview(data), file)
    if head[4:8] == b"TOSA" and b"\x00" in head[:4]:  # as opposed to the comment "//  TOSA"
        from .flatbuffer import read_flatbuffer

        return read_flatbuffer(data, file)
    for pattern, what in _OTHER_FORMATS:
        if re.match(pattern, head, re.DOTALL):
            raise TosaInputError(f"this is {what}", file)
    return read_text(data, file)


def _map_file(path: str) -> bytes | mmap.mmap:
    """A file's bytes, mapped so that weights need not be read. The graph holds the mapping."""
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if stat.S_ISCHR(status.st_mode) and not file.isatty():
                return file.read(64)  # a device such as /dev/zero never ends
            return file.read()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise TosaInputError(f"cannot be read: {reason.lower()}", path) from error


def _refuse_file_name(text: str) -> None:
    name = text.strip()
    if not _FILE_NAME.fullmatch(name) or name.startswith("//"):
        return
    if _FILE_SUFFIX.search(name) or os.path.exists(name) or ("/" in name and " " not in name):
        raise TosaInputError(
            f"{name!r} looks like a file name, but a str is read as MLIR text;"
            f" pass pathlib.Path({name!r})"
        )
