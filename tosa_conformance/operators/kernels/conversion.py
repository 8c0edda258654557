"""Type conversion operators."""

from __future__ import annotations

from typing import Any

import numpy

from ...graph import elements
from ...graph.types import storage_element
from .arrays import Array, as_unsigned, holds_floats, magnitude, range_of
from .step import Kernel, Step

_DOUBLE_ROUNDING = 1 << 30


def cast(step: Step, input: Array) -> Any:
    if step.element == "i1":
        return input != 0
    if step.attribute("input_unsigned") and input.dtype.kind == "i":
        return as_unsigned(input, step.input("input").type.element)
    if step.gives_floats or not holds_floats(input):
        return input
    text = f"input holds {{}}, whose cast to {step.element} is unpredictable"
    step.forbid(numpy.isnan(input), "cast-nan", input, text, "input")
    lowest, highest = range_of(step.element)
    rounded = numpy.maximum(numpy.rint(numpy.nan_to_num(input).astype(numpy.float64)), lowest)
    # f64 does not hold the highest i64.
    saturates = rounded >= float(highest)
    return numpy.where(saturates, step.dtype.type(highest), rounded.astype(step.dtype))


def rescale(
    step: Step, input: Array, multiplier: Array, shift: Array, input_zp: Array, output_zp: Array
) -> Any:
    lowest, highest = range_of(step.element)
    if step.attribute("input_unsigned"):
        source = step.input("input").type.element
        input, input_zp = as_unsigned(input, source), as_unsigned(input_zp, source)
    if step.attribute("output_unsigned"):
        lowest, highest = 0, (1 << elements.bit_width(storage_element(step.element))) - 1
        output_zp = as_unsigned(output_zp, step.element)
    largest = numpy.iinfo(multiplier.dtype).max
    multiplier = step.require_range("multiplier", multiplier, 0, largest, "rescale-multiplier")
    shift = step.require_range("shift", shift, 2, 62, "rescale-shift")
    if not step.attribute("per_channel"):
        multiplier, shift = multiplier[0], shift[0]

    values = numpy.subtract(input, input_zp.item(), dtype=numpy.int64)
    rounds_twice = step.attribute("rounding_mode") == "DOUBLE_ROUND"
    if step.attribute("scale32"):
        scaled = apply_scale_32(step, values, multiplier, shift, rounds_twice=rounds_twice)
    else:
        scaled = (values * multiplier + _half(shift)) >> shift
        step.require_fit(scaled, "i32", "the scaled input")
    if output_zp.item():
        scaled += output_zp.item()
        step.require_fit(scaled, "i32", "the scaled input plus output_zp")
    return numpy.clip(scaled, lowest, highest)


def apply_scale_32(
    step: Step, values: Array, multiplier: Any, shift: Any, *, rounds_twice: bool = False
) -> Any:
    half = _half(shift)
    if magnitude(values) >= half.min():
        text = "input reaches {}, which is too large for its shift"
        step.forbid((values < -half) | (values >= half), "integer-overflow", values, text)
    scaled = values * multiplier
    if rounds_twice:
        extra = numpy.where(shift > 31, _DOUBLE_ROUNDING, 0)
        scaled += (values >> 63) & (-2 * extra)  # it rounds away from zero
        half = half + extra
    scaled += half
    scaled >>= shift.astype(numpy.int64)
    return scaled


def reciprocal_scale(count: int) -> tuple[int, int]:
    """The multiplier and the shift by which an integer pool divides."""
    bits = (int(count) - 1).bit_length()
    return (((1 << 30) + 1) << bits) // int(count), 30 + bits


def _half(shift: Any) -> Any:
    return 1 << (shift.astype(numpy.int64) - 1)


KERNELS: dict[str, Kernel] = {"cast": cast, "rescale": rescale}
