"""A resolved target, written out in the forms that users paste."""

from __future__ import annotations

from .validation_options import TosaValidationOptions

_EXECUTORCH_NAMES = {"pro_int": "INT", "pro_fp": "FP", "controlflow": "cf", "variable": "var"}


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
