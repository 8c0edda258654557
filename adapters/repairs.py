"""Repairs made inside a pipeline, where nobody is handed the list of changes."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

from .. import Safety, TosaValidationOptions
from ..api.repairing import STRICT, RepairResult, repair_document
from ..api.validation import Witness, options_or
from ..formats import opened
from ..interpreter.domains import InputRanges
from ..ir.messages import printable
from ..validator.options.names import parse_name
from .notices import log


def repaired(
    module: Any,
    options: TosaValidationOptions | None,
    input_ranges: InputRanges | None = None,
    safety: str = "assuming",
    example: Sequence[Any] | None = None,
    witnesses: Sequence[Witness] = (),
) -> RepairResult:
    """A new signature or an assumption is logged as a warning, so that it is never silent."""
    with opened(module) as document:
        result = repair_document(
            document,
            options_or(options, STRICT),
            safety=parse_name(Safety, safety),
            inputs=example,
            input_ranges=input_ranges,
            witnesses=witnesses,
        )
    log.info("%s", printable(f"tosa-conformance: {result.verification}"))
    for change in result.changes:
        is_invisible = change.safety is Safety.EQUIVALENT and change.fix != "signature"
        assumption = f", assuming that {change.assumption}" if change.assumption else ""
        message = printable(f"tosa-conformance: {change.description}{assumption}")
        log.log(logging.INFO if is_invisible else logging.WARNING, "%s", message)
    return result
