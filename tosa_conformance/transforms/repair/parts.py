"""The parts of a graph that a pass changed, each as it was and as it is.

A part ends at one value that should be the same on both sides, and starts at values that both
sides have. If every part gives the same results, so does the graph.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from ...ir import Block, Constant, Form, Graph, Location, Operation, Value
from ..rewriter import Snapshot

_LONGEST = 500  # operations on one side
_SMALL = 64  # elements of a constant that is told from others by its contents


class Excerpt(NamedTuple):
    snapshot: Snapshot
    operations: list[Operation]
    outputs: list[Value]

    def as_function(self, inputs: Collection[Value]) -> tuple[Graph, Operation]:
        """Each operation's place is the one that it copies."""
        twins = {each: Value(self.snapshot.types[each]) for each in inputs}
        body = Block(list(twins.values()), [])
        for operation in self.operations:
            form, operands, results = self.snapshot.states[operation]
            twins.update((each, Value(self.snapshot.types[each])) for each in results)
            taken, given = ([twins[each] for each in values] for values in (operands, results))
            body.operations.append(Operation(form, taken, given, operation))
        body.operations.append(
            Operation(Form("func.return"), [twins[each] for each in self.outputs], (), None)
        )
        function = Operation(Form("func.func"), (), (), None, [[body]])
        return Graph([function], lambda _: Location()), function

    def outline(self, inputs: Collection[Value]) -> Hashable:
        """It is equal for sides that compute alike."""
        numbers = {value: number for number, value in enumerate(inputs)}
        steps: list[Hashable] = [self.snapshot.types[each] for each in inputs]
        for operation in self.operations:
            form, operands, results = self.snapshot.states[operation]
            attributes = [(name, contents_of(each)) for name, each in form.attributes.items()]
            steps += [form.name, form.result_types, *attributes, *map(numbers.get, operands)]
            numbers.update((each, len(numbers)) for each in results)
        return (*steps, *map(numbers.get, self.outputs))


class Part(NamedTuple):
    """`user` is the operation that takes the output, where that has become another value."""

    old: Excerpt
    new: Excerpt
    inputs: list[Value]
    user: Operation | None

    def as_functions(self) -> list[tuple[Graph, Operation]]:
        return [side.as_function(self.inputs) for side in (self.old, self.new)]

    @property
    def old_operations(self) -> list[Operation]:
        return [*self.old.operations, *filter(None, [self.user])]


def contents_of(attribute: object) -> Hashable:
    is_small = isinstance(attribute, Constant) and (attribute.type.size or 0) <= _SMALL
    return attribute.tobytes() if isinstance(attribute, Constant) and is_small else attribute


class PassDiff:
    """`inexact` has the values that differ on purpose, at which no part may start or end."""

    def __init__(
        self, before: Snapshot, after: Snapshot, graph: Graph, inexact: Collection[Value]
    ) -> None:
        self.before, self.after = before, after
        self._graph = graph
        self._inexact = inexact
        self._outermost: dict[Value, Value] = {}  # or deep nests would be climbed again and again

    def leaves_values_undefined(self) -> bool:
        return not self.after.outside_values <= self.before.outside_values

    def parts(self) -> Iterator[Part | None]:
        """In the order of the text. None stands for one that is too long."""
        for operation, now in self.after.states.items():
            was = self.before.states.get(operation)
            if was == now:
                continue
            if was is None or self._must_be_run(operation):
                outputs = filter(self._is_on_both_sides, now.results)
                yield from (self._part(each, each, None) for each in outputs)
                continue
            for old, new in zip(self._meant_operands(operation), now.operands, strict=False):
                if old is not self._passed_as(new):
                    yield self._part(old, self._passed_as(new), operation)

    def _must_be_run(self, operation: Operation) -> bool:
        """Or else it is the same function, and only its operands have to be compared."""
        was, now = self.before.states[operation], self.after.states[operation]
        if not (operation.operator and operation.results) or operation.regions:
            return False
        pairs = zip(was.operands, now.operands, strict=True)
        return (
            was.form.attributes != now.form.attributes
            or was.form.result_types != now.form.result_types
            or any(
                old in self._inexact or (old is not new and new.type.kind == "shape")
                for old, new in pairs
            )
        )

    def _meant_operands(self, operation: Operation) -> list[Value]:
        """What a loop now carries besides must go round unchanged."""
        operands, owner = (
            list(self.before.states[operation].operands),
            self._graph.parents.get(operation),
        )
        if (
            owner
            and owner.name == "tosa.while_loop"
            and operation is owner.regions[1][0].operations[-1]
        ):
            operands += map(self._passed_as, owner.regions[1][0].arguments[len(operands) :])
        return operands

    def _passed_as(self, value: Value) -> Value:
        """A region's new argument stands for the operand that it is given."""
        passed = []
        while value not in self.before.types and value in self._graph.parameters:
            passed.append(value)
            owner, position = self._graph.parameters[value]
            position += owner.name == "tosa.cond_if"  # past the condition
            value = self._outermost.get(value) or owner.operands[position]
        self._outermost.update(dict.fromkeys(passed, value))
        return value

    def _is_on_both_sides(self, value: Value) -> bool:
        is_kept = value in self.before.types and value in self.after.types
        return is_kept and value not in self._inexact

    def _can_start_a_part(self, value: Value) -> bool:
        """Rewrites look through reshapes, so a part does too."""
        producers = (each.producers.get(value) for each in (self.before, self.after))
        is_reshaped = any(each and each.name == "tosa.reshape" for each in producers)
        return self._is_on_both_sides(value) and not is_reshaped

    def _part(self, old: Value, new: Value, user: Operation | None) -> Part | None:
        def is_inside(output: Value, value: Value) -> bool:
            return (user is None and value is output) or not self._can_start_a_part(value)

        inputs: dict[Value, None] = {}
        was = excerpt(self.before, [old], inputs, partial(is_inside, old), _LONGEST)
        now = excerpt(self.after, [new], inputs, partial(is_inside, new), _LONGEST)
        is_whole = was.outputs and now.outputs and all(map(self._is_on_both_sides, inputs))
        return Part(was, now, list(inputs), user) if is_whole else None

    @cached_property
    def users_before(self) -> dict[Value, list[Operation]]:
        users: dict[Value, list[Operation]] = {}
        for operation, state in self.before.states.items():
            for operand in state.operands:
                users.setdefault(operand, []).append(operation)
        return users


def excerpt(
    snapshot: Snapshot,
    outputs: list[Value],
    inputs: dict[Value, None],
    is_inside: Callable[[Value], bool],
    longest: float = math.inf,
) -> Excerpt:
    """What computes the outputs from values that are not inside, which it adds to `inputs`.

    One that is too long has no outputs.
    """
    ordered: dict[Operation, None] = {}
    entered: set[Operation] = set()
    pending = list(outputs)
    while pending and len(entered) <= longest:
        value = pending[-1]
        producer = snapshot.producers.get(value)
        if producer is None or not is_inside(value):
            inputs[pending.pop()] = None
        elif producer in entered:
            ordered[producer] = None
            pending.pop()
        else:
            entered.add(producer)
            pending += snapshot.states[producer].operands
    return Excerpt(snapshot, list(ordered), [] if pending else outputs)
