"""The findings that a project has accepted, by file."""

from __future__ import annotations

import json
import os
from collections import Counter
from typing import Any

from ...ir.files import checked, read_text, relative_path, within
from ...ir.messages import UsageError
from ...ir.saving import save
from . import Report
from .diagnostics import accepting

FORMAT_VERSION = 1

Entry = dict[str, Any]
Accepted = dict[str, int]  # how many findings of each kind

_ENTRY_KEYS: dict[str, type] = {
    **dict.fromkeys(["rule", "function", "operation", "fingerprint", "severity"], str),
    "count": int,
}
_REQUIRED_KEYS = _ENTRY_KEYS.keys() - {"severity"}  # an entry without one accepts either


class Baseline:
    """Its files are named from its own folder, so it holds wherever the command is run."""

    def __init__(self, path: str | os.PathLike[str], *, may_be_new: bool = False) -> None:
        self.path = os.fspath(path)
        self.folder = os.path.dirname(os.path.abspath(path))
        self.files: dict[str, list[Entry]] = {}
        if not may_be_new and not os.path.exists(path):
            raise UsageError(f"{self.path}: there is no such baseline; --write-baseline makes one")
        if not may_be_new or (os.path.exists(path) and os.path.getsize(path)):
            with within(self.path):
                self.files = _files(read_text(path))

    def accepted(self, file: str | os.PathLike[str]) -> Accepted:
        return _accepted(self.files.get(self._key(file), []))

    def accepted_by_file(self) -> list[Accepted]:
        return list(map(_accepted, self.files.values()))

    def record(self, file: str, report: Report) -> None:
        kinds = Counter(
            (
                each.rule,
                each.function or "",
                each.op_name,
                each.fingerprint.partition(":")[0],
                str(each.severity),
            )
            for each in report.diagnostics
        )
        rows = ((*kind, count) for kind, count in sorted(kinds.items()))
        self.files[self._key(file)] = [dict(zip(_ENTRY_KEYS, row, strict=True)) for row in rows]

    def vanished_files(self) -> list[str]:
        paths = {name: os.path.join(self.folder, name) for name in self.files if name != "<stdin>"}
        return [name for name, path in paths.items() if not os.path.exists(path)]

    def save(self) -> None:
        """One line for each kind of finding. Files that were not checked keep theirs."""
        vanished = set(self.vanished_files())
        sections = [
            f"  {json.dumps(name)}: [\n   " + ",\n   ".join(map(json.dumps, entries)) + "\n  ]"
            for name, entries in sorted(self.files.items())
            if entries and name not in vanished
        ]
        lines = ["{", f' "format_version": {FORMAT_VERSION},', ' "files": {', ",\n".join(sections)]
        save(self.path, ["\n".join([*filter(None, lines), " }", "}\n"]).encode()])

    def _key(self, file: str | os.PathLike[str]) -> str:
        return "<stdin>" if file == "<stdin>" else relative_path(file, self.folder)


def _accepted(entries: list[Entry]) -> Accepted:
    return {accepting(each["fingerprint"], each.get("severity")): each["count"] for each in entries}


def _files(text: str) -> dict[str, list[Entry]]:
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"this is not a baseline, as it is not valid JSON: {error}") from None
    if not isinstance(stored, dict) or not isinstance(stored.get("files"), dict):
        raise UsageError("this is not a baseline; --write-baseline makes one")
    if (version := stored.get("format_version")) != FORMAT_VERSION:
        raise UsageError(f"format_version is {version!r}, and this release reads {FORMAT_VERSION}")
    files: dict[str, list[Entry]] = stored["files"]
    for name, entries in files.items():
        with within(name):
            for entry in entries if isinstance(entries, list) else [None]:
                if missing := _REQUIRED_KEYS - checked(entry, _ENTRY_KEYS).keys():
                    raise UsageError(f"an entry has no {min(missing)}")
    return files
