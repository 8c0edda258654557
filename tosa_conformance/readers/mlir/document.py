"""The top level of an MLIR file: chunks, aliases and resources."""

from __future__ import annotations

import re
from bisect import bisect_right

from ...errors import TosaInputError
from ...graph import Attribute, Block, Form, Graph, Location, Operation
from ...graph.nesting import run_nested
from .. import limits
from .attributes import AttributeParser
from .locations import LocationTable
from .operations import Budget, OperationParser
from .scanner import STRING, SUFFIX, Scanner, unquote
from .source import Data, Source
from .types import TypeParser

_CHUNK_MARKER = re.compile(r"^[ \t]*// -----(?:[ \t\r]*$|// IR Dump)", re.MULTILINE)
_ALIAS = re.compile(rf"[#!]{SUFFIX}")
_LOCATION_START = re.compile(r"loc\b")
_PLAIN_LOCATION_ALIAS = re.compile(
    rf"(#\w+) = loc\(({STRING}(?::\d+:\d+|\(#\w+\))?|callsite\(#\w+ at #\w+\))\)"
)
_METADATA_TOKEN = re.compile(rf"{SUFFIX}|{STRING}|[{{}}:,]")
_EXCERPT_LENGTH = 400


def read_text(data: Data, file: str | None = None) -> Graph:
    source = Source(data, file)
    if not source.text.strip():
        raise TosaInputError("the input is empty", file)
    if source.text.count("= tosa.") + source.text.count('= "tosa.') > limits.MAX_OPERATIONS:
        raise TosaInputError(limits.TOO_MANY, file)  # before memory is spent on them
    scanner = Scanner(source)
    roots: list[Operation] = []
    starts: list[int] = []
    tables: list[LocationTable] = []
    budget = Budget(source.text)
    while not roots or not scanner.at_end:
        starts.append(scanner.position)
        chunk = _Chunk(scanner, budget)
        roots.append(chunk.as_module())
        tables.append(chunk.locations)

    def locate(operation: Operation) -> Location:
        offset, written = operation.place
        frames, name = tables[bisect_right(starts, offset) - 1].read(written)
        line, column = source.line_and_column(offset)
        return Location(
            file, line, column, frames, name, ir=source.excerpt(offset, _EXCERPT_LENGTH)
        )

    return Graph(roots, locate)


def read_operations(text: str, *, is_part: bool) -> list[Operation]:
    """The top-level operations that a host printed. A part of a module may use outer values."""
    chunk = _Chunk(Scanner(Source(text)), Budget(text))
    chunk.parser.scopes.allows_outer_values = is_part
    return chunk.operations()


def read_attribute(text: str) -> Attribute:
    scanner = Scanner(Source(text))
    return AttributeParser(scanner, TypeParser(scanner)).value()


class _Chunk:
    """What stands between two `// -----` lines. It has its own names and is its own module."""

    def __init__(self, scanner: Scanner, budget: Budget) -> None:
        self.scanner = scanner
        self.locations = LocationTable()
        self.parser = OperationParser(scanner, self.locations, budget)

    def as_module(self) -> Operation:
        start = self.scanner.position
        operations = self.operations()
        if len(operations) == 1 and operations[0].form.name == "builtin.module":
            return operations[0]
        regions = [[Block([], operations)]] if operations else []  # without any, it is no pass
        form = Form("builtin.module", {}, region_count=len(regions))
        return Operation(form, [], (), (start, ""), regions)

    def operations(self) -> list[Operation]:
        scanner = self.scanner
        operations: list[Operation] = []
        while not scanner.at_end:
            if scanner.sees(("#", "!")):
                self._alias()
            elif scanner.accept("{-#"):
                self._resources()
            else:
                operations.append(run_nested(self.parser.operation()))
            if self.parser.budget.operations < 0:
                raise scanner.error(limits.TOO_MANY)
            if _CHUNK_MARKER.search(scanner.text, scanner.token_end, scanner.position):
                break
        self.parser.scopes.leave(has_branches=False)
        if undefined := self.locations.first_undefined():
            alias, offset = undefined
            raise scanner.error(
                f"the alias {alias} is not defined; is the input cut short?", offset
            )
        return operations

    def _alias(self) -> None:
        scanner = self.scanner
        if plain := scanner.take(_PLAIN_LOCATION_ALIAS):
            self.locations.aliases[plain[1]] = plain[2]
            return
        name = scanner.require(_ALIAS, "the name of an alias")[0]
        scanner.expect("=")
        if name.startswith("!"):
            self.parser.types.aliases[name] = self.parser.types.type()
            return
        start = scanner.position
        self.parser.attributes.aliases[name] = self.parser.attributes.value()
        if _LOCATION_START.match(scanner.text, start):
            self.locations.define(name, scanner.text[start : scanner.token_end])

    def _resources(self) -> None:
        key = ""
        while not self.scanner.accept("#-}"):
            token = self.scanner.require(_METADATA_TOKEN, "a resource or '#-}'")[0]
            if token.startswith('"0x') and not self.scanner.sees(":"):
                self.parser.attributes.literals.resources[unquote(key)] = token[3:-1]
            elif token != ":":
                key = token
