"""Operations and attributes in MLIR's generic form, which every build reads."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

from typing_extensions import assert_never

from ...dialect import spec
from ...ir import (
    Attribute,
    Constant,
    Enum,
    Form,
    FunctionType,
    Integers,
    Number,
    Opaque,
    Scalar,
    Symbol,
    TargetEnv,
    Type,
    elements,
    frozen,
)
from ...ir.types import is_unsigned, storage_element
from .literals import ELIDED
from .scanner import WORD, quoted

_WORD = re.compile(WORD, re.ASCII)
_MOST_LISTED = 64  # elements; more are written as hex
_CORE_PROPERTIES = ("arg_attrs", "callee", "function_type", "res_attrs", "value", "sym_name")


def portable(form: Form) -> Form:
    """Without what only some builds read. It is the same form if there is nothing of that kind."""
    attributes = dict(form.attributes)
    if form.operator == "cast" and attributes.get("input_unsigned") is False:
        del attributes["input_unsigned"]
    elif form.operator == "variable" and "name" in attributes:
        attributes.setdefault("sym_name", attributes.pop("name"))
    elif not (form.data and form.data.type.element == "i1" and form.data.source is None):
        return form
    return form._replace(attributes=frozen(attributes))


def print_attributes(form: Form, print_value: Callable[[Attribute], str]) -> tuple[str, str]:
    """An operation's properties and its other attributes, each with its leading space or empty."""
    form, operator = portable(form), form.operator
    is_tosa = operator in spec.operator_names()
    own = spec.attribute_names(operator) if is_tosa else _CORE_PROPERTIES
    properties: list[str] = []
    others: list[str] = []
    for name, attribute in form.attributes.items():
        value = print_value(attribute)
        (properties if name in own else others).append(_name(name) + (value and f" = {value}"))
    return (
        f" <{{{', '.join(properties)}}}>" if properties else "",
        f" {{{', '.join(others)}}}" if others else "",
    )


def print_attribute(attribute: Attribute) -> str:
    if isinstance(attribute, bool):
        return str(attribute).lower()
    if isinstance(attribute, str):
        return quoted(attribute)
    if isinstance(attribute, Number):
        return f"{_number(attribute.value, attribute.type)} : {attribute.type}"
    if isinstance(attribute, Integers):
        entries = ", ".join(_number(value, attribute.type) for value in attribute.values)
        return f"array<{attribute.type}{entries and ': '}{entries}>"
    if isinstance(attribute, Enum):
        # The custom syntax lets a wrong value through to the rules, and this one would not.
        is_known = attribute.value in spec.dialect_enums().get(attribute.kind, [attribute.value])
        return f"#tosa.{attribute.kind}<{attribute.value}>" if is_known else quoted(attribute.value)
    if isinstance(attribute, Symbol):
        return "::".join(f"@{_name(name)}" for name in attribute.path)
    if isinstance(attribute, Type | FunctionType):
        return str(attribute)
    if isinstance(attribute, Constant):
        return _constant(attribute)
    if isinstance(attribute, TargetEnv):
        return _target(attribute)
    if isinstance(attribute, Opaque):
        return attribute.text
    assert_never(attribute)


def _constant(constant: Constant) -> str:
    type, written = constant.type, constant.source
    if isinstance(written, str):
        return f"{written} : {type}" if constant.is_flat else written
    if constant.parts:
        return _block_scaled(type, *constant.parts)
    data = constant.tobytes()
    if data is None:
        return f"dense_resource<{ELIDED}> : {type}"
    stored = storage_element(type.element)
    width = elements.byte_width(stored)
    if data == data[:width] * (len(data) // width):
        data = data[:width]
    # Builds pack i1 in different ways, so it is always listed.
    if stored == elements.MXINT8 or (len(data) > _MOST_LISTED * width and stored != "i1"):
        return f'dense<"0x{data.hex().upper()}"> : {type}'
    element = "u" * is_unsigned(type.element) + stored
    entries = [_number(value, element) for value in elements.decode(data, stored)]
    return f"dense<{_nested(entries, type.static_shape or ())}> : {type}"


def _block_scaled(type: Type, values: Constant, scales: Constant) -> str:
    """The scales stand in the type, and each value has its own."""
    element = values.type.element
    listed = ", ".join(_number(each, elements.SCALE) for each in scales.values() or ())
    entries = [f"{_number(each, element)} : {element}" for each in values.values() or ()]
    head = f"{type.text.removesuffix('>>')}, {{{listed}}}>>"
    return f"dense<{head} : {_nested(entries, type.static_shape or ())}>"


def _nested(entries: list[str], shape: Sequence[int]) -> str:
    for size in reversed(shape) if len(entries) > 1 else ():
        rows = range(0, len(entries), size)
        entries = [f"[{', '.join(entries[start : start + size])}]" for start in rows]
    return "".join(entries)


def _number(value: Scalar, element: str) -> str:
    if element == "i1":
        return "true" if value else "false"
    if elements.integer_bits(element):
        return str(value % (1 << elements.bit_width(element)) if element[0] == "u" else value)
    if not elements.is_decodable(element) and isinstance(value, int):
        return hex(value)
    if not math.isfinite(value):
        return "0x" + elements.encode([value], element)[::-1].hex().upper()
    mantissa, marker, exponent = _shortest(float(value), element).partition("e")
    return mantissa + ("" if "." in mantissa else ".0") + marker + exponent


def _shortest(value: float, element: str) -> str:
    """The fewest digits that read back as the same number in this type."""
    if element != "f64" and elements.is_decodable(element):
        value = elements.round_to(value, element)
        for digits in range(1, 10):
            if elements.round_to(short := float(f"{value:.{digits}g}"), element) == value:
                return repr(short)
    return repr(value)


def _target(target: TargetEnv) -> str:
    """No host parses the empty list that it prints, and `none` is the dialect's word for it."""
    parts = []
    for name, value in target._asdict().items():
        if isinstance(value, tuple):
            parts.append(f"{name} = [{', '.join(filter(None, value)) or 'none'}]")
        elif value is not None:
            parts.append(f"{name} = {quoted(value)}")
    return f"#tosa.target_env<{', '.join(parts)}>"


def _name(name: str) -> str:
    return name if _WORD.fullmatch(name) else quoted(name)
