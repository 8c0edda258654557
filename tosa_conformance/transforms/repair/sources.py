"""Seeded and boundary data for the inputs of a changed part."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy

from ...dialect.analysis import Analysis
from ...dialect.bounds import Bounds
from ...dialect.kernels import HIGHEST_RANK, Array
from ...dialect.kernels.step import dtype_of, range_of, stored
from ...ir import Constant, Type, Value, elements
from ...ir.elements import is_float
from ...ir.types import storage_element
from .parts import Part

KINDS = ("usual", "edges", "wide", "small", "non-finite")

_DYNAMIC_SIZE = 2


class Source(NamedTuple):
    """An input of a part. Its data is drawn in the narrower of its two types."""

    types: tuple[Type, Type]
    bounds: Bounds
    is_finite: bool
    constant: Constant | None
    is_constant: bool

    @classmethod
    def of(cls, value: Value, part: Part, analysis: Analysis) -> Source:
        types = part.old.snapshot.types[value], part.new.snapshot.types[value]
        if analysis.sources[value] and (constant := analysis.constant(value)):
            return cls(types, Bounds(), False, constant, True)
        is_constant = analysis.is_compile_time(value)
        return cls(types, analysis.bounds(value), analysis.is_finite(value), None, is_constant)

    def draw(self, random: numpy.random.Generator, kind: str, avoids_limits: bool) -> Array | None:
        old, new = self.types
        element = min(
            old.element, new.element, key=lambda each: elements.bit_width(storage_element(each))
        )
        known = new.shape if old.size is None else old.shape
        if not elements.is_decodable(storage_element(element)) or len(known or ()) > HIGHEST_RANK:
            return None
        if self.is_constant:
            array = self.constant.numpy() if self.constant else None
            return None if array is None else array.astype(dtype_of(new.element), copy=False)
        if known is None:
            return None
        shape = tuple(_DYNAMIC_SIZE if size is None else size for size in known)
        if is_float(element):
            floats = _floats(
                random, "edges" if kind == "non-finite" and self.is_finite else kind, shape
            )
            return stored(
                floats.clip(float(self.bounds.lowest), float(self.bounds.highest)), element
            )
        lowest, highest = range_of(element)
        if avoids_limits and element == "i32":  # a fill value may have become the limit
            lowest, highest = lowest + 1, highest - 1
        lowest = int(max(lowest, self.bounds.lowest))
        highest = int(max(lowest, min(highest, self.bounds.highest)))
        return stored(_integers(random, kind, shape, lowest, highest), element)


def _floats(random: numpy.random.Generator, kind: str, shape: tuple[int, ...]) -> Array:
    if kind == "small":
        return numpy.asarray(random.uniform(0.9, 1.1, shape))
    if kind in ("usual", "wide"):
        return numpy.asarray(random.standard_normal(shape) * (1 if kind == "usual" else 50))
    edges = [0.0, -0.0, 0.5, -0.5, 1, -1, 2.5, -2.5]
    if kind == "non-finite":
        edges += [math.inf, -math.inf, math.nan]
    return numpy.asarray(random.choice(edges, shape))


def _integers(
    random: numpy.random.Generator, kind: str, shape: tuple[int, ...], lowest: int, highest: int
) -> Array:
    if kind in ("edges", "non-finite"):
        edges = [lowest, lowest + 1, -1, 0, 1, highest - 1, highest]
        return numpy.asarray(random.choice([n for n in edges if lowest <= n <= highest], shape))
    start, end = {"usual": (-100, 100), "small": (0, 7), "wide": (lowest, highest)}[kind]
    start, end = (min(max(each, lowest), highest) for each in (start, end))
    return numpy.asarray(random.integers(start, end, shape, endpoint=True))
