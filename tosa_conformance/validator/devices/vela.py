"""What Vela asks of a graph and its file for every Ethos-U, where no table can say it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial
from math import prod
from typing import NamedTuple

from ...dialect.families import CONVOLUTIONS
from ...dialect.shapes import around
from ...dialect.view import Op
from ...ir import FUNCTIONS, Finding, Graph, Located, Operation, blocks, children, walk
from ...ir.findings import Excess
from ...ir.graph import callers_of, ends_of, has_plain_body, only_entry
from ..call import Call, Findings
from ..rules import Scope, rule, structure_rule
from .limits import device_of, limits_in_force, tolerated
from .neighbours import (
    ancestors_of,
)

_FOLDED = ("const", "identity", "reshape", "mul", "logical_left_shift")
_UNREADABLE = {
    "external-data": "its data is stored by offset and size, which Vela cannot read",
    "graph-named-by-region": "it names a nested graph by its region, and Vela looks for a block",
}
_WHEN_COMPILED = (
    *("device-axis", "device-constant", "device-dimension", "device-follower", "device-kernel"),
    *("device-operator", "device-resize", "device-stride", "device-type"),
)
_REMOVE_INPUT = "Remove that input."
_REWRITE = "Write the file anew: tosa-conformance convert FILE -o OUT.tosa."

_TRANSPOSED_AXES = (
    ("OH", "KH", "y", "out_pad_top", "out_pad_bottom"),
    ("OW", "KW", "x", "out_pad_left", "out_pad_right"),
)

LONGEST_AXIS = 1 << 16
_DEEPEST_I32 = 1 << 14  # where the last axis stays, an i32 is copied as four i8


@rule(
    *CONVOLUTIONS,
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
    for op in ancestors_of(call, name):
        is_dropped = (
            op.name == "transpose" and call.analysis.is_sound(op.operation) and only_reshapes(op)
        )
        if op.name not in (*_FOLDED, "const_shape") and not is_dropped:
            return op.name
    return None


@rule("transpose_conv2d", when=lambda call: device_of(call).table.family == "ethos-u85")
def crops_within_a_stride(call: Call) -> Findings:
    """Vela computes whole strides, and fails to cut several lines out of less than one."""
    for size, kernel, axis, start, end in _TRANSPOSED_AXES:
        if known := call.known(size, kernel, f"stride_{axis}", start, end):
            length, taps, stride, before, after = known
            is_cropped = after < 0 or (before < 0 and taps + after >= stride)
            if is_cropped and 1 < length < stride:
                message = (
                    f"out_pad crops {size} to {length}, which Vela fails on at stride {stride}"
                )
                hint = "Leave out_pad at 0, and slice the result."
                yield Finding("device-stride", message, hint)


@structure_rule("func.return", "tosa.yield")
def results_are_written(end: Operation, scope: Scope) -> Findings:
    device = scope.module.options.device
    if scope.parent is None:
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
def has_results(function: Operation, scope: Scope) -> Findings:
    if has_plain_body(function) and not ends_of(function)[1].operands:
        message = "it has no results, and Vela compiles only what leads to one"
        yield Finding("device-result", message, "Return a tensor that it computes.")


@structure_rule(*FUNCTIONS)
def unused_inputs(function: Operation, scope: Scope) -> Findings:
    """Vela reads every input, also one on which no operation is there to be blamed."""
    if not has_plain_body(function):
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


def review(graph: Graph, findings: Sequence[Located]) -> Iterator[Located]:
    """Waives the findings that Vela never meets, and adds those about the whole file."""
    unused_in = cache(partial(_unused_operations, graph))
    # Vela takes a block's input that has data for a constant, which needs no writer.
    sound_ends = {end for end, kind in graph.storage_traits if kind == "passes-on-constants"}
    for operation, finding in findings:
        if finding.rule == "device-result" and operation in sound_ends:
            continue
        owner = graph.parents.get(operation) if finding.rule in _WHEN_COMPILED else None
        if owner and operation in unused_in(owner):
            finding = tolerated(finding, "nothing uses its result, so Vela drops it")
        yield operation, finding
    for operation, kind in graph.storage_traits:
        if message := _UNREADABLE.get(kind):
            yield operation, Finding("device-file", message, _REWRITE, "Vela cannot read this file")
    yield from _uncompiled_functions(graph)


def _uncompiled_functions(graph: Graph) -> Iterator[Located]:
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


def _unused_operations(graph: Graph, function: Operation) -> set[Operation]:
    """The operations that no result depends on. Vela works back from the results."""
    unused: set[Operation] = set()
    for block in blocks(function):
        if not any(end.operands for end in block.operations[-1:]):
            continue
        for operation in reversed(block.operations):
            users = (user for each in operation.results for user in graph.users.get(each, ()))
            if operation.results and not operation.regions and unused.issuperset(users):
                unused.add(operation)
    return unused


class _Swap(NamedTuple):
    view: tuple[int, ...]
    first: int
    second: int


def is_reshape(shape: Sequence[int | None], perms: Sequence[int]) -> bool:
    """Vela drops a transpose of the graph that moves only dimensions of 1."""
    moved = [axis for axis in perms if shape[axis] != 1]
    return moved == sorted(moved)


def only_reshapes(sound: Op) -> bool:
    if sound.name == "transpose" and (shape := sound.data[0].type.shape) is not None:
        return is_reshape(shape, sound.attribute("perms"))
    return sound.name in ("reshape", "identity")


def transpose_excess(shape: Sequence[int], perms: Sequence[int], element: str) -> Excess | None:
    """The first size that is too large for one of the steps."""
    result = [shape[axis] for axis in perms]
    if (longest := max(*shape[-3:], *result[-3:])) > LONGEST_AXIS:
        return Excess("an axis", longest, LONGEST_AXIS)
    for view, first, second in _sorting_swaps(list(shape), list(perms)):
        if max(view) > LONGEST_AXIS:
            return Excess("a merged axis", max(view), LONGEST_AXIS)
        if element == "i32" and first == 0:
            # The outer two are swapped by way of their neighbour, which is then the last.
            depth = view[2] if second == 1 else view[1]
            if depth > _DEEPEST_I32:
                return Excess("a last axis of i32", depth, _DEEPEST_I32)
    return None


def _sorting_swaps(shape: list[int], perms: list[int]) -> Iterator[_Swap]:
    order = list(range(len(shape)))
    for place, wanted in enumerate(perms):
        if (found := order.index(wanted)) != place:
            yield from _swaps(shape, place, found)
            shape, order = _swapped(shape, place, found), _swapped(order, place, found)


def _swaps(shape: list[int], first: int, second: int) -> Iterator[_Swap]:
    last, outer = len(shape) - 1, len(shape) - 3
    if first >= outer and prod(shape[: max(outer, 0)]) == 1:
        yield _Swap((1, 1, *shape)[-3:], first - outer, second - outer)
    elif (first, second) == (0, 1):
        yield _Swap(around(shape, 1), 0, 1)
    elif first == last - 1:
        yield _Swap(around(shape, first), 1, 2)
    elif first > 0:  # it goes to the front, and the other comes back
        yield _Swap(around(shape, first), 0, 1)
        yield from _swaps([shape[first], *shape[:first], *shape[first + 1 :]], 0, second)
        yield _Swap(around(_swapped(shape, first, second), first), 0, 1)
    elif second < last:
        yield _Swap(around(shape, second), 1, 2)
        yield from _swaps([*shape[:second], *shape[second + 1 :], shape[second]], 0, last)
        yield _Swap(around(_swapped(shape, first, second), second), 1, 2)
    else:
        yield _Swap((shape[0], prod(shape[1:-1]), shape[-1]), 0, 2)


def _swapped(entries: list[int], first: int, second: int) -> list[int]:
    swapped = entries.copy()
    swapped[first], swapped[second] = entries[second], entries[first]
    return swapped
