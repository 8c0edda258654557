"""FlatBuffer tables as dictionaries.

The flatbuffers runtime trusts its buffer and takes one call for each field, so we decode a whole
table at a time here, and check every offset before it is followed.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ..files import Bytes
from .schema import SCALAR_CODES, Record, Schema, Span

_CUT_SHORT = "it refers to bytes that it does not have"


class DamagedError(Exception):
    """The buffer breaks the format."""


class _Layout(NamedTuple):
    """How to read the tables that share one vtable."""

    unpack: Callable[[int], tuple[Any, ...]]
    names: list[str]  # of the fields that are there, in the order of their offsets
    defaults: Record
    enums: list[tuple[str, str]]  # each field with its type
    pointers: list[tuple[str, int, str]]  # each field with its offset and its type


class Decoder:
    def __init__(self, buffer: Bytes, schema: Schema) -> None:
        self.buffer = buffer
        self._schema = schema
        self._layouts: dict[tuple[str, int], _Layout] = {}
        self._unsigned = _unpacker("<I", buffer)
        self._signed = _unpacker("<i", buffer)
        # Offsets may point at the same object many times, so a small file could ask for any
        # amount of work. An honest file spends bytes on each thing that it holds.
        self._budget = 8 * len(buffer) + 4096

    def root(self, table: str) -> Record:
        try:
            return self._table(table, self._unsigned(0)[0])
        except struct.error:
            raise DamagedError(_CUT_SHORT) from None

    def span(self, start: int, length: int) -> Span:
        if start < 0 or start + length > len(self.buffer):
            raise DamagedError(
                f"it refers to byte {start + length:,}, but has only {len(self.buffer):,}"
            )
        return Span(start, length)

    def _table(self, name: str, position: int) -> Record:
        """The hot path."""
        key = (name, position - self._signed(position)[0])
        unpack, names, defaults, enums, pointers = self._layouts.get(key) or self._layout(*key)
        record = defaults.copy()
        if not names:
            return record
        record.update(zip(names, unpack(position), strict=False))
        for field, type in enums:
            number = record[field]
            record[field] = self._schema.enums[type].get(number) or f"{type} {number}"
        for field, offset, type in pointers:
            target = position + offset + record[field]
            if type == "string":
                record[field] = self._string(target)
            elif type[0] == "[":
                record[field] = self._vector(type, target)
            elif type in self._schema.unions:
                member = self._schema.unions[type].get(record.pop("tag", 0), "")
                record[field] = self._table(member, target) | {"table": member}
            else:
                record[field] = self._table(type, target)
        return record

    def _string(self, position: int) -> str:
        (length,) = self._unsigned(position)
        terminated = self.buffer[position + 4 : position + 5 + length]
        self._budget -= length >> 4
        if len(terminated) <= length or self._budget < 0:
            raise self._fault()
        return terminated[:-1].decode("utf-8", "backslashreplace")

    def _vector(self, type: str, position: int) -> Any:
        (count,) = self._unsigned(position)
        start = position + 4
        if type == "[ubyte]":
            return self.span(start, count)
        self._budget -= 8 * count
        if self._budget < 0:
            raise self._fault()
        stored = self.buffer[start : start + 4 * count]
        if type == "[int32]":
            return struct.unpack(f"<{count}i", stored)
        offsets = enumerate(struct.unpack(f"<{count}I", stored))
        if type == "[string]":
            return [self._string(start + 4 * index + offset) for index, offset in offsets]
        entry = type[1:-1]
        return [self._table(entry, start + 4 * index + offset) for index, offset in offsets]

    def _layout(self, name: str, vtable: int) -> _Layout:
        (size,) = struct.unpack("<H", self._bytes(vtable, 2))
        if size < 4 or size % 2:
            raise DamagedError(f"the table layout at byte {vtable:,} is not valid")
        self.span(vtable, size)
        fields = self._schema.fields(name)
        slots = min(size // 2 - 2, fields[-1].slot + 1 if fields else 0)
        offsets = dict(enumerate(struct.unpack(f"<{slots}H", self._bytes(vtable + 4, 2 * slots))))

        present: list[tuple[int, str, str]] = []
        enums, pointers = [], []
        for field, type, slot, _ in fields:
            if type in self._schema.unions and offsets.get(slot - 1):
                present.append((offsets[slot - 1], "tag", "B"))
            if offset := offsets.get(slot):
                present.append((offset, field, SCALAR_CODES.get(type, "I")))
                if type in self._schema.enums:
                    enums.append((field, type))
                elif type not in SCALAR_CODES:
                    pointers.append((field, offset, type))
        present.sort()
        codes = "<"
        for offset, _, code in present:  # fields that overlap make a format that is refused
            codes += f"{offset - struct.calcsize(codes)}x{code}"

        names = [field for _, field, _ in present]
        defaults = {field.name: field.default for field in fields}
        layout = _Layout(_unpacker(codes, self.buffer), names, defaults, enums, pointers)
        self._layouts[name, vtable] = layout
        return layout

    def _bytes(self, start: int, length: int) -> bytes:
        self.span(start, length)
        return self.buffer[start : start + length]

    def _fault(self) -> DamagedError:
        if self._budget < 0:
            return DamagedError("its parts refer to each other more often than its size allows")
        return DamagedError(_CUT_SHORT)


def _unpacker(codes: str, buffer: Bytes) -> Callable[[int], tuple[Any, ...]]:
    """What it gives raises struct.error past the buffer's end."""
    layout = struct.Struct(codes)
    if isinstance(buffer, bytes):
        return partial(layout.unpack_from, buffer)
    return lambda position: layout.unpack(buffer[position : position + layout.size])
