"""A project's configuration: tosa-conformance.toml, or its table in pyproject.toml."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from types import MappingProxyType
from typing import Any, NamedTuple

from ...ir.errors import UsageError
from ...ir.paths import matches
from ...ir.tables import checked, one_of, read_text, read_toml, within
from .device_files import is_device_file
from .names import Safety
from .settings import KEYWORDS, UPSTREAM_PASSES, Layer

FORMATS = ("text", "json", "sarif", "github", "junit", "model-explorer")

_NAME = "tosa-conformance"
_MAY_HOLD_OURS = re.compile(r"tool\W*(tosa|\]|=)")  # [tool.tosa-..., [tool] or tool = {
_NAMES = (list, str)
_FOR_EACH_FILE: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(KEYWORDS, bool),
    **dict.fromkeys(["target", "level", "spec-version", "specification-version"], str),
    **dict.fromkeys([*UPSTREAM_PASSES, "baseline", "safety"], str),
    **dict.fromkeys(["profiles", "extensions", "ignore"], _NAMES),
    "severity": (dict, list, str),
}
_FOR_THE_RUN: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(["all", "causes", "force-exclude", "quiet", "show-context"], bool),
    **{"format": str, "output": str, "jobs": int, "exclude": _NAMES, "overrides": list},
}
_CHOICES = {"format": FORMATS, "safety": tuple(map(str, Safety))}


class Override(NamedTuple):
    patterns: list[str]
    settings: Layer


class Configuration(NamedTuple):
    path: str = ""
    settings: Layer = MappingProxyType({})
    overrides: tuple[Override, ...] = ()

    def layers_for(self, file: str | os.PathLike[str] | None) -> list[Layer]:
        chosen = (each for each in self.overrides if file and self._matches(file, each.patterns))
        return [self.settings, *(each.settings for each in chosen)]

    def excludes(self, file: str) -> bool:
        return self._matches(file, _as_list(self.settings.get("exclude", [])))

    def _matches(self, file: str | os.PathLike[str], patterns: Iterable[str]) -> bool:
        return matches(file, patterns, os.path.dirname(self.path))


def find_configuration(folder: str | os.PathLike[str]) -> str | None:
    """The nearest file that has one, from this folder upwards."""
    here = os.path.abspath(folder)
    while True:
        own, project = (os.path.join(here, name) for name in (f"{_NAME}.toml", "pyproject.toml"))
        if os.path.isfile(own):
            return own
        with within(project):
            # Parsing takes longer than most checks, and most projects have nothing for us.
            is_mentioned = os.path.isfile(project) and _MAY_HOLD_OURS.search(read_text(project))
            if is_mentioned and _own_table(read_toml(project)) is not None:
                return project
        here, below = os.path.dirname(here), here
        if here == below:
            return None


def read_configuration(path: str | os.PathLike[str]) -> Configuration:
    with within(os.fspath(path)):
        whole, folder = read_toml(path), os.path.dirname(os.path.abspath(path))
        table = _own_table(whole)
        if table is None and os.path.basename(path) == "pyproject.toml":
            raise UsageError(f"it has no [tool.{_NAME}]")
        settings = _layer(whole if table is None else table, _FOR_THE_RUN, folder)
        overrides = []
        for number, entry in enumerate(settings.pop("overrides", ()), 1):
            with within(f"entry {number} of overrides"):
                layer = _layer(entry, {"files": _NAMES}, folder)
                if not layer.get("files"):
                    raise UsageError('files is missing; give patterns such as ["models/npu/*"]')
                overrides.append(Override(_as_list(layer.pop("files")), layer))
    return Configuration(os.path.abspath(path), settings, tuple(overrides))


def _own_table(whole: dict[str, Any]) -> object:
    tools = whole.get("tool")
    if not isinstance(tools, dict):
        return None
    return tools.get(_NAME, tools.get(_NAME.replace("-", "_")))


def _layer(table: object, more: dict[str, type | tuple[type, ...]], folder: str) -> dict[str, Any]:
    """Paths in it count from the file's own folder."""
    layer = checked(table, _FOR_EACH_FILE | more)
    for key, value in layer.items():
        if "\\x00" in repr(value):
            raise UsageError(f"{key} holds a null character")
        if value == "" and key not in UPSTREAM_PASSES:
            raise UsageError(f"{key} is empty")
        if key in _CHOICES:
            one_of(key, value, _CHOICES[key])
        elif key in ("baseline", "output") or (key == "target" and is_device_file(value)):
            layer[key] = os.path.join(folder, value)
        elif isinstance(value, list) and key != "overrides":
            wrong = [each for each in value if not isinstance(each, str)]
            if wrong:
                raise UsageError(f"{key} is a list of strings, but holds {wrong[0]!r}")
    return layer


def _as_list(patterns: str | list[str]) -> list[str]:
    return [patterns] if isinstance(patterns, str) else patterns
