"""Operations, blocks and regions in MLIR text.

The hot path: operations that are printed on one line, as nearly all are.

Most such lines differ from an earlier one only in the names of their values, their location,
their types or their weights. They get their form from here, without being parsed again. Whatever
is not recognised exactly goes to the parser, which alone reports errors in syntax.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from types import MappingProxyType

from ...ir import UNKNOWN, Block, Form, FunctionType, Operation, Region, Value
from ...ir.messages import TosaInputError
from ...ir.operations import Attributes, Nested
from .. import files
from . import syntax
from .attributes import AttributeParser
from .parser import Argument, Body, Parser, Parts
from .scanner import STRING, SUFFIX, WORD, Scanner, lazy_pattern, unquote

_LONGEST_LINE = 2000

# The result, the name with the bracket or space after it, the operands, and the rest of the line.
LINE = re.compile(
    r'(?:(%\w+) = )?("[\w.]+"\(|[\w.]+ )((?:%\w+(?:#\d+)?(?:, %\w+(?:#\d+)?)*)?)'
    rf'(?![\w#]|, %)(.{{0,{_LONGEST_LINE}}})(?<!\r)\r?\n\s*(?=[%"}}r])',
    re.ASCII,
)

_TYPE = r"(?:tensor<[\w?]+>|!tosa\.shape<\d+>)"
_SIGNATURE = re.compile(rf"((?:{_TYPE}(?:, {_TYPE})*)?)\) -> ({_TYPE})")
_DATA = re.compile(r"(dense|dense_resource)<([^<>/(){}]*)> : (tensor<\w+>)")
_AROUND_DATA = {  # in the generic form and in each custom syntax
    ('"tosa.const"(', ") <{values = ", "}>"),
    ('"tosa.const_shape"(', ") <{values = ", "}>"),
    ("tosa.const_shape ", " {values = ", "}"),
    ("tosa.const ", "values(", ")"),
    ("tosa.const_shape ", "values(", ")"),
    ("tosa.const ", " values(", ")"),
    ("tosa.const_shape ", " values(", ")"),
}

_NAME = re.compile(rf"{WORD}|{STRING}")
_RESULT = re.compile(rf"%{SUFFIX}")
_COUNT = lazy_pattern(r"[0-9]{1,9}\b")
_ALIAS_AND_BRACKET = lazy_pattern(r"#\w+\)")
_LABEL = lazy_pattern(rf"\^{SUFFIX}")


class LineForms:
    """A line's tail is what follows its operands, up to its location."""

    def __init__(self, attributes: AttributeParser) -> None:
        self.by_tail: dict[tuple[str, str], Form] = {}
        self.aliases: dict[str, str] = {}  # by what follows " loc("
        self._parser = attributes
        self._signatures: dict[str, FunctionType] = {}  # those of constants
        self._by_head: dict[tuple[str, str], Form] = {}  # the tail without its signature

    def remember(self, line: re.Match[str], operands: list[str], end: int, form: Form) -> None:
        """Keep a form that the parser made, if the line held all of it and nothing else."""
        tail = line[4].partition(" loc(")[0]
        is_whole = end == line.start(4) + len(tail) and len(tail) < _LONGEST_LINE
        if is_whole and ", ".join(operands) == line[3]:
            self.by_tail[line[2], tail] = form
            head, _, signature = tail.rpartition(" : (")
            if _SIGNATURE.fullmatch(signature):
                self._by_head[line[2], head] = form

    def combine(self, name: str, tail: str, offset: int) -> Form | None:
        """The form of a new tail whose parts are familiar."""
        head, _, written = tail.rpartition(" : (")
        alike = self._by_head.get((name, head))
        try:
            signature = self._signatures.get(written) or self._signature(written, offset)
            attributes = alike.attributes if alike else self._values(name, head, offset)
        except TosaInputError:
            return None
        if signature is None or attributes is None:
            return None
        form = Form(alike.name if alike else name.strip('"( '), attributes, *signature)
        self.by_tail[name, tail] = form
        return form

    def _signature(self, written: str, offset: int) -> FunctionType | None:
        if (parts := _SIGNATURE.fullmatch(written)) is None:
            return None
        interned = self._parser.types.interned
        operands = [interned(text, offset) for text in parts[1].split(", ")] if parts[1] else ()
        signature = FunctionType(tuple(operands), (interned(parts[2], offset),))
        if not operands:
            self._signatures[written] = signature
        return signature

    def _values(self, name: str, head: str, offset: int) -> Attributes | None:
        data = _DATA.search(head)
        if data is None or (name, head[: data.start()], head[data.end() :]) not in _AROUND_DATA:
            return None
        kind, inside, type = data.groups()
        offset += data.start()
        parser = self._parser
        constant = parser.constant(kind, inside, parser.types.interned(type, offset), offset)
        return MappingProxyType({"values": constant})


class Budget:
    """How much more a file may define."""

    def __init__(self, text: str) -> None:
        self.operations = files.MAX_OPERATIONS
        self.results = len(text)  # `%0:9` names many at once, but each has its type written out


class OperationParser(Parser):
    """Without `fast_path`, every line is parsed in full."""

    def __init__(self, scanner: Scanner, budget: Budget, *, fast_path: bool = True) -> None:
        super().__init__(scanner)
        self.budget = budget
        self.layouts: dict[Operation, Parts] = {}  # of the operations with regions
        self._fast_path = fast_path
        self._lines = LineForms(self.attributes)

    def operation(self) -> Nested[Operation]:
        scanner = self.scanner
        start = scanner.position
        line = LINE.match(scanner.text, start) if self._fast_path else None
        result_names = self._result_names()
        written = scanner.require(_NAME, "an operation")
        name = syntax.FULL_NAMES.get(written[0]) or unquote(written[0])
        is_generic = written[0].startswith('"')
        if ("." not in name and not is_generic and not self.foreign_depth) or syntax.is_made_up(
            name
        ):
            scanner.move_to(written.start())
            raise scanner.expected("an operation")

        parts = Parts()
        parse = syntax.parser_for(name, generic=is_generic)
        if parse is None:
            from . import foreign  # few graphs need it, and its patterns are slow to compile

            operands = yield from foreign.operation(self, name, parts, start)
            form = Form(name, region_count=len(parts.regions))
            results = [Value(UNKNOWN) for _ in result_names]
            operation = Operation(form, operands, results, None, parts.regions)
        else:
            yield from parse(self, name, parts) or ()
            operation = self._assemble(name, parts, start)
            if line and parse in syntax.SELF_CONTAINED and not parts.regions:
                self._lines.remember(line, parts.operands, scanner.token_end, operation.form)

        if result_names and len(result_names) != len(operation.results):
            found, given = len(result_names), len(operation.results)
            raise scanner.error(f"{found} results are named, but {name} has {given}", start)
        for result_name, value in zip(result_names, operation.results, strict=False):
            self._define(result_name, value, start)
        operation.place = self.location()
        operation.start, operation.end = start, scanner.token_end
        if parts.regions:
            self.layouts[operation] = parts
        self.budget.operations -= 1
        return operation

    def region(
        self, parts: Parts, arguments: Sequence[Argument] = (), *, isolated: bool = False
    ) -> Nested[None]:
        scanner = self.scanner
        opening = scanner.position
        scanner.expect("{")
        self.depth += 1
        if self.depth > files.MAX_NESTING:
            raise scanner.error(files.TOO_DEEP, opening)
        self.scopes.enter(isolated=isolated)

        blocks: Region = []
        labels: set[str] = set()
        if scanner.sees("^") and isolated and arguments:
            raise scanner.error("a function with named arguments has no label on its first block")
        if scanner.sees("^"):
            blocks.append(self._block(self._label(labels) or arguments))
        elif arguments or not scanner.sees("}"):
            blocks.append(self._block(arguments))
        start = scanner.token_end
        while not scanner.accept("}"):
            if scanner.at_end:
                raise scanner.error("this '{' is never closed; is the input cut short?", opening)
            if scanner.sees("^"):
                blocks.append(self._block(self._label(labels)))
            elif not (self._fast_path and self._familiar_lines(blocks[-1].operations)):
                blocks[-1].operations.append((yield from self.operation()))
            if self.budget.operations < 0:
                raise scanner.error(files.TOO_MANY)

        self.scopes.leave(has_branches=len(blocks) > 1)
        self.depth -= 1
        parts.regions.append(blocks)
        parts.bodies.append(Body(opening, start, scanner.token_end - 1))

    def _familiar_lines(self, operations: list[Operation]) -> bool:
        """Take operations for as long as `lines` knows their forms. False if there is none."""
        scanner, forms, scopes = self.scanner, self._lines.by_tail, self.scopes
        text, position, before = scanner.text, scanner.position, len(operations)
        values, own_names, aliases = scopes.values, scopes.own_names, self._lines.aliases
        while line := LINE.match(text, position):
            result, name, written_operands, rest = line.groups()
            tail, has_location, written_location = rest.partition(" loc(")
            form = forms.get((name, tail)) or self._lines.combine(name, tail, line.start(4))
            if form is None or len(form.result_types) != (1 if result else 0):
                break
            names = written_operands.split(", ") if written_operands else ()
            if len(names) != len(form.operand_types) or result in own_names:
                break
            location = has_location and (aliases.get(written_location) or self._alias_in(line))
            if location is None:
                break

            operation = Operation(form, (), (), location, (), position, line.end(4))
            if names:
                scopes.use(operation, names)
            if result:
                own_names[result] = values.get(result)
                values[result] = value = Value(form.result_types[0], result)
                operation.results = (value,)
            operations.append(operation)
            position = line.end()

        scanner.position = position
        self.budget.operations -= len(operations) - before
        return len(operations) > before

    def _alias_in(self, line: re.Match[str]) -> str | None:
        """The location that ends a line, if it is one alias."""
        tail, _, written = line[4].partition(" loc(")
        if not _ALIAS_AND_BRACKET.fullmatch(written):
            return None
        alias = self._lines.aliases[written] = written[:-1]
        self.locations.uses.setdefault(alias, line.start(4) + len(tail) + 1)
        return alias

    def _assemble(self, name: str, parts: Parts, start: int) -> Operation:
        if len(parts.operands) != len(parts.operand_types):
            found, typed = len(parts.operands), len(parts.operand_types)
            raise self.scanner.error(f"{name} has {found} operands, but {typed} types", start)
        attributes = MappingProxyType(parts.attributes)
        form = Form(name, attributes, parts.operand_types, parts.result_types, len(parts.regions))
        results = [Value(type) for type in parts.result_types]
        operation = Operation(form, (), results, None, parts.regions)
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

    def _label(self, labels: set[str]) -> Sequence[Argument]:
        """`^name(%a: type, ...):`"""
        scanner = self.scanner
        label = scanner.require(_LABEL, "the name of a block")
        if label[0] in labels:
            raise scanner.error(f"the block {label[0]} is defined twice", label.start())
        labels.add(label[0])
        arguments = []
        for _ in scanner.entries(")") if scanner.accept("(") else ():
            name = self.operand()
            scanner.expect(":")
            arguments.append(Argument(name, self.types.type(), self.location()))
        scanner.expect(":")
        return arguments

    def _block(self, arguments: Sequence[Argument]) -> Block:
        values = [Value(argument.type) for argument in arguments]
        for argument, value in zip(arguments, values, strict=True):
            self._define(argument.name, value, self.scanner.token_end)
            if argument.location:
                self.argument_locations[value] = argument.location
        return Block(values, [])

    def _define(self, name: str, value: Value, offset: int) -> None:
        if not self.scopes.define(name, value):
            raise self.scanner.error(f"{name} is defined twice", offset)
