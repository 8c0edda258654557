"""Control flow operators, and the variable operators, whose rules span a whole module."""

from __future__ import annotations

from collections.abc import Sequence

from ...dialect import spec
from ...dialect.view import VARIABLE
from ...ir import CONTROL_FLOW, Finding, Operation, Type
from ...ir.messages import counted, show_types
from ...ir.operations import declared_type
from ..call import Call, Findings
from . import Scope, rule, structure_rule, variable_name
from .levels import over_limit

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


@rule("variable")
def initial_value(call: Call) -> Findings:
    declared = call.types.get(VARIABLE)
    if declared and "initial_value" in call.attributes:
        initial: Type = call.written["initial_value"].type
        if not initial.could_be(declared):
            message = f"initial_value is {initial}, but the variable is {declared}"
            yield Finding("variable-mismatch", message, f"Make initial_value a {declared}.")


@structure_rule("tosa.variable")
def declared_once(operation: Operation, scope: Scope) -> Findings:
    name = variable_name(operation)
    variable = scope.module.variables.get(name)
    if variable and variable.declaration is not operation:
        message = f"the variable {name!r} is already declared"
        yield Finding("variable-duplicate", message, "Rename or remove one declaration.")


@structure_rule("tosa.variable_read", "tosa.variable_write")
def access(operation: Operation, scope: Scope) -> Findings:
    form, name = operation.form, variable_name(operation)
    if (variable := scope.module.variables.get(name)) is None:
        return
    if variable.declaration is None or operation in variable.early_accesses:
        message = f"no variable {name!r} is declared before this"
        yield Finding("variable-undeclared", message, "Declare it with tosa.variable.")
        return
    declared = declared_type(variable.declaration.form)
    for type in form.operand_types + form.result_types:
        if declared and not type.could_be(declared):
            message = f"this uses {type}, but the variable {name!r} is {declared}"
            yield Finding("variable-mismatch", message, f"Read and write it as {declared}.")
    # State outlives a call, so a write anywhere in the module may come first.
    is_set = variable.is_written or "initial_value" in variable.declaration.form.attributes
    if scope.module.is_whole and not is_set:
        message = f"the variable {name!r} has no initial value and is never written"
        yield Finding("variable-unwritten", message, "Give it an initial value.")
