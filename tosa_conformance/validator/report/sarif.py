"""Results as a SARIF 2.1.0 log, with all that GitHub's code scanning requires."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...ir import VERSION, Location
from ...ir.messages import TosaInputError, printable
from ..options.catalog import RULES
from .results import Place, Repository, Result

Json = dict[str, Any]

GITHUB_SHOWS, GITHUB_TAKES = 5_000, 25_000  # results


def to_sarif(
    results: Iterable[Result],
    rule_ids: Collection[str],
    unreadable: Sequence[TosaInputError],
    repository: Repository,
) -> Json:
    """Its results are an iterator, for `json_pieces`."""
    rules = sorted(rule_ids)
    driver = {"name": "tosa-conformance", "version": VERSION, "rules": list(map(_rule, rules))}
    notifications = [
        {
            "level": "error",
            "message": {"text": _literal(error.cause)},
            "locations": [
                _physical(repository.in_graph(Location(error.file, error.line, error.column)))
            ],
        }
        for error in unreadable
    ]
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {"executionSuccessful": not unreadable, "toolExecutionNotifications": notifications}
        ],
        "results": (_result(each, rules.index(each.rule)) for each in results),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _rule(id: str) -> Json:
    summary = RULES[id].summary
    return {
        "id": id,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": f"What must hold: {summary}"},
        "help": {"text": f"{summary} For examples, run: tosa-conformance explain {id}"},
    }


def _result(result: Result, rule_index: int) -> Json:
    location, text = result.location, _literal(f"{result.message}. {result.hint}")
    is_in_graph = result.place.line == location.line and result.place.column == location.column
    place = _physical(result.place, len(location.ir) if is_in_graph and location.line else 1)
    if names := [name for name in (location.region, location.block, location.tensor) if name]:
        place["logicalLocations"] = [{"name": names[-1], "fullyQualifiedName": "/".join(names)}]
    entry = {
        "ruleId": result.rule,
        "ruleIndex": rule_index,
        "level": str(result.severity),
        "message": {"text": text},
        "locations": [place],
        "partialFingerprints": dict.fromkeys(_fingerprint_keys(result.place), result.fingerprint),
    }
    if result.related:  # GitHub shows one only if the message links to it
        label = "lowered from here" if is_in_graph else "first operation"
        entry["message"] = {"text": f"{text} [{label}](1)"}
        entry["relatedLocations"] = [
            _physical(result.related) | {"id": 1, "message": {"text": label}}
        ]
    return entry


def _fingerprint_keys(place: Place) -> list[str]:
    """GitHub's action hashes the line itself, and warns of each other hash that it finds.

    In a file without lines it would give all results the same, so there ours is worth that.
    """
    return ["tosaConformance/v1", *([] if place.line else ["primaryLocationLineHash"])]


def _physical(place: Place, length: int = 1) -> Json:
    """A file without lines gets its first, as GitHub needs one."""
    path, line, column = Path(place.file), place.line or 1, place.column or 1
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    region = {"startLine": line, "startColumn": column}
    region |= {"endLine": line, "endColumn": column + max(length, 1)}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _literal(text: str) -> str:
    """SARIF reads `[a](b)` as a link and `{0}` as a placeholder, even in plain text."""
    return printable(text).replace("](", "] (").replace("{", "{{").replace("}", "}}")
