"""Real sizes in place of dynamic dimensions and of -1.

reshape(x: 2x3, [-1]) -> ?   ->  reshape(x: 2x3, [6]) -> 6

Operands of unequal rank, which TOSA does not broadcast.

add(a: 2x3x4, b: 4)        ->  add(a, reshape(b) -> 1x1x4)
matmul(a: 2x3x4, b: 4)     ->  reshape(matmul(a, tile(reshape(b) -> 1x4x1)))
"""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ...dialect import families
from ...dialect.shapes import with_rank
from ...dialect.view import Op, signature_of
from ...ir import Graph, Operation, Shape, Value
from ...ir.graph import ends_of, only_entry
from ...ir.messages import UsageError, counted, show
from ...ir.types import shapes_agree
from ...validator.options import Safety
from .. import ON_SHAPES, CannotRewriteError, Fix, Site, replacing, sizes_of

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass

InputShapes = Sequence[Sequence[int] | None]


def shapes_by_argument(graph: Graph, input_shapes: InputShapes | None) -> dict[Value, Shape]:
    """The shapes that tell something new. Raises UsageError for one that cannot be."""
    if input_shapes is None:
        return {}
    if (entry := only_entry(graph)) is None:
        raise UsageError("input shapes are for one entry function: @main, or the only public one")
    arguments, _ = ends_of(entry)
    if isinstance(input_shapes, str | Mapping) or len(input_shapes) != len(arguments):
        raise UsageError(
            f"@{entry.form.symbol} has {counted(len(arguments), 'input')}; give a list with one"
            " shape for each, in order"
        )
    shapes: dict[Value, Shape] = {}
    for index, (argument, given) in enumerate(zip(arguments, input_shapes, strict=True)):
        if given is None:
            continue
        try:
            sizes = tuple(map(operator.index, given))
        except TypeError:
            raise UsageError(
                f"the shape of input {index} is {given!r}, not a list of integers"
            ) from None
        is_possible = argument.type.kind == "tensor" and shapes_agree(sizes, argument.type.shape)
        if not is_possible or not all(0 < size < 1 << 31 for size in sizes):
            raise UsageError(
                f"input {index} is {argument.type}, which cannot have the shape {show(sizes)}"
            )
        if sizes != argument.type.shape:
            shapes[argument] = sizes
    return shapes


def giving(shapes: Mapping[Value, Shape]) -> Fix:
    """INPUT_SHAPES, with the shapes that the user has named."""
    return INPUT_SHAPES._replace(rewrite=partial(_give_shapes, shapes))


def _give_shapes(shapes: Mapping[Value, Shape], fix_pass: FixPass, _: Sequence[Operation]) -> None:
    from .shape_inference import infer_shapes

    infer_shapes(fix_pass, shapes)


def _infer(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    _give_shapes({}, fix_pass, worklist)
    entry = only_entry(fix_pass.graph)
    has_shapes = entry and all(each.type.size is not None for each in ends_of(entry)[0])
    reason = (
        "its sizes do not follow from the inputs' shapes, or another dialect's types hold them"
        if has_shapes
        else "its sizes depend on the inputs, so give input shapes"
    )
    for operation in worklist:
        fix_pass.leave(operation, reason)


INPUT_SHAPES = Fix(
    id="input-shapes",
    safety=Safety.ASSUMING,
    description="give the inputs the shapes that you name, and infer the rest",
    rules=ON_SHAPES,
    matches=lambda _: False,  # it is asked for, with the shapes
    rewrite=_infer,
    assumption="the inputs always have these shapes",
)
INFER_SHAPES = Fix(
    id="infer-shapes",
    safety=Safety.EQUIVALENT,
    description="write real sizes in place of -1 and of dynamic dimensions",
    rules=("inferred-dimension", *ON_SHAPES),
    matches=lambda _: True,
    rewrite=_infer,
)


def _has_unequal_ranks(site: Site) -> bool:
    is_known = site.operator in (*families.BROADCASTING, "matmul")
    if not (is_known and signature_of(site.operation.form)):
        return False
    shapes = [each.type.shape for each in site.op.broadcast_operands]
    ranks = {len(shape) for shape in shapes if shape is not None}
    if None in shapes:
        return False
    if site.operator != "matmul":
        return len(ranks) > 1
    # What the 1.1 draft defines needs no assumption, and is left to the downgrade.
    return ranks != {3} and 0 not in ranks and not site.analysis.is_sound(site.operation)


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
    id="align-ranks",
    safety=Safety.ASSUMING,
    description="give operands equal rank, with leading dimensions of 1",
    rules=("broadcast", "rank"),
    matches=_has_unequal_ranks,
    rewrite=replacing(_aligned),
    assumption="operands of unequal rank broadcast as they do in NumPy",
    takes_invalid=True,
)
