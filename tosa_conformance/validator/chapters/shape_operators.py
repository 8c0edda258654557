"""Shape operators."""

from __future__ import annotations

from ...dialect.analysis import shapes
from ...ir import Finding
from ...ir.wording import counted, show
from ..engine.call import Call, Findings
from ..engine.rules import rule
from .conditions import valid_axis


@rule(*shapes.BINARY, "assert_equal_shape")
def equal_lengths(call: Call) -> Findings:
    first, second = call.sizes("input1"), call.sizes("input2")
    if first is not None and second is not None and len(first) != len(second):
        message = f"input1 has {counted(len(first), 'value')} but input2 has {len(second)}"
        yield Finding("dimension-mismatch", message, "Give both shapes the same length.")


@rule(*shapes.DIVISIONS, *shapes.UNARY)
def domain(call: Call) -> Findings:
    for position, argument in enumerate(call.operator.inputs):
        name, (lowest, _) = argument.name, shapes.domain(call.name, position)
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


@rule(*shapes.COMPUTED, values=["output"])
def result_length(call: Call) -> Findings:
    folded, length = call.computed_sizes("output"), call.shape("output")
    if folded is not None and length is not None and length != (len(folded),):
        message = f"output is {call.types['output']}, but the inputs give {len(folded)} values"
        yield Finding("output-shape", message, f"Make output a !tosa.shape<{len(folded)}>.")
