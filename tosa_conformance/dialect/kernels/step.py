"""What kernels work with: arrays of each element type, and one computation with its faults."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

from ...ir import Operation, elements
from ...ir.elements import is_float
from ...ir.types import block_size, is_unsigned, storage_element
from .. import families
from ..shapes import Window
from ..view import KnownSizes, Op

Array = NDArray[Any]

Kernel = Callable[..., Any]


def holds_floats(array: Array) -> bool:
    return array.dtype.kind not in "biu"


def held_as(element: str) -> str:
    """A quantized type as the integers that store it, and a block-scaled one as its products."""
    return "f32" if block_size(element) else storage_element(element)


@lru_cache(maxsize=256)
def dtype_of(element: str) -> Any:
    signless = elements.dtype(held_as(element))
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
    """The integers in a type so wide that sums which leave `element` do not wrap."""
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


class Fault(NamedTuple):
    """A failed REQUIRE. `wrong` marks elements of the named input, or else of the result.

    `text` has a place for one of `values`, which broadcast against `wrong`.
    """

    rule: str
    wrong: Array
    values: Any
    text: str
    input: str | None = None

    def first(self) -> tuple[int, ...]:
        return tuple(map(int, numpy.unravel_index(self.wrong.argmax(), self.wrong.shape)))

    def __str__(self) -> str:
        value = numpy.broadcast_to(self.values, self.wrong.shape)[self.first()]
        return self.text.format(shown(value))


class Step(Op):
    """The operation's types are static, and its shape operands are known."""

    def __init__(self, operation: Operation, known: KnownSizes) -> None:
        super().__init__(operation, known)
        self.element = self.result.type.element
        self.shape = self.result.type.static_shape or ()
        self.dtype = dtype_of(self.element)
        self.gives_floats = is_float(held_as(self.element))
        self.faults: list[Fault] = []

    @cached_property
    def known_windows(self) -> list[Window]:
        has_windows = self.name in (*families.CONVOLUTIONS, *families.POOLS, "conv2d_block_scaled")
        return list(filter(None, self.windows())) if has_windows else []

    def terms_per_result(self) -> int:
        """How many products or elements of a window go into each element of the result."""
        channels = (self.operation.operands[0].type.static_shape or (1,))[-1]
        if self.name in families.MATMULS:
            return channels
        taps = math.prod(window.kernel for window in self.known_windows)
        return taps * channels if self.name in ("conv2d", "conv3d", "transpose_conv2d") else taps

    def forbid(
        self, wrong: Any, rule: str, values: Any, text: str, input: str | None = None
    ) -> bool:
        """Notes a fault where `wrong` is true, and says whether there is one."""
        if not numpy.any(wrong):
            return False
        self.faults.append(Fault(rule, numpy.asarray(wrong), values, text, input))
        return True

    def require_range(self, input: str, values: Array, lowest: int, highest: int, rule: str) -> Any:
        """An input's integers, moved into the range that they must be in."""
        if lowest <= int(values.min()) and int(values.max()) <= highest:
            return values
        allowed = str(lowest) if lowest == highest else f"{lowest} to {highest}"
        wide = values.astype(numpy.int64)
        text = f"{input} holds {{}}, but must be {allowed}"
        self.forbid((wide < lowest) | (wide > highest), rule, values, text, input)
        return numpy.clip(wide, lowest, highest).astype(values.dtype)

    def require_fit(self, values: Any, element: str, what: str) -> None:
        lowest, highest = range_of(element)
        if can_overflow(element) and (numpy.min(values) < lowest or numpy.max(values) > highest):
            text = f"{what} reaches {{}}, which does not fit {element}"
            self.forbid((values < lowest) | (values > highest), "integer-overflow", values, text)


def can_overflow(element: str) -> bool:
    """Arithmetic on other integers is outside the specification, and wraps as in frontends."""
    return element.startswith("i") and (elements.integer_bits(element) or 0) >= 32


def shown(number: Any) -> str:
    """A number as text, with enough digits to tell it from its neighbours in its own type."""
    is_small_float = isinstance(number, numpy.generic) and number.dtype.kind not in "biuf"
    return f"{float(number):.4g}" if is_small_float else str(number)
