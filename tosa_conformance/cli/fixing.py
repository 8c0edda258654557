"""The `fix` command."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from ..api.repairing import RepairResult, repair_document
from ..formats import is_flatbuffer
from ..formats.files import unchanged
from ..formats.mlir.document import TextFile
from ..formats.outputs import converted, losses, output_format, without_program
from ..ir.messages import TosaInputError, UsageError
from ..ir.saving import Draft
from ..validator.options import Safety
from ..validator.report.text import note
from . import files
from .arrays import read_inputs, read_ranges
from .converting import deliver, draft_for
from .diffs import Diff
from .files import Project
from .terminal import CONFORMS, DOES_NOT_CONFORM, progress_bar, show


def fix(arguments: Namespace) -> int:
    project = Project(arguments)
    options = project.options(arguments.file, strict_by_default=True)
    name = files.display_name(arguments.file)
    if arguments.in_place and arguments.file == files.STANDARD_INPUT:
        raise UsageError("standard input cannot be fixed in place; use -o -")
    if arguments.diff and arguments.emit:
        raise UsageError("--diff shows edits to FILE as it is, so it goes without --emit")
    destination = arguments.file if arguments.in_place else arguments.output
    is_file = destination not in (None, files.STANDARD_INPUT)
    if is_file:
        project.require_not_ours(destination, [arguments.file])
        files.require_not_an_input(destination, arguments.inputs or ())
    result_name = destination if is_file else f"{name} (fixed)"

    inputs = read_inputs(arguments.inputs) if arguments.inputs else None
    safety = Safety(project.setting("safety") or Safety.ASSUMING)

    source = None if arguments.file == files.STANDARD_INPUT else Path(arguments.file)
    draft = draft_for(destination)
    with draft or nullcontext(), unchanged(source), files.open_input(arguments.file) as document:
        format = output_format(document, arguments.output or "", arguments.emit)
        if format and format != document.format and is_file and source:
            files.require_another_file(destination, arguments.file, format)
        diff = Diff(document, name) if arguments.diff else None
        with progress_bar("Repairing") as progress:
            result = repair_document(
                without_program(document) if format else document,
                options,
                arguments.input_shape,
                safety,
                inputs,
                input_ranges=read_ranges(project.setting("input-range")),
                name=f"{name} (fixed)" if format else result_name,
                draft=None if format else draft,
                progress=progress,
            )
        if format:
            _convert(result, format, destination, f"{name} (fixed)", draft)
            notes = losses(document, format)
        else:  # while the draft can still be read
            notes = [] if arguments.diff else _handoff_notes(result)

    if result.suggested_ranges:
        notes.append(f"within these ranges it can be narrowed: {_command(arguments, result)}")
    if diff:
        with result.output.reopened(None) as fixed:
            diff.print(fixed)
    elif not (format or (draft and draft.is_written)) and (
        result.changes or not arguments.in_place
    ):
        deliver(result.output.pieces(), destination)
    sys.stdout.flush()

    show([*result.render(result_name), *map(note, notes)], sys.stdout if is_file else sys.stderr)
    return CONFORMS if result.ok else DOES_NOT_CONFORM


def _command(arguments: Namespace, result: RepairResult) -> str:
    """This one again, with the ranges that are suggested."""
    words = ["tosa-conformance", "fix", arguments.file]
    words += ["-o", arguments.output] if arguments.output else []
    words += ["--in-place"] * arguments.in_place + ["--diff"] * arguments.diff
    for flag in ("emit", "safety"):
        words += [f"--{flag}", value] if (value := getattr(arguments, flag)) else []
    words += files.target_flags(arguments)
    for shape in arguments.input_shape or ():
        words += ["--input-shape", "_" if shape is None else "x".join(map(str, shape))]
    for ends in result.suggested_ranges or ():
        words += ["--input-range", f"{ends[0]}:{ends[1]}" if ends else "_"]
    return shlex.join(words)


def _convert(
    result: RepairResult, format: str, destination: str, name: str, draft: Draft | None
) -> None:
    try:
        with result.output.reopened(name) as fixed:
            deliver(converted(fixed, format), destination, draft)
    except TosaInputError:
        show(result.render(name), sys.stderr)  # it says why that operation is still there
        raise


def _handoff_notes(result: RepairResult) -> list[str]:
    """Advice for a result in a format that the device's compiler does not read."""
    device = result.report.options.device
    if device is None or not result.ok:
        return []
    advice = None
    if device.is_a("ethos-u") and not is_flatbuffer(next(iter(result.output.pieces()))):
        advice = "Vela reads only .tosa files: write one with -o OUT.tosa, or --emit tosa"
    elif device.is_a("iree"):
        with result.output.reopened(None) as fixed:
            is_foreign = isinstance(fixed, TextFile) and fixed.has_torch_mlir_syntax
            if is_foreign or fixed.format == "tosa":
                advice = "iree-compile does not read this syntax: use -o OUT.mlir --emit generic"
    return [advice] if advice else []
