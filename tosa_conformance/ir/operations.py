"""Operations, values and regions, and how to walk them at any depth.

Nothing here points back at its owner, so a graph and the host objects behind it are freed as
soon as the last reference goes. `Graph` has the way back.
"""

from __future__ import annotations

from collections.abc import Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeVar

from .attributes import Attribute, Constant
from .types import FunctionType, Type, tensor_type

FUNCTIONS = ("func.func", "util.func")  # IREE has a function of its own
CALLS = ("func.call", "util.call")
RETURNS = ("func.return", "util.return")
CONTROL_FLOW = ("tosa.cond_if", "tosa.while_loop")
# Of other dialects, these are the frame that any graph stands in.
STRUCTURE = ("builtin.module", *FUNCTIONS, *CALLS, *RETURNS)
CONVERSIONS = (
    *("arith.extsi", "arith.extui", "arith.trunci", "arith.extf", "arith.truncf"),
    *("arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui"),
)
DATA_ATTRIBUTES = {"tosa.const": "values", "tosa.const_shape": "values", "arith.constant": "value"}

Attributes = MappingProxyType[str, Attribute]
NO_ATTRIBUTES: Attributes = MappingProxyType({})

Result = TypeVar("Result")

# A generator that writes `inner = yield nested_call()` where a function would recurse.
Nested = Generator[Any, Any, Result]


def frozen(attributes: Mapping[str, Attribute]) -> Attributes:
    return MappingProxyType(dict(attributes))


class Defect(NamedTuple):
    """A fault in how an operation is wired, which only its reader can see."""

    kind: Literal["undefined-value", "value-type"]
    message: str


class _FormFields(NamedTuple):
    name: str
    attributes: Attributes = NO_ATTRIBUTES
    operand_types: tuple[Type, ...] = ()
    result_types: tuple[Type, ...] = ()
    region_count: int = 0


class Form(_FormFields):
    """All of an operation but its wiring and place. It is immutable, and known by its identity.

    Readers share one form among operations that are alike, so rules run once for all of them.
    """

    __slots__ = ()
    __hash__ = object.__hash__
    __eq__ = object.__eq__
    __ne__ = object.__ne__

    @property
    def operator(self) -> str:
        """A TOSA operator's name in the specification's tables; "" for any other operation."""
        return self.name[len("tosa.") :] if self.name.startswith("tosa.") else ""

    @property
    def data(self) -> Constant | None:
        """What a constant operation holds."""
        data = self.attributes.get(DATA_ATTRIBUTES.get(self.name, ""))
        return data if isinstance(data, Constant) else None

    @property
    def kind(self) -> Hashable:
        """The form itself, but one for all constants of a type, as each weight has its own."""
        is_weight = self.name == "tosa.const" and len(self.attributes) == 1 and self.data
        return self.result_types if is_weight else self

    @property
    def symbol(self) -> str | None:
        """The name of a function or a variable."""
        name = self.attributes.get("sym_name")
        return name if isinstance(name, str) else None

    @property
    def function_type(self) -> FunctionType | None:
        signature = self.attributes.get("function_type")
        return signature if isinstance(signature, FunctionType) else None

    def __str__(self) -> str:
        return f"{self.name} : {FunctionType(self.operand_types, self.result_types)}"


class Value:
    """`name` is the one that the input gives it."""

    __slots__ = ("name", "type")

    def __init__(self, type: Type, name: str | None = None) -> None:
        self.type = type
        self.name = name


class Operation:
    """`place` is the reader's own handle, which `Graph.locate` turns into a location.

    In text, `start` and `end` are its offsets.
    """

    __slots__ = ("defects", "end", "form", "operands", "place", "regions", "results", "start")

    def __init__(
        self,
        form: Form,
        operands: Sequence[Value],
        results: Sequence[Value],
        place: Any,
        regions: Sequence[Region] = (),
        start: int = 0,
        end: int = 0,
    ) -> None:
        self.form = form
        self.operands = operands
        self.results = results
        self.place = place
        self.regions = regions
        self.start = start
        self.end = end
        self.defects: tuple[Defect, ...] = ()

    @property
    def name(self) -> str:
        return self.form.name

    @property
    def operator(self) -> str:
        return self.form.operator

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.end


class Block(NamedTuple):
    arguments: list[Value]
    operations: list[Operation]


Region = list[Block]


def blocks(operation: Operation) -> Iterator[Block]:
    for region in operation.regions:
        yield from region


def children(operation: Operation) -> Iterator[Operation]:
    return chain.from_iterable([block.operations for block in blocks(operation)])


def walk(operations: Iterable[Operation]) -> Iterator[Operation]:
    """Every operation at any depth, in the order of the text."""
    pending = [iter(operations)]
    while pending:
        for operation in pending[-1]:
            yield operation
            if operation.regions:
                pending.append(children(operation))
                break
        else:
            pending.pop()


def declared_type(form: Form) -> Type | None:
    element, sizes = form.attributes.get("type"), form.attributes.get("var_shape")
    shape = sizes.entries() if isinstance(sizes, Constant) else None
    if not isinstance(element, Type) or shape is None:
        return None
    return tensor_type(tuple(None if size == -1 else size for size in shape), element.text)


def run_nested(outermost: Nested[Result]) -> Result:
    stack: list[Nested[Any]] = [outermost]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result  # type: ignore[no-any-return]
