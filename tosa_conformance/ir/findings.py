"""What is found about an operation, and where it stands in the input and the frontend's source."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from .messages import printable
from .operations import Operation
from .types import Type

_LIBRARY_PATH = (
    r"(^|[/\\])((site|dist)-packages|torch|torch_mlir)[/\\]"
    r"|^<eval_with_key"
)
_COMPILER_PATH = r"(^|[/\\])(executorch[/\\](backends|exir)|fx[/\\]passes)[/\\]"
_TORCH_PATH = r"(^|[/\\])torch[/\\]|^<"

# Traits that a type can carry besides its element type.
DYNAMIC = "dynamic"
UNRANKED = "unranked"
EMPTY = "empty"


class Frame(NamedTuple):
    """One line of the frontend's source."""

    file: str
    line: int
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def in_library(self) -> bool:
        return re.search(_LIBRARY_PATH, self.file) is not None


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
        return min(frames, key=lambda frame: bool(re.search(_TORCH_PATH, frame.file)), default=None)

    @property
    def _model_frames(self) -> list[Frame]:
        """ExecuTorch adds the line of the pass that made a node."""
        return [frame for frame in self.frames if not re.search(_COMPILER_PATH, frame.file)]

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


def rank_trait(rank: int) -> str:
    return f"rank {rank}"


class Excess(NamedTuple):
    """A number beyond what is allowed, by its name in the specification or in a device's file."""

    quantity: str
    found: int
    allowed: int


class Finding(NamedTuple):
    """`cause` titles the change that fixes this and others like it; by default each rule on each
    operator is a cause. `traits` says which values carry the fault through the graph. `enable`
    lists the profiles and extensions of which some would lift it. A fault that `is_observed` in
    a run is an error in any mode.

    `elements`, `input` and `excess` say what is at fault, for fixes to match. `fix` is the id of
    the one that does.
    """

    rule: str
    message: str
    hint: str
    cause: str | None = None
    traits: frozenset[str] = frozenset()
    enable: frozenset[str] = frozenset()
    elements: tuple[str, ...] = ()
    input: str | None = None
    excess: Excess | None = None
    fix: str | None = None
    is_observed: bool = False


Located = tuple[Operation, Finding]


def carries(type: Type, traits: frozenset[str]) -> bool:
    return (
        type.element in traits
        or (DYNAMIC in traits and type.is_dynamic)
        or (UNRANKED in traits and type.is_unranked)
        or (EMPTY in traits and 0 in (type.shape or ()))
        or (type.kind == "tensor" and rank_trait(len(type.shape or ())) in traits)
    )
