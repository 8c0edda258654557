"""What `validate` adds to its findings when it is given inputs."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

from ..dialect.kernels import Array
from ..dialect.kernels.step import holds_floats
from ..formats import is_live, opened
from ..ir import Finding, Graph, Located, walk
from ..ir.graph import ends_of, entry_function
from ..ir.messages import TosaInputError, UsageError
from ..validator.engine import Verdict
from .comparison import aligned, coarsest_type, compare, with_sign_of
from .execution import Execution, run_graph
from .inputs import as_array, decoded, in_order
from .listeners import Progress

_MISMATCH = "Compare values from earlier in the graph to see where the two part"


class Trial(NamedTuple):
    """`expected` is arrays, or anything that `validate` takes."""

    inputs: Any
    expected: Any = None
    tolerance: float | None = None
    progress: Progress | None = None

    def testify(self, graph: Graph, verdict: Verdict) -> list[Located]:
        tolerance = self.tolerance
        if tolerance is not None and not (
            isinstance(tolerance, Real) and 0 <= tolerance < math.inf
        ):
            raise UsageError(f"the tolerance is a number from 0 up, not {tolerance!r}")
        execution = run_graph(graph, () if self.inputs is None else self.inputs, self.progress)
        findings = merged(verdict.findings, execution.findings)
        if self.expected is not None and execution.outputs is not None:
            findings += self._mismatches(graph, execution)
        return findings

    def _mismatches(self, graph: Graph, execution: Execution) -> list[Located]:
        function, element = entry_function(graph), coarsest_type(walk(graph.roots))
        _, end = ends_of(function)
        is_graph = isinstance(self.expected, str | bytes | os.PathLike) or is_live(self.expected)
        expected = _outputs_of(self.expected, execution.inputs) if is_graph else self.expected
        expected = in_order(expected, function, "result")

        findings = []
        for index, (value, found) in enumerate(
            zip(end.operands, execution.outputs or (), strict=True)
        ):
            name = f"expected result {index}"
            wanted = decoded(as_array(expected[index], name), value.type.element, name)
            if is_graph and (wanted.shape == found.shape or wanted.ndim != found.ndim):
                wanted = aligned(wanted, found)
            if text := compare(found, wanted, element, self.tolerance).text:
                hint = _mismatch_hint(found, wanted)
                finding = Finding("result-mismatch", f"result {index} {text}", hint)
                findings.append((graph.producers.get(value, end), finding))
        return findings


def _mismatch_hint(found: Array, wanted: Array) -> str:
    if found.shape == wanted.shape and holds_floats(found):
        return f"{_MISMATCH}, or pass a tolerance if this is rounding."
    if not compare(found, with_sign_of(wanted, found.dtype)).count:
        return f"The bits are the same: expect array.view('{found.dtype}')."
    return f"{_MISMATCH}."


def merged(static: Sequence[Located], observed: Sequence[Located]) -> list[Located]:
    """What a run saw takes the place of the same finding, or of the risk, that the rules gave."""
    seen = {(operation, finding.rule) for operation, finding in observed}
    fixes, findings = {}, []
    for operation, finding in static:
        if (key := (operation, finding.rule.removesuffix("-risk"))) in seen:
            fixes[key] = finding.fix
        else:
            findings.append((operation, finding))
    for operation, finding in observed:
        findings.append((operation, finding._replace(fix=fixes.get((operation, finding.rule)))))
    return findings


def _outputs_of(module: Any, inputs: Sequence[Array]) -> Sequence[Array]:
    with opened(module) as document:
        graph = document.graph()
        try:
            execution = run_graph(graph, inputs, reshaping=True)
        except TosaInputError as error:
            cause = f"the expected graph takes other inputs: {error.cause}"
            raise TosaInputError(cause, graph.locate(graph.roots[0]).file) from None
        if execution.outputs is None:
            operation, finding = execution.findings[-1]
            cause = f"the expected graph gives no results: {operation.name}: {finding.message}"
            raise graph.error_at(operation, cause)
        return execution.outputs
