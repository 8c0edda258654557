"""Generate formats/flatbuffer/schema.json, the layout of a .tosa file, from Arm's tosa.fbs."""

from __future__ import annotations

import argparse
import json
import re
import sys
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from tosa_conformance.formats.flatbuffer.decoder import SCHEMA_FILE

from . import write_or_check

_INSTALLED_SCHEMA = "tosa_tools/bin/tosa.fbs"
_DEFINITION = re.compile(r"\b(enum|union|table)\s+(\w+)[^{]*\{([^}]*)\}")
_FIELD = re.compile(r"(\w+)\s*:\s*(\[?\w+\]?)\s*(?:=\s*([-\w]+))?[^;]*;")


def numbered(body: str, first: int) -> dict[int, str]:
    members = {}
    number = first
    for name, explicit in re.findall(r"(\w+)\s*(?:=\s*(\d+))?", body):
        number = int(explicit) if explicit else number
        members[number] = name
        number += 1
    return members


def read_schema(text: str) -> dict[str, Any]:
    """Enums and unions by number, and each table's fields in slot order with their defaults."""
    schema: dict[str, Any] = {"enum": {}, "union": {}, "table": {}}
    for kind, name, body in _DEFINITION.findall(re.sub(r"//.*", "", text)):
        if kind != "table":
            schema[kind][name] = numbered(body, first=1 if kind == "union" else 0)
        elif fields := _FIELD.findall(body):
            schema[kind][name] = [" ".join(field).strip() for field in fields]
    return schema


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "fbs", nargs="?", type=Path, help="default: that of the installed tosa-tools"
    )
    parser.add_argument("--check", action="store_true", help="fail if the layout is stale")
    options = parser.parse_args(arguments)
    path = options.fbs or Path(str(distribution("tosa-tools").locate_file(_INSTALLED_SCHEMA)))
    content = json.dumps(read_schema(path.read_text(encoding="utf-8")), indent=1) + "\n"
    return write_or_check(Path(SCHEMA_FILE), content, check=options.check)


if __name__ == "__main__":
    sys.exit(main())
