"""`convert`: any input as generic MLIR, which every build reads, or as a .tosa FlatBuffer."""

from __future__ import annotations

import logging
from typing import Any

from ..formats import Document, opened
from ..formats.outputs import converted, losses

log = logging.getLogger("tosa_conformance")


def convert(module: Any, format: str) -> bytes:
    """Write what `validate` takes as "generic" MLIR text, or as a "tosa" FlatBuffer.

    What the format cannot hold raises TosaInputError, with the operation's place.
    """
    with opened(module) as document:
        contents = b"".join(converted(document, format))
        log_losses(document, format)
        return contents


def log_losses(document: Document, format: str) -> None:
    for loss in losses(document, format):
        log.warning("tosa-conformance: %s", loss)
