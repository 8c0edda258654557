"""A whole run: whether the graph has a meaning, its outputs, and what was met on the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..dialect.kernels import Array
from ..ir import Graph, Located, Operation, Shape, Value
from ..ir.functions import entry_function
from ..validator import check, engine_for
from ..validator.options.validation_options import largest_target
from ..validator.specification import leaves_no_meaning
from .inputs import bind_inputs
from .interpreter import Interpreter, Observer
from .sampling import draw_inputs
from .steps import StoppedError
from .tracing import NonFiniteTracer

ANY_TARGET = largest_target()

# Faults that no kernel sees, and in spite of which a frontend's graph has a meaning.
_SEEN_BY_RULES = ("stride-remainder", "int4-range")
_HALVINGS = (0, 1, 3, 6, 64)  # of the range of drawn indices, until they are in range


class Execution(NamedTuple):
    outputs: tuple[Array, ...] | None
    findings: list[Located]
    op_counts: Mapping[str, int] = {}
    inputs: Sequence[Array] = ()


class RandomInputs:
    """Stands for seeded inputs, which are drawn to suit the graph."""


def run_graph(
    graph: Graph, inputs: Any, observe: Observer | None = None, *, reshaping: bool = False
) -> Execution:
    verdict = check(graph, ANY_TARGET, engine_for())
    if fatal := [each for each in verdict.findings if leaves_no_meaning(verdict.analysis, *each)]:
        return Execution(None, _observed(fatal), verdict.op_counts)
    function = entry_function(graph)
    if isinstance(inputs, RandomInputs):
        execution = on_drawn_inputs(graph, function, observe)
    else:
        arrays = bind_inputs(function, inputs, reshaping=reshaping)
        execution = _execute(graph, function, arrays, observe)
    known = [each for each in verdict.findings if each[1].rule in _SEEN_BY_RULES]
    findings = _observed(known + execution.findings)
    return execution._replace(findings=findings, op_counts=verdict.op_counts)


def on_drawn_inputs(
    graph: Graph,
    function: Operation,
    observe: Observer | None = None,
    shapes: Mapping[Value, Shape] = {},
) -> Execution:
    for halvings in _HALVINGS:
        execution = _execute(
            graph, function, draw_inputs(graph, function, halvings, shapes), observe
        )
        if all(finding.rule != "index-range" for _, finding in execution.findings):
            break
    return execution


def _execute(
    graph: Graph, function: Operation, inputs: Sequence[Array], observe: Observer | None = None
) -> Execution:
    """Of a graph that has a meaning. It runs twice only to say where a NaN came from."""
    interpreter = Interpreter(graph, observe=observe)
    try:
        results = interpreter.call(function, inputs)
        findings = list(interpreter.tracer.findings.values())
        if blame := NonFiniteTracer.for_results(results):
            findings += blame.findings_for(Interpreter(graph, blame).call(function, inputs))
    except StoppedError as stop:
        return Execution(None, [*interpreter.tracer.findings.values(), stop.located], inputs=inputs)
    # A result may be a view of an input, or a splat.
    return Execution(tuple(each.array.copy() for each in results), findings, inputs=inputs)


def _observed(findings: list[Located]) -> list[Located]:
    return [(operation, each._replace(is_observed=True)) for operation, each in findings]
