"""The options that `validate` takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..common.errors import UsageError
from ..graph import TargetEnv
from .catalog import RULES
from .names import (
    Extension,
    Level,
    Profile,
    Severity,
    SpecificationVersion,
    parse_name,
    parse_names,
    parse_rule_id,
    split,
)
from .strings import parse_target_string
from .target import Target, extension_conflict

if TYPE_CHECKING:
    from typing_extensions import Self
_FLAGS = (
    "strict_op_spec_alignment",
    "allow_invalid_op_datatype_combinations",
    "validate_function_signature",
    "warnings_as_errors",
)


@dataclass(frozen=True, init=False)
class TosaValidationOptions:
    """The target, the mode and the choice of rules.

    A part of the target that is None comes from the module's `tosa.target_env`, or else is both
    profiles, no extension, level 8k and version 1.0.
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

    def __init__(
        self,
        *,
        profiles: str | Iterable[str] | None = None,
        extensions: str | Iterable[str] | None = None,
        level: str | None = None,
        specification_version: str | None = None,
        strict_op_spec_alignment: bool = False,
        allow_invalid_op_datatype_combinations: bool = False,
        validate_function_signature: bool = False,
        ignore: str | Iterable[str] = (),
        severities: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        warnings_as_errors: bool = False,
    ) -> None:
        version = specification_version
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
            strict_op_spec_alignment=strict_op_spec_alignment,
            allow_invalid_op_datatype_combinations=allow_invalid_op_datatype_combinations,
            validate_function_signature=validate_function_signature,
            ignore=frozenset(map(parse_rule_id, split(ignore))),
            severities=tuple(sorted(severity_by_rule.items())),
            warnings_as_errors=warnings_as_errors,
        )
        for flag in _FLAGS:
            if getattr(self, flag) not in (True, False):
                raise UsageError(f"{flag} is True or False, not {getattr(self, flag)!r}")
        for extension in sorted(self.extensions or ()):
            if conflict := self._conflict(extension):
                raise UsageError(conflict)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read upstream's pass options, an ExecuTorch string, or the name of a preset."""
        return cls(**parse_target_string(text))

    def resolve(self, module_target: TargetEnv | None = None) -> TosaValidationOptions:
        """Fill in the parts left out. Raises ValueError if the outcome is no valid target."""
        own = TosaValidationOptions(**module_target._asdict()) if module_target else None
        own = own or TosaValidationOptions()
        profiles = next(p for p in (self.profiles, own.profiles, Profile) if p is not None)
        resolved = replace(
            self,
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
        )

    def severity_of(self, rule: str) -> Severity:
        refused = RULES[rule].refused
        is_error = refused == "always" or (refused == "strict" and self.strict_op_spec_alignment)
        default = Severity.ERROR if is_error or self.warnings_as_errors else Severity.WARNING
        return dict(self.severities).get(rule, default)

    def to_dict(self) -> dict[str, Any]:
        """JSON values that `TosaValidationOptions(**values)` takes back."""
        return {
            "profiles": _in_order(Profile, self.profiles),
            "extensions": _in_order(Extension, self.extensions),
            "level": self.level and str(self.level),
            "specification_version": self.specification_version and str(self.specification_version),
            **{flag: bool(getattr(self, flag)) for flag in _FLAGS},
            "ignore": sorted(self.ignore),
            "severities": {rule: str(severity) for rule, severity in self.severities},
        }

    def _conflict(self, extension: Extension) -> str | None:
        version = self.specification_version
        return extension_conflict(
            str(extension), self.profiles, version.number if version else None
        )


def _in_order(known: Iterable[str], chosen: frozenset[str] | None) -> list[str] | None:
    return None if chosen is None else [str(name) for name in known if name in chosen]
