"""Works through many jobs in processes, which end when the command does."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_PROCESSES = 61  # Windows allows a pool no more


def map_in_processes(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    processes: int,
    if_killed: Callable[[Job], Result],
) -> Iterator[Result]:
    """The results, in order. `if_killed` gives that of a job whose process does not survive it."""
    processes, done = min(processes, len(jobs), _MOST_PROCESSES), 0
    while done < len(jobs):
        try:
            for result in _in_one_pool(work, jobs[done:], processes):
                done += 1
                yield result
        except BrokenProcessPool:  # a process was killed; see if the next job alone does that
            try:
                yield from _in_one_pool(work, jobs[done : done + 1], 1)
            except BrokenProcessPool:
                yield if_killed(jobs[done])
            done += 1


def _in_one_pool(
    work: Callable[[Job], Result], jobs: Sequence[Job], processes: int
) -> Iterator[Result]:
    chunk_size = max(1, min(32, len(jobs) // (8 * processes)))
    others = set(multiprocessing.active_children())
    pool = futures.ProcessPoolExecutor(processes, initializer=_start_worker)
    try:
        with _signals_held():
            results = pool.map(work, jobs, chunksize=chunk_size)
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
    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])  # a broken pool sends it
    threading.Thread(target=die_with_parent, daemon=True).start()
