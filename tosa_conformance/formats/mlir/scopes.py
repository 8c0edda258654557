"""The names of values while text is being read."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import UNKNOWN, Defect, Operation, Type, Value


class _Scope:
    """The names that one region defines, and its uses of names that it has not defined yet."""

    def __init__(self, outer_values: dict[str, Value] | None) -> None:
        self.outer_values = outer_values  # set aside while inside a function
        self.shadowed: dict[str, Value | None] = {}
        self.early_uses: list[tuple[str, Operation, int]] = []


class Scopes:
    def __init__(self) -> None:
        self.values: dict[str, Value] = {}
        self.allows_outer_values = False
        self._open: list[_Scope] = []
        self.enter(isolated=True)

    def enter(self, *, isolated: bool) -> None:
        self._open.append(_Scope(self.values if isolated else None))
        # Each name that this region defines, with the outer value that it hides.
        self.own_names = self._open[-1].shadowed
        if isolated:
            self.values = {}

    def leave(self, *, has_branches: bool) -> None:
        """Close a region. Only one with several blocks may use a name ahead of its definition."""
        scope = self._open.pop()
        for name, user, index in scope.early_uses:
            if name in scope.shadowed and has_branches:
                self._connect(name, user, index, self.values[name])
            elif name in scope.shadowed:
                user.defects += (Defect("undefined-value", f"{name} is used before it is defined"),)
            elif scope.outer_values is None:
                self._open[-1].early_uses.append((name, user, index))
            elif not self.allows_outer_values:
                user.defects += (Defect("undefined-value", f"{name} is not defined"),)

        if scope.outer_values is not None:
            self.values = scope.outer_values
        else:
            for name, outer in scope.shadowed.items():
                if outer is None:
                    del self.values[name]
                else:
                    self.values[name] = outer
        if self._open:
            self.own_names = self._open[-1].shadowed

    def define(self, name: str, value: Value) -> bool:
        """False if this region has defined the name already."""
        if name in self.own_names:
            return False
        self.own_names[name] = self.values.get(name)
        self.values[name] = value
        value.name = name
        return True

    def find(self, name: str) -> Value | None:
        return self.values.get(name.removesuffix("#0"))

    def use(self, user: Operation, names: Sequence[str]) -> None:
        """Give an operation its operands."""
        values, types = self.values, user.form.operand_types
        user.operands = found = (*map(values.get, names),)  # type: ignore[assignment]
        for value, type in zip(found, types):  # noqa: B905  (this is the hot path)
            if value is None or value.type is not type:
                break
        else:
            return
        user.operands = list(map(Value, types, names))
        for index, name in enumerate(names):
            if value := self.find(name):
                self._connect(name, user, index, value)
            else:
                self._open[-1].early_uses.append((name.removesuffix("#0"), user, index))

    def _connect(self, name: str, user: Operation, index: int, value: Value) -> None:
        used_as: Type = user.form.operand_types[index]
        if value.type is UNKNOWN:
            value.type = used_as
        elif not value.type.matches(used_as):
            message = f"{name} is defined as {value.type}, but used as {used_as}"
            user.defects += (Defect("value-type", message),)
        user.operands[index] = value  # type: ignore[index]  # `use` made it a list
