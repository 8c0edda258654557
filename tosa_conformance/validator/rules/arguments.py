"""Whether an operation has its operator's attributes, operands and results, as TOSA 1.0 does."""

from __future__ import annotations

from typing import Any

from ...dialect import Argument, Operator, spec
from ...dialect.view import MOST_ARGUMENTS, bind
from ...ir import Constant, Enum, Finding, Form, Integers, Number, Opaque, Symbol, Type
from ...ir.attributes import ENUM_KINDS
from ...ir.messages import counted, listed, nearest
from ..call import Call, DataType, Findings
from ..options import Target
from . import rule
from .data_types import check_availability, smallest_gap
from .levels import over_limit
from .tensors import check_tensors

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

RENAMED = {
    "div": "intdiv",
    "int_div": "intdiv",
    "reduce_prod": "reduce_product",
    "reluN": "clamp",
    "if": "cond_if",
    "while": "while_loop",
    "variable.read": "variable_read",
    "variable.write": "variable_write",
}
_REPLACED = RENAMED | {"fully_connected": "conv2d or matmul"}
LISTS = ("kernel", "stride", "pad", "dilation", "out_pad")  # until 2023, these were in [...]

# An attribute that only the old form has, and what 1.0 has in its place.
_OLD_ATTRIBUTES = {
    "clamp": ("min_int", "min_val and max_val"),
    "const": ("value", "values"),
    "const_shape": ("value", "values"),
    "custom": ("identifier", "operator_name and domain_name"),
    "mul": ("shift", "an operand"),
    "rescale": ("double_round", "rounding_mode, and operands for the scales and zero points"),
    "reshape": ("new_shape", "a shape operand"),
    "resize": ("scale", "shape operands"),
    "slice": ("start", "shape operands"),
    "tile": ("multiples", "a shape operand"),
    "transpose_conv2d": ("out_shape", "zero-point operands and acc_type"),
}

# Where the operands stayed as they were, this attribute shows the new form.
_NEW_ATTRIBUTES = {
    "clamp": "min_val",
    "const": "values",
    "const_shape": "values",
    "custom": "operator_name",
}

# The old form's number of operands, and what 1.0 has instead.
_ZERO_POINTS = "two zero-point operands more"
_OLD_OPERAND_COUNTS = {
    "avg_pool2d": (1, _ZERO_POINTS),
    "conv2d": (3, f"{_ZERO_POINTS}, and acc_type"),
    "conv3d": (3, f"{_ZERO_POINTS}, and acc_type"),
    "depthwise_conv2d": (3, f"{_ZERO_POINTS}, and acc_type"),
    "matmul": (2, _ZERO_POINTS),
    "mul": (2, "a third operand, shift"),
    "negate": (1, _ZERO_POINTS),
    "pad": (2, "a !tosa.shape for padding and a third operand, pad_const"),
    "transpose": (2, "perms as an attribute"),
    "transpose_conv2d": (3, f"{_ZERO_POINTS}, and acc_type"),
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


def _missing(call: Call, argument: Argument) -> Findings:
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


def _decode(argument: Argument, written: Any) -> Any:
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


def _list_element(argument: Argument) -> str:
    return "i32" if argument.name == "perms" else "i64"


def _availability(call: Call, argument: Argument, value: Any) -> Findings:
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


def _describe(argument: Argument) -> str:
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


def unbound_findings(form: Form, target: Target, has_signature: bool) -> Findings | None:
    """None if the operator's rules can take the operation."""
    old_form = pre_release_form(form, has_1_0_operands=has_signature)
    return None if has_signature and not old_form else _check_unbound(form, old_form, target)


def _check_unbound(form: Form, old_form: Finding | None, target: Target) -> Findings:
    name = form.operator
    operator = spec.operator(name) if name in spec.operator_names() else None
    if old_form:
        yield old_form
    else:
        yield from (
            _wrong_counts(form, operator, target) if operator else _outside_specification(form)
        )
    types = {f"operand {index}": type for index, type in enumerate(form.operand_types)}
    types |= {f"result {index}": type for index, type in enumerate(form.result_types)}
    yield from check_tensors(types, name, target)
    if operator:
        yield from check_availability(operator, operator.rows, {}, None, target)


def _outside_specification(form: Form) -> Findings:
    if form.name == "tosa.apply_scale":
        yield Finding(
            "dialect-only-operator",
            "apply_scale is a step of MLIR's own lowering, and no operator of the specification",
            "Validate before TOSA is lowered, or use tosa.rescale.",
        )
    elif form.name != "tosa.yield":
        closest = nearest(form.operator, spec.operator_names(), likeness=0.7)
        yield Finding(
            "unknown-operator",
            "this is no operator that we know, in TOSA 1.0 or in the 1.1 draft",
            (f"The nearest is tosa.{closest}. " if closest else "")
            + "An operator of your own goes in tosa.custom; one from a newer draft needs a newer"
            " tosa-conformance.",
        )


def _wrong_counts(form: Form, operator: Operator, target: Target) -> Findings:
    sides = [
        ("operand", len(form.operand_types), operator.inputs),
        ("result", len(form.result_types), operator.outputs),
    ]
    for noun, found, arguments in sides:
        if bind(arguments, found) is None:
            names = listed([argument.name for argument in arguments] or ["none"])
            yield Finding(
                "operand-count",
                f"it has {counted(found, noun)}, but must have {len(arguments)} ({names})",
                f"Give it exactly these {noun}s: {names}.",
            )
        elif found > MOST_ARGUMENTS:
            what, fix = f"the number of {noun}s", "Split the list over several steps"
            yield over_limit("MAX_TENSOR_LIST_SIZE", what, found, target, fix)


def pre_release_form(form: Form, *, has_1_0_operands: bool) -> Finding | None:
    """An old attribute left on an operation that has all that 1.0 asks for does no harm."""
    difference = _difference(form.operator, form, has_1_0_operands)
    if difference is None:
        return None
    return Finding(
        "pre-1-0-operator",
        f"this is a pre-1.0 operation: {difference}",
        "Upgrade it with tosa-conformance fix, or export it with a frontend that emits TOSA 1.0.",
        cause="the graph is pre-1.0 TOSA",
    )


def _difference(name: str, form: Form, has_1_0_operands: bool) -> str | None:
    if name in _REPLACED:
        return f"1.0 has {_REPLACED[name]} in its place"
    attribute, replacement = _OLD_ATTRIBUTES.get(name, ("", ""))
    is_updated = has_1_0_operands and _NEW_ATTRIBUTES.get(name, attribute) in form.attributes
    if attribute in form.attributes and not is_updated:
        return f"it has the attribute {attribute}, where 1.0 has {replacement}"
    operands = form.operand_types
    count, replacement = _OLD_OPERAND_COUNTS.get(name, (-1, ""))
    if len(operands) == count and "perms" not in form.attributes:
        return f"it has {counted(count, 'operand')}, where 1.0 has {replacement}"
    for key in LISTS:
        if isinstance(written := form.attributes.get(key), Opaque) and written.text[:1] == "[":
            return f"its {key} is a list in brackets, where 1.0 has array<i64: ...>"
    if name == "rescale" and len(operands) == 3:
        return f"it has 3 operands, where 1.0 has {_ZERO_POINTS}"
    if name == "resize" and "output_size" in form.attributes:
        return "it has the attribute output_size, where 1.0 has shape operands"
    declared = form.attributes.get("type") if name == "variable" else None
    if isinstance(declared, Type) and declared.kind == "tensor":
        return "its type is a whole tensor's, where 1.0 has var_shape and an element type"
    if name == "pad" and len(operands) == 3 and operands[1].kind == "tensor":
        return "its padding is a tensor, where 1.0 has a !tosa.shape"
    return None
