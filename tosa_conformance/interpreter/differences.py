"""How far two arrays lie apart, and the words for it."""

from __future__ import annotations

from typing import Any

import numpy

from ..dialect import spec
from ..dialect.kernels.step import Array, holds_floats, shown
from ..ir.messages import show

Index = tuple[int, ...]


def gaps(found: Array, expected: Array) -> Array:
    """Each element's distance, in f64. A NaN equals a NaN, and is infinitely far from the rest."""
    with numpy.errstate(all="ignore"):
        ours, theirs = found.astype(float), expected.astype(float)
        gap = numpy.asarray(abs(ours - theirs))
    if holds_floats(found) or holds_floats(expected):
        gap[numpy.isnan(gap)] = numpy.inf
        gap[(ours == theirs) | (numpy.isnan(ours) & numpy.isnan(theirs))] = 0
    else:  # f64 does not tell large integers apart
        gap[(gap == 0) & (found != expected)] = 1
    return gap


def worst(gap: Array, wrong: Array) -> Index:
    return tuple(map(int, numpy.unravel_index(numpy.where(wrong, gap, -1).argmax(), gap.shape)))


def describe(found: Array, expected: Array, wrong: Array, at: Index) -> str:
    place = f" at {show(at)}" if at else ""
    return (
        f"is {shown(found[at])}{place}, but {shown(expected[at])} is expected;"
        f" {int(wrong.sum()):,} of {found.size:,} elements differ"
    )


def describe_shapes(found: Array, expected: Array) -> str:
    return f"has the shape {show(found.shape)}, but {show(expected.shape)} is expected"


def is_lowered_rank(first: int, second: int) -> bool:
    """Whether one of two ranks is above level 8k's, so that a repair has merged its dimensions."""
    return first != second and max(first, second) > spec.level_limits("8k")["MAX_RANK"]


def aligned(found: Array, expected: Array, *, any_rank: bool = False) -> Array:
    """A result as another graph has it, where a repair has lowered its rank or dropped its sign."""
    return reshaped_as(with_sign_of(found, expected.dtype), expected, any_rank=any_rank)


def reshaped_as(array: Array, model: Array, *, any_rank: bool = False) -> Array:
    may_reshape = any_rank or is_lowered_rank(array.ndim, model.ndim)
    is_reshaped = array.ndim != model.ndim and array.size == model.size
    return array.reshape(model.shape) if may_reshape and is_reshaped else array


def with_sign_of(array: Array, model: Any) -> Array:
    """The same bits, where two integer types differ only in being signed or not."""
    kinds = {array.dtype.kind, model.kind}
    return array.view(model) if kinds == {"i", "u"} and array.itemsize == model.itemsize else array


def finite_magnitudes(array: Array) -> Array:
    """The absolute values in f64, with 0 for each NaN and infinity."""
    with numpy.errstate(invalid="ignore"):
        magnitudes = numpy.asarray(abs(array.astype(float)))
    magnitudes[~numpy.isfinite(magnitudes)] = 0
    return magnitudes
