"""What `validate` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..options import Severity, TosaValidationOptions
from . import storage, text
from .diagnostics import Cause, Diagnostic


@dataclass(frozen=True, repr=False)
class ValidationReport:
    diagnostics: tuple[Diagnostic, ...]
    causes: tuple[Cause, ...]  # errors before warnings, then the largest first
    options: TosaValidationOptions  # with nothing left out
    op_counts: dict[str, int]
    skipped_checks: int  # operations with a rule that needed constant data which the input elides
    ignored: dict[str, int]  # findings that the options suppressed, by rule

    @property
    def ok(self) -> bool:
        return all(cause.severity is not Severity.ERROR for cause in self.causes)

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.severity is Severity.ERROR]

    @property
    def warnings(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.severity is Severity.WARNING]

    def raise_for_errors(self) -> None:
        if not self.ok:
            raise TosaValidationError(self)

    def format(self, *, all: bool = False) -> str:
        """The causes as text, or with `all` every diagnostic."""
        return text.plain(text.render(self, every_diagnostic=all))

    def to_dict(self) -> dict[str, Any]:
        """JSON values, in the format that docs/reports.md describes."""
        return storage.to_dict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> ValidationReport:
        """Read what `to_dict` gave, in this release or an earlier one."""
        return cls(**storage.fields_from_dict(stored))

    def __str__(self) -> str:
        return self.format()

    def __repr__(self) -> str:
        return f"<ValidationReport: {text.summary(self)}>"


class TosaValidationError(Exception):
    """A graph has errors. `report` has all of them."""

    def __init__(self, report: ValidationReport) -> None:
        super().__init__(report)
        self.report = report
