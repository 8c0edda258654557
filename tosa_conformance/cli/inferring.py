"""The `infer` command."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from ..api import inference
from ..api.validation import validate_graph
from ..ir import Graph
from ..ir.errors import TosaInputError
from ..ir.wording import counted
from ..validator.options import Severity, TosaValidationOptions, spellings
from ..validator.options.device_files import BUILT_IN
from ..validator.options.validation_options import largest_target
from ..validator.report import Cause, text
from ..validator.report.streaming import json_pieces
from . import files
from .codes import CONFORMS, DOES_NOT_CONFORM
from .project import Project
from .terminal import show

_SPELLINGS = {
    "flags": spellings.as_flags,
    "Python": spellings.as_python,
    "upstream": spellings.as_upstream,
    "ExecuTorch": spellings.as_executorch,
}

Graphs = Mapping[str, Graph]


def infer(arguments: Namespace) -> int:
    with ExitStack() as stack:
        graphs = {}
        for input in files.find_inputs(arguments.files, Project(arguments).excludes):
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
            for name, causes in ({} if options else _blockers(graphs)).items()
            for cause in causes
        ],
    }


def _as_text(graphs: Graphs, options: TosaValidationOptions | None) -> Iterator[text.Line]:
    every = list(graphs.values())
    name = next(iter(graphs)) if len(graphs) == 1 else counted(len(graphs), "file")
    if options:
        yield from _target(name, options, inference.reasons(every, options))
    else:
        yield from _no_target(name, _blockers(graphs))
    taking = inference.devices_taking(every)
    refusing = [device for device in BUILT_IN if device not in taking]
    devices = (", ".join(taking) or "none") + (
        f"; not {', '.join(refusing)}" if taking and refusing else ""
    )
    yield [(f"{'devices':>10}: ", "blue"), (devices, "")]
    for graph in every:
        if options:
            report = validate_graph(graph, options)
            yield from text.notes(report)
            if report.unchecked_operations:
                yield text.note(text.unchecked(report))


def _blockers(graphs: Graphs) -> dict[str, tuple[Cause, ...]]:
    largest = largest_target()
    causes = {name: validate_graph(graph, largest).causes for name, graph in graphs.items()}
    return {
        name: tuple(cause for cause in found if cause.severity is Severity.ERROR)
        for name, found in causes.items()
    }


def _no_target(name: str, blockers: Mapping[str, tuple[Cause, ...]]) -> Iterator[text.Line]:
    hints: set[str] = set()
    for causes in blockers.values():
        yield from text.render_causes(causes, hints)
    count = counted(sum(map(len, blockers.values())), "cause")
    what = "this graph" if len(blockers) == 1 else "them all"
    yield [
        (f"{name}: ", "bold"),
        (f"no target allows {what}: {count} above must go first", "bold red"),
    ]


def _target(
    name: str, options: TosaValidationOptions, reasons: dict[str, Counter[str]]
) -> Iterator[text.Line]:
    yield [(f"{name}: ", "bold"), (f"smallest target: {spellings.as_words(options)}", "bold green")]
    for part, operations in reasons.items():
        yield [(f"  {part}", "blue"), (f" for {text.operator_counts(operations)}", "")]
    yield []
    for label, spell in _SPELLINGS.items():
        yield [(f"{label:>10}: ", "blue"), (spell(options), "")]
