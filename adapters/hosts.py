"""Finds a host's modules, and says clearly when it is missing or has changed."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple


class HostError(RuntimeError):
    """The installed host lacks something that an adapter relies on."""


class Host(NamedTuple):
    package: str
    distribution: str
    extra: str

    def load(self, module: str) -> Any:
        try:
            import_module(self.package)
        except ImportError as error:
            raise ImportError(
                f"this adapter needs {self.distribution}: install the extra"
                f" tosa-conformance[{self.extra}]"
            ) from error
        name = f"{self.package}.{module}"
        try:
            return import_module(name)
        except ModuleNotFoundError as error:
            if error.name and name.startswith(error.name):
                raise self.changed(f"it has no module {name}") from error
            raise ImportError(f"{name} needs {error.name}, which is not installed") from error

    def require(self, owner: Any, *names: str) -> None:
        for name in names:
            if not hasattr(owner, name):
                called = getattr(owner, "__name__", type(owner).__name__)
                raise self.changed(f"{called} has no {name}")

    @property
    def version(self) -> str:
        from importlib import metadata

        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return "(built from source)"

    def changed(self, how: str) -> HostError:
        return HostError(
            f"tosa-conformance cannot attach to {self.distribution} {self.version}: {how}"
        )


TORCH_MLIR = Host("torch_mlir", "torch-mlir", "torch")
IREE = Host("iree.compiler", "iree-base-compiler", "iree")


def host_of(thing: object) -> Host:
    """The host whose bindings made an object."""
    module = type(thing).__module__
    if "_mlir_libs" not in module and not hasattr(thing, "operation"):
        raise TypeError(f"expected an object of MLIR's Python bindings, not {type(thing).__name__}")
    package = module.partition("._mlir_libs")[0]
    known = {host.package: host for host in (TORCH_MLIR, IREE)}
    return known.get(package) or Host(package, package, "dev")
