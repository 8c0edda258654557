"""A large result is computed in bands, which changes nothing but the memory that it takes."""

import tracemalloc
from random import Random

import numpy
import pytest

from harness.differential.sound import sound_case
from harness.graphs import op
from harness.heavy_kernels import heavy_kernels
from harness.layers import random_network
from tosa_conformance import run
from tosa_conformance.dialect import families
from tosa_conformance.formats import opened
from tosa_conformance.interpreter import bands
from tosa_conformance.interpreter.execution import RandomInputs
from tosa_conformance.interpreter.sampling import draw_inputs
from tosa_conformance.ir.graph import entry_function

BANDED = (*families.ELEMENTWISE, *families.CONVOLUTIONS, *families.POOLS, "resize")


def with_bands_of(size, monkeypatch):
    monkeypatch.setattr(bands, "MOST_AT_ONCE", size)
    monkeypatch.setattr(bands, "BAND", size)


def assert_same_in_bands(graph, size, monkeypatch):
    whole = run(graph, RandomInputs())
    with monkeypatch.context() as patch:
        with_bands_of(size, patch)
        banded = run(graph, RandomInputs())
    assert banded.report == whole.report
    for found, wanted in zip(banded.outputs or (), whole.outputs or (), strict=True):
        assert found.dtype == wanted.dtype
        if wanted.dtype.kind in "biu":
            numpy.testing.assert_array_equal(found, wanted, graph)
        else:  # BLAS may add in another order
            slack = 1e-5 if wanted.itemsize >= 4 else 1e-2
            numpy.testing.assert_allclose(found.astype(float), wanted.astype(float), slack, slack)


@pytest.mark.parametrize("name", BANDED)
def test_each_operator_gives_the_same_in_bands(name, monkeypatch):
    for seed in range(16 if name not in families.ELEMENTWISE else 3):
        assert_same_in_bands(sound_case(name, Random(seed)).text(), 1 + seed, monkeypatch)


@pytest.mark.slow
def test_networks_give_the_same_in_bands(monkeypatch):
    for seed in range(150):
        assert_same_in_bands(random_network(seed), 100, monkeypatch)


def test_a_fault_in_a_later_band_has_its_place_in_the_whole(monkeypatch):
    with_bands_of(2, monkeypatch)
    result = run(op("intdiv", ["3x2xi32"] * 2, "3x2xi32"), [[[6, 6]] * 3, [[1, 2], [3, 0], [0, 6]]])
    assert "at [1, 1], the first of 2" in result.report.errors[0].message


@pytest.mark.slow
def test_no_kernel_takes_many_times_its_tensors(monkeypatch):
    size = 1 << 20
    with_bands_of(1 << 13, monkeypatch)
    for name, graph in heavy_kernels(size):
        if name in ("erf on f64", "matmul on i16"):  # slow under tracing; a fixed 30 MB
            continue
        inputs = draw(graph)
        tracemalloc.start()
        assert run(graph, inputs).outputs
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 8 * size, name


def draw(graph):
    with opened(graph) as document:
        return draw_inputs(document.graph(), entry_function(document.graph()))
