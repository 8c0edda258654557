"""The values that attributes hold. All are immutable; a plain `str` is a string attribute."""

from __future__ import annotations

from typing import NamedTuple, cast

from .constants import Constant
from .elements import Scalar
from .types import FunctionType, Type

# The dialect's enum that each of these attributes takes its value from.
ENUM_KINDS = {
    "nan_mode": "nan_mode",
    "rounding_mode": "rounding_mode",
    "mode": "resize_mode",
    "block_size": "block_size",
}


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
