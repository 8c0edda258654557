"""Attributes in MLIR text. Only what a rule may ask for is interpreted."""

from __future__ import annotations

import re

from ...graph import (
    UNKNOWN,
    Attribute,
    Constant,
    Number,
    Opaque,
    TargetEnv,
    Type,
    numbers,
    other_type,
)
from .literals import NUMBER, Literals, parse_number, unknown_constant
from .scanner import STRING, SUFFIX, WORD, Scanner, unquote, without_comments
from .types import TypeParser

_STRING = re.compile(STRING)
_NUMBER = re.compile(NUMBER)
_KEY = re.compile(rf"{WORD}|{STRING}")
_HEAD = re.compile(rf"#{SUFFIX}|{WORD}")
_SYMBOL = re.compile(rf"@({SUFFIX}|{STRING})")
_KEYWORD = re.compile(r"(?!loc\b)[a-z_]\w*(?=\s*[(<]|\s*//)")
_TYPE_START = re.compile(r"!|(?:tensor|memref|vector|tuple|complex)\b")
_LIST_ENTRY = re.compile(r"(-?(?:0x[0-9A-Fa-f]{1,16}|[0-9]{1,20}))(?::i\d+)?")
_TARGET_PART = re.compile(r"(\w+)=(\[[^\[\]]*\]|[^,]*)(?:,|$)")
_ELEMENTS = ("dense", "dense_resource", "sparse", "opaque")


class AttributeParser:
    def __init__(self, scanner: Scanner, types: TypeParser) -> None:
        self.scanner = scanner
        self.types = types
        self.literals = Literals(scanner.source)
        self.aliases: dict[str, Attribute] = {}

    def dictionary(self, into: dict[str, Attribute]) -> None:
        """`{name = value, flag}`"""
        scanner = self.scanner
        scanner.expect("{")
        while not scanner.accept("}"):
            start = scanner.position
            name = unquote(scanner.require(_KEY, "an attribute name")[0])
            self._add(into, name, self.value() if scanner.accept("=") else Opaque("unit"), start)
            if not scanner.sees("}"):
                scanner.expect(",")

    def any_syntax(self, into: dict[str, Attribute]) -> None:
        """Any run of `{name = value}`, `<{name = value}>`, `name(value)` and `name<value>`."""
        scanner = self.scanner
        while True:
            start = scanner.position
            if scanner.sees("{"):
                self.dictionary(into)
            elif scanner.accept("<"):
                self.dictionary(into)
                scanner.expect(">")
            elif keyword := scanner.take(_KEYWORD):
                closer = ">" if scanner.sees("<") else ")"
                scanner.expect("<" if closer == ">" else "(")
                self._add(into, keyword[0], self.value(), start)
                scanner.expect(closer)
            else:
                return

    def value(self) -> Attribute:
        scanner = self.scanner
        start = scanner.position
        if head := None if _TYPE_START.match(scanner.text, start) else scanner.take(_HEAD):
            return self._named(head[0], start)
        if number := scanner.take(_NUMBER):
            return self._number(number[0], start)
        if string := scanner.take(_STRING):
            self._skip_type()
            return unquote(string[0])
        if scanner.sees("["):
            return _integers(scanner.bracketed())
        if scanner.sees("{"):
            scanner.bracketed()
            return Opaque("a dictionary")
        if scanner.sees("("):
            return self.types.function_type()
        if scanner.sees("@"):
            return self.symbol()
        if _TYPE_START.match(scanner.text, start):
            return self.types.type().text
        if scanner.sees('"'):
            raise scanner.error("this string is never closed")
        raise scanner.expected("an attribute value")

    def symbol(self) -> str:
        names = [unquote(self.scanner.require(_SYMBOL, "a name such as @main")[1])]
        while self.scanner.accept("::"):
            names.append(unquote(self.scanner.require(_SYMBOL, "a name such as @main")[1]))
        return "::".join(names)

    def type_of(self, value: Attribute) -> Type:
        if isinstance(value, Constant):
            return value.type
        return other_type(value.type) if isinstance(value, Number) and value.type else UNKNOWN

    def _add(self, into: dict[str, Attribute], name: str, value: Attribute, offset: int) -> None:
        if name in into:
            raise self.scanner.error(f"the attribute {name} is given twice", offset)
        into[name] = value

    def _number(self, token: str, offset: int) -> Attribute:
        element = self.types.type().text if self.scanner.accept(":") else None
        try:
            value = parse_number(token, element)
        except ValueError as error:
            raise self.scanner.error(str(error), offset) from None
        return bool(value) if element == "i1" else Number(value, element)

    def _named(self, head: str, offset: int) -> Attribute:
        scanner = self.scanner
        if head in _ELEMENTS:
            return self._elements(head, offset)
        if head in ("true", "false"):
            return head == "true"
        if head in ("loc", "distinct"):
            if not scanner.sees(("(", "[")):
                raise scanner.expected("'('")
            scanner.bracketed()
        if not scanner.sees("<"):
            return self._alias(head, offset) if head.startswith("#") else head

        inside = scanner.bracketed()
        if head == "array":
            element, _, entries = without_comments(inside).partition(":")
            return _integers(entries) if numbers.integer_bits(element.strip()) else Opaque(head)
        if head == "#tosa.target_env":
            return self._target_env(inside, offset)
        if head.partition(".")[0] == "#tosa":  # an enum
            return "".join(without_comments(inside).split()[-1:])
        self._skip_type()
        return Opaque(head)

    def _alias(self, name: str, offset: int) -> Attribute:
        if "." in name:
            self._skip_type()
            return Opaque(name)
        if name not in self.aliases:
            raise self.scanner.error(f"the alias {name} is not defined", offset)
        return self.aliases[name]

    def _elements(self, head: str, offset: int) -> Constant:
        scanner = self.scanner
        if not scanner.sees("<"):
            raise scanner.expected("'<'")
        opening = scanner.position
        scanner.expect("<")
        if head == "dense" and scanner.sees("tensor"):  # block-scaled data names its type first
            type = self.types.type()
            scanner.move_to(opening)
            scanner.bracketed()
            return unknown_constant(type)
        scanner.move_to(opening)
        inside = scanner.bracketed()
        scanner.expect(":")
        return self.constant(head, inside, self.types.type(), offset)

    def constant(self, head: str, inside: str, type: Type, offset: int) -> Constant:
        """What `head<inside> : type` stands for."""
        if type.kind != "tensor":
            return unknown_constant(type)
        if type.size is None:
            raise self.scanner.error(f"a constant needs a static shape, not {type}", offset)
        if head == "dense":
            return self.literals.dense(inside, type, offset)
        if head == "dense_resource":
            return self.literals.resource(unquote(without_comments(inside).strip()), type, offset)
        return unknown_constant(type)

    def _target_env(self, inside: str, offset: int) -> TargetEnv:
        text = "".join(without_comments(inside).replace('"', "").split())
        parts, position = {}, 0
        while position < len(text):
            part = _TARGET_PART.match(text, position)
            if part is None or part[1] not in TargetEnv._fields:
                raise self.scanner.error(
                    f"cannot read {text[position:][:40]!r} in a target", offset
                )
            parts[part[1]], position = part[2], part.end()

        def names(key: str) -> tuple[str, ...] | None:
            return tuple(parts[key].strip("[]").split(",")) if key in parts else None

        version, level = parts.get("specification_version"), parts.get("level")
        return TargetEnv(version, level, names("profiles"), names("extensions"))

    def _skip_type(self) -> None:
        if self.scanner.accept(":"):
            self.types.type()


def _integers(inside: str) -> list[int] | Opaque:
    text = "".join(without_comments(inside).split())
    entries = [_LIST_ENTRY.fullmatch(entry) for entry in text.split(",")] if text else []
    if not all(entries):
        return Opaque("a list")
    return [int(entry[1], 16 if "x" in entry[1] else 10) for entry in entries if entry]
