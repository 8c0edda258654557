"""Frames from a host's locations.

They are read as printed, since the bindings end the process at a name that is not UTF-8.
"""

from __future__ import annotations

from typing import Any

from ..mlir.locations import MOST_PARTS, LocationTable, Origin

_LONGEST_PRINTED = 128  # parts


def origin_of(location: Any) -> Origin:
    """The source frames, innermost first, and the first name that a location gives."""
    return LocationTable().read(" ".join(map(str, _short_parts(location))))


def _short_parts(location: Any) -> list[Any]:
    """Printing repeats each part that a location shares, so stacks are printed in pieces."""
    parts, pending = [], [location]
    seen: set[Any] = set()
    while pending and len(seen) < MOST_PARTS:
        part = pending.pop()
        if (identity := part.attr) not in seen:
            seen.add(identity)
            if type(part).__name__ != "CallSiteLoc" and _is_short(part):
                parts.append(part)
            else:
                pending += reversed(_children(part))
    return parts


def _is_short(location: Any) -> bool:
    parts = [location]
    for part in parts:
        parts += _children(part)
        if len(parts) > _LONGEST_PRINTED:
            return False
    return True


def _children(location: Any) -> list[Any]:
    """Older bindings do not tell the kinds apart, so there every location is printed whole."""
    kind = type(location).__name__
    if kind == "CallSiteLoc":
        return [location.callee, location.caller]
    if kind == "FusedLoc":
        return list(location.locations)
    return [location.child_loc] if kind == "NameLoc" else []
