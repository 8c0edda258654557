"""What `validate` adds to its findings when it is given inputs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy

from ..dialect.kernels import Array
from ..dialect.kernels.step import holds_floats, widened
from ..formats import is_live, opened
from ..ir import Finding, Graph, Located, Operation
from ..ir.graph import ends_of, entry_function, functions_by_name, is_public, only_entry
from ..validator import check
from ..validator.engine import Verdict
from .comparison import Comparison
from .differences import reshaped_as, with_sign_of
from .execution import ANY_TARGET, Execution, RandomInputs, run_graph
from .inputs import as_array, decoded, in_order
from .listeners import Progress, Tensor
from .runner import Runner
from .tolerance import ArrayTolerance, Side, require_tolerance

_MISMATCH = "Compare values from earlier in the graph to see where the two part"


class Trial(NamedTuple):
    """`expected` is arrays, or anything that `validate` takes."""

    inputs: Any
    expected: Any = None
    tolerance: float | None = None
    progress: Progress | None = None

    def testify(self, graph: Graph, verdict: Verdict) -> list[Located]:
        require_tolerance(self.tolerance)
        is_graph = isinstance(self.expected, str | bytes | os.PathLike) or is_live(self.expected)
        inputs = self.inputs if self.inputs is not None else RandomInputs() if is_graph else ()
        on_any_target = check(graph, ANY_TARGET)
        executions = [
            run_graph(graph, inputs, self.progress, verdict=on_any_target, function=function)
            for function in _functions_to_run(graph, inputs)
        ]
        findings = merged(verdict.findings, [each for run in executions for each in run.findings])
        if self.expected is None or any(each.outputs is None for each in executions):
            return findings
        if not is_graph:
            return [*findings, *self._against_arrays(graph, executions[0])]
        given = (
            None if isinstance(inputs, RandomInputs) else _unrounded(graph, inputs, executions[0])
        )
        return [*findings, *self._against_graph(graph, given, verdict)]

    def _against_graph(self, graph: Graph, inputs: Any, verdict: Verdict) -> Iterator[Located]:
        with opened(self.expected) as document:
            outcome = Comparison(
                document.graph(),
                graph,
                inputs,
                tolerance=self.tolerance,
                by_entry=True,
                any_rank=bool(verdict.options and verdict.options.device),
                progress=self.progress,
            ).run()
        graph.notes = [*graph.notes, *outcome.notes]
        yield from filter(None, [outcome.finding])

    def _against_arrays(self, graph: Graph, execution: Execution) -> Iterator[Located]:
        _, end = ends_of(function := entry_function(graph))
        outputs = (execution.outputs or ())[: len(end.operands)]
        expected = []
        for index, given in enumerate(in_order(self.expected, function, "result")):
            name, element = f"expected result {index}", end.operands[index].type.element
            array = decoded(as_array(given, name), element, name)
            expected.append(Tensor(reshaped_as(array, outputs[index])))
        tolerance = ArrayTolerance(Side(Runner(graph), function), self.tolerance)
        for index, text, _ in tolerance.mismatches(execution.inputs, outputs, expected, outputs):
            hint = _mismatch_hint(outputs[index], expected[index].array)
            finding = Finding("result-mismatch", f"result {index} {text}", hint)
            yield graph.producers.get(end.operands[index], end), finding


def _functions_to_run(graph: Graph, inputs: Any) -> Sequence[Operation | None]:
    """None stands for the entry. Where there is none, drawn data serves every public function."""
    public = list(filter(is_public, functions_by_name(graph).values()))
    return (
        public if isinstance(inputs, RandomInputs) and public and not only_entry(graph) else [None]
    )


def _unrounded(graph: Graph, inputs: Any, execution: Execution) -> list[Array]:
    """The user's own numbers, so that another graph gets them in its types."""
    arrays = [
        as_array(each, "an input") for each in in_order(inputs, entry_function(graph), "input")
    ]
    pairs = zip(arrays, execution.inputs, strict=True)
    return [
        given if holds_floats(bound) and given.dtype.type is not numpy.void else widened(bound)
        for given, bound in pairs
    ]


def _mismatch_hint(found: Array, wanted: Array) -> str:
    if found.shape == wanted.shape and holds_floats(found):
        return f"{_MISMATCH}, or pass a tolerance if this is rounding."
    if numpy.array_equal(found, with_sign_of(wanted, found.dtype)):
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
