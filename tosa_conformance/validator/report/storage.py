"""Reports as JSON values. Users store these, so keys are only ever added."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...ir import Frame, Location
from ...ir.errors import TosaInputError
from ..options import Severity, TosaValidationOptions
from .contents import ReportContents
from .diagnostics import Cause, Diagnostic, Origin

FORMAT_VERSION = 1

Json = dict[str, Any]

_LOCATION_FIELDS = ("file", "line", "column", "name", "region", "block", "tensor", "ir")
_IDENTITY = ("fingerprint", "function", "op_index")
_NEIGHBOURS = ("producers", "users")


def to_dict(report: ReportContents) -> Json:
    lazy = _lazily(report)
    return lazy | {key: list(lazy[key]) for key in ("causes", "diagnostics")}


def _lazily(report: ReportContents) -> Json:
    """With iterators for the long lists."""
    index_of = {id(diagnostic): index for index, diagnostic in enumerate(report.diagnostics)}
    return {
        "format_version": FORMAT_VERSION,
        "ok": report.ok,
        "options": report.options.to_dict(),
        "op_counts": dict(report.op_counts),
        "skipped_checks": report.skipped_checks,
        "ignored": dict(report.ignored),
        **_if_set(report, "notes", "accepted", "gone", "is_of_run"),
        "causes": (
            {
                **_pick(cause, "title", "rule", "hint", "count", "op_counts"),
                **_if_set(cause, "fix"),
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
                **_pick(each, "rule", "op_name", "message", "hint"),
                **(_pick(each, *_IDENTITY) if each.fingerprint else {}),
                "severity": str(each.severity),
                **_with_location(each.location),
            }
            for each in report.diagnostics
        ),
    }


def run_to_dict(
    reports: Sequence[tuple[str, ReportContents]], unreadable: Sequence[TosaInputError]
) -> Json:
    """The reports of one command, each with the name of its file, for `streaming`."""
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
        diagnostics = tuple(map(_diagnostic, stored["diagnostics"]))
        return {
            "diagnostics": diagnostics,
            "causes": tuple(_cause(each, diagnostics) for each in stored["causes"]),
            "options": TosaValidationOptions(**stored["options"]),
            **{key: stored[key] for key in ("op_counts", "skipped_checks", "ignored")},
            **{key: stored.get(key, 0) for key in ("accepted", "gone")},
            "notes": stored.get("notes", []),
            "is_of_run": stored.get("is_of_run", False),
        }
    except (LookupError, TypeError) as error:
        raise ValueError(f"this is not one whole report: {error!r}") from error


def _pick(source: object, *names: str) -> Json:
    return {name: getattr(source, name) for name in names}


def _if_set(source: object, *names: str) -> Json:
    """So that a report of 0.1.0, which has none of these, is written back as it was."""
    return {name: value for name, value in _pick(source, *names).items() if value}


def _with_location(location: Location) -> Json:
    frames = [frame._asdict() for frame in location.frames]
    return {"location": {**_pick(location, *_LOCATION_FIELDS), "frames": frames}}


def _location(owner: Json) -> Location:
    stored = owner["location"]
    frames = tuple(Frame(**frame) for frame in stored["frames"])
    return Location(frames=frames, **{name: stored[name] for name in _LOCATION_FIELDS})


def _diagnostic(stored: Json) -> Diagnostic:
    texts = {name: stored[name] for name in ("rule", "op_name", "message", "hint")}
    texts |= {name: stored[name] for name in _IDENTITY if name in stored}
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
        stored.get("fix"),
        *(tuple(map(_location, stored.get(side, ()))) for side in _NEIGHBOURS),
    )
