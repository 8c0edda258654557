"""The hot path: operations that are printed on one line, as nearly all are.

Most such lines differ from an earlier one only in the names of their values, their location,
their types or their weights. They get their form from here, without being parsed again. Whatever
is not recognised exactly goes to the parser, which alone reports errors in syntax.
"""

from __future__ import annotations

import re
from types import MappingProxyType

from ...common.errors import TosaInputError
from ...graph import Form
from ...graph.operations import Attributes
from .attributes import AttributeParser

_LONGEST_LINE = 2000

# The result, the name with the bracket or space after it, the operands, and the rest of the line.
LINE = re.compile(
    r'(?:(%\w+) = )?("[\w.]+"\(|[\w.]+ )((?:%\w+(?:#\d+)?(?:, %\w+(?:#\d+)?)*)?)'
    rf"([^\r\n]{{0,{_LONGEST_LINE}}})"
)
LINE_END = re.compile(r'(?: loc\((#\w+)\))?(\s*)(?=[%"}])')

_TYPE = r"(?:tensor<[\w?]+>|!tosa\.shape<\d+>)"
_SIGNATURE = re.compile(rf"((?:{_TYPE}(?:, {_TYPE})*)?)\) -> ({_TYPE})")
_DATA = re.compile(r"(dense|dense_resource)<([^<>/]*)> : (tensor<\w+>)")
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
        self._parser = attributes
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
        try:
            return self._combine(name, tail, offset)
        except TosaInputError:
            return None

    def _combine(self, name: str, tail: str, offset: int) -> Form | None:
        head, _, written = tail.rpartition(" : (")
        signature = _SIGNATURE.fullmatch(written)
        if signature is None:
            return None
        if alike := self._by_head.get((name, head)):
            full_name, attributes = alike.name, alike.attributes
        elif values := self._values(name, head, offset):
            full_name, attributes = name.strip('"( '), values
        else:
            return None

        interned, offset = self._parser.types.interned, offset + len(head)
        operands = signature[1].split(", ") if signature[1] else ()
        operand_types = tuple([interned(text, offset) for text in operands])
        form = Form(full_name, attributes, operand_types, (interned(signature[2], offset),))
        self.by_tail[name, tail] = form
        return form

    def _values(self, name: str, head: str, offset: int) -> Attributes | None:
        data = _DATA.search(head)
        if data is None or (name, head[: data.start()], head[data.end() :]) not in _AROUND_DATA:
            return None
        kind, inside, type = data.groups()
        offset += data.start()
        parser = self._parser
        constant = parser.constant(kind, inside, parser.types.interned(type, offset), offset)
        return MappingProxyType({"values": constant})
