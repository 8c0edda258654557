"""Small phrases that many messages share."""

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
