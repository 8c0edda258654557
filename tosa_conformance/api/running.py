"""`run`: a graph on inputs, in NumPy, to find the faults that depend on data."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..dialect.kernels import Array
from ..formats import opened
from ..interpreter.execution import ANY_TARGET, run_graph
from ..interpreter.listeners import Progress
from ..ir import Graph
from ..validator import check
from .validation import ValidationReport, report_on


class RunResult(NamedTuple):
    """`outputs` is None if the graph has no meaning, or cannot be run to its end."""

    outputs: tuple[Array, ...] | None
    report: ValidationReport

    @property
    def ok(self) -> bool:
        return self.report.ok


def run(module: Any, inputs: Any = ()) -> RunResult:
    """Run the entry function, with the specification's arithmetic. It needs no target.

    `module` is what `validate` takes. `inputs` are array-likes, by position or in a mapping by the
    graph's names; those that do not fit the function raise TosaInputError.
    """
    with opened(module) as document:
        return result_of(document.graph(), inputs)


def result_of(graph: Graph, inputs: Any, progress: Progress | None = None) -> RunResult:
    verdict = check(graph, ANY_TARGET)
    execution = run_graph(graph, inputs, progress, verdict=verdict)
    verdict.findings, verdict.options = execution.findings, ANY_TARGET
    verdict.skipped, verdict.is_of_run = 0, True
    return RunResult(execution.outputs, report_on(graph, verdict))
