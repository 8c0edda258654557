"""What to validate against: the options that `validate` takes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ...dialect import spec
from ...ir import TargetEnv
from ...ir.files import within
from ...ir.messages import UsageError
from .catalog import RULES
from .configuration import OPTIONS, keywords_of, read_configuration
from .names import (
    Extension,
    Level,
    Profile,
    Safety,
    Severity,
    SpecificationVersion,
    parse_name,
    parse_names,
    parse_rule_id,
    split,
)
from .strings import device_settings, parse_target_string
from .target import Target, extension_conflict

if TYPE_CHECKING:
    from typing_extensions import Self

    from .device import Device

__all__ = [
    "Extension",
    "Level",
    "Profile",
    "Safety",
    "Severity",
    "SpecificationVersion",
    "Target",
    "TosaValidationOptions",
]

_SWITCHES = [each.keyword for each in OPTIONS if each.keyword and each.kind is bool]


@dataclass(frozen=True, init=False)
class TosaValidationOptions:
    """The target, the mode and the choice of rules.

    A part of the target that is None comes from the device, then from the module's
    `tosa.target_env`, or else is both profiles, no extension, level 8k and version 1.0. With
    `target_from_input`, an input that does not state its target is refused.
    """

    profiles: frozenset[Profile] | None
    extensions: frozenset[Extension] | None
    level: Level | None
    specification_version: SpecificationVersion | None
    strict_op_spec_alignment: bool
    allow_invalid_op_datatype_combinations: bool
    validate_function_signature: bool
    ignore: frozenset[str]
    severities: tuple[tuple[str, Severity], ...]
    warnings_as_errors: bool
    device: Device | None
    target_from_input: bool

    def __init__(
        self,
        *,
        profiles: str | Iterable[str] | None = None,
        extensions: str | Iterable[str] | None = None,
        level: str | None = None,
        specification_version: str | None = None,
        strict_op_spec_alignment: bool | None = None,
        allow_invalid_op_datatype_combinations: bool = False,
        validate_function_signature: bool = False,
        ignore: str | Iterable[str] = (),
        severities: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        warnings_as_errors: bool = False,
        device: Device | str | os.PathLike[str] | Mapping[str, Any] | None = None,
        target_from_input: bool = False,
    ) -> None:
        version = specification_version
        if device is not None:
            from .device_files import find_device  # most checks have no device

            device = find_device(device)
            own = device_settings(device)
            profiles = own.get("profiles") if profiles is None else profiles
            extensions = own.get("extensions") if extensions is None else extensions
            level, version = level or own.get("level"), version or own.get("specification_version")
            if strict_op_spec_alignment is None:
                strict_op_spec_alignment = own.get("strict_op_spec_alignment")
            severities = {**device.table.severities, **dict(severities)}
        severity_by_rule = {
            parse_rule_id(rule): parse_name(Severity, severity)
            for rule, severity in dict(severities).items()
        }
        vars(self).update(  # the way past `frozen`
            profiles=None if profiles is None else parse_names(Profile, profiles),
            extensions=None if extensions is None else parse_names(Extension, extensions),
            level=None if level is None else parse_name(Level, level),
            specification_version=(
                None if version is None else parse_name(SpecificationVersion, version)
            ),
            strict_op_spec_alignment=strict_op_spec_alignment or False,
            allow_invalid_op_datatype_combinations=allow_invalid_op_datatype_combinations,
            validate_function_signature=validate_function_signature,
            ignore=frozenset(map(parse_rule_id, split(ignore))),
            severities=tuple(sorted(severity_by_rule.items())),
            warnings_as_errors=warnings_as_errors,
            device=device,
            target_from_input=target_from_input,
        )
        for flag in _SWITCHES:
            if getattr(self, flag) not in (True, False):
                raise UsageError(f"{flag} is True or False, not {getattr(self, flag)!r}")
        for extension in sorted(self.extensions or ()):
            if conflict := self._conflict(extension):
                raise UsageError(conflict)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read upstream's pass options, an ExecuTorch string, a device or its file, or "auto"."""
        return cls(**parse_target_string(text))

    @classmethod
    def from_config(
        cls, path: str | os.PathLike[str], file: str | os.PathLike[str] | None = None
    ) -> Self:
        """Read a tosa-conformance.toml or pyproject.toml, with the overrides that match `file`."""
        layers = read_configuration(path).layers_for(file)
        with within(os.fspath(path)):
            return cls(**keywords_of(layers))

    def with_stated(self, stated: str | None) -> TosaValidationOptions:
        """With `target_from_input`, fill in the parts left out from an input's target string."""
        if not self.target_from_input or stated is None:
            return self
        if not stated.startswith("TOSA-"):
            raise UsageError(f"the input's target {stated!r} is no string such as TOSA-1.0+INT")
        parts = parse_target_string(stated).items()
        missing = {name: value for name, value in parts if getattr(self, name) is None}
        return replace(self, **missing, target_from_input=False)

    def resolve(self, module_target: TargetEnv | None = None) -> TosaValidationOptions:
        """Fill in the parts left out. Raises ValueError if the outcome is no valid target."""
        if self.target_from_input and module_target is None:
            raise UsageError(
                "the target is auto, but this input states none: it has no tosa.target_env and no"
                " name such as x_TOSA-1.0+INT.tosa; name the target"
            )
        own = TosaValidationOptions(**module_target._asdict()) if module_target else None
        own = own or TosaValidationOptions()
        profiles = next(p for p in (self.profiles, own.profiles, Profile) if p is not None)
        resolved = replace(
            self,
            target_from_input=False,
            profiles=frozenset(profiles),
            level=self.level or own.level or Level.EIGHT_K,
            specification_version=(
                self.specification_version or own.specification_version or SpecificationVersion.V1_0
            ),
        )
        if self.extensions is not None:
            return resolved
        # The caller's profiles and version outrank those of the module's extensions that clash.
        inherited = frozenset(e for e in own.extensions or () if not resolved._conflict(e))
        return replace(resolved, extensions=inherited)

    def target(self) -> Target:
        options = self.resolve()
        assert options.specification_version is not None
        return Target(
            version=options.specification_version.number,
            level=str(options.level),
            features=frozenset(map(str, [*(options.profiles or ()), *(options.extensions or ())])),
            waives_type_combinations=self.allow_invalid_op_datatype_combinations,
            device=self.device,
        )

    def severity_of(self, rule: str, is_observed: bool = False) -> Severity:
        """A fault that `is_observed` in a run weighs as it does in strict mode."""
        refused, is_strict = RULES[rule].refused, self.strict_op_spec_alignment or is_observed
        is_error = refused == "always" or (refused == "strict" and is_strict)
        default = Severity.ERROR if is_error or self.warnings_as_errors else Severity.WARNING
        return dict(self.severities).get(rule, default)

    def to_dict(self) -> dict[str, Any]:
        """JSON values that `TosaValidationOptions(**values)` takes back."""
        return {
            "profiles": _in_order(Profile, self.profiles),
            "extensions": _in_order(Extension, self.extensions),
            "level": self.level and str(self.level),
            "specification_version": self.specification_version and str(self.specification_version),
            **{flag: bool(getattr(self, flag)) for flag in _SWITCHES},
            "ignore": sorted(self.ignore),
            "severities": {rule: str(severity) for rule, severity in self.severities},
            **({"device": self.device.stored} if self.device else {}),
            **({"target_from_input": True} if self.target_from_input else {}),
        }

    def _conflict(self, extension: Extension) -> str | None:
        version = self.specification_version
        return extension_conflict(
            str(extension), self.profiles, version.number if version else None
        )


def largest_target(
    version: SpecificationVersion = SpecificationVersion.V1_1_DRAFT, level: Level = Level.NONE
) -> TosaValidationOptions:
    extensions = [name for name, each in spec.extensions().items() if each.since <= version.number]
    return TosaValidationOptions(
        specification_version=version,
        level=level,
        profiles=Profile,
        extensions=extensions,
        strict_op_spec_alignment=True,
    )


def _in_order(known: Iterable[str], chosen: frozenset[str] | None) -> list[str] | None:
    return None if chosen is None else [str(name) for name in known if name in chosen]
