"""Reads what earlier releases stored in reports and baselines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...ir import Form
from .diagnostics import DEFAULT_NAN_MODE, description_of, kind_of


def completed_report(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A report with the keys that releases up to 0.3.0 lacked, or left out when empty."""
    unidentified = {"fingerprint": "", "function": None, "op_index": None}
    return {
        **{"notes": [], "accepted": 0, "gone": 0, "is_of_run": False, "compared": ""},
        **stored,
        "causes": [{"fix": None, **cause} for cause in stored["causes"]],
        "diagnostics": [unidentified | diagnostic for diagnostic in stored["diagnostics"]],
    }


def fingerprint_in_0_2(rule: str, form: Form, function: str | None) -> str:
    """A baseline of 0.2.0 counted the default nan_mode, wherever the input spelt it out."""
    attributes = dict([DEFAULT_NAN_MODE]) | dict(form.attributes)
    return kind_of(rule, function, description_of(form, attributes))
