"""Validation of what torch-mlir lowers to TOSA."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .. import TosaValidationOptions, ValidationReport
from ..formats import opened
from ..formats.inputs import is_live
from ..validation import Witness, require_options, validate_graph
from .hosts import TORCH_MLIR
from .notices import Uint8Notice
from .passes import add_validation_pass, attach_target
from .repairs import repaired

__all__ = ["add_validation_pass", "attach_target", "export_and_validate", "post_lowering_hook"]

TORCH_MLIR.load("ir")  # fail on import if the host is missing

# torch-mlir has no hook. Each function of torch_mlir.fx that lowers a module calls this name.
_LOWERING = "lower_mlir_module"


class _Hook:
    def __init__(
        self, options: TosaValidationOptions | None, *, raises: bool, repairs: bool
    ) -> None:
        self.options = options
        self.raises = raises
        self.repairs = repairs
        self.example: list[Any] | None = None
        self.reports: list[ValidationReport] = []
        self.thread = threading.get_ident()


_hooks: ContextVar[tuple[_Hook, ...]] = ContextVar("tosa_conformance_hooks", default=())


class _Patch:
    """One replacement of the lowering function, in place while any thread has a hook open."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._original: Any = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        fx = TORCH_MLIR.load("fx")
        with self._lock:
            if not self._users:
                self._original = _find_lowering(fx)
                setattr(fx, _LOWERING, _validating(self._original))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    setattr(fx, _LOWERING, self._original)


_patch = _Patch()


@contextmanager
def post_lowering_hook(
    options: TosaValidationOptions | None = None,
    *,
    raise_on_error: bool = True,
    repair: bool = False,
) -> Iterator[list[ValidationReport]]:
    """Validate each lowering to TOSA that this thread makes through `torch_mlir.fx` in the block.

    Gives the list that collects their reports. A lowering with errors raises TosaValidationError,
    unless `raise_on_error` is false. With `repair`, each lowering returns the repaired module,
    and the report is of that.
    """
    hook = _Hook(options, raises=raise_on_error, repairs=repair)
    with _hooked(hook):
        yield hook.reports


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
    repair: bool = False,
    compare: bool = False,
    **kwargs: Any,
) -> Any:
    """`fx.export_and_import` to TOSA. Returns the module, or raises TosaValidationError.

    With `compare`, the module is run on the example, and must give what the model gives.
    """
    output_type = kwargs.pop("output_type", "tosa")
    if not _is_tosa(output_type):
        raise ValueError(f"export_and_validate lowers to TOSA, not to {output_type!r}")
    fx = TORCH_MLIR.load("fx")
    TORCH_MLIR.require(fx, "export_and_import")
    hook = _Hook(options, raises=True, repairs=repair)
    if repair:
        from .torch_examples import Example

        hook.example = Example(model, args, kwargs).inputs
    if not compare:
        with _hooked(hook):
            return fx.export_and_import(model, *args, output_type="tosa", **kwargs)

    from .torch_comparison import Comparison

    module = fx.export_and_import(model, *args, output_type="tosa", **kwargs)
    comparison = Comparison(module, model, args, kwargs)
    token = _hooks.set(())  # a lowering that the comparison makes is none of the user's
    try:
        module, report = _checked(module, hook, comparison)
    finally:
        _hooks.reset(token)
    report.raise_for_errors()
    return module


def _checked(module: Any, hook: _Hook, witness: Witness | None) -> tuple[Any, ValidationReport]:
    if hook.repairs:
        # A model's mutable buffers are inputs too, and the example has none for those.
        fits = hook.example is not None and len(hook.example) == _input_count(module)
        result = repaired(module, hook.options, hook.example if fits else None, witness)
        return result.module, result.report
    require_options(hook.options)
    with opened(module) as document:
        options = hook.options or TosaValidationOptions()
        return module, validate_graph(document.graph(), options, witness=witness)


def _input_count(module: Any) -> int:
    functions = [each for each in module.body.operations if each.operation.name == "func.func"]
    return len(functions[0].regions[0].blocks[0].arguments) if len(functions) == 1 else -1


def _is_tosa(output_type: Any) -> bool:
    """It is a string or a member of torch-mlir's OutputType."""
    return str(getattr(output_type, "name", output_type)).upper() == "TOSA"


def _find_lowering(fx: Any) -> Any:
    """The function to wrap. Raises HostError where wrapping it would do nothing."""
    TORCH_MLIR.require(fx, "export_and_import", _LOWERING)
    lowering = getattr(fx, _LOWERING)
    if "output_type" not in inspect.signature(lowering).parameters:
        raise TORCH_MLIR.changed(f"fx.{_LOWERING} takes no output_type")

    reached = {"export_and_import"}
    pending = ["export_and_import"]
    while pending:
        function = inspect.unwrap(getattr(fx, pending.pop()))
        if getattr(function, "__globals__", None) is vars(fx):
            called = (set(function.__code__.co_names) & vars(fx).keys()) - reached
            reached |= called
            pending += (name for name in called if inspect.isfunction(getattr(fx, name)))
    if _LOWERING not in reached:
        raise TORCH_MLIR.changed(f"fx.export_and_import no longer calls fx.{_LOWERING}")
    return lowering


def _validating(lowering: Any) -> Any:
    signature = inspect.signature(lowering)

    @functools.wraps(lowering)
    def lower_and_validate(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        # A thread may have inherited a copy of its starter's context.
        hooks = [hook for hook in _hooks.get() if hook.thread == threading.get_ident()]
        if not (hooks and _is_tosa(given["output_type"])):
            return lowering(*args, **kwargs)

        source = next(filter(is_live, given.values()), None)
        notice = Uint8Notice.of(source) if source is not None else None
        if notice and not all(
            hook.options and notice.RULE in hook.options.ignore for hook in hooks
        ):
            notice.warn()
        module = lowering(*args, **kwargs)
        for hook in reversed(hooks):  # an outer hook sees what an inner one has repaired
            module, report = _checked(module, hook, notice)
            hook.reports.append(report)
        for hook in reversed(hooks):
            if hook.raises:
                hook.reports[-1].raise_for_errors()
        return module

    return lower_and_validate
