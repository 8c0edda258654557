"""MLIR text with its weights left where they are.

Weights are long hex strings. They are jumped over, and the parser gets the small text that
remains, with a numbered marker in place of each.
"""

from __future__ import annotations

import mmap
import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import Any

from ...errors import TosaInputError

Data = str | bytes | mmap.mmap

_MARKER = "\x1f"  # MLIR writes control characters in strings as escapes, so this is ours alone
_SHORTEST_CUT = 256
_WEIGHTS = f'"0x(?=[0-9A-Fa-f]{{{_SHORTEST_CUT}}})'
_WEIGHTS_IN_TEXT, _WEIGHTS_IN_BYTES = re.compile(_WEIGHTS), re.compile(_WEIGHTS.encode())
_MARKED = re.compile(_MARKER + r"(\d{1,9})")
_WINDOW = 1 << 22  # how much of a mapped file is resident at a time


class Source:
    def __init__(self, data: Data, file: str | None = None) -> None:
        self.file = file
        self._data: Any = data
        self._cuts: list[tuple[int, int]] = []
        self._released = 0
        self.text = self._without_weights()

    def hex_digits(self, digits: str) -> str:
        """The digits of a hex string in `text`, fetched from the input if they were cut."""
        if (cut := self._cut(digits)) is None:
            return digits
        whole = self._data[cut[0] : cut[1]]
        return whole if isinstance(whole, str) else str(whole, "latin-1")

    def hex_length(self, digits: str) -> int:
        cut = self._cut(digits)
        return len(digits) if cut is None else cut[1] - cut[0]

    def line_and_column(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        start = self._line_starts[line - 1]
        # Only the cuts between the line's start and the offset shift the column.
        marks, hidden = self._hidden_lengths
        shift = hidden[bisect_right(marks, offset)] - hidden[bisect_right(marks, start)]
        return line, offset - start + shift + 1

    def excerpt(self, offset: int, length: int) -> str:
        """At most `length` characters from an offset to the end of its line."""
        line = self.text[offset : offset + length].partition("\n")[0].partition("\r")[0].rstrip()
        return _MARKED.sub("...", line) if _MARKER in line else line

    def error(self, offset: int, cause: str) -> TosaInputError:
        return TosaInputError(cause, self.file, *self.line_and_column(offset))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer(r"\r\n?|\n", self.text))]

    @cached_property
    def _hidden_lengths(self) -> tuple[list[int], list[int]]:
        marks = list(_MARKED.finditer(self.text))
        lengths = (self.hex_length(mark[0]) - len(mark[0]) for mark in marks)
        return [mark.end() for mark in marks], [0, *accumulate(lengths)]

    def _cut(self, digits: str) -> tuple[int, int] | None:
        marked = _MARKED.fullmatch(digits)
        known = marked is not None and int(marked[1]) < len(self._cuts)
        return self._cuts[int(marked[1])] if marked and known else None

    def _without_weights(self) -> str:
        data, is_text = self._data, isinstance(self._data, str)
        weights: re.Pattern[Any] = _WEIGHTS_IN_TEXT if is_text else _WEIGHTS_IN_BYTES
        kept: list[Any] = []
        position = 0
        while found := weights.search(data, position):
            marker = f"{_MARKER}{len(self._cuts)}"
            kept += [data[position : found.end()], marker if is_text else marker.encode()]
            position = self._end_of_string(found.end())
            self._cuts.append((found.end(), position))
        kept.append(data[position:])
        if is_text:
            return "".join(kept).removeprefix("\ufeff")
        # Bytes that are no UTF-8 do no harm in a comment or a string, and parse nowhere else.
        return b"".join(kept).decode("utf-8-sig", errors="replace")

    def _end_of_string(self, position: int) -> int:
        """The next quote, or the end of the line if that comes first, as it may in a comment."""
        data = self._data
        quote, newline = ('"', "\n") if isinstance(data, str) else (b'"', b"\n")
        while position < len(data):
            limit = position + _WINDOW
            end: int = data.find(quote, position, limit)
            line_end: int = data.find(newline, position, limit if end < 0 else end)
            self._release(position)
            if end >= 0 or line_end >= 0:
                return end if line_end < 0 else line_end
            position = limit
        return len(data)

    def _release(self, position: int) -> None:
        """Hand back the mapped pages that were passed, so that memory stays flat."""
        passed = position - position % _WINDOW - self._released
        if passed > 0 and hasattr(self._data, "madvise"):
            self._data.madvise(mmap.MADV_DONTNEED, self._released, passed)
            self._released += passed
