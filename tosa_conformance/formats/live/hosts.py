"""The host's side of a live module: its operations, their locations, and their printed form."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

from ...ir import FUNCTIONS
from ..mlir.locations import MOST_PARTS, LocationTable, Origin
from ..mlir.scanner import ENCODING

_MOST_OUTER_OPERATIONS = 64
_FEWEST_LISTED = 64

_LONGEST_LOCATION = 128  # parts

_LONGEST_PRINTED = 16  # elements; a longer constant is fetched if a rule asks for it
_FOREIGN_VALUE = "<<UNKNOWN SSA VALUE>>"  # how hosts print a value of another module, or of none
# Data is fetched from the operation. Without their names, most weights repeat an earlier line.
_RESOURCE_NAME = re.compile(rb'"tosa\.const"\(\) <\{values = dense_resource<(?!__elided__>)[\w.]+>')
_NAMELESS = b'"tosa.const"() <{values = dense_resource<nameless>'


class Hosts:
    """A root and all that it holds, by their place in the text, after those that feed it.

    Most sound graphs need none of them, so they are listed only when one is asked for.
    """

    def __init__(self, root: Any) -> None:
        self.root = root
        self.is_part = parent_of(root) is not None
        may_use_outer_values = self.is_part and root.name not in ("builtin.module", *FUNCTIONS)
        self.outer = _outer_producers(self._inner) if may_use_outer_values else []
        self._leading: list[Any] = []

    def constant_at(self, place: int) -> Any:
        """Constants mostly come first, so this lists no more than twice what it needs."""
        if place >= len(self._leading):
            self._leading = [*self.outer, *_with_nested(self.root, 2 * place + _FEWEST_LISTED)]
        return self._leading[place]

    @cached_property
    def in_order(self) -> list[Any]:
        """Once this is listed, places stay right while the module is edited."""
        self._leading = [*self.outer, *self._inner]
        return self._leading

    @cached_property
    def _inner(self) -> list[Any]:
        return _with_nested(self.root)


def bindings_of(host: Any) -> Any:
    """The `ir` module that an operation belongs to."""
    return sys.modules[type(host.operation).__module__]


def parent_of(host: Any) -> Any:
    try:
        return host.parent
    except ValueError:  # it is detached, as a clone is
        return None


def _with_nested(root: Any, most: int | None = None) -> list[Any]:
    """The root and what it holds, in the order of the text, up to `most` operations."""
    ir = bindings_of(root)
    hosts: list[Any] = []
    advance, stop = ir.WalkResult.ADVANCE, ir.WalkResult.INTERRUPT

    def note(host: Any) -> Any:
        hosts.append(host)
        return stop if len(hosts) == most else advance

    root.walk(note, ir.WalkOrder.PRE_ORDER)
    return hosts


def _outer_producers(hosts: list[Any]) -> list[Any]:
    """The operations outside a part of a function that feed it, each after its own producers."""
    seen = set(hosts)
    ordered: list[Any] = []
    pending = [(host, iter(host.operands)) for host in reversed(hosts)]
    while pending:
        operand = next(pending[-1][1], None)
        if operand is None:
            ordered.append(pending.pop()[0])
            continue
        producer = getattr(operand.owner, "operation", None)
        if producer is None or producer in seen or len(producer.regions):
            continue
        seen.add(producer)
        is_near = len(seen) - len(hosts) < _MOST_OUTER_OPERATIONS
        pending.append((producer, iter(producer.operands if is_near else ())))
    inside = set(hosts)
    return [host for host in ordered if host not in inside]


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
        if len(parts) > _LONGEST_LOCATION:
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


def without_weights(host: Any) -> str:
    """Generic text. Without a local scope, a host would number the whole module's values."""
    options = {
        "binary": True,
        "print_generic_op_form": True,
        "assume_verified": True,
        "large_elements_limit": _LONGEST_PRINTED,
        "large_resource_limit": 0,
        "use_local_scope": host.name in ("builtin.module", "tosa.variable", *FUNCTIONS),
    }
    printed: bytes = _through_memory_file(host, options) or host.get_asm(**options)
    printed = _RESOURCE_NAME.sub(_NAMELESS, printed)
    return printed.decode(*ENCODING).replace(_FOREIGN_VALUE, "%defined_elsewhere")


def _through_memory_file(host: Any, options: dict[str, Any]) -> bytes | None:
    """Twice as quick as `get_asm`, which calls into Python for every token."""
    if sys.platform == "linux":
        import resource

        # A host ends the process if a write fails. Older ones take no file name.
        if resource.getrlimit(resource.RLIMIT_FSIZE)[0] == resource.RLIM_INFINITY:
            with (
                suppress(AttributeError, OSError, RuntimeError, TypeError, ValueError),
                open(os.memfd_create("mlir"), "rb") as file,
            ):
                host.print(file=f"/proc/self/fd/{file.fileno()}", **options)
                return file.read()
    return None
