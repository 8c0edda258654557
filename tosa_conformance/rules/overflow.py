"""Integer overflow in an operation whose inputs are all constants.

For any other input, only a run can tell.
"""

from __future__ import annotations

from ..graph import Finding, numbers
from .call import Call, Findings, checks
from .pairs import paired_constants
from .shared import first_outside

_HINT = "Scale the constants down, or compute the result ahead of time."


@checks("add", "sub", "intdiv", "mul", reads=["input1", "input2"])
def binary_overflow(call: Call) -> Findings:
    element = call.element("input1")
    if element not in ("i32", "i64") or call.element("input2") != element:
        return
    shift = (call.integer("shift") or 0) if call.name == "mul" else 0
    if call.name == "mul" and not (element == "i32" and 0 < shift <= 63):
        return  # an unshifted product wraps by definition
    if (pair := paired_constants(call)) is None:
        return

    lowest, highest = _range(element)
    first, second = (side.astype(object if element == "i64" else "int64") for side in pair)
    if call.name == "intdiv":
        overflows = (first == lowest) & (second == -1)
    else:
        if call.name == "mul":
            result = ((first * second >> (shift - 1)) + 1) >> 1
        else:
            result = first + second if call.name == "add" else first - second
        overflows = (result < lowest) | (result > highest)
    if overflows.any():
        message = f"input1 and input2 are constants whose result does not fit {element}"
        yield Finding("integer-overflow", message, _HINT)


@checks("abs", "negate", reads=["input1"])
def negation_overflow(call: Call) -> Findings:
    element = call.element("input1")
    if element in ("i32", "i64"):
        lowest, highest = _range(element)
        if first_outside(call.integers("input1"), lowest + 1, highest) is not None:
            message = (
                f"input1 is a constant that holds {lowest}, whose negation does not fit {element}"
            )
            yield Finding("integer-overflow", message, _HINT)


@checks("rescale", reads=["input"])
def rescale_overflow(call: Call) -> Findings:
    element, flags, fact = call.element("input"), call.attributes, call.facts["input"]
    if not (
        fact and fact.constant and element in ("i8", "i16", "i32", "i48") and "scale32" in flags
    ):
        return
    values, zero_point = call.integers("input"), call.integer("input_zp")
    multipliers, shifts = call.integers("multiplier"), call.integers("shift")
    if not values or not multipliers or not shifts or zero_point is None:
        return

    lowest, highest = _range(element)
    modulus = highest - lowest + 1 if flags.get("input_unsigned") else None

    def centred(value: int) -> int:
        return value % modulus - zero_point % modulus if modulus else value - zero_point

    # Scaling is monotonic, so each channel's extremes decide.
    channels = max(len(multipliers), len(shifts))
    for channel in range(channels):
        column = [centred(value) for value in values[channel % len(values) :: channels]]
        multiplier, shift = (each[channel % len(each)] for each in (multipliers, shifts))
        if multiplier < 0 or not 2 <= shift <= 62:
            return  # reported by their own rules
        half = 1 << (shift - 1)
        for value in (min(column), max(column)):
            scaled_fits = -(1 << 31) <= (value * multiplier + half) >> shift < 1 << 31
            if not (-half <= value < half if flags["scale32"] else scaled_fits):
                message = (
                    f"input is a constant that holds {value}, too large for a shift of {shift}"
                )
                yield Finding("integer-overflow", message, _HINT)
                return


def _range(element: str) -> tuple[int, int]:
    half = 1 << (8 * numbers.byte_width(element) - 1)
    return -half, half - 1
