"""The files that a command names, and the settings of each."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

from ..formats import GRAPH_SUFFIXES, MODEL_SUFFIXES, Document, is_graph_name, opened
from ..ir.files import matches, within
from ..ir.messages import TosaInputError, UsageError
from ..validator.options import TosaValidationOptions
from ..validator.options.configuration import (
    OPTIONS,
    Configuration,
    Layer,
    find_configuration,
    keywords_of,
    read_configuration,
)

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


def source_of(name: str) -> Path | bytes:
    if name != STANDARD_INPUT:
        return Path(name)
    return sys.stdin.buffer.read() if sys.stdin else b""


def open_input(name: str) -> AbstractContextManager[Document]:
    return opened(source_of(name), display_name(name))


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


class Project:
    def __init__(self, arguments: Namespace) -> None:
        given = {name.replace("_", "-"): value for name, value in vars(arguments).items()}
        self.flags = {name: value for name, value in given.items() if value is not None}
        self._read = cache(_read_whole)
        self._nearest = cache(find_configuration)
        self._options: dict[tuple[int, ...], TosaValidationOptions] = {}
        self._first = (given.get("files") or [given.get("file") or STANDARD_INPUT])[0]

    def setting(self, flag: str, file: str | None = None) -> Any:
        """A file's setting. Without a file it is the command's, which follows its first input."""
        layers = self._layers(file or self._first)
        return next((layer[flag] for layer in reversed(layers) if flag in layer), None)

    def options(self, file: str, *, strict_by_default: bool = False) -> TosaValidationOptions:
        layers = self._layers(file)
        key = (strict_by_default, *map(id, layers))
        if key not in self._options:
            keywords = keywords_of(layers)
            if "device" not in keywords:
                keywords.setdefault("strict_op_spec_alignment", strict_by_default)
            self._options[key] = TosaValidationOptions(**keywords)
        return self._options[key]

    def excludes(self, file: str) -> bool:
        """A folder's own configuration cannot take back what the one around it excludes."""
        by_flag = matches(file, self.flags["exclude"], ".") if "exclude" in self.flags else False
        around = self.configuration(os.path.dirname(os.path.abspath(file)))
        return by_flag or around.excludes(file)

    def require_not_ours(self, output: str, files: Sequence[str]) -> None:
        """Output must not replace the settings of any of these files."""
        paths = {self.configuration(file).path for file in files}
        paths |= {self.setting(flag, file) for file in files for flag in ("baseline", "target")}
        if os.path.realpath(output) in map(os.path.realpath, filter(None, paths)):
            raise UsageError(
                f"the output would replace the settings in {output}; name another file"
            )

    def configuration(self, file: str) -> Configuration:
        """A file outside any project takes that of the working directory."""
        if self.flags.get("no-config"):
            return Configuration()
        folder = file if os.path.isdir(file) else os.path.dirname(file)
        path = self.flags.get("config") or self._nearest(folder) or self._nearest("")
        return self._read(path) if path else Configuration()

    def _layers(self, file: str) -> list[Layer]:
        path = None if file == STANDARD_INPUT else file
        return [*self.configuration(file).layers_for(path), self.flags]


def _read_whole(path: str) -> Configuration:
    """A mistake in an override is an error even while no file matches it."""
    configuration = read_configuration(path)
    with within(path):
        TosaValidationOptions(**keywords_of([configuration.settings]))
        for number, override in enumerate(configuration.overrides, 1):
            with within(f"entry {number} of overrides"):
                TosaValidationOptions(**keywords_of([configuration.settings, override.settings]))
    return configuration


def target_flags(arguments: Namespace) -> list[str]:
    """The flags that give another command this one's configuration, target and rules."""
    words = ["--no-config"] if arguments.no_config else []
    words += ["--config", arguments.config] if arguments.config else []
    for option in (each for each in OPTIONS if each.group in ("target", "rules")):
        value = getattr(arguments, option.name.replace("-", "_"))
        if isinstance(value, bool):
            words.append(f"--{option.name}" if value else f"--no-{option.name}")
        elif value:
            words += [f"--{option.name}", value if isinstance(value, str) else ",".join(value)]
    return words
