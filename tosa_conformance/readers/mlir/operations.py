"""Operations, blocks and regions in MLIR text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...graph import UNKNOWN, Block, Form, Operation, Region, Type, Value
from ...graph.nesting import Nested
from .. import limits
from . import foreign, syntax
from .attributes import AttributeParser
from .lines import LINE, LINE_END, LineForms
from .locations import LocationTable
from .scanner import STRING, SUFFIX, WORD, Scanner, unquote, without_comments
from .scopes import Scopes
from .types import TypeParser

_NAME = re.compile(rf"{WORD}|{STRING}")
_RESULT = re.compile(rf"%{SUFFIX}")
_COUNT = re.compile(r"[0-9]{1,9}\b")
_OPERAND = re.compile(rf"%{SUFFIX}(?:#[0-9]+)?")
_LABEL = re.compile(rf"\^{SUFFIX}")
_LOCATION = re.compile(r"loc\b(?![.$])")

NamedTypes = Sequence[tuple[str, Type]]


class Budget:
    """How much more a file may define."""

    def __init__(self, text: str) -> None:
        self.operations = limits.MAX_OPERATIONS
        self.results = len(text)  # `%0:9` names many at once, but each has its type written out


class OperationParser:
    def __init__(self, scanner: Scanner, locations: LocationTable, budget: Budget) -> None:
        self.scanner = scanner
        self.locations = locations
        self.types = TypeParser(scanner)
        self.attributes = AttributeParser(scanner, self.types)
        self.scopes = Scopes()
        self.budget = budget
        self.depth = 0
        self.foreign_depth = 0
        self._lines = LineForms(self.attributes)

    def operation(self) -> Nested[Operation]:
        scanner = self.scanner
        start = scanner.position
        line = LINE.match(scanner.text, start)
        result_names = self._result_names()
        written = scanner.require(_NAME, "an operation")
        name = syntax.FULL_NAMES.get(written[0]) or unquote(written[0])
        is_generic = written[0].startswith('"')
        if "." not in name and not is_generic and not self.foreign_depth:
            scanner.move_to(written.start())
            raise scanner.expected("an operation")

        parse = syntax.parser_for(name, generic=is_generic)
        if parse is None:
            operation = yield from foreign.operation(self, name, len(result_names))
        else:
            parts = syntax.Parts()
            yield from parse(self, name, parts) or ()
            operation = self._assemble(name, parts, start)
            if line and parse in syntax.SELF_CONTAINED and not parts.regions:
                self._lines.remember(line, parts.operands, scanner.token_end, operation.form)

        if result_names and len(result_names) != len(operation.results):
            found, given = len(result_names), len(operation.results)
            raise scanner.error(f"{found} results are named, but {name} has {given}", start)
        for result_name, value in zip(result_names, operation.results, strict=False):
            self._define(result_name, value, start)
        operation.place = (start, self.location())
        self.budget.operations -= 1
        return operation

    def region(self, arguments: NamedTypes = (), *, isolated: bool = False) -> Nested[Region]:
        """`{ ... }`. The arguments are those of the entry block, unless it lists its own."""
        scanner = self.scanner
        opening = scanner.position
        scanner.expect("{")
        self.depth += 1
        if self.depth > limits.MAX_NESTING:
            raise scanner.error(limits.TOO_DEEP, opening)
        self.scopes.enter(isolated=isolated)

        blocks: Region = []
        while not scanner.accept("}"):
            if scanner.at_end:
                raise scanner.error("this '{' is never closed; is the input cut short?", opening)
            if scanner.take(_LABEL):
                blocks.append(self._block(self._block_arguments() or (() if blocks else arguments)))
                continue
            if not blocks:
                blocks.append(self._block(arguments))
            if not self._familiar_lines(blocks[-1].operations):
                blocks[-1].operations.append((yield from self.operation()))
            if self.budget.operations < 0:
                raise scanner.error(limits.TOO_MANY)

        self.scopes.leave(has_branches=len(blocks) > 1)
        self.depth -= 1
        return blocks or ([Block([Value(type) for _, type in arguments], [])] if arguments else [])

    def operand(self) -> str:
        return self.scanner.require(_OPERAND, "a value such as %0")[0]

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

    def _familiar_lines(self, operations: list[Operation]) -> bool:
        """Take operations for as long as `lines` knows their forms. False if there is none."""
        scanner, forms, scopes = self.scanner, self._lines.by_tail, self.scopes
        text, position, before = scanner.text, scanner.position, len(operations)
        while line := LINE.match(text, position):
            result, name, operands, rest = line.groups()
            tail = rest.partition(" loc(")[0]
            form = forms.get((name, tail)) or self._lines.combine(name, tail, line.start(4))
            if form is None or len(form.result_types) != (1 if result else 0):
                break
            names = operands.split(", ") if operands else ()
            end = LINE_END.match(text, line.start(4) + len(tail))
            if end is None or len(names) != len(form.operand_types):
                break

            operation = Operation(form, [], (), (position, end[1] or ""))
            if names:
                scopes.use(operation, names)
            if result:
                operation.results = (Value(form.result_types[0]),)
                self._define(result, operation.results[0], position)
            if end[1]:
                self.locations.uses[end[1]] = position
            operations.append(operation)
            position = end.end()

        scanner.position = position
        self.budget.operations -= len(operations) - before
        return len(operations) > before

    def _assemble(self, name: str, parts: syntax.Parts, start: int) -> Operation:
        if len(parts.operands) != len(parts.operand_types):
            found, typed = len(parts.operands), len(parts.operand_types)
            raise self.scanner.error(f"{name} has {found} operands, but {typed} types", start)
        form = Form(
            name, parts.attributes, parts.operand_types, parts.result_types, len(parts.regions)
        )
        results = [Value(type) for type in parts.result_types]
        operation = Operation(form, [], results, None, parts.regions)
        self.scopes.use(operation, parts.operands)
        return operation

    def _result_names(self) -> list[str]:
        """`%a, %b:2 =` names the values %a, %b and %b#1."""
        scanner = self.scanner
        names: list[str] = []
        if not scanner.sees("%"):
            return names
        while not names or scanner.accept(","):
            name = scanner.require(_RESULT, "a value such as %0")[0]
            count = int(scanner.require(_COUNT, "a number")[0]) if scanner.accept(":") else 1
            self.budget.results -= count
            if self.budget.results < 0:
                raise scanner.error("more results are named than the text has types for")
            names += [name, *(f"{name}#{index}" for index in range(1, count))]
        scanner.expect("=")
        return names

    def _block_arguments(self) -> NamedTypes:
        scanner = self.scanner
        arguments = []
        if scanner.accept("("):
            while not scanner.accept(")"):
                name = self.operand()
                scanner.expect(":")
                arguments.append((name, self.types.type()))
                self.location()
                if not scanner.sees(")"):
                    scanner.expect(",")
        scanner.expect(":")
        return arguments

    def _block(self, arguments: NamedTypes) -> Block:
        values = [Value(type) for _, type in arguments]
        for (name, _), value in zip(arguments, values, strict=True):
            self._define(name, value, self.scanner.token_end)
        return Block(values, [])

    def _define(self, name: str, value: Value, offset: int) -> None:
        if not self.scopes.define(name, value):
            raise self.scanner.error(f"{name} is defined twice", offset)
