"""Control flow operators, and the signatures of functions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import spec
from ..graph import Block, Finding, FunctionType, Operation, Region, Type, Value
from ..options import Target
from ..wording import counted
from .call import Call, Findings, checks
from .tensors import check_tensors

CONTROL_FLOW = ("tosa.cond_if", "tosa.while_loop")

_SIGNATURE = "control-flow-signature"


@checks("cond_if")
def branch_condition(call: Call) -> Findings:
    if "condition" in call.shapes:
        yield from _one_element("condition", call.types["condition"])


def check_regions(operation: Operation) -> Findings:
    form = operation.form
    names = spec.operator(form.name.removeprefix("tosa.")).graphs
    is_loop = form.name == "tosa.while_loop"
    inputs = form.operand_types if is_loop else form.operand_types[1:]
    if is_loop:
        yield from _same_types("output_list is", form.result_types, "input_list is", inputs)
    for name, region in zip(names, operation.regions, strict=False):
        if len(region) != 1 or not _ends_with(region[0], "tosa.yield"):
            message = f"{name} must be one block that ends with tosa.yield"
            yield Finding(_SIGNATURE, message, f"End {name} with tosa.yield.")
            continue
        arguments = [argument.type for argument in region[0].arguments]
        yielded = region[0].operations[-1].form.operand_types
        yield from _same_types(f"{name} takes", arguments, "input_list is", inputs)
        if name == "cond_graph":
            yield from _loop_condition(yielded)
        elif is_loop:
            yield from _same_types(f"{name} yields", yielded, "input_list is", inputs)
        else:
            yield from _same_types(f"{name} yields", yielded, "output_list is", form.result_types)


def check_yield(parent: Operation, *, ends_block: bool) -> Findings:
    if parent.form.name not in CONTROL_FLOW or not ends_block:
        message = "tosa.yield may only end a region of tosa.cond_if or tosa.while_loop"
        yield Finding(_SIGNATURE, message, "End a function with return.")


def captured_values(regions: Sequence[Region], inner: Mapping[Operation, set[Value]]) -> set[Value]:
    """The values that regions use but do not define. `inner` has those of their operations."""
    used: set[Value] = set()
    defined: set[Value] = set()
    for region in regions:
        for block in region:
            defined.update(block.arguments)
            for operation in block.operations:
                defined.update(operation.results)
                used.update(inner.get(operation, ()))
                if not operation.defects:
                    used.update(operation.operands)
    return used - defined


def capture_finding(captured: set[Value]) -> Finding:
    return Finding(
        "region-capture",
        f"its regions use {counted(len(captured), 'value')} from outside, but may use only their"
        " own arguments",
        "Pass those values through input_list, and move constants into the regions.",
    )


def check_returns(function: Operation) -> Findings:
    signature = function.form.attributes.get("function_type")
    if not isinstance(signature, FunctionType):
        return
    for block in (block for region in function.regions for block in region):
        if _ends_with(block, "func.return"):
            returned = block.operations[-1].form.operand_types
            if returned != signature.results:
                message = f"it returns {_show(returned)}, but declares {_show(signature.results)}"
                yield Finding("function-return", message, "Make the two lists of types the same.")
        elif not block.operations or block.operations[-1].form.name.startswith("tosa."):
            yield Finding("function-return", "it does not end with a return", "Add the return.")


def check_signature(function: Operation, target: Target) -> Findings:
    signature = function.form.attributes.get("function_type")
    if not isinstance(signature, FunctionType):
        return
    types = {f"argument {index}": type for index, type in enumerate(signature.inputs)}
    types |= {f"result {index}": type for index, type in enumerate(signature.results)}
    for name, type in types.items():
        if type.kind != "tensor":
            message = f"{name} is {type}, but a TOSA graph takes and returns only tensors"
            hint = "Pass a scalar as a tensor of rank 0, and compute shapes inside the function."
            yield Finding("function-signature", message, hint)
    yield from check_tensors(types, "", target, at_boundary=True)


def _ends_with(block: Block, name: str) -> bool:
    return bool(block.operations) and block.operations[-1].form.name == name


def _same_types(what: str, found: Sequence[Type], other: str, wanted: Sequence[Type]) -> Findings:
    if len(found) != len(wanted) or not all(map(Type.could_be, found, wanted)):
        message = f"{what} {_show(found)}, but {other} {_show(wanted)}"
        yield Finding(_SIGNATURE, message, "Make those lists agree in length, shapes and types.")


def _loop_condition(yielded: Sequence[Type]) -> Findings:
    if len(yielded) != 1 or (yielded[0].kind, yielded[0].element) != ("tensor", "i1"):
        message = f"cond_graph yields {_show(yielded)}, but must yield one tensor of i1"
        yield Finding("condition", message, "Yield the result of a comparison.")
    else:
        yield from _one_element("what cond_graph yields", yielded[0])


def _one_element(name: str, type: Type) -> Findings:
    if any(size is not None and size > 1 for size in type.shape or ()):
        message = f"{name} is {type}, but must have exactly one element"
        yield Finding("condition", message, "Reduce it with tosa.reduce_any or tosa.reduce_all.")


def _show(types: Sequence[Type]) -> str:
    return f"({', '.join(map(str, types[:8]))}{', ...' if len(types) > 8 else ''})"
