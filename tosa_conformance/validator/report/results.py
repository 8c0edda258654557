"""Findings where other tools show them: at a line of a repository, or on a node of a graph."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ...ir import Location
from ...ir.files import relative_path
from ...ir.messages import TosaInputError, counted, printable
from ..options import Severity
from . import Report
from .diagnostics import Cause

_IN_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_DATA | str.maketrans({":": "%3A", ",": "%2C"})

_COLOURS = {Severity.ERROR: "#f28b82", Severity.WARNING: "#fdd663"}


class Place(NamedTuple):
    file: str
    line: int | None = None
    column: int | None = None


class Result(NamedTuple):
    rule: str
    severity: Severity
    message: str
    hint: str
    fingerprint: str
    place: Place
    related: Place | None  # the source line for a place in a graph, and the other way round
    location: Location


class Repository:
    """The checkout around the working directory, or else that directory."""

    def __init__(self) -> None:
        self._here = here = Path.cwd()
        self.root = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
        self.name_of = cache(self._name_of)

    def _name_of(self, file: str | Path) -> str | None:
        name = relative_path(file, str(self.root)) if os.path.isfile(file) else None
        return None if name is None or name.startswith("../") or os.path.isabs(name) else name

    def in_graph(self, location: Location) -> Place:
        place = _in_graph(location)
        return place._replace(file=self.name_of(place.file) or place.file)

    def in_source(self, location: Location) -> Place | None:
        frame = location.user_frame
        if frame is None or not frame.line or frame.in_library:
            return None
        folders = (self.root, self._here, Path(location.file or "").parent)
        names = (self.name_of(folder / frame.file) for folder in folders)
        return next((Place(name, frame.line) for name in names if name), None)


def by_diagnostic(report: Report, repository: Repository) -> Iterator[Result]:
    for each in report.diagnostics:
        frame = each.location.user_frame
        yield Result(
            each.rule,
            each.severity,
            f"{each.op_name}: {each.message}",
            each.hint,
            each.fingerprint,
            repository.in_graph(each.location),
            frame and (repository.in_source(each.location) or Place(frame.file, frame.line)),
            each.location,
        )


def by_cause(report: Report, repository: Repository) -> Iterator[Result]:
    for cause in report.causes:
        first = cause.diagnostics[0].location
        in_graph, in_source = repository.in_graph(first), _source_of(cause, repository)
        yield Result(
            cause.rule,
            cause.severity,
            f"{cause.title} ({counted(cause.count, 'operation')} in {in_graph.file})",
            cause.hint,
            min(each.fingerprint for each in cause.diagnostics),
            in_source or in_graph,
            in_source and in_graph,
            first,
        )


def _source_of(cause: Cause, repository: Repository) -> Place | None:
    locations = [cause.location, *(origin.location for origin in cause.origins[:8])]
    return next(filter(None, map(repository.in_source, locations)), None)


def _in_graph(location: Location) -> Place:
    return Place(location.file or "<input>", location.line, location.column)


def annotation(result: Result) -> str:
    message = f"{printable(result.message)}\n{printable(result.hint)}"
    return _command(
        str(result.severity), result.place, f"tosa-conformance ({result.rule})", message
    )


def for_unreadable(error: TosaInputError, repository: Repository) -> str:
    file = error.file or "<input>"
    place = Place(repository.name_of(file) or file, error.line, error.column)
    return _command("error", place, "tosa-conformance", printable(error.cause))


def _command(level: str, place: Place, title: str, message: str) -> str:
    properties = {"file": place.file, "line": place.line, "col": place.column, "title": title}
    written = ",".join(
        f"{name}={printable(str(value).translate(_IN_PROPERTY))}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {written}::{message.translate(_IN_DATA)}\n"


def to_overlay(report: Report, numbers: Mapping[tuple[str | None, ...], int]) -> dict[str, Any]:
    """The TOSA adapter makes its ids from `numbers`, the operators' places in their blocks."""
    results: dict[str, dict[str, str]] = {}
    for each in [*report.errors, *report.warnings]:
        location = each.location
        if (place := (location.region, location.block, location.tensor)) in numbers:
            node = f"{location.region}/op{numbers[place]}"
            message = printable(f"{each.message} [{each.rule}]")
            if node in results:
                results[node]["value"] += f"; {message}"
            else:
                results[node] = {"value": message, "bgColor": _COLOURS[each.severity]}
    return {"name": "tosa-conformance", "results": results}
