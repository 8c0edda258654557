"""The errors that are the caller's to correct."""

from __future__ import annotations

from .wording import printable


class TosaInputError(ValueError):
    """The input is no graph that can be read. `line` and `column` count from 1."""

    def __init__(
        self,
        cause: str,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        super().__init__(cause, file, line, column)
        self.cause = cause
        self.file = file
        self.line = line
        self.column = column

    @property
    def place(self) -> str:
        if self.line is None:
            return self.file or ""
        return f"{self.file or '<input>'}:{self.line}:{self.column}"

    def __str__(self) -> str:
        return printable(f"{self.place}: {self.cause}" if self.place else self.cause)


class UsageError(ValueError):
    """An option, a flag or a file of settings is wrong. Any other ValueError is a bug of ours."""
