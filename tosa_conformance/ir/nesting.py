"""Recursion without Python's stack, which is too small for the nesting that TOSA allows."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeVar

Result = TypeVar("Result")

# A generator that writes `inner = yield nested_call()` where a function would recurse.
Nested = Generator[Any, Any, Result]


def run_nested(outermost: Nested[Result]) -> Result:
    stack: list[Nested[Any]] = [outermost]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result  # type: ignore[no-any-return]
