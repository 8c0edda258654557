"""The top level of an MLIR file: chunks, aliases and resources."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING

from ...ir import Block, Form, Graph, Location, Operation, walk
from ...ir.messages import TosaInputError
from ...ir.operations import run_nested
from .. import files
from .operations import Budget, OperationParser
from .parser import Span
from .scanner import STRING, SUFFIX, Data, Scanner, Source, unquote

if TYPE_CHECKING:
    from ...ir.edits import Edits

_CHUNK_MARKER = re.compile(r"^[ \t]*// -----(?:[ \t\r]*$|// IR Dump)", re.MULTILINE)
_ALIAS = re.compile(rf"[#!]{SUFFIX}")
_LOCATION_START = re.compile(r"loc\b")
_PLAIN_LOCATION_ALIAS = re.compile(
    rf"(#\w+) = loc\(({STRING}(?::\d+:\d+|\(#\w+\))?|callsite\(#\w+ at #\w+\))\)"
)
_METADATA_TOKEN = re.compile(rf"{SUFFIX}|{STRING}|[{{}}:,]")
_PLAIN_RESOURCE = re.compile(r'([\w.]+): "0x([^"\\\n]*)(")(?:,|(?=\s*\}))')
_OPERATION_LINE = re.compile(r'\n[ \t]*(?:%[^=\n]{1,200}= *)?"?[a-z_]\w*\.')
_ATTRIBUTES_IN_BRACES = re.compile(r'[^"({]*\{')
_EXCERPT_LENGTH = 400


class Chunk:
    """What stands between two `// -----` lines. It has its own names and is its own module."""

    def __init__(self, scanner: Scanner, budget: Budget, *, fast_path: bool = True) -> None:
        self.scanner = scanner
        self.start = scanner.position
        self.parser = OperationParser(scanner, budget, fast_path=fast_path)
        self.resource_spans: dict[str, Span] = {}  # of each entry, from its name to its data's end

    def as_module(self) -> Operation:
        operations = self.operations()
        if len(operations) == 1 and operations[0].name == "builtin.module":
            return operations[0]
        regions = [[Block([], operations)]] if operations else []  # without any, it is no pass
        form = Form("builtin.module", region_count=len(regions))
        return Operation(form, (), (), "", regions, self.start, self.start)

    def operations(self) -> list[Operation]:
        scanner, parser = self.scanner, self.parser
        operations: list[Operation] = []
        while not scanner.at_end:
            if scanner.sees(("#", "!")):
                self._alias()
            elif scanner.accept("{-#"):
                self._resources()
            else:
                operations.append(run_nested(parser.operation()))
            if parser.budget.operations < 0:
                raise scanner.error(files.TOO_MANY)
            if _CHUNK_MARKER.search(scanner.text, scanner.token_end, scanner.position):
                break
        parser.scopes.leave(has_branches=False)
        parser.attributes.literals.check_resources()
        if undefined := parser.locations.first_undefined():
            alias, offset = undefined
            raise scanner.error(
                f"the alias {alias} is not defined; is the input cut short?", offset
            )
        return operations

    def _alias(self) -> None:
        scanner, parser = self.scanner, self.parser
        if plain := scanner.take(_PLAIN_LOCATION_ALIAS):
            parser.locations.aliases[plain[1]] = plain[2]
            return
        name = scanner.require(_ALIAS, "the name of an alias")[0]
        scanner.expect("=")
        if name.startswith("!"):
            parser.types.define_alias(name)
            return
        start = scanner.position
        parser.attributes.define_alias(name)
        if _LOCATION_START.match(scanner.text, start):
            parser.locations.define(name, scanner.since(start))

    def _resources(self) -> None:
        name, start = "", 0
        while not self.scanner.accept("#-}"):
            if entry := self.scanner.take(_PLAIN_RESOURCE):
                self.parser.attributes.literals.resources[entry[1]] = entry[2]
                self.resource_spans[entry[1]] = (entry.start(), entry.end(3))
                continue
            token = self.scanner.require(_METADATA_TOKEN, "a resource or '#-}'")
            if token[0].startswith('"0x') and not self.scanner.sees(":"):
                self.parser.attributes.literals.resources[name] = token[0][3:-1]
                self.resource_spans[name] = (start, token.end())
            elif token[0] != ":":
                name, start = unquote(token[0]), token.start()


class TextFile:
    """The chunks of a text, and the way from an operation to its location."""

    format = "generic"

    def __init__(
        self,
        data: Data,
        file: str | None = None,
        *,
        fast_path: bool = True,
        copied: Mapping[int, int] = {},
    ) -> None:
        self.source = source = Source(data, file, copied)
        if not source.text or source.text.isspace():
            raise TosaInputError("the input is empty", file)
        if _has_too_many_operations(source.text):  # before memory is spent on them
            raise TosaInputError(files.TOO_MANY, file)
        scanner, budget = Scanner(source), Budget(source.text)
        self.chunks: list[Chunk] = []
        self.roots: list[Operation] = []
        while not self.roots or not scanner.at_end:
            self.chunks.append(Chunk(scanner, budget, fast_path=fast_path))
            self.roots.append(self.chunks[-1].as_module())
        self._starts = [chunk.start for chunk in self.chunks]

    @property
    def missing_resources(self) -> list[str]:
        literals = (chunk.parser.attributes.literals for chunk in self.chunks)
        return list(dict.fromkeys(name for each in literals for name in each.missing_resources))

    @property
    def notes(self) -> list[str]:
        if not (missing := self.missing_resources):
            return []
        others = f" or {len(missing) - 1} more" if len(missing) > 1 else ""
        return [
            "weights are missing, so the graph cannot be run or compiled: the input is cut short"
            f" or elided, and has no dense_resource<{missing[0]}>{others}"
        ]

    @property
    def has_torch_mlir_syntax(self) -> bool:
        """Whether an operator has attributes in braces outside the generic form."""
        plain = (each for each in walk(self.roots) if each.operator and not each.regions)
        return any(_ATTRIBUTES_IN_BRACES.match(self.source.text, *each.span) for each in plain)

    def graph(self) -> Graph:
        return Graph(self.roots, self.locate, notes=self.notes)

    def editable(self) -> TextFile:
        return self

    def edited(self, edits: Edits) -> Iterable[str | bytes]:
        from .writer import write_text  # a check loads no writer

        return write_text(self, edits)

    def as_generic(self) -> Iterable[bytes]:
        from .writer import as_bytes, write_portable

        return as_bytes(write_portable(self))

    def as_flatbuffer(self) -> Iterable[bytes]:
        from ..flatbuffer.serializer import serialize

        return serialize(self.graph())

    def locate(self, operation: Operation) -> Location:
        offset, source = operation.start, self.source
        chunk = self.chunks[bisect_right(self._starts, offset) - 1]
        frames, name = chunk.parser.locations.read(operation.place)
        line, column = source.line_and_column(offset)
        excerpt = source.excerpt(offset, _EXCERPT_LENGTH)
        return Location(source.file, line, column, frames, name, ir=excerpt)


def read_operations(text: str, *, is_part: bool) -> list[Operation]:
    """The top-level operations that a host printed. A part of a module may use outer values."""
    chunk = Chunk(Scanner(Source(text)), Budget(text))
    chunk.parser.scopes.allows_outer_values = is_part
    return chunk.operations()


def _has_too_many_operations(text: str) -> bool:
    if text.count("\n") < files.MAX_OPERATIONS:
        return False
    return any(islice(_OPERATION_LINE.finditer(text), files.MAX_OPERATIONS - 1, None))
