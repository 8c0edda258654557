"""Activation functions, the elementwise and comparison operators, and overflow among constants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from ...dialect.families import AVERAGE_POOLS, BROADCASTING, CONVOLUTIONS, MATMULS, SHIFTS
from ...ir import Constant, Finding, Number, elements
from ...ir.types import storage_element
from ..call import Call, Findings
from . import on, rule
from .conditions import broadcast, shift_range, zero_point
from .dimensions import expect_output

_TABLE_SIZES = {"i8": 256, "i16": 513}

_ARITHMETIC = ("add", "sub", "abs", "negate", "intdiv", "reduce_sum")
_INTEGERS = ("i8", "i16", "i32", "i48", "i64")


@rule("clamp", shapes=False)
def clamp_bounds(call: Call) -> Findings:
    element = call.element("input")
    unsigned = call.types["input"].element != element
    bounds: dict[str, Number] = {
        name: call.attributes[name] for name in ("min_val", "max_val") if name in call.attributes
    }
    for name, bound in bounds.items():
        written = bound.type
        if element and (storage_element(written) if unsigned else written) != element:
            message = f"{name} is {written}, but must have the element type of input, {element}"
            yield Finding("type-mismatch", message, f"Write the bounds as {element}.")
        if bound.value != bound.value:
            message = f"{name} is NaN, but must be a number"
            yield Finding("clamp-range", message, "For no bound, use an infinity.")
    if len(bounds) == 2:
        # Unsigned bounds, whose type is an error of its own, were read as signed.
        lowest, highest = (bound.value for bound in bounds.values())
        if highest < lowest and not (unsigned and highest < 0 <= lowest):
            message = f"max_val is {highest}, but must be at least min_val = {lowest}"
            yield Finding("clamp-range", message, "Swap the bounds; integers are read as signed.")


@rule(*BROADCASTING)
def broadcasting(call: Call) -> Findings:
    names: list[str] = [name for name in ("input1", "input2", "input3") if name in call.types]
    shapes = {name: call.shapes[name] for name in names if name in call.shapes}
    if (yield from broadcast(shapes)):
        yield from expect_output(call, "the inputs broadcast to")


@rule(*SHIFTS, values=["input2"])
def shift_amounts(call: Call) -> Findings:
    element = call.element("input1")
    if element and element == call.element("input2") and (bits := elements.integer_bits(element)):
        yield from shift_range(call, "shift-range", 0, bits - 1, f" for {element}")


@rule("arithmetic_right_shift", shapes=False)
def rounding_shift(call: Call) -> Findings:
    # Only the i64 row can be enabled without pro_int; the others report the profile themselves.
    needs_profile = call.attributes.get("round") and call.element("input1") == "i64"
    if needs_profile and "pro_int" not in call.target.features:
        yield Finding(
            "profile-required",
            "round = true needs the profile pro_int",
            "Enable pro_int if your device has that; or add half before an unrounded shift.",
            cause="the target lacks the profile pro_int",
            enable=frozenset({"pro_int"}),
        )


@rule("intdiv", values=["input2"])
def divisor(call: Call) -> Findings:
    if not call.is_constant("input2") or call.bounds("input2").lowest > 0:
        return
    if 0 in (call.integers("input2") or ()):
        message = "input2 is a constant that holds 0, but a divisor must not be 0"
        yield Finding("division-by-zero", message, "Replace the zeros, and select another result.")


@rule("mul")
def product_shift(call: Call) -> Findings:
    element = call.element("input1")
    if element in ("i32", None):
        yield from shift_range(call, "mul-shift", 0, 63)
    else:
        yield from shift_range(call, "mul-shift", 0, 0, f" for {element}; only i32 may shift")


@rule("pow", values=["input1", "input2"])
def power_domain(call: Call) -> Findings:
    is_safe = call.is_finite("input1") and call.bounds("input1").lowest > 0
    bases, exponents = () if is_safe else call.values("input1") or (), call.values("input2") or ()
    for name, values in (("input1", bases), ("input2", exponents)):
        if not all(map(math.isfinite, values)):
            message = f"{name} holds an infinity or a NaN, but must be finite"
            yield Finding("pow-domain", message, "Keep the base and the exponent finite.")
    if (negative := next((base for base in bases if base < 0), None)) is not None:
        message = f"input1 holds {negative}, but a base must not be negative"
        hint = "Raise the absolute value, and restore the sign after."
        yield Finding("pow-domain", message, hint)
    if 0 in bases and min(exponents, default=1) <= 0 and _zero_meets_no_exponent(call):
        message = "a base of 0 meets an exponent of 0 or less, where the result is undefined"
        yield Finding("pow-domain", message, "Select the result for those elements instead.")


def _are_whole(numbers: Sequence[float]) -> bool:
    return bool(numbers) and all(float(number).is_integer() for number in numbers)


def _zero_meets_no_exponent(call: Call) -> bool:
    from ...dialect.kernels.step import meeting_extremes  # it needs NumPy

    bases, exponents = (call.read(name, Constant.flat) for name in ("input1", "input2"))
    assert bases is not None and exponents is not None
    if bases.size > 1 and exponents.size > 1:
        first, second = call.shapes["input1"], call.shapes["input2"]
        # Dimensions that are 1 in both are dropped, as NumPy has fewer than level none allows.
        sizes = [(a or 1, b or 1) for a, b in zip(first, second, strict=False) if (a, b) != (1, 1)]
        if len(first) != len(second) or any(a != b and 1 not in (a, b) for a, b in sizes):
            return False
        bases = bases.reshape([size for size, _ in sizes])
        exponents = exponents.reshape([size for _, size in sizes])
    return any((a & b).any() for a, b in meeting_extremes(bases == 0, exponents <= 0))


@rule("pow", values=["input1", "input2"], bounds=["input1"])
def power_risk(call: Call) -> Findings:
    """A frontend's x**2 is defined for every x. A negative number's root is not, even there."""
    exponents = call.values("input2")
    if not exponents or not _are_whole(exponents):
        return
    if call.bounds("input1").lowest < 0 and call.values("input1") is None:
        power = f"{exponents[0]:g}" if len(set(exponents)) == 1 else "whole numbers"
        yield Finding(
            "pow-domain-risk",
            f"input1 is raised to {power}, and is not known to be at least 0",
            "The result for a negative base is unpredictable: multiply instead, as x * x for x**2.",
            cause="pow with a whole exponent may get a negative base",
        )


@rule("negate")
def negation_zero_points(call: Call) -> Findings:
    yield from zero_point(call, "input1_zp", "input1")
    yield from zero_point(call, "output_zp", "output")


@rule("table", values=["input1"])
def table_entries(call: Call) -> Findings:
    element, size = call.element("input1"), call.symbols.get("TABLE_SIZE")
    wanted = _TABLE_SIZES.get(element or "")
    if wanted and size is not None and size != wanted:
        message = f"table has {size} entries, but must have {wanted} for {element} input"
        yield Finding("table-size", message, f"Sample the function at {wanted} points.")
    elif element == "i16" and call.element("table") == "i16":
        yield from _table_slopes(call)


def _table_slopes(call: Call) -> Findings:
    steps = [after - before for before, after in pairwise(call.integers("table") or ())]
    steep = {index for index, step in enumerate(steps) if not -32768 <= step <= 32767}
    if not steep:
        return
    inputs = call.integers("input1")
    if inputs is not None:
        steep &= {(value + 32768) >> 7 for value in inputs}
    if steep:
        index = min(steep)
        yield Finding(
            "table-slope-risk" if inputs is None else "table-slope",
            f"table steps by {steps[index]} after entry {index}, but a step that the input reaches"
            " must be -32768 to 32767",
            "Spread the step over two entries, or keep the input away from it.",
        )


@rule(*_ARITHMETIC, when=on("i32", "i64"), values=["output"])
def arithmetic_overflow(call: Call) -> Findings:
    """A result whose bounds fit its type cannot overflow, which mostly spares the folding."""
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
