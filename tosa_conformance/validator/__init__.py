"""The specification's rules, and the engine that runs them."""

from .engine.rules import RuleSet
from .engine.walk import Engine, Verdict
from .specification import SPECIFICATION, check, engine_for

__all__ = ["SPECIFICATION", "Engine", "RuleSet", "Verdict", "check", "engine_for"]
