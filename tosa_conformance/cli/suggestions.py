"""The `fix` command that goes with a `check`."""

from __future__ import annotations

import shlex
from argparse import Namespace
from collections.abc import Sequence

from ..transforms.fixes import FIXES
from ..validator.hints.pipelines import SIZES_FROM_FRONTEND
from ..validator.options import Safety
from ..validator.options.device import Device
from ..validator.options.settings import UPSTREAM_PASSES
from ..validator.report import Cause
from ..validator.report.text import safety_needed

_REPEATED = (
    *("config", "target", "profiles", "extensions", "level", "specification-version"),
    *(*UPSTREAM_PASSES, "ignore", "severity"),
)
_SWITCHES = {
    "strict_op_spec_alignment": "strict",
    "allow_invalid_op_datatype_combinations": "allow-invalid-op-datatype-combinations",
    "validate_function_signature": "validate-function-signature",
    "warnings_as_errors": "warnings-as-errors",
}


def fix_command(
    arguments: Namespace, file: str, device: Device | None, causes: Sequence[Cause], allowed: Safety
) -> str:
    """The command that fixes these causes. `allowed` is the safety that is configured."""
    words = ["tosa-conformance", "fix", file, "-o", *_output(device)]
    if arguments.no_config:
        words.append("--no-config")
    for flag in _REPEATED:
        if value := getattr(arguments, flag.replace("-", "_")):
            words += [f"--{flag}", value if isinstance(value, str) else ",".join(value)]
    for option, flag in _SWITCHES.items():
        if (is_on := getattr(arguments, option)) is not None:
            words.append(f"--{flag}" if is_on else f"--no-{flag}")
    if arguments.inputs:
        words += ["--inputs", *arguments.inputs]
    shapeless = (each for each in causes if each.rule in FIXES["input-shapes"].rules)
    if any(not cause.hint.startswith(SIZES_FROM_FRONTEND) for cause in shapeless):
        words += ["--input-shape", "SHAPE"]
    if not allowed.includes(needed := safety_needed(causes)):
        words += ["--safety", str(needed)]
    return shlex.join(words)


def _output(device: Device | None) -> list[str]:
    """In the format that the device's compiler reads."""
    if device and device.is_a("ethos-u"):
        return ["OUT.tosa"]
    return ["OUT.mlir", "--emit", "generic"] if device and device.is_a("iree") else ["OUT"]
