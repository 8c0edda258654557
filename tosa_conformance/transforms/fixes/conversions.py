"""Conversions between element types.

Casts that no row of the target has.

cast(x: i1) -> f32    ->  cast(cast(x) -> i32) -> f32
cast(x: f32) -> i1    ->  logical_not(equal(x, 0))
cast(x: f32) -> f32   ->  x

Element types that say more than TOSA's do.

    tensor<!quant.uniform<i8:f32, 0.05:-4>>   ->  tensor<i8>
    rescale(x: ui8)                           ->  rescale(x: i8) {input_unsigned = true}
    conv2d(x: i16, w, bias: i32)              ->  conv2d(x, w, bias: i48)

TOSA's operators take their scales and zero points as operands, so the bits stay the same.

A rounding mode that the target lacks.

rescale(x, DOUBLE_ROUND)  ->  rescale(x, SINGLE_ROUND)
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...dialect import families
from ...dialect.view import Op, signature_of
from ...ir import CONTROL_FLOW, Attribute, Constant, Operation, Value, blocks, walk
from ...ir.graph import can_retype, ends_of, has_plain_body, is_public
from ...ir.types import is_unsigned, storage_element
from ...validator.options import Safety
from ...validator.options.target import cast_route
from .. import ON_TYPES, CannotRewriteError, Fix, Site, replacing

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass

_STORED = ("i4", "i8", "i16", "i32", "i48")
_ONE_SCALE = re.compile(r"!quant\.uniform<[^,]*,([^:{>]+)(?::(-?\d+))?>")
# These do the same to the bits, be they signed or not.
_BLIND_TO_SIGN = (
    *(f"tosa.{name}" for name in (*families.MOVING, "const", "rescale", "yield")),
    *(*CONTROL_FLOW, "func.func", "func.call", "func.return"),
)

SINGLE_ROUND = Fix(
    id="single-round",
    safety=Safety.APPROXIMATE,
    description="rescale with SINGLE_ROUND instead of DOUBLE_ROUND",
    rules=("enum-extension",),
    matches=lambda site: site.op.attribute("rounding_mode") == "DOUBLE_ROUND",
    rewrite=replacing(lambda builder, op: builder.like(op, [], rounding_mode="SINGLE_ROUND")),
    assumption="each rescaled value may be off by 1, and later operations may enlarge that",
)


def _has_route(site: Site) -> bool:
    if site.operator != "cast" or len(site.finding.elements) != 2:
        return False
    source, result = site.finding.elements
    is_signed = not site.op.attribute("input_unsigned")
    return is_signed and cast_route(source, result, site.target) is not None


def _routed(builder: Builder, op: Op) -> Value:
    return builder.cast(op.input("input"), op.result.type.element)


CAST_ROUTE = Fix(
    id="cast-route",
    safety=Safety.EQUIVALENT,
    description=(
        "cast in steps that the target has, compare with zero for bool, or drop a needless cast"
    ),
    rules=ON_TYPES,
    matches=_has_route,
    rewrite=replacing(_routed),
)


def _is_annotated(element: str) -> bool:
    stored = storage_element(element)
    return stored != element and stored in (("i8", "i16") if is_unsigned(element) else _STORED)


def _has_storage_type(site: Site) -> bool:
    return any(
        _is_annotated(each) and (not is_unsigned(each) or site.operation.name in _BLIND_TO_SIGN)
        for each in site.finding.traits
    )


def _strip(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    """All the signed types change together, and so do all the unsigned."""
    operations = list(walk(fix_pass.graph.roots))
    for unsigned in (False, True):
        values = {
            value: owner
            for owner in operations
            for value in _defined_by(owner)
            if _is_annotated(value.type.element) and is_unsigned(value.type.element) == unsigned
        }
        users = (user for value in values for user in fix_pass.rewriter.users_of(value))
        touching = dict.fromkeys([*values.values(), *users])
        try:
            for operation in touching:
                _require_indifference(fix_pass, operation, unsigned)
                if operation.name.startswith("func.") and not fix_pass.safety.includes(
                    Safety.ASSUMING
                ):
                    raise CannotRewriteError(
                        "a signature would change, which needs the safety 'assuming'"
                    )
        except CannotRewriteError as obstacle:
            for operation in worklist:
                fix_pass.reasons.setdefault(operation, str(obstacle))
            continue
        for function in operations:
            if has_plain_body(function) and is_public(function):
                _describe_edges(fix_pass, function, values)
        for operation in touching:
            _strip_attributes(fix_pass, operation, unsigned)
            fix_pass.note(operation)
        for value in values:
            fix_pass.rewriter.retype(
                value, value.type.with_element(storage_element(value.type.element))
            )


def _defined_by(operation: Operation) -> list[Value]:
    return [*operation.results, *(each for block in blocks(operation) for each in block.arguments)]


def _require_indifference(fix_pass: FixPass, operation: Operation, unsigned: bool) -> None:
    name = operation.name
    fix_pass.require_not_taken_back([operation])
    if unsigned and name not in _BLIND_TO_SIGN:
        raise CannotRewriteError(f"unsigned values reach a {name}, which would read them as signed")
    if not can_retype(fix_pass.graph, operation):
        raise CannotRewriteError(f"such values reach a {name}, whose types we cannot change")


def _describe_edges(
    fix_pass: FixPass, function: Operation, changing: dict[Value, Operation]
) -> None:
    arguments, end = ends_of(function)
    for noun, values in (("input", arguments), ("result", end.operands)):
        for position, value in enumerate(values):
            if value in changing:
                owner = "" if function.form.symbol == "main" else f" of @{function.form.symbol}"
                fix_pass.assume(
                    f"{noun} {position}{owner} is read as {_meaning(value.type.element)}"
                )


def _meaning(element: str) -> str:
    sign = "u" if is_unsigned(element) else ""
    if found := _ONE_SCALE.fullmatch(element):
        return (
            f"{sign}{storage_element(element)} with scale {found[1]} and zero point {found[2] or 0}"
        )
    return element


def _strip_attributes(fix_pass: FixPass, operation: Operation, unsigned: bool) -> None:
    form = operation.form
    changed: dict[str, Attribute] = {}
    for name, each in form.attributes.items():
        if isinstance(each, Constant) and _is_annotated(each.type.element):
            type = each.type.with_element(storage_element(each.type.element))
            changed[name] = Constant(type, each.tobytes, each.source if each.is_flat else None)
    if unsigned and form.operator == "rescale" and signature_of(form):
        sides = {"input_unsigned": form.operand_types[0], "output_unsigned": form.result_types[0]}
        changed |= {flag: True for flag, type in sides.items() if is_unsigned(type.element)}
    if changed:
        fix_pass.rewriter.set_attributes(operation, changed)


def _has_narrow_bias(site: Site) -> bool:
    if site.operator not in families.CONVOLUTIONS or not signature_of(site.operation.form):
        return False
    bias = site.op.input("bias")
    is_narrow = (storage_element(bias.type.element), site.op.result.type.element) == ("i32", "i48")
    return is_narrow and site.analysis.sources[bias] is not None


def _with_wide_bias(builder: Builder, op: Op) -> Value:
    bias = builder.constant(builder.data_of(op.input("bias")), "i48")
    operands = [bias if each is op.input("bias") else each for each in op.operation.operands]
    return builder.emit_as(op.name, operands, op.result.type, op.operation.form.attributes)


STORAGE_TYPE = Fix(
    id="storage-type",
    safety=Safety.EQUIVALENT,
    description="use the signless integers that store quantized and unsigned values",
    rules=("element-type", "unsigned-type"),
    matches=_has_storage_type,
    rewrite=_strip,
    keeps_axes=True,
)
WIDEN_BIAS = Fix(
    id="widen-bias",
    safety=Safety.EQUIVALENT,
    description="make the bias of an i16 convolution i48",
    rules=("type-mismatch",),
    matches=_has_narrow_bias,
    rewrite=replacing(_with_wide_bias),
    takes_invalid=True,
    keeps_axes=True,
)
