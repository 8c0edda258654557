"""What fixes are built with. A check loads this with a fix's file, so it stays light."""

from __future__ import annotations

from ...dialect.shapes import Window
from ...dialect.view import Op
from ...ir import Value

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


def whole_windows_of(op: Op) -> list[Window]:
    windows = windows_of(op)
    if any(window.remainder for window in windows):
        raise CannotRewriteError("its stride does not divide the distance that its window travels")
    return windows
