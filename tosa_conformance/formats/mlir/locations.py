"""Frames from MLIR's `loc(...)` text, worked out only for operations that get a diagnostic."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from ...ir import Frame
from .scanner import STRING, SUFFIX, lazy_pattern, quoted, unquote, without_comments

_PART = lazy_pattern(
    rf"({STRING})(?:\s*:\s*([0-9]{{1,10}})(?:\s*:\s*([0-9]{{1,10}}))?)?|(#{SUFFIX})"
)
MOST_PARTS = 512  # aliases can chain without end, and nobody reads a deeper stack

Origin = tuple[tuple[Frame, ...], str | None]


class LocationTable:
    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}
        self.uses: dict[str, int] = {}  # each location as written, and an offset where it stands
        self._read: dict[str, Origin] = {}

    def define(self, alias: str, written: str) -> None:
        self.aliases[alias] = without_comments(written)

    def first_undefined(self) -> tuple[str, int] | None:
        for written, offset in self.uses.items():
            if written not in self.aliases:
                for *_, alias in _PART.findall(written):
                    if alias.startswith("#loc") and alias not in self.aliases:
                        return alias, offset
        return None

    def read(self, written: str) -> Origin:
        """The source frames, innermost first, and the first name that a location gives."""
        if written not in self._read:
            self._read[written] = self._expand(written)
        return self._read[written]

    def _expand(self, written: str) -> Origin:
        frames: dict[Frame, None] = {}
        name = None
        pending = [_PART.finditer(written)]
        budget = MOST_PARTS
        while pending and budget:
            part = next(pending[-1], None)
            if part is None:
                pending.pop()
                continue
            budget -= 1
            string, line, column, alias = part.groups()
            if alias:
                pending.append(_PART.finditer(self.aliases.get(alias, "")))
            elif line:
                frames[Frame(unquote(string), int(line), int(column or 0))] = None
            elif name is None:
                name = unquote(string)
        return tuple(frames), name


def print_location(frames: Sequence[Frame], name: str | None) -> str:
    """What `read` takes back; empty if nothing is known."""
    places = [f"{quoted(each.file)}:{each.line}:{each.column}" for each in frames]
    stack = reduce(lambda caller, callee: f"callsite({callee} at {caller})", places[::-1] or [""])
    if name is not None:
        stack = f"{quoted(name)}({stack})" if stack else quoted(name)
    return f"loc({stack})" if stack else ""
