"""What each input of a function may hold: by its type, by the user's word, and by its use."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from ..dialect import families
from ..dialect.bounds import UNBOUNDED, Bounds
from ..dialect.kernels import HIGHEST_RANK
from ..dialect.kernels.step import Array, held_as, range_of
from ..dialect.view import signature_of
from ..ir import Graph, Operation, Shape, Type, Value, elements
from ..ir.elements import is_float
from ..ir.graph import ends_of, passed_on
from ..ir.messages import TosaInputError, UsageError, counted
from ..ir.types import block_size, merge_shapes, shapes_agree, storage_element
from .differences import is_lowered_rank
from .inputs import label
from .steps import MOST_ELEMENTS

InputRanges = Sequence[tuple[float, float] | None]

USUAL = 100  # the largest magnitude of an ordinary wide integer
_ON_THE_WAY = (*families.MOVING, *families.CHOOSING, "cast", "add", "sub", "mul", "reduce_sum")


class Range(NamedTuple):
    """The integers that an input's users take, as an index, a shift, a divisor or the like."""

    lowest: int
    highest: int
    is_index: bool = False
    is_distinct: bool = False
    has_zero: bool = True


class Domain(NamedTuple):
    """Data lies within `bounds`, and mostly within `usable`. A `constant` is all there is."""

    shape: Shape
    element: str
    bounds: Bounds = UNBOUNDED
    usable: Range | None = None
    is_finite: bool = False
    constant: Array | None = None
    is_stated: bool = False  # its bounds follow from what the user has said of the inputs


def shared_domains(
    graph: Graph,
    before: Operation,
    after: Operation,
    bounds: Mapping[Value, Bounds] = {},
    *,
    finite: bool = False,
    any_rank: bool = False,
) -> list[Domain]:
    """What two functions both take; the graph is the first one's. Raises TosaInputError."""
    domains = []
    for index, (was, now) in enumerate(paired_inputs(before, after, any_rank=any_rank)):
        old, new = as_drawn(was.type), as_drawn(now.type)
        shape = new.shape if old.shape is None else old.shape
        if old.shape and new.shape and shapes_agree(old.shape, new.shape):
            shape = merge_shapes(old.shape, new.shape)
        element = min(old.element, new.element, key=_precision)
        require_drawable(old.with_shape(shape).with_element(element), label("input", index, was))
        shared = _shared_bounds(bounds.get(was, UNBOUNDED), old.element, new.element)
        is_finite = finite or was in bounds
        usable = usable_range(graph, was)
        domains.append(Domain(shape or (), element, shared, usable, is_finite, None, was in bounds))
    return domains


def paired_inputs(
    before: Operation, after: Operation, *, any_rank: bool = False
) -> list[tuple[Value, Value]]:
    """Raises TosaInputError unless two functions can take the same data."""
    (old, _), (new, _) = ends_of(before), ends_of(after)
    unlike = f"the two @{after.form.symbol} cannot take the same data"
    if len(old) != len(new):
        raise TosaInputError(f"{unlike}: this has {counted(len(new), 'input')}, but had {len(old)}")
    pairs = list(zip(old, new, strict=True))
    for index, (was, now) in enumerate(pairs):
        ranks = (len(each.type.shape or ()) for each in (was, now))
        may_reshape = (any_rank or is_lowered_rank(*ranks)) and now.type.size is not None
        is_reshaped = may_reshape and was.type.size == now.type.size
        is_alike = is_reshaped or shapes_agree(was.type.shape, now.type.shape)
        if not is_alike or is_float(held_as(was.type.element)) != is_float(
            held_as(now.type.element)
        ):
            name = label("input", index, now)
            raise TosaInputError(f"{unlike}: {name} is {now.type}, but was {was.type}")
    return pairs


def as_drawn(type: Type) -> Type:
    """Block-scaled data is drawn as f32, and rounded as it is passed in."""
    return type.with_element("f32") if block_size(type.element) else type


def require_drawable(type: Type, name: str) -> None:
    shape = [size or 1 for size in type.shape or ()]
    is_known = type.shape is not None and elements.is_decodable(held_as(type.element))
    if not is_known or math.prod(shape) > MOST_ELEMENTS or len(shape) > HIGHEST_RANK:
        raise TosaInputError(f"no data can be drawn for {name}, a {type}")


def _precision(element: str) -> int:
    return elements.SIGNIFICANT_BITS.get(element) or elements.bit_width(storage_element(element))


def _shared_bounds(stated: Bounds, old: str, new: str) -> Bounds:
    """Integers of one width go across by their bits. Otherwise both types must hold each value."""
    ends: list[tuple[float, float]] = []
    if not is_float(old) and _precision(old) != _precision(new):
        ends = [range_of(old), range_of(new)]
    elif is_float(old):
        largest = min(elements.LARGEST_FLOAT[old], elements.LARGEST_FLOAT[new])
        if largest < elements.LARGEST_FLOAT[min(old, new, key=_precision)]:
            ends = [(-largest, largest)]
    lowest, highest = zip(stated, *ends, strict=True)
    return Bounds(max(lowest), min(highest))


def bounds_by_argument(function: Operation, ranges: InputRanges | None) -> dict[Value, Bounds]:
    """The ranges that the user states, within each input's type. Raises UsageError."""
    if ranges is None:
        return {}
    arguments, _ = ends_of(function)
    if not isinstance(ranges, Sequence) or isinstance(ranges, str) or len(ranges) != len(arguments):
        raise UsageError(
            f"@{function.form.symbol} has {counted(len(arguments), 'input')}; give one range for"
            " each, in order, with None or _ for an input that has none"
        )
    return {
        argument: _stated_bounds(given, argument, index)
        for index, (argument, given) in enumerate(zip(arguments, ranges, strict=True))
        if given is not None
    }


def _stated_bounds(given: Any, argument: Value, index: int) -> Bounds:
    is_list = hasattr(given, "__iter__") and not isinstance(given, str)
    ends = [each.item() if hasattr(each, "item") else each for each in given] if is_list else []
    if len(ends) != 2 or not all(isinstance(each, Real) for each in ends) or not ends[0] <= ends[1]:
        raise UsageError(f"the range of input {index} is {given!r}, not a lowest and a highest")
    element = argument.type.element
    if not elements.integer_bits(storage_element(element)):
        largest = elements.LARGEST_FLOAT.get(element, math.inf)
        lowest, highest = map(float, ends)
        is_empty = lowest > largest or highest < -largest
    else:
        least, most = range_of(element)
        is_empty = ends[0] > most or ends[1] < least
        lowest, highest = (0, 0) if is_empty else (max(ends[0], least), min(ends[1], most))
        lowest, highest = math.ceil(lowest), math.floor(highest)
    if is_empty or lowest > highest:
        raise UsageError(f"input {index} is {argument.type}, which holds nothing in {given!r}")
    return Bounds(lowest, highest)


def usable_range(graph: Graph, value: Value) -> Range | None:
    """What every index, shift, divisor or zero point takes that this value goes into."""
    ranges = list(_ranges(graph, value))
    if not ranges:
        return None
    lowest, highest, is_index, is_distinct, has_zero = zip(*ranges, strict=True)
    return Range(max(lowest), min(highest), any(is_index), any(is_distinct), all(has_zero))


def _ranges(graph: Graph, start: Value) -> Iterator[Range]:
    pending, seen = [start], {start}
    while pending:
        value = pending.pop()
        for user in graph.users.get(value, ()):
            onward = list(passed_on(graph, user, value))
            if signature := signature_of(user.form):
                for name, operand in zip(signature.arguments, user.operands, strict=False):
                    if operand is value and (found := _range_for(user, name)):
                        yield found
                data = families.data_positions(user.operator, len(user.operands))
                if user.operator in _ON_THE_WAY and value in [user.operands[at] for at in data]:
                    onward += [each for each in user.results if not is_float(each.type.element)]
            pending += [each for each in onward if each not in seen]
            seen.update(onward)


def _range_for(user: Operation, name: str) -> Range | None:
    operator, first = user.operator, user.operands[0].type
    if name == "indices":
        rows = (first.shape or (None, None))[1] or 1
        return Range(0, rows - 1, is_index=True, is_distinct=operator == "scatter")
    if name.endswith("_zp") or (operator, name) == ("mul", "shift"):
        return Range(0, 0)
    if operator in families.SHIFTS and name == "input2":
        return Range(0, elements.bit_width(storage_element(first.element)) - 1)
    is_wide_integer = (elements.integer_bits(first.element) or 0) >= 32
    if operator == "cast" and is_wide_integer and _is_mask_type(user.results[0].type.element):
        return Range(0, 1) if first.element == "i64" else None  # as an attention mask is
    return {
        ("intdiv", "input2"): Range(-USUAL, USUAL, has_zero=False),
        ("rescale", "multiplier"): Range(1, 1 << 30),
        ("rescale", "shift"): Range(32, 40),
        ("row_gather", "row_count"): Range(1, 1),
    }.get((operator, name))


def _is_mask_type(element: str) -> bool:
    return element == "i1" or is_float(element)
