"""The `tosa-conformance` command."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Sequence

from ..common.errors import TosaInputError, UsageError
from . import commands
from .arguments import parse_arguments
from .terminal import complain

# As a shell reports death by SIGINT and by SIGPIPE.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def run() -> int:
    """The process is ours here. A graph has no cycles, and looking for them costs a third more."""
    gc.disable()
    return main()


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        parsed = parse_arguments(sys.argv[1:] if arguments is None else arguments)
        code: int = getattr(commands, parsed.command)(parsed)
        sys.stdout.flush()
        return code
    except (
        TosaInputError,
        UsageError,
    ) as error:  # unreadable input, or a target that does not exist
        complain(error)
        return commands.UNUSABLE
    except KeyboardInterrupt:
        complain("interrupted")
        return _INTERRUPTED
    except OSError as error:
        # Python would try the failed write again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        is_closed = isinstance(error, BrokenPipeError)
        complain("the output was closed early" if is_closed else error)
        return _PIPE_CLOSED if is_closed else commands.UNUSABLE
