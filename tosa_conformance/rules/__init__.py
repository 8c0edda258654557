"""The checks: table-driven ones for all operators, and a file for each chapter of the rest."""

from .driver import Verdict, check

__all__ = ["Verdict", "check"]
