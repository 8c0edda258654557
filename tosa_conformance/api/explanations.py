"""Rules and operators in words, for `explain` and for the rule reference."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from ..dialect import NEWEST_VERSION, Argument, Operator, spec
from ..ir.messages import listed, sentence
from ..transforms.fixes import FIXES, fixes_for
from ..validator.options import Safety, TosaValidationOptions
from ..validator.options.catalog import RULES
from ..validator.options.names import built_in_name, unknown_name
from ..validator.rules.data_types import describe
from .validation import ValidationReport, validate

# Each example is written once, with $(failing|passing)$ where the two differ.
_EXAMPLES_FILE = Path(__file__).with_name("rule_examples.mlir")
_HEADER = re.compile(r"^// rule (\S+) ?(.*)\n", re.MULTILINE)
_CHOICE = re.compile(r"\$\(([^|]*)\|(.*?)\)\$")
_KEYWORD = re.compile(r"^// (inputs|expected): (.*)$", re.MULTILINE)
_MOST_DRAFT_ROWS = 60

SEVERITIES = {
    "always": "error",
    "strict": "error in strict mode, else warning",
    "never": "warning",
}


class Example(NamedTuple):
    target: str  # upstream's option string, or a device
    text: str

    @property
    def options(self) -> TosaValidationOptions:
        return TosaValidationOptions.parse(self.arguments)

    def report(self) -> ValidationReport:
        """A comment such as `// inputs: [[1, 2]]` gives a keyword of `validate`, as JSON."""
        keywords = {name: json.loads(value) for name, value in _KEYWORD.findall(self.text)}
        return validate(self.text, self.options, **keywords)

    @property
    def arguments(self) -> str:
        if built_in_name(self.target):
            return self.target
        return f"strict-op-spec-alignment {self.target}".strip()


@cache
def examples() -> Mapping[str, tuple[Example, Example]]:
    """For each rule, a graph that breaks it and one that only just keeps it."""
    _, *parts = _HEADER.split(_EXAMPLES_FILE.read_text(encoding="utf-8"))

    def choose(side: int, target: str, text: str) -> Example:
        target, text = (_CHOICE.sub(lambda choice: choice[side], each) for each in (target, text))
        return Example(target, "\n".join(line for line in text.splitlines() if line.strip()))

    return {
        rule: (choose(1, target, text), choose(2, target, text))
        for rule, target, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    }


def list_rules() -> str:
    width = max(map(len, RULES))
    return "\n".join(f"{id:{width}}  {RULES[id].summary}" for id in sorted(RULES))


def explain(name: str, *, all_rows: bool = False) -> str:
    """Raises ValueError if the name is not that of a rule, a fix or an operator."""
    name = name.strip().lower()
    if (rule := name.replace("_", "-")) in RULES:
        return _explain_rule(rule)
    if name in FIXES:
        return f"{name}: a fix for {listed(FIXES[name].rules)}.\n{describe_fix(name)}"
    if (operator := name.removeprefix("tosa.").replace("-", "_")) in spec.operator_names():
        return _explain_operator(spec.operator(operator), all_rows)
    raise unknown_name(
        "rule, fix or operator", name, [*RULES, *FIXES, *sorted(spec.operator_names())]
    )


def describe_fix(name: str) -> str:
    fix = FIXES[name]
    condition = "It takes for granted that" if fix.safety is Safety.ASSUMING else "With it,"
    assumption = f" {condition} {fix.assumption}." if fix.assumption else ""
    return f"{sentence(fix.description)} Safety: {fix.safety}.{assumption}"


def _explain_rule(rule: str) -> str:
    heading = f"{rule}: {RULES[rule].summary}\nSeverity: {SEVERITIES[RULES[rule].refused]}."
    if rule not in examples():  # no TOSA graph shows it
        return heading
    failing, passing = examples()[rule]
    found = next(each for each in failing.report().diagnostics if each.rule == rule)
    return "\n\n".join(
        [
            heading,
            f'Failing, with --tosa-validate="{failing.arguments}":',
            indent(failing.text, "    "),
            f"    {found.severity}: {found.op_name}: {found.message}\n    hint: {found.hint}",
            f'Passing, with --tosa-validate="{passing.arguments}":',
            indent(passing.text, "    "),
            *(f"Fix {fix.id}: {describe_fix(fix.id)}" for fix in fixes_for(rule)),
        ]
    )


def _explain_operator(operator: Operator, all_rows: bool) -> str:
    lines = [f"tosa.{operator.name}, since TOSA {_version(operator.since)}", "", "Arguments:"]
    for argument in (*operator.inputs, *operator.attributes, *operator.outputs):
        lines.append(f"  {argument.category:9}  {argument.name}{_traits(argument)}")

    hidden = ("resize_t", "shape_t", "TABLE_SIZE")  # variables that belong to no argument's type
    has_accumulator = any(each.name == "acc_type" for each in operator.attributes)
    shown = [v for v in operator.variables if v not in hidden and (v != "acc_t" or has_accumulator)]
    rows_by_need: dict[str, dict[str, None]] = {}
    newest = spec.operator_at(operator.name, NEWEST_VERSION)
    drafted = [row for row in newest.rows if row.since != "1.0"]
    is_abridged = not all_rows and len(drafted) > _MOST_DRAFT_ROWS and operator.since == "1.0"
    listed_rows = [row for row in newest.rows if row.since == "1.0" or not is_abridged]
    for row in sorted(listed_rows, key=lambda row: (row.since, len(row.needs[0]))):
        needs = " or ".join(" + ".join(sorted(names)) for names in row.needs)
        types = describe(operator, {name: row.types[name] for name in shown}) or "any types"
        heading = f"With {needs}, since {_version(row.since)}:"
        rows_by_need.setdefault(heading, {})[types + (f" ({row.mode})" if row.mode else "")] = None
    for heading, rows in rows_by_need.items():
        lines += ["", heading, *(f"  {row}" for row in rows)]
    if is_abridged:
        lines += ["", f"1.1.draft has {len(drafted)} more rows, which --all lists."]
    return "\n".join(lines)


def _traits(argument: Argument) -> str:
    traits = [str(argument.shape)] if argument.letters else []
    if argument.constant and argument.category == "input":
        traits.append("constant" + "".join(f" unless {name} is on" for name in argument.lifted_by))
    traits += ["list"] * argument.is_list + ["optional"] * argument.optional
    return f": {', '.join(traits)}" if traits else ""


def _version(number: str) -> str:
    return "1.1.draft" if number == NEWEST_VERSION else number
