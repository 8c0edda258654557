"""Finds the files that a command names."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ..formats import GRAPH_SUFFIXES, Document, is_graph_name, opened
from ..formats.inputs import MODEL_SUFFIXES
from ..ir.errors import TosaInputError, UsageError

STANDARD_INPUT = "-"

Input = str | TosaInputError


def find_inputs(
    arguments: Sequence[str], is_excluded: Callable[[str], bool], *, force: bool = False
) -> list[Input]:
    """A directory stands for the graphs at any depth in it, outside hidden folders.

    A file that is named is checked even if it is excluded, unless `force` is set.
    """
    inputs: list[Input] = []
    for argument in dict.fromkeys(arguments):
        if argument == STANDARD_INPUT or not os.path.isdir(argument):
            inputs += [] if force and is_excluded(argument) else [argument]
        elif found := _search(argument, is_excluded):
            inputs += found
        else:
            cause = (
                f"this directory has no graphs ({', '.join(GRAPH_SUFFIXES)}) that are not excluded"
            )
            inputs.append(TosaInputError(cause, argument))
    unique: dict[str, Input] = {}
    for input in inputs:
        unique.setdefault(os.path.abspath(display_name(input)), input)
    return list(unique.values())


def require_not_a_graph(output: str, inputs: Iterable[str]) -> None:
    is_graph = is_graph_name(output) or output.lower().endswith(MODEL_SUFFIXES)
    if is_graph or _is_among(output, inputs):
        raise UsageError(
            f"the report would take the place of a graph or a model, {output}; name another file"
        )


def require_not_an_input(output: str, inputs: Iterable[str]) -> None:
    if _is_among(output, inputs):
        raise UsageError(
            f"the output would take the place of an input, {output}; name another file"
        )


def require_another_file(output: str, input: str, format: str) -> None:
    if _is_among(output, [input]):
        suffix = ".tosa" if format == "tosa" else ".mlir"
        raise UsageError(
            f"{input} would be lost to a file of another format; write that with -o OUT{suffix}"
        )


def _is_among(path: str, others: Iterable[str]) -> bool:
    return os.path.realpath(path) in map(os.path.realpath, others)


def require_one_tosa_file(inputs: Sequence[Input]) -> None:
    if len(inputs) != 1 or not display_name(inputs[0]).lower().endswith(".tosa"):
        raise UsageError("an overlay for Model Explorer is made for one .tosa file")


def display_name(input: Input) -> str:
    if isinstance(input, TosaInputError):
        return input.file or ""
    return "<stdin>" if input == STANDARD_INPUT else input


def open_input(name: str) -> AbstractContextManager[Document]:
    if name != STANDARD_INPUT:
        return opened(Path(name), name)
    return opened(sys.stdin.buffer.read() if sys.stdin else b"", display_name(name))


def _search(directory: str, is_excluded: Callable[[str], bool]) -> list[Input]:
    found: list[Input] = []

    def unreadable(error: OSError) -> None:
        found.append(TosaInputError(f"cannot be listed: {error.strerror}", error.filename))

    def wanted(folder: str, names: Iterable[str]) -> list[str]:
        visible = (name for name in sorted(names) if not name.startswith("."))
        return [name for name in visible if not is_excluded(os.path.join(folder, name))]

    visited = set()  # links are followed, and may lead in a circle
    for folder, subfolders, names in os.walk(directory, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = wanted(folder, subfolders)
        graphs = wanted(folder, filter(is_graph_name, names))
        found += [_regular(os.path.join(folder, name)) for name in graphs]
    return found


def _regular(path: str) -> Input:
    """A pipe that nobody writes to would keep the whole run waiting."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return TosaInputError("this is not a regular file", path) if is_special else path
