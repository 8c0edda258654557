"""What the command tells: its exit codes, and lines in colour where a person is looking.

rich is imported only for a terminal.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO, TypeVar

from ..ir.messages import TosaInputError
from ..validator.options import Severity
from ..validator.report.text import Line, headline, safe

CONFORMS = 0
DOES_NOT_CONFORM = 1
UNUSABLE = 2  # an input, the usage, the output or the memory
OUR_BUG = 70
# As a shell reports death by a signal: this plus its number.
SIGNALLED = 128
INTERRUPTED = 130
PIPE_CLOSED = 141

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
def progress_bar(title: str) -> Iterator[Callable[[float], None] | None]:
    """On a terminal, a function that shows the share of the work done, once that takes a while."""
    if not sys.stderr.isatty():
        yield None
        return
    from threading import Timer

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn

    columns = SpinnerColumn("line"), *Progress.get_default_columns()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, timer = bar.add_task(title, total=1), Timer(_PATIENCE, bar.start)
    timer.start()
    try:
        yield lambda share: bar.update(task, completed=share)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()


def _wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return stream.isatty()


def _coloured(text: str, style: str) -> str:
    from rich.color import ColorSystem
    from rich.style import Style

    return Style.parse(style or "none").render(text, color_system=ColorSystem.STANDARD)
