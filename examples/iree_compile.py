"""Validate a graph in torch-mlir's syntax, compile it with IREE, and run it."""

from pathlib import Path

import numpy
from iree import runtime

from tosa_conformance.adapters.iree import compile_module

graph = Path(__file__).with_name("conforming.mlir")
compiled = compile_module(graph, extra_args=["--iree-llvmcpu-target-cpu=generic"])

module = runtime.load_vm_flatbuffer(compiled, driver="local-sync")
image, weight = numpy.ones((1, 9, 9, 3), "float32"), numpy.ones((8, 3, 3, 3), "float32")
print("Each window sums to", module.main(image, weight).to_host().max())
