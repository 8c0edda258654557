"""The table of settings, and their layers: a configuration file, its overrides, the flags."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from ...ir.files import checked, matches, one_of, read_text, read_toml, within
from ...ir.messages import UsageError
from .names import Safety, is_device_file, split
from .strings import Settings, device_settings, parse_target_string

Layer = Mapping[str, Any]  # only what was given, by long flag

UPSTREAM_PASSES = ("tosa-attach-target", "tosa-validate")


class Option(NamedTuple):
    """A setting, which is a long flag of the command and a key of the configuration.

    `keyword` is the argument of TosaValidationOptions that it sets, if it sets one directly.
    """

    name: str
    group: Literal["target", "rules", "repair", "data", "baseline", "files", "output"]
    kind: type  # bool, int, str, list, or dict for a list of KEY=VALUE
    help: str
    metavar: str | None = None
    keyword: str | None = None
    aliases: tuple[str, ...] = ()
    short: str | None = None
    choices: tuple[str, ...] | None = None


def _switch(name: str, help: str, **others: Any) -> Option:
    """A switch of TosaValidationOptions."""
    return Option(name, "rules", bool, help, keyword=name.replace("-", "_"))._replace(**others)


OPTIONS = [
    Option(
        "target",
        "target",
        str,
        "a string such as TOSA-1.0+INT+FP+8k, a device (ethos-u55, ethos-u65, ethos-u85, iree, vgf"
        " or a .toml file), or auto for the one that the input states",
    ),
    Option("profiles", "target", list, "pro_int, pro_fp, none", "A,B", "profiles"),
    Option("extensions", "target", list, "such as bf16,int16", "A,B", "extensions"),
    Option("level", "target", str, "8k or none", keyword="level"),
    Option(
        "specification-version",
        "target",
        str,
        "1.0 or 1.1.draft",
        "VERSION",
        "specification_version",
        aliases=("spec-version",),
    ),
    *(
        Option(name, "target", str, "the options of MLIR's pass, as written", "OPTIONS")
        for name in UPSTREAM_PASSES
    ),
    _switch(
        "strict",
        "refuse all that the specification forbids on the target",
        keyword="strict_op_spec_alignment",
        aliases=("strict-op-spec-alignment",),
    ),
    _switch(
        "allow-invalid-op-datatype-combinations", "let type combinations pass that no row lists"
    ),
    _switch("validate-function-signature", "check the arguments and results of functions too"),
    _switch("warnings-as-errors", "fail on warnings", short="-Werror"),
    Option("ignore", "rules", list, "drop a rule", "RULE"),
    Option("severity", "rules", dict, "make a rule an error or a warning", "RULE=LEVEL"),
    Option(
        "safety",
        "repair",
        str,
        "the least safe kind of fix to make (default: assuming)",
        choices=tuple(map(str, Safety)),
    ),
    Option(
        "input-range",
        "data",
        list,
        "what an input holds: once for each, in order, with _ for one that may hold anything",
        "LO:HI",
    ),
    Option("baseline", "baseline", str, "fail only on findings not in it", "FILE"),
    Option("exclude", "files", list, "in directories", "PATTERN"),
    Option("force-exclude", "files", bool, "exclude named files too"),
    Option(
        "format",
        "output",
        str,
        "of the report",
        choices=("text", "json", "sarif", "github", "junit", "model-explorer"),
    ),
    Option("output", "output", str, "write the report here", "FILE", short="-o"),
    Option("all", "output", bool, "list every diagnostic, not the causes"),
    Option("causes", "output", bool, "one SARIF result or annotation a cause"),
    Option("show-context", "output", bool, "show producers and users too"),
    Option("quiet", "output", bool, "print the findings alone", short="-q"),
    Option(
        "jobs", "output", int, "processes; by default, all cores for many files", "N", short="-j"
    ),
]

_BY_KEY = {key: option for option in OPTIONS for key in (option.name, *option.aliases)}
_TOML_TYPES: dict[type, tuple[type, ...]] = {list: (list, str), dict: (dict, list, str)}
_FOR_EACH_FILE = ("target", "rules", "repair", "data", "baseline")  # an override may set these
_TARGET = ("profiles", "extensions", "level", "specification_version", "device")

_NAME = "tosa-conformance"
_MAY_HOLD_OURS = re.compile(r"tool\W*(tosa|\]|=)")  # [tool.tosa-..., [tool] or tool = {


def keywords_of(layers: Iterable[Layer]) -> Settings:
    """Later layers win, but ignored rules and severities add up."""
    settings: Settings = {}
    implied: Settings = {}  # by the last target string, which any setting of its own outranks
    ignored: list[str] = []
    severities: dict[str, str] = {}
    for layer in layers:
        strings = [f"--{name} {layer[name]}" for name in UPSTREAM_PASSES if name in layer]
        if "target" in layer:
            implied = parse_target_string(layer["target"])
            replaced = (*_TARGET, *implied, *_implied_by_device(implied))
            settings = {key: value for key, value in settings.items() if key not in replaced}
        for string in strings:
            settings |= parse_target_string(string)
        for key, option in _BY_KEY.items():
            if option.keyword and key in layer:
                settings[option.keyword] = layer[key]
        ignored += split(layer.get("ignore", ()))
        severities |= _severities(layer.get("severity", {}))
    return implied | settings | {"ignore": ignored, "severities": severities}


def _implied_by_device(settings: Settings) -> Settings:
    if "device" not in settings:
        return {}
    from .device_files import find_device

    return device_settings(find_device(settings["device"]))


def _severities(given: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(given)
    severities = {}
    for change in split(given):
        rule, equals, severity = change.partition("=")
        if not equals:
            raise UsageError(f"--severity takes RULE=error or RULE=warning, not {change!r}")
        severities[rule] = severity
    return severities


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
        settings = _layer(whole if table is None else table, folder, is_override=False)
        overrides = []
        for number, entry in enumerate(settings.pop("overrides", ()), 1):
            with within(f"entry {number} of overrides"):
                layer = _layer(entry, folder, is_override=True)
                if not layer.get("files"):
                    raise UsageError('files is missing; give patterns such as ["models/npu/*"]')
                overrides.append(Override(_as_list(layer.pop("files")), layer))
    return Configuration(os.path.abspath(path), settings, tuple(overrides))


def _own_table(whole: dict[str, Any]) -> object:
    tools = whole.get("tool")
    if not isinstance(tools, dict):
        return None
    return tools.get(_NAME, tools.get(_NAME.replace("-", "_")))


def _layer(table: object, folder: str, *, is_override: bool) -> dict[str, Any]:
    """Paths in it count from the file's own folder."""
    kinds = {
        key: _TOML_TYPES.get(option.kind, (option.kind,))
        for key, option in _BY_KEY.items()
        if option.group in _FOR_EACH_FILE or not is_override
    }
    kinds |= {"files": _TOML_TYPES[list]} if is_override else {"overrides": (list,)}
    layer = checked(table, kinds)
    for key, value in layer.items():
        if "\\x00" in repr(value):
            raise UsageError(f"{key} holds a null character")
        if value == "" and key not in UPSTREAM_PASSES:
            raise UsageError(f"{key} is empty")
        if key in _BY_KEY and (choices := _BY_KEY[key].choices):
            one_of(key, value, choices)
        elif key in ("baseline", "output") or (key == "target" and is_device_file(value)):
            layer[key] = os.path.join(folder, value)
        elif isinstance(value, list) and key != "overrides":
            wrong = [each for each in value if not isinstance(each, str)]
            if wrong:
                raise UsageError(f"{key} is a list of strings, but holds {wrong[0]!r}")
    return layer


def _as_list(patterns: str | list[str]) -> list[str]:
    return [patterns] if isinstance(patterns, str) else patterns
