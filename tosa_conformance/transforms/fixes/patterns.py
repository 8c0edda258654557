"""Patterns that several fixes build with.

Those for convolutions take in the rescale that an NPU fuses with one. Those that pick known places
along an axis use slices and concats alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ...dialect.shapes import around, with_size
from ...dialect.view import Op
from ...ir import Operation, Value, elements, other_type
from .. import MOST_PARTS, CannotRewriteError, ints_of, sizes_of

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass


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
        """Refuses a rewrite whose extra sums, which the source never made, could overflow."""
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
    """An integer convolution. Arguments that are not given get their neutral values."""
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
    """Sums in another type, through a rescale by 1 that an NPU fuses. They saturate."""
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


class Period(NamedTuple):
    """Each `picks` places lie `step` further on than the ones before."""

    picks: int
    step: int


class _Repeats(NamedTuple):
    """From the place `first` on, `groups` periods read the input from `start` on."""

    groups: int
    first: int
    start: int


def pick(
    builder: Builder, value: Value, axis: int, places: Sequence[int], period: Period | None = None
) -> Value:
    """Where the places have a period, the number of operations does not grow with the tensor."""
    sizes, places = sizes_of(value), list(places)
    repeats = _longest_repeats(places, sizes[axis], period) if period else None
    if period is None or repeats is None or len(_runs(places)) <= period.picks + 1:
        return builder.concat(_slices(builder, value, axis, places), axis)

    groups, first, start = repeats
    end = first + groups * period.picks
    outer, _, inner = around(sizes, axis)
    covered = builder.slice(value, axis, start, groups * period.step)
    in_groups = builder.reshape(covered, (outer * groups, period.step, inner))
    pattern = [place - start for place in places[first : first + period.picks]]
    body = builder.reshape(
        pick(builder, in_groups, 1, pattern), with_size(sizes, axis, end - first)
    )
    head, tail = (_slices(builder, value, axis, each) for each in (places[:first], places[end:]))
    return builder.concat([*head, body, *tail], axis)


def every_nth(builder: Builder, value: Value, axis: int, stride: int) -> Value:
    places = range(0, sizes_of(value)[axis], stride)
    return pick(builder, value, axis, places, Period(1, stride))


def _slices(builder: Builder, value: Value, axis: int, places: Sequence[int]) -> list[Value]:
    runs = _runs(places)
    if len(runs) > MOST_PARTS:
        raise CannotRewriteError(f"it would take {len(runs)} slices, and the limit is {MOST_PARTS}")
    made = {run: builder.slice(value, axis, run.start, len(run)) for run in dict.fromkeys(runs)}
    return [made[run] for run in runs]


def _runs(places: Sequence[int]) -> list[range]:
    runs: list[range] = []
    for place in places:
        if runs and runs[-1].stop == place:
            runs[-1] = range(runs[-1].start, place + 1)
        else:
            runs.append(range(place, place + 1))
    return runs


def _longest_repeats(places: list[int], length: int, period: Period) -> _Repeats | None:
    """The edges may be irregular, as where a resize repeats its first and last row."""
    picks, step = period
    candidates = []
    for first in range(min(2 * picks + 1, len(places) - picks + 1)):
        pattern = places[first : first + picks]
        start = max(0, max(pattern) - step + 1)
        if min(pattern) < start:
            continue
        end = first + picks
        while end < len(places) and places[end] == places[end - picks] + step:
            end += 1
        groups = min((end - first) // picks, (length - start) // step)
        candidates.append(_Repeats(groups, first, start))
    best = max(candidates, key=lambda each: each.groups, default=None)
    return best if best and best.groups > 1 else None
