"""The settings of each file: those of its nearest configuration, then the flags."""

from __future__ import annotations

import os
from argparse import Namespace
from functools import cache
from typing import Any

from ..common.tables import within
from ..options import TosaValidationOptions
from ..options.configuration import Configuration, find_configuration, matches, read_configuration
from ..options.settings import Layer, keywords_of
from .files import STANDARD_INPUT


class Project:
    def __init__(self, arguments: Namespace, *, strict: bool | None = None) -> None:
        given = {name.replace("_", "-"): value for name, value in vars(arguments).items()}
        self.flags = {name: value for name, value in given.items() if value is not None}
        self._strict = strict
        self._read = cache(_read_whole)
        self._nearest = cache(find_configuration)
        self._options: dict[tuple[int, ...], TosaValidationOptions] = {}
        self._first = (given.get("files") or [given.get("file") or STANDARD_INPUT])[0]

    def setting(self, flag: str, file: str | None = None) -> Any:
        """Without a file, for the whole run, which follows its first input."""
        layers = self._layers(file or self._first)
        return next((layer[flag] for layer in reversed(layers) if flag in layer), None)

    def options(self, file: str) -> TosaValidationOptions:
        layers = self._layers(file)
        key = tuple(map(id, layers))
        if key not in self._options:
            keywords = keywords_of(layers)
            if "device" not in keywords:
                keywords.setdefault("strict_op_spec_alignment", self._strict)
            self._options[key] = TosaValidationOptions(**keywords)
        return self._options[key]

    def excludes(self, file: str) -> bool:
        by_flag = matches(file, self.flags["exclude"], ".") if "exclude" in self.flags else False
        return by_flag or self.configuration(file).excludes(file)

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
