"""Devices from TOML files: the user's own, and the built-in ones, which have the same form."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

from ...dialect import ELEMENT_SINCE, spec
from ...dialect.spec import quantities_of
from ...ir.files import checked, one_of, read_toml, within
from ...ir.messages import UsageError
from .device import Device, DeviceTable, Limit, Range, Tolerance
from .names import BUILT_IN, Severity, built_in_name, is_device_file, parse_name, parse_rule_id

FORMAT_VERSION = 1

_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "devices")
_DEVICE_KEYS = {
    **dict.fromkeys(["name", "extends", "target", "measured-against", "note"], str),
    **dict.fromkeys(["missing-operators", "missing-types", "limits", "tolerates"], list),
    **{"format-version": int, "max-rank": int, "static-shapes": bool, "severities": dict},
}
_LIMIT_KEYS = {
    **dict.fromkeys(["operators", "for-types", "missing-types", "constant"], list),
    **{"when": dict, "bounds": dict, "followed-by": str, "hint": str, "enforced": bool},
}
_TOLERANCE_KEYS = {"operators": list, "rules": list, "for-types": list, "same-types": bool}


def find_device(given: Device | str | os.PathLike[str] | Mapping[str, Any]) -> Device:
    if isinstance(given, Device):
        return given
    if isinstance(given, Mapping):
        return Device(_table(dict(given)), given)
    if isinstance(given, os.PathLike) or is_device_file(str(given)):
        with within(os.fspath(given)):
            name = os.path.splitext(os.path.basename(given))[0]
            return find_device({"name": name} | read_toml(given))
    return _named(str(given))


def _named(text: str) -> Device:
    return _built_in(built_in_name(text) or one_of("device", text, BUILT_IN))


@cache
def _built_in(name: str) -> Device:
    table = _table({"name": name} | read_toml(os.path.join(_FOLDER, f"{name}.toml")))
    return Device(table._replace(family=table.family or name), name)


def _table(written: dict[str, Any]) -> DeviceTable:
    keys = checked(written, _DEVICE_KEYS)
    if (version := keys.get("format-version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise UsageError(f"format-version is {version}, and this release reads {FORMAT_VERSION}")
    base = DeviceTable("")
    if "extends" in keys:
        base = _named(keys["extends"]).table
    elif "target" not in keys:
        raise UsageError('target is missing; give one such as "TOSA-1.0+INT+8k"')
    if keys.get("max-rank", 1) < 1:
        raise UsageError(f"max-rank is at least 1, not {keys['max-rank']}")
    with within("severities"):
        severities = {
            parse_rule_id(rule): parse_name(Severity, severity)
            for rule, severity in keys.get("severities", {}).items()
        }
    return DeviceTable(
        name=keys.get("name", "device"),
        family=base.family,
        target=keys.get("target", base.target),
        severities={**base.severities, **severities},
        measured_against=keys.get("measured-against", base.measured_against),
        note=keys.get("note", base.note),
        max_rank=keys.get("max-rank", base.max_rank),
        static_shapes=keys.get("static-shapes", base.static_shapes),
        missing_operators=base.missing_operators | _operators(keys, "missing-operators"),
        missing_types=base.missing_types | _types(keys, "missing-types"),
        limits=base.limits + _entries(keys, "limits", _limit),
        tolerances=base.tolerances + _entries(keys, "tolerates", _tolerance),
    )


def _entries(keys: dict[str, Any], key: str, read: Callable[[object], Any]) -> tuple[Any, ...]:
    entries = []
    for number, entry in enumerate(keys.get(key, ()), 1):
        with within(f"entry {number} of {key}"):
            entries.append(read(entry))
    return tuple(entries)


def _limit(written: object) -> Limit:
    keys = checked(written, _LIMIT_KEYS)
    operators = _required_operators(keys)
    if not any(map(keys.get, ("missing-types", "bounds", "constant", "followed-by"))):
        raise UsageError("it limits nothing; add missing-types, bounds, constant or followed-by")
    for operator in sorted(operators) if "constant" in keys else ():
        inputs = [argument.name for argument in spec.operator_at(operator, "1.0").inputs]
        _names("constant", keys["constant"], f"input of {operator}", inputs)
    follower = keys.get("followed-by")
    return Limit(
        operators=operators,
        for_types=_types(keys, "for-types"),
        when=_ranges(keys, "when", operators),
        missing_types=_types(keys, "missing-types"),
        bounds=_ranges(keys, "bounds", operators),
        constant=tuple(keys.get("constant", ())),
        followed_by=follower
        and one_of("operator", follower.lower().removeprefix("tosa."), spec.operator_names()),
        hint=keys.get("hint"),
        enforced=keys.get("enforced", True),
    )


def _tolerance(written: object) -> Tolerance:
    keys = checked(written, _TOLERANCE_KEYS)
    if not keys.get("rules"):
        raise UsageError("rules is missing")
    rules = frozenset(parse_rule_id(str(rule)) for rule in keys["rules"])
    types = _types(keys, "for-types")
    return Tolerance(_required_operators(keys), rules, types, keys.get("same-types", False))


def _ranges(keys: dict[str, Any], key: str, operators: Collection[str]) -> dict[str, Range]:
    ranges = {}
    for written, ends in keys.get(key, {}).items():
        names = re.split(r"\s*\*\s*", written.strip())
        with within(f"{key}.{written}"):
            for operator in sorted(operators):
                for name in names:
                    one_of(f"dimension or attribute of {operator}", name, quantities_of(operator))
            ranges["*".join(names)] = _range(ends)
    return ranges


def _range(written: object) -> Range:
    if not isinstance(written, dict) or not written:
        raise UsageError(f"expected a range such as {{ min = 1, max = 3 }}, not {written!r}")
    keys = checked(written, {"min": int, "max": int, "one-of": list})
    choices = keys.get("one-of", [0])
    if not choices or any(type(choice) is not int for choice in choices):
        raise UsageError(f"one-of is a list of whole numbers, not {choices!r}")
    allowed = Range(keys.get("min"), keys.get("max"), tuple(keys.get("one-of", ())))
    ends = (allowed.min, allowed.max, *allowed.one_of)
    if not any(allowed.admits(end) for end in ends if end is not None):
        raise UsageError("no value is in this range")
    return allowed


def _required_operators(keys: dict[str, Any]) -> frozenset[str]:
    if not keys.get("operators"):
        raise UsageError("operators is missing")
    return _operators(keys, "operators")


def _operators(keys: dict[str, Any], key: str) -> frozenset[str]:
    names = [str(name).lower().removeprefix("tosa.") for name in keys.get(key, ())]
    return _names(key, names, "operator", spec.operator_names())


def _types(keys: dict[str, Any], key: str) -> frozenset[str]:
    names = ["i1" if name == "bool" else name for name in keys.get(key, ())]
    return _names(key, names, "element type", [*ELEMENT_SINCE, "f64"])


def _names(key: str, names: list[Any], kind: str, known: Collection[str]) -> frozenset[str]:
    with within(key):
        return frozenset(one_of(kind, name, known) for name in names)
