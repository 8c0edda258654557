"""What a device asks beyond TOSA: a table for each device, and functions where no table serves."""

from ..rules import RuleSet
from . import ethos_u55, limits
from .adjustments import adjusted

DEVICE_RULES = RuleSet.of(limits, ethos_u55)

__all__ = ["DEVICE_RULES", "adjusted"]
