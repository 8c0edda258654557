"""Regions that capture values from around them.

cond_if(c) { add(x, one) }  ->  cond_if(c, x) { ^(y): add(y, const(1)) }
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import methodcaller
from typing import TYPE_CHECKING

from ..graph import Block, Operation, Value, blocks, walk
from ..graph.uses import captured_values
from ..options import Safety
from . import Fix

if TYPE_CHECKING:
    from ..rewriting.fix_pass import FixPass


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    """Outer operations come first, and what they pass in is then passed further."""
    for operation in worklist:
        captured = captured_values(operation, {})
        # A constant must stay one, and a shape cannot be passed.
        copied = {each for each in captured if fix_pass.analysis.is_compile_time(each)}
        passed = [each for each in captured if each not in copied]
        if any(fix_pass.analysis.constant(each) is None for each in copied) or any(
            each.type.kind != "tensor" for each in passed
        ):
            fix_pass.leave(
                operation, "it captures something that is neither a tensor nor a constant"
            )
            continue
        for block in blocks(operation):
            _isolate(
                fix_pass, operation, block, [each for each in captured if each in copied], passed
            )
        fix_pass.rewriter.set_operands(operation, [*operation.operands, *passed])
        for value in passed if operation.name == "tosa.while_loop" else ():
            fix_pass.rewriter.add_result(operation, value.type)
        fix_pass.note(operation)


def _isolate(
    fix_pass: FixPass, owner: Operation, block: Block, copied: list[Value], passed: list[Value]
) -> None:
    rewriter, inside = fix_pass.rewriter, set(walk(block.operations))

    def users_inside(value: Value) -> list[Operation]:
        return [user for user in rewriter.users_of(value) if user in inside]

    for value in filter(users_inside, copied):
        copy = fix_pass.build_before(block.operations[0], methodcaller("folded", value))
        rewriter.replace_uses(value, copy, users_inside(value))
    arguments = [rewriter.add_argument(owner, block, value.type) for value in passed]
    for value, argument in zip(passed, arguments, strict=True):
        rewriter.replace_uses(value, argument, users_inside(value))
    if owner.name == "tosa.while_loop" and block is owner.regions[1][0]:  # they go round unchanged
        end = block.operations[-1]
        rewriter.set_operands(end, [*end.operands, *arguments])


ISOLATE_REGION = Fix(
    "isolate-region",
    Safety.EQUIVALENT,
    "pass captured values into a region, and copy its constants there",
    lambda _: True,
    _rewrite,
)
