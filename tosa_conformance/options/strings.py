"""Targets written as one string: upstream's pass options, ExecuTorch's strings, and presets."""

from __future__ import annotations

import re
from typing import Any

from ..common.errors import UsageError
from .names import Extension, Level, Profile, find_name, unknown_name

Settings = dict[str, Any]  # keyword arguments of TosaValidationOptions

# What IREE's TOSA input pipeline attaches. It runs relaxed, yet refuses these three rules.
_IREE: Settings = {
    "specification_version": "1.0",
    "profiles": "pro_int,pro_fp",
    "extensions": "dynamic,doubleround",
    "level": "none",
    "strict_op_spec_alignment": False,
    "severities": dict.fromkeys(["duplicate-index", "mul-shift", "table-size"], "error"),
}

# The strings that ExecuTorch's compile specs choose for these devices.
DEVICE_PRESETS = {
    "ethos-u55": "TOSA-1.0+INT+int16+int4+u55",
    "ethos-u85": "TOSA-1.0+INT+int16+int4+cf",
    "vgf": "TOSA-1.0+FP+INT+int4+int16",
}
DEVICE_NOTE = "only TOSA is checked, not the device's own limits beyond it"

_UPSTREAM_VALUES = {
    "profile": "profiles",
    "profiles": "profiles",
    "extension": "extensions",
    "extensions": "extensions",
    "level": "level",
    "specification-version": "specification_version",
}
_UPSTREAM_FLAGS = (
    "strict-op-spec-alignment",
    "allow-invalid-op-datatype-combinations",
    "validate-function-signature",
)
_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}

# What tosa-attach-target writes for the options that it is not given.
_ATTACHED: Settings = {
    "specification_version": "1.0",
    "profiles": "none",
    "extensions": "none",
    "level": "8k",
}

_PASS_NAME = re.compile(r",?(?:--?)?(tosa-validate|tosa-attach-target)\b=?")


def parse_target_string(text: str) -> Settings:
    name = _preset_name(text)
    if name == "iree":
        return dict(_IREE)
    if name in DEVICE_PRESETS:
        return _parse_executorch(DEVICE_PRESETS[name])
    if re.match(r"tosa-\d", name):
        return _parse_executorch(text.strip())
    return _parse_upstream(text)


def names_a_device(text: str) -> bool:
    return _preset_name(text) in DEVICE_PRESETS or "+u55" in text.lower()


def _preset_name(text: str) -> str:
    """Lower case, without the MAC count of names such as ethos-u55-128."""
    return re.sub(r"^(ethos-u\d+)-\d+$", r"\1", text.strip().lower().replace("_", "-"))


def _parse_executorch(text: str) -> Settings:
    version, *words = text[len("TOSA-") :].split("+")
    if version.startswith("0."):
        raise UsageError(f"{text!r} is a pre-1.0 target; its BI and MI became TOSA-1.0+INT and +FP")
    profiles, extensions, level = [], [], Level.NONE
    for word in words:
        if profile := find_name(Profile, word):
            profiles.append(profile)
        elif word.lower() == Level.EIGHT_K:
            level = Level.EIGHT_K
        elif word.lower() != "u55":  # it marks hardware limits, which are not TOSA's
            extensions.append(find_name(Extension, word) or _refuse_executorch_word(word))
    if not profiles:
        raise UsageError(f"{text!r} names no profile; add +INT or +FP")
    return {
        "specification_version": version,
        "profiles": profiles,
        "extensions": extensions,
        "level": level,
        "strict_op_spec_alignment": True,
    }


def _refuse_executorch_word(word: str) -> Extension:
    known = ["int", "fp", "8k", "cf", "var", *map(str, Extension)]
    raise unknown_name("profile, extension or level", word, known)


def _parse_upstream(text: str) -> Settings:
    settings = dict(_ATTACHED) if "tosa-attach-target" in text else {}
    options = re.sub(r"""["'{}()]|builtin\.module""", " ", _PASS_NAME.sub(" ", text))
    options = re.sub(r" ?([=,]) ?", r"\1", " ".join(options.split()))
    given: Settings = {}
    for option in options.split():
        written, _, value = option.partition("=")
        key = written.lstrip("-").lower().replace("_", "-")
        if key in _UPSTREAM_FLAGS:
            if value.lower() not in _BOOLEANS:
                raise UsageError(f"{written} is true or false, not {value!r}")
            given[key.replace("-", "_")] = _BOOLEANS[value.lower()]
        elif key.rstrip("s") in ("profile", "extension"):  # upstream's lists add up
            given.setdefault(_UPSTREAM_VALUES[key], []).append(value)
        elif key in _UPSTREAM_VALUES:
            given[_UPSTREAM_VALUES[key]] = value
        else:
            known = [*_UPSTREAM_VALUES, *_UPSTREAM_FLAGS, "iree", *DEVICE_PRESETS]
            raise unknown_name("option or preset", written, known)
    return settings | given
