"""Frames from a host's locations.

They are walked part by part, since printing one repeats each part that it shares.
"""

from __future__ import annotations

from typing import Any

from ...graph import Frame
from ..mlir.locations import MOST_PARTS, LocationTable, Origin


def origin_of(location: Any) -> Origin:
    """The source frames, innermost first, and the first name that a location gives."""
    if type(location).__name__ == "Location":  # older bindings do not tell the kinds apart
        return LocationTable().read(str(location))
    frames: dict[Frame, None] = {}
    name = None
    pending = [location]
    seen: set[Any] = set()
    while pending and len(seen) < MOST_PARTS:
        part = pending.pop()
        if (identity := part.attr) in seen:
            continue
        seen.add(identity)
        kind = type(part).__name__
        if kind == "FileLineColLoc":
            frames[Frame(part.filename, part.start_line, part.start_col)] = None
        elif kind == "CallSiteLoc":
            pending += [part.caller, part.callee]
        elif kind == "FusedLoc":
            pending += reversed(part.locations)
        elif kind == "NameLoc":
            name = part.name_str if name is None else name
            pending.append(part.child_loc)
    return tuple(frames), name
