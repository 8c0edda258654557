"""Computes a large result piece by piece, as a kernel's temporaries are many and wide."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy

from ..dialect import families
from ..dialect.kernels import Array, Step, compute
from ..dialect.kernels.products import Index
from ..dialect.shapes import Window
from ..ir.types import block_size

MOST_AT_ONCE = 1 << 22  # elements; a smaller tensor is computed whole
BAND = 1 << 18  # elements


class _Band(Step):
    """The step for one part of a result, with the parts of the operands that it needs."""

    def __init__(
        self, whole: Step, index: Index, operands: list[Array], windows: Sequence[Window] = ()
    ) -> None:
        vars(self).update(vars(whole))
        lengths = (each.stop - each.start for each in index)
        self.shape = (*lengths, *whole.shape[len(index) :])
        self.faults = []
        self.index = index
        self.operands = operands
        self.known_windows = list(windows)


def compute_in_bands(step: Step, operands: list[Array]) -> list[Array]:
    """As `compute`. A fault is about whole tensors, so after one the whole is computed at once."""
    largest = max([math.prod(step.shape), *(each.size for each in operands[:1])])
    if largest <= MOST_AT_ONCE or not (bands := list(_bands(step, operands, largest))):
        return compute(step, operands)
    result = numpy.empty(step.shape, step.dtype)
    for band in bands:
        (result[band.index],) = compute(band, band.operands)
        if band.faults:
            del result
            return compute(step, operands)
    return [result]


def _bands(step: Step, operands: list[Array], largest: int) -> Iterator[_Band]:
    """Nothing for the other operators, whose temporaries are few."""
    name, size = step.name, max(1, BAND * math.prod(step.shape) // largest)
    if name in (*families.MOVING, "rescale") or block_size(step.element):
        return
    if name in families.ELEMENTWISE:
        count = len(step.data)
        data = [numpy.broadcast_to(each, step.shape) for each in operands[:count]]
        for index in _indices(step.shape, size, len(step.shape)):
            yield _Band(step, index, [*(each[index] for each in data), *operands[count:]])
    elif name == "resize":
        image, scale, offset, border = operands
        for batch, rows in _indices(step.shape, size, 2):
            moved = offset + numpy.array([rows.start * scale[1], 0])
            yield _Band(step, (batch, rows), [image[batch], scale, moved, border])
    elif name in (*families.CONVOLUTIONS, *families.POOLS):
        yield from _bands_of_windows(step, operands, size)


def _bands_of_windows(step: Step, operands: list[Array], size: int) -> list[_Band]:
    (vertical, *others), (image, *rest) = step.known_windows, operands
    part_of = _written_by if step.name == "transpose_conv2d" else _read_by
    bands = []
    for batch, rows in _indices(step.shape, size, 2):
        window, needed = part_of(vertical, rows)
        if needed.stop <= needed.start:  # padding alone, which no kernel takes
            return []
        bands.append(_Band(step, (batch, rows), [image[batch, needed], *rest], [window, *others]))
    return bands


def _read_by(window: Window, steps: slice) -> tuple[Window, slice]:
    """The window that takes these steps alone, and what it reads."""
    top = steps.start * window.stride - window.before
    bottom = (steps.stop - 1) * window.stride - window.before + window.extent
    start, stop = max(top, 0), min(bottom, window.length)
    part = window._replace(length=stop - start, before=start - top, after=bottom - stop)
    return part, slice(start, stop)


def _written_by(window: Window, rows: slice) -> tuple[Window, slice]:
    """The window of a transposed convolution over these rows of its result, and its steps."""
    first = max(0, (rows.start + window.before - window.extent) // window.stride + 1)
    last = min(window.steps - 1, (rows.stop - 1 + window.before) // window.stride)
    top = first * window.stride - window.before
    bottom = last * window.stride - window.before + window.extent
    length = rows.stop - rows.start
    part = window._replace(length=length, before=rows.start - top, after=bottom - rows.stop)
    return part, slice(first, last + 1)


def _indices(shape: tuple[int, ...], size: int, axes: int) -> Iterator[Index]:
    """Parts of about `size` elements, which are cut along the first `axes` axes only."""
    cuts = []
    for axis, length in enumerate(shape[:axes]):
        count = max(1, size // math.prod(shape[axis + 1 :]))
        cuts.append([slice(at, min(at + count, length)) for at in range(0, length, count)])
    return product(*cuts)
