"""Regions that capture values from around them."""

from __future__ import annotations

from functools import partial

from ...graph import Block, Operation, Value, blocks, walk
from ...graph.uses import captured_values
from ..mender import Mender
from .constants import constant_for


def isolate_regions(mender: Mender, operations: list[Operation]) -> None:
    """Outer operations come first, and what they pass in is then passed further."""
    for operation in operations:
        captured = captured_values(operation, {})
        # A constant must stay one, and a shape cannot be passed.
        copied = {each for each in captured if mender.analysis.is_compile_time(each)}
        passed = [each for each in captured if each not in copied]
        if any(mender.analysis.constant(each) is None for each in copied) or any(
            each.type.kind != "tensor" for each in passed
        ):
            mender.leave(operation, "it captures something that is neither a tensor nor a constant")
            continue
        for block in blocks(operation):
            _isolate(
                mender, operation, block, [each for each in captured if each in copied], passed
            )
        mender.rewriter.set_operands(operation, [*operation.operands, *passed])
        for value in passed if operation.name == "tosa.while_loop" else ():
            mender.rewriter.add_result(operation, value.type)
        mender.note(operation)


def _isolate(
    mender: Mender, owner: Operation, block: Block, copied: list[Value], passed: list[Value]
) -> None:
    rewriter, inside = mender.rewriter, set(walk(block.operations))

    def users_inside(value: Value) -> list[Operation]:
        return [user for user in rewriter.users_of(value) if user in inside]

    for value in filter(users_inside, copied):
        copy = mender.build_before(block.operations[0], partial(constant_for, value=value))
        rewriter.replace_uses(value, copy, users_inside(value))
    arguments = [rewriter.add_argument(owner, block, value.type) for value in passed]
    for value, argument in zip(passed, arguments, strict=True):
        rewriter.replace_uses(value, argument, users_inside(value))
    if owner.name == "tosa.while_loop" and block is owner.regions[1][0]:  # they go round unchanged
        end = block.operations[-1]
        rewriter.set_operands(end, [*end.operands, *arguments])
