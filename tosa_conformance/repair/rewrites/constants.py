"""Constants of another dialect, and operands that must be constant."""

from __future__ import annotations

from functools import partial

from ...analysis import shapes
from ...graph import Operation, Value
from ...operators.signatures import signature_of
from ..builder import Builder, CannotMendError
from ..mender import Mender


def make_tosa_constants(mender: Mender, operations: list[Operation]) -> None:
    """A type or a rank that the target lacks is for a later fix."""
    inherited = ("element-type", "extension-required", "profile-required", "level-rank")
    for operation in operations:
        mender.replace(operation, _as_tosa_constant, tolerating=inherited)


def fold_operands(mender: Mender, operations: list[Operation]) -> None:
    for operation in operations:
        if operation.name in shapes.OPERATIONS:
            mender.replace(operation, folded)
        else:
            _fold_constant_operands(mender, operation)


def folded(builder: Builder, operation: Operation) -> Value:
    return constant_for(builder, operation.results[0])


def constant_for(builder: Builder, value: Value) -> Value:
    """A new constant operation that holds what a value does."""
    data = builder.analysis.constant(value)
    if data is None or data.type.size != value.type.size:
        raise CannotMendError(
            "its value depends on an input, on elided data, or on too much to fold"
        )
    return builder.holding(data, value.type)


def _as_tosa_constant(builder: Builder, operation: Operation) -> Value:
    data = operation.form.data
    assert data is not None
    if data.type.element == "index":
        raise CannotMendError("TOSA has no tensors of index")
    others = {name: each for name, each in operation.form.attributes.items() if each is not data}
    return builder.emit_with("const", (), operation.results[0].type, {"values": data, **others})


def _fold_constant_operands(mender: Mender, operation: Operation) -> None:
    signature = signature_of(operation.form, mender.target_of(operation).version)
    assert signature is not None
    for position in map(signature.positions.__getitem__, signature.constants):
        operand = operation.operands[position]
        if mender.analysis.is_compile_time(operand):
            continue
        try:
            constant = mender.build_before(operation, partial(constant_for, value=operand))
        except CannotMendError as obstacle:
            mender.leave(operation, obstacle)
        else:
            mender.rewriter.set_operand(operation, position, constant)
            mender.note(operation)
