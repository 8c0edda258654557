"""Element types against the operator's supported rows, and the rows against the target."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from functools import lru_cache

from ...dialect import spec
from ...dialect.spec.elements import ELEMENT_SINCE
from ...ir import Finding
from ...ir.types import block_size
from ...ir.wording import sentence
from ..engine.call import Call, Findings
from ..engine.rules import rule
from ..hints import types as advice
from ..options import Target

Bound = dict[str, str]  # element types by type variable

# Extensions that add whole operators, so that no value in the graph is to blame for needing them.
_OPERATOR_EXTENSIONS = frozenset({"controlflow", "fft", "shape", "variable"})
_BASIC_ELEMENTS = frozenset({"i1", "i8", "i32", "f16", "f32"})  # no extension is about these


@rule(shapes=False)
def data_types(call: Call) -> Findings:
    bound = yield from _bind_variables(call)
    operator, target, mode = call.operator, call.target, call.attributes.get("mode")
    if not _is_allowed(operator.name, tuple(bound.items()), mode, target):
        if target.version != spec.NEWEST_VERSION:
            operator = spec.operator(call.name)  # a later version may have the row
        if rows := _matching(operator.rows, bound, mode):
            yield from check_availability(operator, rows, bound, mode, target)
        else:
            yield from _unsupported(operator, bound, mode, target)
    yield from _newer_elements(call)


def check_availability(
    operator: spec.Operator,
    rows: Sequence[spec.Row],
    bound: Bound,
    mode: str | None,
    target: Target,
) -> Findings:
    if any(map(target.allows, rows)):
        return
    gap = _gap_to(rows, target)
    described = advice.describe(operator, bound)
    subject = f"{operator.name} with {described}" if described else operator.name
    instead = advice.other_types(operator, bound, mode, target)
    usable = {type for row in operator.rows if target.allows(row) for type in row.types.values()}
    blames_operator = not _OPERATOR_EXTENSIONS.isdisjoint(gap.extensions)
    traits = set(bound.values()) - (_BASIC_ELEMENTS if gap.extensions else usable)
    yield Finding(
        gap.rule,
        f"{subject} needs {gap}",
        f"{gap.advice}; or {instead}." if instead else f"{gap.advice}.",
        cause=gap.cause,
        traits=frozenset(() if blames_operator else traits),
        enable=frozenset(name for row in rows for names in row.needs for name in names),
        elements=_data_first(bound),
    )


def boundary_element(name: str, element: str, target: Target) -> Findings:
    """A graph's input or result needs the extension that a constant of its type would need."""
    rows = [row for row in spec.operator("const").rows if row.types["out_t"] == element]
    if rows and not any(map(target.allows, rows)) and (gap := _gap_to(rows, target)).extensions:
        yield Finding(
            gap.rule,
            f"{name} is {element}, which needs {gap}",
            f"{gap.advice}; or use a type that this target has.",
            cause=gap.cause,
            traits=frozenset({element}),
            enable=frozenset(each for row in rows for names in row.needs for each in names),
            elements=(element,),
        )


def _data_first(bound: Bound) -> tuple[str, ...]:
    return tuple(bound[name] for name in sorted(bound, key=lambda name: name == "index_t"))


def _gap_to(rows: Sequence[spec.Row], target: Target) -> advice.Gap:
    return advice.smallest_gap({(row.needs, row.since) for row in rows}, target)


def _bind_variables(call: Call) -> Generator[Finding, None, Bound]:
    """The type that each variable has here. One that is disputed or no TOSA type is left out."""
    variables = call.operator.variables
    bound: Bound = {}
    first_with: dict[str, str] = {}
    disputed = set()
    for name, argument in call.arguments.items():
        is_scale = argument.scale is not None and name.endswith("[1]")
        variable, element = argument.scale if is_scale else argument.element, call.element(name)
        if argument.scale and len(call.entries(argument.name)) == 1:
            bound.setdefault(argument.scale, "-")
        if variable is None or element is None:
            continue
        if variable not in variables:
            yield from _fixed_element(call, name, element, variable)
        elif variable.endswith("_zp_t"):
            yield from _zero_point_element(call, name, element)
        elif bound.setdefault(variable, element) == element:
            first_with.setdefault(variable, name)
        elif variable not in disputed:
            disputed.add(variable)
            first = first_with.get(variable, "the other list")
            yield _mismatch(call, variable, {first: bound[variable], name: element}, bound)
    if "acc_type" in call.attributes:
        bound["acc_t"] = call.attributes["acc_type"]
    return {name: bound[name] for name in variables if name in bound and name not in disputed}


def _mismatch(call: Call, variable: str, elements: dict[str, str], bound: Bound) -> Finding:
    """Blames the second of two arguments, unless only its type makes a row with the others'."""
    rows = [row for row in call.operator.rows if call.target.allows(row)]
    right, wrong = elements
    fits = {
        name: _matching(rows, bound | {variable: each}, None) for name, each in elements.items()
    }
    if fits[wrong] and not fits[right]:
        right, wrong = wrong, right
    is_clear = fits[right] and not fits[wrong]
    return Finding(
        "type-mismatch",
        f"{wrong} is {elements[wrong]}, but must have the element type of {right},"
        f" {elements[right]}",
        f"Make {wrong} a tensor of {elements[right]}."
        if is_clear
        else f"Give {right} and {wrong} the same element type.",
    )


def _fixed_element(call: Call, name: str, element: str, wanted: str) -> Findings:
    reason = ""
    if wanted == "mul_t":
        if "scale32" not in call.attributes:
            return
        wanted = "i32" if call.attributes["scale32"] else "i16"
        reason = f" when scale32 is {str(call.attributes['scale32']).lower()}"
    if element != wanted:
        rule = "condition" if name == "condition" else "type-mismatch"
        message = f"{name} is {element}, but must be {wanted}{reason}"
        yield Finding(rule, message, f"Make {name} a tensor of {wanted}.")


def _zero_point_element(call: Call, name: str, element: str) -> Findings:
    """Every row gives a zero point the type that its tensor is read as."""
    tensor = name.removesuffix("_zp")
    if wanted := call.element(tensor):
        yield from _fixed_element(call, name, element, "f32" if block_size(wanted) else wanted)


@lru_cache(maxsize=1024)
def _is_allowed(
    name: str, bound: tuple[tuple[str, str], ...], mode: str | None, target: Target
) -> bool:
    rows = spec.operator_at(name, target.version).rows
    return any(map(target.allows, _matching(rows, dict(bound), mode)))


def _matching(rows: Sequence[spec.Row], bound: Bound, mode: str | None) -> Sequence[spec.Row]:
    wanted = bound.items()
    return [
        row
        for row in rows
        if wanted <= row.types.items() and (not mode or row.mode in (None, mode))
    ]


def _unsupported(
    operator: spec.Operator, bound: Bound, mode: str | None, target: Target
) -> Findings:
    tensors = {variable: type for variable, type in bound.items() if variable != "acc_t"}
    # Rows that only hosts have are no row of any version at 1.0, but 1.1.draft would take them.
    later = _matching(spec.operator_at(operator.name, spec.NEWEST_VERSION).rows, bound, mode)
    upgrade = f"{_gap_to(later, target).advice}; or " if later else ""
    if rows := _matching(operator.rows, tensors, mode):
        on_target = [row for row in rows if target.allows(row)] or rows
        allowed = " or ".join(sorted({row.types["acc_t"] for row in on_target}))
        described = advice.describe(operator, tensors) or "these types"
        message = f"acc_type is {bound['acc_t']}, but with {described} it must be {allowed}"
        hint = sentence(f"{upgrade}set acc_type to {allowed}")
        yield Finding("accumulator-type", message, hint, elements=_data_first(bound))
        yield from check_availability(operator, rows, tensors, mode, target)
        return

    # The operator itself may be beyond the target, whatever its types become.
    yield from check_availability(operator, operator.rows, {}, mode, target)
    if not target.waives_type_combinations:
        described = advice.describe(operator, bound) + (f" in mode {mode}" if mode else "")
        instead = advice.other_types(operator, bound, mode, target)
        hint = instead or f"this target has no row of {operator.name}; `explain` lists them all"
        is_i64 = "int64" not in target.features and advice.narrowing_helps(operator, bound, target)
        yield Finding(
            "type-combination",
            f"no profile or extension supports {operator.name} with {described}",
            sentence(upgrade + hint),
            cause=advice.I64_CAUSE
            if is_i64
            else f"tosa.{operator.name} does not support {described}",
            traits=frozenset({"i64"} if is_i64 else ()),
            elements=_data_first(bound),
        )


def _newer_elements(call: Call) -> Findings:
    """Operators without type rows take any type, as long as the target's version has it."""
    if call.operator.variables:
        return
    for name in call.types:
        element = call.element(name)
        if element and ELEMENT_SINCE[element] > call.target.version:
            yield Finding(
                "version-required",
                f"{name} is {element}, a type that needs TOSA 1.1.draft",
                "Target version 1.1.draft, or use a type that 1.0 has.",
                cause=advice.I64_CAUSE if element == "i64" else f"{element} needs TOSA 1.1.draft",
                traits=frozenset({element}),
                elements=(element,),
            )
            return
