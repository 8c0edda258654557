"""Proves by bounds that an island's i64 values fit i32, or finds ranges within which they do."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from ...dialect import families
from ...dialect.bounds import Bounds
from ...dialect.view import Op
from ...ir import FUNCTIONS, Operation, Value, elements
from ...ir.graph import ends_of, only_entry
from ..fix_pass import FixPass
from ..islands import Member
from .input_limits import LimitSearch
from .low_bits import only_indices, only_low_bits
from .saturation import Saturation
from .scenarios import Facts, Scenario, of_type

I32 = Bounds(*elements.integer_range("i32"))

_MOST_CONSTANTS = 8  # around which a range is looked for


class Claim:
    """That an island computes the same in another type. `affected` have the findings on it."""

    def __init__(self, members: list[Member], affected: list[Operation]) -> None:
        self.members, self.affected = members, affected
        self.operations = [each for each in members if isinstance(each, Operation)]
        self.sign_tests: set[Operation] = set()
        self.saturation: Saturation | None = None

    @cached_property
    def inexact(self) -> set[Value]:
        """The values that will hold something else on purpose."""
        signs = {each.results[0] for each in self.sign_tests}
        return signs.union(self.saturation.reached if self.saturation else ())

    @cached_property
    def values(self) -> list[Value]:
        return [
            each for each in self.members if isinstance(each, Value) and each not in self.inexact
        ]


class Prover:
    def __init__(self, fix_pass: FixPass) -> None:
        self._fix_pass = fix_pass
        self._graph = fix_pass.graph
        self._facts = Facts(fix_pass.graph, fix_pass.analysis)
        entry = only_entry(fix_pass.graph)
        arguments = ends_of(entry)[0] if entry else []
        self._inputs = [each for each in arguments if _can_have_a_range(each)]

    def refuted(self, claims: Sequence[Claim]) -> dict[Claim, str]:
        """With the reason. An input that keeps its type may in turn refute another claim."""
        reasons: dict[Claim, str] = {}
        while True:
            standing = [each for each in claims if each not in reasons]
            scenario = Scenario(self._facts, self._widest(standing))
            found = {each: why for each in standing if (why := self._doubt(each, scenario))}
            if not found:
                return reasons
            reasons |= found

    def limits_that_prove(self, claims: Sequence[Claim]) -> dict[Value, Bounds] | None:
        widest = self._widest(claims)
        widest |= {each: widest[each].intersection(I32) for each in self._narrowed_inputs(claims)}
        if any(lowest > highest for lowest, highest in widest.values()):
            return None

        def proves(scenario: Scenario) -> bool:
            return not any(self._doubt(each, scenario) for each in claims)

        operands = (
            value for claim in claims for each in claim.operations for value in each.operands
        )
        numbers = {ends.highest for each in operands if (ends := self._facts.exact(each))}
        constants = sorted(numbers, key=abs, reverse=True)[:_MOST_CONSTANTS]
        limits = LimitSearch(self._facts, widest, self._inputs, proves).limits(constants)
        stated = {each: widest[each] for each in self._fix_pass.input_ranges}
        return None if limits is None else stated | limits

    def nothing_proved(self) -> dict[Value, Bounds]:
        """An empty range for each input."""
        return dict.fromkeys(self._inputs, Bounds(1, 0))

    def record(self, claims: Sequence[Claim]) -> None:
        """What the proof of these rests on."""
        record, widest = self._fix_pass.record, self._widest(claims)
        scenario = Scenario(self._facts, widest)
        values = [value for claim in claims for value in claim.values]
        indices = [each for each in values if not self._is_proved(each, scenario)]
        record.proved += len(values) - len(indices)
        record.unproved += len(indices)
        record.limit_inputs(self._fix_pass.input_ranges)
        if any(self._narrowed_inputs(claims)):
            self._fix_pass.remark("each i64 input fits i32")
        if indices:
            self._fix_pass.remark("what ends only as an index lies within its table")

            def proves(scenario: Scenario) -> bool:
                return all(scenario.bounds(each).within(*I32) for each in indices)

            record.limit_inputs(
                LimitSearch(self._facts, widest, self._inputs, proves).limits() or {}
            )

    def _widest(self, claims: Sequence[Claim]) -> dict[Value, Bounds]:
        """What the user states, or else what the new signature takes."""
        narrowed = dict.fromkeys(self._narrowed_inputs(claims), I32)
        return (
            {each: of_type(each) for each in self._inputs} | narrowed | self._fix_pass.input_ranges
        )

    def _narrowed_inputs(self, claims: Sequence[Claim]) -> Iterator[Value]:
        for value in (value for claim in claims for value in claim.values):
            if (
                value in self._graph.parameters
                and self._graph.parameters[value].owner.name in FUNCTIONS
            ):
                yield value

    @cached_property
    def _indices(self) -> set[Value]:
        return only_indices(self._graph, self._fix_pass.analysis)

    @cached_property
    def _wrapping(self) -> set[Value]:
        return only_low_bits(self._graph, self._fix_pass.analysis)

    def _is_proved(self, value: Value, scenario: Scenario) -> bool:
        return scenario.bounds(value).within(*I32) or value in self._wrapping

    def _doubt(self, claim: Claim, scenario: Scenario) -> str | None:
        for value in claim.values:
            if not self._is_proved(value, scenario) and value not in self._indices:
                return self._too_large(value, scenario.reach(value))
        for operation in claim.operations:
            if operation.operands and self._fix_pass.analysis.is_sound(operation):
                op = self._fix_pass.analysis.op(operation)
                tie = claim.saturation and claim.saturation.tie_at(op, scenario)
                if doubt := tie or _look_at_bits(op, scenario):
                    return f"{self._fix_pass.name_of(operation)} {doubt}"
        return None

    def _too_large(self, value: Value, found: Bounds) -> str:
        owner = self._fix_pass.rewriter.owner_of(value)
        number = max(
            (end for end in found if not I32.lowest <= end <= I32.highest),
            key=abs,
            default=math.inf,
        )
        shown = "any number" if abs(number) > 2**63 else f"{int(number)}"
        if owner.name in FUNCTIONS:
            position = self._graph.parameters[value].position
            return (
                f"input {position} of @{owner.form.symbol} can hold {shown}, which does not fit i32"
            )
        return f"{self._fix_pass.name_of(owner)} can give {shown}, which does not fit i32"


def _can_have_a_range(input: Value) -> bool:
    return input.type.element != "i1" and elements.is_decodable(input.type.element)


def _look_at_bits(op: Op, scenario: Scenario) -> str | None:
    source = op.operation.operands[0]
    if op.name == "clz":
        return "counts the bits of an i64"
    reads_unsigned = op.name == "logical_right_shift" or op.attribute("input_unsigned")
    is_wide = elements.bit_width(source.type.element) >= 32
    if reads_unsigned and is_wide and scenario.bounds(source).lowest < 0:
        return "reads a value that may be negative as unsigned"
    can_be_limited = op.name == "arithmetic_right_shift" and not op.attribute("round")
    if op.name in families.SHIFTS and not can_be_limited:
        most = scenario.bounds(op.input("input2")).highest
        return f"can shift by {most}, which i32 cannot" if most > 31 else None
    return None
