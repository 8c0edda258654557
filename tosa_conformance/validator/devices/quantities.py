"""The value of each name that a device's bounds may use."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

from ..engine.call import Call


def value_of(call: Call, expression: str) -> int | None:
    """Of a name such as KH, or a product such as KH*dilation_y; None if it is not known."""
    return _product(_quantity(call, name) for name in expression.split("*"))


def _quantity(call: Call, name: str) -> int | None:
    if name in call.symbols:
        return call.symbols[name]
    if name == "padding":
        return max(call.attributes.get("pad", ()), default=None)
    shape = call.shape(next(iter(call.types), ""))
    if shape is None:
        return None
    if name in ("rank", "size", "last_size"):
        return len(shape) if name == "rank" else _product(shape if name == "size" else shape[-1:])
    axis = call.attributes.get("axis", -1)
    if not 0 <= axis < len(shape):
        return None
    return {
        "axis": axis,
        "axis_size": shape[axis],
        "axes_after": len(shape) - axis - 1,
        "size_before_axis": _product(shape[:axis]),
        "size_after_axis": _product(shape[axis + 1 :]),
    }.get(name)


def _product(factors: Iterable[int | None]) -> int | None:
    given = list(factors)
    known = [factor for factor in given if factor is not None]
    return prod(known) if len(known) == len(given) else None
