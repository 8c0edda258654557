"""Functions, and the calls and returns that must agree with them."""

from __future__ import annotations

from ...ir import CALLS, CONTROL_FLOW, FUNCTIONS, RETURNS, Finding, Operation, Symbol, blocks
from ...ir.types import all_match
from ...ir.wording import show_types
from ..engine.call import Findings
from ..engine.rules import structure_rule
from ..engine.scope import Scope
from ..stages.data_types import boundary_element
from ..stages.tensors import check_tensors

_DEFINITION, _RETURN, _CALL = "function-definition", "function-return", "function-call"
_WITHOUT_TERMINATORS = ("tosa.", "arith.", "math.", "tensor.", *CALLS, "func.func")


@structure_rule(*FUNCTIONS)
def definition(function: Operation, scope: Scope) -> Findings:
    form, body = function.form, next(blocks(function), None)
    if form.symbol is None:
        yield Finding(_DEFINITION, "sym_name is missing", "Name the function, with a string.")
    if form.function_type is None:
        hint = "Add function_type = (inputs) -> (results)."
        yield Finding(_DEFINITION, "function_type is missing, or is no signature", hint)
    elif body and not all_match(
        types := [a.type for a in body.arguments], form.function_type.inputs
    ):
        declared = show_types(form.function_type.inputs)
        message = f"its block takes {show_types(types)}, but it declares {declared}"
        yield Finding(_DEFINITION, message, "Make the two lists of types the same.")

    is_public = form.attributes.get("sym_visibility", "public") == "public"
    if form.region_count != 1 or form.operand_types or form.result_types:
        message = "a function has one region, and neither operands nor results of its own"
        yield Finding(_DEFINITION, message, "List its inputs and results in function_type.")
    elif body is None and is_public:
        yield Finding(
            _DEFINITION, "it is public, but has no body", "Give it a body, or make it private."
        )
    if (
        form.name == "func.func"
        and scope.parent
        and scope.parent.name in ("func.func", *CONTROL_FLOW)
    ):
        message = f"it stands inside {scope.parent.name}, but must stand in a module"
        yield Finding(_DEFINITION, message, "Move it out, and call it.")


@structure_rule(*FUNCTIONS)
def returns(function: Operation, _: Scope) -> Findings:
    signature = function.form.function_type
    for block in blocks(function):
        last = block.operations[-1] if block.operations else None
        if last is None or last.results or last.name.startswith(_WITHOUT_TERMINATORS):
            yield Finding(_RETURN, "it does not end with a return", "Add the return.")
        elif last.name in RETURNS and signature:
            returned, declared = last.form.operand_types, signature.results
            if not all_match(returned, declared):
                message = f"it returns {show_types(returned)}, but declares {show_types(declared)}"
                yield Finding(_RETURN, message, "Make the two lists of types the same.")


@structure_rule("func.return")
def return_place(operation: Operation, scope: Scope) -> Findings:
    if scope.parent is None:
        return
    if scope.parent.name in ("builtin.module", *CONTROL_FLOW):
        hint = "End a region of control flow with tosa.yield, and only a function with return."
        yield Finding(_RETURN, f"it stands in {scope.parent.name}, not in a function", hint)
    elif operation is not scope.siblings[-1] or operation.results:
        hint = "Keep one return, as the block's last operation."
        yield Finding(_RETURN, "a return must end its block, and give no value", hint)


@structure_rule(*CALLS)
def callee(call: Operation, scope: Scope) -> Findings:
    name = call.form.attributes.get("callee")
    if not isinstance(name, Symbol) or len(name.path) != 1:
        yield Finding(_CALL, "callee is missing, or is no plain symbol", "Add callee = @name.")
        return
    function = scope.module.symbol(name.path[0], scope.holder)
    if function is None or function.name not in FUNCTIONS:
        if scope.holder:  # a part of a module may be anywhere
            message = f"the module has no function @{name.path[0]}"
            yield Finding(_CALL, message, "Define or declare the function in the same module.")
        return
    form, signature = call.form, function.form.function_type
    if signature and not all(map(all_match, (form.operand_types, form.result_types), signature)):
        found = f"{show_types(form.operand_types)} -> {show_types(form.result_types)}"
        declared = " -> ".join(map(show_types, signature))
        message = f"it calls @{name.path[0]} as {found}, but that is {declared}"
        yield Finding(_CALL, message, "Give the call the types of the function.")


@structure_rule(*FUNCTIONS)
def boundary(function: Operation, scope: Scope) -> Findings:
    signature = function.form.function_type
    if signature is None or not scope.module.options.validate_function_signature:
        return
    types = {f"argument {index}": type for index, type in enumerate(signature.inputs)}
    types |= {f"result {index}": type for index, type in enumerate(signature.results)}
    for name, type in types.items():
        if type.kind == "tensor":
            yield from boundary_element(name, type.element, scope.module.target)
        else:
            message = f"{name} is {type}, but a TOSA graph takes and returns only tensors"
            hint = "Pass a scalar as a tensor of rank 0, and compute shapes inside the function."
            yield Finding("function-signature", message, hint)
    yield from check_tensors(types, "", scope.module.target, at_boundary=True)
