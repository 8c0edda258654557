"""JSON in pieces, so that a long list of findings is never in memory whole."""

from __future__ import annotations

import json
from collections.abc import Iterator


def json_pieces(value: object, indent: str = "\n") -> Iterator[str]:
    """An iterator is written as a list, with one line for each entry."""
    inner = indent + " "
    if isinstance(value, Iterator):
        yield "["
        for index, entry in enumerate(value):
            yield f"{',' * bool(index)}{inner}{_encoded(entry)}"
        yield indent + "]"
    elif isinstance(value, dict) and value:
        for index, (key, entry) in enumerate(value.items()):
            yield f"{',' if index else '{'}{inner}{_encoded(key)}: "
            yield from json_pieces(entry, inner)
        yield indent + "}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, entry in enumerate(value):
            yield f"{',' if index else '['}{inner}"
            yield from json_pieces(entry, inner)
        yield indent + "]"
    else:
        yield _encoded(value)


def _encoded(value: object) -> str:
    return json.dumps(value).replace("##[", "##\\u005b")  # a CI log would take it for a command
