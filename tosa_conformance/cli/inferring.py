"""The `infer` command."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from ..api import inference
from ..api.validation import ValidationReport, examine, report_on
from ..ir import Graph
from ..ir.messages import TosaInputError, counted
from ..validator.options import Severity, TosaValidationOptions, largest_target, strings
from ..validator.options.names import BUILT_IN
from ..validator.report import text
from ..validator.report.diagnostics import Cause
from ..validator.report.storage import json_pieces
from . import files
from .files import Project
from .terminal import CONFORMS, DOES_NOT_CONFORM, show

_SPELLINGS = {
    "flags": strings.as_flags,
    "Python": strings.as_python,
    "upstream": strings.as_upstream,
    "ExecuTorch": strings.as_executorch,
}

Graphs = Mapping[str, Graph]


def infer(arguments: Namespace) -> int:
    with ExitStack() as stack:
        graphs = {}
        for input in files.find_inputs(
            arguments.files, Project(arguments).excludes, force=bool(arguments.force_exclude)
        ):
            if isinstance(input, TosaInputError):
                raise input
            graphs[files.display_name(input)] = stack.enter_context(files.open_input(input)).graph()
        options = inference.smallest_target(list(graphs.values()))
        if arguments.format == "json":
            sys.stdout.writelines([*json_pieces(_as_json(graphs, options)), "\n"])
        else:
            show(_as_text(graphs, options))
    return CONFORMS if options else DOES_NOT_CONFORM


def _as_json(graphs: Graphs, options: TosaValidationOptions | None) -> dict[str, Any]:
    every = list(graphs.values())
    spelled = {name.lower(): spell(options) for name, spell in _SPELLINGS.items() if options}
    return {
        "format_version": 1,
        "files": list(graphs),
        "options": options and options.to_dict(),
        "spellings": spelled,
        "reasons": inference.reasons(every, options) if options else {},
        "devices": inference.devices_taking(every),
        "blockers": [
            {"file": name, "rule": cause.rule, "title": cause.title, "count": cause.count}
            for name, report in ({} if options else _on_largest_target(graphs)).items()
            for cause in _blockers(report)
        ],
    }


def _as_text(graphs: Graphs, options: TosaValidationOptions | None) -> Iterator[text.Line]:
    every = list(graphs.values())
    name = next(iter(graphs)) if len(graphs) == 1 else counted(len(graphs), "file")
    if options:
        yield from _target(name, options, inference.reasons(every, options))
    else:
        yield from _no_target(name, _on_largest_target(graphs))
    taking = inference.devices_taking(every)
    refusing = [device for device in BUILT_IN if device not in taking]
    devices = (", ".join(taking) or "none") + (
        f"; not {', '.join(refusing)}" if taking and refusing else ""
    )
    yield [(f"{'devices':>10}: ", "blue"), (devices, "")]
    for graph in every:
        if options:
            report = report_on(graph, examine(graph, options))
            yield from text.notes(report)
            if report.unchecked_operations:
                yield text.note(text.unchecked(report))


def _on_largest_target(graphs: Graphs) -> dict[str, ValidationReport]:
    return {name: report_on(each, examine(each, largest_target())) for name, each in graphs.items()}


def _blockers(report: ValidationReport) -> list[Cause]:
    return [cause for cause in report.causes if cause.severity is Severity.ERROR]


def _no_target(name: str, reports: Mapping[str, ValidationReport]) -> Iterator[text.Line]:
    hints: set[str] = set()
    for report in reports.values():
        yield from text.render_causes(report, _blockers(report), hints)
    count = counted(sum(len(_blockers(each)) for each in reports.values()), "cause")
    what = "this graph" if len(reports) == 1 else "them all"
    yield [
        (f"{name}: ", "bold"),
        (f"no target allows {what}: {count} above must go first", "bold red"),
    ]


def _target(
    name: str, options: TosaValidationOptions, reasons: dict[str, Counter[str]]
) -> Iterator[text.Line]:
    yield [(f"{name}: ", "bold"), (f"smallest target: {strings.as_words(options)}", "bold green")]
    for part, operations in reasons.items():
        yield [(f"  {part}", "blue"), (f" for {text.operator_counts(operations)}", "")]
    yield []
    for label, spell in _SPELLINGS.items():
        yield [(f"{label:>10}: ", "blue"), (spell(options), "")]
