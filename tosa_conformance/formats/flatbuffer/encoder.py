"""Dictionaries as FlatBuffer tables. Weights are streamed, and never held in the builder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import flatbuffers

from .schema import Record, Schema

_SLOT_TYPES = {"bool": "Bool", "ubyte": "Uint8", "int32": "Int32", "uint32": "Uint32"}
_ALIGNMENT = 16


class Blob(NamedTuple):
    length: int
    pieces: Callable[[], Iterable[bytes]]


class Encoder:
    """Each vector of bytes follows the tables, where an offset may point as well as inside them.

    A field named `...offset` may hold a Blob too. It then gets the data's position in the file.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def encode(self, table: str, record: Record, identifier: bytes) -> Iterator[bytes]:
        head = self._head(table, record, identifier, 0)
        if self._has_positions:  # they count from the start, and do not change the head's size
            head = self._head(table, record, identifier, len(head))
        yield head
        position = 0
        for start, blob, has_length in self._blobs:
            length = blob.length.to_bytes(4, "little") if has_length else b""
            yield length.rjust(start - position, b"\0")
            yield from blob.pieces()
            position = start + blob.length

    def _head(self, table: str, record: Record, identifier: bytes, size: int) -> bytes:
        self._builder = flatbuffers.Builder()
        self._builder.ForceDefaults(True)
        self._builder.Prep(_ALIGNMENT, 0)
        self._blobs: list[tuple[int, Blob, bool]] = []
        self._end, self._head_size, self._has_positions = 0, size, False
        self._builder.Finish(self._table(table, record), identifier)
        return bytes(self._builder.Output())

    def _place(self, blob: Blob, *, has_length: bool) -> int:
        """Where the data will start, counted from the end of the tables."""
        start = -(-(self._end + 4) // _ALIGNMENT) * _ALIGNMENT
        self._blobs.append((start, blob, has_length))
        self._end = start + blob.length
        return start

    def _table(self, name: str, record: Record) -> int:
        slots: list[tuple[str, int, Any]] = []
        fields = self._schema.fields(name)
        for field, type, slot, _ in fields:
            value = record.get(field)
            if value is None:
                continue
            if type in self._schema.unions:
                slots.append(
                    ("Uint8", slot - 1, _number(self._schema.unions[type], value["table"]))
                )
                type = value["table"]
            if type in self._schema.enums:
                slots.append(("Uint32", slot, _number(self._schema.enums[type], value)))
            elif type in ("uint64", "ulong"):
                slots.append(
                    ("Uint64", slot, self._position(value) if isinstance(value, Blob) else value)
                )
            elif type in _SLOT_TYPES:
                slots.append((_SLOT_TYPES[type], slot, value))
            else:
                slots.append(("UOffsetTRelative", slot, self._object(type, value)))
        self._builder.StartObject(fields[-1].slot + 1 if fields else 0)
        for kind, slot, value in slots:
            getattr(self._builder, f"Prepend{kind}Slot")(slot, value, 0)
        return int(self._builder.EndObject())

    def _position(self, blob: Blob) -> int:
        self._has_positions = True
        return self._head_size + self._place(blob, has_length=False)

    def _object(self, type: str, value: Any) -> int:
        builder = self._builder
        if type == "string":
            return int(builder.CreateString(value, errors="replace"))
        if (
            type == "[ubyte]"
        ):  # the builder counts backwards from its end, so what follows is negative
            return 4 - self._place(value, has_length=True)
        if not type.startswith("["):
            return self._table(type, value)
        is_plain = type == "[int32]"
        entries = value if is_plain else [self._object(type[1:-1], each) for each in value]
        builder.StartVector(4, len(entries), 4)
        for entry in reversed(entries):
            (builder.PrependInt32 if is_plain else builder.PrependUOffsetTRelative)(entry)
        return int(builder.EndVector())


def _number(names: dict[int, str], name: str) -> int:
    """The decoder writes a number that it has no name for after the name of its enum."""
    known = (number for number, each in names.items() if each == name)
    return next(known, int(last) if (last := name.rpartition(" ")[2]).isdigit() else 0)
