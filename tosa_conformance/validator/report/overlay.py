"""A report as node data, with which Model Explorer colours the operations of a .tosa file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...ir.wording import printable
from ..options import Severity
from .contents import ReportContents

_COLOURS = {Severity.ERROR: "#f28b82", Severity.WARNING: "#fdd663"}


def to_overlay(
    report: ReportContents, numbers: Mapping[tuple[str | None, ...], int]
) -> dict[str, Any]:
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
