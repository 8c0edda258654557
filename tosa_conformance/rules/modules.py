"""What surrounds the TOSA operations: a module's target, other dialects, and broken wiring."""

from __future__ import annotations

from ..graph import FUNCTIONS, Finding, Form, Operation, TargetEnv
from ..options import TosaValidationOptions
from ..wording import listed

Located = list[tuple[Operation, Finding]]

_STRUCTURE = ("builtin.module", *FUNCTIONS, "func.call", "func.return", "util.call", "util.return")
_DEFECT_HINTS = {
    "undefined-value": "Define each value once, ahead of the operations that use it.",
    "value-type": "Write the same type at the definition and at each use.",
}


def target_env(
    module: Operation, options: TosaValidationOptions
) -> tuple[TargetEnv | None, list[Finding]]:
    """The parts of a module's own target that the options leave to it."""
    env = module.form.attributes.get("tosa.target_env")
    if env is None:
        return None, []
    hint = "Correct the attribute, or name the whole target in the options."
    if not isinstance(env, TargetEnv):
        return None, [Finding("target-env", "tosa.target_env is no #tosa.target_env<...>", hint)]
    env = env._replace(**{part: None for part in env._fields if getattr(options, part) is not None})
    try:
        TosaValidationOptions(**env._asdict())
    except ValueError as error:
        return None, [Finding("target-env", f"tosa.target_env is no valid target: {error}", hint)]
    return env, []


def foreign_findings(form: Form) -> tuple[Finding, ...]:
    if form.name in _STRUCTURE:
        return ()
    hint = "A TOSA backend may refuse it: lower it to TOSA, or keep it outside the graph."
    if form.name == "arith.constant":
        hint = "Run func.func(tosa-arith-const-to-tosa-const) to make it a tosa.const."
    message = "this belongs to another dialect, so it is not checked"
    return (Finding("foreign-operation", message, hint, "operations of other dialects"),)


def defect_findings(operation: Operation) -> list[Finding]:
    return [Finding(kind, message, _DEFECT_HINTS[kind]) for kind, message in operation.defects]


def without_tosa(root: Operation, findings: Located) -> Located:
    """In an input with no TOSA, one error takes the place of the warnings about other dialects."""
    foreign = [operation for operation, finding in findings if finding.rule == "foreign-operation"]
    others = [each for each in findings if each[1].rule != "foreign-operation"]
    if foreign:
        dialects = listed(sorted({each.form.name.partition(".")[0] for each in foreign}))
        message = f"the module has no TOSA operation, only operations of {dialects}"
        hint = 'Validate right after the lowering to TOSA (in torch-mlir, output_type="tosa").'
    elif root.form.name == "builtin.module" and not root.regions:
        message = "the input has no operation at all"
        hint = "Check that this is the file you meant."
    else:
        return findings
    finding = Finding("no-tosa-operations", message, hint, "the input is not TOSA")
    return [(foreign[0] if foreign else root, finding), *others]
