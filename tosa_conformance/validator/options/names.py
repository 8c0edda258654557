"""The names of profiles, extensions, levels, versions and rules, in all their spellings."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import TypeVar

from ...ir.files import one_of
from ...ir.messages import UsageError, listed, nearest
from .catalog import RULES

BUILT_IN = ("ethos-u55", "ethos-u65", "ethos-u85", "iree", "vgf")
_MAC_COUNTS = {
    "ethos-u55": (32, 64, 128, 256),
    "ethos-u65": (256, 512),
    "ethos-u85": (128, 256, 512, 1024, 2048),
}


class Name(str, Enum):
    """An enum that compares and prints as MLIR's name for it."""

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


class Safety(Name):
    """How far a fix may depart from its source. Each level includes those before it."""

    EQUIVALENT = "equivalent"
    ASSUMING = "assuming"
    APPROXIMATE = "approximate"

    def includes(self, other: Safety) -> bool:
        return list(Safety).index(other) <= list(Safety).index(self)


class Profile(Name):
    PRO_INT = "pro_int"
    PRO_FP = "pro_fp"


class Extension(Name):
    INT16 = "int16"
    INT4 = "int4"
    BF16 = "bf16"
    FP8E4M3 = "fp8e4m3"
    FP8E5M2 = "fp8e5m2"
    FFT = "fft"
    VARIABLE = "variable"
    CONTROLFLOW = "controlflow"
    DYNAMIC = "dynamic"
    DOUBLEROUND = "doubleround"
    INEXACTROUND = "inexactround"
    INT64 = "int64"
    SHAPE = "shape"
    MX_COMMON = "mx_common"
    MX_FP4E2M1 = "mx_fp4e2m1"
    MX_FP6E2M3 = "mx_fp6e2m3"
    MX_FP6E3M2 = "mx_fp6e3m2"
    MX_FP8E4M3 = "mx_fp8e4m3"
    MX_FP8E5M2 = "mx_fp8e5m2"
    MX_INT8 = "mx_int8"
    MXFP_CONV = "mxfp_conv"
    MXFP = "mxfp"


class Level(Name):
    EIGHT_K = "8k"
    NONE = "none"


class SpecificationVersion(Name):
    V1_0 = "1.0"
    V1_1_DRAFT = "1.1.draft"

    @property
    def number(self) -> str:
        """Major and minor, as the specification's tables write them."""
        return str(self).removesuffix(".draft")


class Severity(Name):
    ERROR = "error"
    WARNING = "warning"


_SYNONYMS: dict[type[Name], dict[str, str]] = {
    Profile: {"int": "pro_int", "fp": "pro_fp"},
    Extension: {"cf": "controlflow", "var": "variable"},
    SpecificationVersion: {
        **dict.fromkeys(["1.0.0", "1.0.1", "1.0.2"], "1.0"),
        **dict.fromkeys(["1.1", "1.1.0", "1.1_draft", "1.1.0_draft"], "1.1.draft"),
    },
}
_KINDS: dict[type[Name], str] = {SpecificationVersion: "specification version"}

AnyName = TypeVar("AnyName", bound=Name)


def find_name(kind: type[AnyName], text: object) -> AnyName | None:
    name = str(text).strip().lower().replace("-", "_")
    if kind is Extension:
        name = name.removeprefix("ext_")
    name = _SYNONYMS.get(kind, {}).get(name, name)
    return next((member for member in kind if member == name), None)


def parse_name(kind: type[AnyName], text: object) -> AnyName:
    member = find_name(kind, text)
    if member is None and kind is Profile and str(text).lower() in ("bi", "mi", "mt"):
        raise UsageError(f"{text!r} is a pre-1.0 profile; use 'pro_int' for bi, 'pro_fp' for mi")
    if member is None and kind is Safety:  # the nearest name may be the least safe
        raise UsageError(f"unknown safety {text!r}; use {listed(map(str, Safety), 'or')}")
    if member is None:
        raise unknown_name(_KINDS.get(kind, kind.__name__.lower()), str(text), map(str, kind))
    return member


def parse_names(kind: type[AnyName], texts: str | Iterable[str]) -> frozenset[AnyName]:
    return frozenset(parse_name(kind, text) for text in split(texts) if text.lower() != "none")


def parse_rule_id(text: str) -> str:
    rule = text.strip().lower().replace("_", "-")
    if rule not in RULES:
        raise unknown_name("rule", text, RULES)
    return rule


def split(texts: str | Iterable[str]) -> list[str]:
    """The entries of a comma-separated string, or of several."""
    joined = texts if isinstance(texts, str) else ",".join(map(str, texts))
    return [entry.strip() for entry in joined.split(",") if entry.strip()]


def unknown_name(kind: str, text: str, known: Iterable[str]) -> UsageError:
    closest = nearest(text.lower().removeprefix("ext-"), known)
    return UsageError(f"unknown {kind} {text!r}; did you mean {closest!r}?")


def built_in_name(text: str) -> str | None:
    """The built-in device that a text names. A MAC count, as in ethos-u55-128, changes nothing."""
    name = text.strip().lower().replace("_", "-")
    family, _, count = name.rpartition("-")
    if family in _MAC_COUNTS and count.isdigit():
        one_of(f"MAC count of {family}", count, list(map(str, _MAC_COUNTS[family])))
        return family
    return name if name in BUILT_IN else None


def is_device_file(text: str) -> bool:
    return text.strip().lower().endswith(".toml")
