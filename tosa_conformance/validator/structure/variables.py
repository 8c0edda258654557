"""Variable operators, whose rules span a whole module."""

from __future__ import annotations

from ...dialect.signatures import VARIABLE
from ...ir import Finding, Operation, Type
from ...ir.variables import declared_type
from ..engine.call import Call, Findings
from ..engine.rules import rule, structure_rule
from ..engine.scope import Scope, variable_name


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
