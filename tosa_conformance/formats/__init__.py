"""Between files and graphs. Each format is read into a document, which takes edits back."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from ..ir import Graph
from ..ir.messages import TosaInputError
from .files import Bytes, close, open_bytes

if TYPE_CHECKING:
    from ..ir.edits import Edits

GRAPH_SUFFIXES = (".mlir", ".mlirbc", ".tosa")  # a directory's .pte files mostly hold no TOSA
# Those of other tools' models and programs, which no output of ours may replace.
MODEL_SUFFIXES = (
    *(".pte", ".tflite", ".onnx", ".pb", ".pt", ".pt2", ".pth", ".safetensors"),
    *(".vmfb", ".vgf", ".npy", ".npz"),
)

_FILE_NAME = r'[^\n"%{}<>=]{1,4096}'
_FILE_SUFFIX = r"(?i)\.(mlir|mlirbc|tosa|txt|bc|ir|tflite|onnx|pte|pt2?)$"

_CONVERT = "convert it to TOSA first"
_OTHER_FORMATS = [
    (rb"\xff\xfe|\xfe\xff|[^\x00]\x00[^\x00]\x00[^\x00]\x00", "UTF-16 text; save it as UTF-8"),
    (rb"\x00[^\x00]\x00[^\x00]\x00[^\x00]", "UTF-16 text; save it as UTF-8"),
    (rb"...\x00TFL3", f"a TFLite model; {_CONVERT}"),
    (rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", f"an ONNX model, by its look; {_CONVERT}"),
    (rb"PK\x03\x04", f"a zip archive, such as a saved PyTorch model; {_CONVERT}"),
    (rb"\x1f\x8b", "compressed with gzip; unpack it first"),
    (rb"version https://git-lfs", "a Git LFS pointer; fetch the file that it stands for"),
    (rb"[^\x00\n]*\x00", "a binary file, but neither MLIR bytecode nor a .tosa FlatBuffer"),
]


class Document(Protocol):
    """An input that has been read. What it gives in pieces is made while it is open."""

    @property
    def format(self) -> str: ...

    def graph(self) -> Graph: ...

    def editable(self) -> Document:
        """A document whose graph may be edited without changing the user's own module."""

    def edited(self, edits: Edits) -> Iterable[str | bytes]:
        """The input with its graph's edits, in its own format."""

    def as_generic(self) -> Iterable[bytes]: ...

    def as_flatbuffer(self) -> Iterable[bytes]: ...


@contextmanager
def opened(
    source: Any, name: str | None = None, unreadable: list[TosaInputError] | None = None
) -> Iterator[Document]:
    """Data is read from a file on demand, until the block ends.

    `name` is what locations and errors call an input that is not a path. `unreadable` collects
    the errors of chunks of text, as long as another chunk can be read.
    """
    with ExitStack() as files:
        if isinstance(source, str):
            _refuse_file_name(source)
            yield _text_file(source, name, unreadable)
        elif isinstance(source, os.PathLike):
            path = os.fsdecode(source)
            data = open_bytes(path, name or path)
            files.callback(close, data)
            yield read_data(data, name or path, files, path, unreadable)
        elif isinstance(source, bytes | bytearray | memoryview):
            yield read_data(bytes(source), name, files, None, unreadable)
        elif is_live(source):
            from .live import LiveModule  # a check of a file does not load it

            yield LiveModule(source)
        else:
            raise TosaInputError(
                f"cannot read a {type(source).__name__}: pass an MLIR Module or Operation, MLIR"
                " text, a Path or the bytes of a file"
            )


def is_live(source: object) -> bool:
    return hasattr(getattr(source, "operation", None), "get_asm")


def is_graph_name(name: str) -> bool:
    return name.lower().endswith(GRAPH_SUFFIXES)


def is_bytecode(data: Bytes) -> bool:
    return data[:4] == b"ML\xefR"


def is_flatbuffer(data: Bytes) -> bool:
    return data[4:8] == b"TOSA" and b"\x00" in data[:4]  # as opposed to the comment "//  TOSA"


def read_data(
    data: Bytes,
    file: str | None,
    files: ExitStack,
    path: str | None = None,
    unreadable: list[TosaInputError] | None = None,
) -> Document:
    """Each reader is imported when its format turns up, to keep start-up short."""
    head = data[:64]
    if is_bytecode(head):
        from .bytecode import BytecodeFile

        return BytecodeFile(data, file, files)
    if is_flatbuffer(head):
        from .flatbuffer.document import TosaFile

        return TosaFile(data, file, path)
    if re.match(rb"...\x00ET\d\d", head, re.DOTALL):
        from .flatbuffer.program import ProgramFile

        return ProgramFile(data, file)
    for pattern, what in _OTHER_FORMATS:
        if re.match(pattern, head, re.DOTALL):
            raise TosaInputError(f"this is {what}", file)
    return _text_file(data, file, unreadable)


def _text_file(
    text: str | Bytes, name: str | None, unreadable: list[TosaInputError] | None
) -> Document:
    from .mlir.document import TextFile

    return TextFile(text, name, unreadable=unreadable)


def _refuse_file_name(text: str) -> None:
    name = text.strip()
    if not re.fullmatch(_FILE_NAME, name) or name.startswith("//"):
        return
    is_path = os.path.exists(name) or ("/" in name and " " not in name)
    if is_path or re.search(_FILE_SUFFIX, name):
        raise TosaInputError(
            f"{name!r} looks like a file name, but a str is read as MLIR text;"
            f" pass pathlib.Path({name!r})"
        )
