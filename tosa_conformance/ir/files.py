"""The user's files: how paths are matched and named, and how settings are read and checked."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from typing import Any

from .messages import UsageError, nearest

AnyPath = str | os.PathLike[str]

_MOST_LINKS = 40

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    str: "a string",
    list: "a list",
    dict: "a table",
}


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
    """A file's path from `root`, with forward slashes. Links to folders alone are resolved."""
    folder, name = os.path.split(os.path.abspath(file))
    return _from_root(os.path.join(os.path.realpath(folder), name), os.path.realpath(root))


def _from_root(path: str, root: str) -> str:
    with suppress(ValueError):  # on another drive of Windows, the path stays absolute
        path = os.path.relpath(path, root)
    return path.replace(os.path.sep, "/")


def descriptor_named(path: AnyPath) -> int | None:
    """The open file that a path such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(os.path.abspath(path))
        if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"this is not valid TOML: {error}") from None


def read_text(path: str | os.PathLike[str]) -> str:
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe could keep us waiting
        raise UsageError("this is not a regular file")
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise UsageError("this is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UsageError(f"cannot be read: {error.strerror}") from None


@contextmanager
def within(place: object) -> Iterator[None]:
    """Errors in the block name this file or key."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def checked(table: object, kinds: Mapping[str, type | tuple[type, ...]]) -> dict[str, Any]:
    """The table, with dashes in its keys, once each key is known and has its kind of value."""
    if not isinstance(table, dict):
        raise UsageError(f"expected a table, not {table!r}")
    result = {}
    for written, value in table.items():
        key = one_of("key", written, kinds, written.replace("_", "-"))
        kind = kinds[key]
        allowed = kind if isinstance(kind, tuple) else (kind,)
        if type(value) not in allowed:
            raise UsageError(f"{written} is {_KINDS[allowed[0]]}, not {value!r}")
        if key in result:
            raise UsageError(f"{key} is given twice")
        result[key] = value
    return result


def one_of(kind: str, written: object, known: Collection[str], name: str | None = None) -> str:
    name = name or str(written)
    if name not in known:
        by_lower_case = {each.lower(): each for each in known}
        closest = by_lower_case.get(nearest(name, by_lower_case) or "")
        guess = f"; did you mean {closest!r}?" if closest else ""
        raise UsageError(f"unknown {kind} {written!r}{guess}")
    return name
