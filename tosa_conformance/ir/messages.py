"""The errors that are the caller's to correct, and the phrases that messages share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

_LONGEST_LIST = 12


def show(sizes: Sequence[int | None]) -> str:
    entries = ["?" if size is None else str(size) for size in sizes[:_LONGEST_LIST]]
    return f"[{', '.join(entries)}{', ...' if len(sizes) > _LONGEST_LIST else ''}]"


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    *others, last = map(str, items)
    if len(others) > _LONGEST_LIST:
        others, last = others[:_LONGEST_LIST], f"{len(others) - _LONGEST_LIST + 1} more"
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def printable(text: str) -> str:
    """The text, with what could act on a terminal or in a CI log written as escapes."""
    if text.lstrip().startswith("::") or text.strip() == ":":
        text = text.replace(":", "\\x3a", 1)
    text = text.replace("##[", "##\\x5b")
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def nearest(text: str, known: Iterable[str], likeness: float = 0) -> str | None:
    from difflib import get_close_matches  # slow to import, and needed only after a mistake

    return next(iter(get_close_matches(text.lower()[:100], list(known), 1, likeness)), None)


def show_types(types: Sequence[object]) -> str:
    return f"({', '.join(map(str, types[:8]))}{', ...' if len(types) > 8 else ''})"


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
