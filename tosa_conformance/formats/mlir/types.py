"""Types in MLIR text."""

from __future__ import annotations

import re

from ...ir import FunctionType, Type, other_type, shape_type, tensor_type
from .. import files
from .scanner import SUFFIX, WORD, Scanner, lazy_pattern, without_comments

_NAME = lazy_pattern(rf"!{SUFFIX}|{WORD}")
_PLAIN_TENSOR = re.compile(r"tensor<\w*>")
_STATIC_TENSOR = re.compile(r"tensor<((?:[1-9][0-9]{0,9}x){0,8})(f32|f16|bf16|i8|i16|i32)>")
_DIMENSION = lazy_pattern(r"([0-9]+|\?)x")
_ELEMENT = lazy_pattern(rf"(!{SUFFIX}|{WORD})(<.*>)?")
_BLOCK_SCALED = lazy_pattern(r"(!tosa\.block_scaled<[^,>]*)(?:,\{([^{}]*)\})?>")
_SCALE = lazy_pattern(r"(?:0x[0-9A-Fa-f]{1,16}|[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?)(?::\w+)?")
_ALIAS = lazy_pattern(rf"!{SUFFIX}")
_SHAPE = lazy_pattern(r"!tosa\.shape<([0-9]+)>")
_LONG_FORM = lazy_pattern(rf"!tosa<({WORD}(?:<.*>)?)>")
_BUILTIN = lazy_pattern(
    r"[su]?i\d+|b?f\d\w*|tf32|mxi8|index|none|complex|memref|tensor|tuple|vector"
)


class TypeParser:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.aliases: dict[str, Type] = {}
        self.signature_aliases: dict[str, FunctionType] = {}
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

    def define_alias(self, name: str) -> None:
        """Read the type that follows `!name =`."""
        if self.sees_function_type():
            start = self.scanner.position
            self.signature_aliases[name] = self.function_type()
            self.aliases[name] = other_type(self.scanner.since(start))
        else:
            self.aliases[name] = self.type()

    def sees_function_type(self) -> bool:
        alias = _ALIAS.match(self.scanner.text, self.scanner.position)
        return alias[0] in self.signature_aliases if alias else self.scanner.sees("(")

    def sees_type(self) -> bool:
        name = _NAME.match(self.scanner.text, self.scanner.position)
        return name is not None and (name[0][0] == "!" or _BUILTIN.fullmatch(name[0]) is not None)

    def function_type(self) -> FunctionType:
        if self.scanner.sees("!") and self.sees_function_type():
            return self.signature_aliases[self.scanner.require(_ALIAS, "an alias")[0]]
        if not self.scanner.sees("("):
            raise self.scanner.expected("a signature such as (tensor<...>) -> tensor<...>")
        inputs = self.type_group()
        self.scanner.expect("->")
        return FunctionType(inputs, self.type_group())

    def _nested_function_type(self) -> Type:
        """A function as a value, which TOSA never takes; passed over without recursion."""
        scanner = self.scanner
        start = scanner.position
        scanner.bracketed()
        scanner.expect("->")
        if not scanner.sees("("):
            scanner.require(_NAME, "a type")
        if scanner.sees(("(", "<")):
            scanner.bracketed()
        return other_type("".join(without_comments(scanner.since(start)).split()))

    def _interpret(self, written: str, offset: int) -> Type:
        if static := _STATIC_TENSOR.fullmatch(written):
            return Type(written, "tensor", static[2], tuple(map(int, static[1].split("x")[:-1])))
        text = _in_short_form("".join(without_comments(written).split()))
        if text.startswith("tensor"):
            return self._tensor(text, offset)
        if text.startswith("!tosa.shape"):
            shape = _SHAPE.fullmatch(text)
            if shape is None:
                raise self.scanner.error("expected a length in !tosa.shape<N>", offset)
            if len(shape[1]) > 9 or int(shape[1]) > files.MAX_RANK:
                raise self.scanner.error(files.RANK_TOO_HIGH, offset)
            return shape_type(int(shape[1]))
        return self._element(text, offset)

    def _tensor(self, text: str, offset: int) -> Type:
        position = len("tensor<")
        unranked = text.startswith("*x", position)
        shape: list[int | None] = []
        if unranked:
            position += 2
        while not unranked and (dimension := _DIMENSION.match(text, position)):
            if len(dimension[1]) > 19:
                raise self.scanner.error("a dimension does not fit 64 bits", offset)
            if len(shape) == files.MAX_RANK:
                raise self.scanner.error(files.RANK_TOO_HIGH, offset)
            shape.append(None if dimension[1] == "?" else int(dimension[1]))
            position = dimension.end()

        written = _before_encoding(text[position:-1])
        found = _ELEMENT.fullmatch(written)
        if found is None or not (found[1][0] == "!" or _BUILTIN.fullmatch(found[1])):
            raise self.scanner.error(f"{text[:60]!r} is no tensor type", offset)
        element = self._element(_in_short_form(written), offset)
        if element.kind != "other":
            raise self.scanner.error(f"{written} is no element type", offset)
        type = tensor_type(None if unranked else tuple(shape), element.text)
        encoding = text[position + len(written) : -1]
        return type._replace(text=f"{type.text[:-1]}{encoding}>", scales=element.scales)

    def _element(self, text: str, offset: int) -> Type:
        """There is one spelling for mxint8, and a block-scaled type's is without its scales."""
        if not text.startswith("!tosa.block_scaled"):
            return self._alias(text, offset) or other_type(
                "!tosa.mxint8" if text == "mxi8" else text
            )
        parts = _BLOCK_SCALED.fullmatch(text.replace(":!tosa<mxint8>", ":mxi8"))
        scales = parts[2].split(",") if parts and parts[2] is not None else None
        if parts is None or not all(map(_SCALE.fullmatch, scales or ())):
            message = "expected !tosa.block_scaled<BLOCK:scale:value>, with no negative scales"
            raise self.scanner.error(message, offset)
        name = f"{parts[1]}>".replace(":mxi8>", ":!tosa.mxint8>")
        return other_type(name)._replace(scales=len(scales) if scales else None)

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


def _in_short_form(text: str) -> str:
    """MLIR also takes `!tosa<name<...>>` for `!tosa.name<...>`."""
    return f"!tosa.{long[1]}" if (long := _LONG_FORM.fullmatch(text)) else text
