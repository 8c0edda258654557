"""Folds of the data layout operators, and of gather and scatter."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy

from .operands import Fold, Operands, UndecidedError

if TYPE_CHECKING:
    from ...graph.elements import Array


def _keeping_splats(fold: Fold) -> Fold:
    """What only moves the elements of a splat gives that splat, however large it is."""
    return lambda operands: (
        operands.compact(0) if operands.constants[0].is_splat else fold(operands)
    )


def _require_shape(operands: Operands, shape: list[int]) -> None:
    """Call this before an array grows by what its operands say."""
    if tuple(shape) != operands.shape:
        raise UndecidedError
    operands.budget.spend(shape)


def _concat(operands: Operands) -> Any:
    operands.budget.spend([sum(each.type.size or 0 for each in operands.constants)])
    arrays = [operands.whole(position) for position in range(len(operands.constants))]
    return numpy.concatenate(arrays, operands.attribute("axis"))


def _pad(operands: Operands) -> Any:
    values, amounts = operands.whole(0), operands.sizes(1)
    pairs = list(zip(amounts[::2], amounts[1::2], strict=True))
    _require_shape(
        operands, [size + sum(pair) for size, pair in zip(values.shape, pairs, strict=True)]
    )
    return numpy.pad(values, pairs, constant_values=operands.scalar(2))


def _slice(operands: Operands) -> Any:
    starts = operands.sizes(1)
    if min(starts) < 0:
        raise UndecidedError
    spans = zip(starts, operands.shape, strict=True)
    return operands.whole(0)[tuple(slice(start, start + size) for start, size in spans)]


def _tile(operands: Operands) -> Any:
    values, multiples = operands.whole(0), operands.sizes(1)
    _require_shape(operands, list(map(math.prod, zip(values.shape, multiples, strict=True))))
    return numpy.tile(values, multiples)


def _rows(indices: Array, row_count: int) -> tuple[Array, Array]:
    """An index into [N,K,C] for the rows that `indices` names in each batch."""
    if indices.min() < 0 or indices.max() >= row_count:
        raise UndecidedError
    return numpy.arange(len(indices))[:, None], indices


def _gather(operands: Operands) -> Any:
    values, indices = operands.whole(0), operands.whole(1)
    count = operands.scalar(2) if operands.name == "row_gather" else 1
    batches, width = indices.shape
    _require_shape(operands, [batches, width * count, values.shape[2]])
    indices = (indices[..., None] + numpy.arange(count)).reshape(batches, -1)
    return values[_rows(indices, values.shape[1])]


def _scatter(operands: Operands) -> Any:
    values, indices = operands.whole(0).copy(), operands.whole(1)
    if not numpy.diff(numpy.sort(indices)).all():
        raise UndecidedError
    values[_rows(indices, values.shape[1])] = operands.whole(2)
    return values


FOLDS: dict[str, Fold] = {
    "concat": _concat,
    "gather": _gather,
    "pad": _pad,
    "reshape": _keeping_splats(lambda it: it.whole(0).reshape(it.shape)),
    "reverse": _keeping_splats(lambda it: numpy.flip(it.whole(0), it.attribute("axis"))),
    "row_gather": _gather,
    "scatter": _scatter,
    "slice": _keeping_splats(_slice),
    "tile": _keeping_splats(_tile),
    "transpose": _keeping_splats(lambda it: it.whole(0).transpose(it.attribute("perms"))),
}
