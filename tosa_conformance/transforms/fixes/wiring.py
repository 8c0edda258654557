"""Operations that are right in themselves, but get their operands in the wrong way.

Constants of another dialect, and operands that must be constant.

arith.constant                      ->  tosa.const
const(dense_resource<bias>)         ->  const(dense<[...]>)
mul(x, y, shift=cast(const(2)))     ->  mul(x, y, shift=const(2))
add_shape(const_shape, const_shape) ->  const_shape

Regions that capture values from around them.

cond_if(c) { add(x, one) }  ->  cond_if(c, x) { ^(y): add(y, const(1)) }

Operations that a device takes, but not joined as they are.

return %input                         ->  return identity(%input)
rescale(sums), rescale(sums)          ->  each rescale has a convolution of its own
rescale(reduce_min(x: i8)) -> i32     ->  rescale(cast(reduce_min(x)) - zero point)
rescale(concat(x, y)) by channel      ->  the same, with a sub between
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ...dialect import families
from ...dialect.analysis import Analysis
from ...dialect.results import SHAPE_OPERATIONS, SHAPE_OPERATORS
from ...dialect.view import Op
from ...ir import Block, Constant, Operation, Value, blocks, children, frozen
from ...ir.graph import captured_values
from ...validator.options import Safety
from .. import CannotRewriteError, Fix, Site, ints_of, replacing

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass
    from ..rewriter import Rewriter

Renaming = dict[Value, Value]  # from a value of the input to what stands for it inside a block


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
    if site.operator in SHAPE_OPERATORS and site.finding.rule == "extension-required":
        return True  # once the inputs have shapes
    name = site.finding.input
    return name is not None and site.analysis.sources[site.op.input(name)] is not None


def _fold(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        if operation.name in SHAPE_OPERATIONS:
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
    id="tosa-const",
    safety=Safety.EQUIVALENT,
    description="make arith.constant a tosa.const",
    rules=("foreign-operation",),
    matches=_is_tensor_constant,
    rewrite=_make_tosa_constants,
)
INLINE_CONSTANT = Fix(
    id="inline-constant",
    safety=Safety.EQUIVALENT,
    description="write a resource's data inline",
    rules=("device-constant",),
    matches=_is_resource,
    rewrite=replacing(_inlined),
    keeps_axes=True,
)
FOLD_OPERAND = Fix(
    id="fold-operand",
    safety=Safety.EQUIVALENT,
    description="compute an operand or a shape from its constants",
    rules=("constant-operand", "extension-required", "device-constant"),
    matches=_can_fold,
    rewrite=_fold,
)


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    """Outer operations come first, and what they pass in is then passed further."""
    known: dict[Operation, list[Value]] = {}
    captures = {each: captured_values(each, known) for each in worklist}
    for operation, captured in list(captures.items()):
        if not all(_can_enter(fix_pass.analysis, each) for each in captured):
            fix_pass.leave(
                operation, "it captures something that is neither a tensor nor a constant"
            )
            del captures[operation]
    around: dict[Operation, Renaming] = {}
    for operation, captured in captures.items():
        passed = [each for each in captured if not fix_pass.analysis.is_compile_time(each)]
        outer = around.get(operation, {})
        for block in blocks(operation):
            inner = _enter(fix_pass, operation, block, captured)
            around |= dict.fromkeys(_rename(fix_pass.rewriter, block, inner, captures), inner)
        given = [outer.get(each, each) for each in passed]
        fix_pass.rewriter.set_operands(operation, [*operation.operands, *given])
        if operation.name == "tosa.while_loop":
            for value in passed:
                fix_pass.rewriter.add_result(operation, value.type)
        fix_pass.note(operation)


def _can_enter(analysis: Analysis, value: Value) -> bool:
    """A constant must stay one, and a shape cannot be passed."""
    if analysis.is_compile_time(value):
        return analysis.constant(value) is not None
    return value.type.kind == "tensor"


def _enter(fix_pass: FixPass, owner: Operation, block: Block, captured: list[Value]) -> Renaming:
    """A copy that the block does not use is removed again."""
    inner, arguments = {}, []
    for value in captured:
        if fix_pass.analysis.is_compile_time(value):
            inner[value] = fix_pass.fold_before(block.operations[0], value)
        else:
            inner[value] = fix_pass.rewriter.add_argument(owner, block, value.type)
            arguments.append(inner[value])
    if owner.name == "tosa.while_loop" and block is owner.regions[1][0]:  # they go round unchanged
        end = block.operations[-1]
        fix_pass.rewriter.set_operands(end, [*end.operands, *arguments])
    return inner


def _rename(
    rewriter: Rewriter, block: Block, renaming: Renaming, to_isolate: Collection[Operation]
) -> Iterator[Operation]:
    """Gives the operations inside whose regions are still to be isolated, and skips those."""
    pending = list(block.operations)
    for operation in pending:
        if not renaming.keys().isdisjoint(operation.operands):
            rewriter.set_operands(
                operation, [renaming.get(each, each) for each in operation.operands]
            )
        if operation in to_isolate:
            yield operation
        else:
            pending += children(operation)


ISOLATE_REGION = Fix(
    id="isolate-region",
    safety=Safety.EQUIVALENT,
    description="pass captured values into a region, and copy its constants there",
    rules=("region-capture",),
    matches=lambda _: True,
    rewrite=_rewrite,
)


def _copy_results(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    rewriter = fix_pass.rewriter
    for end in worklist:
        for position, result in enumerate(end.operands):
            if result in rewriter.parameters:
                copy = fix_pass.build_before(end, partial(_copy, result))
                rewriter.set_operand(end, position, copy)
        fix_pass.note(end)


def _copy(value: Value, builder: Builder) -> Value:
    return builder.emit("identity", [value])


def _duplicate(op: Op, builder: Builder) -> Value:
    return builder.like(op, [])


def _has_rescales(site: Site) -> bool:
    if site.finding.input == "output":
        return site.operator in (*families.CONVOLUTIONS, "reduce_min")
    return site.finding.input == "input" and site.operator == "rescale"


def _separate(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        if operation.operator == "rescale":
            fix_pass.replace(operation, _centred)
        elif operation.operator == "reduce_min":
            (rescale,) = fix_pass.rewriter.users_of(operation.results[0])
            fix_pass.replace(operation, partial(_centred_follower, rescale), through=rescale)
        else:
            _copy_for_each_rescale(fix_pass, operation)


def _copy_for_each_rescale(fix_pass: FixPass, convolution: Operation) -> None:
    op = fix_pass.analysis.op(convolution)
    for rescale in fix_pass.rewriter.users_of(op.result)[1:]:
        copy = fix_pass.build_before(convolution, partial(_duplicate, op))
        fix_pass.rewriter.replace_uses(op.result, copy, [rescale])
    fix_pass.record.inexact.add(op.result)
    fix_pass.note(convolution)


def _centred_follower(rescale: Operation, builder: Builder, _: Op) -> Value:
    return _centred(builder, builder.analysis.op(rescale))


def _centred(builder: Builder, rescale: Op) -> Value:
    if rescale.attribute("input_unsigned") or rescale.attribute("output_unsigned"):
        raise CannotRewriteError("its rescale is unsigned")
    (zero_point,) = ints_of(rescale, "input_zp")
    centred = builder.elementwise("sub", builder.cast(rescale.input("input"), "i32"), zero_point)
    return builder.like(rescale, [centred], input_zp=builder.constant([0], "i32"))


COPY_RESULT = Fix(
    id="copy-result",
    safety=Safety.EQUIVALENT,
    description="pass an input that is a result through an identity",
    rules=("device-result",),
    matches=lambda site: True,
    rewrite=_copy_results,
)
SEPARATE_RESCALE = Fix(
    id="separate-rescale",
    safety=Safety.EQUIVALENT,
    description="give a rescale a producer that the device can join it to",
    rules=("device-follower",),
    matches=_has_rescales,
    rewrite=_separate,
)
