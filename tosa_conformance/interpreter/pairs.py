"""Whether one function computes what another did, on one set of inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy

from ..dialect.kernels.step import Array, Step, holds_floats, shown
from ..ir import Located, Operation, blocks, elements, walk
from ..ir.graph import ends_of
from ..ir.messages import TosaInputError, counted, listed
from ..validator.rules import variable_name
from .blame import first_to_differ
from .differences import Index, aligned, finite_magnitudes, gaps
from .listeners import FaultTracer, Listener, Tensor
from .noise import rounds
from .runner import Run
from .sampling import Draw
from .tolerance import Mismatch, NarrowingTolerance, Side, Tolerance

GIVEN = "given"  # the kind of a draw that the user has made

_VALUES_SHOWN = 8
_INPUTS_SHOWN = 4


class Difference(NamedTuple):
    """`operation` is in the later function. `mismatch` is None unless a result's values differ."""

    operation: Operation
    message: str
    draw: Draw
    mismatch: Mismatch | None = None
    is_clean: bool = True  # no REQUIRE of the earlier function fails on these inputs


class NoResultError(TosaInputError):
    """The earlier function stops on some inputs, so there is nothing to compare with."""


class Pair:
    """Two functions of graphs that have a meaning. The later one must give the earlier's results.

    With `any_rank`, a result or an input may have been reshaped, as repairs for a device do.
    """

    def __init__(
        self, before: Side, after: Side, tolerance: Tolerance, *, any_rank: bool = False
    ) -> None:
        self.before, self.after = before, after
        self.tolerance = tolerance
        self.any_rank = any_rank
        self.draws = 0  # on which anything was compared
        self.largest_share = 0.0  # that ordinary data was off by, of a result's largest value
        self.broken_rules: list[str] = []  # by the earlier function, on the last inputs
        self._coverage = _Coverage()

    @classmethod
    def of(
        cls, before: Side, after: Side, fixed: float | None = None, *, any_rank: bool = False
    ) -> Pair:
        """With the earlier function's tolerance, or that of f32 if its f64 has been narrowed."""
        state = _shared_state(before, after)
        before, after = before._replace(state=state), after._replace(state=state)
        old, new = before.elements, after.elements
        is_narrowed = new["f64"] < old["f64"] and (new["f32"] > old["f32"] or not new["f64"])
        tolerance = (NarrowingTolerance if is_narrowed else Tolerance)(before, fixed)
        return cls(before, after, tolerance, any_rank=any_rank)

    def on(
        self, draw: Draw, earlier: Run | None = None, later: Run | None = None
    ) -> Difference | None:
        """The runs are those on these inputs, if the caller has them. Raises TosaInputError."""
        earlier = earlier or self.run(self.before, draw)
        self.broken_rules = [finding.rule for _, finding in earlier.findings]
        if earlier.results is None:
            raise _error(NoResultError, self.before, earlier.findings[-1], "gives no results")
        later = later or self.run(self.after, draw)
        difference = self._new_fault(earlier, later, draw)
        if difference is None:
            assert later.results is not None
            difference = self._in_results(earlier.results, later.results, draw)
        return difference and difference._replace(is_clean=not earlier.findings)

    def located(self, difference: Difference) -> Difference:
        """The same, at the operation where the two part, and with the inputs in its message."""
        operation, message, draw, mismatch, _ = difference
        if mismatch and mismatch.at is not None:
            first = first_to_differ(self.tolerance, self.after, draw.arrays, mismatch.result)
            operation = first or operation
        message += inputs_in_words(self.before.function, difference)
        return difference._replace(operation=operation, message=message)

    def unreached(self) -> Iterator[tuple[Side, Operation, int]]:
        """Each region that no data entered, by its owner and its position."""
        for side in (self.before, self.after):
            for owner in filter(self._coverage.owners.__contains__, walk(side.runner.graph.roots)):
                for position, block in enumerate(blocks(owner)):
                    if block.operations[-1] not in self._coverage.ends:
                        yield side, owner, position

    def run(self, side: Side, draw: Draw) -> Run:
        run = side.run(draw.arrays, self._coverage, tracer=self._tracer(side, draw))
        if run.results is None and run.findings[-1][1].rule == "cannot-run":
            raise _error(TosaInputError, side, run.findings[-1], "cannot be compared")
        return run

    def _tracer(self, side: Side, draw: Draw) -> FaultTracer:
        return RangeTracer(rounds) if draw.is_extreme else FaultTracer()

    def _new_fault(self, earlier: Run, later: Run, draw: Draw) -> Difference | None:
        """Where the earlier function fails a REQUIRE too, only the results can tell."""
        was_sound = all(finding.rule == "pow-domain" for _, finding in earlier.findings)
        faults = [each for each in later.findings if each[1].rule != "pow-domain"]
        if later.results is None:
            faults = later.findings[-1:]
        elif not was_sound or not faults:
            spoils = (
                (old.is_unmarked.ravel() & ~new.is_unmarked.ravel()).any()
                for old, new in zip(earlier.results or (), later.results, strict=False)
                if old.array.size == new.array.size
            )
            faults = later.findings if not draw.is_extreme and any(spoils) else []
        if not faults:
            return None
        operation, fault = faults[0]
        return Difference(operation, f"{fault.message}, where there was a result before", draw)

    def _in_results(self, old: list[Tensor], new: list[Tensor], draw: Draw) -> Difference | None:
        _, end = ends_of(self.after.function)
        count, former = (len(each) - len(self.before.state) for each in (new, old))
        if count != former:
            return Difference(end, f"it has {counted(count, 'result')}, but had {former}", draw)
        names = [f"result {index}" for index in range(count)]
        names += [f"the variable {name!r}" for name in self.after.state]
        found, expected = [], []
        for name, was, now in zip(names, old, new, strict=True):
            if not was.array.size:  # a variable that held nothing may now hold anything
                now = was
            elif now.array.size and holds_floats(was.array) != holds_floats(now.array):
                message = f"{name} holds {now.array.dtype}, but held {was.array.dtype}"
                return Difference(end, message, draw)
            found.append(aligned(now.array, was.array, any_rank=self.any_rank))
            expected.append(self._expected(was, now))
        own = [each.array for each in (old if self.tolerance.side is self.before else new)]
        for mismatch in self.tolerance.mismatches(draw.arrays, found, expected, own):
            values = end.operands[mismatch.result : mismatch.result + 1]
            producer = self.after.runner.graph.producers.get(values[0], end) if values else end
            return Difference(producer, f"{names[mismatch.result]} {mismatch.text}", draw, mismatch)
        self.draws += any(each.is_unmarked.any() for each in expected)
        if draw.kind == "ordinary":
            self.largest_share = max([self.largest_share, *map(_share_off, found, expected)])
        return None

    def _expected(self, was: Tensor, now: Tensor) -> Tensor:
        """The earlier result, with a mark on each element that the later one need not have."""
        if now.marks is None or now.array.size != was.array.size:
            return was
        return Tensor(was.array, ~(was.is_unmarked & now.is_unmarked.reshape(was.array.shape)))


def _share_off(found: Array, expected: Tensor) -> float:
    size = float(finite_magnitudes(expected.array).max(initial=0))
    return largest_gap(found, expected) / (size or 1)


def largest_gap(found: Array, expected: Tensor) -> float:
    """Among the elements that have a meaning and are finite."""
    if found.shape != expected.array.shape or numpy.array_equal(found, expected.array):
        return 0
    distances = finite_magnitudes(gaps(found, expected.array))
    return float(distances[expected.is_unmarked].max(initial=0))


def inputs_in_words(function: Operation, difference: Difference) -> str:
    draw, at = difference.draw, difference.mismatch and difference.mismatch.at
    if draw.kind == GIVEN or not draw.arrays:
        return ""
    words = []
    for index, (argument, array) in enumerate(zip(ends_of(function)[0], draw.arrays, strict=True)):
        name, element = argument.name or f"input {index}", element_at(array, at or ())
        values = [shown(each) for each in array.flat[:_VALUES_SHOWN]]
        if array.size <= _VALUES_SHOWN:
            words.append(f"{name} is [{', '.join(values)}]")
        elif element is None:
            words.append(f"{name} is [{', '.join(values)}, ...]")
        else:
            words.append(f"{name} holds {shown(element)} there")
    return f", when {listed(words[:_INPUTS_SHOWN])}"


def element_at(array: Array, at: Index) -> Any:
    """An input's element at a result's place, if it could be broadcast to there."""
    if len(at) != array.ndim or not at:
        return None
    place = tuple(0 if size == 1 else index for size, index in zip(array.shape, at, strict=True))
    return array[place] if all(map(int.__lt__, place, array.shape)) else None


class _Coverage(Listener):
    """Notes which blocks have been run to their end, and which branches and loops were met."""

    def __init__(self) -> None:
        self.ends: set[Operation] = set()
        self.owners: set[Operation] = set()

    def finished(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        if operation.name == "tosa.yield":
            self.ends.add(operation)
        elif operation.regions:
            self.owners.add(operation)


class RangeTracer(FaultTracer):
    """Also marks what overflows or underflows, which at a type's limits depends on the order."""

    def __init__(self, is_watched: Callable[[Step], bool], largest: float = math.inf) -> None:
        super().__init__()
        self._largest = largest
        self._is_watched = is_watched

    def computed(
        self, operation: Operation, step: Step, operands: list[Tensor], results: list[Tensor]
    ) -> list[Tensor]:
        results = super().computed(operation, step, operands, results)
        if not self._is_watched(step):
            return results
        marked = []
        for array, marks in results:
            size = abs(array.astype(float))
            is_tiny = size < elements.SMALLEST_NORMAL[step.element]
            if step.name == "mul":
                is_tiny &= (operands[0].array != 0) & (operands[1].array != 0)
            elif step.name == "cast":
                is_tiny &= operands[0].array != 0
            elif step.name in ("add", "sub", "reduce_sum"):
                is_tiny &= size > 0
            is_out = is_tiny | ~(size < self._largest)
            if is_out.any():
                marks = numpy.asarray(is_out if marks is None else is_out | (marks != 0))
            marked.append(Tensor(array, marks))
        return marked


def _error(kind: type[TosaInputError], side: Side, located: Located, what: str) -> TosaInputError:
    operation, finding = located
    place = side.runner.graph.locate(operation)
    cause = f"this graph {what}: {operation.name}: {finding.message}. {finding.hint}"
    return kind(cause, place.file, place.line, place.column)


def _shared_state(before: Side, after: Side) -> tuple[str | None, ...]:
    """The variables that both graphs have, and that either writes."""
    operations = walk([*before.runner.graph.roots, *after.runner.graph.roots])
    written = (variable_name(each) for each in operations if each.name == "tosa.variable_write")
    shared = before.runner.declarations.keys() & after.runner.declarations.keys()
    return tuple(name for name in dict.fromkeys(written) if name in shared)
