"""Helpers for test suites."""

from __future__ import annotations

from typing import Any

from . import TosaValidationOptions, ValidationReport, validate


def assert_conforms(module: Any, options: TosaValidationOptions | None = None) -> ValidationReport:
    """Fail the calling test with the report's causes if `validate` finds errors."""
    __tracebackhide__ = True  # pytest then points at the caller
    report = validate(module, options)
    if not report.ok:
        raise AssertionError(str(report))
    return report
