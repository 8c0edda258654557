"""Constants and shape operators."""

from __future__ import annotations

from ...dialect.results import (
    BINARY_ON_SHAPES,
    SHAPE_DIVISIONS,
    SHAPE_OPERATORS,
    UNARY_ON_SHAPES,
    shape_domain,
)
from ...ir import Constant, Finding, Type
from ...ir.messages import counted, show
from ...ir.types import block_size, storage_element
from ..call import Call, Findings
from . import on, rule
from .conditions import valid_axis

# -8 in the low four bits of a byte, whatever the others hold.
_OUTSIDE_INT4 = bytes(byte & 15 == 8 for byte in range(256))


@rule("const", "const_shape")
def constant_type(call: Call) -> Findings:
    result = call.types["output"]
    if "values" not in call.attributes or result.kind != (
        "tensor" if call.name == "const" else "shape"
    ):
        return
    data: Type = call.written["values"].type
    if data.shape != result.shape and (data.size, result.size) != (0, 0):
        yield _mismatch("output-shape", data, result)
    elif not _can_hold(result.element, data.element):
        yield _mismatch("type-mismatch", data, result)
    elif block := block_size(data.element):
        blocks, rest = divmod(data.size or 0, block)
        if not rest and data.scales != blocks:
            scales = counted(data.scales or 0, "scale")
            message = f"values has {scales}, but {counted(blocks, 'block')}"
            yield Finding("block-size", message, f"List one scale for each {block} values.")


@rule("const", when=on("i4"), values=["output"])
def int4_range(call: Call) -> Findings:
    """The one rule that has to read weights."""
    if 1 in (call.read("output", Constant.tobytes) or b"").translate(_OUTSIDE_INT4):
        message = "values holds -8, but TOSA's i4 is -7 to 7"
        yield Finding("int4-range", message, "Quantize to the symmetric range -7 to 7.")


def _mismatch(rule_id: str, data: Type, result: Type) -> Finding:
    hint = "Give values and output the same shape and element type."
    return Finding(rule_id, f"values is {data}, but output is {result}", hint)


def _can_hold(result: str, data: str) -> bool:
    """A quantized constant writes its data in the storage type."""
    is_quantized = result.startswith("!quant")
    return storage_element(result) == storage_element(data) if is_quantized else result == data


@rule(*BINARY_ON_SHAPES, "assert_equal_shape")
def equal_lengths(call: Call) -> Findings:
    first, second = call.sizes("input1"), call.sizes("input2")
    if first is not None and second is not None and len(first) != len(second):
        message = f"input1 has {counted(len(first), 'value')} but input2 has {len(second)}"
        yield Finding("dimension-mismatch", message, "Give both shapes the same length.")


@rule(*SHAPE_DIVISIONS, *UNARY_ON_SHAPES)
def domain(call: Call) -> Findings:
    for position, argument in enumerate(call.operator.inputs):
        name, (lowest, _) = argument.name, shape_domain(call.name, position)
        highest = call.target.limits["MAX_LOG2_SIZE"] - 1 if call.name == "exp2_shape" else None
        for value in call.sizes(name) or ():
            if value is not None and (value < lowest or (highest and value > highest)):
                allowed = f"at least {lowest}" if value < lowest else f"at most {highest}"
                message = f"{name} holds {value}, but must be {allowed}"
                yield Finding("shape-domain", message, f"Keep {name} {allowed}.")
                break


@rule("assert_equal_shape")
def assertion(call: Call) -> Findings:
    first, second = call.sizes("input1"), call.sizes("input2")
    if first is None or second is None or len(first) != len(second):
        return
    free = (None, 1) if call.attributes.get("allow_broadcast", True) else (None,)
    if any(a != b and a not in free and b not in free for a, b in zip(first, second, strict=True)):
        message = f"input1 is {show(first)} and input2 is {show(second)}, but they must be equal"
        yield Finding("shape-assertion", message, "Correct the shapes that feed this assertion.")


@rule("concat_shape")
def concatenated_shapes(call: Call) -> Findings:
    names = call.entries("input")
    if not names:
        message = "input is empty, but must list at least one shape"
        yield Finding("operand-count", message, "Remove the operation, or give it an input.")
    for name in names:
        if call.sizes(name) == ():
            message = f"{name} is an empty shape, but each must have at least one value"
            yield Finding("dimension-mismatch", message, "Leave out the empty shapes.")


@rule("dim")
def dimension_axis(call: Call) -> Findings:
    yield from valid_axis(call, "input1")


@rule("slice_shape")
def sliced_shape(call: Call) -> Findings:
    sizes, start, size = call.sizes("input"), call.integer("start"), call.integer("size")
    hint = "Keep start and start + size inside input."
    if start is not None and start < 0:
        yield Finding("slice-bounds", f"start is {start}, but must not be negative", hint)
    elif size is not None and size < 1:
        yield Finding("slice-bounds", f"size is {size}, but must be at least 1", hint)
    elif sizes is not None and (end := (start or 0) + (size or 1)) > len(sizes):
        yield Finding("slice-bounds", f"the slice ends at {end}, but input has {len(sizes)}", hint)


@rule(*SHAPE_OPERATORS, values=["output"])
def result_length(call: Call) -> Findings:
    folded, length = call.computed_sizes("output"), call.shape_of("output")
    if folded is not None and length is not None and length != (len(folded),):
        message = f"output is {call.types['output']}, but the inputs give {len(folded)} values"
        yield Finding("output-shape", message, f"Make output a !tosa.shape<{len(folded)}>.")
