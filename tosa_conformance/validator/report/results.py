"""What a code host shows at one line: a diagnostic, or a whole cause."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...ir import Location
from ...ir.paths import relative_path
from ...ir.wording import counted
from ..options import Severity
from .contents import ReportContents
from .diagnostics import Cause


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


def by_diagnostic(report: ReportContents, repository: Repository) -> Iterator[Result]:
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


def by_cause(report: ReportContents, repository: Repository) -> Iterator[Result]:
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
