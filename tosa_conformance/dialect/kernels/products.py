"""Convolutions and matrix multiplications."""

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
from .accumulators import Accumulator
from .arrays import Array, magnitude, range_of, stored, widened
from .elementwise import checked_sum
from .step import Kernel, Step

Index = tuple[slice, ...]

_MOST_UNROLLED = 1 << 24  # elements of the input that are laid out as a matrix at one time
_ALL = slice(None)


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
    count, pending = math.prod(positions), taps(step.known_windows())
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
    height, width, _, multiplier = weight.shape
    sums, input, weight = _factors(step, height * width, (input, input_zp), (weight, weight_zp))
    if multiplier > 1:
        input = input.repeat(multiplier, -1)
    weight, windows = weight.reshape(height, width, -1), step.known_windows()
    if sums.is_ordered or any(each.before + each.after > each.length for each in windows):
        for entry, steps, read in taps(windows):
            sums.add(input[read] * weight[entry], steps)
    else:
        sums.add(_depthwise_sums(input, weight, windows))
    return _with_bias(step, sums, bias)


def _depthwise_sums(image: Array, weight: Array, windows: list[Window]) -> Any:
    """In one pass. With a weight for each column, NumPy's inner loop runs along a whole row."""
    rows, columns = windows
    sizes = [each.before + each.length + each.after for each in windows]
    padded = numpy.zeros((len(image), *sizes, image.shape[-1]), image.dtype)
    padded[(_ALL, *[slice(each.before, each.before + each.length) for each in windows])] = image
    spans = sliding_window_view(padded, (rows.extent, columns.extent), (1, 2))  # type: ignore[call-overload]
    read = spans[:, :: rows.stride, :: columns.stride, :, :: rows.dilation, :: columns.dilation]
    return numpy.einsum("nhwcyx,yxwc->nhwc", read, weight[:, :, None].repeat(columns.steps, 2))


def transpose_conv2d(
    step: Step, input: Array, weight: Array, bias: Array, input_zp: Array, weight_zp: Array
) -> Any:
    sums, input, weight = _factors(step, weight[0].size, (input, input_zp), (weight, weight_zp))
    for entry, steps, written in taps(step.known_windows()):
        rows = input[steps].reshape(-1, input.shape[-1])
        sums.add_products(rows, numpy.ascontiguousarray(weight[(_ALL, *entry)]).T, written)
    return _with_bias(step, sums, bias)


KERNELS: dict[str, Kernel] = {
    "conv2d": convolution,
    "conv3d": convolution,
    "depthwise_conv2d": depthwise_conv2d,
    "matmul": matmul,
    "matmul_t": matmul,
    "transpose_conv2d": transpose_conv2d,
}
