"""Helpers for test suites."""

from __future__ import annotations

import os
from typing import Any

from .. import TosaValidationOptions, ValidationReport
from ..formats import opened
from ..report.baseline import Baseline
from ..validation import require_options, trial_of, validate_graph


def assert_conforms(
    module: Any,
    options: TosaValidationOptions | None = None,
    *,
    baseline: str | os.PathLike[str] | None = None,
    inputs: Any = None,
    expected: Any = None,
    tolerance: float | None = None,
) -> ValidationReport:
    """Fail the calling test with the report's causes if `validate` finds errors.

    `baseline` is a file from `--write-baseline`. A path is spared what that lists for it, and any
    other module what it lists for any file. The other keywords are those of `validate`.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    require_options(options)
    file = module if isinstance(module, os.PathLike) else None
    accepted = Baseline(baseline).accepted(file) if baseline else {}
    options, trial = options or TosaValidationOptions(), trial_of(inputs, expected, tolerance)
    with opened(module) as document:
        report = validate_graph(document.graph(), options, accepted, witness=trial)
    if not report.ok:
        raise AssertionError(str(report))
    return report
