"""The arithmetic of shapes, as pure functions. A size that is unknown is None."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from ..ir import Dimension, Shape
from ..ir.types import element_count

Size = TypeVar("Size", bound=Dimension)

INFERRED = -1  # what MLIR's dialect writes in a shape for "work this out"


class Window(NamedTuple):
    """A kernel that moves along one padded axis."""

    length: int
    kernel: int
    stride: int
    before: int = 0
    after: int = 0
    dilation: int = 1

    @classmethod
    def of_resize(
        cls, length: int, numerator: int, denominator: int, offset: int, border: int
    ) -> Window:
        """A resize samples a grid with `numerator` points for each step of its input."""
        return cls((length - 1) * numerator + 1, 1, denominator, -offset, border)

    @classmethod
    def of_transposed(cls, steps: int, kernel: int, stride: int, before: int, after: int) -> Window:
        """A transposed convolution's window moves over its result, one step for each input."""
        return cls((steps - 1) * stride + before + after + kernel, kernel, stride, -before, -after)

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def travel(self) -> int:
        return self.before + self.length + self.after - self.extent

    @property
    def steps(self) -> int:
        """How many places it takes, rounded down as frontends do."""
        return self.travel // self.stride + 1

    @property
    def remainder(self) -> int:
        return self.travel % self.stride

    def tap(self, index: int) -> tuple[slice, slice] | None:
        """The steps at which one entry of the kernel is off the padding, and what it reads."""
        offset = index * self.dilation - self.before
        first = max(0, -(offset // self.stride))
        last = min(self.steps - 1, (self.length - 1 - offset) // self.stride)
        if last < first:
            return None
        start, end = first * self.stride + offset, last * self.stride + offset
        return slice(first, last + 1), slice(start, end + 1, self.stride)


def with_size(shape: Sequence[Size], axis: int, size: Size) -> tuple[Size, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def around(shape: Sequence[int], axis: int) -> tuple[int, int, int]:
    """As a shape of rank 3, with one axis in the middle."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def without_axis(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def total(*sizes: Dimension) -> Dimension:
    return None if None in sizes else sum(size or 0 for size in sizes)


def product(first: Dimension, second: Dimension) -> Dimension:
    return None if first is None or second is None else first * second


def broadcast(shapes: Iterable[Shape]) -> Shape:
    """Of shapes of one rank, which are known to fit."""
    return tuple(map(_stretched, *shapes))


def _stretched(*sizes: Dimension) -> Dimension:
    for size in sizes:
        if size is not None and size != 1:
            return size
    return None if None in sizes else 1


def with_rank(shape: Sequence[Size], rank: int) -> tuple[Size | int, ...]:
    """With leading dimensions of 1."""
    return (*[1] * (rank - len(shape)), *shape)


def padded(shape: Shape, padding: Shape) -> Shape:
    return tuple(map(total, padding[0::2], shape, padding[1::2]))


def without_inferred(sizes: Shape) -> Shape:
    return tuple(None if size == INFERRED else size for size in sizes)


def with_rest(new: Shape, old: Shape | None) -> Shape:
    """A reshape's one unknown size is what the others leave."""
    count = None if old is None else element_count(old)
    if count is None or new.count(None) != 1:
        return new
    rest = count // math.prod(size or 1 for size in new)
    return tuple(size or rest or None for size in new)
