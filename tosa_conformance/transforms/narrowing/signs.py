"""A product that is only compared with zero becomes the product of its factors' signs.

torch-mlir lowers `//` and `%` with such a product, which would wrap in i32 although every value
that the user can see fits. Of two factors that fit i32, it cannot wrap in i64.
"""

from __future__ import annotations

from functools import partial

from ...dialect import families
from ...ir import Operation, Value
from ..builder import Builder
from ..fix_pass import FixPass


def is_sign_test(fix_pass: FixPass, operation: Operation) -> bool:
    if operation.name != "tosa.mul" or not fix_pass.analysis.is_sound(operation):
        return False
    op, bounds = fix_pass.analysis.op(operation), fix_pass.analysis.bounds
    users = fix_pass.rewriter.users_of(op.result)
    if op.result.type.element != "i64" or not users or op.ints("shift") != (0,):
        return False
    return all(factor.type.shape is not None for factor in op.data) and all(
        user.operator in families.COMPARISONS
        and all(each is op.result or bounds(each) == (0, 0) for each in user.operands)
        for user in users
    )


def keep_signs_only(fix_pass: FixPass, product: Operation) -> None:
    for position, factor in enumerate(product.operands[:2]):
        if not fix_pass.analysis.bounds(factor).within(-1, 1):
            sign = fix_pass.build_before(product, partial(_sign, value=factor))
            fix_pass.rewriter.set_operand(product, position, sign)


def _sign(builder: Builder, value: Value) -> Value:
    return builder.elementwise("maximum", builder.elementwise("minimum", value, 1), -1)
