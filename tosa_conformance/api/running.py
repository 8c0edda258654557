"""`run`: a graph on inputs, in NumPy, to find the faults that depend on data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from ..dialect.kernels import Array
from ..formats import opened
from ..interpreter.execution import ANY_TARGET, run_graph
from ..interpreter.listeners import Progress
from ..ir import Graph, Located
from ..ir.graph import entry_function
from ..validator import check
from ..validator.engine import Verdict
from .validation import ValidationReport, report_on


class RunResult(NamedTuple):
    """`outputs` is None if the graph has no meaning, or cannot be run to its end."""

    outputs: tuple[Array, ...] | None
    report: ValidationReport

    @property
    def ok(self) -> bool:
        return self.report.ok


def run(module: Any, inputs: Any = (), *, function: str | None = None) -> RunResult:
    """Run the entry function, or the one that is named, with the specification's arithmetic.

    `module` is what `validate` takes; no target is needed. `inputs` are array-likes, by position or
    in a mapping by the graph's names; those that do not fit the function raise TosaInputError.
    """
    with opened(module) as document:
        return result_of(document.graph(), inputs, function)


def result_of(
    graph: Graph, inputs: Any, function: str | None = None, progress: Progress | None = None
) -> RunResult:
    verdict = check(graph, ANY_TARGET)
    chosen = None if function is None else entry_function(graph, function)
    execution = run_graph(graph, inputs, progress, verdict=verdict, function=chosen)
    return RunResult(execution.outputs, report_of_run(graph, execution.findings, verdict))


def report_of_run(
    graph: Graph, findings: list[Located], verdict: Verdict | None = None
) -> ValidationReport:
    """`verdict` is the graph's on ANY_TARGET, if the caller has it."""
    verdict = verdict or check(graph, ANY_TARGET)
    verdict.findings, verdict.options, verdict.skipped = findings, ANY_TARGET, 0
    return replace(report_on(graph, verdict), is_of_run=True)
