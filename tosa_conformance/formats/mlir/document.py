"""The top level of an MLIR file: chunks, aliases and resources."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING

from ...ir import Block, Form, Graph, Location, Operation, walk
from ...ir.messages import TosaInputError, counted
from ...ir.operations import run_nested
from .. import files
from .operations import Budget, OperationParser
from .parser import Span
from .scanner import STRING, SUFFIX, Data, Scanner, Source, lazy_pattern, unquote

if TYPE_CHECKING:
    from ...ir.edits import Edits

_CHUNK_MARKER = re.compile(r"^[ \t]*// -----(?:[ \t\r]*$|// IR Dump)", re.MULTILINE)
# A dump's first line, with the pass as `Name: flag{options}`, `Name (flag)` or `Name`.
_DUMP = lazy_pattern(
    r"^[^\w\n]*// -----// IR Dump (After|Before) (.+?)(?: Failed)?(?:: ([\w-]+)| \(([\w-]+)\))?"
    r"(?:\{.*| \(.*| Failed.*)? //----- //",
    re.MULTILINE,
)
_ALIAS = lazy_pattern(rf"[#!]{SUFFIX}")
_LOCATION_START = lazy_pattern(r"loc\b")
_PLAIN_LOCATION_ALIAS = lazy_pattern(
    rf"(#\w+) = loc\(({STRING}(?::\d+:\d+|\(#\w+\))?|callsite\(#\w+ at #\w+\))\)"
)
_METADATA_TOKEN = lazy_pattern(rf"{SUFFIX}|{STRING}|[{{}}:,]")
_PLAIN_RESOURCE = lazy_pattern(r'([\w.]+): "0x([^"\\\n]*)(")(?:,|(?=\s*\}))')
_OPERATION_LINE = lazy_pattern(r'\n[ \t]*(?:%[^=\n]{1,200}= *)?"?[a-z_]\w*\.')
_ATTRIBUTES_IN_BRACES = lazy_pattern(r'[^"({]*\{')
_AT_THE_TOP = ("func.func", "util.func", "module", '"func.func"', '"builtin.module"')
_TOSA_OPERATION = lazy_pattern(r'^[ \t]*(?:%[^=\n]+= *)?"?tosa\.\w', re.MULTILINE)
_EXCERPT_LENGTH = 400


class Chunk:
    """What stands between two `// -----` lines. It has its own names and is its own module.

    A pass's dump has a `title` such as "after cse". Other lines of the log may follow it.
    """

    def __init__(
        self, scanner: Scanner, budget: Budget, *, fast_path: bool = True, title: str = ""
    ) -> None:
        self.title = title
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
            elif self.title and operations and not scanner.sees(_AT_THE_TOP):
                break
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
    """The chunks of a text, and the way from an operation to its location.

    Given a list of what is `unreadable`, it adds each chunk's error to that, and goes on.
    """

    format = "generic"

    def __init__(
        self,
        data: Data,
        file: str | None = None,
        *,
        fast_path: bool = True,
        copied: Mapping[int, int] = {},
        unreadable: list[TosaInputError] | None = None,
    ) -> None:
        self.source = source = Source(data, file, copied)
        if not source.text or source.text.isspace():
            raise TosaInputError("the input is empty", file)
        if _has_too_many_operations(source.text):  # before memory is spent on them
            raise TosaInputError(files.TOO_MANY, file)
        self._fast_path, self._budget, self._unreadable = fast_path, Budget(source.text), unreadable
        self.chunks: list[Chunk] = []
        self.roots: list[Operation] = []
        self._skipped_dumps = 0
        if "// -----// IR Dump" in source.text and (dumps := list(_DUMP.finditer(source.text))):
            self._read_dumps(dumps)
        else:
            self._read_chunks()
        if not self.roots:
            raise unreadable.pop() if unreadable else TosaInputError("no dump holds TOSA", file)
        self._starts = [chunk.start for chunk in self.chunks]

    def _read_chunks(self) -> None:
        scanner, is_first = Scanner(self.source), True
        while is_first or not scanner.at_end:
            start, is_first = scanner.position, False
            if not self._read_chunk(scanner):
                marker = _CHUNK_MARKER.search(scanner.text, start)
                scanner.move_to(marker.start() if marker else len(scanner.text))

    def _read_dumps(self, dumps: list[re.Match[str]]) -> None:
        """A pass on functions prints no resources, so all dumps share those that any has."""
        text = self.source.text
        for dump, end in zip(
            dumps, [*(each.start() for each in dumps[1:]), len(text)], strict=True
        ):
            if _TOSA_OPERATION.search(text, dump.end(), end):
                title = f"{dump[1].lower()} {dump[3] or dump[4] or dump[2]}"
                self._read_chunk(Scanner(self.source, dump.end()), title)
            else:
                self._skipped_dumps += 1
        tables = [chunk.parser.attributes.literals.resources for chunk in self.chunks]
        shared = {name: data for table in tables for name, data in table.items()}
        for table in tables:
            table.update(shared | table)

    def _read_chunk(self, scanner: Scanner, title: str = "") -> bool:
        chunk = Chunk(scanner, self._budget, fast_path=self._fast_path, title=title)
        try:
            root = chunk.as_module()
        except TosaInputError as error:
            if self._unreadable is None or error.cause == files.TOO_MANY:
                raise
            self._unreadable.append(error.with_traceback(None))
            return False
        self.chunks.append(chunk)
        self.roots.append(root)
        return True

    @property
    def missing_resources(self) -> list[str]:
        literals = (chunk.parser.attributes.literals for chunk in self.chunks)
        return list(dict.fromkeys(name for each in literals for name in each.missing_resources))

    @property
    def notes(self) -> list[str]:
        skipped = counted(self._skipped_dumps, "dump")
        notes = [f"{skipped} skipped, with no TOSA yet or no longer"] if self._skipped_dumps else []
        if not (missing := self.missing_resources):
            return notes
        others = f" or {len(missing) - 1} more" if len(missing) > 1 else ""
        return [
            *notes,
            "weights are missing, so the graph cannot be run or compiled: the input is cut short"
            f" or elided, and has no dense_resource<{missing[0]}>{others}",
        ]

    @property
    def has_torch_mlir_syntax(self) -> bool:
        """Whether an operator has attributes in braces outside the generic form."""
        plain = (each for each in walk(self.roots) if each.operator and not each.regions)
        return any(_ATTRIBUTES_IN_BRACES.match(self.source.text, *each.span) for each in plain)

    def graph(self) -> Graph:
        dumps = {
            root: chunk.title
            for root, chunk in zip(self.roots, self.chunks, strict=True)
            if chunk.title
        }
        return Graph(self.roots, self.locate, notes=self.notes, dumps=dumps)

    def editable(self) -> TextFile:
        if len(self.chunks) > 1 and self.chunks[0].title:
            cause = "this is a log of dumps; copy the one that you want into a file of its own"
            raise TosaInputError(cause, self.source.file)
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
