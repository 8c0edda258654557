"""The output of `check` in the formats that programs read."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

from ..api.validation import ValidationReport
from ..formats.flatbuffer.document import TosaFile
from ..ir.messages import TosaInputError
from ..validator.options import Severity
from ..validator.report import results, sarif, storage, text
from ..validator.report.results import to_overlay
from ..validator.report.storage import json_pieces
from .files import open_input
from .terminal import show

Reports = Sequence[tuple[str, ValidationReport]]


def render(
    format: str, reports: Reports, unreadable: Sequence[TosaInputError], *, by_cause: bool
) -> Iterator[str]:
    if format == "junit":
        from ..validator.report.junit import to_junit

        yield to_junit(reports, unreadable)
    elif format == "github":
        repository = results.Repository()
        for result in _results(reports, by_cause):
            yield results.annotation(result)
        yield from (results.for_unreadable(error, repository) for error in unreadable)
    else:
        if format == "sarif":
            content = _sarif(reports, unreadable, by_cause)
        elif format == "json":
            content = storage.run_to_dict(reports, unreadable)
        else:
            content = _overlay(*reports[0]) if reports else {"results": {}}
        yield from json_pieces(content)
        yield "\n"


def _results(reports: Reports, by_cause: bool) -> Iterator[results.Result]:
    repository = results.Repository()
    for _, report in reports:
        yield from (
            results.by_cause(report, repository)
            if by_cause
            else results.by_diagnostic(report, repository)
        )


def _sarif(reports: Reports, unreadable: Sequence[TosaInputError], by_cause: bool) -> sarif.Json:
    parts = (report.causes if by_cause else report.diagnostics for _, report in reports)
    rules = [each.rule for part in parts for each in part]
    if len(rules) > sarif.GITHUB_SHOWS:
        limits = f"shows {sarif.GITHUB_SHOWS:,} and rejects over {sarif.GITHUB_TAKES:,}"
        advice = "" if by_cause else "; --causes gives one for each cause"
        warning = f"{len(rules):,} results, of which GitHub {limits}{advice}"
        show([text.headline("tosa-conformance", Severity.WARNING, warning)], sys.stderr)
    return sarif.to_sarif(_results(reports, by_cause), set(rules), unreadable, results.Repository())


def _overlay(name: str, report: ValidationReport) -> sarif.Json:
    with open_input(name) as file:
        return to_overlay(report, file.operator_numbers() if isinstance(file, TosaFile) else {})
