"""Types of values. Element types are strings in MLIR's spelling, whatever the input was."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Dimension = int | None  # None is dynamic
Shape = tuple[Dimension, ...]

_QUANTIZED = re.compile(r"!quant\.\w+<([iu]|ui|si)(\d{1,3})")
_BLOCK_SCALED = re.compile(r"!tosa\.block_scaled<BLOCK_SHAPE_([1-9]\d{0,8}):")


class Type(NamedTuple):
    """A tensor type, a `!tosa.shape`, or any other type.

    `scales` counts the scale values that a block-scaled element lists, as only data may.
    """

    text: str
    kind: Literal["tensor", "shape", "other", "unknown"]
    element: str = ""
    shape: Shape | None = None  # None is unranked; a shape type has its length here
    scales: int | None = None

    def __str__(self) -> str:
        return self.text

    @property
    def size(self) -> int | None:
        """The number of elements, where every dimension is known."""
        return None if self.shape is None else element_count(self.shape)

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        return None if self.shape is None or None in self.shape else self.shape  # type: ignore[return-value]

    @property
    def is_dynamic(self) -> bool:
        return self.shape is not None and None in self.shape

    @property
    def is_unranked(self) -> bool:
        return self.kind == "tensor" and self.shape is None

    @property
    def has_scales_by_axis(self) -> bool:
        """Whether it is quantized along one axis, which its element type names by its number."""
        return self.element.startswith("!quant") and "{" in self.element

    def with_shape(self, shape: Shape | None) -> Type:
        return self._with_encoding(tensor_type(shape, self.element))

    def with_element(self, element: str) -> Type:
        return self._with_encoding(tensor_type(self.shape, element))

    def _with_encoding(self, other: Type) -> Type:
        bare = tensor_type(self.shape, self.element).text[:-1]
        encoding = self.text[len(bare) :] if self.text.startswith(bare + ",") else ">"
        return other._replace(text=other.text[:-1] + encoding)

    def matches(self, other: Type) -> bool:
        """Whether the two types are equal but for a tensor's encoding, which is not TOSA's."""
        return (self.kind, self.element, self.shape) == (other.kind, other.element, other.shape)

    def could_be(self, other: Type) -> bool:
        """Whether the two types are equal once their unknown parts are filled in."""
        if UNKNOWN in (self, other):
            return True
        same_elements = (self.kind, self.element) == (other.kind, other.element)
        return same_elements and shapes_agree(self.shape, other.shape)


class FunctionType(NamedTuple):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def __str__(self) -> str:
        inputs, results = (", ".join(map(str, types)) for types in self)
        is_bare = len(self.results) == 1 and not results.startswith("(")
        return f"({inputs}) -> {results if is_bare else f'({results})'}"


# Stands for the type of a value that only another dialect's parser could tell.
UNKNOWN = Type("?", "unknown")


def tensor_type(shape: Shape | None, element: str) -> Type:
    if shape is None:
        return Type(f"tensor<*x{element}>", "tensor", element)
    dimensions = "".join(["?x" if size is None else f"{size}x" for size in shape])
    return Type(f"tensor<{dimensions}{element}>", "tensor", element, shape)


def shape_type(length: int) -> Type:
    return Type(f"!tosa.shape<{length}>", "shape", "index", (length,))


def other_type(text: str) -> Type:
    return Type(text, "other", text)


def element_count(shape: Shape) -> int | None:
    return None if None in shape else math.prod(shape)  # type: ignore[arg-type]


def sizes_agree(first: Dimension, second: Dimension) -> bool:
    return first is None or second is None or first == second


def shapes_agree(first: Shape | None, second: Shape | None) -> bool:
    if first is None or second is None:
        return True
    return len(first) == len(second) and all(map(sizes_agree, first, second))


def merge_shapes(first: Shape, second: Shape) -> Shape:
    """All that is known about two shapes that agree."""
    return tuple([b if a is None else a for a, b in zip(first, second, strict=True)])


def storage_element(element: str) -> str:
    """The signless integer that stores a quantized or unsigned element; else the element."""
    if element.startswith(("ui", "si")):
        return element[1:]
    if element.startswith("!") and (quantized := _QUANTIZED.match(element)):
        return f"i{quantized[2]}"
    return element


def is_unsigned(element: str) -> bool:
    quantized = _QUANTIZED.match(element)
    return (quantized[1] if quantized else element).startswith("u")


def block_size(element: str) -> int | None:
    """How many values share one scale, for a block-scaled element type."""
    block_scaled = _BLOCK_SCALED.match(element)
    return int(block_scaled[1]) if block_scaled else None


def value_element(element: str) -> str:
    """The type of a block-scaled element's values."""
    return element.removesuffix(">").rpartition(":")[2]


def all_match(first: Sequence[Type], second: Sequence[Type]) -> bool:
    return len(first) == len(second) and all(map(Type.matches, first, second))
