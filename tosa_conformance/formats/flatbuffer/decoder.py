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

Reader = Callable[[int], Any]  # of what stands at a position

_CUT_SHORT = "it refers to bytes that it does not have"


class DamagedError(Exception):
    """The buffer breaks the format."""


class _Layout(NamedTuple):
    """How to read the tables that share one vtable."""

    unpack: Callable[[int], tuple[Any, ...]]
    names: list[str]  # of the fields that are there, in the order of their offsets
    defaults: Record
    enums: list[tuple[str, str]]  # each field with its type
    pointers: list[tuple[str, int, Reader]]  # each field with its offset
    union: tuple[str, int, dict[int, str]] | None  # likewise, with its members by tag


class Decoder:
    def __init__(self, buffer: Bytes, schema: Schema) -> None:
        self.buffer = buffer
        self._size = len(buffer)
        self._schema = schema
        self._lists: dict[tuple[str, int], Callable[[int], tuple[Any, ...]]] = {}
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
        finally:
            self._layouts.clear()  # their readers refer back to us

    def span(self, start: int, length: int) -> Span:
        if start < 0 or start + length > self._size:
            raise DamagedError(
                f"it refers to byte {start + length:,}, but has only {len(self.buffer):,}"
            )
        return Span(start, length)

    def _table(self, name: str, position: int) -> Record:
        """The hot path."""
        key = (name, position - self._signed(position)[0])
        unpack, names, defaults, enums, pointers, union = self._layouts.get(key) or self._layout(
            *key
        )
        record = defaults.copy()
        if not names:
            return record
        record.update(zip(names, unpack(position), strict=False))
        for field, type in enums:
            number = record[field]
            record[field] = self._schema.enums[type].get(number) or f"{type} {number}"
        for field, offset, read in pointers:
            record[field] = read(position + offset + record[field])
        if union:
            field, offset, members = union
            member = members.get(record.pop("tag", 0), "")
            record[field] = self._table(member, position + offset + record[field])
            record[field]["table"] = member
        return record

    def _reader(self, type: str) -> Reader:
        plain = {"string": self._string, "[ubyte]": self._blob, "[int32]": self._integers}
        if type in plain:
            return plain[type]
        if type[0] == "[":
            return partial(self._objects, self._reader(type[1:-1]))
        return partial(self._table, type)

    def _string(self, position: int) -> str:
        (length,) = self._unsigned(position)
        end = position + 4 + length
        self._budget -= length >> 4
        if end >= self._size or self._budget < 0:
            raise self._fault()
        return self.buffer[position + 4 : end].decode("utf-8", "backslashreplace")

    def _blob(self, position: int) -> Span:
        return self.span(position + 4, self._unsigned(position)[0])

    def _integers(self, position: int, code: str = "i") -> tuple[int, ...]:
        (count,) = self._unsigned(position)
        self._budget -= 8 * count
        if self._budget < 0:
            raise self._fault()
        unpack = self._lists.get((code, count))
        if unpack is None:
            unpack = self._lists[code, count] = _unpacker(f"<{count}{code}", self.buffer)
        return unpack(position + 4)

    def _objects(self, read: Reader, position: int) -> list[Any]:
        objects = []
        for offset in self._integers(position, "I"):
            position += 4
            objects.append(read(position + offset))
        return objects

    def _layout(self, name: str, vtable: int) -> _Layout:
        (size,) = struct.unpack("<H", self._bytes(vtable, 2))
        if size < 4 or size % 2:
            raise DamagedError(f"the table layout at byte {vtable:,} is not valid")
        self.span(vtable, size)
        fields = self._schema.fields(name)
        slots = min(size // 2 - 2, fields[-1].slot + 1 if fields else 0)
        offsets = dict(enumerate(struct.unpack(f"<{slots}H", self._bytes(vtable + 4, 2 * slots))))

        present: list[tuple[int, str, str]] = []
        enums, pointers, union = [], [], None
        for field, type, slot, _ in fields:
            if type in self._schema.unions and offsets.get(slot - 1):
                present.append((offsets[slot - 1], "tag", "B"))
            if offset := offsets.get(slot):
                present.append((offset, field, SCALAR_CODES.get(type, "I")))
                if type in self._schema.enums:
                    enums.append((field, type))
                elif type in self._schema.unions:
                    union = field, offset, self._schema.unions[type]
                elif type not in SCALAR_CODES:
                    pointers.append((field, offset, self._reader(type)))
        present.sort()
        codes = "<"
        for offset, _, code in present:  # fields that overlap make a format that is refused
            codes += f"{offset - struct.calcsize(codes)}x{code}"

        names = [field for _, field, _ in present]
        defaults = {field.name: field.default for field in fields}
        layout = _Layout(_unpacker(codes, self.buffer), names, defaults, enums, pointers, union)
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
