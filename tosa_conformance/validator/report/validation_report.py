"""What `validate` returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import text
from .contents import ReportContents

if TYPE_CHECKING:
    from typing_extensions import Self


class ValidationReport(ReportContents):
    def raise_for_errors(self) -> None:
        if not self.ok:
            raise TosaValidationError(self)

    def format(self, *, all: bool = False) -> str:
        """The causes as text, or with `all` every diagnostic."""
        return text.plain(text.render(self, every_diagnostic=all))

    def to_dict(self) -> dict[str, Any]:
        """JSON values, in the format that docs/reports.md describes."""
        from .storage import to_dict  # a plain check does not load it

        return to_dict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `to_dict` gave, in this release or an earlier one."""
        from .storage import fields_from_dict

        return cls(**fields_from_dict(stored))

    def __str__(self) -> str:
        return self.format()

    def __repr__(self) -> str:
        return f"<ValidationReport: {text.summary(self)}>"


class TosaValidationError(Exception):
    """A graph has errors. `report` has all of them."""

    def __init__(self, report: ValidationReport) -> None:
        super().__init__(report)
        self.report = report
