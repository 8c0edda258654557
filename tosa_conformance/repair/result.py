"""What `repair` returns."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ..common.wording import counted
from ..graph import Location
from ..options.fixes import Safety
from ..report import ValidationReport, text

if TYPE_CHECKING:
    from ..formats.outputs import Output


class Change(NamedTuple):
    """What one fix did, to `count` operations. `location` is in the input."""

    fix: str
    safety: Safety
    description: str
    assumption: str | None
    count: int  # type: ignore[assignment]
    location: Location


class RepairResult:
    def __init__(
        self, output: Output, report: ValidationReport, changes: tuple[Change, ...]
    ) -> None:
        self.report = report  # the validation of `module`
        self.changes = changes
        self.output = output

    @property
    def module(self) -> Any:
        """A str for a str, a new module for a live one, and else bytes of the input's format."""
        return self.output.module

    @property
    def ok(self) -> bool:
        return self.report.ok

    def write(self, path: str | os.PathLike[str]) -> None:
        """Streams the result beside the path and then renames it, so a failure loses nothing."""
        from ..common.saving import save

        save(path, self.output.pieces())

    def __str__(self) -> str:
        return text.plain([*render_changes(self.changes), *text.render(self.report)])

    def __repr__(self) -> str:
        return (
            f"<RepairResult: {counted(len(self.changes), 'change')}, {text.summary(self.report)}>"
        )


def render_changes(changes: tuple[Change, ...]) -> Iterator[text.Line]:
    for change in changes:
        place = text.lead(change.location)
        yield [
            (f"{place}: " if place else "", "bold"),
            ("fixed: ", "bold green"),
            (change.description, "bold"),
            (f" [{change.fix}]", "dim"),
        ]
        if change.fix != "signature":
            yield text.labelled(
                "affects", f"{counted(change.count, 'operation')} ({change.safety})"
            )
        if change.assumption:
            yield text.labelled("assumes", change.assumption)
        yield []
