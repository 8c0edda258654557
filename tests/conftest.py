import signal
from importlib import import_module

import hypothesis
import pytest

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(params=["torch_mlir", "iree.compiler"])
def host(request):
    """The package of each host, with its `ir` and `passmanager` loaded."""
    for name in ("ir", "passmanager"):
        import_module(f"{request.param}.{name}")
    return import_module(request.param)


@pytest.fixture
def ir(host):
    """A host's bindings, inside a fresh context."""
    with host.ir.Context(), host.ir.Location.unknown():
        yield host.ir


@pytest.fixture
def default_signals():
    """A `preexec_fn`. A child would ignore what pytest does, in the background or under nohup."""

    def restore():
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)

    return restore
