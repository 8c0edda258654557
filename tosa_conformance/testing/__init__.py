"""Helpers for test suites."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from .. import TosaValidationOptions, ValidationReport
from ..api.validation import examine, options_or, report_on, trials_of
from ..formats import opened
from ..validator.report.baseline import Baseline

_NAME_THE_FILE = (
    "No file of the baseline has just these findings. To say which one this module is, pass file=."
)


def assert_conforms(
    module: Any,
    options: TosaValidationOptions | None = None,
    *,
    baseline: str | os.PathLike[str] | None = None,
    file: str | os.PathLike[str] | None = None,
    inputs: Any = None,
    expected: Any = None,
    tolerance: float | None = None,
) -> ValidationReport:
    """Fail the calling test with the report's causes if `validate` finds errors.

    `baseline` is a file from `--write-baseline`. A path is spared what that lists for it. Any other
    module is spared what it lists for `file`, or else for a file whose every finding the module
    has. The other keywords are those of `validate`.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    options, trials = (
        options_or(options, TosaValidationOptions()),
        trials_of(inputs, expected, tolerance),
    )
    file = file or (module if isinstance(module, os.PathLike) else None)
    with opened(module) as document:
        graph = document.graph()
        report_with = partial(report_on, graph, examine(graph, options, trials))
        report = report_with(Baseline(baseline).accepted(file) if baseline and file else {})
        if baseline and not file:
            reports = map(report_with, Baseline(baseline).accepted_by_file())
            matching = (each for each in reports if not each.gone)
            report = max(matching, key=lambda each: (each.ok, each.accepted), default=report)
    if not report.ok:
        is_unmatched = baseline and not (file or report.accepted)
        raise AssertionError(f"{report}\n{_NAME_THE_FILE}" if is_unmatched else str(report))
    return report
