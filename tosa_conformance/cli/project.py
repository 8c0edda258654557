"""The settings of each file: those of its nearest configuration, then the flags."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Sequence
from functools import cache
from typing import Any

from ..ir.errors import UsageError
from ..ir.paths import matches
from ..ir.tables import within
from ..validator.options import TosaValidationOptions
from ..validator.options.configuration import Configuration, find_configuration, read_configuration
from ..validator.options.settings import Layer, keywords_of
from .files import STANDARD_INPUT


class Project:
    def __init__(self, arguments: Namespace) -> None:
        given = {name.replace("_", "-"): value for name, value in vars(arguments).items()}
        self.flags = {name: value for name, value in given.items() if value is not None}
        self._read = cache(_read_whole)
        self._nearest = cache(find_configuration)
        self._options: dict[tuple[int, ...], TosaValidationOptions] = {}
        self._first = (given.get("files") or [given.get("file") or STANDARD_INPUT])[0]

    def setting(self, flag: str, file: str | None = None) -> Any:
        """Without a file, for the whole run, which follows its first input."""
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
