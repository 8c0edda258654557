"""A report as node data, with which Model Explorer colours the operations of a .tosa file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..common.wording import printable
from ..options import Severity
from .contents import ReportContents

_COLOURS = {Severity.ERROR: "#f28b82", Severity.WARNING: "#fdd663"}


def to_overlay(
    report: ReportContents, nodes: Mapping[tuple[str | None, ...], str]
) -> dict[str, Any]:
    """`nodes` has the id of the node at each region, block and tensor."""
    results: dict[str, dict[str, str]] = {}
    for each in [*report.errors, *report.warnings]:
        location = each.location
        if node := nodes.get((location.region, location.block, location.tensor)):
            message = printable(f"{each.message} [{each.rule}]")
            if node in results:
                results[node]["value"] += f"; {message}"
            else:
                results[node] = {"value": message, "bgColor": _COLOURS[each.severity]}
    return {"name": "tosa-conformance", "results": results}
