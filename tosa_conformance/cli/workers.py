"""Validates files in order, in parallel if it pays."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from ..api.validation import validate_graph
from ..ir.errors import TosaInputError, UsageError
from ..validator.options import TosaValidationOptions
from ..validator.report import ValidationReport
from .files import STANDARD_INPUT, display_name, open_input
from .terminal import progress_of

if TYPE_CHECKING:
    from ..interpreter.trials import Trial

MANY_FILES = 16  # from here on, processes and a progress bar are worth their start-up
_MOST_PROCESSES = 61  # Windows allows a pool no more

Checked = ValidationReport | TosaInputError


class Job(NamedTuple):
    file: str
    options: TosaValidationOptions
    accepted: Mapping[str, int]
    with_context: bool
    trial: Trial | None = None


Jobs = Sequence[Job | TosaInputError]


def validate_all(jobs: Jobs, processes: int | None) -> Generator[Checked, None, None]:
    if processes is None:
        processes = (os.cpu_count() or 1) if len(jobs) >= MANY_FILES else 1
    processes = min(processes, len(jobs), _MOST_PROCESSES)
    if processes <= 1 or any(job.file == STANDARD_INPUT for job in jobs):
        yield from (_validate(job, len(jobs) < MANY_FILES) for job in jobs)
    else:
        yield from _in_processes(jobs, processes)


def _validate(job: Job | TosaInputError, shows_progress: bool = False) -> Checked:
    if isinstance(job, TosaInputError):
        return job
    try:
        with open_input(job.file) as document:
            graph = document.graph()
            with progress_of(graph) if job.trial and shows_progress else nullcontext() as observe:
                trial = job.trial and job.trial._replace(observe=observe)
                return validate_graph(
                    graph, job.options, job.accepted, with_context=job.with_context, witness=trial
                )
    except TosaInputError as error:
        if error.file is None:  # the inputs do not fit this graph
            return TosaInputError(error.cause, display_name(job.file))
        return error.with_traceback(None)
    except UsageError as error:  # the options do not fit this module's own target
        return TosaInputError(str(error), display_name(job.file))
    except MemoryError:
        pass  # the exception holds on to all that was read
    return TosaInputError("there is not enough memory to read this", display_name(job.file))


def _in_processes(jobs: Jobs, processes: int) -> Iterator[Checked]:
    from concurrent.futures.process import BrokenProcessPool

    done = 0
    while done < len(jobs):
        try:
            for result in _in_one_pool(jobs[done:], processes):
                done += 1
                yield result
        except BrokenProcessPool:  # a process was killed; see if the next file alone does that
            try:
                yield from _in_one_pool(jobs[done : done + 1], 1)
            except BrokenProcessPool:
                cause = "the process that read this was killed, perhaps for lack of memory"
                yield TosaInputError(cause, jobs[done].file)
            done += 1


def _in_one_pool(jobs: Jobs, processes: int) -> Iterator[Checked]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    chunk_size = max(1, min(32, len(jobs) // (8 * processes)))
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(processes, initializer=_start_worker)
    try:
        with _signals_held():
            results = pool.map(_validate, jobs, chunksize=chunk_size)
        yield from results
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(wait=False, cancel_futures=True)  # one may have been starting just now
        raise
    pool.shutdown()


@contextmanager
def _signals_held() -> Iterator[None]:
    """While workers start: they cannot yet ignore Ctrl-C, and a fork's hooks swallow exceptions."""
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start_worker() -> None:
    import multiprocessing
    import threading

    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])  # a broken pool sends it
    threading.Thread(target=die_with_parent, daemon=True).start()
