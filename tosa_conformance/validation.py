"""Reader, rules and report, wired together."""

from __future__ import annotations

from typing import Any

from .collector import collector_paused
from .graph import Graph
from .options import TosaValidationOptions
from .readers import read
from .report import ValidationReport, assemble
from .rules import check


def validate(module: Any, options: TosaValidationOptions | None = None) -> ValidationReport:
    """Check a graph against the TOSA specification, without changing it.

    `module` is an MLIR Module or Operation of any host, a str of MLIR text, a path object, or the
    bytes of a file. A graph that breaks rules gives a report with errors; input that cannot be
    read raises TosaInputError.
    """
    if options is not None and not isinstance(options, TosaValidationOptions):
        raise TypeError(
            f"options is a {type(options).__name__}; pass TosaValidationOptions(...), or"
            " TosaValidationOptions.parse(text)"
        )
    with collector_paused():
        return validate_graph(read(module), options or TosaValidationOptions())


def validate_graph(graph: Graph, options: TosaValidationOptions) -> ValidationReport:
    verdict = check(graph, options)
    resolved = verdict.options or options.resolve()
    return assemble(graph, verdict.findings, resolved, verdict.op_counts, verdict.skipped)
