"""The layout of a FlatBuffer's tables. That of a .tosa file is in schema.json."""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any, NamedTuple

SCHEMA_FILE = os.path.join(os.path.dirname(__file__), "schema.json")

# The release of Arm's serialization library whose schema that is.
READER_VERSION = (2026, 11, 0)

SCALAR_CODES = {"bool": "?", "ubyte": "B", "int32": "i", "uint32": "I", "uint64": "Q", "ulong": "Q"}

Record = dict[str, Any]  # a table's fields by name; a union's member has its table under "table"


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
