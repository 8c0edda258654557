"""Attributes and regions: present, of the right kind, and with enum values that the target has."""

from __future__ import annotations

from typing import Any

from ...dialect import spec
from ...ir import Constant, Enum, Finding, Integers, Number, Opaque, Symbol, Type
from ...ir.attributes import ENUM_KINDS
from ...ir.wording import counted, listed, nearest
from ..engine.call import Call, DataType, Findings
from ..engine.rules import rule
from ..hints.types import smallest_gap

_TYPE_KINDS = ("acc_type_t", "var_t")  # enums in the specification, types in MLIR
_DATA = ("values", "initial_value")
_DESCRIPTIONS = {
    "i32_t": "an i32",
    "bool_t": "true or false",
    "String": "a string",
    "in_out_t": "a number",
    "acc_type_t": "an element type",
    "var_t": "an element type",
    "shape_t": "a constant such as dense<[1, 2]> : tensor<2xindex>",
}


@rule(shapes=False)
def region_count(call: Call) -> Findings:
    found, graphs = call.region_count, call.operator.graphs
    if found != len(graphs):
        names = listed(graphs or ["none"])
        message = f"it has {counted(found, 'region')}, but must have {len(graphs)} ({names})"
        yield Finding("operand-count", message, f"Give it exactly these regions: {names}.")


@rule(shapes=False)
def attribute_kinds(call: Call) -> Findings:
    for argument in call.operator.attributes:
        written = call.written.get(argument.name)
        if written is None and call.name == "variable" and argument.name == "name":
            written = call.written.get("sym_name")
        if written is None:
            yield from _missing(call, argument)
            continue

        value = _decode(argument, written)
        if value is None:
            message = f"{argument.name} is {_show(written)}, but must be {_describe(argument)}"
            yield Finding("attribute", message, f"Make {argument.name} {_describe(argument)}.")
            continue
        call.attributes[argument.name] = value
        yield from _availability(call, argument, value)


def _missing(call: Call, argument: spec.Argument) -> Findings:
    """Hosts take an attribute that they do not know, and so a misspelling, in silence."""
    name = argument.name
    strangers = call.written.keys() - spec.attribute_names(call.name)
    misspelt = nearest(name, sorted(strangers), likeness=0.8) if strangers else None
    hint = f"Rename {misspelt} to {name}." if misspelt else f"Add {name}: {_describe(argument)}."
    if not argument.optional:
        yield Finding("attribute", f"{name} is missing", hint)
    elif misspelt:
        message = f"it has no attribute {misspelt}, so {name} keeps its default"
        yield Finding("misspelt-attribute", message, hint)


def _decode(argument: spec.Argument, written: Any) -> Any:
    kind = argument.kind
    if argument.name in _DATA:
        return isinstance(written, DataType) or None
    if kind == "shape_t":
        return written.entries() if isinstance(written, Constant) else None
    if kind == "tensor_t":
        fits = isinstance(written, Integers) and written.type == _list_element(argument)
        return written.values if fits else None
    if kind == "i32_t":
        return written.value if isinstance(written, Number) and written.type == "i32" else None
    if kind == "in_out_t":
        number = Number(int(written), "i1") if isinstance(written, bool) else written
        return number if isinstance(number, Number) else None
    if kind in _TYPE_KINDS:
        return written.text if isinstance(written, Type) else None
    if kind in ("bool_t", "String"):
        return written if isinstance(written, bool if kind == "bool_t" else str) else None
    is_enum = isinstance(written, Enum) and written.kind == ENUM_KINDS.get(argument.name)
    return written.value if is_enum and written.value in spec.enum_values(kind) else None


def _list_element(argument: spec.Argument) -> str:
    return "i32" if argument.name == "perms" else "i64"


def _availability(call: Call, argument: spec.Argument, value: Any) -> Findings:
    target = call.target
    if value is True and call.operator.since <= target.version < argument.since:
        yield Finding(
            "attribute-version",
            f"{argument.name} needs TOSA 1.1.draft, and the target is {target.version}",
            f"Target version 1.1.draft, or compute the result without {argument.name}.",
            cause=f"{argument.name} on tosa.{call.name} needs TOSA 1.1.draft",
        )
    if argument.name not in ENUM_KINDS:
        return
    enum = spec.enum_values(argument.kind)
    if not target.meets(needs := enum[value]):
        gap = smallest_gap([(needs, "1.0")], target)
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
    if argument.name in _DATA:
        return "a constant such as dense<0> : tensor<...>"
    if argument.name in ENUM_KINDS:
        values = listed(spec.enum_values(argument.kind), "or")
        return f"#tosa.{ENUM_KINDS[argument.name]}<...> with {values}"
    return _DESCRIPTIONS.get(argument.kind, f"a list such as array<{_list_element(argument)}: ...>")


def _show(written: Any) -> str:
    if isinstance(written, Opaque):
        return written.text[:60] or "a flag"
    if isinstance(written, Number):
        return f"{written.value} : {written.type}"
    if isinstance(written, Integers):
        return f"a list of {written.type}"
    if isinstance(written, Enum):
        return f"#tosa.{written.kind}<{written.value}>"
    if isinstance(written, Constant | DataType):
        return "a constant"
    if isinstance(written, Symbol):
        return "a symbol"
    return (repr(written) if isinstance(written, str) else str(written))[:60]
