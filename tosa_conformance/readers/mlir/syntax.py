"""What follows an operation's name, for the operations whose syntax we know."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from ...graph import FUNCTIONS, Attribute, Constant, FunctionType, Region, Type
from ...graph.nesting import Nested

if TYPE_CHECKING:
    from .operations import OperationParser

# MLIR leaves out the dialect of these.
FULL_NAMES = {
    "module": "builtin.module",
    "func": "func.func",
    "return": "func.return",
    "call": "func.call",
    "call_indirect": "func.call_indirect",
    "constant": "func.constant",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
}
_ISOLATED = ("builtin.module", *FUNCTIONS)

_VISIBILITY = re.compile(r'"?(private|public|nested)\b"?')
_ATTRIBUTES = re.compile(r"attributes\b")
_ELSE = re.compile(r"else\b")
_AS = re.compile(r"as\b")
_DO = re.compile(r"do\b")


class Parts:
    """What a syntax fills in."""

    def __init__(self) -> None:
        self.operands: list[str] = []
        self.operand_types: tuple[Type, ...] = ()
        self.result_types: tuple[Type, ...] = ()
        self.attributes: dict[str, Attribute] = {}
        self.regions: list[Region] = []


# A syntax with regions is a generator, which yields to have each of them read.
Syntax = Callable[["OperationParser", str, Parts], Nested[None] | None]


def generic_form(parser: OperationParser, name: str, parts: Parts) -> Nested[None]:
    """`"name"(%a) [^next] <{properties}> ({region}) {attributes} : (types) -> types`"""
    scanner = parser.scanner
    scanner.expect("(")
    parts.operands = parser.operands()
    scanner.expect(")")
    if scanner.sees("["):
        scanner.bracketed()
    if scanner.sees("<"):
        _attributes_of(parser, name, parts)
    if scanner.accept("("):
        while not parts.regions or scanner.accept(","):
            parser.foreign_depth += is_foreign(name)
            parts.regions.append((yield parser.region(isolated=name in _ISOLATED)))
            parser.foreign_depth -= is_foreign(name)
        scanner.expect(")")
    if scanner.sees("{"):
        _attributes_of(parser, name, parts)
    _signature(parser, parts)


def tosa_operator(parser: OperationParser, name: str, parts: Parts) -> None:
    """`%a, %b attributes : (types) -> types`, in either syntax of attributes."""
    parts.operands = parser.operands()
    parser.attributes.any_syntax(parts.attributes)
    _signature(parser, parts)


def terminator(parser: OperationParser, name: str, parts: Parts) -> None:
    """`%a, %b : types`"""
    _optional_dictionary(parser, parts)
    parts.operands = parser.operands()
    _optional_dictionary(parser, parts)
    if parts.operands:
        parser.scanner.expect(":")
        parts.operand_types = parser.types.types()
    elif name == "tosa.yield":
        parser.scanner.accept(":")  # printed even with no types after it


def arith_constant(parser: OperationParser, name: str, parts: Parts) -> None:
    """`dense<1> : type`, or a scalar."""
    _optional_dictionary(parser, parts)
    value = parts.attributes["value"] = parser.attributes.value()
    parts.result_types = (parser.attributes.type_of(value),)


def module(parser: OperationParser, name: str, parts: Parts) -> Nested[None]:
    """`@name attributes {...} {region}`"""
    if parser.scanner.sees("@"):
        parts.attributes["sym_name"] = parser.attributes.symbol()
    _keyword_dictionary(parser, parts)
    parts.regions.append((yield parser.region(isolated=True)))


def function(parser: OperationParser, name: str, parts: Parts) -> Nested[None]:
    """`private @name(%a: type) -> types attributes {...} {region}`"""
    scanner = parser.scanner
    visibility = scanner.take(_VISIBILITY)
    parts.attributes["sym_name"] = parser.attributes.symbol()
    arguments = _parameters(parser, {})
    named = dict(arguments)
    results: tuple[Type, ...] = ()
    if scanner.accept("->"):
        listed = _parameters(parser, named) if scanner.sees("(") else [_parameter(parser, named)]
        results = tuple(type for _, type in listed)
    parts.attributes["function_type"] = FunctionType(tuple(t for _, t in arguments), results)
    _keyword_dictionary(parser, parts)
    has_body = scanner.sees("{") and not scanner.sees("{-#")
    if not has_body and (visibility is None or visibility[1] == "public"):
        raise scanner.expected("the function's body")
    parts.regions.append((yield parser.region(arguments, isolated=True)) if has_body else [])


def cond_if(parser: OperationParser, name: str, parts: Parts) -> Nested[None]:
    """`%c (%inner = %a) : type (types) -> types {region} else {region}`, or its older forms."""
    scanner = parser.scanner
    condition = parser.operand()
    inner, outer = _bindings(parser)
    condition_type = parser.types.type() if scanner.accept(":") else parser.type_of(condition)
    input_types = parser.types.type_group() if scanner.sees("(") else ()
    parts.operands, parts.operand_types = [condition, *outer], (condition_type, *input_types)
    if scanner.accept("->"):
        parts.result_types = parser.types.type_group()
    arguments = list(zip(inner, input_types, strict=False))
    parts.regions.append((yield parser.region(arguments)))
    parts.regions.append((yield parser.region(arguments)) if scanner.take(_ELSE) else [])
    _optional_dictionary(parser, parts)


def while_loop(parser: OperationParser, name: str, parts: Parts) -> Nested[None]:
    """`(%inner = %a) : (types) -> types {region} do {region}`"""
    inner, parts.operands = _bindings(parser)
    _signature(parser, parts)
    parts.regions.append((yield parser.region(list(zip(inner, parts.operand_types, strict=False)))))
    parser.scanner.require(_DO, "'do'")
    parts.regions.append((yield parser.region()))
    _keyword_dictionary(parser, parts)


def variable(parser: OperationParser, name: str, parts: Parts) -> None:
    """`@name = dense<1> : type`, or `@name : type`"""
    scanner = parser.scanner
    scanner.take(_VISIBILITY)
    parts.attributes["sym_name"] = parser.attributes.symbol()
    _optional_dictionary(parser, parts)
    start = scanner.position
    if scanner.accept("="):
        value = parts.attributes["initial_value"] = parser.attributes.value()
        type = value.type if isinstance(value, Constant) else None
    else:
        scanner.expect(":")
        type = parser.types.type()
    if type is None or type.kind != "tensor" or type.shape is None:
        raise scanner.error("a variable needs a ranked tensor type", start)
    parts.attributes["type"] = type.element
    parts.attributes["var_shape"] = [-1 if size is None else size for size in type.shape]


def variable_access(parser: OperationParser, name: str, parts: Parts) -> None:
    """`@name : type` reads, and `@name, %a : type` writes."""
    parts.attributes["name"] = parser.attributes.symbol()
    _optional_dictionary(parser, parts)
    if parser.scanner.accept(","):
        parts.operands = [parser.operand()]
        _optional_dictionary(parser, parts)
    parser.scanner.expect(":")
    if parts.operands:
        parts.operand_types = (parser.types.type(),)
    else:
        parts.result_types = (parser.types.type(),)


_SYNTAXES: dict[str, Syntax] = {
    "builtin.module": module,
    **dict.fromkeys(FUNCTIONS, function),
    "func.return": terminator,
    "arith.constant": arith_constant,
    "tosa.yield": terminator,
    "tosa.cond_if": cond_if,
    "tosa.while_loop": while_loop,
    "tosa.variable": variable,
    "tosa.variable_read": variable_access,
    "tosa.variable_write": variable_access,
    "tosa.variable.read": variable_access,
    "tosa.variable.write": variable_access,
}

# These end with their signature, so what follows them cannot change how they are read.
SELF_CONTAINED: tuple[Syntax, ...] = (generic_form, tosa_operator)


def parser_for(name: str, *, generic: bool) -> Syntax | None:
    """None for another dialect's custom syntax."""
    if generic:
        return generic_form
    return _SYNTAXES.get(name) or (tosa_operator if name.startswith("tosa.") else None)


def is_foreign(name: str) -> bool:
    return name not in _SYNTAXES and not name.startswith("tosa.")


def _signature(parser: OperationParser, parts: Parts) -> None:
    parser.scanner.expect(":")
    parts.operand_types, parts.result_types = parser.types.function_type()


def _attributes_of(parser: OperationParser, name: str, parts: Parts) -> None:
    if is_foreign(name):
        parser.scanner.bracketed()
    else:
        parser.attributes.any_syntax(parts.attributes)


def _optional_dictionary(parser: OperationParser, parts: Parts) -> None:
    if parser.scanner.sees("{") and not parser.scanner.sees("{-#"):
        parser.attributes.dictionary(parts.attributes)


def _keyword_dictionary(parser: OperationParser, parts: Parts) -> None:
    if parser.scanner.take(_ATTRIBUTES):
        parser.attributes.dictionary(parts.attributes)


def _parameter(parser: OperationParser, arguments: Mapping[str, Type]) -> tuple[str, Type]:
    """`%a: type` or `type`. A result of util.func may be `%a` or `%a as type` instead."""
    name = parser.operand() if parser.scanner.sees("%") else ""
    if name in arguments and name:
        return name, parser.types.type() if parser.scanner.take(_AS) else arguments[name]
    if name:
        parser.scanner.expect(":")
    return name, parser.types.type()


def _parameters(parser: OperationParser, arguments: Mapping[str, Type]) -> list[tuple[str, Type]]:
    """`(parameter {attributes} loc(...), ...)`"""
    scanner = parser.scanner
    parameters = []
    scanner.expect("(")
    while not scanner.accept(")"):
        parameters.append(_parameter(parser, arguments))
        if scanner.sees("{"):
            scanner.bracketed()
        parser.location()
        if not scanner.sees(")"):
            scanner.expect(",")
    return parameters


def _bindings(parser: OperationParser) -> tuple[list[str], list[str]]:
    """`(%inner = %outer, ...)`, if it comes next."""
    scanner = parser.scanner
    inner: list[str] = []
    outer: list[str] = []
    if scanner.accept("("):
        while not scanner.accept(")"):
            inner.append(parser.operand())
            scanner.expect("=")
            outer.append(parser.operand())
            if not scanner.sees(")"):
                scanner.expect(",")
    return inner, outer
