"""`check` in a lit test: in a pipe ahead of FileCheck, and against expected-error comments."""

from __future__ import annotations

import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from ..formats.mlir.scanner import Source
from ..ir.messages import UsageError, counted
from ..validator.options import Severity
from ..validator.report import text
from . import files
from .checking import Check, validate_job
from .terminal import CONFORMS, DOES_NOT_CONFORM, show

_EXPECTED = re.compile(
    r"expected-error(?:-re)? *(?:@ *([+-][0-9]{1,9}|above|below|unknown))? *\{\{(.*)\}\}"
)
_DIRECTIVE = re.compile(r"expected-(?:error|warning|note|remark)")
_OPERATOR = re.compile(r"'(\w+\.[\w.]+)' op")


class _Error(NamedTuple):
    line: int | None
    operator: str | None  # None where the text cannot be read
    message: str


class _Expectation(NamedTuple):
    own_line: int
    line: int | None
    text: str

    def is_met_by(self, error: _Error) -> bool:
        """Upstream's wording is not ours, so the line and the operator decide."""
        named = _OPERATOR.search(self.text)
        is_its_operator = not (named and error.operator) or named[1] == error.operator
        return self.line in (None, error.line) and is_its_operator


def check_in_a_test(arguments: Namespace) -> int:
    if len(arguments.files) != 1:
        raise UsageError("--echo and --verify-diagnostics take one file")
    source = files.source_of(file := arguments.files[0])
    data = source.read_bytes() if isinstance(source, Path) else source
    if arguments.echo:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    with redirect_stdout(sys.stderr) if arguments.echo else nullcontext():
        check = Check(arguments, None if isinstance(source, Path) and source.is_file() else data)
        return _verify(check, file, data) if arguments.verify_diagnostics else check.run()


def _verify(check: Check, file: str, data: bytes) -> int:
    report, unreadable = validate_job(check.job(file))
    for error in (each for each in unreadable if each.line is None):
        raise error
    found = [_Error(each.line, None, each.cause) for each in unreadable]
    for each in report.errors if report else ():
        message = f"{each.op_name}: {each.message} [{each.rule}]"
        found.append(_Error(each.location.line, each.op_name, message))
    expected = list(_expectations(Source(data).text))
    missing = [each for each in expected if not any(map(each.is_met_by, found))]
    unexpected = [error for error in found if not any(each.is_met_by(error) for each in expected)]

    name = files.display_name(file)
    complaints = [
        (each.own_line, f'expected error "{each.text}" was not produced') for each in missing
    ]
    complaints += [(each.line or 0, f"unexpected error: {each.message}") for each in unexpected]
    show(text.headline(f"{name}:{line}", Severity.ERROR, what) for line, what in sorted(complaints))
    if not check.project.setting("quiet"):
        tally = f"{len(expected) - len(missing)} of {counted(len(expected), 'expected error')} came"
        show([[(f"{name}: ", "bold"), (f"{tally}, and {len(unexpected)} unexpected", "")]])
    return DOES_NOT_CONFORM if complaints else CONFORMS


def _expectations(source: str) -> Iterator[_Expectation]:
    lines = re.split(r"\r\n?|\n", source)
    for number, line in enumerate(lines, 1):
        if found := _EXPECTED.search(line):
            yield _Expectation(number, _line_meant(lines, number, found[1]), found[2])


def _line_meant(lines: Sequence[str], own: int, where: str | None) -> int | None:
    """`above` and `below` pass over other comments of this kind."""
    if where not in ("above", "below"):
        return None if where == "unknown" else own + int(where or 0)
    numbers = range(own + 1, len(lines) + 1) if where == "below" else range(own - 1, 0, -1)
    return next((each for each in numbers if not _DIRECTIVE.search(lines[each - 1])), 0)
