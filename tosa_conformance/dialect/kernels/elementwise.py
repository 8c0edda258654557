"""Activation functions, and the elementwise and comparison operators."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy

from ...ir import elements
from ...ir.types import storage_element
from .step import Array, Kernel, Step, as_unsigned, can_overflow, exact, magnitude, range_of, stored

_ERF_POINTS = 256  # for each unit of its input
_ERF_IS_ONE = 4  # from here on, in f32


def _plain(function: Callable[..., Any]) -> Kernel:
    return lambda _, *inputs: function(*inputs)


def checked_sum(step: Step, first: Array, second: Array, what: str = "the sum") -> Any:
    if _may_overflow(step, first, second):
        step.require_fit(exact(first, step.element) + second, step.element, what)
    return first + second


def sub(step: Step, input1: Array, input2: Array) -> Any:
    if _may_overflow(step, input1, input2):
        step.require_fit(exact(input1, step.element) - input2, step.element, "the difference")
    return input1 - input2


def _may_overflow(step: Step, first: Array, second: Array) -> bool:
    element = step.element
    return can_overflow(element) and magnitude(first) + magnitude(second) > range_of(element)[1]


def mul(step: Step, input1: Array, input2: Array, shift: Array) -> Any:
    may_shift = step.input("input1").type.element == "i32"
    amount = step.require_range("shift", shift, 0, 63 if may_shift else 0, "mul-shift").item()
    if step.gives_floats:
        return input1 * input2
    if amount == 0:  # the product wraps by definition
        return input1.astype(step.dtype, copy=False) * input2.astype(step.dtype, copy=False)
    product = ((input1.astype(numpy.int64) * input2 >> (amount - 1)) + 1) >> 1
    step.require_fit(product, "i32", "the shifted product")
    return product


def intdiv(step: Step, input1: Array, input2: Array) -> Any:
    text = "input2 holds {}, but a divisor must not be 0"
    if step.forbid(input2 == 0, "division-by-zero", input2, text, "input2"):
        input2 = numpy.where(input2 == 0, 1, input2).astype(input2.dtype)
    if can_overflow(step.element):
        overflows = (input1 == range_of(step.element)[0]) & (input2 == -1)
        step.forbid(overflows, "integer-overflow", input1, f"{{}} / -1 does not fit {step.element}")
    return (input1 - numpy.fmod(input1, input2)) // input2  # towards zero


def _shift_amounts(step: Step, input2: Array) -> Any:
    bits = elements.bit_width(storage_element(step.element))
    return step.require_range("input2", input2, 0, bits - 1, "shift-range")


def arithmetic_right_shift(step: Step, input1: Array, input2: Array) -> Any:
    amounts = _shift_amounts(step, input2)
    if not step.attribute("round"):
        return input1 >> amounts
    is_shifted = amounts > 0
    last_bit_out = (input1 >> (amounts - is_shifted)) & is_shifted
    return (input1 >> amounts) + last_bit_out


def logical_left_shift(step: Step, input1: Array, input2: Array) -> Any:
    amounts = _shift_amounts(step, input2)
    return numpy.where(amounts == input2, input1 << amounts, 0)


def logical_right_shift(step: Step, input1: Array, input2: Array) -> Any:
    amounts, bits = _shift_amounts(step, input2), as_unsigned(input1, step.element)
    return numpy.where(amounts == input2, bits >> amounts.astype(bits.dtype), 0)


def power(step: Step, input1: Array, input2: Array) -> Any:
    for name, values in (("input1", input1), ("input2", input2)):
        text = f"{name} holds {{}}, but must be finite"
        step.forbid(~numpy.isfinite(values), "pow-domain", values, text, name)
    text = "input1 holds {}, but a base must not be negative"
    step.forbid(input1 < 0, "pow-domain", input1, text, "input1")
    if (input2 <= 0).any():
        text = "a base of 0 meets the exponent {}, where the result is undefined"
        step.forbid((input1 == 0) & (input2 <= 0), "pow-domain", input2, text)
    return numpy.power(input1, input2)


def absolute(step: Step, input1: Array) -> Any:
    if can_overflow(step.element) and input1.min() == range_of(step.element)[0]:
        step.require_fit(abs(exact(input1, step.element)), step.element, "the absolute value")
    return abs(input1)


def negate(step: Step, input1: Array, input1_zp: Array, output_zp: Array) -> Any:
    if step.gives_floats:
        return -input1
    negated = input1_zp.item() - exact(input1, step.element) + output_zp.item()
    step.require_fit(negated, step.element, "the negation")
    if can_overflow(step.element):
        return numpy.asarray(negated)
    return numpy.clip(negated, *range_of(step.element))


def clz(step: Step, input1: Array) -> Any:
    bits, width = as_unsigned(input1, step.element), elements.bit_width(step.element)
    return sum(bits >> bits.dtype.type(shift) == 0 for shift in range(width))


def maximum(step: Step, input1: Array, input2: Array) -> Any:
    return (numpy.fmax if step.ignores_nan else numpy.maximum)(input1, input2)


def minimum(step: Step, input1: Array, input2: Array) -> Any:
    return (numpy.fmin if step.ignores_nan else numpy.minimum)(input1, input2)


def clamp(step: Step, input: Array) -> Any:
    lowest, highest = (
        stored(step.attribute(name), step.element).astype(input.dtype)
        for name in ("min_val", "max_val")
    )
    return numpy.clip(numpy.fmax(input, lowest) if step.ignores_nan else input, lowest, highest)


def erf(_: Step, input: Array) -> Any:
    """NumPy has none. For f32, a Taylor step from the nearest point of a table is exact enough."""
    if input.dtype == numpy.float64:
        return numpy.vectorize(math.erf, otypes=[float])(input)
    values, slopes = _erf_table()
    x = numpy.minimum(abs(input), _ERF_IS_ONE).astype(numpy.float64)
    nearest = numpy.rint(numpy.fmin(x, _ERF_IS_ONE) * _ERF_POINTS)
    index, point = nearest.astype(numpy.intp), nearest / _ERF_POINTS
    distance = x - point
    bend = 1 - point * distance + (2 * point * point - 1) / 3 * distance * distance
    return numpy.copysign(values[index] + slopes[index] * distance * bend, input)


@cache
def _erf_table() -> tuple[Array, Array]:
    points = numpy.arange(_ERF_IS_ONE * _ERF_POINTS + 1) / _ERF_POINTS
    slopes = 2 / math.sqrt(math.pi) * numpy.exp(-points * points)
    return numpy.array([math.erf(point) for point in points]), slopes


def sigmoid(_: Step, input: Array) -> Any:
    decay = numpy.exp(-abs(input))  # which cannot overflow
    return numpy.where(input < 0, decay, numpy.ones((), input.dtype)) / (1 + decay)


def table(step: Step, input1: Array, table: Array) -> Any:
    is_narrow = input1.itemsize == 1
    size = 256 if is_narrow else 513
    text = f"table has {{}} entries, but must have {size}"
    step.forbid(table.size != size, "table-size", table.size, text)
    entries = numpy.resize(table, size).astype(numpy.int32)
    from_lowest = input1.astype(numpy.int32) - numpy.iinfo(input1.dtype).min
    if is_narrow:
        return entries[from_lowest]
    index, fraction = from_lowest >> 7, from_lowest & 0x7F
    slope = entries[index + 1] - entries[index]
    text = "table steps by {} where the input reaches it, but a step must be -32768 to 32767"
    step.forbid((slope < -32768) | (slope > 32767), "table-slope", slope, text)
    return (entries[index] << 7) + slope * fraction


_AS_IN_NUMPY = (
    *("ceil", "cos", "exp", "floor", "log", "reciprocal", "sin", "tanh"),
    *("bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor"),
    *("logical_and", "logical_not", "logical_or", "logical_xor"),
    *("equal", "greater", "greater_equal"),
)
KERNELS: dict[str, Kernel] = {
    **{name: _plain(getattr(numpy, name)) for name in _AS_IN_NUMPY},
    "abs": absolute,
    "add": checked_sum,
    "arithmetic_right_shift": arithmetic_right_shift,
    "clamp": clamp,
    "clz": clz,
    "erf": erf,
    "intdiv": intdiv,
    "logical_left_shift": logical_left_shift,
    "logical_right_shift": logical_right_shift,
    "maximum": maximum,
    "minimum": minimum,
    "mul": mul,
    "negate": negate,
    "pow": power,
    "rsqrt": _plain(lambda input1: numpy.reciprocal(numpy.sqrt(input1))),
    "select": _plain(numpy.where),
    "sigmoid": sigmoid,
    "sub": sub,
    "table": table,
}
