"""Operators of other versions, as 1.0 states them.

Those from 2022 to early 2025 are in `old_operators`. No build reads a mixture of old and new, so a
module is upgraded as a whole or not at all. Those of the 1.1 draft are rewritten one by one:

    matmul_t(a, b)            ->  matmul(a, transpose(b)), with batches that are written out
    row_gather(v, i, n)       ->  gather(v, i + [0, ..., n - 1])
    max_pool2d_adaptive(...)  ->  max_pool2d(...), whose attributes were the shape operands
    argmin(x)                 ->  argmax(negate(x)), or argmax(bitwise_not(x)) for integers
    cast(x: i8) {unsigned}    ->  cast(bitwise_and(cast(x) -> i32, 255))
    conv2d(x: f16, w: f32)    ->  conv2d(cast(x) -> f32, w)

Both negations reverse the order and keep ties and NaNs, so the first extreme stays the first. f32
holds every narrower float, and a sum may always be more accurate than its type asks for.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...dialect import families, spec
from ...dialect.shapes import with_rank
from ...dialect.view import Op
from ...ir import Number, Operation, Value, elements, other_type, walk
from ...ir.attributes import ENUM_KINDS
from ...ir.graph import root_of
from ...validator.options import Safety
from .. import CannotRewriteError, Fix, Site, Sizes, ints_of, sizes_of

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass, Pattern

_OF_A_MATMUL = ("rank", "dimension-mismatch")  # what 1.0 says of one that broadcasts


def _matmul(builder: Builder, op: Op) -> Value:
    a, b, result = op.input("A"), op.input("B"), sizes_of(op.result)
    a, b = (_batched(builder, each, result[:-2]) for each in (a, b))
    b = builder.transpose(b, (0, 2, 1)) if op.name == "matmul_t" else b
    product = builder.emit("matmul", [a, b, *op.operation.operands[2:]], op.result.type.element)
    return builder.reshape(product, result)


def _batched(builder: Builder, value: Value, batches: Sizes) -> Value:
    """As one row of as many matrices as the result has."""
    sizes = with_rank(sizes_of(value), len(batches) + 2)
    multiples = [wanted // size for wanted, size in zip(batches, sizes, strict=False)]
    if max(multiples, default=1) > 1:
        value = builder.emit(
            "tile", [builder.reshape(value, sizes), builder.shape([*multiples, 1, 1])]
        )
    return builder.reshape(value, (math.prod(batches), *sizes[-2:]))


def _row_gather(builder: Builder, op: Op) -> Value:
    values, indices, _ = op.operation.operands
    (count,), (batches, width) = ints_of(op, "row_count"), sizes_of(indices)
    if count > 1:
        offsets = builder.constant([[range(count)]], indices.type.element)
        rows = builder.elementwise("add", builder.reshape(indices, (batches, width, 1)), offsets)
        indices = builder.reshape(rows, (batches, width * count))
    return builder.emit("gather", [values, indices])


def _pool(builder: Builder, op: Op) -> Value:
    window: dict[str, Any] = {name: ints_of(op, name) for name in ("kernel", "stride", "pad")}
    operands, attributes = op.operation.operands[: -len(window)], op.operation.form.attributes
    return builder.emit(op.name.removesuffix("_adaptive"), operands, None, **window, **attributes)


def _argmin(builder: Builder, op: Op) -> Value:
    value = op.input("input")
    if not elements.is_float(value.type.element):
        reversed_ = builder.elementwise("bitwise_not", value)
    else:
        value = builder.cast(value, "f32") if elements.bit_width(value.type.element) < 16 else value
        zero = builder.constant([0], value.type.element)
        reversed_ = builder.emit("negate", [value, zero, zero])
    return builder.emit(
        "argmax", [reversed_], op.result.type.element, **op.operation.form.attributes
    )


def _reshape(builder: Builder, op: Op) -> Value:
    return builder.emit("reshape", op.operation.operands)


def _unsigned_cast(builder: Builder, op: Op) -> Value:
    """i32 holds the value of a narrower integer's bits."""
    value = op.input("input")
    if (bits := elements.bit_width(value.type.element)) >= 32:
        raise CannotRewriteError(
            f"TOSA 1.0 has no type that holds an unsigned {value.type.element}"
        )
    unsigned = builder.elementwise("bitwise_and", builder.cast(value, "i32"), (1 << bits) - 1)
    return builder.cast(unsigned, op.result.type.element)


def _in_f32(builder: Builder, op: Op) -> Value:
    operands = [
        builder.constant([0], "f32")
        if name.endswith("_zp")
        else builder.cast(each, "f32")
        if each.type.kind == "tensor"
        else each
        for name, each in zip(op.signature.arguments, op.operation.operands, strict=False)
    ]
    accumulator = {"acc_type": other_type("f32")} if op.attribute("acc_type") else {}
    wide = builder.like(op, operands, "f32", **accumulator)
    if op.name in families.MATMULS:
        wide = _matmul(builder, Op(builder.operations.pop()))
    return builder.cast(wide, op.result.type.element)


_PATTERNS: dict[str, Pattern] = {
    **dict.fromkeys(families.MATMULS, _matmul),
    **dict.fromkeys(["row_gather", "row_gather_block_scaled"], _row_gather),
    **dict.fromkeys(["avg_pool2d_adaptive", "max_pool2d_adaptive"], _pool),
    "argmin": _argmin,
    "cast": _unsigned_cast,
    "reshape_block_scaled": _reshape,
}
_WITH_MIXED_FLOATS = (*families.CONVOLUTIONS, *families.MATMULS, "resize")


def _patterns(op: Op) -> list[Pattern]:
    tensors = [
        each.type.element
        for each in (*op.operation.operands, op.result)
        if each.type.kind == "tensor"
    ]
    if len(op.operation.results) > 1 or any(each.startswith(("!", "f4", "f6")) for each in tensors):
        return []  # 1.0 has no blocks, and none of their types
    patterns = [_PATTERNS[op.name]] if op.name in _PATTERNS else []
    is_of_floats = op.name in _WITH_MIXED_FLOATS and all(map(elements.is_float, tensors))
    return [*patterns, _in_f32] if is_of_floats else patterns


def _is_of_the_draft(site: Site) -> bool:
    if site.target.version != "1.0" or site.operator not in (*_PATTERNS, *_WITH_MIXED_FLOATS):
        return False
    is_new = site.finding.rule == (
        "attribute-version" if site.operator == "cast" else "version-required"
    )
    is_broadcast = site.operator in families.MATMULS and site.finding.rule in _OF_A_MATMUL
    is_sound = (is_new or is_broadcast) and site.analysis.is_sound(site.operation)
    return is_sound and bool(_patterns(site.op))


def _downgrade(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        # A gather may have types that 1.0 lacks too, which other fixes mend.
        left = ["version-required"] if operation.operator.startswith("row_gather") else []
        fix_pass.replace(operation, *_patterns(Op(operation)), tolerating=left)


DOWNGRADE = Fix(
    id="downgrade",
    safety=Safety.EQUIVALENT,
    description="write operators of the 1.1 draft with those of 1.0",
    rules=("version-required", "attribute-version", *_OF_A_MATMUL),
    matches=_is_of_the_draft,
    rewrite=_downgrade,
)


def _is_old(site: Site) -> bool:
    """Until 2023 an axis was an i64, and until 2025 an enum was a string."""
    if site.finding.rule != "attribute":
        return True
    attributes = site.operation.form.attributes
    axis = attributes.get("axis")
    is_wide = isinstance(axis, Number) and axis.type == "i64" and abs(axis.value) < 1 << 31
    return is_wide or any(
        attributes.get(name) in spec.dialect_enums()[kind] for name, kind in ENUM_KINDS.items()
    )


def _upgrade(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    by_root: dict[Operation, list[Operation]] = {}
    for operation in worklist:
        by_root.setdefault(root_of(fix_pass.graph, operation), []).append(operation)
    for root, at_fault in by_root.items():
        try:
            _upgrade_module(fix_pass, root)
        except CannotRewriteError as obstacle:
            for operation in at_fault:
                fix_pass.leave(operation, obstacle)


def _upgrade_module(fix_pass: FixPass, root: Operation) -> None:
    from .old_operators import OldOperation, modernise  # a check has no use for them

    planned = []
    for operation in filter(lambda each: each.operator, walk([root])):
        old = OldOperation(operation, fix_pass.builder_at(operation))
        try:
            modernise(old)
        except CannotRewriteError as obstacle:
            place = fix_pass.graph.locate(operation)
            raise CannotRewriteError(
                f"a module is upgraded as a whole, and the {operation.name} at {place} cannot be,"
                f" as {obstacle}"
            ) from None
        planned.append(old)
    for old in reversed(planned):  # users first, so that a replacement reaches their new operands
        old.apply(fix_pass)


UPGRADE = Fix(
    id="upgrade",
    safety=Safety.EQUIVALENT,
    description="write operators from before TOSA 1.0 as 1.0 has them",
    rules=("pre-1-0-operator", "attribute"),
    matches=_is_old,
    rewrite=_upgrade,
    takes_invalid=True,
    keeps_axes=True,
)
