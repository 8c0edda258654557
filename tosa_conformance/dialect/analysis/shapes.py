"""The values that shape operators give. Some entries of a shape may be known and others not."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from ...ir import Form, Shape
from ...ir.attributes import plain

BINARY: dict[str, Callable[[int, int], int]] = {
    "add_shape": operator.add,
    "sub_shape": operator.sub,
    "mul_shape": operator.mul,
    "max_shape": max,
    "min_shape": min,
    "mod_shape": operator.mod,
    "div_floor_shape": operator.floordiv,
    "div_ceil_shape": lambda dividend, divisor: -(-dividend // divisor),
}
UNARY: dict[str, Callable[[int], int]] = {
    "exp2_shape": lambda exponent: 1 << exponent,
    "log2_floor_shape": lambda value: value.bit_length() - 1,
    "log2_ceil_shape": lambda value: (value - 1).bit_length(),
}
DIVISIONS = ("mod_shape", "div_floor_shape", "div_ceil_shape")
COMPUTED = (*BINARY, *UNARY, "concat_shape", "dim", "slice_shape")
OPERATIONS = frozenset(f"tosa.{name}" for name in COMPUTED)

_WIDEST = 1 << 63  # a value beyond this has been reported, and is not computed with again


def domain(name: str, position: int) -> tuple[int, int]:
    """The values that an operator is defined on, at level none."""
    if name in DIVISIONS:
        return position, _WIDEST  # a dividend may be 0, and a divisor may not
    if name == "exp2_shape":
        return 0, 62
    return (1 if name in UNARY else -_WIDEST), _WIDEST


def compute(form: Form, operands: Sequence[Shape]) -> Shape | None:
    """None if not even the length is known."""
    name = form.operator
    usable = [_within(sizes, *domain(name, position)) for position, sizes in enumerate(operands)]
    if name in BINARY and len(usable) == 2 and len(usable[0]) == len(usable[1]):
        pairs = zip(*usable, strict=True)
        return tuple(None if a is None or b is None else BINARY[name](a, b) for a, b in pairs)
    if name in UNARY and len(usable) == 1:
        return tuple(None if size is None else UNARY[name](size) for size in usable[0])
    if name == "concat_shape" and usable:
        return tuple(size for sizes in usable for size in sizes)
    if name == "dim" and form.operand_types:
        shape, axis = form.operand_types[0].shape or (), plain(form.attributes.get("axis"))
        size = shape[axis] if isinstance(axis, int) and 0 <= axis < len(shape) else None
        return (size if size and size > 0 else None,)
    if name == "slice_shape" and len(usable) == 3 and usable[1] and usable[2]:
        sizes, start, size = usable[0], usable[1][0], usable[2][0]
        if start is not None and size is not None and start >= 0 and 0 < size <= len(sizes) - start:
            return sizes[start : start + size]
    return None


def _within(sizes: Shape, lowest: int, highest: int) -> Shape:
    return tuple(size if size is not None and lowest <= size <= highest else None for size in sizes)
