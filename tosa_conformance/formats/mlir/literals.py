"""Numbers and dense constants in MLIR text, held to their types as MLIR's parser holds them."""

from __future__ import annotations

from binascii import a2b_hex
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...ir import Constant, Scalar, Type, elements
from ...ir.types import is_unsigned, storage_element
from .. import files
from .scanner import Source, lazy_pattern, without_comments

NUMBER = r"-?(?:0x[0-9A-Fa-f]+|[0-9]+(?:\.[0-9]*(?:[eE][-+]?[0-9]+)?)?)"
ELIDED = "__elided__"

_NUMBER = lazy_pattern(NUMBER)
_DECIMAL = r"-?[0-9]{1,310}\.[0-9]{0,80}(?:[eE][-+]?[0-9]{1,4})?"
_DECIMAL_SPLAT = lazy_pattern(_DECIMAL)
_NO_DECIMAL = lazy_pattern(rf"(?<![^\s,\[])(?!{_DECIMAL}(?![^\s,\]]))[^\s,\[\]]")
_SMALL_INTEGERS = lazy_pattern(r"\[?[0-9]{1,18}(?:, [0-9]{1,18}){0,64}\]?")
_ENTRY = lazy_pattern(r"[^\s,\[\]]+")
_HEX_STRING = lazy_pattern(r'"0x([^"]*)"')
_NO_HEX_DIGIT = lazy_pattern(r"[^0-9A-Fa-f]")
_TRUTH = {"true": 1, "false": 0}
_ALIGNMENT_DIGITS = 8  # a resource starts with its alignment


class LiteralError(Exception):
    """A literal does not fit its type."""


def parse_number(token: str, element: str) -> Scalar:
    """A literal's value in a type."""
    if token in _TRUTH and element == "i1":
        return _TRUTH[token]
    if len(token) > files.MAX_NUMBER_LENGTH:
        raise LiteralError(f"a number is longer than {files.MAX_NUMBER_LENGTH} characters")
    if not _NUMBER.fullmatch(token):
        raise LiteralError(f"{token[:40]!r} is no number of the type {element}")
    whole = None if "." in token else int(token, 16 if "x" in token else 10)
    stored = storage_element(element)
    if bits := elements.integer_bits(stored):
        lowest = 0 if element.startswith("u") else -(1 << (bits - 1))
        if whole is None or not lowest <= whole < 1 << bits:
            raise LiteralError(f"{token[:40]} does not fit {element}")
        return elements.from_bits(whole, stored)

    is_decodable = elements.is_decodable(element)
    if whole is None:
        return elements.round_to(float(token), element) if is_decodable else float(token)
    if "x" not in token:
        raise LiteralError(f"{token[:40]} is an integer, but {element} takes {token[:40]}.0")
    if token.startswith("-") or whole >> elements.bit_width(element):
        raise LiteralError(f"{token[:40]} is no bit pattern of {element}")
    return elements.from_bits(whole, element) if is_decodable else whole


def check_nesting(literal: str, type: Type) -> None:
    """A list must nest as its type's shape does. One bare value is a splat."""
    outline = "".join(_ENTRY.sub("0", literal).split())
    if outline == "0" or (type.size == 0 and "0" not in outline):
        return
    if (count := outline.count("0")) != type.size:
        raise LiteralError(f"{count} values do not fill {type}")
    expected = "0"
    for size in reversed(type.static_shape or ()):
        expected = f"[{','.join([expected] * size)}]"
    if outline != expected:
        raise LiteralError(
            f"the brackets and commas of this literal do not fit the shape of {type}"
        )


class _Resource(NamedTuple):
    source: Source
    resources: dict[str, str]
    name: str
    type: Type
    offset: int

    def load(self) -> bytes | None:
        source, resources, name, type, offset = self
        return resource_bytes(resources.get(name), type, source, offset)


class Literals:
    """Makes constants that find their data, inline or among the resources, when asked."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.resources: dict[str, str] = {}
        self._used: list[_Resource] = []

    def dense(self, inside: str, type: Type, offset: int) -> Constant:
        literal = without_comments(inside).strip()
        if _SMALL_INTEGERS.fullmatch(literal) and (shape := _plain_shape(literal, type)):
            return shape
        if type.size and elements.is_float(type.element) and _DECIMAL_SPLAT.fullmatch(literal):
            return Constant(type, (elements.round_to(float(literal), type.element),))
        try:
            if hex_string := _HEX_STRING.fullmatch(literal):
                return self._hexadecimal(hex_string[1], type, offset)
            return self._list(literal, type)
        except LiteralError as error:
            raise self.source.error(offset, str(error)) from None

    def resource(self, name: str, written: str, type: Type, offset: int) -> Constant:
        resource = _Resource(self.source, self.resources, name, type, offset)
        self._used.append(resource)
        return Constant(type, resource.load, f"dense_resource<{written}>", is_resource=True)

    @property
    def missing_resources(self) -> list[str]:
        return [resource.name for resource in self._used if resource.name not in self.resources]

    def check_resources(self) -> None:
        """Call this when the resources, which follow their uses, have been read."""
        for source, _, name, type, offset in self._used if self.resources else ():
            # MLIR leaves it open how a resource packs the other widths.
            has_whole_bytes = elements.bit_width(storage_element(type.element)) in (8, 16, 32, 64)
            if name in self.resources and has_whole_bytes:
                count = source.hex_length(self.resources[name]) - _ALIGNMENT_DIGITS
                if not _fills(count, type):
                    message = f"the {count} hex digits of the resource do not fill {type}"
                    raise source.error(offset, message)

    def _hexadecimal(self, digits: str, type: Type, offset: int) -> Constant:
        count = self.source.hex_length(digits)
        if count == len(digits) and _NO_HEX_DIGIT.search(digits):
            raise LiteralError("this constant's data is not hexadecimal")
        if not _fills(count, type):
            raise LiteralError(f"{count} hex digits do not fill {type}")
        load = partial(_from_hex, self.source, digits, 0, type, offset)
        is_splat = count == 2 * elements.byte_width(storage_element(type.element))
        # Builds up to 2025 pack eight i1 into a byte, which today's refuse.
        is_packed = type.element == "i1" and count != 2 * (type.size or 0)
        return Constant(
            type, load() if is_splat else load, None if is_packed else f'dense<"0x{digits}">'
        )

    def _list(self, literal: str, type: Type) -> Constant:
        element = type.element
        stored = storage_element(element)
        if element.startswith(("!", "complex", "vector")) and stored == element:
            return opaque_constant(type, f"dense<{literal}> : {type}")
        check_nesting(literal, type)
        if not elements.is_decodable(stored):
            _from_list(literal, type)
            return opaque_constant(type, f"dense<{literal}> : {type}")
        if elements.integer_bits(stored) or "," not in literal or _NO_DECIMAL.search(literal):
            return Constant(type, _from_list(literal, type))
        return Constant(type, partial(_from_list, literal, type))  # rounding floats takes time


def resource_bytes(
    digits: str | None, type: Type, source: Source | None = None, offset: int = 0
) -> bytes | None:
    """None unless the digits fill the type. They may be a marker of the source's."""
    source = source or Source("")
    needed = 2 * (type.size or 0) * elements.byte_width(storage_element(type.element))
    if digits is None or source.hex_length(digits) != _ALIGNMENT_DIGITS + needed:
        return None
    return _from_hex(source, digits, _ALIGNMENT_DIGITS, type, offset)


def opaque_constant(type: Type, written: str) -> Constant:
    """One whose elements we do not work out."""
    return Constant(type, None, written, is_flat=False)


def _plain_shape(literal: str, type: Type) -> Constant | None:
    """The commonest literal by far: the values of a tosa.const_shape."""
    entries = literal.strip("[]").split(", ")
    is_list = literal[0] == "[" and literal[-1] == "]" and type.shape == (len(entries),)
    if type.element == "index" and type.size and (is_list or literal.isdigit()):
        return Constant(type, tuple(map(int, entries)))
    return None


def _fills(digit_count: int, type: Type) -> bool:
    element, size = storage_element(type.element), type.size or 0
    if element.startswith(("!", "complex", "vector")) and element != "!tosa.mxint8":
        return True
    if element == "i1" and digit_count == 2 * ((size + 7) // 8):  # as older builds pack it
        return True
    width = 2 * elements.byte_width(element)
    return digit_count in (width, width * size) or element == "tf32"


def _from_list(literal: str, type: Type) -> Sequence[Scalar]:
    element = type.element
    if element.startswith("!"):  # quantized
        element = "u" * is_unsigned(element) + storage_element(element)
    values = tuple([parse_number(token, element) for token in _ENTRY.findall(literal)])
    return () if type.size == 0 else values


def _from_hex(source: Source, digits: str, skip: int, type: Type, offset: int) -> bytes | None:
    element, size = storage_element(type.element), type.size or 0
    if not elements.is_decodable(element):
        return None
    try:
        data = b"".join(map(a2b_hex, source.hex_pieces(digits, skip)))
    except ValueError:
        raise source.error(offset, "this constant's data is not hexadecimal") from None
    is_splat = data in (b"\0", b"\1", b"\xff")
    if element == "i1" and len(data) == (size + 7) // 8 < size and not is_splat:
        return bytes(data[index // 8] >> index % 8 & 1 for index in range(size))
    return data if size else b""
