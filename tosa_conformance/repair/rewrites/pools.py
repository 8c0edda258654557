"""Pools whose kernel or stride is too large, as smaller pools or as reductions.

A pool is separable, so each of its two axes is done by itself.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy

from ...graph import Operation, Value, elements, tensor_type
from ...graph.attributes import plain
from ...operators.kernels.conversion import reciprocal_scale
from ..builder import Builder, CannotMendError, sizes_of, with_size
from ..mender import Mender
from .windows import parameter

_MOST_PARTS = 256  # slices that one axis may be cut into


class _Window(NamedTuple):
    """Along one axis."""

    axis: int
    kernel: int
    stride: int
    before: int
    after: int
    steps: int  # how many results it gives

    def counts(self, length: int) -> Any:
        """How many real elements each result is of."""
        starts = numpy.arange(self.steps) * self.stride - self.before
        return numpy.minimum(starts + self.kernel, length) - numpy.maximum(starts, 0)


def split_pools(mender: Mender, operations: list[Operation]) -> None:
    for operation in operations:
        if operation.name.startswith("tosa.max_pool2d"):
            mender.replace(operation, partial(_maximum, True), partial(_maximum, False))
        else:
            mender.replace(operation, _average)


def _windows(builder: Builder, operation: Operation) -> list[_Window]:
    kernel, stride, pad = (
        parameter(builder, operation, name) for name in ("kernel", "stride", "pad")
    )
    lengths, steps = sizes_of(operation.operands[0])[1:], sizes_of(operation.results[0])[1:]
    windows = [
        _Window(at + 1, kernel[at], stride[at], pad[2 * at], pad[2 * at + 1], steps[at])
        for at in (0, 1)
    ]
    for window, length in zip(windows, lengths, strict=False):
        if (
            window.steps - 1
        ) * window.stride + window.kernel != window.before + length + window.after:
            raise CannotMendError("its stride does not divide the distance that its window travels")
    # A window that does not move may have any stride.
    return [each._replace(stride=1) if each.steps == 1 else each for each in windows]


def _fits(builder: Builder, name: str, window: _Window) -> bool:
    kernel, stride = builder.target.largest_pool(name)
    return window.kernel <= kernel and window.stride <= stride


def _pool(builder: Builder, name: str, image: Value, window: _Window, **attributes: Any) -> Value:
    at = window.axis - 1
    kernel, stride = (with_size((1, 1), at, each) for each in (window.kernel, window.stride))
    pad = (0, 0) * at + (window.before, window.after) + (0, 0) * (1 - at)
    element = image.type.element
    zero_points = [builder.constant([0], element)] * 2 if name == "avg_pool2d" else []
    result = tensor_type(with_size(sizes_of(image), window.axis, window.steps), element)
    return builder.emit(
        name, [image, *zero_points], result, kernel=kernel, stride=stride, pad=pad, **attributes
    )


def _in_rows(builder: Builder, image: Value, window: _Window, fill: Value) -> Value:
    """Windows that do not overlap, as [before, steps, kernel, after]."""
    axis, sizes = window.axis, sizes_of(image)
    pitch = max(window.stride, window.kernel)
    padded = builder.pad(image, axis, 0, window.steps * pitch - sizes[axis], fill)
    outer, inner = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
    return builder.slice(
        builder.reshape(padded, (outer, window.steps, pitch, inner)), 2, 0, window.kernel
    )


def _reduced(
    builder: Builder, name: str, image: Value, window: _Window, fill: Value, **attributes: Any
) -> Value:
    """The padding is made real, with a value that does not count."""
    axis, result = window.axis, with_size(sizes_of(image), window.axis, window.steps)
    image = builder.pad(image, axis, window.before, window.after, fill)
    if window.steps > 1 and window.stride >= window.kernel:
        rows = _in_rows(builder, image, window, fill)
        return builder.reshape(builder.reduce(name, rows, 2, **attributes), result)
    if window.steps > _MOST_PARTS:
        return _doubled(builder, name, image, window, fill, **attributes)
    starts = range(0, window.steps * window.stride, window.stride)
    parts = (builder.slice(image, axis, start, window.kernel) for start in starts)
    return builder.concat([builder.reduce(name, part, axis, **attributes) for part in parts], axis)


def _doubled(
    builder: Builder, name: str, image: Value, window: _Window, fill: Value, **attributes: Any
) -> Value:
    """Many overlapping windows: two neighbouring windows of one size make one of twice the size."""
    axis, element = window.axis, image.type.element
    join = partial(builder.elementwise, "add" if name == "reduce_sum" else "maximum", **attributes)
    positions = sizes_of(image)[axis] - window.kernel + 1
    spans = builder.cast(image, "i32") if elements.integer_bits(element) else image
    total, covered = None, 0
    for size in (1 << bit for bit in range(window.kernel.bit_length())):
        if size > 1:
            length = sizes_of(spans)[axis] - size // 2
            spans = join(*(builder.slice(spans, axis, start, length) for start in (0, size // 2)))
        if window.kernel & size:
            part = builder.slice(spans, axis, covered, positions)
            total, covered = join(total, part) if total else part, covered + size
    assert total is not None
    rows = _in_rows(builder, builder.cast(total, element), window._replace(kernel=1), fill)
    return builder.reshape(rows, with_size(sizes_of(image), axis, window.steps))


def _maximum(by_reduction: bool, builder: Builder, operation: Operation) -> Value:
    image, element = operation.operands[0], operation.operands[0].type.element
    nan_mode = plain(operation.form.attributes.get("nan_mode")) or "PROPAGATE"
    if elements.integer_bits(element):
        nothing: float = elements.integer_range(element)[0]
    else:
        nothing = math.nan if nan_mode == "IGNORE" else -math.inf
    fill = builder.constant([nothing], element)
    for window in _windows(builder, operation):
        if _fits(builder, "max_pool2d", window):
            is_needed = (window.kernel, window.stride) != (1, 1)
            image = (
                _pool(builder, "max_pool2d", image, window, nan_mode=nan_mode)
                if is_needed
                else image
            )
        elif by_reduction:
            image = _reduced(builder, "reduce_max", image, window, fill, nan_mode=nan_mode)
        else:
            image = _in_stages(builder, image, window, fill, nan_mode)
    return image


def _in_stages(
    builder: Builder, image: Value, window: _Window, fill: Value, nan_mode: object
) -> Value:
    """Pools of stride 1 add up their kernels, and then every so many results are taken."""
    axis, result = window.axis, with_size(sizes_of(image), window.axis, window.steps)
    image = builder.pad(image, axis, window.before, window.after, fill)
    largest, _ = builder.target.largest_pool("max_pool2d")
    if largest < 2 or window.kernel > largest * _MOST_PARTS:
        raise CannotMendError("it would take too many smaller pools")
    remaining = window.kernel - 1
    while remaining:
        growth = min(remaining, largest - 1)
        stage = _Window(axis, growth + 1, 1, 0, 0, sizes_of(image)[axis] - growth)
        image, remaining = (
            _pool(builder, "max_pool2d", image, stage, nan_mode=nan_mode),
            remaining - growth,
        )
    return builder.reshape(_in_rows(builder, image, window._replace(kernel=1), fill), result)


def _average(builder: Builder, operation: Operation) -> Value:
    """Sums along both axes, then one division, as the specification has it."""
    image, input_zp, output_zp = operation.operands[:3]
    element, windows = image.type.element, _windows(builder, operation)
    is_integer = elements.integer_bits(element) is not None
    rows, columns = (each.counts(sizes_of(image)[each.axis]) for each in windows)
    counts = numpy.outer(rows, columns)

    total = _centred(builder, image, input_zp) if is_integer else builder.cast(image, "f32")
    zero = builder.constant([0], total.type.element)
    for window in windows:
        if (window.kernel, window.stride) != (1, 1):
            total = _reduced(builder, "reduce_sum", total, window, zero)
    if is_integer:
        return _divided(builder, total, counts, output_zp)
    factors = 1 / (counts[:1, :1] if counts.min() == counts.max() else counts)
    scaled = builder.elementwise("mul", total, builder.constant(factors[None, :, :, None], "f32"))
    return builder.cast(scaled, element)


def _rescale(
    builder: Builder, value: Value, scales: list[tuple[int, int]], input_zp: Value, output_zp: Value
) -> Value:
    multipliers, shifts = zip(*scales, strict=True)
    return builder.emit(
        "rescale",
        [
            value,
            builder.constant(multipliers, "i32"),
            builder.constant(shifts, "i8"),
            input_zp,
            output_zp,
        ],
        tensor_type(value.type.shape, output_zp.type.element),
        scale32=True,
        rounding_mode="SINGLE_ROUND",
        per_channel=len(scales) > 1,
        input_unsigned=False,
        output_unsigned=False,
    )


def _centred(builder: Builder, image: Value, zero_point: Value) -> Value:
    """In i32, without the zero point."""
    return _rescale(builder, image, [(1 << 30, 30)], zero_point, builder.constant([0], "i32"))


def _divided(builder: Builder, total: Value, counts: Any, zero_point: Value) -> Value:
    zero = builder.constant([0], "i32")
    if counts.min() == counts.max():
        return _rescale(builder, total, [reciprocal_scale(counts.max())], zero, zero_point)
    # Each position has a scale of its own, so the positions become the channels.
    batches, height, width, channels = sizes = sizes_of(total)
    swapped = builder.transpose(
        builder.reshape(total, (batches, height * width, channels)), (0, 2, 1)
    )
    divided = _rescale(
        builder, swapped, list(map(reciprocal_scale, counts.ravel())), zero, zero_point
    )
    return builder.reshape(builder.transpose(divided, (0, 2, 1)), sizes)
