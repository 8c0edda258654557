"""Operations, values and regions.

Nothing here points back at its owner, so a graph and the host objects behind it are freed as
soon as the last reference goes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from .constants import Constant, Scalar
from .locations import Location
from .types import Type

# IREE has a function of its own.
FUNCTIONS = ("func.func", "util.func")


class Number(NamedTuple):
    """A number attribute, with its type if the input gives one."""

    value: Scalar
    type: str | None = None


class TargetEnv(NamedTuple):
    """A module's `tosa.target_env`, as written. None is a part left out."""

    specification_version: str | None
    level: str | None
    profiles: tuple[str, ...] | None
    extensions: tuple[str, ...] | None


class Opaque(NamedTuple):
    """An attribute whose structure no rule needs."""

    text: str


class FunctionType(NamedTuple):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]


# A str is a string, an enum's name or a type. A list holds integers.
Attribute = bool | str | list[int] | Number | Constant | TargetEnv | FunctionType | Opaque


class Defect(NamedTuple):
    """A fault in how an operation is wired, which only its reader can see."""

    kind: Literal["undefined-value", "value-type"]
    message: str


class Form:
    """All of an operation but its wiring and place.

    Readers share one form among operations that are alike, so rules run once for all of them.
    """

    __slots__ = ("attributes", "name", "operand_types", "region_count", "result_types")

    def __init__(
        self,
        name: str,
        attributes: Mapping[str, Attribute],
        operand_types: tuple[Type, ...] = (),
        result_types: tuple[Type, ...] = (),
        region_count: int = 0,
    ) -> None:
        self.name = name
        self.attributes = attributes
        self.operand_types = operand_types
        self.result_types = result_types
        self.region_count = region_count

    def __str__(self) -> str:
        operands = ", ".join(map(str, self.operand_types))
        results = ", ".join(map(str, self.result_types))
        if len(self.result_types) != 1:
            results = f"({results})"
        return f"{self.name} : ({operands}) -> {results}"


class Value:
    __slots__ = ("type",)

    def __init__(self, type: Type) -> None:
        self.type = type


class Operation:
    """`place` is the reader's own handle, which `Graph.locate` turns into a location."""

    __slots__ = ("defects", "form", "operands", "place", "regions", "results")

    def __init__(
        self,
        form: Form,
        operands: list[Value],
        results: Sequence[Value],
        place: Any,
        regions: Sequence[Region] = (),
    ) -> None:
        self.form = form
        self.operands = operands
        self.results = results
        self.place = place
        self.regions = regions
        self.defects: tuple[Defect, ...] = ()


class Block(NamedTuple):
    arguments: list[Value]
    operations: list[Operation]


Region = list[Block]


class Graph(NamedTuple):
    """One input. Each root is validated on its own.

    When the input is a part of a live module, `surroundings` holds what that part relies on: the
    enclosing modules, outermost first and without their bodies, their variables, and the
    operations that define its operands. They are consulted, not checked.
    """

    roots: Sequence[Operation]
    locate: Callable[[Operation], Location]
    surroundings: Sequence[Operation] = ()


def children(operation: Operation) -> Iterator[Operation]:
    for region in operation.regions:
        for block in region:
            yield from block.operations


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
