"""Operators that combine many elements: convolutions, matrix multiplications and reductions.

A sum of integers must fit after each term, and not only at the end.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import numpy
from numpy.lib.stride_tricks import sliding_window_view

from ...ir import elements
from ...ir.elements import is_float
from ..shapes import Window
from .elementwise import checked_sum
from .step import (
    Array,
    Kernel,
    Step,
    can_overflow,
    dtype_of,
    exact,
    magnitude,
    range_of,
    stored,
    widened,
)

_TERMS_AT_ONCE = 1 << 20

Index = tuple[slice, ...]

_MOST_UNROLLED = 1 << 24  # elements of the input that are laid out as a matrix at one time
_ALL = slice(None)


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
        """Adds a term to each sum. The accumulator may keep the array, and change it."""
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


def taps(windows: list[Window]) -> Iterator[tuple[tuple[int, ...], Index, Index]]:
    """Each entry of a kernel that is ever off the padding, with its steps and what it reads."""
    along_axes = [
        [(index, *tap) for index in range(window.kernel) if (tap := window.tap(index))]
        for window in windows
    ]
    for combination in product(*along_axes):
        entry, steps, read = zip(*combination, strict=True)
        yield entry, (_ALL, *steps), (_ALL, *read)


def accumulator_type(step: Step) -> str:
    written = step.attribute("acc_type")
    element = written.text if written else step.element
    is_usable = elements.is_decodable(element) and is_float(element) == step.gives_floats
    return element if is_usable else step.element


def _factors(
    step: Step, terms: int, *sides: tuple[Array, Array]
) -> tuple[Accumulator, Array, Array]:
    """An accumulator, and both sides in its type, without their zero points."""
    magnitudes = () if step.gives_floats else (magnitude(a, int(zp.item())) for a, zp in sides)
    sums = Accumulator(step, accumulator_type(step), terms * math.prod(magnitudes))
    first, second = (
        numpy.subtract(values, zp.item(), dtype=sums.dtype, casting="unsafe")
        if zp.item()
        else values.astype(sums.dtype, copy=False)
        for values, zp in sides
    )
    return sums, first, second


def _with_bias(step: Step, sums: Accumulator, bias: Array) -> Any:
    total = widened(stored(sums.total(), step.element))
    if not step.gives_floats and sums.reach + magnitude(bias) > range_of(step.element)[1]:
        return checked_sum(step, total, bias, "the accumulator plus the bias")
    return numpy.add(total, bias, out=total if total.flags.writeable else None)


def matmul(step: Step, a: Array, b: Array, a_zp: Array, b_zp: Array) -> Any:
    sums, a, b = _factors(step, a.shape[-1], (a, a_zp), (b, b_zp))
    sums.add_products(a, b.swapaxes(-1, -2) if step.name == "matmul_t" else b)
    return sums.total()


def convolution(
    step: Step, input: Array, weight: Array, bias: Array, input_zp: Array, weight_zp: Array
) -> Any:
    """What a group of taps reads becomes the rows of one matrix."""
    sums, input, weight = _factors(step, weight[0].size, (input, input_zp), (weight, weight_zp))
    positions, channels = step.shape[:-1], input.shape[-1]
    count, pending = math.prod(positions), taps(step.known_windows)
    while group := list(islice(pending, max(1, _MOST_UNROLLED // (count * channels)))):
        rows = input[group[0][2]]
        if len(group) > 1 or rows.shape[:-1] != positions:
            rows = numpy.zeros((*positions, len(group), channels), input.dtype)
            for place, (_, steps, read) in enumerate(group):
                rows[(*steps, place)] = input[read]
        is_whole = len(group) * channels == weight[0].size
        columns = weight if is_whole else numpy.stack([weight[(_ALL, *t[0])] for t in group], 1)
        sums.add_products(rows.reshape(count, -1), columns.reshape(len(weight), -1).T)
    return _with_bias(step, sums, bias)


def depthwise_conv2d(
    step: Step, input: Array, weight: Array, bias: Array, input_zp: Array, weight_zp: Array
) -> Any:
    (height, width, _, multiplier), windows = weight.shape, step.known_windows
    if all(each.before + each.after <= each.length for each in windows):
        input, windows = _padded(input, input_zp, windows)  # while its elements are still narrow
    sums, input, weight = _factors(step, height * width, (input, input_zp), (weight, weight_zp))
    if multiplier > 1:
        input = input.repeat(multiplier, -1)
    weight = weight.reshape(height, width, -1)
    if sums.is_ordered or any(each.before or each.after for each in windows):
        for entry, steps, read in taps(windows):
            sums.add(input[read] * weight[entry], steps)
    else:
        sums.add(_depthwise_sums(input, weight, windows))
    return _with_bias(step, sums, bias)


def _padded(image: Array, zero_point: Array, windows: list[Window]) -> tuple[Array, list[Window]]:
    sizes = [each.before + each.length + each.after for each in windows]
    padded = numpy.full((len(image), *sizes, image.shape[-1]), zero_point.item(), image.dtype)
    padded[(_ALL, *[slice(each.before, each.before + each.length) for each in windows])] = image
    pairs = zip(windows, sizes, strict=True)
    return padded, [window._replace(length=size, before=0, after=0) for window, size in pairs]


def _depthwise_sums(padded: Array, weight: Array, windows: list[Window]) -> Any:
    """All the sums at once. With a weight for each column, NumPy's inner loop spans a whole row."""
    rows, columns = windows
    spans = sliding_window_view(padded, (rows.extent, columns.extent), (1, 2))  # type: ignore[call-overload]
    read = spans[:, :: rows.stride, :: columns.stride, :, :: rows.dilation, :: columns.dilation]
    return numpy.einsum("nhwcyx,yxwc->nhwc", read, weight[:, :, None].repeat(columns.steps, 2))


def transpose_conv2d(
    step: Step, input: Array, weight: Array, bias: Array, input_zp: Array, weight_zp: Array
) -> Any:
    sums, input, weight = _factors(step, weight[0].size, (input, input_zp), (weight, weight_zp))
    for entry, steps, written in taps(step.known_windows):
        rows = input[steps].reshape(-1, input.shape[-1])
        sums.add_products(rows, numpy.ascontiguousarray(weight[(_ALL, *entry)]).T, written)
    return _with_bias(step, sums, bias)


def _reduction(propagating: numpy.ufunc, ignoring: numpy.ufunc | None = None) -> Kernel:
    def kernel(step: Step, input: Array) -> Any:
        function = ignoring if ignoring and step.ignores_nan else propagating
        return function.reduce(input, step.axis, keepdims=True)

    return kernel


def reduce_sum(step: Step, input: Array) -> Any:
    if step.gives_floats:
        return input.sum(step.axis, numpy.float64, keepdims=True)
    sums = Accumulator(step, step.element, input.shape[step.axis] * magnitude(input))
    sums.add_along(input, step.axis)
    return sums.total("the sum")


def search(step: Step, input: Array) -> Any:
    """NumPy too gives the first of equals, and the first NaN where NaNs propagate."""
    is_maximum = step.name == "argmax"
    if step.ignores_nan:
        extreme = (numpy.fmax if is_maximum else numpy.fmin).reduce(input, step.axis, keepdims=True)
        return (input == extreme).argmax(step.axis)
    return input.argmax(step.axis) if is_maximum else input.argmin(step.axis)


KERNELS: dict[str, Kernel] = {
    "conv2d": convolution,
    "conv3d": convolution,
    "depthwise_conv2d": depthwise_conv2d,
    "matmul": matmul,
    "matmul_t": matmul,
    "transpose_conv2d": transpose_conv2d,
    "argmax": search,
    "argmin": search,
    "reduce_all": _reduction(numpy.logical_and),
    "reduce_any": _reduction(numpy.logical_or),
    "reduce_max": _reduction(numpy.maximum, numpy.fmax),
    "reduce_min": _reduction(numpy.minimum, numpy.fmin),
    "reduce_product": _reduction(numpy.multiply),
    "reduce_sum": reduce_sum,
}
