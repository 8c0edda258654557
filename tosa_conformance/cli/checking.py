"""The `check` command."""

from __future__ import annotations

import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ..api.validation import ValidationReport, validate_source
from ..ir.messages import TosaInputError, UsageError, counted
from ..validator.options import Safety, TosaValidationOptions
from ..validator.report import text
from ..validator.report.text import Overview
from ..validator.rules.structure import SIZES_FROM_FRONTEND
from . import files
from .files import Project
from .terminal import (
    CONFORMS,
    DOES_NOT_CONFORM,
    UNUSABLE,
    complain,
    progress_bar,
    show,
    with_progress,
)

if TYPE_CHECKING:
    from ..interpreter.trials import Trial
    from ..validator.options.device import Device
    from ..validator.report.baseline import Baseline
    from ..validator.report.diagnostics import Cause

Named = tuple[str, ValidationReport]

MANY_FILES = 16  # from here on, processes and a progress bar are worth their start-up


class Checked(NamedTuple):
    """A file has both where only some of its chunks can be read."""

    report: ValidationReport | None
    unreadable: Sequence[TosaInputError]


class Job(NamedTuple):
    file: str
    options: TosaValidationOptions
    accepted: Mapping[str, int]
    with_context: bool
    trial: Trial | None = None
    data: bytes | None = None  # that of standard input, if it has been read


def _trial(arguments: Namespace) -> Trial | None:
    if arguments.tolerance is not None and not arguments.expected:
        raise UsageError("--tolerance is for --expected")
    if not (arguments.inputs or arguments.expected):
        return None
    from .arrays import trial_of  # it needs NumPy, which is slow to import

    return trial_of(arguments)


class Check:
    def __init__(self, arguments: Namespace, data: bytes | None = None) -> None:
        self.data = data
        self.arguments = arguments
        self.project = project = Project(arguments)
        self.inputs = files.find_inputs(
            arguments.files, project.excludes, force=bool(project.setting("force-exclude"))
        )
        self.trial = _trial(arguments)
        self.baselines: dict[str, Baseline] = {}
        self.unreadable: list[TosaInputError] = []
        self.passed = self.failed = 0

    def run(self) -> int:
        format, output = self.project.setting("format") or "text", self.project.setting("output")
        if self.arguments.write_baseline:
            if self.arguments.format or self.arguments.output:
                raise UsageError("--write-baseline writes no report; leave out --format and -o")
            self._write_baseline(self.arguments.write_baseline)
            return UNUSABLE if self.unreadable else CONFORMS
        if output not in (None, files.STANDARD_INPUT):
            self._write(format, output)
        elif format == "text":
            show(self._as_text())
        else:
            sys.stdout.writelines(self._as_document(format))
        return UNUSABLE if self.unreadable else DOES_NOT_CONFORM if self.failed else CONFORMS

    def _reports(self) -> Iterator[Named]:
        """What cannot be read is reported on the way."""
        processes = self.project.setting("jobs")
        if processes is not None and processes < 1:
            raise UsageError("--jobs must be at least 1")
        with closing(_validate_all(list(map(self.job, self.inputs)), processes)) as validated:
            results: Iterable[Checked] = validated
            if len(self.inputs) >= MANY_FILES:
                results = with_progress(results, len(self.inputs))
            for result, input in zip(results, self.inputs, strict=True):
                for error in result.unreadable:
                    self.unreadable.append(error)
                    sys.stdout.flush()
                    complain(error)
                if result.report:
                    self.passed += result.report.ok and not result.unreadable
                    self.failed += not result.report.ok
                    yield files.display_name(input), result.report

    def job(self, input: files.Input) -> Job | TosaInputError:
        if isinstance(input, TosaInputError):
            return input
        with_context = bool(self.project.setting("show-context"))
        job = Job(input, self.project.options(input), {}, with_context, self.trial, self.data)
        path = self.project.setting("baseline", input)
        if path is None or self.arguments.write_baseline:
            return job
        if path not in self.baselines:
            from ..validator.report.baseline import Baseline

            self.baselines[path] = Baseline(path)
        return job._replace(accepted=self.baselines[path].accepted(files.display_name(input)))

    def _write_baseline(self, path: str) -> None:
        from ..validator.report.baseline import Baseline

        baseline, count = Baseline(path, may_be_new=True), 0
        for name, report in self._reports():
            baseline.record(name, report)
            count += len(report.diagnostics)
        baseline.save()
        if not self.project.setting("quiet"):
            checked = counted(self.passed + self.failed, "file")
            show(
                [
                    [
                        (f"{path}: ", "bold"),
                        (f"accepted {counted(count, 'finding')} in {checked}", ""),
                    ]
                ]
            )

    def _write(self, format: str, output: str) -> None:
        from ..ir.saving import save

        names = [*self.arguments.files, *map(files.display_name, self.inputs)]
        arrays = [*(self.arguments.inputs or ()), *(self.arguments.expected or ())]
        files.require_not_an_input(output, arrays)
        files.require_not_a_graph(output, names)
        self.project.require_not_ours(output, names)
        if format == "text":
            pieces: Iterable[str] = (text.plain([line]) + "\n" for line in self._as_text())
        else:
            pieces = self._as_document(format)
        save(output, (piece.encode(errors="backslashreplace") for piece in pieces))

    def _as_document(self, format: str) -> Iterable[str]:
        from .rendering import render

        if format == "model-explorer":
            files.require_one_tosa_file(self.inputs)
        by_cause = self.project.setting("causes")
        if by_cause is None:
            by_cause = format == "github" and not self.project.setting("all")
        reports = list(self._reports())
        if not self.project.setting("quiet"):
            gone = (line for _, report in reports for line in text.gone_notes(report))
            show([*gone, *self._vanished_notes()], sys.stderr)
        return render(format, reports, self.unreadable, by_cause=by_cause)

    def _as_text(self) -> Iterator[text.Line]:
        is_quiet, every = self.project.setting("quiet"), bool(self.project.setting("all"))
        overview, hints = Overview(), set[str]() if len(self.inputs) > 1 else None
        for name, report in self._reports():
            overview.add(report)
            yield from text.render_findings(report, every_diagnostic=every, hints_shown=hints)
            if not is_quiet:
                file = files.STANDARD_INPUT if name == "<stdin>" else name
                yield from text.render_verdict(report, name, *self._fixer(file, report))
        if is_quiet:
            return
        yield from self._vanished_notes()
        if len(self.inputs) != 1:
            yield from overview.render()
            tally = f"{self.passed} pass, {self.failed} fail, {len(self.unreadable)} unreadable"
            yield [(f"{counted(len(self.inputs), 'file')}: {tally}", "bold")]

    def _fixer(self, file: str, report: ValidationReport) -> tuple[str, TosaValidationOptions]:
        """The `fix` command to suggest, and the options that it will have."""
        arguments, options = self.arguments, self.project.options(file, strict_by_default=True)
        words = ["tosa-conformance", "fix", file, "-o", *_output(report.options.device)]
        words += files.target_flags(arguments)
        if arguments.inputs:
            words += ["--inputs", *arguments.inputs]
        if any(map(_needs_input_shapes, text.causes_to_fix(report, options))):
            words += ["--input-shape", "SHAPE"]
        allowed = Safety(self.project.setting("safety", file) or Safety.ASSUMING)
        if not allowed.includes(needed := text.safety_needed(report, options)):
            words += ["--safety", str(needed)]
        return shlex.join(words), options

    def _vanished_notes(self) -> Iterator[text.Line]:
        for path, baseline in self.baselines.items():
            if vanished := baseline.vanished_files():
                files_gone = counted(len(vanished), "file")
                yield text.note(f"{path} lists {files_gone} now gone; --write-baseline prunes it")


def _validate_all(
    jobs: Sequence[Job | TosaInputError], processes: int | None
) -> Generator[Checked, None, None]:
    """Validates the files in order, in several processes if that pays."""
    if processes is None:
        processes = (os.cpu_count() or 1) if len(jobs) >= MANY_FILES else 1
    if min(processes, len(jobs)) <= 1 or any(job.file == files.STANDARD_INPUT for job in jobs):
        yield from (validate_job(job, shows_progress=len(jobs) < MANY_FILES) for job in jobs)
    else:
        from .workers import map_in_processes

        yield from map_in_processes(validate_job, jobs, processes, _killed)


def validate_job(job: Job | TosaInputError, *, shows_progress: bool = False) -> Checked:
    if isinstance(job, TosaInputError):
        return Checked(None, [job])
    name, unreadable = files.display_name(job.file), list[TosaInputError]()
    try:
        with progress_bar("Running") if job.trial and shows_progress else nullcontext() as progress:
            report = validate_source(
                files.source_of(job.file) if job.data is None else job.data,
                job.options,
                [job.trial._replace(progress=progress)] if job.trial else [],
                name=name,
                baseline=job.accepted,
                with_context=job.with_context,
                unreadable=unreadable,
            )
        notes = [f"{counted(len(unreadable), 'chunk')} not checked, as unreadable"] * bool(
            unreadable
        )
        return Checked(replace(report, notes=[*report.notes, *notes]), unreadable)
    except TosaInputError as error:  # without a file, the inputs do not fit this graph
        failure = error.with_traceback(None) if error.file else TosaInputError(error.cause, name)
    except UsageError as error:  # the options do not fit this module's own target
        failure = TosaInputError(str(error), name)
    except MemoryError:  # the exception holds on to all that was read
        failure = TosaInputError("there is not enough memory to read this", name)
    return Checked(None, [*unreadable, failure])


def _killed(job: Job | TosaInputError) -> Checked:
    cause = "the process that read this was killed, perhaps for lack of memory"
    return Checked(None, [TosaInputError(cause, job.file)])


def _needs_input_shapes(cause: Cause) -> bool:
    is_about_shapes = cause.rule in ("dynamic-dimension", "unranked-tensor", "device-shape")
    return is_about_shapes and not cause.hint.startswith(SIZES_FROM_FRONTEND)


def _output(device: Device | None) -> list[str]:
    """The words after -o that write the format which the device's compiler reads."""
    if device and device.is_a("ethos-u"):
        return ["OUT.tosa"]
    return ["OUT.mlir", "--emit", "generic"] if device and device.is_a("iree") else ["OUT"]
