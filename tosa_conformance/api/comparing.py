"""`compare`: whether one graph computes what another did."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from ..dialect.kernels import Array
from ..formats import Document, opened
from ..interpreter.comparison import Comparison
from ..interpreter.dumps import compare_dumps
from ..interpreter.listeners import Progress
from ..ir.messages import UsageError
from .running import report_of_run
from .validation import ValidationReport

_WITHOUT_NAMES = ("tosa", "program")  # formats whose entry is always called main


class ComparisonResult(NamedTuple):
    """`inputs` show the difference, in `function`. Both are None if none was found."""

    report: ValidationReport
    inputs: tuple[Array, ...] | None
    function: str | None

    @property
    def ok(self) -> bool:
        return self.report.ok

    def __str__(self) -> str:
        return str(self.report)


def compare(
    before: Any,
    after: Any = None,
    *,
    inputs: Any = None,
    input_ranges: Sequence[tuple[float, float] | None] | None = None,
    tolerance: float | None = None,
    finite: bool = False,
) -> ComparisonResult:
    """Search for inputs on which `after` does not give the results of `before`.

    Both are what `validate` takes. The data is hostile, within `input_ranges`, which has a lowest
    and a highest value or None for each input, and without NaN or infinity if `finite`. Given
    `inputs`, it runs those alone. Each element's tolerance comes from the graph, unless `tolerance`
    allows `tolerance * (1 + |expected|)`. What cannot be compared raises TosaInputError.

    Without `after`, `before` is a log of dumps, and each is compared with the one before.
    """
    with opened(before) as earlier, nullcontext() if after is None else opened(after) as later:
        return compare_documents(earlier, later, inputs, input_ranges, tolerance, finite=finite)


def compare_documents(
    before: Document,
    after: Document | None,
    inputs: Any,
    input_ranges: Sequence[tuple[float, float] | None] | None,
    tolerance: float | None,
    *,
    finite: bool,
    progress: Progress | None = None,
) -> ComparisonResult:
    earlier = before.graph()
    graph = after.graph() if after else earlier
    by_entry = any(each.format in _WITHOUT_NAMES for each in (before, after or before))
    comparison = Comparison(
        earlier, graph, inputs, input_ranges, tolerance, finite, by_entry, progress=progress
    )
    if not (after or earlier.dumps):
        raise UsageError("compare takes two graphs, or one log of --mlir-print-ir-after-all")
    outcome = comparison.run() if after else compare_dumps(graph, comparison)
    report = report_of_run(graph, list(filter(None, [outcome.finding])))
    report = replace(report, compared=outcome.compared, notes=outcome.notes)
    return ComparisonResult(report, outcome.inputs, outcome.function)
