"""Compares the changed parts of a graph, as they were and as they are, on hostile data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy

from ...dialect.analysis import Analysis
from ...dialect.bounds import Bounds
from ...dialect.kernels.step import dtype_of, stored
from ...dialect.view import signature_of
from ...interpreter.domains import Domain, shared_domains
from ...interpreter.listeners import Tensor
from ...interpreter.pairs import Difference, Pair
from ...interpreter.runner import Run, Runner
from ...interpreter.sampling import Draw
from ...interpreter.search import Search, work_of
from ...interpreter.tolerance import Side, Tolerance
from ...ir import Value, elements
from ...ir.messages import TosaInputError
from ...validator import analysis_of
from .parts import Part, PassDiff, contents_of

_BUDGET = 1 << 27  # of work, in elements
_PART_BUDGET = 1 << 24
_FEWEST_DRAWS = 2
_MOST_DRAWS = 24

_TOO_LARGE = "they are beyond the budget"
_UNRUNNABLE = "their data is elided, or their shapes or types are unknown"


class PartResult(NamedTuple):
    """Of one part: why it was not run, or how its sides differ, or else how close they are."""

    skipped: str | None = None
    difference: str | None = None
    largest: float = 0


@dataclass
class Tally:
    """Of the parts that passes have changed."""

    run: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    largest: float = 0

    def plus(self, other: Tally) -> Tally:
        largest = max(self.largest, other.largest)
        return Tally(self.run + other.run, self.skipped + other.skipped, largest)


class SeededCheck:
    def __init__(self) -> None:
        self._budget = _BUDGET
        self._known: dict[Hashable, PartResult] = {}

    def differences(
        self, diff: PassDiff, analysis: Analysis, tally: Tally
    ) -> Iterator[tuple[Part, str]]:
        """`analysis` is of the graph as it is now."""
        for part in diff.parts():
            result = self._result(part, analysis) if part else PartResult(_TOO_LARGE)
            if result.skipped:
                tally.skipped[result.skipped] += 1
            elif part and result.difference:
                yield part, result.difference
            else:
                tally.run += 1
                tally.largest = max(tally.largest, result.largest)

    def _result(self, part: Part, analysis: Analysis) -> PartResult:
        outlines = (side.outline(part.inputs) for side in (part.old, part.new))
        key = (*outlines, *[_what_is_known(each, analysis) for each in part.inputs])
        if key not in self._known:
            self._known[key] = self._compared(part, analysis)
        return self._known[key]

    def _compared(self, part: Part, analysis: Analysis) -> PartResult:
        old, new = (Side(Runner(graph), function) for graph, function in part.as_functions())
        work = work_of([old.function, new.function])
        work += sum(each.type.size or 1 for each in part.inputs)
        draws = min(max(_FEWEST_DRAWS, _PART_BUDGET // work), _MOST_DRAWS)
        if work > _PART_BUDGET or work * draws > self._budget:
            return PartResult(_TOO_LARGE)
        if not _is_sound(old):
            return PartResult(_UNRUNNABLE)
        if not _is_sound(new):
            return PartResult(difference="the new operations do not fit together")
        pair = _pair_of(old, new)
        try:
            domains = shared_domains(old.runner.graph, old.function, new.function, any_rank=True)
            known = [
                _restricted(*each, analysis) for each in zip(domains, part.inputs, strict=True)
            ]
            if isinstance(pair, _NarrowedPair) and len(part.old.operations) > 1:
                known = list(map(_without_limits, known))
            difference = Search(pair, known).run(draws)
        except TosaInputError:
            return PartResult(_UNRUNNABLE)
        finally:
            self._budget -= work * pair.draws
        if difference:
            message = difference.message.replace("result 0", "a value", 1)
            return PartResult(difference=f"on hostile data, {message}")
        return PartResult(largest=pair.largest_share) if pair.draws else PartResult(_UNRUNNABLE)


def _what_is_known(value: Value, analysis: Analysis) -> Hashable:
    if analysis.sources[value] and (constant := analysis.constant(value)):
        return contents_of(constant)
    return analysis.bounds(value), analysis.is_finite(value), analysis.is_compile_time(value)


def _restricted(domain: Domain, value: Value, analysis: Analysis) -> Domain:
    """To what the rest of the graph can give a part."""
    constant = analysis.constant(value) if analysis.sources[value] else None
    if constant or analysis.is_compile_time(value):
        if (array := constant.numpy() if constant else None) is None:
            raise TosaInputError("its data is elided")
        return domain._replace(constant=array.astype(dtype_of(value.type.element), copy=False))
    bounds = domain.bounds.intersection(analysis.bounds(value))
    return domain._replace(bounds=bounds, is_finite=analysis.is_finite(value))


def _without_limits(domain: Domain) -> Domain:
    """A fill value may have become the limit of i32."""
    if domain.element != "i32":
        return domain
    least, most = elements.integer_range("i32")
    return domain._replace(bounds=domain.bounds.intersection(Bounds(least + 1, most - 1)))


def _is_sound(side: Side) -> bool:
    producers = side.runner.graph.producers
    analysis = analysis_of(producers)
    operations = (each for each in producers.values() if signature_of(each.form))
    return all(each.form.data or analysis.is_sound(each) for each in operations)


def _pair_of(old: Side, new: Side) -> Pair:
    narrows = "i64" in old.elements.keys() - new.elements.keys()
    return (_NarrowedPair if narrows else Pair)(old, new, Tolerance(old), any_rank=True)


class _NarrowedPair(Pair):
    """Compares only what fits i32. That the graph's values do is proved apart."""

    def _new_fault(self, earlier: Run, later: Run, draw: Draw) -> Difference | None:
        return super()._new_fault(earlier, later, draw) if later.results is None else None

    def _expected(self, was: Tensor, now: Tensor) -> Tensor:
        array, _ = expected = super()._expected(was, now)
        if now.array.dtype != numpy.int32:
            return expected
        return Tensor(array, (stored(array, "i32") != array) | ~expected.is_unmarked)
