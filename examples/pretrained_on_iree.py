"""Pretrained transformers, repaired inside torch-mlir's export and run on IREE.

Needs the dev extra, transformers, and access to huggingface.co.
"""

import numpy
import torch
from iree import runtime
from torch_mlir import fx
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, T5EncoderModel

from tosa_conformance import TosaValidationOptions
from tosa_conformance.adapters.iree import compile_module
from tosa_conformance.adapters.torch_mlir import post_lowering_hook

TARGET = TosaValidationOptions.parse("TOSA-1.0+INT+FP+8k")
MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": AutoModel,
    "sentence-transformers/all-mpnet-base-v2": AutoModel,
    "distilbert/distilgpt2": AutoModelForCausalLM,
    "google-t5/t5-small": T5EncoderModel,
}


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model
        # torch-mlir's importer cannot find the buffers that a module does not save.
        for part in model.modules():
            part._non_persistent_buffers_set.clear()

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=tokens, attention_mask=mask, use_cache=False)[0]


for name, kind in MODELS.items():
    model = FirstOutput(kind.from_pretrained(name)).eval()
    words = AutoTokenizer.from_pretrained(name)("A graph that conforms is a graph that ships.")
    inputs = [torch.tensor([words[key]]) for key in ("input_ids", "attention_mask")]

    with post_lowering_hook(TARGET, repair=True) as reports:
        module = fx.export_and_import(model, *inputs, output_type="tosa")

    compiled = compile_module(module, TARGET, extra_args=["--iree-llvmcpu-target-cpu=host"])
    main = runtime.load_vm_flatbuffer(compiled, driver="local-sync").main
    found = main(*(each.numpy().astype(numpy.int32) for each in inputs)).to_host()
    expected = model(*inputs).detach().numpy()
    print(f"{name}: {reports[0]}")
    difference, largest = abs(found - expected).max(), abs(expected).max()
    print(f"  largest difference {difference:.1e} on values up to {largest:.0f}")
    assert not reports[0].diagnostics
    numpy.testing.assert_allclose(found, expected, atol=1e-3)
