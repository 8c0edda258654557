"""How arrays hold each element type."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy
from numpy.typing import NDArray

from ...ir import elements
from ...ir.types import is_unsigned, storage_element

Array = NDArray[Any]


def holds_floats(array: Array) -> bool:
    return array.dtype.kind not in "biu"


@lru_cache(maxsize=256)
def dtype_of(element: str) -> Any:
    """A quantized type is held as the integers that store it."""
    signless = elements.dtype(storage_element(element))
    return numpy.dtype(f"u{signless.itemsize}") if is_unsigned(element) else signless


def range_of(element: str) -> tuple[int, int]:
    lowest, highest = elements.integer_range(storage_element(element))
    return (0, highest - lowest) if is_unsigned(element) else (lowest, highest)


def stored(values: Any, element: str) -> Array:
    """Floats are rounded to the type, and integers wrap."""
    array: Array = numpy.asarray(values)
    if array.dtype == object:
        array = numpy.asarray(array % (1 << 64), object).astype(numpy.uint64)
    array = array.astype(dtype_of(element), copy=False)
    if array.dtype.kind in "iu":
        spare_bits = 8 * array.itemsize - elements.bit_width(storage_element(element))
        if spare_bits:
            return numpy.asarray(array << spare_bits >> spare_bits)
    return array


def widened(array: Array) -> Array:
    """Floats under 32 bits are computed in f32, and rounded once."""
    return array.astype(numpy.float32) if holds_floats(array) and array.itemsize < 4 else array


def with_quiet_nans(array: Array) -> Array:
    """NumPy's fmax and fmin ignore a NaN only if it is not a signalling one."""
    if not holds_floats(array):
        return array
    return numpy.where(numpy.isnan(array), array.dtype.type(numpy.nan), array)


def exact(integers: Array, element: str) -> Array:
    """In a type in which sums that leave `element` do not wrap."""
    is_wide = elements.bit_width(storage_element(element)) > 48
    return integers.astype(object if is_wide else numpy.int64)


def as_unsigned(integers: Array, element: str) -> Array:
    mask = (1 << elements.bit_width(storage_element(element))) - 1
    unsigned = integers.astype(f"u{integers.itemsize}")
    return numpy.asarray(unsigned & unsigned.dtype.type(mask))


def magnitude(integers: Array, zero_point: int = 0) -> int:
    return max(int(integers.max()) - zero_point, zero_point - int(integers.min()))


def meeting_extremes(first: Array, second: Array) -> list[tuple[Array, Array]]:
    """Pairs of arrays that hold the extremes of what meets when two arrays broadcast.

    A row against a column makes more pairs than memory holds, but only four of these.
    """

    def ends(array: Array, other: Array) -> list[Array]:
        axes = tuple(axis for axis, size in enumerate(other.shape) if size == 1)
        return [array.min(axes, keepdims=True), array.max(axes, keepdims=True)]

    return [(a, b) for a in ends(first, second) for b in ends(second, first)]
