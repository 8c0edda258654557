"""The causes of many files, as one table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..options import Severity
from .contents import ReportContents
from .text import STYLES, Line, note

_ROWS_SHOWN = 20

_Row = tuple[Severity, str, str]


class Overview:
    def __init__(self) -> None:
        self._files: Counter[_Row] = Counter()
        self._findings: Counter[_Row] = Counter()

    def add(self, report: ReportContents) -> None:
        for cause in report.causes:
            row = (cause.severity, cause.rule, cause.title)
            self._files[row] += 1
            self._findings[row] += cause.count

    def render(self) -> Iterator[Line]:
        """Errors first, then what most files have."""
        rows = sorted(
            self._files, key=lambda row: (row[0], -self._files[row], -self._findings[row])
        )
        if rows:
            yield from [[], [("files  findings  cause", "bold")]]
        for row in rows[:_ROWS_SHOWN]:
            severity, rule, title = row
            counts = f"{self._files[row]:5}  {self._findings[row]:8}  "
            yield [
                (counts, ""),
                (f"{severity}: ", STYLES[severity]),
                (title, ""),
                (f" [{rule}]", "dim"),
            ]
        if rest := rows[_ROWS_SHOWN:]:
            yield note(f"{len(rest)} more causes")
