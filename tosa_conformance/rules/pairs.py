"""The elements that meet when two constants are broadcast against each other."""

from __future__ import annotations

import math
from typing import Any

from .call import Call

_MOST_PAIRS = 1 << 24  # a row against a column can make more pairs than memory holds


def paired_constants(call: Call) -> tuple[Any, Any] | None:
    """input1 and input2 as numpy arrays that broadcast, if both are known constants."""
    if not all(fact and fact.constant for fact in map(call.facts.get, ("input1", "input2"))):
        return None
    first, second = call.values("input1"), call.values("input2")
    if not first or not second:
        return None

    import numpy  # slow to import, and few graphs compute on two constants

    if len(first) == 1 or len(second) == 1:
        return numpy.asarray(first), numpy.asarray(second)
    shapes = call.shapes["input1"], call.shapes["input2"]
    if len(shapes[0]) != len(shapes[1]) or None in shapes[0] + shapes[1]:
        return None
    # Dimensions that are 1 in both are dropped, as numpy has fewer than level none allows.
    sizes = [(a or 1, b or 1) for a, b in zip(*shapes, strict=True) if (a, b) != (1, 1)]
    if any(a != b and 1 not in (a, b) for a, b in sizes):
        return None
    if math.prod(map(max, sizes)) > max(_MOST_PAIRS, len(first), len(second)):
        call.skipped = True
        return None
    first_shape, second_shape = zip(*sizes, strict=True)
    return numpy.reshape(first, first_shape), numpy.reshape(second, second_shape)
