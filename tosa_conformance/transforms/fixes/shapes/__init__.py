"""Real sizes in place of dynamic dimensions and of -1.

reshape(x: 2x3, [-1]) -> ?   ->  reshape(x: 2x3, [6]) -> 6
"""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ....ir import Graph, Operation, Shape, Value
from ....ir.errors import UsageError
from ....ir.functions import ends_of, only_entry
from ....ir.types import shapes_agree
from ....ir.wording import counted, show
from ....validator.options import Safety
from .. import Fix

if TYPE_CHECKING:
    from ...rewriting.fix_pass import FixPass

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
    from .inference import infer_shapes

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
    "input-shapes",
    Safety.ASSUMING,
    "give the inputs the shapes that you name, and infer the rest",
    lambda _: False,  # it is asked for, with the shapes
    _infer,
    "the inputs always have these shapes",
)
INFER_SHAPES = Fix(
    "infer-shapes",
    Safety.EQUIVALENT,
    "write real sizes in place of -1 and of dynamic dimensions",
    lambda _: True,
    _infer,
)
