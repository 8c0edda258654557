"""Numbers and dense constants in MLIR text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from ...graph import Constant, Scalar, Type, numbers
from ...graph.types import storage_element
from .. import limits
from .scanner import without_comments
from .source import Source

NUMBER = r"-?(?:0x[0-9A-Fa-f]+|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)"

_NUMBER = re.compile(NUMBER)
_ENTRY = re.compile(r"[^\s,\[\]]+")
_HEX_STRING = re.compile(r'"0x([^"]*)"')
_TRUTH = {"true": "1", "false": "0"}
_SHORT_LITERAL = 200  # characters; a literal this short is no weight, and is checked at once
_ALIGNMENT_DIGITS = 8  # a resource starts with its alignment


def parse_number(token: str, element: str | None) -> Scalar:
    """A literal's value in a type. Raises ValueError with the cause."""
    token = _TRUTH.get(token, token)
    if len(token) > limits.MAX_NUMBER_LENGTH:
        raise ValueError(f"a number is longer than {limits.MAX_NUMBER_LENGTH} characters")
    if not _NUMBER.fullmatch(token):
        raise ValueError(f"{token[:40]!r} is no number")
    is_hex = "x" in token
    is_whole = is_hex or token.lstrip("-").isdigit()
    if element is None or not numbers.is_decodable(element):
        return int(token, 16 if is_hex else 10) if is_whole else float(token)

    bits = numbers.integer_bits(element)
    if bits is None:
        if is_hex:
            return numbers.from_bits(int(token, 16), element)
        return numbers.round_to(float(token), element)
    value = int(token, 16 if is_hex else 10) if is_whole else None
    if value is None or not -(1 << (bits - 1)) <= value < 1 << bits:
        raise ValueError(f"{token[:40]} does not fit {element}")
    return numbers.from_bits(value, element)


class Literals:
    """Makes constants that find their data, inline or among the resources, when asked."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.resources: dict[str, str] = {}

    def dense(self, written: str, type: Type, offset: int) -> Constant:
        literal = without_comments(written).strip()
        element = storage_element(type.element)
        if hex_string := _HEX_STRING.fullmatch(literal):
            self._check_size(self.source.hex_length(hex_string[1]), type, offset)
            return Constant(type, partial(_from_hex, self.source, hex_string[1], type, offset))
        if not numbers.is_decodable(element):
            return unknown_constant(type)

        count = literal.count(",") + 1 if _ENTRY.search(literal) else 0
        is_splat = count == 1 and not literal.startswith("[")
        if not is_splat and count != type.size:
            raise self.source.error(offset, f"{count} values do not fill {type}")
        constant = Constant(type, partial(_from_list, self.source, literal, type, offset))
        if len(literal) <= _SHORT_LITERAL:
            constant.values()
        return constant

    def resource(self, name: str, type: Type, offset: int) -> Constant:
        def load() -> Sequence[Scalar] | None:
            if name not in self.resources:
                return None
            digits = self.source.hex_digits(self.resources[name])[_ALIGNMENT_DIGITS:]
            if type.element == "i4" and len(digits) != 2 * (type.size or 0):
                return None  # MLIR leaves it open how a resource packs small integers
            self._check_size(len(digits), type, offset)
            return _from_hex(self.source, digits, type, offset)

        return Constant(type, load, is_resource=True)

    def _check_size(self, digit_count: int, type: Type, offset: int) -> None:
        element = storage_element(type.element)
        if element == "i1" or not numbers.is_decodable(element):  # builds pack i1 differently
            return
        width = 2 * numbers.byte_width(element)
        if digit_count not in (width, width * (type.size or 0)):
            raise self.source.error(offset, f"{digit_count} hex digits do not fill {type}")


def unknown_constant(type: Type) -> Constant:
    return Constant(type, lambda: None)


def _from_list(source: Source, literal: str, type: Type, offset: int) -> Sequence[Scalar]:
    element = storage_element(type.element)
    try:
        values = [parse_number(token, element) for token in _ENTRY.findall(literal)]
    except ValueError as error:
        raise source.error(offset, str(error)) from None
    if len(values) not in (1, type.size):
        raise source.error(offset, f"{len(values)} values do not fill {type}")
    return () if type.size == 0 else values


def _from_hex(source: Source, digits: str, type: Type, offset: int) -> Sequence[Scalar] | None:
    element = storage_element(type.element)
    if element == "i1" or not numbers.is_decodable(element):
        return None
    whole = source.hex_digits(digits)
    if not re.fullmatch(r"[0-9A-Fa-f]*", whole):
        raise source.error(offset, "this constant's data is not hexadecimal")
    return numbers.decode(bytes.fromhex(whole), element)
