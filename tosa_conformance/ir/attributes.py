"""The values that attributes hold. All are immutable; a plain `str` is a string attribute.

A constant tensor's data stays in the input until someone asks for it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from . import elements
from .elements import Scalar
from .types import FunctionType, Type, storage_element, tensor_type

if TYPE_CHECKING:
    from .elements import Array

# The elements in row-major order, or the one of a splat. None if the input leaves them out.
Data = bytes | Sequence[Scalar] | None

_MOST_KEPT = 1 << 16  # elements; more are read again each time, so that weights never pile up
_LONGEST_LIST = 1024

# The dialect's enum that each of these attributes takes its value from.
ENUM_KINDS = {
    "nan_mode": "nan_mode",
    "rounding_mode": "rounding_mode",
    "mode": "resize_mode",
    "block_size": "block_size",
}


class Constant:
    """`source` is the reader's handle on the data as it was written, which a writer can reuse.

    `is_flat` says that this data would serve any shape of the same size. `is_resource` says that
    MLIR keeps it apart, as a `dense_resource`. Block-scaled data is in `parts`: the values, and
    then their scales in a list.
    """

    __slots__ = ("_data", "is_flat", "is_resource", "parts", "source", "type")

    def __init__(
        self,
        type: Type,
        data: Data | Callable[[], Data],
        source: Any = None,
        *,
        is_flat: bool = True,
        is_resource: bool = False,
        parts: tuple[Constant, Constant] | None = None,
    ) -> None:
        self.type = type
        self.source = source
        self.is_flat = is_flat
        self.is_resource = is_resource
        self.parts = parts
        self._data = data

    @classmethod
    def from_array(cls, type: Type, array: Array) -> Constant:
        """An array of one element makes a splat."""
        element = storage_element(type.element)
        return cls(type, elements.from_array(elements.as_array(array, element), element))

    @property
    def is_splat(self) -> bool:
        """Whether one element stands for all. This reads no data that is still in the input."""
        data = self._data
        if data is None or callable(data):
            return False
        return len(data) == (elements.byte_width(self._element) if isinstance(data, bytes) else 1)

    @property
    def is_missing(self) -> bool:
        return self._load() is None

    def values(self) -> Sequence[Scalar] | None:
        """The elements as Python's numbers, integers as signed. A splat gives its one value."""
        data = self._load()
        return elements.decode(data, self._element) if isinstance(data, bytes) else data

    def entries(self) -> tuple[int, ...] | None:
        """A short list of integers, written out even if it is a splat."""
        length = self.type.size
        if length is None or length > _LONGEST_LIST or not elements.integer_bits(self.type.element):
            return None
        if (values := self.values()) is None:
            return None
        return tuple(values) * (length if len(values) == 1 else 1)  # type: ignore[return-value]

    def tobytes(self) -> bytes | None:
        """Little-endian, with whole bytes for each element. A splat gives its one element."""
        data = self._load()
        if data is None or isinstance(data, bytes):
            return data
        return elements.encode(data, self._element)

    def flat(self) -> Array | None:
        """The elements as an array of rank 1. A splat gives its one element."""
        data = self.tobytes()
        return None if data is None else elements.to_array(data, self._element)

    def numpy(self) -> Array | None:
        """The tensor as a read-only array. That of a splat takes no memory."""
        import numpy

        flat, shape = self.flat(), self.type.static_shape
        if flat is None or shape is None:
            return None
        return numpy.broadcast_to(flat[0], shape) if flat.size == 1 else flat.reshape(shape)

    def reshaped(self, shape: tuple[int, ...]) -> Constant:
        """The same flat data in another shape, without reading it."""
        return Constant(tensor_type(shape, self.type.element), self._data, self.source)

    def detached(self) -> Constant:
        """The same data, for a writer that does not have the input."""
        return Constant(self.type, self._data, is_resource=self.is_resource)

    @property
    def _element(self) -> str:
        return storage_element(self.type.element)

    def _load(self) -> Data:
        if not callable(self._data):
            return self._data
        data = self._data()
        if data is None or len(data) <= _MOST_KEPT:
            self._data = data
        return data


class Number(NamedTuple):
    value: Scalar
    type: str


class Integers(NamedTuple):
    """What MLIR writes as `array<i64: 1, 2>`."""

    values: tuple[int, ...]
    type: str


class Enum(NamedTuple):
    """What MLIR writes as `#tosa.kind<VALUE>`."""

    kind: str
    value: str


class Symbol(NamedTuple):
    """A reference such as `@main`, or `@outer::@inner`."""

    path: tuple[str, ...]


class Opaque(NamedTuple):
    """An attribute whose structure no rule needs, as it was written. A flag has no text."""

    text: str


class TargetEnv(NamedTuple):
    """A module's `tosa.target_env`, as written. None is a part left out."""

    specification_version: str | None
    level: str | None
    profiles: tuple[str, ...] | None
    extensions: tuple[str, ...] | None


Attribute = (
    bool
    | str
    | Number
    | Integers
    | Enum
    | Symbol
    | Type
    | FunctionType
    | Constant
    | TargetEnv
    | Opaque
)


def typed(name: str, value: Attribute | int | tuple[int, ...]) -> Attribute:
    """A TOSA operator's attribute in the dialect's type for it, from a plain value."""
    if type(value) is int:
        return Number(value, "i32")
    if type(value) is tuple:
        return Integers(cast("tuple[int, ...]", value), "i32" if name == "perms" else "i64")
    if type(value) is str and name in ENUM_KINDS:
        return Enum(ENUM_KINDS[name], value)
    return value  # type: ignore[return-value]


def plain(attribute: Attribute | None) -> object:
    """The number, integers or name inside an attribute."""
    if isinstance(attribute, Number | Enum):
        return attribute.value
    return attribute.values if isinstance(attribute, Integers) else attribute
