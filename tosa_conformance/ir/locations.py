"""Where an operation stands in the input, and where the frontend says it came from."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from .wording import printable

_LIBRARY_PATH = re.compile(
    r"(^|[/\\])((site|dist)-packages|torch|torch_mlir)[/\\]"
    r"|^<eval_with_key"
)
_COMPILER_PATH = re.compile(r"(^|[/\\])(executorch[/\\](backends|exir)|fx[/\\]passes)[/\\]")
_TORCH_PATH = re.compile(r"(^|[/\\])torch[/\\]|^<")


class Frame(NamedTuple):
    """One line of the frontend's source."""

    file: str
    line: int
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def in_library(self) -> bool:
        return _LIBRARY_PATH.search(self.file) is not None


@dataclass(frozen=True, slots=True)
class Location:
    """`file`, `line` and `column` are the place in the input, as far as it has one.

    A `.tosa` file has `region`, `block` and `tensor` instead of lines. `frames` is the frontend's
    call stack, innermost first, and `name` its name for the node. `ir` shows the operation.
    """

    file: str | None = None
    line: int | None = None
    column: int | None = None
    frames: tuple[Frame, ...] = ()
    name: str | None = None
    region: str | None = None
    block: str | None = None
    tensor: str | None = None
    ir: str = ""

    @property
    def user_frame(self) -> Frame | None:
        """The innermost frame outside installed libraries, or else the outermost frame."""
        frames = self._model_frames
        outermost = frames[-1] if frames else None
        return next((frame for frame in frames if not frame.in_library), outermost)

    @property
    def library_frame(self) -> Frame | None:
        """The innermost frame in a library. A model library's says more than one inside torch."""
        frames = [
            frame for frame in self._model_frames if frame.in_library and frame != self.user_frame
        ]
        return min(frames, key=lambda frame: bool(_TORCH_PATH.search(frame.file)), default=None)

    @property
    def _model_frames(self) -> list[Frame]:
        """ExecuTorch adds the line of the pass that made a node."""
        return [frame for frame in self.frames if not _COMPILER_PATH.search(frame.file)]

    @property
    def place(self) -> str:
        """The place in the input as text; empty for a live module."""
        if self.line is not None:
            return f"{self.file or '<input>'}:{self.line}:{self.column}"
        names = {"region": self.region, "block": self.block, "tensor": self.tensor}
        inside = ", ".join(f"{kind} {name}" for kind, name in names.items() if name is not None)
        return ": ".join(part for part in (self.file, inside) if part)

    @property
    def source(self) -> str:
        """The user's own line as text, or the frontend's name for the node."""
        frame = self.user_frame
        if frame is not None and (frame.line or not self.name):
            return str(frame)
        return f'"{self.name}"' if self.name else ""

    def __str__(self) -> str:
        if self.source and self.place:
            return printable(f"{self.source} ({self.place})")
        return printable(self.source or self.place or "<unknown>")
