"""A product that is only compared with zero becomes the product of its factors' signs.

torch-mlir lowers `//` and `%` with such a product. It would wrap in i32 although every value that
the user can see fits.
"""

from __future__ import annotations

from functools import partial

from ...graph import Operation, Value, walk
from ...spec import families
from ..builder import Builder
from ..mender import Mender


def keep_signs_only(mender: Mender) -> bool:
    """Whether it changed anything."""
    steps = mender.rewriter.steps
    for product in [each for each in walk(mender.graph.roots) if _is_sign_test(mender, each)]:
        for position, factor in enumerate(product.operands[:2]):
            if not mender.analysis.bounds(factor).within(-1, 1):
                sign = mender.build_before(product, partial(_sign, value=factor))
                mender.rewriter.set_operand(product, position, sign)
                mender.note(product)
    return mender.rewriter.steps != steps


def _is_sign_test(mender: Mender, operation: Operation) -> bool:
    if operation.name != "tosa.mul" or (len(operation.operands), len(operation.results)) != (3, 1):
        return False
    (result,), bounds = operation.results, mender.analysis.bounds
    users = mender.rewriter.users_of(result)
    if result.type.element != "i64" or not users or bounds(operation.operands[2]) != (0, 0):
        return False
    return all(
        user.operator in families.COMPARISONS
        and all(each is result or bounds(each) == (0, 0) for each in user.operands)
        for user in users
    ) and all(factor.type.shape is not None for factor in operation.operands)


def _sign(builder: Builder, value: Value) -> Value:
    at_most_one = builder.elementwise("minimum", value, builder.scalar(1, value))
    return builder.elementwise("maximum", at_most_one, builder.scalar(-1, value))
