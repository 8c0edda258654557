"""Bounds that hold while the inputs lie in given ranges, through calls, branches and loops."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...dialect import bounds
from ...dialect.analysis import Analysis
from ...dialect.bounds import UNBOUNDED, Bounds, Propagation
from ...ir import FUNCTIONS, Block, Graph, Operation, Value, elements
from ...ir.graph import DataFlow, captured_values, is_public

Limits = Mapping[Value, Bounds]

_MOST_ITERATIONS = 256  # that are followed one by one
_MOST_WORK = 50_000  # bounds worked out in loops, after which nothing is followed one by one
_DEEPEST = 8  # loops inside each other


@dataclass
class Facts:
    """What all scenarios on one graph share."""

    graph: Graph
    analysis: Analysis
    work: int = 0  # how many bounds they have worked out
    folded: dict[Value, Bounds | None] = field(default_factory=dict)
    captures: dict[Operation, list[Value]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.flow = DataFlow(self.graph)

    def exact(self, value: Value) -> Bounds | None:
        """Those of integers that are computed from constants."""
        if value not in self.folded:
            is_folded = elements.integer_bits(value.type.element) and self.analysis.sources[value]
            constant = self.analysis.constant(value) if is_folded else None
            extremes = bounds.extremes(constant) if constant else None
            self.folded[value] = extremes[0] if extremes else None
        return self.folded[value]


class Scenario(Propagation):
    """`limits` are those of some arguments. Any other that callers fill has its type's."""

    def __init__(self, facts: Facts, limits: Limits, outer: Scenario | None = None) -> None:
        super().__init__(facts.analysis.producers, facts.analysis.op)
        self._reaches = facts.analysis.propagation._reaches  # they hold in any scenario
        self._facts = facts
        self._limits = limits
        self._depth: int = outer._depth + 1 if outer else 0
        self._last_work: int = outer._last_work if outer else facts.work + _MOST_WORK
        self._loops: dict[Operation, dict[Value, Bounds]] = {}

    def reach(self, value: Value) -> Bounds:
        """As `bounds`, but before the operation's result is wrapped to its type."""
        producer = self.producers.get(value)
        if (
            producer
            and not self._facts.exact(value)
            and (positions := self._positions_followed(producer))
        ):
            operands = [self.bounds(producer.operands[position]) for position in positions]
            return bounds.reach(self.op(producer), operands)
        return self.bounds(value)

    def _of_constant(self, value: Value) -> tuple[Bounds, bool]:
        return self._facts.analysis.bounds(value), self._facts.analysis.is_finite(value)

    def _passed_to(self, value: Value) -> Sequence[Value]:
        return self._facts.flow.passed_to(value)

    def _supposed(self, value: Value, found: Bounds) -> Bounds:
        self._facts.work += 1
        parameter = self._facts.graph.parameters.get(value)
        owner = parameter.owner if parameter else self.producers.get(value)
        if owner and owner.name in FUNCTIONS:
            if not (passed := self._passed_to(value)) or is_public(owner):
                given = self._limits.get(value) or of_type(value)
                found = bounds.hull([*found, *given]) if passed else given
        elif owner and owner.name == "tosa.while_loop":
            found = self._around(owner).get(value, UNBOUNDED)
        else:
            found = (
                self._facts.exact(value)
                or self._of_remainder(value)
                or self._of_products(value)
                or found
            )
        return found.intersection(of_type(value))

    def _of_remainder(self, value: Value) -> Bounds | None:
        """x / y * y lies between 0 and x, and what it leaves of x is smaller than y."""
        operation = self.producers.get(value)
        if operation is None or operation.operator not in ("mul", "sub"):
            return None
        product = (
            operation if operation.operator == "mul" else self.producers.get(operation.operands[1])
        )
        if (
            product is None
            or product.operator != "mul"
            or self.bounds(product.operands[-1]) != (0, 0)
        ):
            return None
        for quotient, factor in (product.operands[:2], product.operands[1::-1]):
            division = self.producers.get(quotient)
            if (
                division
                and division.operator == "intdiv"
                and self._is_same(division.operands[1], factor)
            ):
                within = bounds.hull([0, *self.bounds(division.operands[0])])
                if product is operation:
                    return within
                if operation.operands[0] is division.operands[0]:
                    most = max(self.bounds(factor).magnitude - 1, 0)
                    return within.intersection(Bounds(-most, most))
        return None

    def _of_products(self, value: Value) -> Bounds | None:
        """Of a matmul of floats, which a check does not look through. Twice covers its rounding."""
        operation, element = self.producers.get(value), value.type.element
        is_matmul = operation and operation.operator == "matmul" and elements.is_float(element)
        if not (operation and is_matmul and self._facts.analysis.is_sound(operation)):
            return None
        most = (
            2
            * bounds.reach(self.op(operation), list(map(self.bounds, operation.operands))).magnitude
        )
        return Bounds(-most, most) if most <= elements.LARGEST_FLOAT[element] else None

    def _is_same(self, first: Value, second: Value) -> bool:
        lowest, highest = ends = self.bounds(first)
        return first is second or (lowest == highest and self.bounds(second) == ends)

    def _around(self, loop: Operation) -> dict[Value, Bounds]:
        """The bounds of what a loop carries: in its two regions, and as its results."""
        if loop not in self._loops:
            self._loops[loop] = {}  # for a function that is called both before it and in it
            if self._depth < _DEEPEST and self._facts.analysis.is_sound(loop):
                (test,), (body,) = loop.regions
                tested, entered = self._states(loop)
                for values, found in (
                    (test.arguments, tested),
                    (loop.results, tested),
                    (body.arguments, entered),
                ):
                    self._loops[loop].update(zip(values, found, strict=False))
        return self._loops[loop]

    def _states(self, loop: Operation) -> tuple[list[Bounds], list[Bounds]]:
        """Of all that the condition tests, and of all that enters the body.

        It goes round with the loop. If that does not end soon, what still grows has no bound.
        """
        (test,), (body,) = loop.regions
        tested = state = list(map(self.bounds, loop.operands))
        entered: list[Bounds] = []
        count = 0
        while (
            passing := self._inside(loop, test.arguments, state)._passing(test, state)
        ) is not None:
            entered = _joined(entered, passing)
            inside = self._inside(loop, body.arguments, passing)
            following = list(map(inside.bounds, body.operations[-1].operands))
            known, tested = tested, _joined(tested, following)
            if _joined(state, following) == state:
                break
            count += 1
            is_too_long = count > _MOST_ITERATIONS or self._facts.work > self._last_work
            state = (
                list(map(_widened, _joined(known, state), following)) if is_too_long else following
            )
        return tested, entered or tested

    def _inside(self, loop: Operation, arguments: Sequence[Value], state: list[Bounds]) -> Scenario:
        inner = Scenario(self._facts, self._limits, self)
        captured = captured_values(loop, self._facts.captures)
        inner._bounds.update((each, self.bounds(each)) for each in captured)
        inner._bounds.update(zip(arguments, state, strict=False))
        inner._loops[loop] = {}
        return inner

    def _passing(self, test: Block, state: list[Bounds]) -> list[Bounds] | None:
        """The part of a state on which the condition can hold, or None if there is none."""
        condition = self.producers.get(test.operations[-1].operands[0])
        if condition is None or condition.operator not in ("greater", "greater_equal"):
            return state
        larger, smaller = condition.operands
        if not elements.integer_bits(larger.type.element):
            return state
        step = condition.operator == "greater"
        highest, lowest = self.bounds(larger).highest, self.bounds(smaller).lowest
        if highest < lowest + step:
            return None
        limits = {larger: Bounds(lowest=lowest + step), smaller: Bounds(highest=highest - step)}
        pairs = zip(test.arguments, state, strict=False)
        return [ends.intersection(limits.get(each, UNBOUNDED)) for each, ends in pairs]


def of_type(value: Value) -> Bounds:
    element = value.type.element
    is_integer = elements.is_decodable(element) and elements.integer_bits(element)
    return Bounds(*elements.integer_range(element)) if is_integer else UNBOUNDED


def _joined(first: Sequence[Bounds], second: Sequence[Bounds]) -> list[Bounds]:
    return [bounds.hull([*a, *b]) for a, b in zip(first or second, second, strict=False)]


def _widened(known: Bounds, found: Bounds) -> Bounds:
    lowest = known.lowest if found.lowest >= known.lowest else -math.inf
    highest = known.highest if found.highest <= known.highest else math.inf
    return Bounds(lowest, highest)
