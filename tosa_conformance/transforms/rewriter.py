"""The one way to change a graph. It keeps the look-up tables right, and a record of the edits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..ir import (
    CONTROL_FLOW,
    FUNCTIONS,
    Attribute,
    Block,
    Form,
    FunctionType,
    Graph,
    Location,
    Operation,
    Type,
    Value,
    blocks,
    frozen,
    walk,
)
from ..ir.edits import Edits
from ..ir.graph import Parameter

_WITH_EFFECTS = (*CONTROL_FLOW, "tosa.custom")


class Rewriter:
    """Insertions and erasures reach the blocks' lists at `commit`, all at once."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.steps = 0  # grows with each edit
        self._kept: set[Value] = set()
        self.start_from(Edits())

    def start_from(self, edits: Edits) -> None:
        """The graph as it stands is the outcome of these edits."""
        graph, self.edits = self.graph, edits
        graph.forget_tables()
        self.producers, self.users = graph.producers, graph.users
        self.parents, self.parameters = graph.parents, graph.parameters
        self.blocks = {
            child: block
            for owner in walk(graph.roots)
            for block in blocks(owner)
            for child in block.operations
        }
        self._inserted_before: dict[Operation, list[Operation]] = {}
        self._erased: set[Operation] = set()
        self._released: list[Value] = []  # those that lost a user

    def users_of(self, value: Value) -> list[Operation]:
        return list(self.users.get(value, ()))

    def owner_of(self, value: Value) -> Operation:
        """The operation whose result or argument it is."""
        return self.producers.get(value) or self.parameters[value].owner

    def insert(
        self, operations: Sequence[Operation], before: Operation, origin: Operation | None = None
    ) -> None:
        """They take the location of `origin`, or else of the operation that they precede."""
        self.steps += 1
        self._inserted_before.setdefault(before, []).extend(operations)
        for operation in operations:
            self.edits.note_insertion(operation, origin or before)
            self.blocks[operation] = self.blocks[before]
            self.parents[operation] = self.parents[before]
            self.producers.update(dict.fromkeys(operation.results, operation))
            self._released += operation.results
            self._link(operation)

    def keep(self, value: Value) -> None:
        """Spares a value from removal. One that was unused from the start is the user's."""
        self._kept.add(value)

    def erase(self, operation: Operation) -> None:
        self.steps += 1
        self._unlink(operation)
        self._erased.add(operation)
        self.edits.note_erasure(operation)

    def set_operands(self, operation: Operation, operands: Sequence[Value]) -> None:
        self._note_change(operation)
        self._unlink(operation)
        operation.operands = tuple(operands)
        self._link(operation)
        self._follow_types(operation)

    def set_operand(self, operation: Operation, position: int, value: Value) -> None:
        operands = operation.operands
        self.set_operands(operation, [*operands[:position], value, *operands[position + 1 :]])

    def replace_uses(
        self, old: Value, new: Value, users: Iterable[Operation] | None = None
    ) -> None:
        for user in self.users_of(old) if users is None else users:
            self.set_operands(user, [new if each is old else each for each in user.operands])

    def set_attributes(self, operation: Operation, changed: Mapping[str, Attribute]) -> None:
        self._note_change(operation)
        form = operation.form
        operation.form = Form(form.name, frozen({**form.attributes, **changed}), *form[2:])

    def set_form(self, operation: Operation, form: Form, operands: Sequence[Value]) -> None:
        self._note_change(operation)
        operation.form = form
        self.set_operands(operation, operands)

    def retype(self, value: Value, type: Type) -> None:
        """Every operation that mentions the value follows, and so does its function's signature."""
        value.type = type
        owner = self.owner_of(value)
        self._note_change(owner)
        for operation in (owner, *self.users_of(value)):
            self._follow_types(operation)

    def add_argument(self, owner: Operation, block: Block, type: Type) -> Value:
        self._note_change(owner)
        owner.form = Form(*owner.form)  # a new form tells a writer to write the regions' labels
        block.arguments.append(argument := Value(type))
        self.parameters[argument] = Parameter(owner, len(block.arguments) - 1)
        return argument

    def add_result(self, operation: Operation, type: Type) -> None:
        self._note_change(operation)
        operation.results = (*operation.results, result := Value(type))
        self.producers[result] = operation
        self._follow_types(operation)

    def commit(self) -> None:
        """Removes what the edits left unused, and nothing else."""
        while self._released:
            producer = self.producers.get(self._released.pop())
            if producer and producer not in self._erased and self._is_removable(producer):
                self.erase(producer)
        touched = (self.blocks[each] for each in (*self._inserted_before, *self._erased))
        for block in {id(block): block for block in touched}.values():
            block.operations[:] = self._in_order(block.operations)
        self._inserted_before.clear()
        self._erased.clear()

    def _in_order(self, operations: list[Operation]) -> list[Operation]:
        ordered, pending = [], operations[::-1]
        while pending:
            if earlier := self._inserted_before.pop(pending[-1], None):
                pending += reversed(earlier)
            elif (operation := pending.pop()) not in self._erased:
                ordered.append(operation)
        return ordered

    def _is_removable(self, operation: Operation) -> bool:
        is_known = operation.name.startswith("tosa.") or operation.form.data is not None
        is_used = any(
            self.users.get(result) or result in self._kept for result in operation.results
        )
        is_ours = operation in self.blocks  # and not of the surroundings
        return is_ours and is_known and not is_used and operation.name not in _WITH_EFFECTS

    def _follow_types(self, operation: Operation) -> None:
        form = operation.form
        if operation.name in FUNCTIONS:
            self._follow_signature(operation)
        if operation.operands and not form.operand_types:
            return  # another dialect's own syntax, in which we know no types
        types = [
            tuple([value.type for value in each])
            for each in (operation.operands, operation.results)
        ]
        if types != [form.operand_types, form.result_types]:
            self._note_change(operation)
            operation.form = Form(form.name, form.attributes, types[0], types[1], form.region_count)
            if operation.name == "func.return" and self.parents[operation].name in FUNCTIONS:
                self._follow_signature(self.parents[operation])

    def _follow_signature(self, function: Operation) -> None:
        body, signature = function.regions[0][0], function.form.function_type
        assert signature is not None
        end = body.operations[-1]
        results = end.form.operand_types if end.name == "func.return" else signature.results
        now = FunctionType(tuple([argument.type for argument in body.arguments]), results)
        if now != signature:
            self.set_attributes(function, {"function_type": now})

    def _note_change(self, operation: Operation) -> None:
        self.steps += 1
        self.edits.note_change(operation)

    def _link(self, operation: Operation) -> None:
        for operand in operation.operands:
            self.users.setdefault(operand, {})[operation] = None

    def _unlink(self, operation: Operation) -> None:
        for operand in operation.operands:
            self.users[operand].pop(operation, None)
        self._released += operation.operands


class State(NamedTuple):
    form: Form
    operands: Sequence[Value]
    results: Sequence[Value]


class Snapshot:
    """Take it after a commit. `states` is in the order of the text."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self._edits = rewriter.edits.copy()
        operations = list(walk(rewriter.graph.roots))
        self.states = {each: State(each.form, each.operands, each.results) for each in operations}
        self._blocks = [
            (block, list(block.arguments), list(block.operations))
            for each in operations
            if each.regions
            for block in blocks(each)
        ]
        self.types = {value: value.type for each in operations for value in each.results}
        self.types.update((each, each.type) for _, values, _ in self._blocks for each in values)

    @cached_property
    def producers(self) -> dict[Value, Operation]:
        return {value: each for each, state in self.states.items() for value in state.results}

    @cached_property
    def outside_values(self) -> set[Value]:
        """The values that are used in the graph, and not defined in it."""
        used = {each for state in self.states.values() for each in state.operands}
        return used - self.types.keys()

    def copy_of_graph(self) -> Graph:
        """The graph as it was, in operations of its own, which no edit reaches."""
        graph = self._rewriter.graph
        values = {value: Value(type, value.name) for value, type in self.types.items()}
        copies = {
            operation: Operation(
                form,
                [values.get(each, each) for each in operands],
                [values[each] for each in results],
                operation,
            )
            for operation, (form, operands, results) in self.states.items()
        }
        contents = {
            id(block): Block([values[each] for each in arguments], [copies[each] for each in body])
            for block, arguments, body in self._blocks
        }
        for operation, copy in copies.items():
            copy.regions = [[contents[id(each)] for each in region] for region in operation.regions]

        def locate(copy: Operation) -> Location:
            return graph.locate(self._edits.original(copy.place))

        return Graph([copies[each] for each in graph.roots], locate, graph.surroundings)

    def restore(self) -> None:
        for operation, state in self.states.items():
            operation.form, operation.operands, operation.results = state
        for value, type in self.types.items():
            value.type = type
        for block, arguments, operations in self._blocks:
            block.arguments[:], block.operations[:] = arguments, operations
        self._rewriter.start_from(self._edits.copy())
