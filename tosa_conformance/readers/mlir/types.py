"""Types in MLIR text."""

from __future__ import annotations

import re

from ...graph import FunctionType, Type, other_type, shape_type, tensor_type
from .. import limits
from .scanner import SUFFIX, WORD, Scanner, without_comments

_NAME = re.compile(rf"!{SUFFIX}|{WORD}")
_PLAIN_TENSOR = re.compile(r"tensor<\w*>")
_STATIC_TENSOR = re.compile(r"tensor<((?:[1-9][0-9]{0,9}x){0,8})(f32|f16|bf16|i8|i16|i32)>")
_DIMENSION = re.compile(r"([0-9]+|\?)x")
_ELEMENT = re.compile(rf"(!{SUFFIX}|{WORD})(<.*>)?")
_BLOCK_SCALED = re.compile(r"!tosa\.block_scaled<[^,>]*")
_SHAPE = re.compile(r"!tosa\.shape<([0-9]+)>")
_BUILTIN = re.compile(r"[su]?i\d+|b?f\d\w*|tf32|mxi8|index|none|complex|memref|tensor|tuple|vector")


class TypeParser:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.aliases: dict[str, Type] = {}
        self._interned: dict[str, Type] = {}

    def type(self) -> Type:
        scanner = self.scanner
        start = scanner.position
        if plain := scanner.take(_PLAIN_TENSOR):
            text = plain[0]
        elif scanner.sees("("):
            return self._nested_function_type()
        else:
            text = scanner.require(_NAME, "a type")[0]
            if not text.startswith("!") and not _BUILTIN.fullmatch(text):
                raise scanner.error(f"expected a type, found {text[:40]!r}", start)
            if scanner.sees("<"):
                text += f"<{scanner.bracketed()}>"
        return self.interned(text, start)

    def interned(self, text: str, offset: int) -> Type:
        known = self._interned.get(text)
        if known is None:
            known = self._interned[text] = self._interpret(text, offset)
        return known

    def types(self) -> tuple[Type, ...]:
        """One or more types between commas."""
        types = [self.type()]
        while self.scanner.accept(","):
            types.append(self.type())
        return tuple(types)

    def type_group(self) -> tuple[Type, ...]:
        """Types in parentheses, or one type without them."""
        if not self.scanner.accept("("):
            return (self.type(),)
        types = () if self.scanner.sees(")") else self.types()
        self.scanner.expect(")")
        return types

    def function_type(self) -> FunctionType:
        if not self.scanner.sees("("):
            raise self.scanner.expected("a signature such as (tensor<...>) -> tensor<...>")
        inputs = self.type_group()
        self.scanner.expect("->")
        return FunctionType(inputs, self.type_group())

    def _nested_function_type(self) -> Type:
        """A function as a value, which TOSA never takes; passed over without recursion."""
        scanner = self.scanner
        scanner.bracketed()
        scanner.expect("->")
        if not scanner.sees("("):
            scanner.require(_NAME, "a type")
        if scanner.sees(("(", "<")):
            scanner.bracketed()
        return other_type("function")

    def _interpret(self, written: str, offset: int) -> Type:
        if static := _STATIC_TENSOR.fullmatch(written):
            return Type(written, "tensor", static[2], tuple(map(int, static[1].split("x")[:-1])))
        text = "".join(without_comments(written).split())
        if text.startswith("tensor"):
            return self._tensor(text, offset)
        if text.startswith("!tosa.shape"):
            shape = _SHAPE.fullmatch(text)
            if shape is None:
                raise self.scanner.error("expected a length in !tosa.shape<N>", offset)
            if len(shape[1]) > 9 or int(shape[1]) > limits.MAX_RANK:
                raise self.scanner.error(limits.RANK_TOO_HIGH, offset)
            return shape_type(int(shape[1]))
        return self._alias(text, offset) or other_type(_canonical(text))

    def _tensor(self, text: str, offset: int) -> Type:
        position = len("tensor<")
        unranked = text.startswith("*x", position)
        shape: list[int | None] = []
        if unranked:
            position += 2
        while not unranked and (dimension := _DIMENSION.match(text, position)):
            if len(dimension[1]) > 19:
                raise self.scanner.error("a dimension does not fit 64 bits", offset)
            if len(shape) == limits.MAX_RANK:
                raise self.scanner.error(limits.RANK_TOO_HIGH, offset)
            shape.append(None if dimension[1] == "?" else int(dimension[1]))
            position = dimension.end()

        element = _ELEMENT.fullmatch(_before_encoding(text[position:-1]))
        if element is None or not (element[1][0] == "!" or _BUILTIN.fullmatch(element[1])):
            raise self.scanner.error(f"{text[:60]!r} is no tensor type", offset)
        alias = self._alias(element[0], offset)
        if alias and alias.kind != "other":
            raise self.scanner.error(f"{element[0]} is no element type", offset)
        name = alias.text if alias else _canonical(element[0])
        return tensor_type(None if unranked else tuple(shape), name)

    def _alias(self, text: str, offset: int) -> Type | None:
        if not text.startswith("!") or "." in text or "<" in text:
            return None
        if text not in self.aliases:
            raise self.scanner.error(f"the type alias {text} is not defined", offset)
        return self.aliases[text]


def _before_encoding(text: str) -> str:
    """The element type in `element` or `element,encoding`."""
    depth = 0
    for mark in re.finditer(r"[<>,]", text):
        if mark[0] == "," and depth == 0:
            return text[: mark.start()]
        depth += {"<": 1, ">": -1, ",": 0}[mark[0]]
    return text


def _canonical(element: str) -> str:
    """One spelling for mxint8, and no scales, which a block-scaled constant lists in its type."""
    if block_scaled := _BLOCK_SCALED.match(element):
        return f"{block_scaled[0]}>".replace(":mxi8>", ":!tosa.mxint8>")
    return "!tosa.mxint8" if element == "mxi8" else element
