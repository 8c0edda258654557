"""The `run` command."""

from __future__ import annotations

from argparse import Namespace

import numpy

from ..api.running import RunResult, result_of
from ..dialect.kernels import Array
from ..dialect.kernels.step import widened
from ..ir.graph import ends_of, only_entry
from ..ir.messages import UsageError, counted
from ..ir.messages import show as show_shape
from ..validator.report import text
from . import files
from .arrays import read_inputs, write_arrays
from .terminal import CONFORMS, DOES_NOT_CONFORM, progress_bar, show

_VALUES_SHOWN = 6


def run(arguments: Namespace) -> int:
    name, output = files.display_name(arguments.file), arguments.output
    if output is not None:
        if not output.lower().endswith((".npz", ".npy")):
            raise UsageError(f"the results go into an .npz or a .npy file, not into {output}")
        files.require_not_an_input(output, [arguments.file, *(arguments.inputs or ())])
    inputs = read_inputs(arguments.inputs)
    with files.open_input(arguments.file) as document:
        graph = document.graph()
        if arguments.inputs is None and (entry := only_entry(graph)) and ends_of(entry)[0]:
            raise UsageError(f"{name} has inputs; add --inputs ARRAYS, or --inputs random")
        with progress_bar("Running") as progress:
            result = result_of(graph, inputs, arguments.function, progress)
    if output is not None and result.outputs is not None:
        write_arrays(output, result.outputs)

    show(text.render_findings(result.report, every_diagnostic=arguments.all))
    show(_described(index, array) for index, array in enumerate(result.outputs or ()))
    verdict = (_summary(result, output), "bold green" if result.ok else "bold red")
    show([[(f"{name}: ", "bold"), verdict]])
    return CONFORMS if result.ok else DOES_NOT_CONFORM


def _described(index: int, array: Array) -> text.Line:
    first = ", ".join(map(str, widened(numpy.asarray(array.flat[:_VALUES_SHOWN]))))
    more = ", ..." if array.size > _VALUES_SHOWN else ""
    return [
        (f"result {index}: ", "blue"),
        (f"{array.dtype}{show_shape(array.shape)} {first}{more}", ""),
    ]


def _summary(result: RunResult, output: str | None) -> str:
    if result.outputs is None:
        return f"the run has no results: {text.finding_counts(result.report)}"
    written = f"; wrote {counted(len(result.outputs), 'result')} to {output}" if output else ""
    return text.summary(result.report) + written
