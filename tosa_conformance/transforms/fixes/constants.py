"""Constants of another dialect, and operands that must be constant.

arith.constant                      ->  tosa.const
const(dense_resource<bias>)         ->  const(dense<[...]>)
mul(x, y, shift=cast(const(2)))     ->  mul(x, y, shift=const(2))
add_shape(const_shape, const_shape) ->  const_shape
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...dialect.analysis import shapes
from ...dialect.view import Op
from ...ir import Constant, Operation, Value, frozen
from ...validator.options import Safety
from ..rewriting import CannotRewriteError
from . import Fix, Site, replacing

if TYPE_CHECKING:
    from ..rewriting.builder import Builder
    from ..rewriting.fix_pass import FixPass


def _is_tensor_constant(site: Site) -> bool:
    data = site.operation.form.data
    return data is not None and data.type.kind == "tensor" and data.type.element != "index"


def _make_tosa_constants(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    """A type or a rank that the target lacks is for a later fix."""
    for operation in worklist:
        attributes = frozen({"values": operation.form.attributes["value"]})
        form = operation.form._replace(name="tosa.const", attributes=attributes)
        constant = Operation(form, (), (Value(operation.results[0].type),), None)
        fix_pass.substitute(operation, [constant], constant.results[0])


def _is_resource(site: Site) -> bool:
    data = site.operation.form.data
    return data is not None and data.is_resource


def _inlined(builder: Builder, constant: Op) -> Value:
    data = constant.attribute("values")
    return builder.holding(Constant(data.type, data.tobytes))


def _can_fold(site: Site) -> bool:
    if site.operator in shapes.COMPUTED and site.finding.rule == "extension-required":
        return True  # once the inputs have shapes
    name = site.finding.input
    return name is not None and site.analysis.sources[site.op.input(name)] is not None


def _fold(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        if operation.name in shapes.OPERATIONS:
            fix_pass.replace(operation, folded)
        else:
            named = (
                each.input for each in fix_pass.findings_of(operation) if each.fix == fix_pass.fix
            )
            _fold_inputs(fix_pass, operation, list(filter(None, named)))


def folded(builder: Builder, op: Op) -> Value:
    return builder.folded(op.result)


def _fold_inputs(fix_pass: FixPass, operation: Operation, names: Sequence[str]) -> None:
    op = Op(operation)
    for name in names:
        operand = op.input(name)
        if fix_pass.analysis.is_compile_time(operand):
            continue
        try:
            constant = fix_pass.fold_before(operation, operand)
        except CannotRewriteError as obstacle:
            fix_pass.leave(operation, obstacle)
        else:
            fix_pass.rewriter.set_operand(operation, op.signature.positions[name], constant)
            fix_pass.note(operation)


TOSA_CONST = Fix(
    "tosa-const",
    Safety.EQUIVALENT,
    "make arith.constant a tosa.const",
    _is_tensor_constant,
    _make_tosa_constants,
)
INLINE_CONSTANT = Fix(
    "inline-constant",
    Safety.EQUIVALENT,
    "write a resource's data inline",
    _is_resource,
    replacing(_inlined),
)
FOLD_OPERAND = Fix(
    "fold-operand",
    Safety.EQUIVALENT,
    "compute an operand or a shape from its constants",
    _can_fold,
    _fold,
)
