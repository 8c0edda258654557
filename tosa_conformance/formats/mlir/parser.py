"""What the parsers of operations share: the names in scope, and the parts of one operation."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from ...ir import UNKNOWN, Attribute, Defect, Operation, Region, Type, Value
from ...ir.operations import Nested
from .attributes import AttributeParser
from .locations import LocationTable
from .scanner import SUFFIX, Scanner, without_comments
from .types import TypeParser

OPERAND = re.compile(rf"%{SUFFIX}(?:#[0-9]+)?")

_LOCATION = re.compile(r"loc\b(?![.$])")

Span = tuple[int, int]


class _Scope:
    """The names that one region defines, and its uses of names that it has not defined yet."""

    def __init__(self, outer_values: dict[str, Value] | None) -> None:
        self.outer_values = outer_values  # set aside while inside a function
        self.shadowed: dict[str, Value | None] = {}
        self.early_uses: list[tuple[str, Operation, int]] = []


class Scopes:
    def __init__(self) -> None:
        self.values: dict[str, Value] = {}
        self.allows_outer_values = False
        self._open: list[_Scope] = []
        self.enter(isolated=True)

    def enter(self, *, isolated: bool) -> None:
        self._open.append(_Scope(self.values if isolated else None))
        # Each name that this region defines, with the outer value that it hides.
        self.own_names = self._open[-1].shadowed
        if isolated:
            self.values = {}

    def leave(self, *, has_branches: bool) -> None:
        """Close a region. Only one with several blocks may use a name ahead of its definition."""
        scope = self._open.pop()
        for name, user, index in scope.early_uses:
            if name in scope.shadowed and has_branches:
                self._connect(name, user, index, self.values[name])
            elif name in scope.shadowed:
                user.defects += (Defect("undefined-value", f"{name} is used before it is defined"),)
            elif scope.outer_values is None:
                self._open[-1].early_uses.append((name, user, index))
            elif not self.allows_outer_values:
                user.defects += (Defect("undefined-value", f"{name} is not defined"),)

        if scope.outer_values is not None:
            self.values = scope.outer_values
        else:
            for name, outer in scope.shadowed.items():
                if outer is None:
                    del self.values[name]
                else:
                    self.values[name] = outer
        if self._open:
            self.own_names = self._open[-1].shadowed

    def define(self, name: str, value: Value) -> bool:
        """False if this region has defined the name already."""
        if name in self.own_names:
            return False
        self.own_names[name] = self.values.get(name)
        self.values[name] = value
        value.name = name
        return True

    def find(self, name: str) -> Value | None:
        return self.values.get(name.removesuffix("#0"))

    def use(self, user: Operation, names: Sequence[str]) -> None:
        """Give an operation its operands."""
        values, types = self.values, user.form.operand_types
        user.operands = found = (*map(values.get, names),)  # type: ignore[assignment]
        for value, type in zip(found, types):  # noqa: B905  (this is the hot path)
            if value is None or value.type is not type:
                break
        else:
            return
        user.operands = list(map(Value, types, names))
        for index, name in enumerate(names):
            if value := self.find(name):
                self._connect(name, user, index, value)
            else:
                self._open[-1].early_uses.append((name.removesuffix("#0"), user, index))

    def _connect(self, name: str, user: Operation, index: int, value: Value) -> None:
        used_as: Type = user.form.operand_types[index]
        if value.type is UNKNOWN:
            value.type = used_as
        elif not value.type.matches(used_as):
            message = f"{name} is defined as {value.type}, but used as {used_as}"
            user.defects += (Defect("value-type", message),)
        user.operands[index] = value  # type: ignore[index]  # `use` made it a list


class Argument(NamedTuple):
    """A block's argument, as it is declared."""

    name: str
    type: Type
    location: str = ""
    attributes: str = ""  # a function's, as they are written between the braces


class Body(NamedTuple):
    """The offsets of a region's `{`, of what follows its first label, and of its `}`."""

    opening: int
    start: int
    closing: int


class Parts:
    """What a syntax fills in. A writer needs the spans to change an operation with regions."""

    def __init__(self) -> None:
        self.operands: list[str] = []
        self.operand_types: tuple[Type, ...] = ()
        self.result_types: tuple[Type, ...] = ()
        self.attributes: dict[str, Attribute] = {}
        self.regions: list[Region] = []
        self.bodies: list[Body] = []
        self.signature_spans: list[Span] = []  # each type in a function's own syntax


class Parser(ABC):
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.types = TypeParser(scanner)
        self.attributes = AttributeParser(scanner, self.types)
        self.locations = LocationTable()
        self.argument_locations: dict[Value, str] = {}
        self.scopes = Scopes()
        self.depth = 0
        self.foreign_depth = 0

    @abstractmethod
    def region(
        self, parts: Parts, arguments: Sequence[Argument] = (), *, isolated: bool = False
    ) -> Nested[None]:
        """Add `{ ... }` to the parts. The arguments are its first block's, unless it lists any."""

    def operand(self) -> str:
        return self.scanner.require(OPERAND, "a value such as %0")[0]

    def operands(self) -> list[str]:
        """Any number of values between commas."""
        names = [self.operand()] if self.scanner.sees("%") else []
        while names and self.scanner.accept(","):
            names.append(self.operand())
        return names

    def type_of(self, name: str) -> Type:
        value = self.scopes.find(name)
        return value.type if value else UNKNOWN

    def location(self) -> str:
        """What stands in `loc(...)`, if that comes next."""
        scanner = self.scanner
        start = scanner.position
        if not scanner.take(_LOCATION):
            return ""
        if not scanner.sees("("):
            raise scanner.expected("'('")
        written = without_comments(scanner.bracketed())
        self.locations.uses.setdefault(written, start)
        return written
