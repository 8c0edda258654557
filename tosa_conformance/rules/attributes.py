"""Attributes: present, of the right kind, and with enum values that the target has."""

from __future__ import annotations

from typing import Any

from .. import spec
from ..graph import Attribute, Constant, Finding, Number, Opaque, numbers
from ..wording import listed
from . import advice
from .call import Call, Findings

_TYPE_KINDS = ("acc_type_t", "var_t")  # enums in the specification, types in MLIR
_DESCRIPTIONS = {
    "i32_t": "an i32",
    "bool_t": "true or false",
    "String": "a string",
    "in_out_t": "a number",
    "acc_type_t": "an element type",
    "var_t": "an element type",
}
_LONGEST_LIST = 1024


def decode_attributes(call: Call) -> Findings:
    for argument in call.operator.attributes:
        written = call.form.attributes.get(argument.name)
        if written is None and call.name == "variable" and argument.name == "name":
            written = call.form.attributes.get("sym_name")
        if written is None:
            if not argument.optional:
                hint = f"Add {argument.name}: {_describe(argument)}."
                yield Finding("attribute", f"{argument.name} is missing", hint)
            continue

        value = _decode(argument, written)
        if value is None:
            message = f"{argument.name} is {_show(written)}, but must be {_describe(argument)}"
            yield Finding("attribute", message, f"Make {argument.name} {_describe(argument)}.")
            continue
        call.attributes[argument.name] = value
        yield from _availability(call, argument, value)


def _decode(argument: spec.Argument, written: Attribute) -> Any:
    kind = argument.kind
    if argument.name in ("values", "initial_value"):
        return written if isinstance(written, Constant) else None
    if kind in ("tensor_t", "shape_t"):
        return integer_list(written)
    if kind == "bool_t":
        return written if isinstance(written, bool) else None
    if kind == "i32_t":
        is_i32 = isinstance(written, Number) and written.type in (None, "i32")
        value = written.value if isinstance(written, Number) and is_i32 else None
        return value if isinstance(value, int) else None
    if kind == "in_out_t":
        if isinstance(written, bool):
            return Number(int(written), "i1")
        return written if isinstance(written, Number) else None
    if not isinstance(written, str):
        return None
    is_free_text = kind == "String" or kind in _TYPE_KINDS
    return written if is_free_text or written in spec.enum_values(kind) else None


def integer_list(written: Attribute) -> tuple[int, ...] | None:
    if isinstance(written, list):
        return tuple(written)
    if not isinstance(written, Constant) or not numbers.integer_bits(written.type.element):
        return None
    length = written.type.size
    values = written.values() if length is not None and length <= _LONGEST_LIST else None
    if values is None or length is None:
        return None
    return tuple(map(int, values)) * (length if len(values) == 1 else 1)


def _availability(call: Call, argument: spec.Argument, value: Any) -> Findings:
    target = call.target
    if value is True and call.operator.since <= target.version < argument.since:
        yield Finding(
            "attribute-version",
            f"{argument.name} needs TOSA 1.1.draft, and the target is {target.version}",
            f"Target version 1.1.draft, or compute the result without {argument.name}.",
            cause=f"{argument.name} on {call.form.name} needs TOSA 1.1.draft",
        )
    if argument.kind in _TYPE_KINDS or not isinstance(value, str):
        return
    enum = spec.enum_values(argument.kind)
    if not target.meets(needs := enum.get(value, ())):
        gap = advice.smallest_gap([(needs, "1.0")], target)
        allowed = [other for other, its_needs in enum.items() if target.meets(its_needs)]
        instead = f", or use {listed(allowed, 'or')}" if argument.name == "rounding_mode" else ""
        yield Finding(
            "enum-extension",
            f"{argument.name} = {value} needs {gap}",
            f"{gap.advice}{instead}.",
            cause=gap.cause,
            enable=frozenset().union(*needs),
        )


def _describe(argument: spec.Argument) -> str:
    if argument.name in ("values", "initial_value"):
        return "a constant such as dense<0> : tensor<...>"
    if argument.kind in _DESCRIPTIONS:
        return _DESCRIPTIONS[argument.kind]
    enum = spec.enum_values(argument.kind)
    return listed(enum, "or") if enum else "a list of integers"


def _show(written: Attribute) -> str:
    if isinstance(written, Opaque):
        return written.text
    if isinstance(written, Number):
        return f"{written.value} : {written.type}" if written.type else str(written.value)
    if isinstance(written, Constant):
        return f"a constant {written.type}"
    return repr(written)[:60]
