"""What each subcommand does. Each returns the exit code."""

from __future__ import annotations

import json
import shlex
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator

from .. import inference
from ..common.errors import TosaInputError, UsageError
from ..common.wording import counted
from ..graph import Graph
from ..options import Severity, TosaValidationOptions, spellings
from ..options.fixes import FIXES, Safety
from ..report import ValidationReport, storage, text
from ..validation import validate_graph
from . import files
from .arguments import options_from, target_flags
from .terminal import complain, show, with_progress

CONFORMS, DOES_NOT_CONFORM, UNUSABLE = 0, 1, 2


def check(arguments: Namespace) -> int:
    options = options_from(arguments)
    if arguments.jobs is not None and arguments.jobs < 1:
        raise UsageError("--jobs must be at least 1")
    inputs = files.find_inputs(arguments.files)
    results: Iterable[files.Result] = files.validate_all(inputs, options, arguments.jobs)
    if len(inputs) >= files.MANY_FILES:
        results = with_progress(results, len(inputs))

    codes: Counter[int] = Counter()
    reports: list[tuple[str, ValidationReport]] = []
    unreadable: list[TosaInputError] = []
    for result, name in zip(results, map(files.display_name, inputs), strict=True):
        if isinstance(result, TosaInputError):
            codes[UNUSABLE] += 1
            unreadable.append(result)
            sys.stdout.flush()
            complain(result)
            continue
        codes[CONFORMS if result.ok else DOES_NOT_CONFORM] += 1
        if arguments.format == "text":
            show(
                text.render(
                    result,
                    every_diagnostic=arguments.all,
                    name=name,
                    fixer=_fix_command(arguments, name, result),
                )
            )
        else:
            reports.append((name, result))

    if arguments.format != "text":
        _print_document(arguments.format, reports, unreadable)
    elif len(inputs) > 1:
        tally = (
            f"{codes[CONFORMS]} pass, {codes[DOES_NOT_CONFORM]} fail, {codes[UNUSABLE]} unreadable"
        )
        show([[(f"{counted(len(inputs), 'file')}: {tally}", "bold")]])
    return max(codes)


def fix(arguments: Namespace) -> int:
    from .fixing import fix_file

    return (
        CONFORMS if fix_file(arguments, options_from(arguments, strict=True)) else DOES_NOT_CONFORM
    )


def _fix_command(arguments: Namespace, name: str, report: ValidationReport) -> str:
    command = f"tosa-conformance fix {'-' if name == '<stdin>' else shlex.quote(name)} -o OUT{target_flags(arguments)}"
    fixable = [cause for cause in report.causes if cause.fix]
    if any(cause.rule in FIXES["input-shapes"].rules for cause in fixable):
        command += " --input-shape SHAPE"
    if any(FIXES[cause.fix or ""].safety is Safety.APPROXIMATE for cause in fixable):
        command += " --safety approximate"
    return command


def infer(arguments: Namespace) -> int:
    with files.open_input(arguments.file) as document:
        return _infer(files.display_name(arguments.file), document.graph())


def _infer(name: str, graph: Graph) -> int:
    options = inference.smallest_target(graph)
    if options is None:
        causes = validate_graph(graph, inference.largest_target()).causes
        errors = tuple(cause for cause in causes if cause.severity is Severity.ERROR)
        show(text.render_causes(errors))
        verdict = (
            f"no target allows this graph: {counted(len(errors), 'cause')} above must go first"
        )
        show([[(f"{name}: ", "bold"), (verdict, "bold red")]])
        return DOES_NOT_CONFORM

    show(_smallest_target(name, options, inference.reasons(graph, options)))
    report = validate_graph(graph, options)
    show(text.notes(report))
    if report.unchecked_operations:
        show([text.note(text.unchecked(report))])
    return CONFORMS


def explain(arguments: Namespace) -> int:
    from ..reference import explanations

    if arguments.name:
        print(explanations.explain(arguments.name, all_rows=arguments.all))
    else:
        print(explanations.list_rules())
    return CONFORMS


def _print_document(
    format: str, reports: list[tuple[str, ValidationReport]], unreadable: list[TosaInputError]
) -> None:
    if format == "sarif":
        from ..report.sarif import to_sarif

        document = to_sarif([report for _, report in reports], unreadable)
    else:
        document = storage.run_to_dict(reports, unreadable)
    print(json.dumps(document, indent=1))


def _smallest_target(
    name: str, options: TosaValidationOptions, reasons: dict[str, Counter[str]]
) -> Iterator[text.Line]:
    yield [(f"{name}: ", "bold"), (f"smallest target: {spellings.as_words(options)}", "bold green")]
    for part, operations in reasons.items():
        yield [(f"  {part}", "blue"), (f" for {text.operator_counts(operations)}", "")]
    yield []
    forms = {
        "flags": spellings.as_flags,
        "Python": spellings.as_python,
        "upstream": spellings.as_upstream,
        "ExecuTorch": spellings.as_executorch,
    }
    for label, spell in forms.items():
        yield [(f"{label:>10}: ", "blue"), (spell(options), "")]
