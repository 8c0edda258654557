"""TOSA from 2022 to early 2025, as TOSA 1.0.

    reshape(x) {new_shape = [2, 3]}       ->  reshape(x, const_shape [2, 3])
    conv2d(x, w, b) {quantization_info}   ->  conv2d(x, w, b, input_zp, weight_zp) {acc_type}
    transpose(x, const [1, 0])            ->  transpose(x) {perms = [1, 0]}
    fully_connected(x, w, b)              ->  reshape(conv2d(reshape(x), reshape(w), b, ...))

No build reads a mixture of old and new, so a module changes as a whole or not at all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...dialect import spec
from ...ir import Number, Operation, walk
from ...ir.attributes import ENUM_KINDS
from ...ir.graph import root_of
from ...validator.options import Safety
from .. import CannotRewriteError, Fix, Site

if TYPE_CHECKING:
    from ..fix_pass import FixPass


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


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    by_root: dict[Operation, list[Operation]] = {}
    for operation in worklist:
        by_root.setdefault(root_of(fix_pass.graph, operation), []).append(operation)
    for root, at_fault in by_root.items():
        try:
            _upgrade(fix_pass, root)
        except CannotRewriteError as obstacle:
            for operation in at_fault:
                fix_pass.leave(operation, obstacle)


def _upgrade(fix_pass: FixPass, root: Operation) -> None:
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
    rewrite=_rewrite,
    takes_invalid=True,
    keeps_axes=True,
)
