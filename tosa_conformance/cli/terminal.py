"""Writes lines, in colour where a person is looking. rich is imported only then."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO, TypeVar

from ..ir import Graph, Operation, walk
from ..ir.errors import TosaInputError
from ..validator.options import Severity
from ..validator.report.text import Line, headline, safe

if TYPE_CHECKING:
    from ..interpreter.interpreter import Observer

Item = TypeVar("Item")

_PATIENCE = 0.5  # seconds


def show(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    in_colour = _wants_colour(stream)
    for line in lines:
        spans = (_coloured(text, style) if in_colour else text for text, style in safe(line))
        stream.write("".join(spans) + "\n")


def complain(problem: object) -> None:
    if isinstance(problem, TosaInputError):
        line = headline(problem.place, Severity.ERROR, problem.cause)
    else:
        line = headline("tosa-conformance", Severity.ERROR, str(problem))
    with suppress(OSError):  # the exit code still tells
        show([line], sys.stderr)


def with_progress(items: Iterable[Item], total: int) -> Iterable[Item]:
    """On a terminal, gather the items behind a progress bar, so that it and they do not mix."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import Progress

    # It is redrawn by hand, as a process with a drawing thread is not safe to fork.
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as progress:
        task, gathered = progress.add_task("Checking", total=total), []
        for item in items:
            gathered.append(item)
            progress.update(task, advance=1, refresh=len(gathered) % (total // 200 + 1) == 0)
    return gathered


@contextmanager
def progress_of(graph: Graph) -> Iterator[Observer | None]:
    """On a terminal, an observer that shows how far a run has come, once it has taken a while."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    places = {operation: place for place, operation in enumerate(walk(graph.roots))}
    progress = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
    task, next_update = (
        progress.add_task("Running", total=len(places)),
        time.monotonic() + _PATIENCE,
    )

    def observe(operation: Operation, _: object) -> None:
        nonlocal next_update
        if time.monotonic() > next_update:
            progress.start()
            progress.update(task, completed=places[operation], refresh=True)
            next_update = time.monotonic() + _PATIENCE / 4

    try:
        yield observe
    finally:
        if progress.live.is_started:
            progress.stop()


def _wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return stream.isatty()


def _coloured(text: str, style: str) -> str:
    from rich.color import ColorSystem
    from rich.style import Style

    return Style.parse(style or "none").render(text, color_system=ColorSystem.STANDARD)
