"""What `repair` returns."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ...ir import Location
from ...ir.wording import counted, listed
from ...validator.options import Safety
from ...validator.report import ValidationReport, text

if TYPE_CHECKING:
    from ...formats.outputs import Output

InputLimits = tuple[tuple[float, float] | None, ...]

NO_MEANING = "their source has no meaning in TOSA 1.0"

_MANY_TIMES = 10


class _ChangeFields(NamedTuple):
    fix: str
    safety: Safety
    description: str
    assumption: str | None
    count: int  # type: ignore[assignment]
    location: Location


class Change(_ChangeFields):
    """What one fix did, to `count` operations. `location` is in the input.

    Where it replaced them, they `became` so many, constants aside, with about `work_ratio` times
    the work. These two are no members of the tuple, which programs unpack into six.
    """

    became: int | None = None
    work_ratio: float | None = None


class Verification(NamedTuple):
    """What was run to check a repair.

    `largest_difference` is between the results on the user's inputs. Without those, it is that of
    the parts on seeded data, as a share of each one's largest value.
    """

    has_changes: bool
    is_approximate: bool
    on_inputs: bool
    largest_difference: float
    parts_run: int
    parts_skipped: Mapping[str, int]  # by the reason
    without_inputs: str | None  # why the inputs that were given were not run
    broken_rules: tuple[str, ...]  # on those inputs, as they were by the source
    taken_back: tuple[str, ...]  # fixes that changed results somewhere

    def __str__(self) -> str:
        if self.taken_back and not self.has_changes:
            return (
                f"nothing was changed, as a run showed other results for {listed(self.taken_back)}"
            )
        if not self.has_changes:
            return "nothing was run, as nothing was changed"
        largest = f"difference {_roughly(self.largest_difference)}"
        if self.on_inputs:
            return self._about_inputs(largest)
        clauses = []
        if self.parts_run:
            parts = counted(self.parts_run, "changed part")
            clauses.append(f"same results on seeded data in {parts}, largest relative {largest}")
        for reason, count in self.parts_skipped.items():
            clauses.append(f"{counted(count, 'part')} not run, as {reason}")
        if self.is_approximate:
            clauses.append("what is approximate was not run, for lack of inputs")
        if self.without_inputs:
            clauses.append(f"your inputs were not run: {self.without_inputs}")
        if not self.parts_run:
            return f"nothing was run: {'; '.join(clauses) or 'no value is computed anew'}"
        return "; ".join(clauses)

    def _about_inputs(self, largest: str) -> str:
        results = "approximate results" if self.is_approximate else "same results"
        since = ", from where the graph could be run" if NO_MEANING in self.parts_skipped else ""
        sentence = f"{results} on your inputs{since}, largest {largest}"
        if self.broken_rules:
            sentence += f"; but they set off {listed(self.broken_rules)}, as check --inputs shows"
        return sentence


def _roughly(number: float) -> str:
    return f"{number:,.0f}" if 1 <= number < 1e9 else f"{number:.1g}".replace("e-0", "e-")


class RepairResult:
    def __init__(
        self,
        output: Output,
        report: ValidationReport,
        changes: tuple[Change, ...],
        verification: Verification,
        input_limits: InputLimits,
    ) -> None:
        self.verification = verification
        self.input_limits = input_limits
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

    def write(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Streams the result beside the path and then renames it, so a failure loses nothing.

        `format` is that of `convert`. Without one, a name that ends in .mlir gets text, one in
        .tosa a FlatBuffer, and any other the input's format. A name that promises something
        else, such as x.tflite, is refused.
        """
        from ...formats.conversion import converted, log_losses, output_format
        from ...ir.saving import save

        with self.output.reopened(None) as document:
            format = output_format(document, path, format)
            save(path, converted(document, format) if format else self.output.pieces())
            if format:
                log_losses(document, format)

    def __str__(self) -> str:
        return text.plain(self.render())

    def render(self, name: str | None = None) -> Iterator[text.Line]:
        yield from render_changes(self.changes)
        yield from text.render(self.report, name=name, suggests_repair=False)
        yield [("checked: ", "bold cyan"), (str(self.verification), "")]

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
            became = "" if change.became in (None, change.count) else f", now {change.became}"
            affected = f"{counted(change.count, 'operation')}{became} ({change.safety})"
            yield text.labelled("affects", affected)
        if (change.work_ratio or 0) >= _MANY_TIMES:
            yield text.labelled("warning", f"this is about {change.work_ratio:.0f} times the work")
        if change.assumption:
            yield text.labelled("assumes", change.assumption)
        yield []
