"""What a graph gives on the user's inputs, which it must still give after each fix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from ...dialect.bounds import Bounds
from ...dialect.kernels import Array
from ...interpreter.differences import aligned
from ...interpreter.execution import RandomInputs, on_drawn_inputs
from ...interpreter.inputs import bind_input, bind_inputs
from ...interpreter.pairs import GIVEN, Difference, Pair, largest_gap
from ...interpreter.runner import Run, Runner
from ...interpreter.sampling import Draw
from ...interpreter.steps import StoppedError
from ...interpreter.tolerance import Side
from ...ir import Graph, Operation, Shape, Value
from ...ir.graph import ends_of, entry_function
from ...ir.messages import TosaInputError, UsageError, show
from ..rewriter import Rewriter, Snapshot


class DifferenceError(Exception):
    """`culprits` are the operations to blame, as far as they are known."""

    def __init__(self, message: str, culprits: Sequence[Operation] = ()) -> None:
        super().__init__(message)
        self.culprits = culprits


class ReferenceRun:
    """`shapes` are those that the user names. Raises StoppedError if the graph cannot be run."""

    def __init__(
        self,
        rewriter: Rewriter,
        inputs: Any,
        shapes: Mapping[Value, Shape],
        ranges: Mapping[Value, Bounds],
    ) -> None:
        self._rewriter = rewriter
        function = entry_function(rewriter.graph)
        if isinstance(inputs, RandomInputs):
            inputs = on_drawn_inputs(
                Runner(rewriter.graph), function, shapes=shapes, ranges=ranges
            ).inputs
        self._draw = Draw(GIVEN, bind_inputs(function, inputs))
        for index, argument in enumerate(ends_of(function)[0]):
            found, named = self._draw.arrays[index].shape, shapes.get(argument)
            if named is not None and found != named:
                raise UsageError(
                    f"input {index} is given the shape {show(named)}, but its array has"
                    f" {show(found)}"
                )
            if argument in ranges:
                _require_within(self._draw.arrays[index], ranges[argument], index)
        self._reference, self._earlier = self._recorded()
        self._source_results = self._earlier.results or []
        self.largest_difference = 0.0  # from the source's results
        self.broken_rules = _rules_of(self._earlier)

    @property
    def inputs(self) -> list[Array]:
        return self._draw.arrays

    def require_same(self, *, locates: bool) -> None:
        """Raises DifferenceError. With `locates`, its culprit is where the graphs part."""
        self._require_inputs_fit()
        pair = Pair.of(self._reference, _entry_of(self._rewriter.graph), any_rank=True)
        # Widening takes out the casts to a small float, and their rounding with them.
        lost = pair.before.elements - pair.after.elements
        pair.tolerance.moves_casts = "bf16" in lost or "f16" in lost
        try:
            later = pair.run(pair.after, self._draw)
            difference = pair.on(self._draw, self._earlier, later)
        except TosaInputError as error:
            raise DifferenceError(f"on your inputs, {error.cause}") from None
        if difference := difference or self._new_fault(later):
            culprit = (pair.located(difference) if locates else difference).operation
            raise DifferenceError(f"on your inputs, {difference.message}", [culprit])
        self._keep(later)

    def accept(self) -> None:
        """After a fix that may change results, those of later fixes are held to the new ones."""
        self._require_inputs_fit()
        try:
            self._reference, self._earlier = self._recorded()
        except StoppedError as stop:
            raise DifferenceError(f"on your inputs, {stop}") from None
        self._keep(self._earlier)

    def _recorded(self) -> tuple[Side, Run]:
        side = _entry_of(Snapshot(self._rewriter).copy_of_graph())
        side = Pair.of(side, side).before  # with its variables
        run = side.run(self._draw.arrays)
        if run.results is None:
            operation, stop = run.findings[-1]
            raise StoppedError(operation, stop.rule, stop.message, stop.hint)
        return side, run

    def _require_inputs_fit(self) -> None:
        arguments, _ = ends_of(entry_function(self._rewriter.graph))
        for index, argument in enumerate(arguments):
            try:
                bind_input(self._draw.arrays[index], argument, index, reshaping=True)
            except TosaInputError as error:
                raise DifferenceError(f"your {error}", self._rewriter.users_of(argument)) from None

    def _new_fault(self, later: Run) -> Difference | None:
        """The source's own faults on the user's inputs excuse no others."""
        original = self._rewriter.edits.original
        known = {(original(copy.place), found.rule) for copy, found in self._earlier.findings}
        for operation, fault in later.findings:
            if (original(operation), fault.rule) not in known:
                return Difference(operation, fault.message, self._draw)
        return None

    def _keep(self, run: Run) -> None:
        pairs = zip(run.results or (), self._source_results, strict=False)
        self.largest_difference = max(
            (largest_gap(aligned(now.array, was.array, any_rank=True), was) for now, was in pairs),
            default=0,
        )
        self.broken_rules = _rules_of(run)


def _require_within(array: Array, stated: Bounds, index: int) -> None:
    """As the input's type holds the ends."""
    with numpy.errstate(all="ignore"):
        lowest, highest = numpy.array(stated).astype(array.dtype)
    if (outside := array[numpy.isfinite(array) & ((array < lowest) | (array > highest))]).size:
        raise UsageError(
            f"input {index} holds {outside[0]}, outside its range of {stated[0]} to {stated[1]}"
        )


def _entry_of(graph: Graph) -> Side:
    return Side(Runner(graph), entry_function(graph))


def _rules_of(run: Run) -> tuple[str, ...]:
    return tuple(dict.fromkeys(finding.rule for _, finding in run.findings))
