"""The hot path: operations that are printed on one line, as nearly all are.

Most such lines differ from an earlier one only in the names of their values, their location,
their types or their weights. They get their form from here, without being parsed again. Whatever
is not recognised exactly goes to the parser, which alone reports errors in syntax.
"""

from __future__ import annotations

import re
from types import MappingProxyType

from ...ir import Form, FunctionType
from ...ir.errors import TosaInputError
from ...ir.operations import Attributes
from .attributes import AttributeParser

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
