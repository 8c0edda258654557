"""FlatBuffer tables as dictionaries, following schema.json.

The flatbuffers runtime trusts its buffer, so every offset is checked here before it is followed.
"""

from __future__ import annotations

import json
import mmap
import os
import struct
from functools import cache
from typing import Any, NamedTuple

from flatbuffers import number_types
from flatbuffers.table import Table

SCHEMA_FILE = os.path.join(os.path.dirname(__file__), "schema.json")

Buffer = bytes | mmap.mmap
Record = dict[str, Any]

_SCALARS = {
    "bool": number_types.BoolFlags,
    "ubyte": number_types.Uint8Flags,
    "int32": number_types.Int32Flags,
    "uint32": number_types.Uint32Flags,
    "uint64": number_types.Uint64Flags,
    "ulong": number_types.Uint64Flags,
}
_FIRST_SLOT = 4  # a vtable starts with two 16-bit sizes


class DamagedError(Exception):
    """The buffer breaks the format."""


class Span(NamedTuple):
    """Bytes that stay in the file."""

    start: int = 0
    length: int = 0


class Field(NamedTuple):
    name: str
    type: str
    slot: int
    default: Any


@cache
def schema() -> dict[str, Any]:
    with open(SCHEMA_FILE, encoding="utf-8") as file:
        loaded: dict[str, Any] = json.load(file)
    return loaded


@cache
def _fields(table: str) -> list[Field]:
    fields: list[Field] = []
    slot = _FIRST_SLOT
    for written in schema()["table"].get(table, ()):
        name, type, *default = written.split()
        if type in schema()["union"]:
            slot += 2  # the union's tag comes first
        fields.append(Field(name, type, slot, json.loads(default[0]) if default else _absent(type)))
        slot += 2
    return fields


def _absent(type: str) -> Any:
    if type in schema()["enum"]:
        return schema()["enum"][type]["0"]
    if type.startswith("["):
        return Span() if type == "[ubyte]" else ()
    return {"string": "", "bool": False}.get(type, 0 if type in _SCALARS else None)


class Decoder:
    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer
        # Offsets may point at the same object many times, so a small file could ask for any
        # amount of work. An honest file spends bytes on each thing that it holds.
        self._budget = 8 * len(buffer) + 4096

    def version(self) -> Record | None:
        """The one table that every version of the format lays out alike."""
        root = self._table_at(self._follow(0))
        slot = root.Offset(_FIRST_SLOT)
        return self._record("Version", self._follow(root.Pos + slot)) if slot else None

    def graph(self) -> Record:
        return self._record("TosaGraph", self._follow(0))

    def span(self, start: int, length: int) -> Span:
        if start < 0 or start + length > len(self.buffer):
            raise DamagedError(
                f"it refers to byte {start + length:,}, but has only {len(self.buffer):,}"
            )
        return Span(start, length)

    def _record(self, name: str, position: int) -> Record:
        table = self._table_at(position)
        self._spend(16)
        record = {}
        for field in _fields(name):
            offset = table.Offset(field.slot)
            record[field.name] = self._value(table, field, offset) if offset else field.default
        return record

    def _value(self, table: Table, field: Field, offset: int) -> Any:
        position, type = table.Pos + offset, field.type
        if type in _SCALARS:
            return self._scalar(table, type, position)
        if type in schema()["enum"]:
            number = self._scalar(table, "uint32", position)
            return schema()["enum"][type].get(str(number), f"{type} {number}")
        if type in schema()["union"]:
            tag_offset = table.Offset(field.slot - 2)
            tag = self._scalar(table, "ubyte", table.Pos + tag_offset) if tag_offset else 0
            type = schema()["union"][type].get(str(tag), "")
        return self._object(type, self._follow(position))

    def _object(self, type: str, position: int) -> Any:
        if type != "string" and not type.startswith("["):
            return self._record(type, position)
        count, start = self._unsigned(position), position + 4
        if type == "[ubyte]":
            return self.span(start, count)
        if type == "string":
            self.span(start, count + 1)  # with its terminator
            self._spend(count // 16 + 4)
            return self.buffer[start : start + count].decode(errors="backslashreplace")
        self.span(start, 4 * count)
        self._spend(4 * count)
        if type == "[int32]":
            return list(struct.unpack_from(f"<{count}i", self.buffer, start))
        entries = range(start, start + 4 * count, 4)
        return [self._object(type[1:-1], self._follow(entry)) for entry in entries]

    def _table_at(self, position: int) -> Table:
        table = Table(self.buffer, self.span(position, 4).start)
        vtable = position - table.Get(number_types.SOffsetTFlags, position)
        self.span(vtable, _FIRST_SLOT)
        size = table.Get(number_types.VOffsetTFlags, vtable)
        if size < _FIRST_SLOT or size % 2:
            raise DamagedError(f"the table at byte {position:,} has no valid layout")
        self.span(vtable, size)
        return table

    def _scalar(self, table: Table, type: str, position: int) -> Any:
        flags = _SCALARS[type]
        self.span(position, flags.bytewidth)
        return table.Get(flags, position)

    def _unsigned(self, position: int) -> int:
        self.span(position, 4)
        return int.from_bytes(self.buffer[position : position + 4], "little")

    def _follow(self, position: int) -> int:
        return position + self._unsigned(position)

    def _spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise DamagedError("its parts refer to each other far more often than its size allows")
