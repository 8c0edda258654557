"""What works alike in any host: a pass for a PassManager, and a module's target attribute."""

from __future__ import annotations

from typing import Any

from .. import Location, TosaValidationOptions, ValidationReport, validate
from ..ir.messages import printable
from .hosts import Host, host_of

_LISTS = ("profiles", "extensions")


class ValidationPass:
    """The pass that `add_validation_pass` adds. Each run appends to `reports`."""

    def __init__(self, host: Host, options: TosaValidationOptions | None) -> None:
        self.reports: list[ValidationReport] = []
        self._ir = host.load("ir")
        self._options = options

    @property
    def report(self) -> ValidationReport | None:
        """That of the latest run."""
        return self.reports[-1] if self.reports else None

    def __call__(self, operation: Any, running_pass: Any) -> None:
        report = validate(operation, self._options)
        self.reports.append(report)
        for error in report.errors:
            message = f"'{error.op_name}' op {error.message} [{error.rule}] Hint: {error.hint}"
            self._host_location(error.location, operation).emit_error(printable(message))
        if not report.ok:
            running_pass.signal_pass_failure()

    def _host_location(self, location: Location, root: Any) -> Any:
        """The user's own line, as hosts print only the innermost frame of a call stack."""
        frame, context = location.user_frame, root.context
        if frame is not None:
            return self._ir.Location.file(frame.file, frame.line, frame.column, context=context)
        if location.name is not None:
            return self._ir.Location.name(location.name, context=context)
        return self._ir.Location.unknown(context=context)


def add_validation_pass(
    pass_manager: Any, options: TosaValidationOptions | None = None
) -> ValidationPass:
    """Validate at this point of a pipeline. Errors become host diagnostics and fail the run."""
    host = host_of(pass_manager)
    host.require(pass_manager, "add")
    validation = ValidationPass(host, options)
    try:
        pass_manager.add(validation, "TosaConformance", "tosa-conformance")
    except TypeError as error:
        raise host.changed("its PassManager.add takes no Python pass") from error
    return validation


def attach_target(module: Any, options: TosaValidationOptions) -> None:
    """Write the options' target as the module's `tosa.target_env`, with defaults for the rest."""
    operation = module.operation
    if operation.name != "builtin.module":
        raise ValueError(f"a target belongs on a module, not on {operation.name}")
    host = host_of(operation)
    ir, target = host.load("ir"), options.resolve().to_dict()
    try:
        attribute = _from_upstream_pass(host, operation.context, target)
    except ValueError:  # IREE does not register the pass
        # No host parses the empty list that it prints, and `none` is the dialect's word for it.
        profiles, extensions = (", ".join(target[key]) or "none" for key in _LISTS)
        text = (
            f'#tosa.target_env<specification_version = "{target["specification_version"]}",'
            f' level = "{target["level"]}", profiles = [{profiles}], extensions = [{extensions}]>'
        )
        try:
            attribute = ir.Attribute.parse(text, context=operation.context)
        except ir.MLIRError as error:
            raise host.changed(f"it does not know the target {text}") from error
    operation.attributes["tosa.target_env"] = attribute


def _from_upstream_pass(host: Host, context: Any, target: dict[str, Any]) -> Any:
    """The pass runs on an empty module, since running it would also verify the user's."""
    lists = "".join(f" {key}={','.join(target[key])}" for key in _LISTS if target[key])
    settings = f"specification_version={target['specification_version']} level={target['level']}"
    pipeline = f"builtin.module(tosa-attach-target{{{settings}{lists}}})"
    passes = host.load("passmanager").PassManager.parse(pipeline, context=context)
    empty = host.load("ir").Module.parse("module {}", context=context)
    passes.run(empty.operation)
    return empty.operation.attributes["tosa.target_env"]
