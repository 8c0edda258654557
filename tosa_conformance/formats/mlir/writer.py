"""Applies edits to MLIR text. Whatever they do not touch stays byte for byte."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, pairwise
from typing import TYPE_CHECKING, NamedTuple

from ...ir import FUNCTIONS, Block, Constant, Form, FunctionType, Operation, Value, blocks, walk
from ...ir.edits import Before, Edits
from .attributes import read_attribute
from .parser import OPERAND, Parts
from .printer import portable, print_attribute, print_attributes
from .scanner import ENCODING, STRING, quoted, unquote

if TYPE_CHECKING:
    from .document import Chunk, TextFile

_VALUE_OR_SKIPPED = re.compile(rf"{OPERAND.pattern}|{STRING}|//[^\r\n]*")
_RESOURCE_USE = re.compile(rf"dense_resource\s*<\s*({STRING}|[^\s>]+)")
_GENERIC_START = re.compile(r'(?:%[^="]*=\s*(?://[^\r\n]*\s*)*)?"')
_OLD_FUNCTION = re.compile(r"func(?=\s)")  # as it was until 2022
_REST_OF_LINE = re.compile(r"[ \t]*(?:\r\n?|\n)")
_COMMA = re.compile(r"\s*,\s*")
_NEWLINE = re.compile(r"\r\n?|\n")
_LONGEST_INDENT = 256


class _Splice(NamedTuple):
    """New text is made only when it is written, as it may hold weights."""

    start: int
    end: int
    text: str | Callable[[], str]


def write_text(file: TextFile, edits: Edits) -> Iterator[str | bytes]:
    """The edited file, in pieces. Those that are `bytes` are weights, straight from the input."""
    source = file.source
    ends = [*(chunk.start for chunk in file.chunks[1:]), len(source.text)]
    splices = _Erasures(source.text, edits).splices()
    names = _Names(source.text)
    altered = sorted((edits.changed | edits.erased).items(), key=lambda each: each[0].start)
    starts = [operation.start for operation, _ in altered]
    for chunk, root, end in zip(file.chunks, file.roots, ends, strict=True):
        writer = _ChunkWriter(chunk, edits, names)
        splices += writer.splices(root)
        splices += writer.unused_resources(
            root, end, altered[bisect_left(starts, chunk.start) : bisect_left(starts, end)]
        )
    return _spliced(file, splices)


def write_portable(file: TextFile) -> Iterator[str | bytes]:
    """The file with TOSA's operators in the generic form, since its custom syntax has forked."""
    text, names = file.source.text, _Names(file.source.text)
    splices = []
    for chunk, root in zip(file.chunks, file.roots, strict=True):
        edits = Edits()
        for operation in walk([root]):
            is_generic = _GENERIC_START.match(text, operation.start)
            is_portable = is_generic and portable(operation.form) is operation.form
            if operation.name.startswith("tosa.") and not is_portable:
                edits.changed[operation] = Before(Form(operation.name), operation.operands)
        splices += _ChunkWriter(chunk, edits, names).splices(root)
        for start, end in chunk.parser.attributes.targets:
            splices.append(_Splice(start, end, print_attribute(read_attribute(text[start:end]))))
    return _spliced(file, splices, with_prefix=False)


def as_bytes(pieces: Iterable[str | bytes]) -> Iterator[bytes]:
    return (piece.encode(*ENCODING) if isinstance(piece, str) else piece for piece in pieces)


def _spliced(
    file: TextFile, splices: list[_Splice], *, with_prefix: bool = True
) -> Iterator[str | bytes]:
    source, position = file.source, 0
    yield source.prefix if with_prefix else ""
    for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
        if start < position:  # inside something that was replaced as a whole
            continue
        yield from source.with_weights(source.text[position:start])
        yield from source.with_weights(text if isinstance(text, str) else text())
        position = end
    yield from source.with_weights(source.text[position:])


class _Names:
    """The names of values. New ones share a prefix that the input does not have."""

    def __init__(self, text: str) -> None:
        self._prefix = next(p for p in (f"%fix{'_' * n}" for n in count()) if p not in text)
        self._new: dict[Value, str] = {}

    def __getitem__(self, value: Value) -> str:
        return value.name or self._new.setdefault(value, f"{self._prefix}{len(self._new)}")

    def results(self, operation: Operation) -> str:
        """`%a, %b:2 = ` for the values %a, %b and %b#1."""
        counts: dict[str, int] = {}
        for result in operation.results:
            name = self[result].partition("#")[0]
            counts[name] = counts.get(name, 0) + 1
        groups = [name if size == 1 else f"{name}:{size}" for name, size in counts.items()]
        return f"{', '.join(groups)} = " if groups else ""


class _Erasures:
    """An operation that has its line to itself takes that line with it."""

    def __init__(self, text: str, edits: Edits) -> None:
        self._text = text
        self._edits = edits

    def splices(self) -> list[_Splice]:
        return [self._splice(*operation.span) for operation in self._edits.erased]

    def _splice(self, start: int, end: int) -> _Splice:
        indent, rest = _indent(self._text, start), _REST_OF_LINE.match(self._text, end)
        if indent is None or rest is None:
            return _Splice(start, end, "")
        return _Splice(start - len(indent), rest.end(), "")


def _indent(text: str, offset: int) -> str | None:
    """The space before an offset, if nothing else stands there on its line."""
    before = text[max(offset - _LONGEST_INDENT, 0) : offset]
    stripped = before.rstrip(" \t")
    return before[len(stripped) :] if stripped[-1:] in "\r\n" else None


class _ChunkWriter:
    def __init__(self, chunk: Chunk, edits: Edits, names: _Names) -> None:
        self.chunk = chunk
        self.text = chunk.scanner.text
        self.edits = edits
        self.names = names
        newline = _NEWLINE.search(self.text)
        self.newline = newline[0] if newline else "\n"

    def splices(self, root: Operation) -> list[_Splice]:
        splices: list[_Splice] = []
        for operation in walk([root]):
            if operation in self.edits.changed:
                splices += self._change(operation, self.edits.changed[operation])
            if (
                self.edits
                and (old := _OLD_FUNCTION.match(self.text, operation.start))
                and operation.name == "func.func"
            ):
                splices.append(_Splice(*old.span(), "func.func"))
            for block in blocks(operation):
                splices += self._insertions(block)
        return splices

    def unused_resources(
        self, root: Operation, chunk_end: int, altered: list[tuple[Operation, Before]]
    ) -> list[_Splice]:
        """Removes the resources whose every use was edited away."""
        spans = self.chunk.resource_spans
        if not spans:
            return []
        uses: dict[str, int] = {}
        for use in _RESOURCE_USE.finditer(self.text, self.chunk.start, chunk_end):
            uses[unquote(use[1])] = uses.get(unquote(use[1]), 0) + 1
        for operation, before in altered:
            for name in (
                _RESOURCE_USE.findall(self.text, *operation.span) if not operation.regions else ()
            ):
                uses[unquote(name)] -= unquote(name) in _resources_of(before.form)
        for operation in walk([root]):
            if operation in self.edits.inserted or operation in self.edits.changed:
                uses |= dict.fromkeys(_resources_of(operation.form), 1)
        return self._without_entries([name for name in spans if uses.get(name) == 0])

    def _without_entries(self, names: list[str]) -> list[_Splice]:
        """An entry takes the comma after it, and the last ones of a list the comma before."""
        spans, splices = self.chunk.resource_spans, []
        previous_end = {after: before[1] for before, after in pairwise(sorted(spans.values()))}
        runs: list[list[int]] = []
        for start, end in sorted(spans[name] for name in names):
            comma = _COMMA.match(self.text, end)
            if not runs or runs[-1][1] != start:
                runs.append([start, end, previous_end.get((start, end), start)])
            runs[-1][1] = comma.end() if comma else end
            if not comma and _COMMA.fullmatch(self.text, runs[-1][2], runs[-1][0]):
                runs[-1][0] = runs[-1][2]
        splices += [_Splice(start, end, "") for start, end, _ in runs]
        return splices

    def _insertions(self, block: Block) -> Iterator[_Splice]:
        """New operations go ahead of the next old one. A block's last is always old."""
        pending: list[Operation] = []
        for operation in block.operations:
            if operation in self.edits.inserted:
                pending.append(operation)
                continue
            start = operation.start
            indent = _indent(self.text, start) if pending else None
            for new in pending:
                if indent is None:
                    yield _Splice(start, start, partial(self._print, new, "", " "))
                else:
                    at = start - len(indent)
                    yield _Splice(at, at, partial(self._print, new, indent, self.newline))
            pending.clear()

    def _change(self, operation: Operation, before: Before) -> Iterator[_Splice]:
        start, end = operation.span
        layout = self.chunk.parser.layouts.get(operation)
        if layout and operation.name in FUNCTIONS and not _GENERIC_START.match(self.text, start):
            yield from self._signature(operation, before, layout)
        elif before.form is operation.form:
            yield from self._operand_names(operation, before, layout)
        elif layout:
            yield from self._around_regions(operation, layout)
        else:
            yield _Splice(start, end, partial(self._print, operation))

    def _operand_names(
        self, operation: Operation, before: Before, layout: Parts | None
    ) -> Iterator[_Splice]:
        """This works in any dialect's syntax."""
        pairs = zip(before.operands, operation.operands, strict=True)
        renamed = {old.name: self.names[new] for old, new in pairs if old is not new}
        edges = [offset for body in (layout.bodies if layout else ()) for offset in body[::2]]
        edges = [operation.start, *edges, operation.end]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            for token in _VALUE_OR_SKIPPED.finditer(self.text, start, end):
                if name := renamed.get(token[0].removesuffix("#0")):
                    yield _Splice(*token.span(), name)

    def _signature(self, function: Operation, before: Before, layout: Parts) -> Iterator[_Splice]:
        old, new = before.form.function_type, function.form.function_type
        assert old and new
        types = zip(old.inputs + old.results, new.inputs + new.results, strict=True)
        for span, (was, now) in zip(layout.signature_spans, types, strict=True):
            if was != now:
                yield _Splice(*span, now.text)
        for body, region in zip(layout.bodies, function.regions, strict=False):
            if body.start > body.opening + 1:  # the arguments are named in a label
                yield _Splice(body.opening + 1, body.start, self._label(function, region[0]))

    def _around_regions(self, operation: Operation, layout: Parts) -> Iterator[_Splice]:
        head, tail = self._head_and_tail(operation)
        start, text = operation.start, f"{head} ({{"
        for body, region in zip(layout.bodies, operation.regions, strict=False):
            yield _Splice(
                start, body.start, text + (self._label(operation, region[0]) if region else "")
            )
            start, text = body.closing, "}, {"
        missing = ", {}" * (len(operation.regions) - len(layout.bodies))
        yield _Splice(start, operation.end, f"}}{missing}){tail}")

    def _label(self, owner: Operation, block: Block) -> str:
        arguments = []
        for argument in block.arguments:
            location = self.chunk.parser.argument_locations.get(argument)
            arguments.append(f"{self.names[argument]}: {argument.type}{_located(location)}")
        indent = _indent(self.text, owner.start) or ""
        return f"{self.newline}{indent}^bb0({', '.join(arguments)}):" if arguments else ""

    def _print(self, operation: Operation, before: str = "", after: str = "") -> str:
        start = operation.start
        is_plain_return = operation.name == "func.return" and not operation.form.attributes
        if is_plain_return and not _GENERIC_START.match(self.text, start):  # all builds agree on it
            keyword = "return" if self.text.startswith("r", start) else "func.return"
            names = ", ".join(self.names[each] for each in operation.operands)
            types = ", ".join(map(str, operation.form.operand_types))
            return f"{keyword} {names} : {types}{_located(operation.place)}"
        return before + "".join(self._head_and_tail(operation)) + after

    def _head_and_tail(self, operation: Operation) -> tuple[str, str]:
        """What stands before and after an operation's regions."""
        form = operation.form
        properties, others = print_attributes(form, print_attribute)
        operands = ", ".join(self.names[each] for each in operation.operands)
        signature = FunctionType(form.operand_types, form.result_types)
        return (
            f"{self.names.results(operation)}{quoted(form.name)}({operands}){properties}",
            f"{others} : {signature}{_located(self.edits.original(operation).place)}",
        )


def _located(location: str | None) -> str:
    return f" loc({location})" if location else ""


def _resources_of(form: Form) -> list[str]:
    sources = (each.source for each in form.attributes.values() if isinstance(each, Constant))
    uses = (_RESOURCE_USE.match(source) for source in sources if isinstance(source, str))
    return [unquote(use[1]) for use in uses if use]
