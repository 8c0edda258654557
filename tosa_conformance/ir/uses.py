"""A whole input, and the ways back through it: producers, users and parents."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from .attributes import Symbol
from .errors import TosaInputError
from .locations import Location
from .operations import Operation, Value, blocks, children, walk

# Ways in which a .tosa file may hold an operation, and that not every reader takes.
StorageTrait = Literal["external-data", "graph-named-by-region", "passes-on-constants"]


class Parameter(NamedTuple):
    """Whose block argument a value is."""

    owner: Operation
    position: int


class Graph:
    """One input. Each root is validated on its own.

    When the input is a part of a live module, `surroundings` holds what that part relies on: the
    enclosing modules, outermost first, with only the symbols that it names, and the operations
    that compute its operands. They are consulted, not checked.

    Each look-up table is worked out when it is first asked for.
    """

    def __init__(
        self,
        roots: Sequence[Operation],
        locate: Callable[[Operation], Location],
        surroundings: Sequence[Operation] = (),
        stated_targets: Mapping[Operation, str] | None = None,
        storage_traits: Sequence[tuple[Operation, StorageTrait]] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self.roots = roots
        self.locate = locate
        self.surroundings = surroundings
        self.stated_targets = stated_targets or {}  # by root, such as TOSA-1.0+INT
        self.storage_traits = storage_traits
        self.notes = notes  # what the reader has to tell the user

    def error_at(self, operation: Operation, cause: str) -> TosaInputError:
        place = self.locate(operation)
        return TosaInputError(cause, place.file, place.line, place.column)

    def forget_tables(self) -> None:
        for table in ("producers", "users", "parameters", "parents", "symbols", "callers"):
            vars(self).pop(table, None)

    @cached_property
    def producers(self) -> dict[Value, Operation]:
        operations = walk([*self.surroundings, *self.roots])
        return {result: operation for operation in operations for result in operation.results}

    @cached_property
    def users(self) -> dict[Value, dict[Operation, None]]:
        """For each value that is used, its users in the order of the text."""
        users: dict[Value, dict[Operation, None]] = {}
        for operation in walk(self.roots):
            for operand in operation.operands:
                users.setdefault(operand, {})[operation] = None
        return users

    @cached_property
    def parameters(self) -> dict[Value, Parameter]:
        return {
            argument: Parameter(operation, position)
            for operation in walk(self.roots)
            if operation.regions
            for block in blocks(operation)
            for position, argument in enumerate(block.arguments)
        }

    @cached_property
    def parents(self) -> dict[Operation, Operation]:
        owners = (operation for operation in walk(self.roots) if operation.regions)
        return {child: owner for owner in owners for child in children(owner)}

    @cached_property
    def symbols(self) -> dict[tuple[Operation | None, str], list[Operation]]:
        """The functions and variables, by what holds them and their name."""
        symbols: dict[tuple[Operation | None, str], list[Operation]] = {}
        for operation, holder in self.parents.items():
            if holder.name == "builtin.module" and (name := operation.form.symbol) is not None:
                symbols.setdefault((holder, name), []).append(operation)
        return symbols

    @cached_property
    def callers(self) -> dict[tuple[Operation | None, str], list[Operation]]:
        """The operations that name a callee, by the module around them and that name."""
        callers: dict[tuple[Operation | None, str], list[Operation]] = {}
        for operation in walk(self.roots):
            if isinstance(callee := operation.form.attributes.get("callee"), Symbol):
                callers.setdefault((self.module_of(operation), callee.path[0]), []).append(
                    operation
                )
        return callers

    def module_of(self, operation: Operation) -> Operation | None:
        holder = self.parents.get(operation)
        while holder and holder.name != "builtin.module":
            holder = self.parents.get(holder)
        return holder


def captured_values(operation: Operation, known: dict[Operation, list[Value]]) -> list[Value]:
    """The values that an operation's regions use but do not define."""
    if operation not in known:
        for owner in reversed([each for each in walk([operation]) if each.regions]):  # inner first
            defined = {argument for block in blocks(owner) for argument in block.arguments}
            defined.update(result for child in children(owner) for result in child.results)
            used = (
                value
                for child in children(owner)
                for value in [*(() if child.defects else child.operands), *known.get(child, ())]
            )
            known[owner] = [value for value in dict.fromkeys(used) if value not in defined]
    return known.get(operation, [])
