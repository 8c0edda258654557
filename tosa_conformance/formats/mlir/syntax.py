"""What follows an operation's name, for the operations whose syntax we know."""

from __future__ import annotations

import re
from collections.abc import Callable

from ...ir import (
    FUNCTIONS,
    RETURNS,
    Attribute,
    Constant,
    FunctionType,
    Opaque,
    other_type,
    tensor_type,
)
from ...ir.operations import CONVERSIONS, Nested
from .attributes import type_of
from .parser import Argument, Parser, Parts
from .scanner import lazy_pattern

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
_CORE_DIALECTS = ("builtin.", "func.")  # FULL_NAMES has all their operations

_VISIBILITY = re.compile(r'"?(private|public|nested)\b"?')
_ATTRIBUTES = re.compile(r"attributes\b")
_ELSE = lazy_pattern(r"else\b")
_AS = lazy_pattern(r"as\b")
_FLAGS = lazy_pattern(r"(?:\w+(?:<[\w, ]*>)? *)+")  # such as overflow<nsw>
_DO = lazy_pattern(r"do\b")


# A syntax with regions is a generator, which yields to have each of them read.
Syntax = Callable[[Parser, str, Parts], Nested[None] | None]


def generic_form(parser: Parser, name: str, parts: Parts) -> Nested[None]:
    """`"name"(%a) [^next] <{properties}> ({region}) {attributes} : (types) -> types`"""
    scanner = parser.scanner
    scanner.expect("(")
    parts.operands = parser.operands()
    scanner.expect(")")
    if scanner.sees("["):
        scanner.bracketed()
    properties: dict[str, Attribute] = {}
    if scanner.sees("<") and is_foreign(name):
        scanner.bracketed()
    elif scanner.sees("<"):
        parser.attributes.properties(properties)
    if scanner.accept("("):
        while not parts.regions or scanner.accept(","):
            parser.foreign_depth += is_foreign(name)
            yield parser.region(parts, isolated=name in _ISOLATED)
            parser.foreign_depth -= is_foreign(name)
        scanner.expect(")")
    if scanner.sees("{") and is_foreign(name):
        scanner.bracketed()
    else:
        _optional_dictionary(parser, parts)
    parts.attributes = properties | parts.attributes | properties  # these come first, and win
    _signature(parser, parts)


def tosa_operator(parser: Parser, name: str, parts: Parts) -> None:
    """`%a, %b attributes : (types) -> types`, in either syntax of attributes."""
    parts.operands = parser.operands()
    parser.attributes.keywords(name.removeprefix("tosa."), parts.attributes)
    if parser.scanner.sees("{"):
        parser.attributes.dictionary(parts.attributes, bare_enums=True)
    _signature(parser, parts)


def call(parser: Parser, name: str, parts: Parts) -> None:
    """`@callee(%a, %b) : (types) -> types`"""
    _callee_and_operands(parser, parts)
    _signature(parser, parts)


def util_call(parser: Parser, name: str, parts: Parts) -> None:
    """As `call`, but a result may be tied to an operand, as `%a` or `%a as type`."""
    _callee_and_operands(parser, parts)
    parser.scanner.expect(":")
    parts.operand_types = tuple(each.type for each in _parameters(parser, parts, {}))
    tied = {
        operand: Argument(operand, type)
        for operand, type in zip(parts.operands, parts.operand_types, strict=False)
    }
    parser.scanner.expect("->")
    if parser.scanner.sees("("):
        parts.result_types = tuple(each.type for each in _parameters(parser, parts, tied))
    else:
        parts.result_types = (_parameter(parser, parts, tied).type,)


def _callee_and_operands(parser: Parser, parts: Parts) -> None:
    parts.attributes["callee"] = parser.attributes.symbol()
    parser.scanner.expect("(")
    parts.operands = parser.operands()
    parser.scanner.expect(")")
    _optional_dictionary(parser, parts)


def terminator(parser: Parser, name: str, parts: Parts) -> None:
    """`%a, %b : types`"""
    _optional_dictionary(parser, parts)
    parts.operands = parser.operands()
    _optional_dictionary(parser, parts)
    if parts.operands:
        parser.scanner.expect(":")
        parts.operand_types = parser.types.types()
    elif name == "tosa.yield":
        parser.scanner.accept(":")  # printed even with no types after it


def arith_constant(parser: Parser, name: str, parts: Parts) -> None:
    """`dense<1> : type`, or a scalar."""
    _optional_dictionary(parser, parts)
    value = parts.attributes["value"] = parser.attributes.value()
    has_own_type = name != "arith.constant" and parser.scanner.accept("->")
    parts.result_types = (parser.types.type() if has_own_type else type_of(value),)


def conversion(parser: Parser, name: str, parts: Parts) -> None:
    """`%a flags : type to type`"""
    parts.operands = [parser.operand()]
    parser.scanner.take(_FLAGS)
    _optional_dictionary(parser, parts)
    parser.scanner.expect(":")
    parts.operand_types = (parser.types.type(),)
    parser.scanner.expect("to")
    parts.result_types = (parser.types.type(),)


def module(parser: Parser, name: str, parts: Parts) -> Nested[None]:
    """`@name attributes {...} {region}`"""
    if parser.scanner.sees("@"):
        parts.attributes["sym_name"] = parser.attributes.symbol_name()
    _keyword_dictionary(parser, parts)
    yield parser.region(parts, isolated=True)


def function(parser: Parser, name: str, parts: Parts) -> Nested[None]:
    """`private @name(%a: type) -> types attributes {...} {region}`"""
    scanner = parser.scanner
    visibility = scanner.take(_VISIBILITY)
    parts.attributes["sym_name"] = parser.attributes.symbol_name()
    if visibility:
        parts.attributes["sym_visibility"] = visibility[1]
    arguments = _parameters(parser, parts, {})
    named = {each.name: each for each in arguments if each.name}
    results: list[Argument] = []
    if scanner.accept("->"):
        is_list = scanner.sees("(")
        results = (
            _parameters(parser, parts, named) if is_list else [_parameter(parser, parts, named)]
        )
    inputs, outputs = (tuple(each.type for each in side) for side in (arguments, results))
    parts.attributes["function_type"] = FunctionType(inputs, outputs)
    for key, side in (("arg_attrs", arguments), ("res_attrs", results)):
        if any(each.attributes for each in side):
            written = ", ".join(f"{{{each.attributes}}}" for each in side)
            parts.attributes[key] = Opaque(f"[{written}]")
    _keyword_dictionary(parser, parts)
    if scanner.sees("{") and not scanner.sees("{-#"):
        start = scanner.position
        yield parser.region(parts, [each for each in arguments if each.name], isolated=True)
        if not parts.regions[0]:
            raise scanner.error("a function's body must not be empty", start)
    elif visibility is None or visibility[1] == "public":
        raise scanner.expected("the function's body")
    else:
        parts.regions.append([])


def cond_if(parser: Parser, name: str, parts: Parts) -> Nested[None]:
    """`%c (%inner = %a) : type (types) -> types {region} else {region}`, or its older forms."""
    scanner = parser.scanner
    condition = parser.operand()
    inner, outer = _bindings(parser)
    condition_type = parser.types.type() if scanner.accept(":") else parser.type_of(condition)
    input_types = parser.types.type_group() if scanner.sees("(") else ()
    parts.operands, parts.operand_types = [condition, *outer], (condition_type, *input_types)
    if scanner.accept("->"):
        parts.result_types = parser.types.type_group()
    arguments = list(map(Argument, inner, input_types))
    yield parser.region(parts, arguments)
    if scanner.take(_ELSE):
        yield parser.region(parts, arguments)
    else:
        parts.regions.append([])
    _optional_dictionary(parser, parts)


def while_loop(parser: Parser, name: str, parts: Parts) -> Nested[None]:
    """`(%inner = %a) : (types) -> types {region} do {region}`"""
    inner, parts.operands = _bindings(parser)
    _signature(parser, parts)
    yield parser.region(parts, list(map(Argument, inner, parts.operand_types)))
    parser.scanner.require(_DO, "'do'")
    yield parser.region(parts)
    _keyword_dictionary(parser, parts)


def variable(parser: Parser, name: str, parts: Parts) -> None:
    """`@name = dense<1> : type`, or `@name : type`"""
    scanner = parser.scanner
    scanner.take(_VISIBILITY)
    parts.attributes["sym_name"] = parser.attributes.symbol_name()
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
    sizes = [-1 if size is None else size for size in type.shape]
    parts.attributes["type"] = other_type(type.element)
    parts.attributes["var_shape"] = Constant(tensor_type((len(sizes),), "index"), sizes)


def variable_access(parser: Parser, name: str, parts: Parts) -> None:
    """`@name : type` reads, and `@name, %a : type` writes."""
    parts.attributes["name"] = parser.attributes.symbol_name()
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
    "func.call": call,
    "util.call": util_call,
    **dict.fromkeys(RETURNS, terminator),
    **dict.fromkeys(("tensor.cast", *CONVERSIONS), conversion),
    "arith.constant": arith_constant,
    "util.unfoldable_constant": arith_constant,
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


def is_made_up(name: str) -> bool:
    return name.startswith(_CORE_DIALECTS) and name not in FULL_NAMES.values()


def is_foreign(name: str) -> bool:
    return name not in _SYNTAXES and not name.startswith("tosa.")


def _signature(parser: Parser, parts: Parts) -> None:
    parser.scanner.expect(":")
    parts.operand_types, parts.result_types = parser.types.function_type()


def _optional_dictionary(parser: Parser, parts: Parts) -> None:
    if parser.scanner.sees("{") and not parser.scanner.sees("{-#"):
        parser.attributes.dictionary(parts.attributes)


def _keyword_dictionary(parser: Parser, parts: Parts) -> None:
    if parser.scanner.take(_ATTRIBUTES):
        parser.attributes.dictionary(parts.attributes)


def _parameter(parser: Parser, parts: Parts, arguments: dict[str, Argument]) -> Argument:
    """`%a: type` or `type`. A result of util.func may be `%a` or `%a as type` instead."""
    scanner = parser.scanner
    name = parser.operand() if scanner.sees("%") else ""
    if name in arguments and not scanner.take(_AS):
        parts.signature_spans.append((scanner.token_end - len(name), scanner.token_end))
        return arguments[name]
    if name and name not in arguments:
        scanner.expect(":")
    start = scanner.position
    type = parser.types.type()
    parts.signature_spans.append((start, scanner.token_end))
    return Argument(name, type)


def _parameters(parser: Parser, parts: Parts, arguments: dict[str, Argument]) -> list[Argument]:
    """`(parameter {attributes} loc(...), ...)`"""
    scanner = parser.scanner
    parameters = []
    scanner.expect("(")
    for _ in scanner.entries(")"):
        parameter = _parameter(parser, parts, arguments)
        attributes = scanner.bracketed() if scanner.sees("{") else ""
        parameters.append(parameter._replace(attributes=attributes, location=parser.location()))
    return parameters


def _bindings(parser: Parser) -> tuple[list[str], list[str]]:
    """`(%inner = %outer, ...)`, if it comes next."""
    scanner = parser.scanner
    inner: list[str] = []
    outer: list[str] = []
    for _ in scanner.entries(")") if scanner.accept("(") else ():
        inner.append(parser.operand())
        scanner.expect("=")
        outer.append(parser.operand())
    return inner, outer
