"""A report and its parts: diagnostics, their causes, and where those enter the graph."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, Protocol

from ...ir import Location
from ...ir.messages import printable
from ...ir.operations import STRUCTURE
from ..options import Safety, Severity, TosaValidationOptions


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One fault of one operation."""

    rule: str
    severity: Severity
    op_name: str
    message: str
    hint: str
    location: Location
    fingerprint: str = ""  # it outlives renumbered values, moved lines and new weights
    function: str | None = None
    op_index: int | None = None  # among the function's operations, in the order of the text

    def __str__(self) -> str:
        text = f"{self.severity}: {self.op_name}: {self.message} [{self.rule}]"
        return f"{self.location}: {printable(text)}"


OriginKind = Literal["input", "constant", "operation"]


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a fault enters the graph. `count` entries are alike; `location` is the first one's."""

    kind: OriginKind
    description: str
    location: Location
    count: int

    def __str__(self) -> str:
        return f"{self.location}: {printable(self.description)}"


@dataclass(frozen=True, slots=True)
class Cause:
    """One thing that must change, and the diagnostics that go away when it does."""

    title: str
    rule: str
    severity: Severity
    hint: str
    origins: tuple[Origin, ...]
    diagnostics: tuple[Diagnostic, ...] = field(repr=False)
    fix: str | None = None  # the id of the fix that `repair` has for all of them
    # Around the first operation, where the context was asked for.
    producers: tuple[Location, ...] = field(default=(), repr=False)
    users: tuple[Location, ...] = field(default=(), repr=False)

    @property
    def count(self) -> int:
        return len(self.diagnostics)

    @property
    def op_counts(self) -> dict[str, int]:
        """The operators affected, the most frequent first."""
        return dict(Counter(each.op_name for each in self.diagnostics).most_common())

    @property
    def location(self) -> Location:
        """The best place to start: the user's line where the fault enters, if one is known."""
        places = [origin.location for origin in self.origins] + [self.diagnostics[0].location]
        return next((place for place in places if place.frames), places[0])

    def __str__(self) -> str:
        return f"{self.location}: {self.severity}: {printable(self.title)} [{self.rule}]"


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
