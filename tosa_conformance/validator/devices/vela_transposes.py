"""The transposes that Vela can do on an Ethos-U55 or U65.

The NPU swaps two axes of a tensor of rank 3. For any other permutation, Vela sorts the axes by
swaps, and does each on a view of rank 3, in which the other axes are merged.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from ...dialect.shapes import around
from ...dialect.view import Op
from ...ir.findings import Excess

LONGEST_AXIS = 1 << 16
_DEEPEST_I32 = 1 << 14  # where the last axis stays, an i32 is copied as four i8


class _Swap(NamedTuple):
    view: tuple[int, ...]
    first: int
    second: int


def is_reshape(shape: Sequence[int | None], perms: Sequence[int]) -> bool:
    """Vela drops a transpose of the graph that moves only dimensions of 1."""
    moved = [axis for axis in perms if shape[axis] != 1]
    return moved == sorted(moved)


def only_reshapes(sound: Op) -> bool:
    if sound.name == "transpose" and (shape := sound.data[0].type.shape) is not None:
        return is_reshape(shape, sound.attribute("perms"))
    return sound.name in ("reshape", "identity")


def transpose_excess(shape: Sequence[int], perms: Sequence[int], element: str) -> Excess | None:
    """The first size that is too large for one of the steps."""
    result = [shape[axis] for axis in perms]
    if (longest := max(*shape[-3:], *result[-3:])) > LONGEST_AXIS:
        return Excess("an axis", longest, LONGEST_AXIS)
    for view, first, second in _sorting_swaps(list(shape), list(perms)):
        if max(view) > LONGEST_AXIS:
            return Excess("a merged axis", max(view), LONGEST_AXIS)
        if element == "i32" and first == 0:
            # The outer two are swapped by way of their neighbour, which is then the last.
            depth = view[2] if second == 1 else view[1]
            if depth > _DEEPEST_I32:
                return Excess("a last axis of i32", depth, _DEEPEST_I32)
    return None


def _sorting_swaps(shape: list[int], perms: list[int]) -> Iterator[_Swap]:
    order = list(range(len(shape)))
    for place, wanted in enumerate(perms):
        if (found := order.index(wanted)) != place:
            yield from _swaps(shape, place, found)
            shape, order = _swapped(shape, place, found), _swapped(order, place, found)


def _swaps(shape: list[int], first: int, second: int) -> Iterator[_Swap]:
    last, outer = len(shape) - 1, len(shape) - 3
    if first >= outer and prod(shape[: max(outer, 0)]) == 1:
        yield _Swap((1, 1, *shape)[-3:], first - outer, second - outer)
    elif (first, second) == (0, 1):
        yield _Swap(around(shape, 1), 0, 1)
    elif first == last - 1:
        yield _Swap(around(shape, first), 1, 2)
    elif first > 0:  # it goes to the front, and the other comes back
        yield _Swap(around(shape, first), 0, 1)
        yield from _swaps([shape[first], *shape[:first], *shape[first + 1 :]], 0, second)
        yield _Swap(around(_swapped(shape, first, second), first), 0, 1)
    elif second < last:
        yield _Swap(around(shape, second), 1, 2)
        yield from _swaps([*shape[:second], *shape[second + 1 :], shape[second]], 0, last)
        yield _Swap(around(_swapped(shape, first, second), second), 1, 2)
    else:
        yield _Swap((shape[0], prod(shape[1:-1]), shape[-1]), 0, 2)


def _swapped(entries: list[int], first: int, second: int) -> list[int]:
    swapped = entries.copy()
    swapped[first], swapped[second] = entries[second], entries[first]
    return swapped
