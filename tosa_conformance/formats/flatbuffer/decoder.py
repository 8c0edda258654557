"""FlatBuffer schemas, and a decoder that checks every offset as it follows one."""

from __future__ import annotations

import json
import os
import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate, pairwise
from operator import add
from typing import Any, NamedTuple, TypeVar

from ..files import Bytes

SCHEMA_FILE = os.path.join(os.path.dirname(__file__), "schema.json")

# The release of Arm's serialization library whose schema that is.
READER_VERSION = (2026, 11, 0)

SCALAR_CODES = {"bool": "?", "ubyte": "B", "int32": "i", "uint32": "I", "uint64": "Q", "ulong": "Q"}

Record = dict[str, Any]  # a table's fields by name; a union's member has its table under "table"

Positions = Sequence[int]
Reader = Callable[[Positions], Sequence[Any]]  # of what stands at each
Key = TypeVar("Key")

_CUT_SHORT = "it refers to bytes that it does not have"


class Span(NamedTuple):
    """Bytes that stay in the file."""

    start: int = 0
    length: int = 0


class Field(NamedTuple):
    name: str
    type: str
    slot: int  # that of a union's tag is the one before
    default: Any


class Schema:
    def __init__(self, written: dict[str, Any]) -> None:
        def numbered(kind: str) -> dict[str, dict[int, str]]:
            groups = written.get(kind, {}).items()
            return {name: {int(n): each for n, each in group.items()} for name, group in groups}

        self.enums = numbered("enum")
        self.unions = numbered("union")
        self._tables: dict[str, list[str]] = written["table"]
        self._fields: dict[str, list[Field]] = {}

    def fields(self, table: str) -> list[Field]:
        if table not in self._fields:
            self._fields[table] = self._read_fields(table)
        return self._fields[table]

    def _read_fields(self, table: str) -> list[Field]:
        fields: list[Field] = []
        slot = 0
        for written in self._tables.get(table, ()):
            name, type, *default = written.split()
            slot += type in self.unions
            value = json.loads(default[0]) if default else self._absent(type)
            fields.append(Field(name, type, slot, value))
            slot += 1
        return fields

    def _absent(self, type: str) -> Any:
        if type in self.enums:
            return self.enums[type][0]
        if type.startswith("["):
            return Span() if type == "[ubyte]" else ()
        return {"string": "", "bool": False}.get(type, 0 if type in SCALAR_CODES else None)


@cache
def tosa_schema() -> Schema:
    with open(SCHEMA_FILE, encoding="utf-8") as file:
        return Schema(json.load(file))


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
        self._unsigned = _unpacker("<I", buffer)
        self._signed = _unpacker("<i", buffer)
        # Offsets may point at the same object many times, so a small file could ask for any
        # amount of work. An honest file spends bytes on each thing that it holds.
        self._budget = 8 * len(buffer) + 4096

    def root(self, table: str) -> Record:
        try:
            return self._tables(table, self._unsigned(0))[0]
        except struct.error:
            raise DamagedError(_CUT_SHORT) from None

    def span(self, start: int, length: int) -> Span:
        if start < 0 or start + length > self._size:
            raise DamagedError(
                f"it refers to byte {start + length:,}, but has only {len(self.buffer):,}"
            )
        return Span(start, length)

    def _tables(self, name: str, positions: Positions) -> list[Record]:
        vtables = [position - self._signed(position)[0] for position in positions]
        return _in_groups(vtables, positions, partial(self._alike, name))

    def _alike(self, name: str, vtable: int, positions: Positions) -> list[Record]:
        unpack, names, defaults, enums, pointers, union = self._layout(name, vtable)
        stored = zip(*map(unpack, positions), strict=True) if names else ()
        columns: dict[str, Sequence[Any]] = dict(zip(names, stored, strict=True))

        def targets(field: str, offset: int) -> Positions:
            return [at + offset + to for at, to in zip(positions, columns[field], strict=True)]

        for field, type in enums:
            known = self._schema.enums[type]
            columns[field] = [known.get(number) or f"{type} {number}" for number in columns[field]]
        for field, offset, read in pointers:
            columns[field] = read(targets(field, offset))
        if union:
            field, offset, members = union
            tables = [members.get(tag, "") for tag in columns.pop("tag", [0] * len(positions))]
            columns[field] = _in_groups(tables, targets(field, offset), self._members)

        records = [defaults.copy() for _ in positions]
        for field, column in columns.items():
            for record, value in zip(records, column, strict=True):
                record[field] = value
        return records

    def _members(self, table: str, positions: Positions) -> list[Record]:
        records = self._tables(table, positions)
        for record in records:
            record["table"] = table
        return records

    def _reader(self, type: str) -> Reader:
        if type == "string":
            return self._strings
        if type == "[ubyte]":
            return self._blobs
        if type == "[int32]":
            return self._integers
        if type[0] == "[":
            return partial(self._objects, self._reader(type[1:-1]))
        return partial(self._tables, type)

    def _strings(self, positions: Positions) -> list[str]:
        lengths, buffer = self._lengths(positions), self.buffer
        self._spend(sum(lengths) >> 4)
        if max(map(add, positions, lengths), default=0) + 4 >= self._size:
            raise DamagedError(_CUT_SHORT)
        return [
            buffer[at + 4 : at + 4 + length].decode("utf-8", "backslashreplace") if length else ""
            for at, length in zip(positions, lengths, strict=True)
        ]

    def _blobs(self, positions: Positions) -> list[Span]:
        empty = Span()
        sized = zip(positions, self._lengths(positions), strict=True)
        return [self.span(at + 4, length) if length else empty for at, length in sized]

    def _integers(self, positions: Positions, code: str = "i") -> list[tuple[int, ...]]:
        counts = self._lengths(positions)
        self._spend(8 * sum(counts))
        unpackers = {count: _unpacker(f"<{count}{code}", self.buffer) for count in set(counts)}
        return [unpackers[count](at + 4) for at, count in zip(positions, counts, strict=True)]

    def _objects(self, read: Reader, positions: Positions) -> list[Sequence[Any]]:
        vectors = self._integers(positions, "I")
        targets = []
        for position, offsets in zip(positions, vectors, strict=True):
            for offset in offsets:
                position += 4
                targets.append(position + offset)
        # The cycle collector soon stops visiting a tuple of names, but never a list.
        objects, ends = tuple(read(targets)), accumulate(map(len, vectors), initial=0)
        return [objects[start:end] for start, end in pairwise(ends)]

    def _lengths(self, positions: Positions) -> list[int]:
        return [length for (length,) in map(self._unsigned, positions)]

    def _spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise DamagedError("its parts refer to each other more often than its size allows")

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
        return _Layout(_unpacker(codes, self.buffer), names, defaults, enums, pointers, union)

    def _bytes(self, start: int, length: int) -> bytes:
        self.span(start, length)
        return self.buffer[start : start + length]


def _in_groups(
    keys: Sequence[Key], positions: Positions, read: Callable[[Key, Positions], list[Record]]
) -> list[Record]:
    """Read the positions that have one key together, and give the records in their first order."""
    groups: dict[Key, list[int]] = {key: [] for key in dict.fromkeys(keys)}
    if len(groups) == 1:
        return read(keys[0], positions)
    for key, position in zip(keys, positions, strict=True):
        groups[key].append(position)
    records = {key: iter(read(key, group)) for key, group in groups.items()}
    return [next(records[key]) for key in keys]


def _unpacker(codes: str, buffer: Bytes) -> Callable[[int], tuple[Any, ...]]:
    """What it gives raises struct.error past the buffer's end."""
    layout = struct.Struct(codes)
    if isinstance(buffer, bytes):
        return partial(layout.unpack_from, buffer)
    return lambda position: layout.unpack(buffer[position : position + layout.size])
