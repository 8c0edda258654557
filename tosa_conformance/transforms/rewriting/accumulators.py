"""What rewrites of convolutions share. They take in the rescale that an NPU fuses with one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ...dialect.view import Op
from ...ir import Operation, Value, elements, other_type
from . import CannotRewriteError, ints_of, sizes_of

if TYPE_CHECKING:
    from .builder import Builder
    from .fix_pass import FixPass


class Rescaling(NamedTuple):
    """The rescale that alone takes an operation's sums, or none."""

    op: Op | None = None

    @property
    def is_per_channel(self) -> bool:
        return self.op is not None and bool(self.op.attribute("per_channel"))

    def apply(self, builder: Builder, sums: Value, copies: int = 1) -> Value:
        """`sums` may hold the channels several times over, and be of another integer type."""
        if self.op is None:
            return sums
        changed: dict[str, Any] = {}
        if sums.type.element != self.op.input("input").type.element:
            changed["input_zp"] = builder.constant([0], sums.type.element)
        if self.is_per_channel and copies > 1:
            for name in ("multiplier", "shift"):
                changed[name] = repeated(builder, self.op.input(name), copies)
        return builder.like(self.op, [sums], **changed)

    def require_room(self, builder: Builder, convolution: Op) -> None:
        """For a rewrite that makes sums which the source did not: they must not overflow."""
        bits = elements.integer_bits(convolution.result.type.element)
        if bits is None:
            return
        reach, room = _reach(builder, convolution), 1 << (bits - 1)
        if self.op is not None:
            shift = int(builder.data_of(self.op.input("shift")).min())
            multiplier = int(builder.data_of(self.op.input("multiplier")).max())
            fitting = ((1 << 30) << shift) // max(multiplier, 1)
            room = min(room, fitting, 1 << (shift - 1) if self.op.attribute("scale32") else room)
        if reach >= room:
            raise CannotRewriteError(
                f"the rewrite makes sums that the source does not, and they may reach {reach:,}"
            )


SumsPattern = Callable[["Builder", Op, Rescaling], Value]


def replace_with_rescale(
    fix_pass: FixPass, operation: Operation, patterns: Sequence[SumsPattern]
) -> None:
    rewriter, users = fix_pass.rewriter, fix_pass.rewriter.users_of(operation.results[0])
    follower = users[0] if [each.operator for each in users] == ["rescale"] else None
    if follower and rewriter.blocks[follower] is rewriter.blocks[operation]:
        takes_sums = (
            fix_pass.analysis.is_sound(follower)
            and operation.results[0] not in follower.operands[1:]
        )
        rescaling = Rescaling(fix_pass.analysis.op(follower)) if takes_sums else None
        fused = [partial(_given, each, rescaling) for each in patterns] if rescaling else []
        if fix_pass.replace(operation, *fused, through=follower):
            return
        if operation.results[0].type.element == "i48":  # nothing but a rescale takes that
            return
    fix_pass.replace(operation, *[partial(_given, each, Rescaling()) for each in patterns])


def replacing_with_rescale(
    *patterns: SumsPattern,
) -> Callable[[FixPass, Iterable[Operation]], None]:
    def rewrite(fix_pass: FixPass, worklist: Iterable[Operation]) -> None:
        for operation in worklist:
            replace_with_rescale(fix_pass, operation, patterns)

    return rewrite


def _given(pattern: SumsPattern, rescaling: Rescaling, builder: Builder, op: Op) -> Value:
    return pattern(builder, op, rescaling)


def repeated(builder: Builder, vector: Value, copies: int) -> Value:
    """A constant with an entry for each channel, or one for all."""
    if sizes_of(vector) == (1,) and copies == 1:
        return vector
    return builder.constant(builder.data_of(vector).tolist() * copies, vector.type.element)


def convolve(
    builder: Builder,
    image: Value,
    weight: Value,
    name: str = "conv2d",
    **given: Any,
) -> Value:
    """Of integers. What is not given by its name in the specification does nothing."""
    element = image.type.element
    accumulator = "i48" if element == "i16" else "i32"
    plain = {"bias": accumulator, "input_zp": element, "weight_zp": weight.type.element}
    operands = [given.pop(key, None) or builder.constant([0], type) for key, type in plain.items()]
    attributes = {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 1)} | given
    return builder.emit(
        name,
        [image, weight, *operands],
        accumulator,
        acc_type=other_type(accumulator),
        **attributes,
    )


def rescaled_to(builder: Builder, sums: Value, element: str) -> Value:
    """Through a rescale by 1, which an NPU fuses. What does not fit saturates."""
    if sums.type.element == element:
        return sums
    zero_points = (builder.constant([0], each) for each in (sums.type.element, element))
    bits = 14 if sums.type.element == "i48" else 30
    return builder.rescale(sums, [(1 << bits, bits)], *zero_points)


def _reach(builder: Builder, op: Op) -> float:
    def magnitude(name: str) -> float:
        bounds, (zero_point,) = builder.analysis.bounds(op.input(name)), ints_of(op, f"{name}_zp")
        return max(bounds.highest - zero_point, zero_point - bounds.lowest)

    sizes = sizes_of(op.input("weight"))
    terms = math.prod(sizes[:2] if op.name == "depthwise_conv2d" else sizes[1:])
    bias = builder.analysis.bounds(op.input("bias")).magnitude
    return terms * magnitude("input") * magnitude("weight") + bias
