"""Control flow operators."""

from __future__ import annotations

from collections.abc import Sequence

from ...dialect import spec
from ...ir import CONTROL_FLOW, Finding, Operation, Type
from ...ir.wording import counted, show_types
from ..engine.call import Call, Findings
from ..engine.rules import rule, structure_rule
from ..engine.scope import Scope
from ..stages.levels import over_limit

_SIGNATURE = "control-flow-signature"


@rule("cond_if")
def branch_condition(call: Call) -> Findings:
    if "condition" in call.shapes:
        yield from _one_element("condition", call.types["condition"])


@structure_rule(*CONTROL_FLOW)
def region_signatures(operation: Operation, _: Scope) -> Findings:
    form = operation.form
    names = spec.operator(form.operator).graphs
    is_loop = form.name == "tosa.while_loop"
    inputs = form.operand_types if is_loop else form.operand_types[1:]
    if is_loop:
        yield from _same_types("output_list is", form.result_types, "input_list is", inputs)
    for name, region in zip(names, operation.regions, strict=False):
        body = region[0].operations if len(region) == 1 else []
        if not body or body[-1].name != "tosa.yield":
            message = f"{name} must be one block that ends with tosa.yield"
            yield Finding(_SIGNATURE, message, f"End {name} with tosa.yield.")
            continue
        arguments = [argument.type for argument in region[0].arguments]
        yielded = body[-1].form.operand_types
        yield from _same_types(f"{name} takes", arguments, "input_list is", inputs)
        if name == "cond_graph":
            yield from _loop_condition(yielded)
        elif is_loop:
            yield from _same_types(f"{name} yields", yielded, "input_list is", inputs)
        else:
            yield from _same_types(f"{name} yields", yielded, "output_list is", form.result_types)


@structure_rule(*CONTROL_FLOW)
def nesting(_: Operation, scope: Scope) -> Findings:
    target = scope.module.target
    if scope.depth >= target.limits["MAX_NESTING"]:
        what, advice = "the depth of this control flow", "Flatten it, as with tosa.select"
        yield over_limit("MAX_NESTING", what, scope.depth + 1, target, advice)


@structure_rule(*CONTROL_FLOW)
def captures(operation: Operation, scope: Scope) -> Findings:
    if captured := scope.module.captures(operation):
        yield Finding(
            "region-capture",
            f"its regions use {counted(len(captured), 'value')} from outside, but may use only"
            " their own arguments",
            "Pass those values through input_list, and move constants into the regions.",
        )


@structure_rule("tosa.yield")
def yield_place(operation: Operation, scope: Scope) -> Findings:
    parent = scope.parent
    if parent and (parent.name not in CONTROL_FLOW or operation is not scope.siblings[-1]):
        message = "tosa.yield may only end a region of tosa.cond_if or tosa.while_loop"
        yield Finding(_SIGNATURE, message, "End a function with return.")


def _same_types(what: str, found: Sequence[Type], other: str, wanted: Sequence[Type]) -> Findings:
    if len(found) != len(wanted) or not all(map(Type.could_be, found, wanted)):
        message = f"{what} {show_types(found)}, but {other} {show_types(wanted)}"
        yield Finding(_SIGNATURE, message, "Make those lists agree in length, shapes and types.")


def _loop_condition(yielded: Sequence[Type]) -> Findings:
    if len(yielded) != 1 or (yielded[0].kind, yielded[0].element) != ("tensor", "i1"):
        message = f"cond_graph yields {show_types(yielded)}, but must yield one tensor of i1"
        yield Finding("condition", message, "Yield the result of a comparison.")
    else:
        yield from _one_element("what cond_graph yields", yielded[0])


def _one_element(name: str, type: Type) -> Findings:
    if any(size is not None and size > 1 for size in type.shape or ()):
        message = f"{name} is {type}, but must have exactly one element"
        yield Finding("condition", message, "Reduce it with tosa.reduce_any or tosa.reduce_all.")
