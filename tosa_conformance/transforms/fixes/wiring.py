"""Operations that a device takes, but not joined as they are.

return %input                         ->  return identity(%input)
rescale(sums), rescale(sums)          ->  each rescale has a convolution of its own
rescale(reduce_min(x: i8)) -> i32     ->  rescale(cast(reduce_min(x)) - zero point)
rescale(concat(x, y)) by channel      ->  the same, with a sub between
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ...dialect.spec import families
from ...dialect.view import Op
from ...ir import Operation, Value
from ...validator.options import Safety
from ..rewriting import CannotRewriteError, ints_of
from . import Fix, Site

if TYPE_CHECKING:
    from ..rewriting.builder import Builder
    from ..rewriting.fix_pass import FixPass


def _copy_results(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    rewriter = fix_pass.rewriter
    for end in worklist:
        for position, result in enumerate(end.operands):
            if result in rewriter.parameters:
                copy = fix_pass.build_before(end, partial(_copy, result))
                rewriter.set_operand(end, position, copy)
        fix_pass.note(end)


def _copy(value: Value, builder: Builder) -> Value:
    return builder.emit("identity", [value])


def _duplicate(op: Op, builder: Builder) -> Value:
    return builder.like(op, [])


def _has_rescales(site: Site) -> bool:
    if site.finding.input == "output":
        return site.operator in (*families.CONVOLUTIONS, "reduce_min")
    return site.finding.input == "input" and site.operator == "rescale"


def _separate(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        if operation.operator == "rescale":
            fix_pass.replace(operation, _centred)
        elif operation.operator == "reduce_min":
            (rescale,) = fix_pass.rewriter.users_of(operation.results[0])
            fix_pass.replace(operation, partial(_centred_follower, rescale), through=rescale)
        else:
            _copy_for_each_rescale(fix_pass, operation)


def _copy_for_each_rescale(fix_pass: FixPass, convolution: Operation) -> None:
    op = fix_pass.analysis.op(convolution)
    for rescale in fix_pass.rewriter.users_of(op.result)[1:]:
        copy = fix_pass.build_before(convolution, partial(_duplicate, op))
        fix_pass.rewriter.replace_uses(op.result, copy, [rescale])
    fix_pass.record.inexact.add(op.result)
    fix_pass.note(convolution)


def _centred_follower(rescale: Operation, builder: Builder, _: Op) -> Value:
    return _centred(builder, builder.analysis.op(rescale))


def _centred(builder: Builder, rescale: Op) -> Value:
    if rescale.attribute("input_unsigned") or rescale.attribute("output_unsigned"):
        raise CannotRewriteError("its rescale is unsigned")
    (zero_point,) = ints_of(rescale, "input_zp")
    centred = builder.elementwise("sub", builder.cast(rescale.input("input"), "i32"), zero_point)
    return builder.like(rescale, [centred], input_zp=builder.constant([0], "i32"))


COPY_RESULT = Fix(
    "copy-result",
    Safety.EQUIVALENT,
    "pass an input that is a result through an identity",
    lambda site: True,
    _copy_results,
)
SEPARATE_RESCALE = Fix(
    "separate-rescale",
    Safety.EQUIVALENT,
    "give a rescale a producer that the device can join it to",
    _has_rescales,
    _separate,
)
