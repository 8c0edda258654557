"""Attributes in MLIR text. Only what a rule may ask for is interpreted."""

from __future__ import annotations

import re

from ...dialect import spec
from ...ir import (
    UNKNOWN,
    Attribute,
    Constant,
    Enum,
    Integers,
    Number,
    Opaque,
    Symbol,
    TargetEnv,
    Type,
    elements,
    other_type,
    tensor_type,
)
from ...ir.attributes import ENUM_KINDS, typed
from ...ir.messages import listed, nearest
from ...ir.types import value_element
from .literals import NUMBER, LiteralError, Literals, check_nesting, opaque_constant, parse_number
from .scanner import (
    ENCODING,
    STRING,
    SUFFIX,
    WORD,
    Scanner,
    Source,
    lazy_pattern,
    unquote,
    without_comments,
)
from .types import TypeParser

Dictionary = dict[str, Attribute]

_STRING = lazy_pattern(STRING)
_NUMBER = lazy_pattern(NUMBER)
_WORD = lazy_pattern(WORD)
_KEY = lazy_pattern(rf"{WORD}|{STRING}")
_HEAD = lazy_pattern(rf"#{SUFFIX}|{WORD}")
_SYMBOL = re.compile(rf"@({SUFFIX}|{STRING})")
_KEYWORD = re.compile(r"(?!loc\b)[a-z_]\w*(?=\s*[(<]|\s*//)")
_LONG_FORM = lazy_pattern(r"\s*(\w+)\s*<(.*)>\s*", re.DOTALL)
_ENUM = lazy_pattern(r'\s*"?(\w+)"?\s*')
_TARGET_PART = lazy_pattern(r"(\w+)=(\[[\w.,-]*\]|[\w.-]*)(?:,|$)")
_SCALES = lazy_pattern(r"\{([^{}]*)\}")
_ENTRY_TYPE = lazy_pattern(r"\s*:\s*([!\w.]+)")
_ELEMENTS = ("dense", "dense_resource", "sparse", "opaque")
_OTHER_BUILTINS = ("affine_map", "affine_set", "distinct", "loc", "strided", "unit")
_TARGET_ENUMS = ("ext", "extension", "level", "prof", "profile", "specification_version")


class AttributeParser:
    def __init__(self, scanner: Scanner, types: TypeParser) -> None:
        self.scanner = scanner
        self.types = types
        self.literals = Literals(scanner.source)
        self.targets: list[tuple[int, int]] = []  # the span of each #tosa.target_env
        self._aliases: Dictionary = {}
        self._dictionary_aliases: dict[str, int] = {}  # where each one's `{` stands

    def define_alias(self, name: str) -> None:
        """Read the attribute that follows `#name =`."""
        start = self.scanner.position
        self._aliases[name] = self.value()
        written = self.scanner.since(start)
        if written.startswith("{") or written in self._dictionary_aliases:
            self._dictionary_aliases[name] = self._dictionary_aliases.get(written, start)

    def dictionary(self, into: Dictionary, *, bare_enums: bool = False) -> None:
        """`{name = value, flag}`. torch-mlir's syntax has `bare_enums`: `nan_mode = IGNORE`."""
        scanner = self.scanner
        scanner.expect("{")
        for _ in scanner.entries("}"):
            start = scanner.position
            name = self._string(scanner.require(_KEY, "an attribute name")[0])
            if not scanner.accept("="):
                value: Attribute = Opaque("")
            elif bare_enums and name in ENUM_KINDS and (word := scanner.take(_KEY)):
                value = typed(name, unquote(word[0]))
            else:
                value = self.value()
            self._add(into, name, value, start)

    def properties(self, into: Dictionary) -> None:
        """`<{name = value}>`, or `<#alias>`."""
        scanner = self.scanner
        scanner.expect("<")
        alias = _HEAD.match(scanner.text, scanner.position)
        if alias and alias[0] in self._dictionary_aliases:
            scanner.move_to(self._dictionary_aliases[alias[0]])
            self.dictionary(into)
            scanner.move_to(alias.end())
        else:
            self.dictionary(into)
        scanner.expect(">")

    def keywords(self, operator: str, into: Dictionary) -> None:
        """IREE's syntax: any run of `name(value)` and `name<ENUM>`."""
        scanner = self.scanner
        while keyword := scanner.take(_KEYWORD):
            name, start = keyword[0], keyword.start()
            self._check_keyword(operator, name, start)
            if name in ENUM_KINDS:
                scanner.expect("<")
                value = typed(name, scanner.require(_WORD, "the name of an enum's value")[0])
                scanner.expect(">")
            else:
                scanner.expect("(")
                value = self._keyword_value(name)
                scanner.expect(")")
            self._add(into, name, value, start)

    def value(self) -> Attribute:
        scanner = self.scanner
        start = scanner.position
        if number := scanner.take(_NUMBER):
            return self._number(number[0], start)
        if self.types.sees_function_type():
            return self.types.function_type()
        if self.types.sees_type():
            return self.types.type()
        if head := scanner.take(_HEAD):
            return self._named(head[0], start)
        if string := scanner.take(_STRING):
            self._skip_type()
            return self._string(string[0])
        if scanner.sees(("[", "{")):
            scanner.bracketed()
            return Opaque(scanner.since(start))
        if scanner.sees("@"):
            return self.symbol()
        if scanner.sees('"'):
            raise scanner.error("this string is never closed")
        raise scanner.expected("an attribute value")

    def symbol(self) -> Symbol:
        names = [self.symbol_name()]
        while self.scanner.accept("::"):
            names.append(self.symbol_name())
        return Symbol(tuple(names))

    def symbol_name(self) -> str:
        return self._string(self.scanner.require(_SYMBOL, "a name such as @main")[1])

    def _string(self, token: str) -> str:
        """A long string of hex digits has been cut out, as if it were a weight."""
        whole = self.scanner.source.restored(token) if token.startswith('"0x') else token
        return unquote(whole, ENCODING[1])  # it may be written back, so every byte counts

    def constant(self, head: str, inside: str, type: Type, offset: int) -> Constant:
        """What `head<inside> : type` stands for."""
        if type.kind == "tensor" and type.size is None:
            raise self.scanner.error(f"a constant needs a static shape, not {type}", offset)
        if type.kind == "tensor" and head == "dense":
            return self.literals.dense(inside, type, offset)
        if type.kind == "tensor" and head == "dense_resource":
            written = without_comments(inside).strip()
            return self.literals.resource(unquote(written), written, type, offset)
        return opaque_constant(type, f"{head}<{inside}> : {type}")

    def _add(self, into: Dictionary, name: str, value: Attribute, offset: int) -> None:
        if name in into:
            raise self.scanner.error(f"the attribute {name} is given twice", offset)
        into[name] = value

    def _check_keyword(self, operator: str, name: str, offset: int) -> None:
        """Unlike a dictionary, this syntax has no room for attributes of one's own."""
        if operator in spec.operator_names() and name not in spec.attribute_names(operator):
            closest = nearest(name, spec.attribute_names(operator))
            guess = f"; did you mean {closest}?" if closest else ""
            raise self.scanner.error(f"tosa.{operator} has no attribute {name}{guess}", offset)

    def _keyword_value(self, name: str) -> Attribute:
        scanner = self.scanner
        start = scanner.position
        if scanner.sees("["):
            element = "i32" if name == "perms" else "i64"
            return self._integers(without_comments(scanner.bracketed()), element, start)
        if number := scanner.take(_NUMBER):
            return self._number(number[0], start, whole="i32" if name == "axis" else "i64")
        return self.value()

    def _number(self, token: str, offset: int, whole: str = "i64") -> Attribute:
        untyped = "f64" if "." in token else whole
        element = self.types.type().text if self.scanner.accept(":") else untyped
        try:
            value = parse_number(token, element)
        except LiteralError as error:
            raise self.scanner.error(str(error), offset) from None
        return bool(value) if element == "i1" else Number(value, element)

    def _integers(self, entries: str, element: str, offset: int) -> Integers:
        tokens = map(str.strip, entries.split(",")) if entries.strip() else ()
        try:
            return Integers(tuple([int(parse_number(each, element)) for each in tokens]), element)
        except LiteralError as error:
            raise self.scanner.error(str(error), offset) from None

    def _named(self, head: str, offset: int) -> Attribute:
        scanner = self.scanner
        if head in _ELEMENTS:
            return self._elements(head, offset)
        if head in ("true", "false"):
            return head == "true"
        if head == "array":
            return self._array(offset)
        if not head.startswith("#") and head not in _OTHER_BUILTINS:
            raise scanner.error(f"expected an attribute value, found {head[:40]!r}", offset)
        if head in ("loc", "distinct"):
            if not scanner.sees(("(", "[")):
                raise scanner.expected("'('")
            scanner.bracketed()

        inside = scanner.bracketed() if scanner.sees("<") else None
        if head.startswith("#") and "." not in head and inside is None:
            if head not in self._aliases:
                raise scanner.error(f"the alias {head} is not defined", offset)
            return self._aliases[head]
        end = scanner.token_end
        self._skip_type()
        if head.partition(".")[0] == "#tosa":
            return self._of_tosa(head, without_comments(inside or ""), (offset, end))
        return Opaque(scanner.since(offset))

    def _array(self, offset: int) -> Attribute:
        if not self.scanner.sees("<"):
            raise self.scanner.expected("'<'")
        element, _, entries = without_comments(self.scanner.bracketed()).partition(":")
        if elements.integer_bits(element := element.strip()):
            return self._integers(entries, element, offset)
        return Opaque(self.scanner.since(offset))

    def _of_tosa(self, head: str, inside: str, span: tuple[int, int]) -> Attribute:
        """`#tosa.kind<inside>`, which may also be written `#tosa<kind<inside>>`."""
        kind = head.partition(".")[2]
        if not kind and (long_form := _LONG_FORM.fullmatch(inside)):
            kind, inside = long_form.groups()
        if kind == "target_env":
            self.targets.append(span)
            return self._target_env(inside, span[0])
        if kind.endswith("_quant") or kind in _TARGET_ENUMS:
            return Opaque(self.scanner.text[span[0] : span[1]])
        values, value = spec.dialect_enums().get(kind), _ENUM.fullmatch(inside)
        if values is None or value is None:
            written = self.scanner.text[span[0] : span[1]][:60]
            raise self.scanner.error(f"{written} is no attribute of the TOSA dialect", span[0])
        if value[1] not in values:
            allowed = listed(values, "or")
            raise self.scanner.error(f"{kind} is {allowed}, not {value[1][:40]}", span[0])
        return Enum(kind, value[1])

    def _elements(self, head: str, offset: int) -> Constant:
        scanner = self.scanner
        if not scanner.sees("<"):
            raise scanner.expected("'<'")
        opening = scanner.position
        inside = scanner.bracketed()
        if head == "dense" and without_comments(inside[:200]).lstrip().startswith(("tensor", "!")):
            return self._typed_elements(opening, offset)
        scanner.expect(":")
        return self.constant(head, inside, self.types.type(), offset)

    def _typed_elements(self, opening: int, offset: int) -> Constant:
        """`dense<type : [1.0 : f8E5M2, ...]>`, as block-scaled data is written."""
        scanner = self.scanner
        end = scanner.token_end
        scanner.move_to(opening + 1)
        type = self.types.type()
        scales = _SCALES.search(scanner.text, opening, scanner.position)
        scanner.expect(":")
        literal = without_comments(scanner.text[scanner.position : end - 1])
        scanner.move_to(end)
        value_type = value_element(type.element)
        written = {self.types.interned(each, offset).text for each in _ENTRY_TYPE.findall(literal)}
        if wrong := written - {"i8" if value_type == "!tosa.mxint8" else value_type, value_type}:
            raise scanner.error(f"values of the type {min(wrong)} do not fit {type}", offset)
        try:
            check_nesting(_ENTRY_TYPE.sub("", literal), type)
        except LiteralError as error:
            raise scanner.error(str(error), offset) from None
        constant = opaque_constant(type, scanner.since(offset))
        if scales and type.scales and elements.is_decodable(value_type):
            stored = "i8" if value_type == elements.MXINT8 else value_type
            values = self.literals.dense(
                _ENTRY_TYPE.sub("", literal), tensor_type(type.shape, stored), offset
            )
            scale_type = tensor_type((type.scales,), elements.SCALE)
            constant.parts = values, self.literals.dense(f"[{scales[1]}]", scale_type, offset)
        return constant

    def _target_env(self, inside: str, offset: int) -> TargetEnv:
        text = "".join(inside.replace('"', "").split())
        parts, position = {}, 0
        while position < len(text):
            part = _TARGET_PART.match(text, position)
            if part is None or part[1] not in TargetEnv._fields:
                rest = text[position:][:40]
                raise self.scanner.error(f"cannot read {rest!r} in a target", offset)
            parts[part[1]], position = part[2], part.end()

        def names(key: str) -> tuple[str, ...] | None:
            return tuple(parts[key].strip("[]").split(",")) if key in parts else None

        version, level = parts.get("specification_version"), parts.get("level")
        return TargetEnv(version, level, names("profiles"), names("extensions"))

    def _skip_type(self) -> None:
        if self.scanner.accept(":"):
            self.types.type()


def type_of(value: Attribute) -> Type:
    if isinstance(value, Constant):
        return value.type
    if isinstance(value, bool):
        return other_type("i1")
    return other_type(value.type) if isinstance(value, Number) else UNKNOWN


def read_attribute(text: str) -> Attribute:
    scanner = Scanner(Source(text))
    return AttributeParser(scanner, TypeParser(scanner)).value()


def read_dictionaries(text: str) -> list[dict[str, Attribute]]:
    """`{...}`, or a list of them."""
    scanner = Scanner(Source(text))
    parser = AttributeParser(scanner, TypeParser(scanner))
    dictionaries: list[dict[str, Attribute]] = []
    for _ in scanner.entries("]") if scanner.accept("[") else [None]:
        dictionaries.append({})
        parser.dictionary(dictionaries[-1])
    return dictionaries
