"""Repairs made inside a pipeline, where nobody is handed the list of changes."""

from __future__ import annotations

import logging
from typing import Any

from .. import RepairResult, Safety, TosaValidationOptions, repair
from ..common.wording import printable

_log = logging.getLogger("tosa_conformance")


def repaired(module: Any, options: TosaValidationOptions | None) -> RepairResult:
    """A new signature or an assumption is logged as a warning, so that it is never silent."""
    result = repair(module, options)
    for change in result.changes:
        is_invisible = change.safety is Safety.EQUIVALENT and change.fix != "signature"
        assumption = f", assuming that {change.assumption}" if change.assumption else ""
        message = printable(f"tosa-conformance: {change.description}{assumption}")
        _log.log(logging.INFO if is_invisible else logging.WARNING, "%s", message)
    return result
