"""The ranges of the inputs within which bounds prove that narrowed integers fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...dialect import bounds
from ...dialect.analysis import Analysis
from ...dialect.bounds import Bounds
from ...ir import Graph, Value, elements
from ...ir.graph import DataFlow, ends_of, only_entry
from .scenarios import Scenario

Limits = dict[Value, Bounds]

_I32 = Bounds(*elements.integer_range("i32"))
_MOST_BOUNDS = 500_000  # that one search works out


class LimitSearch:
    """`narrowed` are values whose new type holds the integers in `room`."""

    def __init__(
        self, graph: Graph, analysis: Analysis, narrowed: Sequence[Value], room: Bounds
    ) -> None:
        self._room = room
        self._analysis = analysis
        self._flow = DataFlow(graph)
        self._work = 0
        self._folded: dict[Value, Bounds | None] = {}
        arguments = ends_of(entry)[0] if (entry := only_entry(graph)) else []
        self._widest = {each: widest for each in arguments if (widest := _widest(each, narrowed))}
        at_risk = self._not_fitting(self._widest, narrowed)
        self.unproved = self._not_fitting(dict.fromkeys(self._widest, Bounds(0, 0)), at_risk)
        self._provable = list(set(at_risk).difference(self.unproved))

    def limits(self) -> Limits:
        """Only for the inputs that need any. Numbers from 0 up come first, as ids are such."""
        if not self._provable:
            return {}
        limits = self._widened(dict.fromkeys(self._widest, Bounds(0, 0)), list(self._widest))
        for input, widest in self._widest.items():
            if self._fits(limits | {input: widest}):
                limits[input] = widest
            elif len(limits) > 1:
                limits = self._widened(limits, [input])
        return {input: each for input, each in limits.items() if each != self._widest[input]}

    def _widened(self, limits: Limits, inputs: Sequence[Value]) -> Limits:
        def upwards(start: Limits, size: int) -> Limits:
            return start | {
                each: start[each]._replace(
                    highest=max(start[each].highest, min(size, self._widest[each].highest))
                )
                for each in inputs
            }

        def downwards(start: Limits, size: int) -> Limits:
            return start | {
                each: start[each]._replace(
                    lowest=min(start[each].lowest, max(-size, self._widest[each].lowest))
                )
                for each in inputs
            }

        higher = upwards(limits, _largest(lambda size: self._fits(upwards(limits, size))))
        return downwards(higher, _largest(lambda size: self._fits(downwards(higher, size))))

    def _fits(self, limits: Limits) -> bool:
        """Past the budget nothing more is proved, which leaves the limits narrower."""
        return self._work < _MOST_BOUNDS and not self._not_fitting(limits, self._provable)

    def _not_fitting(self, limits: Limits, values: Sequence[Value]) -> list[Value]:
        def suppose(value: Value, found: Bounds) -> Bounds:
            self._work += 1
            if value.type.element == "i32" and value not in limits:
                return Bounds(max(found.lowest, _I32.lowest), min(found.highest, _I32.highest))
            return limits.get(value) or self._exact(value) or found

        scenario = Scenario(self._analysis, self._flow, suppose)
        return [each for each in values if not scenario.bounds(each).within(*self._room)]

    def _exact(self, value: Value) -> Bounds | None:
        """Those of an i64 that is computed from constants."""
        if value.type.element == "i64" and value not in self._folded:
            constant = self._analysis.constant(value)
            extremes = bounds.extremes(constant) if constant else None
            self._folded[value] = extremes[0] if extremes else None
        return self._folded.get(value)


def _widest(input: Value, narrowed: Sequence[Value]) -> Bounds | None:
    """What the new signature takes."""
    element = "i32" if input in narrowed else input.type.element
    if element == "i1" or not elements.is_decodable(element):
        return None
    return (
        Bounds(*elements.integer_range(element))
        if elements.integer_bits(element)
        else bounds.UNBOUNDED
    )


def _largest(holds: Callable[[int], bool]) -> int:
    """By bisection; it holds for 0."""
    good, bad = 0, (1 << 31) + 1
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good
