"""`reduce`: from a graph that shows a fault to a few operations that do."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..dialect.kernels import Array
from ..formats import Document, opened
from ..formats.outputs import Output, as_output, rewritten, without_program
from ..interpreter.execution import RandomInputs, on_drawn_inputs
from ..interpreter.inputs import bind_inputs
from ..interpreter.listeners import Progress
from ..interpreter.runner import Runner
from ..ir import Graph
from ..ir.graph import entry_function
from ..ir.messages import TosaInputError
from ..transforms.reduction import Inputs, Reducer

_USUAL_TESTS = 20


class ReductionResult(NamedTuple):
    """The smallest graph that fails, its inputs if any were given, and how many were tested."""

    module: Any
    inputs: tuple[Array, ...] | None
    tests: int


class Reduction:
    """The same while it is under way: `output` and `inputs` are the best so far."""

    def __init__(
        self, document: Document, inputs: Any, fails: Callable[[Output, Inputs], object]
    ) -> None:
        self._document = without_program(document)
        self._fails = fails
        self._graph = self._document.graph()
        self.output, self.inputs = as_output(self._document), _bound(self._graph, inputs)
        self.tests = 0

    def run(
        self, keep: Callable[[], None] = lambda: None, progress: Progress | None = None
    ) -> None:
        """`keep` is called for each smaller graph that fails, or else once for the first.

        Raises TosaInputError if that does not fail.
        """
        first, self._keep, self._progress = self.output, keep, progress
        reducer = Reducer(self._graph, self.inputs, self._keeps_the_fault)
        self.tests += 1
        if not self._fails(first, self.inputs):
            file = self._graph.locate(self._graph.roots[0]).file
            raise TosaInputError("this graph does not fail, so there is nothing to reduce", file)
        try:
            reducer.run()
        finally:
            if self.output is first:
                keep()

    def _keeps_the_fault(self, graph: Graph, inputs: Inputs) -> bool:
        try:
            output = rewritten(self._document, graph)
        except TosaInputError:  # the format cannot hold it
            return False
        self.tests += 1
        if self._progress:  # how many it takes is not known ahead
            self._progress(1 - math.exp(-self.tests / _USUAL_TESTS))
        if has_failed := bool(self._fails(output, inputs)):
            self.output, self.inputs = output, inputs
            self._keep()
        return has_failed


def reduce(module: Any, fails: Callable[..., object], *, inputs: Any = None) -> ReductionResult:
    """Cut a graph down to a few operations for which `fails(candidate)` is still true.

    `module` is what `validate` takes, and is never changed. Each candidate is a well-formed graph
    of the kind that `repair` returns. With `inputs`, it is `fails(candidate, inputs)`, and an input
    that takes the place of operations gets the value that flowed there.
    """

    def test(output: Output, arrays: Inputs) -> object:
        return fails(output.module) if arrays is None else fails(output.module, _copies(arrays))

    with opened(module) as document:
        reduction = Reduction(document, inputs, test)
        reduction.run()
        arrays = None if reduction.inputs is None else _copies(reduction.inputs)
        return ReductionResult(reduction.output.module, arrays, reduction.tests)


def _copies(arrays: list[Array]) -> tuple[Array, ...]:
    return tuple(each.copy() for each in arrays)


def _bound(graph: Graph, inputs: Any) -> Inputs:
    if inputs is None:
        return None
    function = entry_function(graph)
    if isinstance(inputs, RandomInputs):
        inputs = on_drawn_inputs(Runner(graph), function).inputs
    return bind_inputs(function, inputs)
