"""Element types against the operator's supported rows, and the rows against the target."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...dialect import ELEMENT_SINCE, NEWEST_VERSION, Needs, Operator, Row, spec
from ...ir import Finding, elements
from ...ir.messages import listed, sentence
from ...ir.types import block_size
from ..call import Call, Findings
from ..options import Target
from ..options.target import PROFILES, cast_route
from . import rule

Bound = dict[str, str]  # element types by type variable

# Extensions that add whole operators, so that no value in the graph is to blame for needing them.
_OPERATOR_EXTENSIONS = frozenset({"controlflow", "fft", "shape", "variable"})
_BASIC_ELEMENTS = frozenset({"i1", "i8", "i32", "f16", "f32"})  # no extension is about these

_ROWS_SHOWN = 3
_OCP_SIBLINGS = {  # each with its extension
    **dict.fromkeys(["f8E4M3", "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E3M4"], ("f8E4M3FN", "fp8e4m3")),
    "f8E5M2FNUZ": ("f8E5M2", "fp8e5m2"),
}

# One cause, whether an operation lacks only the extension or has no i64 row at all.
I64_CAUSE = "i64 is not available: the target lacks the extension int64 (TOSA 1.1.draft)"


@rule(shapes=False)
def data_types(call: Call) -> Findings:
    bound = yield from _bind_variables(call)
    operator, target, mode = call.operator, call.target, call.attributes.get("mode")
    if not _is_allowed(operator.name, tuple(bound.items()), mode, target):
        if target.version != NEWEST_VERSION:
            operator = spec.operator(call.name)  # a later version may have the row
        if rows := _matching(operator.rows, bound, mode):
            yield from check_availability(operator, rows, bound, mode, target)
        else:
            yield from _unsupported(operator, bound, mode, target)
    yield from _newer_elements(call)


def check_availability(
    operator: Operator,
    rows: Sequence[Row],
    bound: Bound,
    mode: str | None,
    target: Target,
) -> Findings:
    if any(map(target.allows, rows)):
        return
    gap = _gap_to(rows, target)
    described = describe(operator, bound)
    subject = f"{operator.name} with {described}" if described else operator.name
    instead = other_types(operator, bound, mode, target)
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


def _gap_to(rows: Sequence[Row], target: Target) -> Gap:
    return smallest_gap({(row.needs, row.since) for row in rows}, target)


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


def _matching(rows: Sequence[Row], bound: Bound, mode: str | None) -> Sequence[Row]:
    wanted = bound.items()
    return [
        row
        for row in rows
        if wanted <= row.types.items() and (not mode or row.mode in (None, mode))
    ]


def _unsupported(operator: Operator, bound: Bound, mode: str | None, target: Target) -> Findings:
    tensors = {variable: type for variable, type in bound.items() if variable != "acc_t"}
    # Rows that only hosts have are no row of any version at 1.0, but 1.1.draft would take them.
    later = _matching(spec.operator_at(operator.name, NEWEST_VERSION).rows, bound, mode)
    upgrade = f"{_gap_to(later, target).advice}; or " if later else ""
    if rows := _matching(operator.rows, tensors, mode):
        on_target = [row for row in rows if target.allows(row)] or rows
        allowed = " or ".join(sorted({row.types["acc_t"] for row in on_target}))
        described = describe(operator, tensors) or "these types"
        message = f"acc_type is {bound['acc_t']}, but with {described} it must be {allowed}"
        hint = sentence(f"{upgrade}set acc_type to {allowed}")
        yield Finding("accumulator-type", message, hint, elements=_data_first(bound))
        yield from check_availability(operator, rows, tensors, mode, target)
        return

    # The operator itself may be beyond the target, whatever its types become.
    yield from check_availability(operator, operator.rows, {}, mode, target)
    if not target.waives_type_combinations:
        described = describe(operator, bound) + (f" in mode {mode}" if mode else "")
        instead = other_types(operator, bound, mode, target)
        hint = instead or f"this target has no row of {operator.name}; `explain` lists them all"
        is_i64 = "int64" not in target.features and narrowing_helps(operator, bound, target)
        yield Finding(
            "type-combination",
            f"no profile or extension supports {operator.name} with {described}",
            sentence(upgrade + hint),
            cause=I64_CAUSE if is_i64 else f"tosa.{operator.name} does not support {described}",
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
                cause=I64_CAUSE if element == "i64" else f"{element} needs TOSA 1.1.draft",
                traits=frozenset({element}),
                elements=(element,),
            )
            return


class Gap(NamedTuple):
    """What a target lacks."""

    newer_version: bool
    extensions: tuple[str, ...]
    profiles: tuple[str, ...]

    def __str__(self) -> str:
        parts = [f"the extension {name}" for name in self.extensions]
        parts += [f"the profile {name}" for name in self.profiles]
        return listed(parts + ["TOSA 1.1.draft"] * self.newer_version)

    @property
    def rule(self) -> str:
        if self.extensions:
            return "extension-required"
        return "profile-required" if self.profiles else "version-required"

    @property
    def cause(self) -> str:
        return I64_CAUSE if self.extensions == ("int64",) else f"the target lacks {self}"

    @property
    def advice(self) -> str:
        features = [*self.extensions, *self.profiles]
        if not features:
            return "Target version 1.1.draft"
        version = " at version 1.1.draft" if self.newer_version else ""
        return f"Enable {listed(features)}{version} if your device has that"


def smallest_gap(requirements: Iterable[tuple[Needs, str]], target: Target) -> Gap:
    """The least to add to a target so that it meets one of the (needs, since) pairs."""
    gaps = {_gap(names, since, target) for needs, since in requirements for names in needs}
    return min(
        gaps,
        key=lambda gap: (
            gap.newer_version,
            "mxfp" in gap.extensions,  # the specification's own names come first
            len(gap.extensions),
            len(gap.profiles),
            gap.profiles != ("pro_int",),
            gap,
        ),
    )


def _gap(names: frozenset[str], since: str, target: Target) -> Gap:
    missing = names - target.features
    profiles = set(missing & PROFILES)
    for name in sorted(missing - PROFILES):
        extension = spec.extensions()[name]
        since = max(since, extension.since)
        if (target.features | profiles).isdisjoint(extension.profiles):
            profiles.add(extension.profiles[0])
    return Gap(since > target.version, tuple(sorted(missing - PROFILES)), tuple(sorted(profiles)))


def replace_element(element: str, target: Target) -> str:
    """How to be rid of an element type that TOSA lacks."""
    is_float = elements.integer_bits(element) is None
    replacement, profile = ("f32", "pro_fp") if is_float else ("i32", "pro_int")
    if sibling := _OCP_SIBLINGS.get(element):
        extension = sibling[1]
        enabled = (
            "which this target has" if extension in target.features else f"and enable {extension}"
        )
        return (
            f"Convert to {sibling[0]}, {enabled}. TOSA's fp8 types are OCP's, so the values must be"
            " encoded again, not only retyped."
        )
    if element == "f64":
        hint = "Compute in f32"
    else:
        hint = f"Use a type that TOSA has, such as {replacement}"
    return f"{hint}." if profile in target.features else f"{hint}, and enable {profile}."


def other_types(
    operator: Operator, found: Mapping[str, str], mode: str | None, target: Target
) -> str | None:
    """How to do the same with types that the target has, as the rest of a sentence."""
    allowed = [row for row in operator.rows if target.allows(row) and row.mode in (None, mode)]
    if narrowing_helps(operator, found, target):
        return "compute in i32, if the values fit"
    is_cast = operator.name == "cast" and len(found) == 2
    if is_cast and (route := _cast_route(found["in_t"], found["out_t"], target)):
        return route

    allowed.sort(key=lambda row: _distance(found, row))
    nearest = dict.fromkeys(describe(operator, {n: row.types[n] for n in found}) for row in allowed)
    if not found or not nearest:
        return None
    has_floats = not all(map(elements.integer_bits, found.values()))
    verb = "quantize to" if has_floats and "pro_fp" not in target.features else "use"
    return f"{verb} types that this target has: {'; '.join(list(nearest)[:_ROWS_SHOWN])}"


def _distance(found: Mapping[str, str], row: Row) -> tuple[int, int]:
    """How many types must change to reach a row, and how drastic the changes are."""
    changes = [(old, row.types[name]) for name, old in found.items() if row.types[name] != old]
    return len(changes), sum(_change_cost(old, new) for old, new in changes)


def _change_cost(old: str, new: str) -> int:
    """Widening is safest, then narrowing. Floats become integers best as i8."""
    is_float, becomes_float = (elements.integer_bits(each) is None for each in (old, new))
    if is_float != becomes_float or new == "i1":
        return 20 if new in ("i8", "f32") else 30 + 10 * (new in ("i1", "i4"))
    growth = elements.byte_width(new) - elements.byte_width(old)
    return growth if growth > 0 else 10 - growth


def narrowing_helps(operator: Operator, found: Mapping[str, str], target: Target) -> bool:
    """Whether the target would take the operation with i32 in place of i64."""
    if "i64" not in found.values():
        return False
    narrowed = {name: "i32" if type == "i64" else type for name, type in found.items()}
    becomes_copy = operator.name == "cast" and set(narrowed.values()) == {"i32"}
    rows = filter(target.allows, operator.rows)
    return becomes_copy or any(narrowed.items() <= row.types.items() for row in rows)


def describe(operator: Operator, types: Mapping[str, str]) -> str:
    """A row, with each type variable under the name of its first argument."""
    names = {"acc_t": "acc_type", "in_t": "type"}
    for argument in reversed([*operator.inputs, *operator.outputs]):
        names[argument.element or ""] = argument.name
        names[argument.scale or ""] = f"{argument.name} scales"
    return ", ".join(
        f"{names[variable]} {type}"
        for variable, type in types.items()
        if type != "-" and not variable.endswith("_zp_t")
    )


def _cast_route(source: str, result: str, target: Target) -> str | None:
    route = cast_route(source, result, target)
    if route is None:
        return None
    if not route:
        return "remove this cast, which changes nothing"
    if route[-1].operator == "equal":  # through an integer, 0.5 would become false
        comparison = "compare with zero: tosa.equal, then tosa.logical_not"
        return f"cast to {route[0].result} and {comparison}" if route[1:] else comparison
    if route[-1].operator == "select":
        return "choose between 1 and 0 with tosa.select"
    stop = route[0].result
    return f"cast in two steps: {source} to {stop}, then {stop} to {result}"
