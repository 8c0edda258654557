"""Validation ahead of IREE's compiler."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from .. import Extension, Level, TosaValidationOptions, ValidationReport, validate
from .hosts import IREE
from .passes import add_validation_pass, attach_target
from .portable import to_portable

__all__ = [
    "IREE_TARGET",
    "add_validation_pass",
    "attach_target",
    "compile_module",
    "validate_action",
    "validate_invocation",
]

_tools = IREE.load("tools")

# The target of IREE's own TOSA input pipeline, and the default of the functions here.
IREE_TARGET = TosaValidationOptions.parse("iree")
if re.match(r"3\.(9|10|11)\.", IREE.version):
    IREE_TARGET = replace(
        IREE_TARGET, level=Level.EIGHT_K, extensions=frozenset({Extension.DYNAMIC})
    )


def compile_module(
    source: Any,
    options: TosaValidationOptions | None = None,
    *,
    repair: bool = False,
    input_ranges: Sequence[tuple[float, float] | None] | None = None,
    safety: str = "assuming",
    **iree_options: Any,
) -> bytes:
    """Validate, then compile to a VM FlatBuffer. Raises TosaValidationError before IREE starts.

    `source` is anything that `validate` takes but a .tosa file. `iree_options` are those of
    `iree.compiler.compile_str`; without a backend or a device among them, it is llvm-cpu. With
    `repair`, the repaired graph is compiled, whose signature may differ; `input_ranges` and
    `safety` are for that repair.
    """
    IREE.require(_tools, "compile_str")
    if repair:
        from .repairs import repaired  # it needs NumPy, which is slow to import

        result = repaired(source, options or IREE_TARGET, input_ranges, safety)
        source, report = result.module, result.report
    else:
        report = validate(source, options or IREE_TARGET)
    report.raise_for_errors()
    flags = list(_expanded(iree_options.get("extra_args", ())))
    if not any("-target-device" in flag or "-target-backends" in flag for flag in flags):
        iree_options.setdefault("target_backends", ["llvm-cpu"])
    iree_options.setdefault("input_type", "tosa")
    compiled: bytes | None = _tools.compile_str(to_portable(source), **iree_options)
    return compiled or Path(_output_among(flags) or iree_options["output_file"]).read_bytes()


def _expanded(flags: Iterable[str], open_files: tuple[str, ...] = ()) -> Iterator[str]:
    """With the flags of each `@file` in its place, as iree-compile reads them."""
    for flag in map(os.fspath, flags):
        path = flag.removeprefix("@")
        if flag.startswith("@") and os.path.isfile(path) and path not in open_files:
            text = Path(path).read_text("utf-8-sig", errors="replace")
            yield from _expanded(shlex.split(text), (*open_files, path))
        else:
            yield flag


def _output_among(flags: list[str]) -> str | None:
    """The file of the last -o."""
    for flag, following in reversed(list(pairwise([*flags, ""]))):
        name, has_value, value = flag.partition("=")
        if name in ("-o", "--o"):
            return value if has_value else following
    return None


def validate_invocation(
    invocation: Any, options: TosaValidationOptions | None = None
) -> ValidationReport:
    """Validate an `iree.compiler.api.Invocation` after it has parsed and before it executes."""
    IREE.require(invocation, "export_module")
    try:
        module = invocation.export_module()
    except RuntimeError as error:
        raise ValueError("the invocation has no module: call this after parse_source") from error
    report = validate(module, options or IREE_TARGET)
    report.raise_for_errors()
    return report


def validate_action(*, name: str, source: Any, options: TosaValidationOptions | None = None) -> Any:
    """An `iree.build` step that fails the build if `source` has errors.

    `source` is a build file, the name of one, or a path object. Returns the build file to hand to
    `iree.build.compile`, which holds the graph in a syntax that IREE reads.
    """
    from iree import build  # type: ignore[import-untyped]

    executor = build.executor
    IREE.require(executor, "BuildAction", "BuildContext")
    IREE.require(executor.BuildAction, "_invoke")
    context = executor.BuildContext.current()
    input_file = None if isinstance(source, os.PathLike) else context.file(source)
    output_file = context.allocate_file(f"{name}.validated.mlir")

    class ValidateAction(executor.BuildAction):  # type: ignore[misc, name-defined]
        def _invoke(self) -> None:
            path = source if input_file is None else input_file.get_fs_path()
            validate(path, options or IREE_TARGET).raise_for_errors()
            output_file.get_fs_path().write_bytes(to_portable(path))

    action = ValidateAction(
        desc=f"Validating {name} against TOSA",
        executor=context.executor,
        deps=set() if input_file is None else {input_file},
    )
    output_file.deps.add(action)
    return output_file
