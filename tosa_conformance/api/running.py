"""Runs a graph in NumPy, to find the faults that depend on data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from ..dialect.kernels import Array
from ..formats import opened
from ..interpreter.execution import ANY_TARGET, run_graph
from ..interpreter.interpreter import Observer
from ..ir import Graph
from ..validator.report import ValidationReport, assemble

__all__ = ["RunResult", "result_of", "run"]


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


def result_of(graph: Graph, inputs: Any, observe: Observer | None = None) -> RunResult:
    execution = run_graph(graph, inputs, observe)
    report = assemble(
        graph, execution.findings, ANY_TARGET, execution.op_counts, 0, {}, with_context=False
    )
    return RunResult(execution.outputs, replace(report, is_of_run=True))
