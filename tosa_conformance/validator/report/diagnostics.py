"""The parts of a report."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from ...ir import Location
from ...ir.wording import printable
from ..options import Severity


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
