"""Type conversion operators."""

from __future__ import annotations

from ...ir import Constant, Finding, elements
from ...ir.messages import counted
from ..call import Call, Findings
from . import rule
from .conditions import expect_scales, real_blocks, shift_range, whole_blocks

_UNSIGNED_MIDPOINT = 32768


@rule("cast", shapes=False)
def unsigned_cast(call: Call) -> Findings:
    element = call.element("input")
    is_integer = element != "i1" and elements.integer_bits(element or "") is not None
    if call.attributes.get("input_unsigned") and element and not is_integer:
        message = f"input_unsigned is set, but input is {element}, not an integer"
        yield Finding("cast-unsigned", message, "Set input_unsigned to false.")


def _is_float_to_integer(call: Call) -> bool:
    source, result = call.types["input"].element, call.types["output"].element
    return elements.is_float(source) and (elements.integer_bits(result) or 1) > 1


@rule("cast", when=_is_float_to_integer, values=["input"])
def cast_of_nan(call: Call) -> Findings:
    result = call.types["output"].element
    holds_nan = None if call.is_finite("input") else call.read("input", _holds_nan)
    if holds_nan:
        message = f"input is a constant that holds a NaN, whose cast to {result} is unpredictable"
        yield Finding("cast-nan", message, "Select a number in place of the NaN before the cast.")


def _holds_nan(constant: Constant) -> bool | None:
    flat = constant.flat()
    return None if flat is None else bool((flat != flat).any())


@rule("cast_from_block_scaled", "cast_to_block_scaled")
def block_scaled_cast(call: Call) -> Findings:
    yield from real_blocks(call)
    block = call.symbols.get("block_size")
    if block != 1 and (shape := call.shape_of("input_data")):
        yield from whole_blocks("the innermost dimension of input_data", shape[-1], block)
        scales = "input_scale" if "input_scale" in call.types else "output_scale"
        yield from expect_scales(call, scales, "input_data")


@rule("rescale")
def rescale_flags(call: Call) -> Findings:
    flags, source, result = call.attributes, call.element("input"), call.element("output")

    def fault(message: str, hint: str) -> Finding:
        return Finding("rescale-flags", message, hint)

    if flags.get("scale32") and source == "i48":
        hint = "Set scale32 to false, with an i16 multiplier."
        yield fault("scale32 is true, but must be false for i48 input", hint)
    if flags.get("scale32") is False and flags.get("rounding_mode") == "DOUBLE_ROUND":
        yield fault("DOUBLE_ROUND needs scale32 to be true", "Use SINGLE_ROUND.")
    if flags.get("per_channel") and call.shape_of("input") == ():
        yield fault("per_channel is true, but input has rank 0", "Set per_channel to false.")

    unsigned = [name for name in ("input_unsigned", "output_unsigned") if flags.get(name)]
    wide = next((element for element in (source, result) if element in ("i32", "i48")), None)
    two_steps = "Rescale in two steps, through signed i8 or i16."
    if len(unsigned) == 2:
        yield fault("input_unsigned and output_unsigned are both true", two_steps)
    elif unsigned and wide:
        message = f"{unsigned[0]} is true, which goes only with i8 and i16, not {wide}"
        yield fault(message, two_steps)


@rule("rescale")
def rescale_zero_points(call: Call) -> Findings:
    for side in ("input", "output"):
        name, element = f"{side}_zp", call.element(side)
        value = None if element in (None, "i8") else call.integer(name)
        if not value:
            continue
        allowed, what = [0], element
        if element == "i16" and call.attributes.get(f"{side}_unsigned", True):
            allowed, what = [0, _UNSIGNED_MIDPOINT], "unsigned i16"
            value %= 1 << 16
        if value not in allowed:
            choices = " or ".join(map(str, allowed))
            message = f"{name} is {value}, but must be {choices} because {side} is {what}"
            yield Finding("zero-point", message, f"Set {name} to {choices}.")


@rule("rescale")
def rescale_factors(call: Call) -> Findings:
    per_channel, count = call.attributes.get("per_channel"), call.symbols.get("NC")
    shape = call.shape_of("input")
    channels = 1 if per_channel is False else shape[-1] if per_channel and shape else None
    if count is not None and channels is not None and count != channels:
        why = "one for each channel of input" if per_channel else "as per_channel is false"
        yield Finding(
            "dimension-mismatch",
            f"multiplier and shift have NC = {counted(count, 'value')}, but must have {channels},"
            f" {why}",
            f"Give multiplier and shift the shape [{channels}].",
        )
    if (negative := call.first_outside("multiplier", 0, 1 << 63)) is not None:
        message = f"multiplier holds {negative}, but must not be negative"
        yield Finding("rescale-multiplier", message, "Scale by the magnitude, and negate apart.")
    yield from shift_range(call, "rescale-shift", 2, 62)
