"""What surrounds the TOSA operations: a module's target and symbols, and other dialects."""

from __future__ import annotations

from ...ir import FUNCTIONS, Finding, Form, Graph, Located, Operation, blocks
from ...ir.errors import UsageError
from ...ir.findings import DYNAMIC, UNRANKED
from ...ir.functions import only_entry
from ...ir.operations import STRUCTURE
from ...ir.wording import listed
from ..engine.call import Findings
from ..engine.rules import structure_rule
from ..engine.scope import Scope, own_target
from ..hints.pipelines import SIZES_FROM_FRONTEND, computes, towards_tosa, with_lines

_OTHER_DIALECTS = "operations of other dialects"


@structure_rule("builtin.module")
def module_definition(module: Operation, scope: Scope) -> Findings:
    try:
        own_target(module, scope.module.options)
    except UsageError as error:
        hint = "Correct the attribute, or name the whole target in the options."
        yield Finding("target-env", f"tosa.target_env is no valid target: {error}", hint)
    if any(block.arguments for block in blocks(module)):
        yield Finding("operand-count", "its block has arguments", "Pass inputs to a function.")


@structure_rule(*FUNCTIONS, "tosa.variable")
def unique_symbol(operation: Operation, scope: Scope) -> Findings:
    name = operation.form.symbol
    if name is None or scope.parent is None or scope.parent.name != "builtin.module":
        return
    first = scope.module.symbol(name, scope.parent) or operation
    # Two variables have a rule of their own.
    if first is not operation and {first.name, operation.name} != {"tosa.variable"}:
        message = f"the module already has a {first.name} named @{name}"
        yield Finding("symbol-duplicate", message, "Rename or remove one of the two.")


def foreign_findings(form: Form) -> Findings:
    if form.name in STRUCTURE:
        return
    hint = "The lowering left it. Write it with other operators, or keep it outside the graph."
    message = "this belongs to another dialect, so it is not checked"
    if _is_tensor_constant(form):
        hint, cause = "Make it a tosa.const.", "constants are of the dialect arith"
        yield Finding("foreign-operation", message, hint, cause)
    else:
        yield Finding("foreign-operation", message, hint, _OTHER_DIALECTS)
    if form.data and not all(map(form.data.type.matches, form.result_types)):
        message = f"value is {form.data.type}, but the result is {form.result_types[0]}"
        yield Finding("type-mismatch", message, "Give the value and the result the same type.")


def without_tosa(graph: Graph, findings: list[Located]) -> list[Located]:
    """In an input with no TOSA, one error takes the place of the warnings about other dialects.

    torch-mlir folds some whole models to an arith.constant, which is the right stage all the same.
    """
    root = graph.roots[0]
    foreign = [operation for operation, finding in findings if finding.rule == "foreign-operation"]
    others = [each for each in findings if each[1].rule != "foreign-operation"]
    if not all(_is_tensor_constant(each.form) for each in foreign):
        dialects = sorted({each.name.partition(".")[0] for each in foreign})
        foreign = list(filter(computes, foreign)) or foreign
        message = (
            f"the module has no TOSA operation, only operations of {listed(dialects)}:"
            f" {with_lines(graph, foreign)}"
        )
        hint = towards_tosa(graph, dialects)
    elif root.name == "builtin.module" and not root.regions:
        message = "the input has no operation at all"
        hint = "Check that this is the file you meant."
    else:
        return findings
    finding = Finding("no-tosa-operations", message, hint, "the input is not TOSA")
    return [(foreign[0] if foreign else root, finding), *others]


def beside_tosa(graph: Graph, findings: list[Located]) -> list[Located]:
    """Where a frontend's operators are left, they take the blame for their glue and their sizes."""
    left = [
        each for each, finding in findings if finding.cause == _OTHER_DIALECTS and computes(each)
    ]
    if not left:
        return findings
    entry = only_entry(graph)
    signature = entry.form.function_type if entry else None
    has_static_inputs = signature and all(type.size is not None for type in signature.inputs)
    about_sizes = f"{SIZES_FROM_FRONTEND} {with_lines(graph, left)}. Replace those in the model."
    kept = []
    for operation, finding in findings:
        if has_static_inputs and finding.traits & {DYNAMIC, UNRANKED}:
            finding = finding._replace(hint=about_sizes)
        if finding.cause != _OTHER_DIALECTS or computes(operation):
            kept.append((operation, finding))
    return kept


def _is_tensor_constant(form: Form) -> bool:
    return form.data is not None and form.data.type.kind == "tensor"
