"""Integer overflow in an operation that depends on constants alone.

For any other input, only a run can tell.
"""

from __future__ import annotations

import math

from ...dialect.spec.families import AVERAGE_POOLS, CONVOLUTIONS, MATMULS
from ...ir import Finding, elements
from ..engine.call import Call, Findings
from ..engine.rules import on, rule

_ARITHMETIC = ("add", "sub", "abs", "negate", "intdiv", "reduce_sum")
_INTEGERS = ("i8", "i16", "i32", "i48", "i64")


@rule(*_ARITHMETIC, when=on("i32", "i64"), values=["output"])
def arithmetic_overflow(call: Call) -> Findings:
    """These keep their bounds only where they fit, which mostly settles it without folding."""
    fitting = elements.integer_range(call.types["output"].element)
    if call.is_constant("output") and not call.bounds("output").within(*fitting):
        yield from _overflow(call)


@rule("mul", when=on("i32"), values=["output"])
def product_overflow(call: Call) -> Findings:
    if call.is_constant("output") and call.integer("shift"):  # unshifted, it wraps by definition
        yield from _overflow(call)


@rule(*AVERAGE_POOLS, when=on(*_INTEGERS), values=["output"])
def pool_overflow(call: Call) -> Findings:
    """Only a sum of very many elements can overflow, and folding a pool takes long."""
    kernel, bits = (
        call.known("kernel_y", "kernel_x"),
        elements.bit_width(call.element("input") or "i32"),
    )
    if call.is_constant("output") and (kernel is None or math.prod(kernel) << bits >= 1 << 31):
        yield from _overflow(call)


@rule(*CONVOLUTIONS, *MATMULS, "rescale", when=on(*_INTEGERS), values=["output"])
def accumulator_overflow(call: Call) -> Findings:
    if call.is_constant("output"):
        yield from _overflow(call)


def _overflow(call: Call) -> Findings:
    if overflow := call.overflow("output"):
        yield Finding(
            "integer-overflow",
            f"its operands are constants, and {overflow}",
            "Scale the constants down, or compute the result ahead of time.",
        )
