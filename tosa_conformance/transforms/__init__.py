"""From a graph to another graph. This module has what every fix is declared with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..dialect.analysis import Analysis
from ..dialect.shapes import Window
from ..dialect.view import Op
from ..ir import Finding, Operation, Type, Value
from ..validator.options import Safety, Target

if TYPE_CHECKING:
    from .fix_pass import FixPass, Pattern

Sizes = tuple[int, ...]

MOST_PARTS = 256  # slices that a rewrite may cut one axis into

# Rules that several fixes answer.
ON_TYPES = (
    *("type-combination", "extension-required", "profile-required", "version-required"),
    "device-type",
)
ON_OPERATORS = ("device-operator", "device-type")
ON_SHAPES = ("dynamic-dimension", "unranked-tensor", "device-shape")


class CannotRewriteError(Exception):
    """The message says why, as the rest of the sentence "Not mended: ..."."""


class Site:
    """A finding on an operation, as a fix's `matches` sees it."""

    def __init__(
        self, operation: Operation, finding: Finding, target: Target, analysis: Analysis
    ) -> None:
        self.operation = operation
        self.finding = finding
        self.target = target
        self.has_read_values = False  # if not, the match holds for every operation of this form
        self._analysis = analysis

    @property
    def analysis(self) -> Analysis:
        self.has_read_values = True
        return self._analysis

    @property
    def operator(self) -> str:
        return self.operation.operator

    @property
    def op(self) -> Op:
        return self.analysis.op(self.operation)

    @property
    def types(self) -> tuple[Type, ...]:
        return self.operation.form.operand_types + self.operation.form.result_types

    @property
    def is_static(self) -> bool:
        return all(type.size for type in self.types)


class Fix(NamedTuple):
    """A rewrite, and the findings that it answers.

    `check` and `repair` ask the same `matches` about each finding of one of `rules`. `rewrite` gets
    the operations that matched.
    """

    id: str
    safety: Safety
    description: str
    rules: tuple[str, ...]
    matches: Callable[[Site], object]
    rewrite: Callable[[FixPass, Sequence[Operation]], None]
    assumption: str | None = None
    is_tentative: bool = False  # only a proof or a run tells whether it can be made
    takes_invalid: bool = False  # it rewrites operations that are ill-formed, and so cannot be run
    keeps_axes: bool = False  # so it may be used on a type that is quantized along one


def replacing(*patterns: Pattern) -> Callable[[FixPass, Sequence[Operation]], None]:
    """The rewrite that replaces each operation by the first pattern that the target takes."""

    def rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
        for operation in worklist:
            fix_pass.replace(operation, *patterns)

    return rewrite


def sizes_of(value: Value) -> Sizes:
    if (sizes := value.type.static_shape) is None:
        raise CannotRewriteError(
            f"the rewrite needs a static shape, not {value.type}; give input shapes"
        )
    if min(sizes, default=1) < 1:
        raise CannotRewriteError(f"{value.type} is empty")
    return sizes


def ints_of(op: Op, name: str) -> Sizes:
    if (entries := op.ints(name)) is None:
        raise CannotRewriteError(f"the rewrite needs the values of {name}, which are not known")
    return entries


def windows_of(op: Op) -> list[Window]:
    windows = op.windows()
    if None in windows:
        raise CannotRewriteError("the rewrite needs the size of its input; give input shapes")
    return list(filter(None, windows))


def whole_windows_of(op: Op) -> list[Window]:
    windows = windows_of(op)
    if any(window.remainder for window in windows):
        raise CannotRewriteError("its stride does not divide the distance that its window travels")
    return windows
