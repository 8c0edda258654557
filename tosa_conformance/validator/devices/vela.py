"""What Vela asks of a graph and its file for every Ethos-U, where no table can say it."""

from __future__ import annotations

from collections.abc import Iterator

from ...dialect.spec.families import CONVOLUTIONS
from ...ir import FUNCTIONS, Finding, Graph, Located, Operation, blocks, children, walk
from ...ir.functions import callers_of, ends_of, has_plain_body, only_entry
from ..engine.call import Call, Findings
from ..engine.rules import rule, structure_rule
from ..engine.scope import Scope
from .limits import device_of, limits_in_force
from .vela_transposes import only_reshapes

_FOLDED = ("const", "identity", "reshape", "mul", "logical_left_shift")
_UNREADABLE = {
    "external-data": "its data is stored by offset and size, which Vela cannot read",
    "graph-named-by-region": "it names a nested graph by its region, and Vela looks for a block",
}
_REMOVE_INPUT = "Remove that input."
_REWRITE = "Write the file anew: tosa-conformance convert FILE -o OUT.tosa."


@rule(
    *CONVOLUTIONS,
    when=lambda call: call.target.is_a("ethos-u"),
    values=["weight", "bias"],
    neighbours=True,
)
def computed_weights(call: Call) -> Findings:
    for limit, _ in limits_in_force(call):
        for name in ("weight", "bias"):
            is_judged = name in limit.constant and call.is_constant(name)
            if is_judged and (operator := _not_folded(call, name)):
                yield Finding(
                    "device-constant",
                    f"{name} comes from a {operator} of constants, which Vela does not fold,"
                    f" and {device_of(call)} needs a constant",
                    f"Compute {name} beforehand, and make it a tosa.const.",
                    input=name,
                )


def _not_folded(call: Call, name: str) -> str | None:
    for op in call.ancestors(name):
        is_dropped = op.name == "transpose" and call.is_sound(op) and only_reshapes(op)
        if op.name not in (*_FOLDED, "const_shape") and not is_dropped:
            return op.name
    return None


@structure_rule("func.return", "tosa.yield")
def results_are_written(end: Operation, scope: Scope) -> Findings:
    device = scope.module.options.device
    if not (device and device.is_a("ethos-u")) or scope.parent is None:
        return
    arguments = {argument for block in blocks(scope.parent) for argument in block.arguments}
    for position, result in enumerate(end.operands):
        if result in arguments:
            yield Finding(
                "device-result",
                f"result {position} is directly an input, but {device} needs an operator between",
                "Pass it through a tosa.identity.",
            )


@structure_rule(*FUNCTIONS)
def unused_inputs(function: Operation, scope: Scope) -> Findings:
    """Vela reads every input, also one on which no operation is there to be blamed."""
    device = scope.module.options.device
    if not (device and device.is_a("ethos-u") and has_plain_body(function)):
        return
    used = {operand for each in walk([function]) for operand in each.operands}
    for position, argument in enumerate(ends_of(function)[0]):
        type = argument.type
        if argument in used:
            continue
        message = f"its unused input {position} is {type}, which Vela cannot read"
        if type.element in ("i64", "f64"):
            yield Finding("device-type", message, _REMOVE_INPUT, elements=(type.element,))
        elif type.is_unranked:
            yield Finding("device-shape", message, _REMOVE_INPUT)
        elif len(type.shape or ()) > scope.module.target.largest_rank:
            yield Finding("device-rank", message, _REMOVE_INPUT)


def uncompiled_functions(graph: Graph) -> Iterator[Located]:
    """Vela compiles the first graph of a .tosa file, where we write the entry function."""
    for root in graph.roots:
        functions = [each for each in children(root) if has_plain_body(each)]
        entry = only_entry(graph) if len(functions) > 1 else None
        for function in functions:
            compiled = entry if entry and entry in functions else functions[0]
            if function is not compiled and not callers_of(graph, function):
                message = f"Vela compiles only @{compiled.form.symbol}, not @{function.form.symbol}"
                hint = "Give each function a module and a .tosa file of its own."
                yield function, Finding("device-entry-point", message, hint)


def file_findings(graph: Graph) -> Iterator[Located]:
    for operation, kind in graph.storage_traits:
        if message := _UNREADABLE.get(kind):
            yield operation, Finding("device-file", message, _REWRITE, "Vela cannot read this file")


def ends_with_constants(graph: Graph) -> set[Operation]:
    """Vela takes a block's input that has data for a constant, which needs no writer."""
    return {end for end, kind in graph.storage_traits if kind == "passes-on-constants"}


def unused_operations(graph: Graph, function: Operation) -> set[Operation]:
    """Vela works back from the results, so it never meets these."""
    unused: set[Operation] = set()
    for block in blocks(function):
        if not any(end.operands for end in block.operations[-1:]):
            continue
        for operation in reversed(block.operations):
            users = (user for each in operation.results for user in graph.users.get(each, ()))
            if operation.results and not operation.regions and unused.issuperset(users):
                unused.add(operation)
    return unused
