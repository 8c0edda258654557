"""Type conversion operators, and the fixed-point multiplication that rescales integers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy

from ...ir import elements
from ...ir.types import block_size, storage_element
from .block_scaled import rounded_to
from .step import Array, Kernel, Step, as_unsigned, holds_floats, magnitude, range_of

_DOUBLE_ROUNDING = 1 << 30
_EXACT_BITS = 53  # of an f64
_IN_CACHE = 1 << 15  # elements; a rescale makes many passes over each


class Scale(NamedTuple):
    """`multiplier` and `shift` are NumPy scalars, or have an entry for each channel."""

    multiplier: Any
    shift: Any
    rounds_twice: bool
    input_zp: int
    output_zp: int

    def in_integers(self, input: Array) -> Any:
        values = input.astype(numpy.int64)
        values -= self.input_zp
        values = apply_scale(values, self.multiplier, self.shift, rounds_twice=self.rounds_twice)
        return values + self.output_zp

    def saturating(self, input: Array, lowest: int, highest: int) -> Any:
        """The low bits of the results, which are clipped to a range."""
        rows = input.reshape(-1, self.multiplier.size)
        count, bits = 1 + _IN_CACHE // self.multiplier.size, (highest - lowest).bit_length()
        parts = [slice(start, start + count) for start in range(0, len(rows), count)]
        result = numpy.empty(rows.shape, numpy.min_scalar_type(highest - lowest))
        # A result that is not clipped has `shift` bits behind the point, and few ahead of it.
        if int(self.shift.max()) + bits + 2 <= _EXACT_BITS:
            self._in_floats(rows, parts, lowest, highest, result)
        else:
            for part in parts:
                result[part] = self.in_integers(rows[part]).clip(lowest, highest) - lowest
        result -= result.dtype.type(-lowest)
        return result.view(f"{'i' if lowest else 'u'}{result.itemsize}").reshape(input.shape)

    def _in_floats(
        self, rows: Array, parts: list[slice], lowest: int, highest: int, result: Array
    ) -> None:
        """NumPy takes half the time in f64. Counted from `lowest`, the last cast rounds down."""
        unit = 0.5 / half_of(self.shift)
        factor, offset = self.multiplier * unit, 0.5 + self.output_zp - lowest
        extra = _second_rounding(self.shift) * unit
        for part in parts:
            values = rows[part].astype(numpy.float64)
            if self.input_zp:
                values -= self.input_zp
            values *= factor
            if self.rounds_twice:
                values += values.clip(-extra, extra)  # away from zero; what is smaller stays 0
            values += offset
            result[part] = values.clip(0.0, float(highest - lowest), out=values)


def apply_scale(values: Array, multiplier: Any, shift: Any, *, rounds_twice: bool = False) -> Any:
    """The specification's apply_scale. It changes `values`, which are int64."""
    rounding = half_of(shift)
    if rounds_twice and shift.max() > 31:
        extra = _second_rounding(shift)
        rounding = (rounding + extra) - (values < 0) * (2 * extra)  # away from zero
    values *= multiplier.astype(numpy.int64)
    values += rounding
    values >>= shift.astype(numpy.int64)
    return values


def reciprocal_scale(count: int) -> tuple[int, int]:
    """The multiplier and the shift by which an integer pool divides."""
    bits = (int(count) - 1).bit_length()
    return (((1 << 30) + 1) << bits) // int(count), 30 + bits


def half_of(shift: Any) -> Any:
    return 1 << (shift.astype(numpy.int64) - 1)


def _second_rounding(shift: Any) -> Any:
    return numpy.where(shift > 31, _DOUBLE_ROUNDING, 0)


def cast(step: Step, input: Array) -> Any:
    if block_size(step.element):
        return rounded_to(input, step.element)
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
    elif input.shape[-1] != multiplier.size:  # a splat that is folded as one element
        input = input.repeat(multiplier.size, -1)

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
