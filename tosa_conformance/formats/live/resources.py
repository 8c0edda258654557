"""Finds the one resource in the MLIR bytecode of a constant."""

from __future__ import annotations

_VERSION_AT = 4
_RESOURCE_SECTION = 5
_IS_ALIGNED = 0x80


def only_resource(bytecode: bytes) -> bytes | None:
    """A resource is its alignment, its size, padding and its data."""
    _, position = _number(bytecode, _VERSION_AT)
    position = bytecode.index(0, position) + 1  # past the name of the build
    while position < len(bytecode):
        kind = bytecode[position]
        length, position = _number(bytecode, position + 1)
        if kind & _IS_ALIGNED:
            alignment, position = _number(bytecode, position)
            position += -position % alignment
        if kind & ~_IS_ALIGNED == _RESOURCE_SECTION and length:
            alignment, after = _number(bytecode, position)
            size, after = _number(bytecode, after)
            start = after + -after % alignment
            return bytecode[start : start + size] if start + size == position + length else None
        position += length
    return None


def _number(bytecode: bytes, position: int) -> tuple[int, int]:
    """With the position behind it. The trailing zeros of its first byte count its other bytes."""
    first = bytecode[position]
    width = (first & -first).bit_length() or 9
    whole = int.from_bytes(bytecode[position : position + width], "little")
    return whole >> min(width, 8), position + width
