"""Finds the files that a command names, and validates them in order, in parallel if it pays."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ..common.errors import TosaInputError, UsageError
from ..formats import GRAPH_SUFFIXES, Document, opened
from ..options import TosaValidationOptions
from ..report import ValidationReport
from ..validation import validate_graph

STANDARD_INPUT = "-"
MANY_FILES = 16  # from here on, processes and a progress bar are worth their start-up

Input = str | TosaInputError
Result = ValidationReport | TosaInputError


def find_inputs(arguments: Sequence[str]) -> list[Input]:
    """A directory stands for the graphs at any depth in it, outside hidden folders."""
    inputs: list[Input] = []
    for argument in dict.fromkeys(arguments):
        if argument == STANDARD_INPUT or not os.path.isdir(argument):
            inputs.append(argument)
        elif found := _search(argument):
            inputs += found
        else:
            suffixes = ", ".join(GRAPH_SUFFIXES)
            inputs.append(TosaInputError(f"this directory has no graphs ({suffixes})", argument))
    return inputs


def display_name(input: Input) -> str:
    if isinstance(input, TosaInputError):
        return input.file or ""
    return "<stdin>" if input == STANDARD_INPUT else input


def open_input(name: str) -> AbstractContextManager[Document]:
    if name != STANDARD_INPUT:
        return opened(Path(name), name)
    return opened(sys.stdin.buffer.read() if sys.stdin else b"", display_name(name))


def validate_all(
    inputs: Sequence[Input], options: TosaValidationOptions, jobs: int | None
) -> Iterator[Result]:
    if jobs is None:
        jobs = (os.cpu_count() or 1) if len(inputs) >= MANY_FILES else 1
    if min(jobs, len(inputs)) == 1 or STANDARD_INPUT in inputs:
        return (_validate(each, options) for each in inputs)
    return _in_processes(inputs, options, min(jobs, len(inputs)))


def _search(directory: str) -> list[Input]:
    found: list[Input] = []

    def unreadable(error: OSError) -> None:
        found.append(TosaInputError(f"cannot be listed: {error.strerror}", error.filename))

    visited = set()  # links are followed, and may lead in a circle
    for folder, subfolders, names in os.walk(directory, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        graphs = (name for name in sorted(names) if name.lower().endswith(GRAPH_SUFFIXES))
        found += [os.path.join(folder, name) for name in graphs if not name.startswith(".")]
    return found


def _validate(input: Input, options: TosaValidationOptions) -> Result:
    if isinstance(input, TosaInputError):
        return input
    try:
        with open_input(input) as document:
            return validate_graph(document.graph(), options)
    except TosaInputError as error:
        return error.with_traceback(None)
    except UsageError as error:  # the options do not fit this module's own target
        return TosaInputError(str(error), display_name(input))
    except MemoryError:
        return TosaInputError("there is not enough memory to read this", display_name(input))


def _in_processes(
    inputs: Sequence[Input], options: TosaValidationOptions, jobs: int
) -> Iterator[Result]:
    from concurrent.futures.process import BrokenProcessPool

    done = 0
    while done < len(inputs):
        try:
            for result in _in_one_pool(inputs[done:], options, jobs):
                done += 1
                yield result
        except BrokenProcessPool:  # a process was killed; see if the next file alone does that
            try:
                yield from _in_one_pool(inputs[done : done + 1], options, 1)
            except BrokenProcessPool:
                cause = "the process that read this was killed, perhaps for lack of memory"
                yield TosaInputError(cause, display_name(inputs[done]))
            done += 1


def _in_one_pool(
    inputs: Sequence[Input], options: TosaValidationOptions, jobs: int
) -> Iterator[Result]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    chunk_size = max(1, min(32, len(inputs) // (8 * jobs)))
    # Ctrl-C reaches the workers too, and is the parent's to answer.
    pool = ProcessPoolExecutor(
        jobs, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield from pool.map(_validate, inputs, [options] * len(inputs), chunksize=chunk_size)
    except (KeyboardInterrupt, GeneratorExit):
        for worker in multiprocessing.active_children():
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
