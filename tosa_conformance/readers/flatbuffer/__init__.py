"""The .tosa FlatBuffer format."""

from .blocks import read_flatbuffer

__all__ = ["read_flatbuffer"]
