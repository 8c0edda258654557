"""Data layout operators, gather and scatter."""

from __future__ import annotations

from typing import Any

import numpy

from .step import Array, Kernel, Step


def _box(starts: Array, sizes: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


def pad(step: Step, input1: Array, padding: Array, pad_const: Array) -> Any:
    padded = numpy.full(step.shape, pad_const[0], input1.dtype)
    padded[_box(padding[::2], input1.shape)] = input1
    return padded


def gather(step: Step, values: Array, indices: Array, row_count: Array | None = None) -> Any:
    batches, rows, _ = values.shape
    count = 1 if row_count is None else row_count.item()
    _require_indices(step, indices, rows - count)
    wanted = _as_frontends_do(indices, rows)[..., None] + numpy.arange(count)
    return values[numpy.arange(batches)[:, None], wanted.reshape(batches, -1).clip(0, rows - 1)]


def scatter(step: Step, values_in: Array, indices: Array, input: Array) -> Any:
    batches, rows, _ = values_in.shape
    _require_indices(step, indices, rows - 1)
    order = indices.argsort(kind="stable")
    repeats = numpy.zeros(indices.shape, bool)
    is_repeat = numpy.diff(numpy.take_along_axis(indices, order, 1)) == 0
    numpy.put_along_axis(repeats, order[:, 1:], is_repeat, 1)
    text = "indices repeats {}, but each must be unique"
    step.forbid(repeats, "duplicate-index", indices, text, "indices")
    values = values_in.copy()
    values[numpy.arange(batches)[:, None], _as_frontends_do(indices, rows)] = input
    return values


def _require_indices(step: Step, indices: Array, highest: int) -> None:
    step.require_range("indices", indices, 0, highest, "index-range")


def _as_frontends_do(indices: Array, rows: int) -> Array:
    """A negative index counts from the end. One that is beyond both ends has no meaning."""
    wide = indices.astype(numpy.int64)
    return numpy.where(wide < 0, wide + rows, wide).clip(0, rows - 1)


KERNELS: dict[str, Kernel] = {
    "concat": lambda step, *input1: numpy.concatenate(input1, step.axis),
    "gather": gather,
    "identity": lambda _, input1: input1,
    "pad": pad,
    "reshape": lambda step, input1, _: input1.reshape(step.shape),
    "reverse": lambda step, input1: numpy.flip(input1, step.axis),
    "row_gather": gather,
    "scatter": scatter,
    "slice": lambda step, input1, start, _: input1[_box(start, step.shape)],
    "tile": lambda _, input1, multiples: numpy.tile(input1, multiples),
    "transpose": lambda step, input1: input1.transpose(step.attribute("perms")),
}
