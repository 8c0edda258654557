"""What surrounds the TOSA operations: functions, calls, modules and other dialects."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...ir import (
    CALLS,
    CONTROL_FLOW,
    FUNCTIONS,
    RETURNS,
    Finding,
    Form,
    Graph,
    Located,
    Operation,
    Symbol,
    blocks,
    walk,
)
from ...ir.findings import DYNAMIC, UNRANKED
from ...ir.graph import only_entry
from ...ir.messages import UsageError, listed, show_types
from ...ir.operations import STRUCTURE
from ...ir.types import all_match
from ..call import Findings
from . import Scope, own_target, structure_rule
from .data_types import boundary_element
from .tensors import check_tensors

_DEFINITION, _RETURN, _CALL = "function-definition", "function-return", "function-call"
_WITHOUT_TERMINATORS = ("tosa.", "arith.", "math.", "tensor.", *CALLS, "func.func")

_OTHER_DIALECTS = "operations of other dialects"

SIZES_FROM_FRONTEND = "The inputs have shapes, and sizes get lost at what is not TOSA:"

_MOST_LISTED = 12
# These hold a constant, pack values or change a type's spelling.
_GLUE = (
    *("torch.constant.", "torch.prim.List", "torch.prim.Tuple", "torch.vtensor.literal"),
    *("torch.bind_symbolic_shape", "torch.symbolic_int", "torch_c.", "arith.constant"),
    *("tfl.no_value", "tfl.pseudo_", "tf.Const", "onnx.Constant", "onnx.NoValue"),
    *("stablehlo.constant", "builtin.unrealized_conversion_cast"),
)

_ONNX = (
    "This is ONNX that has not been lowered. In torch-mlir, run"
    " torch-onnx-to-torch-backend-pipeline and then torch-backend-to-tosa-backend-pipeline."
)
_TORCH = (
    'If torch-mlir was asked for output_type="tosa", it cannot lower one of these, and its error'
    " names the first: write that with other operators. If it was not, ask for that."
)
_BY_DIALECT = {
    "onnx": "This is ONNX that has not been lowered: import the model with torch-mlir.",
    "torch": _TORCH,
    "tfl": "Convert the TFLite model to TOSA first, with tosa-converter-for-tflite.",
    "stablehlo": "Legalize it to TOSA first, with stablehlo-legalize-to-tosa.",
    "linalg": "This is past TOSA, or went round it: validate before the lowering to linalg.",
}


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


def towards_tosa(graph: Graph, dialects: Collection[str]) -> str:
    if "torch" in dialects and _came_from_onnx(graph):
        return _ONNX
    known = (hint for dialect, hint in _BY_DIALECT.items() if dialect in dialects)
    return next(known, "Validate right after the lowering to TOSA.")


def computes(operation: Operation) -> bool:
    return not operation.name.startswith(_GLUE)


def with_lines(graph: Graph, operations: Sequence[Operation]) -> str:
    """Each kind of operation once, with the user's line or else its place in the input."""
    firsts = {operation.name: operation for operation in reversed(operations)}
    names = list(dict.fromkeys(operation.name for operation in operations))
    described = []
    for name in names[:_MOST_LISTED]:
        location = graph.locate(firsts[name])
        place = location.source or (f"line {location.line}" if location.line else "")
        described.append(f"{name} ({place})" if place else name)
    more = len(names) - _MOST_LISTED
    return listed([*described, f"{more} more"] if more > 0 else described)


def _came_from_onnx(graph: Graph) -> bool:
    for operation in walk(graph.roots):
        if any(name.startswith("torch.onnx_meta") for name in operation.form.attributes):
            return True
        if operation.name == "torch.operator":
            return '"onnx.' in graph.locate(operation).ir
    return False
