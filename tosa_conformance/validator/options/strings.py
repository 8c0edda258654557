"""Targets as text: read from upstream's options or ExecuTorch's strings, and written to paste."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from ...ir.files import within
from ...ir.messages import UsageError, nearest
from .names import (
    BUILT_IN,
    Extension,
    Level,
    Profile,
    built_in_name,
    find_name,
    is_device_file,
    unknown_name,
)

if TYPE_CHECKING:
    from . import TosaValidationOptions
    from .device import Device

Settings = dict[str, Any]  # keyword arguments of TosaValidationOptions

AUTO = "auto"
_EXECUTORCH_ONLY = ("random", "blockscale_ue5m3")

_UPSTREAM_VALUES = {
    "profile": "profiles",
    "profiles": "profiles",
    "extension": "extensions",
    "extensions": "extensions",
    "level": "level",
    "device": "device",
    "specification-version": "specification_version",
}
UPSTREAM_FLAGS = (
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

_EXECUTORCH_NAMES = {"pro_int": "INT", "pro_fp": "FP", "controlflow": "cf", "variable": "var"}


def parse_target_string(text: str) -> Settings:
    name = text.strip().lower()
    if name == AUTO:
        return {"target_from_input": True, "strict_op_spec_alignment": True}
    if (is_device_file(name) and "device=" not in name) or built_in_name(name):
        return {"device": text.strip()}
    if re.match(r"tosa[-_]\d", name):
        return _parse_executorch(text.strip())
    return _parse_upstream(text)


def device_settings(device: Device) -> Settings:
    """The device's TOSA target."""
    with within(f"the target of {device}"):
        settings = parse_target_string(device.table.target or "")
        if "device" in settings or "target_from_input" in settings:
            raise UsageError("this is a TOSA target; name a device with extends")
        for flag in UPSTREAM_FLAGS[1:]:
            if flag.replace("-", "_") in settings:
                raise UsageError(f"{flag} is no part of a device; give it as an option")
    return settings


def _parse_executorch(text: str) -> Settings:
    version, *words = text[len("TOSA-") :].split("+")
    if version.startswith("0."):
        raise UsageError(f"{text!r} is a pre-1.0 target; its BI and MI became TOSA-1.0+INT and +FP")
    settings: Settings = {"level": Level.NONE, "strict_op_spec_alignment": True}
    profiles, extensions = [], []
    for word in words:
        if profile := find_name(Profile, word):
            profiles.append(profile)
        elif word.lower() == Level.EIGHT_K:
            settings["level"] = Level.EIGHT_K
        elif word.lower() == "u55":  # the string does not list all that this device has
            from .device_files import find_device

            device = find_device("ethos-u55")
            extensions += device_settings(device)["extensions"]
            settings |= {"device": device, "level": Level.EIGHT_K}
        else:
            extensions.append(find_name(Extension, word) or _refuse_executorch_word(word))
    if not profiles:
        raise UsageError(f"{text!r} names no profile; add +INT or +FP")
    version = re.sub(r"^1\.00", "1.0", version)
    return settings | {
        "specification_version": version,
        "profiles": profiles,
        "extensions": extensions,
    }


def _refuse_executorch_word(word: str) -> Extension:
    if word.lower() in _EXECUTORCH_ONLY:
        raise UsageError(
            f"{word!r} is an extension of ExecuTorch's that is not in TOSA 1.0 or in our 1.1"
            " draft, so we cannot check it; leave it out to check the rest"
        )
    known = ["int", "fp", "8k", "cf", "var", "u55", *map(str, Extension)]
    guess = nearest(word, known, likeness=0.6)
    advice = f"did you mean {guess!r}?" if guess else f"we know {', '.join(known)}"
    raise UsageError(f"unknown profile, extension or level {word!r}; {advice}")


def _parse_upstream(text: str) -> Settings:
    settings = dict(_ATTACHED) if "tosa-attach-target" in text else {}
    options = re.sub(r"""["'{}()]|builtin\.module""", " ", _PASS_NAME.sub(" ", text))
    options = re.sub(r" ?([=,]) ?", r"\1", " ".join(options.split()))
    given: Settings = {}
    for option in options.split():
        written, _, value = option.partition("=")
        key = written.lstrip("-").lower().replace("_", "-")
        if key in UPSTREAM_FLAGS:
            if value.lower() not in _BOOLEANS:
                raise UsageError(f"{written} is true or false, not {value!r}")
            given[key.replace("-", "_")] = _BOOLEANS[value.lower()]
        elif key.rstrip("s") in ("profile", "extension"):  # upstream's lists add up
            given.setdefault(_UPSTREAM_VALUES[key], []).append(value)
        elif key in _UPSTREAM_VALUES:
            given[_UPSTREAM_VALUES[key]] = value
        else:
            known = [*_UPSTREAM_VALUES, *UPSTREAM_FLAGS, AUTO, *BUILT_IN]
            raise unknown_name("option or preset", written, known)
    return settings | given


def _parts(options: TosaValidationOptions) -> tuple[str, list[str], list[str], str]:
    values = options.resolve().to_dict()
    return (
        values["specification_version"],
        values["profiles"],
        values["extensions"],
        values["level"],
    )


def as_words(options: TosaValidationOptions) -> str:
    version, profiles, extensions, level = _parts(options)
    features = "+".join(profiles + extensions) or "no profile"
    mode = "strict" if options.strict_op_spec_alignment else "relaxed"
    words = f"TOSA {version}, {features}, level {level}, {mode}"
    return f"{options.device}: {words}" if options.device else words


def as_flags(options: TosaValidationOptions) -> str:
    version, profiles, extensions, level = _parts(options)
    return (
        f"--strict --spec-version {version} --profiles {','.join(profiles) or 'none'}"
        f" --extensions {','.join(extensions) or 'none'} --level {level}"
    )


def as_python(options: TosaValidationOptions) -> str:
    version, profiles, extensions, level = _parts(options)
    return (
        f"TosaValidationOptions(specification_version={version!r}, profiles={profiles},"
        f" extensions={extensions}, level={level!r}, strict_op_spec_alignment=True)"
    )


def as_attach_options(options: TosaValidationOptions) -> str:
    """The options of upstream's tosa-attach-target."""
    version, profiles, extensions, level = _parts(options)
    lists = {"profiles": profiles, "extensions": extensions}
    named = "".join(f" {key}={','.join(names)}" for key, names in lists.items() if names)
    return f"specification_version={version} level={level}{named}"


def as_upstream(options: TosaValidationOptions) -> str:
    return (
        f'--tosa-attach-target="{as_attach_options(options)}"'
        ' --tosa-validate="strict-op-spec-alignment"'
    )


def as_executorch(options: TosaValidationOptions) -> str:
    version, profiles, extensions, level = _parts(options)
    # The grammar needs a profile, even for a graph that needs none.
    words = [_EXECUTORCH_NAMES.get(name, name) for name in (profiles or ["pro_int"]) + extensions]
    if level == "8k":
        words.append(level)
    return "+".join([f"TOSA-{version.removesuffix('.draft')}", *words])
