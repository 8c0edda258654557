"""`repair`: from a graph that fails to one that conforms and computes the same."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..formats import Document, opened
from ..formats.files import unchanged
from ..formats.outputs import Output, converted, output_format, write
from ..interpreter.domains import InputRanges
from ..ir.messages import counted
from ..ir.saving import Draft, save
from ..transforms.fixes.shapes import InputShapes
from ..transforms.repair.changes import (
    Change,
    InputLimits,
    by_position,
    changes_of,
    in_words,
    input_limits_of,
    render_changes,
)
from ..transforms.repair.passes import Passes
from ..transforms.repair.verifier import Verification
from ..validator.options import Safety, TosaValidationOptions
from ..validator.options.names import parse_name
from ..validator.report import text
from .converting import log_losses
from .validation import ValidationReport, Witness, examine, options_or, report_on

STRICT = TosaValidationOptions(strict_op_spec_alignment=True)


class RepairResult:
    def __init__(
        self,
        output: Output,
        report: ValidationReport,
        changes: tuple[Change, ...],
        verification: Verification,
        input_limits: InputLimits,
        suggested_ranges: InputLimits | None,
    ) -> None:
        self.suggested_ranges = suggested_ranges  # `input_ranges` that would mend what was refused
        self.verification = verification
        self.input_limits = input_limits
        self.report = report  # the validation of `module`
        self.changes = changes
        self.output = output

    @property
    def module(self) -> Any:
        """A str for a str, a new module for a live one, and else bytes of the input's format."""
        return self.output.module

    @property
    def ok(self) -> bool:
        return self.report.ok

    def write(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Streams the result beside the path and then renames it, so a failure loses nothing.

        `format` is that of `convert`. Without one, a name that ends in .mlir gets text, one in
        .tosa a FlatBuffer, and any other the input's format. A name that promises something
        else, such as x.tflite, is refused.
        """
        with self.output.reopened(None) as document:
            format = output_format(document, path, format)
            save(path, converted(document, format) if format else self.output.pieces())
            if format:
                log_losses(document, format)

    def __str__(self) -> str:
        return text.plain(self.render())

    def render(self, name: str | None = None) -> Iterator[text.Line]:
        yield from render_changes(self.changes)
        yield from text.render(self.report, name=name, suggests_repair=False)
        yield [("checked: ", "bold cyan"), (str(self.verification), "")]

    def __repr__(self) -> str:
        return (
            f"<RepairResult: {counted(len(self.changes), 'change')}, {text.summary(self.report)}>"
        )


def repair(
    module: Any,
    options: TosaValidationOptions | None = None,
    *,
    input_shapes: Sequence[Sequence[int] | None] | None = None,
    input_ranges: Sequence[tuple[float, float] | None] | None = None,
    safety: str = "assuming",
    inputs: Any = None,
) -> RepairResult:
    """Mend what the options make an error, and the warnings whose fix is equivalent.

    `module` is what `validate` takes, and is never changed. Without options, the aim is strict
    conformance. `input_shapes` has a shape, or None, for each input of the entry function.
    `input_ranges` has the lowest and the highest value, or None, for each: a type is narrowed only
    where that is shown to be safe within them. `safety` is "equivalent", "assuming" or
    "approximate".

    What changes is run on hostile data, and the whole graph on `inputs`, which are those of `run`.
    A fix that changes results is taken back.
    """
    options, allowed = options_or(options, STRICT), parse_name(Safety, safety)
    with unchanged(module), opened(module) as document:
        return repair_document(
            document, options, input_shapes, allowed, inputs, input_ranges=input_ranges
        )


def repair_document(
    document: Document,
    options: TosaValidationOptions,
    input_shapes: InputShapes | None = None,
    safety: Safety = Safety.ASSUMING,
    inputs: Any = None,
    *,
    input_ranges: InputRanges | None = None,
    name: str | None = None,
    draft: Draft | None = None,
    witnesses: Sequence[Witness] = (),
    progress: Callable[[float], None] | None = None,
) -> RepairResult:
    """The report is of the result as it was written, which it calls `name`.

    If anything changes, `draft` gets the result.
    """
    document = document.editable()
    graph = document.graph()
    passes = Passes(graph, options.with_stated(graph.stated_targets.get(graph.roots[0])), safety)
    passes.progress = progress
    passes.run(input_shapes, input_ranges, inputs)
    changes, limits = changes_of(passes), input_limits_of(passes)
    output = write(document, passes.rewriter.edits, draft)
    with output.reopened(name) as written:
        graph = written.graph()
        graph.stated_targets = {}  # the result's name does not choose its target
        report = report_on(
            graph, examine(graph, passes.options, [passes, passes.verifier, *witnesses])
        )
    stated = in_words(by_position(passes.graph, passes.input_ranges))
    verification = passes.verifier.verification(passes.records, stated)
    return RepairResult(output, report, changes, verification, limits, passes.suggested_ranges())
