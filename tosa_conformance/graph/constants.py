"""Constant tensors, whose data stays in the input until a rule asks for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .types import Type

Scalar = int | float


class Constant:
    __slots__ = ("_load", "_values", "is_resource", "type")

    def __init__(
        self, type: Type, load: Callable[[], Sequence[Scalar] | None], *, is_resource: bool = False
    ) -> None:
        self.type = type
        self.is_resource = is_resource  # the text only names its data
        self._load: Callable[[], Sequence[Scalar] | None] | None = load
        self._values: Sequence[Scalar] | None = None

    def values(self) -> Sequence[Scalar] | None:
        """The elements in row-major order, integers as signed.

        A splat gives its one value. None means that the input leaves the data out.
        """
        if self._load is not None:
            self._values = self._load()
            self._load = None
        return self._values
