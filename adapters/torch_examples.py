"""The example of an export, as the lowered module takes it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree


class Example:
    """What `fx.export_and_import` was given. `settings` are its own keywords, not the model's."""

    def __init__(
        self,
        model: Any,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        settings: Mapping[str, Any],
    ) -> None:
        self.model, self.settings = model, settings
        self.args, self.kwargs = tuple(args), dict(kwargs)
        if isinstance(model, torch.export.ExportedProgram):
            given = (self.args, self.kwargs) if self.args or self.kwargs else model.example_inputs
            self.args, self.kwargs = _as_exported(given or ((), {}), model.call_spec.in_spec)
        self.tensors = tensors_in((self.args, self.kwargs))

    @property
    def inputs(self) -> list[Any] | None:
        """None if the tensors have no data. A lowering takes the bits of uint8 as int8."""
        if any(
            each.is_meta or torch._subclasses.fake_tensor.is_fake(each) for each in self.tensors
        ):
            return None
        return [each.view(torch.int8) if is_uint8(each) else each for each in self.tensors]


def _as_exported(inputs: Any, spec: Any) -> Any:
    """With each dictionary in the order that it had at export, which the lowering's inputs keep."""
    children = [spec.child(index) for index in range(spec.num_children)]
    if isinstance(inputs, dict) and inputs and spec.type in (dict, OrderedDict):
        if inputs.keys() != set(spec.context):
            raise ValueError(f"the program was exported with {spec.context}, not {list(inputs)}")
        pairs = zip(spec.context, children, strict=True)
        return spec.type((key, _as_exported(inputs[key], child)) for key, child in pairs)
    members, own_spec = pytree.tree_flatten(inputs, is_leaf=lambda each: each is not inputs)
    if not children or len(members) != len(children):
        return inputs
    return pytree.tree_unflatten(list(map(_as_exported, members, children)), own_spec)


def tensors_in(tree: Any) -> list[Any]:
    return [each for each in pytree.tree_leaves(tree) if isinstance(each, torch.Tensor)]


def is_uint8(tensor: Any) -> bool:
    return bool(tensor.dtype == torch.uint8)
