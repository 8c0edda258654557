"""How element types store their numbers.

Data is little-endian, with whole bytes for each element. NumPy is imported only for arrays and for
the floats under 16 bits, as it takes longer to load than most graphs take to check.
"""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

Scalar = int | float

_INTEGER = re.compile(r"[su]?i([1-9]\d{0,2})")
_WIDTH = re.compile(r"(?:[su]?i|b?f|tf)(\d{1,3})")
_STRUCT_CODES = {
    **{"i8": "b", "i16": "h", "i32": "i", "i64": "q", "index": "q"},
    **{"f16": "e", "f32": "f", "f64": "d"},
}
SMALL_FLOATS = {  # by their names in ml_dtypes
    "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
    "f6E2M3FN": "float6_e2m3fn",
    "f6E3M2FN": "float6_e3m2fn",
    "f4E2M1FN": "float4_e2m1fn",
    "f8E8M0FNU": "float8_e8m0fnu",
}
SCALE = "f8E8M0FNU"  # a power of two, with no sign and no zero
MXINT8 = "!tosa.mxint8"  # it is held as the i8 that counts its 64ths
LARGEST_FLOAT = {
    **{"f4E2M1FN": 6.0, "f6E2M3FN": 7.5, "f6E3M2FN": 28.0, SCALE: 2.0**127},
    "f8E4M3FN": 448.0,
    "f8E5M2": 57344.0,
    "f16": 65504.0,
    "bf16": math.ldexp(2 - 2**-7, 127),
    "f32": math.ldexp(2 - 2**-23, 127),
    "f64": math.ldexp(2 - 2**-52, 1023),
}
SIGNIFICANT_BITS = {
    **{"f4E2M1FN": 2, "f6E2M3FN": 4, "f6E3M2FN": 3, SCALE: 1},
    **{"f8E4M3FN": 4, "f8E5M2": 3, "f16": 11, "bf16": 8, "f32": 24, "f64": 53},
}
SMALLEST_NORMAL = {
    **{"f4E2M1FN": 1.0, "f6E2M3FN": 1.0, "f6E3M2FN": 0.25, SCALE: 2.0**-127},
    **{"f8E4M3FN": 2.0**-6, "f8E5M2": 2.0**-14, "f16": 2.0**-14},
    **{"bf16": 2.0**-126, "f32": 2.0**-126, "f64": 2.0**-1022},
}


@lru_cache(maxsize=256)
def integer_bits(element: str) -> int | None:
    """The width of an integer type; None for any other type."""
    if element == "index":
        return 64
    integer = _INTEGER.fullmatch(element)
    return int(integer[1]) if integer else None


@lru_cache(maxsize=256)
def bit_width(element: str) -> int:
    width = _WIDTH.match(element)
    return int(width[1]) if width else integer_bits(element) or 8


@lru_cache(maxsize=256)
def byte_width(element: str) -> int:
    """Bytes that one element takes, counting anything under 8 bits as one."""
    return max(1, (bit_width(element) + 7) // 8)


def is_float(element: str) -> bool:
    return element in LARGEST_FLOAT


def is_decodable(element: str) -> bool:
    return is_float(element) or element == MXINT8 or (integer_bits(element) or 65) <= 64


def integer_range(element: str) -> tuple[int, int]:
    if element == "i1":
        return 0, 1
    half = 1 << (bit_width(element) - 1)
    return -half, half - 1


def from_bits(pattern: int, element: str) -> Scalar:
    """The number that a bit pattern stands for. Integers are signed, but for i1."""
    if integer_bits(element):
        lowest, highest = integer_range(element)
        return (pattern - lowest) % (highest - lowest + 1) + lowest
    return decode(pattern.to_bytes(byte_width(element), "little"), element)[0]


def round_to(value: float, element: str) -> float:
    """The number that a decimal literal becomes in a float format."""
    return decode(encode([value], element), element)[0] if value else value


def decode(data: bytes, element: str) -> Sequence[Scalar]:
    if code := _STRUCT_CODES.get(element):
        return struct.unpack(f"<{len(data) // byte_width(element)}{code}", data)
    if element == "bf16":  # the upper half of an f32
        halves = [half << 16 for (half,) in struct.iter_unpack("<H", data)]
        return decode(struct.pack(f"<{len(halves)}I", *halves), "f32")
    return to_scalars(to_array(data, element))


def encode(values: Sequence[Scalar], element: str) -> bytes:
    if code := _STRUCT_CODES.get(element):
        with suppress(OverflowError):  # NumPy makes an infinity of a float that is too large
            return struct.pack(f"<{len(values)}{code}", *values)
    if element == "bf16" and len(values) == 1 and not math.isnan(values[0]):
        bits = int.from_bytes(encode(values, "f32"), "little")
        return struct.pack("<H", (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)  # ties to even
    return from_array(as_array(values, element), element)


def dtype(element: str) -> Any:
    """NumPy's type for an element. An integer of an odd width gets the next wider one."""
    import numpy

    if element in SMALL_FLOATS:
        import ml_dtypes

        return numpy.dtype(getattr(ml_dtypes, SMALL_FLOATS[element]))
    if element == "i1":
        return numpy.dtype(bool)
    width = 1 << (byte_width(element) - 1).bit_length()
    return numpy.dtype(f"<{'f' if is_float(element) else 'i'}{width}")


def as_array(values: Any, element: str) -> Array:
    """Numbers as an array of an element type. A float that is too large becomes an infinity."""
    import numpy

    with numpy.errstate(over="ignore", invalid="ignore"):
        return numpy.asarray(values).astype(dtype(element), copy=False)


def to_scalars(array: Array) -> list[Scalar]:
    scalars: list[Scalar] = (
        array.astype(int if array.dtype.kind in "bi" else float).ravel().tolist()
    )
    return scalars


def to_array(data: bytes, element: str) -> Array:
    import numpy

    if element in _STRUCT_CODES or element in SMALL_FLOATS:
        return numpy.frombuffer(data, dtype(element))
    if element == "i1":
        return (numpy.frombuffer(data, numpy.uint8) & 1).view(bool)
    stored = numpy.frombuffer(data, numpy.uint8).reshape(-1, byte_width(element))
    width = dtype(element).itemsize
    padded = numpy.pad(stored, [(0, 0), (0, width - stored.shape[1])]).view(dtype(element)).ravel()
    spare_bits = 8 * width - bit_width(element)
    sign_extended: Array = padded << spare_bits >> spare_bits
    return sign_extended


def from_array(array: Array, element: str) -> bytes:
    if array.itemsize == byte_width(element):
        return array.tobytes()
    return array.ravel().view("u1").reshape(-1, array.itemsize)[:, : byte_width(element)].tobytes()
