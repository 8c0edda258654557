"""From a graph that fails to one that conforms and computes the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..formats import opened
from ..formats.files import unchanged
from ..transforms.repair.result import Change, RepairResult
from ..validator.options import Safety, TosaValidationOptions
from ..validator.options.names import parse_name
from .validation import require_options

__all__ = ["Change", "RepairResult", "repair"]


def repair(
    module: Any,
    options: TosaValidationOptions | None = None,
    *,
    input_shapes: Sequence[Sequence[int] | None] | None = None,
    safety: str = "assuming",
    inputs: Any = None,
) -> RepairResult:
    """Mend what the options make an error, and the warnings whose fix is equivalent.

    `module` is what `validate` takes, and is never changed. Without options, the aim is strict
    conformance. `input_shapes` has a shape, or None, for each input of the entry function.
    `safety` is "equivalent", "assuming" or "approximate".

    What changes is run on seeded data, and the whole graph on `inputs`, which are those of `run`.
    A fix that changes results is taken back.
    """
    from ..transforms.repair.driver import (
        repair_document,  # the rewrites need NumPy, which is slow to import
    )

    require_options(options)
    options = options or TosaValidationOptions(strict_op_spec_alignment=True)
    allowed = parse_name(Safety, safety)
    with unchanged(module), opened(module) as document:
        return repair_document(document, options, input_shapes, allowed, inputs)
