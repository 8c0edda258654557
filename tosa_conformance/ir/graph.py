"""A whole input, with the ways back through it: producers, users, parents and callers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from .attributes import Symbol
from .findings import Location
from .messages import TosaInputError
from .operations import CALLS, FUNCTIONS, Operation, Value, blocks, children, walk

# Ways in which a .tosa file may hold an operation, and that not every reader takes.
StorageTrait = Literal["external-data", "graph-named-by-region", "passes-on-constants"]

_WITH_FIXED_TYPES = ("tosa.custom", "tosa.variable_read", "tosa.variable_write")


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
        dumps: Mapping[Operation, str] = {},
    ) -> None:
        self.roots = roots
        self.locate = locate
        self.surroundings = surroundings
        self.stated_targets = stated_targets or {}  # by root, such as TOSA-1.0+INT
        self.storage_traits = storage_traits
        self.dumps = dumps  # if the roots are a log's dumps, their titles, such as "after cse"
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


def entry_function(graph: Graph, name: str | None = None) -> Operation:
    entry = only_entry(graph) if name is None else functions_by_name(graph).get(name.lstrip("@"))
    if entry is None and name is not None:
        raise TosaInputError(f"there is no function {name!r} with a body")
    if entry is None:
        raise TosaInputError("a run needs one entry function: @main, or the only public one")
    return entry


def only_entry(graph: Graph) -> Operation | None:
    """@main, or else the only public function, or else the only function."""
    functions = list(functions_by_name(graph).values())
    named_main = [each for each in functions if each.form.symbol == "main"]
    for candidates in (named_main, list(filter(is_public, functions)), functions):
        if len(candidates) == 1:
            return candidates[0]
    return None


def functions_by_name(graph: Graph) -> dict[str, Operation]:
    """Those with a body. Where chunks repeat a name, the second is `name#2`."""
    functions: dict[str, Operation] = {}
    times: Counter[str] = Counter()
    for function in (each for each in walk(graph.roots) if each.name in FUNCTIONS):
        if _has_code(function):
            times[name := function.form.symbol or ""] += 1
            functions[name if times[name] == 1 else f"{name}#{times[name]}"] = function
    return functions


def _has_code(function: Operation) -> bool:
    body = function.regions[0] if function.regions else []
    return bool(body and body[0].operations)


def root_of(graph: Graph, operation: Operation) -> Operation:
    while operation in graph.parents:
        operation = graph.parents[operation]
    return operation


def is_public(function: Operation) -> bool:
    return function.form.attributes.get("sym_visibility", "public") == "public"


def function_called_by(graph: Graph, call: Operation) -> Operation | None:
    """The function that a call names, if its body is here."""
    name = call.form.attributes.get("callee")
    if not isinstance(name, Symbol):
        return None
    symbols = graph.symbols.get((graph.module_of(call), name.path[0]), ())
    return next((each for each in symbols if each.name in FUNCTIONS and _has_code(each)), None)


def callee_of(graph: Graph, call: Operation) -> Operation | None:
    """The function that a call names, if we can rewrite it."""
    function = function_called_by(graph, call)
    return function if function and has_plain_body(function) else None


def callers_of(graph: Graph, function: Operation) -> list[Operation]:
    return graph.callers.get((graph.module_of(function), function.form.symbol or ""), [])


def has_plain_body(function: Operation) -> bool:
    """Whether it is one block that ends with a return whose types we can write."""
    if function.name != "func.func" or not _has_code(function):
        return False
    body = function.regions[0]
    return len(body) == 1 and body[0].operations[-1].name == "func.return"


def is_free_to_change(graph: Graph, function: Operation) -> bool:
    return has_plain_body(function) and not callers_of(graph, function)


def is_retypable(name: str) -> bool:
    """Whether operations of this name mostly let their types be changed."""
    is_tosa = name.startswith("tosa.") and name not in _WITH_FIXED_TYPES
    return is_tosa or name in ("builtin.module", "func.func", "func.return", "func.call")


def can_retype(graph: Graph, operation: Operation) -> bool:
    """Whether all that depends on an operation's types is in the graph, and ours to change."""
    if operation.name == "func.return":
        return has_plain_body(graph.parents[operation])
    if operation.name == "func.call":
        return callee_of(graph, operation) is not None
    if operation.name in FUNCTIONS:
        return has_plain_body(operation)
    return is_retypable(operation.name)


def ends_of(function: Operation) -> tuple[list[Value], Operation]:
    """The arguments and the return of a plain body."""
    body = function.regions[0][0]
    return body.arguments, body.operations[-1]


def passed_on(graph: Graph, user: Operation, value: Value) -> Iterator[Value]:
    """The arguments that a call or control flow hands one of its operands to."""
    owner = function_called_by(graph, user) if user.name in CALLS else user
    operands = user.operands[1:] if user.name == "tosa.cond_if" else user.operands
    for block in blocks(owner) if owner else ():
        pairs = zip(operands, block.arguments, strict=False)
        yield from (argument for operand, argument in pairs if operand is value)


class DataFlow:
    """The way back through calls and branches."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def passed_to(self, value: Value) -> list[Value]:
        """What calls and branches hand to an argument, or back to a result."""
        if producer := self._graph.producers.get(value):
            owner = producer if producer.name == "tosa.cond_if" else self._callees.get(producer)
            ends = (
                [each for block in blocks(owner) for each in block.operations[-1:]] if owner else []
            )
            position = producer.results.index(value) if ends else 0
            return [end.operands[position] for end in ends if position < len(end.operands)]
        owner, position = self._graph.parameters.get(value, (None, 0))
        if owner and owner.name == "tosa.cond_if":
            return list(owner.operands[position + 1 : position + 2])
        callers = callers_of(self._graph, owner) if owner and owner.name in FUNCTIONS else ()
        calls = (call for call in callers if self._callees.get(call) is owner)
        return [call.operands[position] for call in calls]

    @cached_property
    def _callees(self) -> dict[Operation, Operation | None]:
        calls = (each for each in walk(self._graph.roots) if each.name == "func.call")
        return {call: callee_of(self._graph, call) for call in calls}
