"""The way from a graph's operations to the host's own."""

from __future__ import annotations

import sys
from functools import cached_property
from typing import Any

from ...ir import FUNCTIONS

_MOST_OUTER_OPERATIONS = 64
_FEWEST_LISTED = 64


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
    """In the order of the text."""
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
