"""What the engine carries from one graph to the next, and the keys that outlive a graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from ..ir import Constant, Form
from .options import Target
from .rules import RuleSet

MOST_RECALLED = 1024  # calls of one graph; a graph with more has few in common with others

_MOST_REMEMBERED = 2048  # for each target
_LONGEST_KEY = 2000  # characters
_LONGEST_CONSTANT = 16  # elements


class Memory(dict[Hashable, Any]):
    """The plans of sound calls, and what the shapes tier has learnt of them.

    It holds plain values, and so keeps no input or host alive. Threads share it without a lock, as
    each step is one operation of a dict and no value is ever changed.
    """

    def keep(self, key: Hashable, value: object) -> None:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[key] = value


@lru_cache(maxsize=8)
def memory_for(rules: RuleSet, target: Target) -> Memory:
    return Memory()


def plan_key(key: Hashable, attributes: Iterable[object]) -> str | None:
    """A key as text, which unlike equality tells -0.0 from 0.0. None if it is long or has data."""
    if any(isinstance(each, Constant) for each in attributes):
        return None
    text = repr(key)
    return text if len(text) <= _LONGEST_KEY else None


def shapes_key(plan: Hashable, form: Form, sources: Sequence[Hashable]) -> Hashable:
    """With each constant's contents in place of its source. None if one is long or computed."""
    key = [plan, form.operand_types, form.result_types]
    key += [each.type for each in form.attributes.values() if isinstance(each, Constant)]
    for source in sources:
        if source is None:
            key.append(None)
        elif isinstance(source, Form) and (contents := _contents(source.data)):
            key.append((source.result_types, contents))
        else:
            return None
    return tuple(key)


def _contents(data: Constant | None) -> Hashable:
    if data is None or data.is_resource or (data.type.size or 0) > _LONGEST_CONSTANT:
        return None
    values = data.values()
    return None if values is None else (data.type, *values)
