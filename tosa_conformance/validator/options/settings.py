"""Settings named like the command's flags, in layers: a file's, its overrides, then the flags."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...ir.errors import UsageError
from .device_files import find_device
from .names import split
from .strings import Settings, device_settings, parse_target_string

Layer = Mapping[str, Any]  # only what was given, by long flag

# Each flag, with the keyword of TosaValidationOptions that it sets.
KEYWORDS = {
    "profiles": "profiles",
    "extensions": "extensions",
    "level": "level",
    "spec-version": "specification_version",
    "specification-version": "specification_version",
    "strict": "strict_op_spec_alignment",
    "strict-op-spec-alignment": "strict_op_spec_alignment",
    "allow-invalid-op-datatype-combinations": "allow_invalid_op_datatype_combinations",
    "validate-function-signature": "validate_function_signature",
    "warnings-as-errors": "warnings_as_errors",
}
UPSTREAM_PASSES = ("tosa-attach-target", "tosa-validate")
_TARGET = ("profiles", "extensions", "level", "specification_version", "device")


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
        settings |= {keyword: layer[flag] for flag, keyword in KEYWORDS.items() if flag in layer}
        ignored += split(layer.get("ignore", ()))
        severities |= _severities(layer.get("severity", {}))
    return implied | settings | {"ignore": ignored, "severities": severities}


def _implied_by_device(settings: Settings) -> Settings:
    return device_settings(find_device(settings["device"])) if "device" in settings else {}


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
