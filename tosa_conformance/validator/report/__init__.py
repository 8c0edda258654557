"""What a check has found, and what it leaves open."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from ...ir.operations import STRUCTURE
from ..options import Safety, Severity, TosaValidationOptions

if TYPE_CHECKING:
    from .diagnostics import Cause, Diagnostic


class Remedy(Protocol):
    """What a report shows of a fix."""

    @property
    def description(self) -> str: ...
    @property
    def safety(self) -> Safety: ...
    @property
    def is_tentative(self) -> bool: ...


@dataclass(frozen=True, repr=False)
class Report:
    diagnostics: tuple[Diagnostic, ...]
    causes: tuple[Cause, ...]  # errors before warnings, then the largest first
    options: TosaValidationOptions  # with nothing left out
    op_counts: dict[str, int]
    skipped_checks: int  # operations with a rule that needed contents that were not to be had
    ignored: dict[str, int]  # findings that the options suppressed, by rule
    accepted: int = 0  # findings that a baseline lists, and that are left out here
    gone: int = 0  # those that it lists, and that the graph no longer has
    notes: list[str] = field(default_factory=list)  # what the verdict does not cover
    is_of_run: bool = False  # it has a run's findings alone, and says nothing of conformance
    compared: str = ""  # what a comparison ran, in words

    def remedy(self, cause: Cause) -> Remedy | None:
        """A cause's fix. The validator knows only its id, so `ValidationReport` looks it up."""
        return None

    @property
    def ok(self) -> bool:
        return all(cause.severity is not Severity.ERROR for cause in self.causes)

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.severity is Severity.ERROR]

    @property
    def warnings(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.severity is Severity.WARNING]

    @property
    def unchecked_operations(self) -> int:
        """How many belong to other dialects."""
        counts = self.op_counts.items()
        return sum(
            n for name, n in counts if not name.startswith("tosa.") and name not in STRUCTURE
        )
