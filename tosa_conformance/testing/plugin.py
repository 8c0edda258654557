"""Fixtures that pytest finds once the package is installed."""

from __future__ import annotations

import os
from collections.abc import Callable

import pytest

from .. import TosaValidationOptions
from ..validator.options.configuration import find_configuration

OptionsFor = Callable[[str | os.PathLike[str] | None], TosaValidationOptions]


@pytest.fixture
def tosa_options_for(request: pytest.FixtureRequest) -> OptionsFor:
    """The configured options for a path, with the overrides that match it."""
    path = find_configuration(request.path.parent)
    if path is None:
        pytest.fail("there is no tosa-conformance.toml, and no [tool.tosa-conformance]", False)
    return lambda file: TosaValidationOptions.from_config(path, file)


@pytest.fixture
def tosa_options(tosa_options_for: OptionsFor) -> TosaValidationOptions:
    """The options in the configuration that is nearest to the test."""
    return tosa_options_for(None)
