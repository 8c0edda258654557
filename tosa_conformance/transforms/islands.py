"""The values of one element type fall into islands, which only casts join."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..ir import CONTROL_FLOW, FUNCTIONS, Graph, Operation, Value, blocks, walk
from ..ir.graph import callee_of, can_retype, ends_of, has_plain_body
from . import CannotRewriteError

Member = Value | Operation


class Islands:
    """A constant joins nothing, as each of its users can have a copy of its own."""

    def __init__(self, graph: Graph, element: str) -> None:
        self.graph = graph
        self.element = element
        self._leaders: dict[Member, Member] = {}
        for operation in walk(self.graph.roots):
            self._add(operation)

    def around(self, operations: Sequence[Operation]) -> list[list[Member]]:
        """The islands of these operations, each with its members in order."""
        seeds = (seed for operation in operations for seed in self._seeds(operation))
        wanted = {self._leader(seed) for seed in seeds if seed in self._leaders}
        islands: dict[Member, list[Member]] = {}
        for member in list(self._leaders):
            if (leader := self._leader(member)) in wanted:
                islands.setdefault(leader, []).append(member)
        return list(islands.values())

    def operations_of(self, island: list[Member]) -> list[Operation]:
        """Those whose findings it accounts for."""
        return [each for member in island for each in self._operations_at(member)]

    def _users_of(self, value: Value) -> list[Operation]:
        return list(self.graph.users.get(value, ()))

    def _operations_at(self, member: Member) -> Iterator[Operation]:
        if isinstance(member, Operation):
            producers = map(self.graph.producers.get, filter(self._is_constant, member.operands))
            yield from (member, *filter(None, producers))
        elif member in self.graph.parameters:
            yield self.graph.parameters[member].owner
        else:
            ends = (user for user in self._users_of(member) if user.name == "func.return")
            yield from map(self.graph.parents.__getitem__, ends)

    def require_free(self, island: list[Member]) -> None:
        for member in island:
            touching = [member] if isinstance(member, Operation) else self._touching(member)
            for operation in touching:
                if not can_retype(self.graph, operation):
                    raise CannotRewriteError(
                        f"{self.element} values reach a {operation.name}, whose types we cannot"
                        " change"
                    )

    def _touching(self, value: Value) -> list[Operation]:
        return [
            self.graph.producers.get(value) or self.graph.parameters[value].owner,
            *self._users_of(value),
        ]

    def _seeds(self, operation: Operation) -> Sequence[Member]:
        if operation.name in FUNCTIONS:
            return self._edge_values(operation)
        users = self._users_of(operation.results[0]) if operation.form.data else []
        return [operation, *users]

    def _edge_values(self, function: Operation) -> list[Value]:
        if not has_plain_body(function):
            return []
        arguments, end = ends_of(function)
        return [*arguments, *end.operands]

    def _is_constant(self, value: Value) -> bool:
        """One that a function returns is a member like any other value."""
        producer = self.graph.producers.get(value)
        if producer is None or producer.name != "tosa.const" or producer.form.data is None:
            return False
        users = self.graph.users.get(value)
        return bool(users) and all(user.name != "func.return" for user in users or ())

    def _add(self, operation: Operation) -> None:
        arguments = [argument for block in blocks(operation) for argument in block.arguments]
        values = [*operation.operands, *operation.results]
        if operation.name in FUNCTIONS:
            self._leaders.update(
                (each, each)
                for each in arguments
                if self._has_type(each) and each not in self._leaders
            )
            return
        if operation.name in CONTROL_FLOW:
            values += arguments
        elif operation.name == "func.call" and (callee := callee_of(self.graph, operation)):
            values += self._edge_values(callee)
        typed = list(filter(self._has_type, values))
        if (
            not typed
            or operation.name == "func.return"
            or (operation.form.data and self._is_constant(typed[0]))
        ):
            return
        members: list[Member] = [each for each in typed if not self._is_constant(each)]
        if operation.name == "tosa.yield":
            members.append(self.graph.parents[operation])
        self._leaders.setdefault(operation, operation)
        for member in members:
            self._leaders.setdefault(member, member)
            self._leaders[self._leader(member)] = self._leader(operation)

    def _has_type(self, value: Value) -> bool:
        return value.type.element == self.element and value.type.kind == "tensor"

    def _leader(self, member: Member) -> Member:
        leaders = self._leaders
        while leaders[member] is not member:
            leaders[member] = leaders[leaders[member]]  # path halving
            member = leaders[member]
        return member
