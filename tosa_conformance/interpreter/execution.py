"""A whole run: whether the graph has a meaning, its outputs, and what was met on the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..dialect.bounds import Bounds
from ..dialect.kernels import Array
from ..ir import Graph, Located, Operation, Shape, Value
from ..ir.graph import entry_function
from ..validator import check, fatal_findings
from ..validator.engine import Verdict
from ..validator.options import largest_target
from .inputs import bind_inputs
from .listeners import Listener, NonFiniteTracer, Progress, ProgressListener
from .runner import Runner
from .sampling import HALVINGS, draw_inputs

ANY_TARGET = largest_target()

# Faults that no kernel sees, and in spite of which a frontend's graph has a meaning.
_SEEN_BY_RULES = ("stride-remainder", "int4-range")


class Execution(NamedTuple):
    outputs: tuple[Array, ...] | None
    findings: list[Located]
    inputs: Sequence[Array] = ()


class RandomInputs:
    """Stands for seeded inputs, which are drawn to suit the graph."""


def run_graph(
    graph: Graph,
    inputs: Any,
    progress: Progress | None = None,
    *,
    verdict: Verdict | None = None,
    reshaping: bool = False,
    function: Operation | None = None,
) -> Execution:
    """`verdict` is the graph's on ANY_TARGET, if the caller has it."""
    verdict = verdict or check(graph, ANY_TARGET)
    if fatal := fatal_findings(verdict):
        return Execution(None, _observed(fatal))
    runner, function = Runner(graph), function or entry_function(graph)
    listeners = [ProgressListener(graph, progress)] if progress else []
    if isinstance(inputs, RandomInputs):
        execution = on_drawn_inputs(runner, function, listeners)
    else:
        arrays = bind_inputs(function, inputs, reshaping=reshaping)
        execution = _execute(runner, function, arrays, listeners)
    known = [each for each in verdict.findings if each[1].rule in _SEEN_BY_RULES]
    return execution._replace(findings=_observed(known + execution.findings))


def on_drawn_inputs(
    runner: Runner,
    function: Operation,
    listeners: Sequence[Listener] = (),
    shapes: Mapping[Value, Shape] = {},
    ranges: Mapping[Value, Bounds] = {},
) -> Execution:
    for halvings in HALVINGS:
        inputs = draw_inputs(runner.graph, function, halvings, shapes, ranges)
        execution = _execute(runner, function, inputs, listeners)
        if all(finding.rule != "index-range" for _, finding in execution.findings):
            break
    return execution


def _execute(
    runner: Runner, function: Operation, inputs: Sequence[Array], listeners: Sequence[Listener]
) -> Execution:
    """The graph is run a second time only to say where a NaN or an infinity came from."""
    results, findings = runner.run(function, inputs, *listeners)
    if results is None:
        return Execution(None, findings, inputs)
    if tracer := NonFiniteTracer.for_results(results):
        traced = runner.run(function, inputs, tracer=tracer).results
        findings += tracer.findings_for(traced) if traced else []
    # A result may be a view of an input, or a splat.
    return Execution(tuple(each.array.copy() for each in results), findings, inputs)


def _observed(findings: list[Located]) -> list[Located]:
    return [(operation, each._replace(is_observed=True)) for operation, each in findings]
