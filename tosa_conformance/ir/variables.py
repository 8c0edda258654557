"""What a tosa.variable declares."""

from __future__ import annotations

from .constants import Constant
from .operations import Form
from .types import Type, tensor_type


def declared_type(form: Form) -> Type | None:
    element, sizes = form.attributes.get("type"), form.attributes.get("var_shape")
    shape = sizes.entries() if isinstance(sizes, Constant) else None
    if not isinstance(element, Type) or shape is None:
        return None
    return tensor_type(tuple(None if size == -1 else size for size in shape), element.text)
