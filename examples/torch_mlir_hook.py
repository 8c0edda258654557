"""Validate what torch-mlir lowers, with one line around an unchanged export."""

import torch
from torch_mlir import fx

from tosa_conformance import TosaValidationError, TosaValidationOptions
from tosa_conformance.adapters.torch_mlir import post_lowering_hook


class Classifier(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(16)
        self.head = torch.nn.Linear(16, 4)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        scores = self.head(self.norm(features))
        return torch.argmax(scores, dim=1)


try:
    with post_lowering_hook(TosaValidationOptions.parse("TOSA-1.0+INT+FP+8k")):
        fx.export_and_import(Classifier().eval(), torch.randn(2, 16), output_type="tosa")
except TosaValidationError as error:
    print(error)
