"""The `reduce` command."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..api.reducing import Reduction
from ..api.validation import examine, trials_of
from ..formats import Document
from ..formats.outputs import Output, converted, output_format, without_program
from ..ir import DATA_ATTRIBUTES, walk
from ..ir.messages import UsageError, counted
from ..ir.operations import STRUCTURE
from ..ir.saving import save
from ..transforms.reduction import Inputs
from ..validator.options.catalog import RULES
from ..validator.options.names import unknown_name
from ..validator.report.text import note
from . import files
from .arrays import read_inputs, write_arrays
from .terminal import CONFORMS, progress_bar, show

Test = Callable[[Output, Inputs], bool]

_SUFFIXES = {"tosa": ".tosa", "bytecode": ".mlirbc"}
_PLACEHOLDER = re.compile(r"\{(inputs)?\}")
_NOT_RUN = (126, 127)  # a shell's exit codes for a command that it cannot start


def reduce(arguments: Namespace) -> int:
    project, arrays = files.Project(arguments), os.path.splitext(arguments.output)[0] + ".npz"
    _require_usable(arguments)
    project.require_not_ours(arguments.output, [arguments.file])
    for path in (arguments.output, *([arrays] if arguments.inputs else [])):
        files.require_not_an_input(path, [arguments.file, *(arguments.inputs or ())])
    inputs = read_inputs(arguments.inputs) if arguments.inputs else None

    with files.open_input(arguments.file) as opened, tempfile.TemporaryDirectory() as folder:
        document = without_program(opened)
        format = output_format(document, arguments.output)
        command = _Command(
            arguments, Path(folder, f"candidate{_SUFFIXES.get(document.format, '.mlir')}")
        )
        test = command.fails if arguments.test else _finding(arguments, project)
        reduction = Reduction(document, inputs, test)
        with progress_bar("Reducing") as progress:
            reduction.run(partial(_save, reduction, arguments.output, format, arrays), progress)
        with reduction.output.reopened(None) as result:
            left = f"{_size(result):,} of {counted(_size(document), 'operation')} left"

    summary = f"{left}, after {counted(reduction.tests, 'test')}"

    if command.hung:
        show([note(f"{counted(command.hung, 'test')} stopped at the limit, as not failing")])
    beside = f"; its inputs are in {arrays}" if arguments.inputs else ""
    show([[(f"{arguments.output}: ", "bold"), (summary + beside, "bold green")]])
    return CONFORMS


def _require_usable(arguments: Namespace) -> None:
    if arguments.output == files.STANDARD_INPUT:
        raise UsageError("reduce keeps the best so far in a file; name one with -o")
    if arguments.rule and arguments.rule not in RULES:
        raise unknown_name("rule", arguments.rule, RULES)
    if arguments.match is not None and not arguments.test:
        raise UsageError("--match is for --test")
    if arguments.test is not None and "{}" not in arguments.test:
        raise UsageError("the command of --test needs {} where the graph's path goes")
    if "{inputs}" in (arguments.test or "") and not arguments.inputs:
        raise UsageError("{inputs} needs --inputs ARRAYS, or --inputs random")
    if not 0 < arguments.timeout < 1e6:
        raise UsageError("--timeout is a number of seconds above 0")


def _finding(arguments: Namespace, project: files.Project) -> Test:
    options = project.options(arguments.file)

    def fails(output: Output, inputs: Inputs) -> bool:
        with output.reopened(files.display_name(arguments.file)) as document:
            verdict = examine(document.graph(), options, trials_of(inputs, None, None))
        return any(finding.rule == arguments.rule for _, finding in verdict.findings)

    return fails


class _Command:
    """The user's test. Only paths of our own making are put into it."""

    def __init__(self, arguments: Namespace, graph: Path) -> None:
        self.hung = 0
        self._arguments = arguments
        self._graph, self._arrays = graph, graph.with_suffix(".npz")
        self._is_first = True

    def fails(self, output: Output, inputs: Inputs) -> bool:
        with self._graph.open("wb") as file:
            file.writelines(output.pieces())
        if inputs is not None:
            write_arrays(str(self._arrays), inputs)
        is_first, self._is_first = self._is_first, False
        code, printed = self._run()
        if is_first and code is None:
            limit = f"{self._arguments.timeout:g} s"
            raise UsageError(f"the test has not ended after {limit}; raise --timeout")
        if is_first and code in _NOT_RUN:
            raise UsageError(f"the test cannot be run: {printed.strip()[-200:]}")
        return bool(code) and (self._arguments.match or "") in printed

    def _run(self) -> tuple[int | None, str]:
        """The exit code, which is None at the time limit, and all that was printed."""
        line = _PLACEHOLDER.sub(
            lambda found: shlex.quote(str(self._arrays if found[1] else self._graph)),
            self._arguments.test,
        )
        with tempfile.TemporaryFile() as log:  # a pipe would wait for children that are left
            process = subprocess.Popen(
                line,
                shell=True,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                code = process.wait(self._arguments.timeout)
            except subprocess.TimeoutExpired:
                code, self.hung = None, self.hung + 1
            finally:
                _stop(process)
            log.seek(0)
            return code, log.read().decode(errors="replace")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With its children, where the system has groups of processes."""
    with suppress(ProcessLookupError, PermissionError, AttributeError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _save(reduction: Reduction, path: str, format: str | None, arrays: str) -> None:
    with reduction.output.reopened(None) as document:
        save(path, converted(document, format) if format else reduction.output.pieces())
    if reduction.inputs is not None:
        write_arrays(arrays, reduction.inputs)


def _size(document: Document) -> int:
    others = (*STRUCTURE, *DATA_ATTRIBUTES, "tosa.yield")
    return sum(each.name not in others for each in walk(document.graph().roots))
