"""Folds of reductions, matrix multiplications, convolutions and pools.

An integer accumulator must fit after each step, in the specification's order, not only at the end.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.stride_tricks import sliding_window_view

from .operands import Fold, Operands, UndecidedError, exact, require_fit, saturated

if TYPE_CHECKING:
    from ...graph.elements import Array

_PRODUCTS_PER_ELEMENT = 16  # a product that is never stored counts for less of the budget


def _reduce_sum(operands: Operands) -> Any:
    axis, values = operands.attribute("axis"), operands.compact(0)
    if values.size == 1:
        sums = values.astype(object if operands.is_integer else float) * operands.shape_of(0)[axis]
    else:
        sums = numpy.cumsum(exact(values, operands.element), axis)
    require_fit(sums, operands.element, "the sum")
    return sums.take([-1], axis)


def _reduction(propagating: Any, ignoring: Any = None) -> Fold:
    def fold(operands: Operands) -> Any:
        function = ignoring if ignoring and operands.ignores_nan else propagating
        values = operands.whole(0) if function is numpy.multiply else operands.compact(0)
        return function.reduce(values, operands.attribute("axis"), keepdims=True)

    return fold


def _search(operands: Operands) -> Any:
    """NumPy too gives the first of equals, and the first NaN where NaNs propagate."""
    values, axis = operands.compact(0), operands.attribute("axis")
    if operands.ignores_nan:
        extreme = numpy.fmax if operands.name == "argmax" else numpy.fmin
        return (values == extreme.reduce(values, axis, keepdims=True)).argmax(axis)
    return getattr(values, operands.name)(axis)


def _products_summed(operands: Operands, rows: Array, columns: Array) -> Array:
    """`rows @ columns`."""
    steps, element = rows.shape[-1], operands.element
    batch = numpy.broadcast_shapes(rows.shape[:-2], columns.shape[:-2])
    count = math.prod([*batch, rows.shape[-2], columns.shape[-1]])
    operands.budget.spend([count, 1 + steps // _PRODUCTS_PER_ELEMENT])
    if operands.is_integer and operands.constants[0].type.element not in ("i8", "i16"):
        raise UndecidedError  # no row has these, and int64 might not hold their sums
    if operands.is_integer and (abs(rows) @ abs(columns)).max() >= 1 << 31:
        total: Any = 0
        stride = max(1, operands.budget.limit // count)
        for start in range(0, steps, stride):
            part = slice(start, start + stride)
            sums = total + (rows[..., part, None] * columns[..., None, part, :]).cumsum(-2)
            require_fit(sums, element, "the accumulator")
            total = sums[..., -1:, :]
    product: Array = rows @ columns
    return product


def _matmul(operands: Operands) -> Any:
    rows, columns = (operands.whole(side) - operands.scalar(side + 2) for side in (0, 1))
    is_transposed = operands.name == "matmul_t"
    return _products_summed(operands, rows, columns.swapaxes(-1, -2) if is_transposed else columns)


def _windows(
    operands: Operands,
    image: Array,
    kernel: Sequence[int],
    pad: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    fill: Any = 0,
) -> Array:
    """From [N, spatial..., C] to [N, output positions..., C, kernel positions...]."""
    if min(*kernel, *stride, *dilation) < 1 or min(pad) < 0:
        raise UndecidedError
    pairs = [(0, 0), *zip(pad[::2], pad[1::2], strict=True), (0, 0)]
    operands.budget.spend([size + sum(pair) for size, pair in zip(image.shape, pairs, strict=True)])
    extents = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
    padded = numpy.pad(image, pairs, constant_values=fill)
    windows = sliding_window_view(padded, extents, tuple(range(1, image.ndim - 1)))  # type: ignore[call-overload]
    every = [slice(None, None, step) for step in (1, *stride, 1, *dilation)]
    chosen: Array = windows[tuple(every)]
    operands.budget.spend(chosen.shape)
    return chosen


def _convolution(operands: Operands) -> Any:
    image, weight = (operands.whole(side) - operands.scalar(side + 3) for side in (0, 1))
    if operands.name == "transpose_conv2d":
        windows = _transposed_windows(operands, image, weight.shape[1:3])
    else:
        kernel = weight.shape[:2] if operands.name == "depthwise_conv2d" else weight.shape[1:-1]
        lists = map(operands.attribute, ("pad", "stride", "dilation"))
        windows = _windows(operands, image, kernel, *lists)

    positions = windows.shape[: image.ndim - 1]
    if operands.name == "depthwise_conv2d":  # each channel is a batch of its own
        channels, taps = image.shape[-1], math.prod(weight.shape[:2])
        rows = windows.reshape(-1, channels, taps).swapaxes(0, 1)
        columns = weight.reshape(taps, channels, -1).swapaxes(0, 1)
        sums = _products_summed(operands, rows, columns).swapaxes(0, 1)
    else:
        rows = numpy.moveaxis(windows, image.ndim - 1, -1).reshape(math.prod(positions), -1)
        sums = _products_summed(operands, rows, weight.reshape(len(weight), -1).T)
    biased = sums.reshape(*positions, -1) + operands.whole(2)
    require_fit(biased, operands.element, "the accumulator plus the bias")
    return biased


def _transposed_windows(operands: Operands, image: Array, kernel: Sequence[int]) -> Array:
    """The input spread out by the stride, and read backwards under the kernel."""
    (stride_y, stride_x), out_pad = operands.attribute("stride"), operands.attribute("out_pad")
    batches, height, width, channels = image.shape
    shape = (batches, (height - 1) * stride_y + 1, (width - 1) * stride_x + 1, channels)
    operands.budget.spend(shape)
    spread = numpy.zeros(shape, image.dtype)
    spread[:, ::stride_y, ::stride_x] = image
    pad = [kernel[side // 2] - 1 + amount for side, amount in enumerate(out_pad)]
    return _windows(operands, spread, kernel, pad, (1, 1), (1, 1))[..., ::-1, ::-1]


def _pooled(operands: Operands, image: Array, fill: Any) -> Array:
    """Each window as one last dimension."""
    first = len(operands.constants) - 3  # of the adaptive pools' three shape operands
    kernel, stride, pad = (
        operands.parameter(name, first + index)
        for index, name in enumerate(("kernel", "stride", "pad"))
    )
    windows = _windows(operands, image, kernel, pad, stride, (1, 1), fill)
    return windows.reshape(*windows.shape[:4], -1)


def _max_pool(operands: Operands) -> Any:
    image = operands.whole(0)
    if operands.ignores_nan and not operands.is_integer:
        return numpy.fmax.reduce(_pooled(operands, image, numpy.nan), -1)
    return _pooled(operands, image, image.min() if operands.is_integer else -numpy.inf).max(-1)


def _average_pool(operands: Operands) -> Any:
    image = operands.whole(0) - operands.scalar(1)
    counts = _pooled(operands, numpy.ones(image.shape, numpy.int64), 0).sum(-1)
    sums = _pooled(operands, image, 0).cumsum(-1)
    if not operands.is_integer:
        return sums[..., -1] / counts
    require_fit(sums, "i32", "the accumulator")
    multiplier, shift = numpy.vectorize(reciprocal_scale)(numpy.maximum(counts, 1))
    averages = (sums[..., -1] * multiplier + (1 << (shift - 1))) >> shift
    return saturated(averages + operands.scalar(2), operands.element)


def reciprocal_scale(count: int) -> tuple[int, int]:
    """The multiplier and the shift by which an integer pool divides."""
    bits = (int(count) - 1).bit_length()
    return (((1 << 30) + 1) << bits) // int(count), 30 + bits


FOLDS: dict[str, Fold] = {
    **dict.fromkeys(["argmax", "argmin"], _search),
    **dict.fromkeys(["avg_pool2d", "avg_pool2d_adaptive"], _average_pool),
    **dict.fromkeys(["conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d"], _convolution),
    **dict.fromkeys(["matmul", "matmul_t"], _matmul),
    **dict.fromkeys(["max_pool2d", "max_pool2d_adaptive"], _max_pool),
    "reduce_all": _reduction(numpy.logical_and),
    "reduce_any": _reduction(numpy.logical_or),
    "reduce_max": _reduction(numpy.maximum, numpy.fmax),
    "reduce_min": _reduction(numpy.minimum, numpy.fmin),
    "reduce_product": _reduction(numpy.multiply),
    "reduce_sum": _reduce_sum,
}
