"""Bounds under suppositions, such as a range for each input."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...dialect import bounds
from ...dialect.analysis import Analysis
from ...dialect.bounds import Bounds, Propagation
from ...ir import Value
from ...ir.graph import DataFlow

# From a value and the bounds that follow for it, to those that it is supposed to have.
Supposition = Callable[[Value, Bounds], Bounds]


class Scenario(Propagation):
    """It follows values through calls and branches too, and leaves constants to `base`."""

    def __init__(self, base: Analysis, flow: DataFlow, suppose: Supposition) -> None:
        super().__init__(base.producers, base.op)
        self._reaches = base.propagation._reaches  # they hold under any supposition
        self._base = base
        self._flow = flow
        self._suppose = suppose

    def reach(self, value: Value) -> Bounds:
        """As `bounds`, but before the operation's result is wrapped to its type."""
        producer = self.producers.get(value)
        if producer and (positions := self._positions_followed(producer)):
            operands = [self.bounds(producer.operands[position]) for position in positions]
            return bounds.reach(self.op(producer), operands)
        return self.bounds(value)

    def _of_constant(self, value: Value) -> tuple[Bounds, bool]:
        return self._base.bounds(value), self._base.is_finite(value)

    def _passed_to(self, value: Value) -> Sequence[Value]:
        return self._flow.passed_to(value)

    def _supposed(self, value: Value, found: Bounds) -> Bounds:
        return self._suppose(value, found)
