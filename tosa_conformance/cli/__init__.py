"""The `tosa-conformance` command."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from ..ir import VERSION
from ..ir.messages import TosaInputError, UsageError
from . import terminal
from .arguments import parse_arguments
from .terminal import complain


class _Termination(BaseException):
    """SIGTERM or SIGHUP has arrived; the argument is its number."""


def run() -> int:
    """The process is ours here. A graph has no cycles, and looking for them costs a third more."""
    gc.disable()
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, _raise_termination)  # so that temporary files are removed
    # Writing to a closed stdout is an error to report; there is no one to tell of a closed stderr.
    sys.stdout = sys.stdout or _null_stream(os.O_RDONLY)
    sys.stderr = sys.stderr or _null_stream(os.O_WRONLY)
    try:
        code = main()
    except _Termination as termination:  # without waiting for a worker; they end when we do
        os._exit(terminal.SIGNALLED + termination.args[0])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try the failed write again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if code >= terminal.UNUSABLE and not _threads_end():
        os._exit(code)
    gc.freeze()  # or Python looks for cycles after all, as it exits
    return code


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _dispatch(parse_arguments(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        return terminal.PIPE_CLOSED
    except (TosaInputError, UsageError, OSError) as error:
        complain(error)
    except MemoryError:
        complain("there is not enough memory")
    except KeyboardInterrupt:
        complain("interrupted")
        return terminal.INTERRUPTED
    except Exception:
        _report_bug()
        return terminal.OUR_BUG
    return terminal.UNUSABLE


def _dispatch(arguments: Namespace) -> int:
    """Each command is imported when it is asked for, to keep start-up short."""
    if arguments.command == "check" and (arguments.echo or arguments.verify_diagnostics):
        from .lit import check_in_a_test

        return check_in_a_test(arguments)
    if arguments.command == "check":
        from .checking import Check

        return Check(arguments).run()
    if arguments.command == "fix":
        from .fixing import fix

        return fix(arguments)
    if arguments.command == "run":
        from .running import run

        return run(arguments)
    if arguments.command == "compare":
        from .comparing import compare

        return compare(arguments)
    if arguments.command == "reduce":
        from .reducing import reduce

        return reduce(arguments)
    if arguments.command == "convert":
        from .converting import convert

        return convert(arguments)
    if arguments.command == "infer":
        from .inferring import infer

        return infer(arguments)
    from ..api.explanations import explain, list_rules

    print(explain(arguments.name, all_rows=arguments.all) if arguments.name else list_rules())
    return terminal.CONFORMS


def _report_bug() -> None:
    import traceback

    with suppress(OSError):
        traceback.print_exc()
    complain(
        f"this is a bug in tosa-conformance {VERSION}, and no verdict on your graph; please report"
        " it in the project's issue tracker, with the lines above and the input if you can"
    )


def _threads_end() -> bool:
    """A pool that was given up closes its pipes in a thread, which Python's exit would race with.

    That thread never ends if a worker was killed halfway through sending its result.
    """
    import threading

    others = [each for each in threading.enumerate() if each is not threading.current_thread()]
    awaited = [each for each in others if not each.daemon]
    for thread in awaited:
        thread.join(timeout=1)
    return not any(thread.is_alive() for thread in awaited)


def _raise_termination(number: int, _: object) -> None:
    raise _Termination(number)


def _null_stream(mode: int) -> TextIO:
    return open(os.open(os.devnull, mode), "w", encoding="utf-8")
