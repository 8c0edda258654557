"""Seeded inputs that suit what the graph does with them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy

from ..dialect import families
from ..dialect.kernels import HIGHEST_RANK, Array
from ..dialect.kernels.step import range_of, stored
from ..dialect.view import signature_of
from ..ir import Graph, Operation, Shape, Value, elements
from ..ir.elements import is_float
from ..ir.graph import ends_of, passed_on
from ..ir.messages import TosaInputError
from ..ir.types import storage_element
from .inputs import label
from .steps import MOST_ELEMENTS

_USUAL = 100  # the largest magnitude of a wide integer that nothing restricts
_ON_THE_WAY = (*families.MOVING, *families.CHOOSING, "cast", "add", "sub", "mul", "reduce_sum")


class Range(NamedTuple):
    lowest: int
    highest: int
    is_index: bool = False
    is_distinct: bool = False


def draw_inputs(
    graph: Graph, function: Operation, halvings: int = 0, shapes: Mapping[Value, Shape] = {}
) -> list[Array]:
    """Each of `halvings` narrows the indices, for arithmetic on their way.

    A dynamic size is 1, unless `shapes` has it.
    """
    random, inputs = numpy.random.default_rng(0), []
    for index, argument in enumerate(ends_of(function)[0]):
        type = argument.type.with_shape(shapes[argument]) if argument in shapes else argument.type
        shape = tuple(size or 1 for size in type.shape or ())
        is_known = type.shape is not None and elements.is_decodable(storage_element(type.element))
        if not is_known or math.prod(shape) > MOST_ELEMENTS or len(shape) > HIGHEST_RANK:
            raise TosaInputError(
                f"no data can be drawn for {label('input', index, argument)}, a {type}"
            )
        inputs.append(draw(random, shape, type.element, _usable_range(graph, argument), halvings))
    return inputs


def draw(
    random: numpy.random.Generator,
    shape: tuple[int, ...],
    element: str,
    usable: Range | None = None,
    halvings: int = 0,
) -> Array:
    if usable is None and is_float(element):
        return stored(random.standard_normal(shape), element)
    lowest, highest = (-_USUAL, _USUAL) if is_float(element) else range_of(element)
    if usable:
        lowest, highest = max(lowest, usable.lowest), min(highest, usable.highest)
        highest = max(lowest, highest >> halvings if usable.is_index else highest)
    elif highest >> 16:
        lowest, highest = max(lowest, -_USUAL), _USUAL
    if usable and usable.is_distinct:
        return stored(numpy.resize(random.permutation(highest + 1), shape), element)
    return stored(random.integers(lowest, highest, shape, endpoint=True), element)


def _usable_range(graph: Graph, value: Value) -> Range | None:
    """What every index, shift, divisor or zero point takes that this value goes into."""
    ranges = list(_ranges(graph, value))
    if not ranges:
        return None
    lowest, highest, is_index, is_distinct = zip(*ranges, strict=True)
    return Range(max(lowest), min(highest), any(is_index), any(is_distinct))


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
        ("intdiv", "input2"): Range(1, _USUAL),
        ("rescale", "multiplier"): Range(1, 1 << 30),
        ("rescale", "shift"): Range(32, 40),
        ("row_gather", "row_count"): Range(1, 1),
    }.get((operator, name))


def _is_mask_type(element: str) -> bool:
    return element == "i1" or is_float(element)
