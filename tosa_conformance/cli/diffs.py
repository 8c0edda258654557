"""The edits of `fix --diff`, in a form that `git apply` takes."""

from __future__ import annotations

import difflib
import hashlib
import io
import sys
from collections.abc import Callable, Iterable
from functools import partial

from ..formats import Document
from ..formats.mlir.document import TextFile
from ..formats.mlir.printer import print_attribute, print_attributes
from ..formats.mlir.scanner import ENCODING, abridged
from ..formats.mlir.writer import as_bytes
from ..ir import Attribute, Constant, walk
from ..ir.files import relative_path
from ..ir.messages import printable


class Diff:
    """A line with weights is compared by its digest, and read again only if it is printed."""

    def __init__(self, before: Document, name: str) -> None:
        self._pieces_by_digest: dict[str, Callable[[], Iterable[str | bytes]]] = {}
        self._before = self._lines(before)
        # As git writes them: a tab ends a name that has a space.
        path = relative_path(name, ".") + ("\t" if " " in name else "")
        self._labels = f"a/{path}", f"b/{path}"

    def print(self, after: Document) -> None:
        for line in difflib.unified_diff(self._before, self._lines(after), *self._labels):
            pieces = self._pieces_by_digest.get(line[1:])
            _write([line[0]])
            _write(pieces() if pieces else [line[1:]])
            if not line.endswith("\n"):
                _write(["\n\\ No newline at end of file\n"])

    def _lines(self, document: Document) -> list[str]:
        """A text's own, or one for each operation of a binary file."""
        if not isinstance(document, TextFile):
            forms = (operation.form for operation in walk(document.graph().roots))
            return [f"{form}{''.join(print_attributes(form, _without_data))}\n" for form in forms]
        source = document.source
        lines = io.StringIO(source.prefix + source.text, newline="\n")  # split as git does
        return [
            line if abridged(line) == line else self._digest(source.with_weights, line)
            for line in lines
        ]

    def _digest(self, with_weights: Callable[[str], Iterable[str | bytes]], line: str) -> str:
        digest = hashlib.sha256()
        for piece in as_bytes(with_weights(line)):
            digest.update(piece)
        key = digest.hexdigest() + "\n" * line.endswith("\n")
        self._pieces_by_digest[key] = partial(with_weights, line)
        return key


def _without_data(attribute: Attribute) -> str:
    is_weight = isinstance(attribute, Constant) and (attribute.type.size or 0) > 16
    return "..." if is_weight else print_attribute(attribute)


def _write(pieces: Iterable[str | bytes]) -> None:
    for piece in as_bytes(pieces):
        if sys.stdout.isatty():
            parts = piece.decode(*ENCODING).replace("\r\n", "\n").split("\n")
            piece = "\n".join(map(printable, parts)).encode(*ENCODING)
        sys.stdout.buffer.write(piece)
