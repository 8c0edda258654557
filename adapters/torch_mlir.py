"""Validation of what torch-mlir lowers to TOSA."""

from __future__ import annotations

import inspect
import re
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FunctionType
from typing import TYPE_CHECKING, Any

from .. import Safety, TosaValidationOptions, ValidationReport
from ..api.validation import Witness, validate_source
from ..ir.messages import UsageError
from ..validator.options.names import parse_name
from .hosts import TORCH_MLIR
from .notices import OperatorNames, Uint8Notice, log
from .passes import add_validation_pass, attach_target

if TYPE_CHECKING:
    from ..interpreter.domains import InputRanges
    from .torch_examples import Example

__all__ = ["add_validation_pass", "attach_target", "export_and_validate", "post_lowering_hook"]

TORCH_MLIR.load("ir")  # fail on import if the host is missing

# torch-mlir has no hook. Each of its routes to TOSA runs a pipeline with this function.
_RUN_PIPELINE = "run_pipeline_with_repro_report"
_LOWERING = "lower_mlir_module"
_ENDS_IN_TOSA = re.compile(r"to-tosa-backend-pipeline(?!.*tosa-to-)", re.DOTALL)
_NOTHING_SEEN = (
    "tosa-conformance: post_lowering_hook saw no lowering to TOSA, so nothing was checked. It sees"
    " those that its own thread makes through torch_mlir.fx or torch_mlir.compiler_utils; for any"
    " other, call validate on the result."
)
_NO_EXAMPLE = (
    "compare=True needs the model and an example with data, which only fx.export_and_import gives;"
    " for any other lowering, call validate with inputs and expected"
)


@dataclass(eq=False)
class _Hook:
    options: TosaValidationOptions | None
    raises: bool
    repairs: bool
    compares: bool
    tolerance: float | None
    input_ranges: InputRanges | None
    safety: str
    reports: list[ValidationReport] = field(default_factory=list)
    thread: int = field(default_factory=threading.get_ident)

    def __post_init__(self) -> None:
        if self.tolerance is not None and not self.compares:
            raise UsageError("a tolerance is for compare=True")
        has_safety = parse_name(Safety, self.safety) is not Safety.ASSUMING
        if (has_safety or self.input_ranges is not None) and not self.repairs:
            raise UsageError("a safety and input ranges are for repair=True")


_hooks: ContextVar[tuple[_Hook, ...]] = ContextVar("tosa_conformance_hooks", default=())


class _Patch:
    """Diverts torch-mlir's function while any thread has a hook open.

    The function gets other code and stays the same object, so a name that was imported before the
    hook leads to us too.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._original: Any = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        with self._lock:
            function = _pipeline_runner(check=not self._users)
            if not self._users:
                self._original = _copy_of(function)
                validating = {"_instead": _validating(self._original)}
                function.__kwdefaults__ = (function.__kwdefaults__ or {}) | validating
                function.__code__ = _diverted.__code__
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    function.__code__ = self._original.__code__
                    function.__kwdefaults__ = self._original.__kwdefaults__


def _diverted(*args: Any, _instead: Any, **kwargs: Any) -> Any:
    return _instead(*args, **kwargs)


def _copy_of(function: Any) -> Any:
    twin = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


_patch = _Patch()


@contextmanager
def post_lowering_hook(
    options: TosaValidationOptions | None = None,
    *,
    raise_on_error: bool = True,
    repair: bool = False,
    compare: bool = False,
    tolerance: float | None = None,
    input_ranges: InputRanges | None = None,
    safety: str = "assuming",
) -> Iterator[list[ValidationReport]]:
    """Validate each lowering to TOSA that this thread has torch-mlir make in the block.

    Gives the list that collects their reports. A lowering with errors raises TosaValidationError,
    unless `raise_on_error` is false. With `repair`, each lowering gives the repaired module, and
    the report is of that; `input_ranges` and `safety` are those of `repair`. With `compare`, the
    module is run on the export's example, and must give what the model gives.
    """
    hook = _Hook(options, raise_on_error, repair, compare, tolerance, input_ranges, safety)
    with _hooked(hook):
        yield hook.reports
    if not hook.reports:
        log.warning(_NOTHING_SEEN)


@contextmanager
def _hooked(hook: _Hook) -> Iterator[None]:
    with _patch.applied():
        _hooks.set((*_hooks.get(), hook))
        try:
            yield
        finally:
            _hooks.set(tuple(other for other in _hooks.get() if other is not hook))


def export_and_validate(
    model: Any,
    *args: Any,
    options: TosaValidationOptions | None = None,
    raise_on_error: bool = True,
    repair: bool = False,
    compare: bool = False,
    tolerance: float | None = None,
    input_ranges: InputRanges | None = None,
    safety: str = "assuming",
    **kwargs: Any,
) -> Any:
    """`fx.export_and_import` to TOSA, in a `post_lowering_hook`. Returns the module.

    Without `raise_on_error`, a report with errors is logged.
    """
    output_type = kwargs.pop("output_type", "tosa")
    if not _is_tosa(output_type):
        raise ValueError(f"export_and_validate lowers to TOSA, not to {output_type!r}")
    hook = _Hook(options, raise_on_error, repair, compare, tolerance, input_ranges, safety)
    with _hooked(hook):
        module = TORCH_MLIR.load("fx").export_and_import(model, *args, output_type="tosa", **kwargs)
    for report in (each for each in hook.reports if not each.ok):
        log.warning("%s", report)
    return module


def _checked(
    module: Any, hook: _Hook, names: OperatorNames, notice: Uint8Notice | None
) -> tuple[Any, ValidationReport]:
    example = _example() if hook.repairs or hook.compares else None
    witnesses: list[Witness] = [names]
    if hook.compares:
        if example is None or example.inputs is None:
            raise UsageError(_NO_EXAMPLE)
        from .torch_comparison import Comparison

        witnesses.append(Comparison(module, example, hook.tolerance))
    elif notice:  # a comparison sees what this only suspects
        witnesses.append(notice)
    if not hook.repairs:
        return module, validate_source(module, hook.options, witnesses)
    from .repairs import repaired

    # A model's mutable buffers are inputs too, and the example has none for those.
    inputs = example.inputs if example else None
    fits = inputs is not None and len(inputs) == _input_count(module)
    result = repaired(
        module, hook.options, hook.input_ranges, hook.safety, inputs if fits else None, witnesses
    )
    return result.module, result.report


def _example() -> Example | None:
    """That of the export that is under way in this thread, if one is."""
    export = inspect.unwrap(TORCH_MLIR.load("fx").export_and_import)
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    if (frame := next((each for each in frames if each.f_code is export.__code__), None)) is None:
        return None
    from .torch_examples import Example

    (model, *settings), args, kwargs, values = inspect.getargvalues(frame)
    chosen = {name: values[name] for name in settings}
    return Example(values[model], values[args or ""], values[kwargs or ""], chosen)


def _input_count(module: Any) -> int:
    functions = [each for each in _body_of(module).operations if each.operation.name == "func.func"]
    return len(functions[0].regions[0].blocks[0].arguments) if len(functions) == 1 else -1


def _is_tosa(output_type: Any) -> bool:
    """It is a string or a member of torch-mlir's OutputType."""
    return str(getattr(output_type, "name", output_type)).upper() == "TOSA"


def _pipeline_runner(*, check: bool) -> Any:
    """The function to divert. Raises HostError where that would do nothing."""
    fx, utilities = TORCH_MLIR.load("fx"), TORCH_MLIR.load("compiler_utils")
    TORCH_MLIR.require(fx, "export_and_import", _LOWERING)
    TORCH_MLIR.require(utilities, _RUN_PIPELINE, _LOWERING)
    function = getattr(utilities, _RUN_PIPELINE)
    if check and not {"module", "pipeline"} <= inspect.signature(function).parameters.keys():
        raise TORCH_MLIR.changed(f"{_RUN_PIPELINE} takes no module and pipeline")
    for module, caller, callee in [
        (fx, "export_and_import", _LOWERING),
        (utilities, _LOWERING, _RUN_PIPELINE),
    ]:
        if callee not in _names_reached(module, caller):
            raise TORCH_MLIR.changed(f"{caller} no longer calls {callee}")
    return function


def _names_reached(module: Any, start: str) -> set[str]:
    """The globals that a module's function uses, itself or through others of the module."""
    reached, pending = {start}, [start]
    while pending:
        function = inspect.unwrap(getattr(module, pending.pop()))
        if getattr(function, "__globals__", None) is vars(module):
            called = (set(function.__code__.co_names) & vars(module).keys()) - reached
            reached |= called
            pending += (name for name in called if inspect.isfunction(getattr(module, name)))
    return reached


def _validating(run_pipeline: Any) -> Any:
    signature = inspect.signature(run_pipeline)

    def lower_and_validate(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        # A thread may have inherited a copy of its starter's context.
        hooks = [hook for hook in _hooks.get() if hook.thread == threading.get_ident()]
        if not (hooks and _ENDS_IN_TOSA.search(given["pipeline"])):
            return run_pipeline(*args, **kwargs)
        module = given["module"]
        notice = Uint8Notice.of(module)
        if notice and not all(
            hook.compares or (hook.options and notice.RULE in hook.options.ignore) for hook in hooks
        ):
            notice.warn()
        names = OperatorNames(module)
        token = _hooks.set(())  # a lowering that a comparison makes is none of the user's
        try:
            outcome = run_pipeline(*args, **kwargs)
            for hook in reversed(hooks):  # an outer hook sees what an inner one has repaired
                checked, report = _checked(module, hook, names, notice)
                hook.reports.append(report)
                if checked is not module:  # a pipeline works in place
                    _swap_bodies(module, checked)
        finally:
            _hooks.reset(token)
            names.take_off(module)
        for hook in reversed(hooks):
            if hook.raises:
                hook.reports[-1].raise_for_errors()
        return outcome

    return lower_and_validate


def _swap_bodies(first: Any, second: Any) -> None:
    blocks = [_body_of(first), _body_of(second)]
    contents = [list(block.operations) for block in blocks]
    for block, operations in zip(blocks, reversed(contents), strict=True):
        for operation in operations:
            block.append(operation)


def _body_of(module: Any) -> Any:
    return module.operation.regions[0].blocks[0]
