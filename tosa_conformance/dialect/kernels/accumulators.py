"""Sums, which for integers must fit after each term and not only at the end."""

from __future__ import annotations

from typing import Any

import numpy

from ...ir.elements import is_float
from .arrays import Array, dtype_of, exact, range_of, stored, widened
from .step import Step, can_overflow

_TERMS_AT_ONCE = 1 << 20


class Accumulator:
    """A sum for each element of a result. `where` is an index into those.

    `reach` bounds the magnitude of every partial sum of integers. Within it, floats hold the sums
    exactly and BLAS can make them. Beyond it, the terms are added in order.
    """

    def __init__(self, step: Step, element: str, reach: int = 0) -> None:
        self.step = step
        self.reach = reach
        self.element = element
        self.is_ordered = not is_float(element) and (
            reach >= 1 << 53 or (can_overflow(element) and reach > range_of(element)[1])
        )
        if is_float(element):
            self.dtype: Any = numpy.float64 if element == "f64" else numpy.float32
        elif self.is_ordered:
            self.dtype = numpy.int64
        else:
            self.dtype = numpy.float32 if reach < 1 << 24 else numpy.float64
        self._total = numpy.broadcast_to(self.dtype(0), step.shape)  # until there is a term
        if self.is_ordered:
            self._total = exact(self._total, element)
            self._lowest, self._highest = self._total.copy(), self._total.copy()

    def add(self, terms: Array, where: Any = ...) -> None:
        """It may keep `terms`, and change them."""
        if self.is_ordered:
            self.add_along(terms[None], 0, where)
        elif self._total.flags.writeable:
            self._total[where] += terms
        elif where is ...:
            self._total = terms.astype(self.dtype, copy=False)
        else:
            self._total = self._total.copy()
            self._total[where] = terms

    def add_along(self, terms: Array, axis: int, where: Any = ...) -> None:
        shape = self._total[where].shape
        if not self.is_ordered:
            self.add(terms.sum(axis, self.dtype).reshape(shape), where)
            return
        wrapped = exact(stored(terms, self.element), self.element)
        sums = self._total[where] + numpy.moveaxis(wrapped, axis, 0).reshape(-1, *shape).cumsum(0)
        self._lowest[where] = numpy.minimum(self._lowest[where], sums.min(0))
        self._highest[where] = numpy.maximum(self._highest[where], sums.max(0))
        self._total[where] = sums[-1]

    def add_products(self, rows: Array, columns: Array, where: Any = ...) -> None:
        """`rows @ columns`."""
        total = self._total[where]
        if not self.is_ordered:
            self.add((rows @ columns).reshape(total.shape), where)
            return
        length = max(1, _TERMS_AT_ONCE // total.size)
        for start in range(0, rows.shape[-1], length):
            part = slice(start, start + length)
            self.add_along(rows[..., part, None] * columns[..., None, part, :], -2, where)

    def total(self, what: str = "the accumulator") -> Array:
        if is_float(self.element):
            return widened(self._total.astype(dtype_of(self.element), copy=False))
        if self.is_ordered:
            is_too_high = self._highest > range_of(self.element)[1]
            extreme = numpy.where(is_too_high, self._highest, self._lowest)
            self.step.require_fit(extreme, self.element, what)
            return stored(self._total, self.element)
        fits_i32 = self.reach < 1 << 31
        return stored(self._total.astype(numpy.int32 if fits_i32 else numpy.int64), self.element)
