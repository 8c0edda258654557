"""Type conversion operators."""

from __future__ import annotations

from typing import Any

import numpy

from ...ir import elements
from ...ir.types import storage_element
from .arrays import Array, as_unsigned, holds_floats, magnitude, range_of
from .scaling import Scale, apply_scale, half_of
from .step import Kernel, Step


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

    zero_point, reach = input_zp.item(), magnitude(input, input_zp.item())
    if not step.attribute("scale32") or reach >= half_of(shift).min():
        _require_small_input(step, input.astype(numpy.int64) - zero_point, multiplier, shift)
    rounds_twice = step.attribute("rounding_mode") == "DOUBLE_ROUND"
    may_overflow = (reach * int(multiplier.max()) >> int(shift.min())) >> 30

    scale = Scale(multiplier, shift, rounds_twice, zero_point, output_zp.item())
    if may_overflow:
        step.require_fit(scale.in_integers(input), "i32", "the scaled input plus output_zp")
    return scale.saturating(input, lowest, highest)


def _require_small_input(step: Step, values: Array, multiplier: Any, shift: Any) -> None:
    if step.attribute("scale32"):
        half, text = half_of(shift), "input reaches {}, which is too large for its shift"
        step.forbid((values < -half) | (values >= half), "integer-overflow", values, text)
    else:
        step.require_fit(apply_scale(values, multiplier, shift), "i32", "the scaled input")


KERNELS: dict[str, Kernel] = {"cast": cast, "rescale": rescale}
