"""The `compare` command."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

from ..api.comparing import ComparisonResult, compare_documents
from ..ir.messages import UsageError
from ..ir.saving import save
from ..validator.report import text
from . import files
from .arrays import RANDOM, read_arrays, read_ranges, write_arrays
from .rendering import render
from .terminal import CONFORMS, DOES_NOT_CONFORM, progress_bar, show


def compare(arguments: Namespace) -> int:
    _require_usable(arguments)
    is_search = arguments.inputs in (None, [RANDOM])
    inputs = None if is_search else read_arrays(arguments.inputs)
    with (
        files.open_input(arguments.before) as before,
        files.open_input(arguments.after) if arguments.after else nullcontext() as after,
        progress_bar("Comparing") as progress,
    ):
        result = compare_documents(
            before,
            after,
            inputs,
            read_ranges(arguments.input_range),
            arguments.tolerance,
            finite=arguments.finite,
            progress=progress,
        )
    if arguments.save_inputs and result.inputs is not None:
        write_arrays(arguments.save_inputs, result.inputs)
    _report(arguments, result)
    return CONFORMS if result.ok else DOES_NOT_CONFORM


def _require_usable(arguments: Namespace) -> None:
    graphs, saved = list(filter(None, [arguments.before, arguments.after])), arguments.save_inputs
    if graphs == [files.STANDARD_INPUT] * 2:
        raise UsageError("only one of the two graphs can come from standard input")
    if saved is not None:
        if not saved.lower().endswith(".npz"):
            raise UsageError(f"the inputs go into an .npz file, not into {saved}")
        files.require_not_an_input(saved, [*graphs, *(arguments.inputs or ())])
    if arguments.output is not None:
        files.require_not_a_graph(arguments.output, graphs)
        files.require_not_an_input(arguments.output, arguments.inputs or ())
    if arguments.format == "model-explorer":
        files.require_one_tosa_file(graphs[-1:])


def _report(arguments: Namespace, result: ComparisonResult) -> None:
    name, is_text = (
        files.display_name(arguments.after or arguments.before),
        arguments.format in (None, "text"),
    )
    pieces: Iterable[str]
    if is_text:
        pieces = (text.plain([line]) + "\n" for line in _as_text(arguments, result))
    else:
        pieces = render(arguments.format, [(name, result.report)], [], by_cause=False)
    if arguments.output not in (None, files.STANDARD_INPUT):
        save(arguments.output, (piece.encode(errors="backslashreplace") for piece in pieces))
    elif is_text:
        show(_as_text(arguments, result))
    else:
        sys.stdout.writelines(pieces)


def _as_text(arguments: Namespace, result: ComparisonResult) -> Iterator[text.Line]:
    yield from text.render_findings(result.report, every_diagnostic=True)
    if arguments.quiet:
        return
    if result.inputs and arguments.save_inputs and arguments.after:
        graph = arguments.before if arguments.after == files.STANDARD_INPUT else arguments.after
        words = [
            "run",
            graph,
            "--function",
            str(result.function),
            "--inputs",
            arguments.save_inputs,
        ]
        yield text.note(f"the inputs are saved; to run them: tosa-conformance {shlex.join(words)}")
    elif result.inputs and not arguments.save_inputs and arguments.inputs in (None, [RANDOM]):
        yield text.note("--save-inputs OUT.npz keeps the inputs that show this")
    yield from text.render_verdict(
        result.report, files.display_name(arguments.after or arguments.before), None
    )
