"""What is known of a value before the graph runs: its constant contents, or its bounds."""

from .bounds import Bounds
from .values import Analysis, Soundness

__all__ = ["Analysis", "Bounds", "Soundness"]
