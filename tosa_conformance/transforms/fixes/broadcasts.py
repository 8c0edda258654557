"""Operands of unequal rank, which TOSA does not broadcast.

add(a: 2x3x4, b: 4)        ->  add(a, reshape(b) -> 1x1x4)
matmul(a: 2x3x4, b: 4x5)   ->  matmul(a, tile(reshape(b) -> 1x4x5))
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ...dialect.shapes import with_rank
from ...dialect.signatures import signature_of
from ...dialect.spec import families
from ...dialect.view import Op
from ...ir import Value
from ...validator.options import Safety
from ..rewriting import CannotRewriteError, sizes_of
from . import Fix, Site, replacing

if TYPE_CHECKING:
    from ..rewriting.builder import Builder


def _has_unequal_ranks(site: Site) -> bool:
    is_known = site.operator in (*families.BROADCASTING, "matmul")
    if not (is_known and signature_of(site.operation.form)):
        return False
    shapes = [each.type.shape for each in site.op.broadcast_operands]
    ranks = {len(shape) for shape in shapes if shape is not None}
    if None in shapes:
        return False
    return ranks != {3} and 0 not in ranks if site.operator == "matmul" else len(ranks) > 1


def _aligned(builder: Builder, op: Op) -> Value:
    if op.name == "matmul":
        return _as_batches(builder, op)
    operands = op.broadcast_operands
    rank = max(len(each.type.shape or ()) for each in operands)
    aligned = [
        each
        if len(each.type.shape or ()) == rank
        else builder.reshape(each, with_rank(sizes_of(each), rank))
        for each in operands
    ]
    rest = op.operation.operands[len(operands) :]
    return builder.emit_as(op.name, [*aligned, *rest], op.result.type, op.operation.form.attributes)


def _as_batches(builder: Builder, op: Op) -> Value:
    """A vector is a row on the left and a column on the right."""
    first, second = (sizes_of(each) for each in op.broadcast_operands)
    rank = max(len(first), len(second), 3)
    rows = with_rank(first, rank)
    columns = with_rank(second if len(second) > 1 else (*second, 1), rank)
    batch = tuple(map(max, rows[:-2], columns[:-2]))
    height = [rows[-2]] if len(first) > 1 else []
    width = [columns[-1]] if len(second) > 1 else []
    result = (*batch, *height, *width)
    fits = all(
        size in (1, whole)
        for each in (rows, columns)
        for size, whole in zip(each, batch, strict=False)
    )
    declared = sizes_of(op.result)
    if not fits or with_rank(declared, rank) != with_rank(result, rank):
        raise CannotRewriteError("its shapes are not those of NumPy's matmul")

    def in_batches(value: Value, sizes: tuple[int, ...]) -> Value:
        value = builder.reshape(value, sizes)
        for axis, whole in enumerate(batch):
            value = builder.tile(value, axis, whole) if sizes[axis] < whole else value
        return builder.reshape(value, (math.prod(batch), *sizes[-2:]))

    factors = [in_batches(op.input("A"), rows), in_batches(op.input("B"), columns)]
    return builder.reshape(builder.like(op, factors), declared)


ALIGN_RANKS = Fix(
    "align-ranks",
    Safety.ASSUMING,
    "give operands equal rank, with leading dimensions of 1",
    _has_unequal_ranks,
    replacing(_aligned),
    "operands of unequal rank broadcast as they do in NumPy",
)
