"""Reports as a SARIF 2.1.0 log."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..common.errors import TosaInputError
from ..common.version import VERSION
from ..common.wording import printable
from ..graph import Location
from ..options.catalog import RULES
from .diagnostics import Diagnostic
from .validation_report import ValidationReport

Json = dict[str, Any]


def to_sarif(reports: Sequence[ValidationReport], unreadable: Sequence[TosaInputError]) -> Json:
    diagnostics = [diagnostic for report in reports for diagnostic in report.diagnostics]
    rules = sorted({diagnostic.rule for diagnostic in diagnostics})
    driver = {
        "name": "tosa-conformance",
        "version": VERSION,
        "rules": [{"id": id, "shortDescription": {"text": RULES[id].summary}} for id in rules],
    }
    notifications = [
        {
            "level": "error",
            "message": _message(error.cause),
            "locations": [_physical(error.file or "<input>", error.line, error.column)],
        }
        for error in unreadable
    ]
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {"executionSuccessful": not unreadable, "toolExecutionNotifications": notifications}
        ],
        "results": [_result(each, rules.index(each.rule)) for each in diagnostics],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _result(diagnostic: Diagnostic, rule_index: int) -> Json:
    result = {
        "ruleId": diagnostic.rule,
        "ruleIndex": rule_index,
        "level": str(diagnostic.severity),
        "message": _message(f"{diagnostic.op_name}: {diagnostic.message}. {diagnostic.hint}"),
        "locations": [_location(diagnostic.location)],
    }
    if frame := diagnostic.location.user_frame:
        source = _physical(frame.file, frame.line) | {"message": {"text": "lowered from here"}}
        result["relatedLocations"] = [source]
    return result


def _location(location: Location) -> Json:
    result = _physical(location.file or "<input>", location.line, location.column)
    if names := [name for name in (location.region, location.block, location.tensor) if name]:
        result["logicalLocations"] = [{"name": names[-1], "fullyQualifiedName": "/".join(names)}]
    return result


def _physical(file: str, line: int | None = None, column: int | None = None) -> Json:
    path = Path(printable(file))
    place: Json = {
        "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(path.as_posix())}
    }
    if line:
        place["region"] = {"startLine": line} | ({"startColumn": column} if column else {})
    return {"physicalLocation": place}


def _message(text: str) -> Json:
    """SARIF reads `[a](b)` as a link and `{0}` as a placeholder, even in plain text."""
    escaped = printable(text).replace("](", "] (").replace("{", "{{").replace("}", "}}")
    return {"text": escaped}
