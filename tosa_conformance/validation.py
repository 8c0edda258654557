"""Reader, rules and report, wired together."""

from __future__ import annotations

from typing import Any

from .formats import opened
from .graph import Graph
from .options import Target, TosaValidationOptions
from .report import ValidationReport, assemble
from .rules import Engine, Verdict, check, engine_for


def validate(module: Any, options: TosaValidationOptions | None = None) -> ValidationReport:
    """Check a graph against the TOSA specification, without changing it.

    `module` is an MLIR Module or Operation of any host, a str of MLIR text, a path object, or the
    bytes of a file. A graph that breaks rules gives a report with errors; input that cannot be
    read raises TosaInputError.
    """
    require_options(options)
    with opened(module) as document:
        return validate_graph(document.graph(), options or TosaValidationOptions())


def require_options(options: object) -> None:
    if options is not None and not isinstance(options, TosaValidationOptions):
        raise TypeError(
            f"options is a {type(options).__name__}; pass TosaValidationOptions(...), or"
            " TosaValidationOptions.parse(text)"
        )


def engine_of(target: Target) -> Engine:
    return engine_for()


def judge(graph: Graph, options: TosaValidationOptions) -> Verdict:
    return check(graph, options, engine_for())


def validate_graph(graph: Graph, options: TosaValidationOptions) -> ValidationReport:
    return report_on(graph, judge(graph, options), options)


def report_on(graph: Graph, verdict: Verdict, options: TosaValidationOptions) -> ValidationReport:
    resolved = verdict.options or options.resolve()
    return assemble(graph, verdict.findings, resolved, verdict.op_counts, verdict.skipped)
