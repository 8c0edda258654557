"""The fixed-point multiplication by which integers are rescaled and averaged."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy

from .arrays import Array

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
    """It works in place, on int64."""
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
