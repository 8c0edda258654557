"""Reports as JSON values. Users store these, so keys are only ever added."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...ir import Frame, Location
from ...ir.messages import TosaInputError
from ..options import Severity, TosaValidationOptions
from . import Report
from .diagnostics import Cause, Diagnostic, Origin
from .migrations import completed_report

FORMAT_VERSION = 1

Json = dict[str, Any]

_LOCATION_FIELDS = ("file", "line", "column", "name", "region", "block", "tensor", "ir")
_IDENTITY = ("fingerprint", "function", "op_index")
_ABOUT_THE_CHECK = ("notes", "accepted", "gone", "is_of_run", "compared")
_NEIGHBOURS = ("producers", "users")


def to_dict(report: Report) -> Json:
    lazy = _lazily(report)
    return lazy | {key: list(lazy[key]) for key in ("causes", "diagnostics")}


def _lazily(report: Report) -> Json:
    """A report as JSON values, with iterators for the long lists."""
    index_of = {id(diagnostic): index for index, diagnostic in enumerate(report.diagnostics)}
    return {
        "format_version": FORMAT_VERSION,
        "ok": report.ok,
        "options": report.options.to_dict(),
        "op_counts": dict(report.op_counts),
        "skipped_checks": report.skipped_checks,
        "ignored": dict(report.ignored),
        **_pick(report, *_ABOUT_THE_CHECK),
        "causes": (
            {
                **_pick(cause, "title", "rule", "hint", "count", "op_counts", "fix"),
                "severity": str(cause.severity),
                "origins": [
                    {**_pick(each, "kind", "description", "count"), **_with_location(each.location)}
                    for each in cause.origins
                ],
                "diagnostics": [index_of[id(each)] for each in cause.diagnostics],
                **{
                    side: list(map(_with_location, getattr(cause, side)))
                    for side in _NEIGHBOURS
                    if getattr(cause, side)
                },
            }
            for cause in report.causes
        ),
        "diagnostics": (
            {
                **_pick(each, "rule", "op_name", "message", "hint", *_IDENTITY),
                "severity": str(each.severity),
                **_with_location(each.location),
            }
            for each in report.diagnostics
        ),
    }


def run_to_dict(
    reports: Sequence[tuple[str, Report]], unreadable: Sequence[TosaInputError]
) -> Json:
    """The reports of one command, each with the name of its file, for `json_pieces`."""
    return {
        "format_version": FORMAT_VERSION,
        "ok": not unreadable and all(report.ok for _, report in reports),
        "reports": [{"file": name, **_lazily(report)} for name, report in reports],
        "unreadable": [_pick(error, "file", "line", "column", "cause") for error in unreadable],
    }


def fields_from_dict(stored: Mapping[str, Any]) -> Json:
    version = stored.get("format_version")
    if version != FORMAT_VERSION:
        raise ValueError(f"the report has format_version {version!r}; we read {FORMAT_VERSION}")
    try:
        stored = completed_report(stored)
        diagnostics = tuple(map(_diagnostic, stored["diagnostics"]))
        return {
            "diagnostics": diagnostics,
            "causes": tuple(_cause(each, diagnostics) for each in stored["causes"]),
            "options": TosaValidationOptions(**stored["options"]),
            **{key: stored[key] for key in ("op_counts", "skipped_checks", "ignored")},
            **{key: stored[key] for key in _ABOUT_THE_CHECK},
        }
    except (LookupError, TypeError) as error:
        raise ValueError(f"this is not one whole report: {error!r}") from error


def _pick(source: object, *names: str) -> Json:
    return {name: getattr(source, name) for name in names}


def _with_location(location: Location) -> Json:
    frames = [frame._asdict() for frame in location.frames]
    return {"location": {**_pick(location, *_LOCATION_FIELDS), "frames": frames}}


def _location(owner: Json) -> Location:
    stored = owner["location"]
    frames = tuple(Frame(**frame) for frame in stored["frames"])
    return Location(frames=frames, **{name: stored[name] for name in _LOCATION_FIELDS})


def _diagnostic(stored: Json) -> Diagnostic:
    texts = {name: stored[name] for name in ("rule", "op_name", "message", "hint", *_IDENTITY)}
    return Diagnostic(severity=Severity(stored["severity"]), location=_location(stored), **texts)


def _cause(stored: Json, diagnostics: tuple[Diagnostic, ...]) -> Cause:
    origins = tuple(
        Origin(each["kind"], each["description"], _location(each), each["count"])
        for each in stored["origins"]
    )
    members = tuple(diagnostics[index] for index in stored["diagnostics"])
    severity = Severity(stored["severity"])
    return Cause(
        stored["title"],
        stored["rule"],
        severity,
        stored["hint"],
        origins,
        members,
        stored["fix"],
        *(tuple(map(_location, stored.get(side, ()))) for side in _NEIGHBOURS),
    )


def json_pieces(value: object, indent: str = "\n") -> Iterator[str]:
    """An iterator is written as a list, with one line for each entry."""
    inner = indent + " "
    if isinstance(value, Iterator):
        yield "["
        for index, entry in enumerate(value):
            yield f"{',' * bool(index)}{inner}{_encoded(entry)}"
        yield indent + "]"
    elif isinstance(value, dict) and value:
        for index, (key, entry) in enumerate(value.items()):
            yield f"{',' if index else '{'}{inner}{_encoded(key)}: "
            yield from json_pieces(entry, inner)
        yield indent + "}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, entry in enumerate(value):
            yield f"{',' if index else '['}{inner}"
            yield from json_pieces(entry, inner)
        yield indent + "]"
    else:
        yield _encoded(value)


def _encoded(value: object) -> str:
    return json.dumps(value).replace("##[", "##\\u005b")  # a CI log would take it for a command
