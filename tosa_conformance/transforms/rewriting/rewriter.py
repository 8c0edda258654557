"""The one way to change a graph. It keeps the look-up tables right, and a record of the edits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ...ir import (
    CONTROL_FLOW,
    FUNCTIONS,
    Attribute,
    Block,
    Form,
    FunctionType,
    Graph,
    Operation,
    Type,
    Value,
    blocks,
    frozen,
    walk,
)
from ...ir.edits import Edits
from ...ir.uses import Parameter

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
        """For a value that was unused from the start, which is not ours to remove."""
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
