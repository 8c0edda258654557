"""How element types store their numbers."""

from __future__ import annotations

import math
import re
import struct
import sys
from array import array
from collections.abc import Sequence
from functools import lru_cache

_INTEGER = re.compile(r"[su]?i([1-9]\d{0,2})")
_WIDTH = re.compile(r"(?:[su]?i|b?f|tf)(\d{1,3})")
_ARRAY_CODES = {"i8": "b", "i16": "h", "i32": "i", "i64": "q", "index": "q", "f32": "f", "f64": "d"}

# Exponent bits and mantissa bits of the formats whose values some rule reads.
_FLOAT_FORMATS = {
    "f8E4M3FN": (4, 3),
    "f8E5M2": (5, 2),
    "f16": (5, 10),
    "bf16": (8, 7),
    "f32": (8, 23),
    "f64": (11, 52),
}


@lru_cache(maxsize=256)
def integer_bits(element: str) -> int | None:
    """The width of an integer type; None for any other type."""
    if element == "index":
        return 64
    integer = _INTEGER.fullmatch(element)
    return int(integer[1]) if integer else None


@lru_cache(maxsize=256)
def byte_width(element: str) -> int:
    """Bytes that one element takes, counting anything under 8 bits as one."""
    width = _WIDTH.match(element)
    bits = int(width[1]) if width else integer_bits(element) or 8
    return max(1, (bits + 7) // 8)


def is_decodable(element: str) -> bool:
    return element in _FLOAT_FORMATS or integer_bits(element) is not None


def to_signed(value: int, bits: int) -> int:
    """The low `bits` of a value, as two's complement."""
    half = 1 << (bits - 1)
    return (value + half) % (1 << bits) - half


def from_bits(pattern: int, element: str) -> int | float:
    """The number that a bit pattern stands for."""
    if bits := integer_bits(element):
        return pattern & 1 if bits == 1 else to_signed(pattern, bits)

    exponent_bits, mantissa_bits = _FLOAT_FORMATS[element]
    top_exponent, top_mantissa = (1 << exponent_bits) - 1, (1 << mantissa_bits) - 1
    sign = -1.0 if pattern >> (exponent_bits + mantissa_bits) & 1 else 1.0
    exponent, mantissa = pattern >> mantissa_bits & top_exponent, pattern & top_mantissa
    if exponent == top_exponent:
        if element != "f8E4M3FN":
            return math.nan if mantissa else sign * math.inf
        if mantissa == top_mantissa:  # this format has one NaN and no infinity
            return math.nan
    significand = mantissa + (1 << mantissa_bits if exponent else 0)
    return sign * math.ldexp(significand, max(exponent, 1) - top_exponent // 2 - mantissa_bits)


def round_to(value: float, element: str) -> float:
    """The number that a decimal literal becomes in a float format."""
    if not math.isfinite(value) or element == "f64":
        return value
    exponent_bits, mantissa_bits = _FLOAT_FORMATS[element]
    bias = (1 << (exponent_bits - 1)) - 1
    exponent = max(math.frexp(value)[1] - 1, 1 - bias)
    step = math.ldexp(1.0, exponent - mantissa_bits)
    rounded = round(value / step) * step
    if element == "f8E4M3FN":
        return rounded if abs(rounded) <= 448 else math.nan
    return rounded if abs(rounded) < math.ldexp(1.0, bias + 1) else math.copysign(math.inf, value)


def decode(data: bytes, element: str) -> Sequence[int | float]:
    """The numbers in little-endian data that gives each element whole bytes."""
    if element in _ARRAY_CODES:
        numbers = array(_ARRAY_CODES[element], data)
        if sys.byteorder == "big":
            numbers.byteswap()
        return numbers
    if element == "i4":
        return array("b", data.translate(bytes(to_signed(byte, 4) & 255 for byte in range(256))))
    width = byte_width(element)
    return [
        from_bits(int.from_bytes(chunk, "little"), element)
        for (chunk,) in struct.iter_unpack(f"{width}s", data)
    ]
