"""The widest ranges of the inputs within which bounds prove that narrowed integers fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ...dialect.bounds import Bounds
from ...ir import Scalar, Value
from .scenarios import Facts, Limits, Scenario

_MOST_BOUNDS = 500_000  # that one search works out
_FARTHEST = 1 << 32


class LimitSearch:
    """`fits` says whether a scenario proves what is wanted. `widest` has all that inputs may hold.

    The `inputs` are those that the user can state a range for.
    """

    def __init__(
        self,
        facts: Facts,
        widest: Limits,
        inputs: Sequence[Value],
        fits: Callable[[Scenario], bool],
    ) -> None:
        self._facts = facts
        self._widest = widest
        self._inputs = inputs
        self._proves = fits
        self._last_work = facts.work + _MOST_BOUNDS

    def limits(self, constants: Sequence[Scalar] = ()) -> dict[Value, Bounds] | None:
        """Of the inputs that need any; None if none will do. They lie around 0, or a constant."""
        start = next(filter(self._fits, self._points(constants)), None)
        if start is None:
            return None
        limits = self._widened(start, self._inputs)
        for input in self._inputs:
            is_free = self._fits(freed := limits | {input: self._widest[input]})
            limits = freed if is_free else self._widened(limits, [input])
        return {each: ends for each, ends in limits.items() if ends != self._widest[each]}

    def _points(self, constants: Sequence[Scalar]) -> Iterator[dict[Value, Bounds]]:
        def near(number: Scalar, input: Value) -> Bounds:
            lowest, highest = self._widest[input]
            return Bounds(*[min(max(number, lowest), highest)] * 2)

        origin = {each: near(0, each) for each in self._inputs}
        for number in (0, 1, *(sign * each for each in constants for sign in (1, -1))):
            yield {each: near(number, each) for each in self._inputs}
            yield from (origin | {each: near(number, each)} for each in self._inputs)

    def _widened(self, limits: dict[Value, Bounds], inputs: Sequence[Value]) -> dict[Value, Bounds]:
        """Upwards first, as ids and counts are not negative."""

        def grown(start: dict[Value, Bounds], down: int, up: int) -> dict[Value, Bounds]:
            ends = {
                each: Bounds(start[each].lowest - down, start[each].highest + up) for each in inputs
            }
            return start | {each: ends[each].intersection(self._widest[each]) for each in inputs}

        higher = grown(limits, 0, _largest(lambda size: self._fits(grown(limits, 0, size))))
        return grown(higher, _largest(lambda size: self._fits(grown(higher, size, 0))), 0)

    def _fits(self, limits: Limits) -> bool:
        """Past the budget nothing more is proved, which leaves the limits narrower."""
        scenario = Scenario(self._facts, {**self._widest, **limits})
        return self._facts.work < self._last_work and self._proves(scenario)


def _largest(holds: Callable[[int], bool]) -> int:
    """By bisection; it holds for 0."""
    good, bad = 0, _FARTHEST + 1
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good
