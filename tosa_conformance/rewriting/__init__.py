"""What fixes are built with. Only what stands here is loaded by a check."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..graph import Value
from ..operators.shapes import Window
from ..operators.view import Op

if TYPE_CHECKING:
    from .builder import Builder

Sizes = tuple[int, ...]

MOST_PARTS = 256  # slices that a rewrite may cut one axis into


class CannotRewriteError(Exception):
    """The message says why, as the rest of the sentence "Not mended: ..."."""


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


def array_of(builder: Builder, value: Value) -> Any:
    constant = builder.analysis.constant(value)
    if constant is None or (array := constant.numpy()) is None:
        raise CannotRewriteError(
            f"the rewrite needs the data of a {value.type}, which varies, is elided, or is too"
            " much to fold"
        )
    return array
