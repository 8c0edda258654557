"""Paths as a project's files name them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase


def matches(file: str | os.PathLike[str], patterns: Iterable[str], root: str) -> bool:
    """A pattern names the file or a folder above it. Without a slash, it does so at any depth."""
    parts = relative_path(file, root).split("/")
    prefixes = ["/".join(parts[: count + 1]) for count in range(len(parts))]
    for written in patterns:
        pattern = written.replace("\\", "/").rstrip("/")
        names = prefixes if "/" in pattern else parts
        spellings = {pattern.removeprefix("./"), pattern.replace("**/", "")}
        if pattern.startswith("/"):  # as in .gitignore, or else a whole path
            spellings = {pattern[1:], _from_root(pattern, os.path.abspath(root))}
        if any(fnmatchcase(name, spelling) for name in names for spelling in spellings):
            return True
    return False


def relative_path(file: str | os.PathLike[str], root: str) -> str:
    """With forward slashes. A link to the folder is resolved, and one to the file is not."""
    folder, name = os.path.split(os.path.abspath(file))
    return _from_root(os.path.join(os.path.realpath(folder), name), os.path.realpath(root))


def _from_root(path: str, root: str) -> str:
    with suppress(ValueError):  # on another drive of Windows, the path stays absolute
        path = os.path.relpath(path, root)
    return path.replace(os.path.sep, "/")
