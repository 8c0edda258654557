"""The `convert` command."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from ..dialect.view import signature_of
from ..formats import Document
from ..formats.files import pieces, unchanged
from ..formats.outputs import converted, losses, output_format, spooled
from ..ir import walk
from ..ir.messages import UsageError
from ..ir.saving import Draft, is_replaceable, save
from ..validator.report.text import note
from ..validator.rules.arguments import pre_release_form
from . import files
from .terminal import CONFORMS, show

_SUFFIXES = (".mlir", ".tosa")


def convert(arguments: Namespace) -> int:
    source = None if arguments.file == files.STANDARD_INPUT else Path(arguments.file)
    if source:
        files.require_not_an_input(arguments.output, [arguments.file])
    draft = draft_for(arguments.output)
    with draft or nullcontext(), unchanged(source), files.open_input(arguments.file) as document:
        format = output_format(document, arguments.output, arguments.emit) or document.format
        if not (arguments.emit or arguments.output.lower().endswith(_SUFFIXES)):
            raise UsageError(
                f"{arguments.output} does not end in .mlir or .tosa; name it so, or add --emit"
                " generic or --emit tosa"
            )
        notes = [*document.graph().notes, *losses(document, format)]
        if _is_from_before_1_0(document):
            advice = "this is TOSA from before 1.0, which tosa-conformance fix upgrades"
            show([note(advice)], sys.stderr)
        deliver(converted(document, format), arguments.output, draft)
    show(map(note, notes), sys.stderr)
    return CONFORMS


def _is_from_before_1_0(document: Document) -> bool:
    forms = (
        {each.form for each in walk(document.graph().roots)} if document.format == "generic" else ()
    )
    return any(
        pre_release_form(form, has_1_0_operands=signature_of(form) is not None)
        for form in forms
        if form.operator
    )


def draft_for(destination: str | None) -> Draft | None:
    is_file = destination not in (None, files.STANDARD_INPUT)
    return Draft(destination) if destination and is_file and is_replaceable(destination) else None


def deliver(contents: Iterable[bytes], destination: str, draft: Draft | None = None) -> None:
    """All or nothing, to a stream too."""
    if draft:
        draft.write(contents)
    elif destination == files.STANDARD_INPUT:
        sys.stdout.buffer.writelines(pieces(spooled(contents)))
    else:
        save(destination, contents if is_replaceable(destination) else pieces(spooled(contents)))
