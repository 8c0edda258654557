"""Regions that capture values from around them.

cond_if(c) { add(x, one) }  ->  cond_if(c, x) { ^(y): add(y, const(1)) }
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from ...dialect.analysis import Analysis
from ...ir import Block, Operation, Value, blocks, children
from ...ir.uses import captured_values
from ...validator.options import Safety
from . import Fix

if TYPE_CHECKING:
    from ..rewriting.fix_pass import FixPass
    from ..rewriting.rewriter import Rewriter


Renaming = dict[Value, Value]  # from a value of the input to what stands for it inside a block


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    """Outer operations come first, and what they pass in is then passed further."""
    known: dict[Operation, list[Value]] = {}
    captures = {each: captured_values(each, known) for each in worklist}
    for operation, captured in list(captures.items()):
        if not all(_can_enter(fix_pass.analysis, each) for each in captured):
            fix_pass.leave(
                operation, "it captures something that is neither a tensor nor a constant"
            )
            del captures[operation]
    around: dict[Operation, Renaming] = {}
    for operation, captured in captures.items():
        passed = [each for each in captured if not fix_pass.analysis.is_compile_time(each)]
        outer = around.get(operation, {})
        for block in blocks(operation):
            inner = _enter(fix_pass, operation, block, captured)
            around |= dict.fromkeys(_rename(fix_pass.rewriter, block, inner, captures), inner)
        given = [outer.get(each, each) for each in passed]
        fix_pass.rewriter.set_operands(operation, [*operation.operands, *given])
        if operation.name == "tosa.while_loop":
            for value in passed:
                fix_pass.rewriter.add_result(operation, value.type)
        fix_pass.note(operation)


def _can_enter(analysis: Analysis, value: Value) -> bool:
    """A constant must stay one, and a shape cannot be passed."""
    if analysis.is_compile_time(value):
        return analysis.constant(value) is not None
    return value.type.kind == "tensor"


def _enter(fix_pass: FixPass, owner: Operation, block: Block, captured: list[Value]) -> Renaming:
    """A copy that the block does not use is removed again."""
    inner, arguments = {}, []
    for value in captured:
        if fix_pass.analysis.is_compile_time(value):
            inner[value] = fix_pass.fold_before(block.operations[0], value)
        else:
            inner[value] = fix_pass.rewriter.add_argument(owner, block, value.type)
            arguments.append(inner[value])
    if owner.name == "tosa.while_loop" and block is owner.regions[1][0]:  # they go round unchanged
        end = block.operations[-1]
        fix_pass.rewriter.set_operands(end, [*end.operands, *arguments])
    return inner


def _rename(
    rewriter: Rewriter, block: Block, renaming: Renaming, to_isolate: Collection[Operation]
) -> Iterator[Operation]:
    """Gives the operations inside whose regions are still to be isolated, and skips those."""
    pending = list(block.operations)
    for operation in pending:
        if not renaming.keys().isdisjoint(operation.operands):
            rewriter.set_operands(
                operation, [renaming.get(each, each) for each in operation.operands]
            )
        if operation in to_isolate:
            yield operation
        else:
            pending += children(operation)


ISOLATE_REGION = Fix(
    "isolate-region",
    Safety.EQUIVALENT,
    "pass captured values into a region, and copy its constants there",
    lambda _: True,
    _rewrite,
)
