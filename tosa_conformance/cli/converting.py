"""The `convert` command."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from ..common.errors import UsageError
from ..common.saving import Draft, is_replaceable, save
from ..formats.conversion import converted, format_named_by
from ..formats.files import pieces, unchanged
from ..formats.outputs import spooled
from . import files
from .codes import CONFORMS


def convert(arguments: Namespace) -> int:
    format = arguments.emit or format_named_by(arguments.output)
    if format is None:
        raise UsageError(
            f"{arguments.output} does not end in .mlir or .tosa; add --emit generic or --emit tosa"
        )
    source = None if arguments.file == files.STANDARD_INPUT else Path(arguments.file)
    if source:
        files.require_not_an_input(arguments.output, [arguments.file])
    draft = draft_for(arguments.output)
    with draft or nullcontext(), unchanged(source), files.open_input(arguments.file) as document:
        deliver(converted(document, format), arguments.output, draft)
    return CONFORMS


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
