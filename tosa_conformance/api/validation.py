"""`validate`, and the one way from a source and options to a report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from ..formats import opened
from ..ir import Graph, Located
from ..ir.messages import TosaInputError, UsageError
from ..validator import check
from ..validator.engine import Verdict
from ..validator.options import TosaValidationOptions
from ..validator.report import Remedy, Report, text

if TYPE_CHECKING:
    from typing_extensions import Self

    from ..validator.report.diagnostics import Cause


class ValidationReport(Report):
    def raise_for_errors(self) -> None:
        if not self.ok:
            raise TosaValidationError(self)

    def format(self, *, all: bool = False) -> str:
        """The causes as text, or with `all` every diagnostic."""
        return text.plain(text.render(self, every_diagnostic=all))

    def to_dict(self) -> dict[str, Any]:
        """JSON values, in the format that docs/reports.md describes."""
        from ..validator.report.storage import to_dict  # a plain check does not load it

        return to_dict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `to_dict` gave, in this release or an earlier one."""
        from ..validator.report.storage import fields_from_dict

        return cls(**fields_from_dict(stored))

    def remedy(self, cause: Cause) -> Remedy | None:
        if cause.fix is None:
            return None
        from ..transforms.fixes import FIXES

        return FIXES.get(cause.fix)

    def __str__(self) -> str:
        return self.format()

    def __repr__(self) -> str:
        return f"<ValidationReport: {text.summary(self)}>"


class TosaValidationError(Exception):
    """A graph has errors. `report` has all of them."""

    def __init__(self, report: ValidationReport) -> None:
        super().__init__(report)
        self.report = report


class Witness(Protocol):
    """What knows more than the graph shows, such as a run."""

    def testify(self, graph: Graph, verdict: Verdict) -> list[Located]:
        """The findings that take the place of the verdict's."""


def validate(
    module: Any,
    options: TosaValidationOptions | None = None,
    *,
    inputs: Any = None,
    expected: Any = None,
    tolerance: float | None = None,
) -> ValidationReport:
    """Check a graph against the TOSA specification, without changing it.

    `module` is an MLIR Module or Operation of any host, a str of MLIR text, a path object, or the
    bytes of a file. A graph that breaks rules gives a report with errors; input that cannot be
    read raises TosaInputError.

    With `inputs`, which are those of `run`, the graph is run too. `expected` is arrays or another
    graph, whose results it must then give; floats may be off by `tolerance`.
    """
    return validate_source(module, options, trials_of(inputs, expected, tolerance))


def validate_source(
    source: Any,
    options: TosaValidationOptions | None,
    witnesses: Sequence[Witness] = (),
    *,
    name: str | None = None,
    baseline: Mapping[str, int] = {},
    with_context: bool = False,
    unreadable: list[TosaInputError] | None = None,
) -> ValidationReport:
    """`name` and `unreadable` are those of `opened`."""
    options = options_or(options, TosaValidationOptions())
    with opened(source, name, unreadable) as document:
        graph = document.graph()
        verdict = examine(graph, options, witnesses)
        return report_on(graph, verdict, baseline, with_context=with_context)


def examine(
    graph: Graph, options: TosaValidationOptions, witnesses: Sequence[Witness] = ()
) -> Verdict:
    verdict = check(graph, options, find_fixes=_with_fixes)
    verdict.options = verdict.options or options.resolve()
    if graph.dumps:
        from ..validator.dumps import first_appearances

        verdict.findings = first_appearances(graph, verdict.findings)
    for witness in witnesses:
        verdict.findings = witness.testify(graph, verdict)
    return verdict


def report_on(
    graph: Graph, verdict: Verdict, baseline: Mapping[str, int] = {}, *, with_context: bool = False
) -> ValidationReport:
    assert verdict.options is not None
    device_note = verdict.options.device and verdict.options.device.table.note
    report = ValidationReport(
        diagnostics=(),
        causes=(),
        options=verdict.options,
        op_counts=dict(verdict.op_counts),
        skipped_checks=verdict.skipped,
        ignored={},
        gone=sum(baseline.values()),
        notes=[device_note, *graph.notes] if device_note else list(graph.notes),
    )
    if not verdict.findings:
        return report
    from ..validator.report.assemble import with_findings

    return with_findings(report, graph, verdict.findings, baseline, with_context=with_context)


def trials_of(inputs: Any, expected: Any, tolerance: float | None) -> list[Witness]:
    """The run that these arguments ask for, if any."""
    if tolerance is not None and expected is None:
        raise UsageError("a tolerance is for expected results, and none are given")
    if inputs is None and expected is None:
        return []
    from ..interpreter.trials import Trial  # it needs NumPy, which is slow to import

    return [Trial(inputs, expected, tolerance)]


def options_or(options: object, default: TosaValidationOptions) -> TosaValidationOptions:
    if options is None:
        return default
    if not isinstance(options, TosaValidationOptions):
        raise TypeError(
            f"options is a {type(options).__name__}; pass TosaValidationOptions(...), or"
            " TosaValidationOptions.parse(text)"
        )
    return options


def _with_fixes(graph: Graph, verdict: Verdict) -> list[Located]:
    from ..transforms.fixes import offered_fixes  # a sound graph loads none of them

    return offered_fixes(graph, verdict)
