"""What the syntax of any operation is read with."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from ...ir import UNKNOWN, Attribute, Region, Type, Value
from ...ir.nesting import Nested
from .attributes import AttributeParser
from .locations import LocationTable
from .scanner import SUFFIX, Scanner, without_comments
from .scopes import Scopes
from .types import TypeParser

OPERAND = re.compile(rf"%{SUFFIX}(?:#[0-9]+)?")

_LOCATION = re.compile(r"loc\b(?![.$])")

Span = tuple[int, int]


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
