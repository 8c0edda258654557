"""Listeners, which watch a run. Tracers follow single elements, to say where each fault starts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy

from ..dialect import families
from ..dialect.kernels import Array, Fault, Step, move
from ..dialect.kernels.step import holds_floats, shown
from ..ir import Finding, Graph, Located, Operation, walk
from ..ir.messages import show
from ..validator.rules.non_finite import non_finite_finding

Progress = Callable[[float], None]  # it gets the share of the work that is done

_HINTS = {
    "cast-nan": "Select a number in place of the NaN before the cast.",
    "division-by-zero": "Replace the zeros, and select another result.",
    "duplicate-index": "Combine the updates that go to one position before the scatter.",
    "index-range": "Keep indices in range; TOSA neither wraps negative ones nor clamps large ones.",
    "integer-overflow": "Scale the values down ahead of this, or keep the inputs smaller.",
    "mul-shift": "Keep shift at 0 to 63 for i32, and at 0 for every other type.",
    "pow-domain": "Multiply for a whole exponent; else keep the base above 0, and both finite.",
    "rescale-multiplier": "Scale by the magnitude, and negate apart.",
    "rescale-shift": "Keep shift at 2 to 62.",
    "shift-range": "Limit the amount with tosa.minimum and tosa.maximum ahead of the shift.",
    "table-size": "Sample the function at 256 points for i8, and at 513 for i16.",
    "table-slope": "Spread the step over two entries, or keep the input away from it.",
}

# Marks of what no operation made. Those of operations are higher, and the earliest is highest.
_GIVEN_INFINITY, _GIVEN_NAN, _FIRST_ORIGIN = 1, 2, 1 << 30
_Mark = numpy.int32


class Tensor(NamedTuple):
    """`marks` has a number for each element, which is 0 where there is nothing to say."""

    array: Array
    marks: Array | None = None

    @property
    def is_unmarked(self) -> Array:
        is_unmarked = True if self.marks is None else self.marks == 0
        return numpy.broadcast_to(is_unmarked, self.array.shape)


def marked(array: Array, marks: Array | None) -> Tensor:
    """Scales have another shape than their operation's first result, and all get one mark."""
    if marks is None or marks.shape in ((), array.shape):
        return Tensor(array, marks)
    return Tensor(array, numpy.broadcast_to(marks.max(), array.shape))


class Listener:
    """Watches a run. It may also change what the run goes on with."""

    def given(self, tensor: Tensor, constant: Operation | None) -> Tensor:
        """An input, a variable's initial value, or the data of a constant operation."""
        return tensor

    def computed(
        self, operation: Operation, step: Step, operands: list[Tensor], results: list[Tensor]
    ) -> list[Tensor]:
        """A kernel has run."""
        return results

    def finished(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        """Any operation but a constant is done. The results of a return are its operands."""


class ProgressListener(Listener):
    """Tells what share of a graph's operations a run has passed."""

    def __init__(self, graph: Graph, progress: Progress) -> None:
        self._places = {operation: place for place, operation in enumerate(walk(graph.roots))}
        self._progress = progress

    def finished(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        self._progress(self._places[operation] / len(self._places))


class Tracer(Listener):
    """The listener that owns the tensors' marks. A run has one."""

    def __init__(self) -> None:
        self.findings: dict[tuple[Operation, str], Located] = {}


class FaultTracer(Tracer):
    """Marks the elements that a failed REQUIRE has left without a meaning."""

    def computed(
        self, operation: Operation, step: Step, operands: list[Tensor], results: list[Tensor]
    ) -> list[Tensor]:
        marks = inherited = inherited_marks(step, operands)
        for fault in step.faults:
            if fault.input is None:
                spoiled, earlier = fault.wrong, inherited
            else:
                position = step.signature.positions[fault.input]
                earlier = operands[position].marks
                faulty = [Tensor(each.array) for each in operands]
                faulty[position] = Tensor(operands[position].array, fault.wrong)
                spoiled = _highest([inherited_marks(step, faulty)])
            self._report(operation, fault, earlier)
            if step.name == "pow":  # where it gives a number, that is what frontends mean
                spoiled = spoiled & ~numpy.isfinite(results[0].array)
            marks = _highest([marks, numpy.broadcast_to(spoiled, step.shape)])
        if marks is None or not marks.any():
            return results
        return [marked(each.array, marks) for each in results]

    def _report(self, operation: Operation, fault: Fault, earlier: Array | None) -> None:
        if earlier is not None and fault.wrong.ndim == earlier.ndim:
            fault = fault._replace(wrong=fault.wrong & (earlier == 0))
        if (operation, fault.rule) not in self.findings and fault.wrong.any():
            message = f"{fault}{_where(fault.wrong)}"
            finding = Finding(fault.rule, message, _HINTS[fault.rule])
            self.findings[operation, fault.rule] = (operation, finding)


class NonFiniteTracer(Tracer):
    """Marks each NaN and infinity with the operation that first made it."""

    def __init__(self, wanted: list[Array]) -> None:
        super().__init__()
        self._wanted = wanted
        # By mark. An operation in a loop or a function gets one for each time that it is run.
        self._origins: dict[int, tuple[Operation, str]] = {}

    @classmethod
    def for_results(cls, results: Sequence[Tensor]) -> NonFiniteTracer | None:
        """None unless they hold a NaN or an infinity that no reported fault explains."""
        wanted = [_non_finite(each.array) & each.is_unmarked for each in results]
        return cls(wanted) if any(each.any() for each in wanted) else None

    def findings_for(self, results: Sequence[Tensor]) -> list[Located]:
        reached: dict[int, int] = {}
        for index, ((_, marks), wanted) in enumerate(zip(results, self._wanted, strict=True)):
            if marks is not None:
                for mark in numpy.unique(marks[wanted]):
                    reached.setdefault(mark, index)
        findings: dict[Operation, Finding] = {}
        for mark, (operation, what) in self._origins.items():
            if mark in reached:
                message = f"{what}, which reaches result {reached[mark]}"
                findings.setdefault(operation, non_finite_finding(message))
        return list(findings.items())

    def given(self, tensor: Tensor, constant: Operation | None) -> Tensor:
        """An infinity in a constant is meant, as in a mask."""
        array = tensor.array
        if not (found := _non_finite(array)).any():
            return Tensor(array)
        is_nan, mark = array != array, _GIVEN_NAN
        if constant and is_nan.any():
            mark = self._mark(constant, f"it holds nan{_where(is_nan)}")
        return Tensor(array, numpy.where(is_nan, _Mark(mark), found * _Mark(_GIVEN_INFINITY)))

    def computed(
        self, operation: Operation, step: Step, operands: list[Tensor], results: list[Tensor]
    ) -> list[Tensor]:
        spread, traced = inherited_marks(step, operands), []
        for result, _ in results:
            inherited = _highest([marked(result, spread).marks, numpy.zeros((), _Mark)])
            found = _non_finite(result)
            is_new = (inherited == 0) | ((inherited == _GIVEN_INFINITY) & (result != result))
            marks = numpy.asarray(inherited * found, _Mark)
            if (made := found & is_new).any():
                marks[made] = self._mark(operation, _what_it_made(step, operands, result, made))
            traced.append(Tensor(result, marks if found.any() else None))
        return traced

    def _mark(self, operation: Operation, what: str) -> int:
        mark = _FIRST_ORIGIN - len(self._origins)
        self._origins[mark] = operation, what
        return mark


def _what_it_made(step: Step, operands: list[Tensor], result: Array, made: Array) -> str:
    first = numpy.unravel_index(made.argmax(), made.shape)
    data = operands[: len(step.data)] if step.name in families.ELEMENTWISE else []
    sources = [shown(numpy.broadcast_to(each.array, made.shape)[first]) for each in data]
    origin = f" from {' and '.join(sources)}" if sources else ""
    return f"it makes {shown(result[first])}{origin}{_where(made)}"


def _where(wrong: Array) -> str:
    if wrong.ndim == 0:
        return ""
    first, count = numpy.unravel_index(wrong.argmax(), wrong.shape), int(wrong.sum())
    others = f", the first of {count:,} elements" if count > 1 else ""
    return f" (at {show(list(map(int, first)))}{others})"


def _non_finite(array: Array) -> Array:
    if holds_floats(array):
        with numpy.errstate(invalid="ignore"):  # as for a signalling NaN in bf16
            return numpy.asarray(~numpy.isfinite(array))
    return numpy.zeros(array.shape, bool)


def _highest(marks: Sequence[Array | None]) -> Array:
    return numpy.asarray(reduce(numpy.maximum, [each for each in marks if each is not None]))


def inherited_marks(step: Step, operands: Sequence[Tensor]) -> Array | None:
    """For each element of the result, the highest mark of those that it is computed from."""
    if all(each.marks is None for each in operands):
        return None
    marks = [each.marks for each in operands]
    positions = list(families.data_positions(step.name, len(operands)))
    followed: list[Array | None] = []
    if step.name in families.MOVING:
        arrays = [each.array for each in operands]
        for position in positions:
            blank = numpy.zeros(arrays[position].shape, numpy.int32)
            arrays[position] = _highest([marks[position], blank])
        followed = [move(step, arrays)]
        if step.name == "select":
            followed, positions = [*followed, marks[0]], [0, *positions]
        elif step.name == "gather" and marks[1] is not None:
            followed, positions = [*followed, marks[1][..., None]], [*positions, 1]
    elif step.name in families.ELEMENTWISE:
        followed = [marks[position] for position in positions]
    elif step.name in (*families.REDUCTIONS, *families.SEARCHES):
        followed = [_highest(marks).max(step.axis).reshape(step.shape)]
    else:
        positions = []
    others = [
        each.max() for at, each in enumerate(marks) if at not in positions and each is not None
    ]
    return numpy.broadcast_to(_highest([*followed, *others]), step.shape)
