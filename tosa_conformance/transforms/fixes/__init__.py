"""Every fix, in the order of the passes. A fix's file is loaded when a finding may need it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from ...dialect.analysis import Analysis
from ...dialect.view import Op
from ...ir import Finding, Operation, Type
from ...validator.options import Safety, Target

if TYPE_CHECKING:
    from ..rewriting.fix_pass import FixPass, Pattern

_ON_TYPES = (
    *("type-combination", "extension-required", "profile-required", "version-required"),
    "device-type",
)
_ON_ELEMENTS = (*_ON_TYPES, "accumulator-type", "element-type")
_ON_OPERATORS = ("device-operator", "device-type")
_ON_SHAPES = ("dynamic-dimension", "unranked-tensor", "device-shape")


class Entry(NamedTuple):
    file: str
    rules: tuple[str, ...]  # whose findings it may match
    gives_meaning: bool = False  # it mends what has none in TOSA 1.0, and so cannot be run
    keeps_axes: bool = False  # so it may be used on a type with scales along one


FIXES = {
    "upgrade": Entry("upgrade", ("pre-1-0-operator",), gives_meaning=True, keeps_axes=True),
    "widen-bias": Entry("storage", ("type-mismatch",), gives_meaning=True, keeps_axes=True),
    "align-ranks": Entry("broadcasts", ("broadcast", "rank"), gives_meaning=True),
    "tosa-const": Entry("constants", ("foreign-operation",)),
    "inline-constant": Entry("constants", ("device-constant",), keeps_axes=True),
    "input-shapes": Entry("shapes", _ON_SHAPES),
    "infer-shapes": Entry("shapes", ("inferred-dimension", *_ON_SHAPES)),
    "fold-operand": Entry(
        "constants", ("constant-operand", "extension-required", "device-constant")
    ),
    "isolate-region": Entry("regions", ("region-capture",)),
    # Ahead of the narrowing, which can then see how the products grow.
    "pow-as-mul": Entry("powers", ("pow-domain-risk", "pow-domain")),
    "narrow-i64": Entry("element_types", _ON_ELEMENTS),
    "narrow-f64": Entry("element_types", ("accumulator-type", "element-type")),
    "widen-bf16": Entry("element_types", _ON_ELEMENTS),
    "widen-f16": Entry("element_types", _ON_ELEMENTS),
    "storage-type": Entry("storage", ("element-type", "unsigned-type"), keeps_axes=True),
    "expand-argmax": Entry(
        "extremes", (*_ON_OPERATORS, "device-axis", "device-dimension", "type-combination")
    ),
    "as-conv2d": Entry("convolutions", (*_ON_OPERATORS, "device-stride", "device-kernel")),
    "cast-route": Entry("casts", _ON_TYPES),
    "other-operators": Entry("operators", _ON_TYPES),
    "trim-remainder": Entry("remainders", ("stride-remainder",)),
    "split-pool": Entry(
        "pools", ("level-kernel", "level-stride", "device-kernel", "device-stride")
    ),
    "average-as-conv": Entry("convolutions", ("device-kernel", "device-operator")),
    "expand-resize": Entry("resizes", ("device-resize", "device-dimension", "device-operator")),
    "smaller-stride": Entry("strides", ("device-stride",)),
    "bitwise-as-arithmetic": Entry("bitwise", _ON_OPERATORS),
    "bool-as-mask": Entry("masks", (*_ON_OPERATORS, "type-combination")),
    "reduce-in-steps": Entry("extremes", _ON_OPERATORS),
    "gather-as-slices": Entry("axes", _ON_OPERATORS),
    "reverse-inner-axis": Entry("axes", ("device-axis",)),
    "lower-rank": Entry("ranks", ("level-rank", "device-rank")),
    "split-long-axis": Entry("axes", ("device-axis", "device-dimension")),
    "separate-rescale": Entry("wiring", ("device-follower",)),
    "copy-result": Entry("wiring", ("device-result",)),
    "single-round": Entry("rounding", ("enum-extension",)),
}
FIXABLE = frozenset(rule for entry in FIXES.values() for rule in entry.rules)


class Site:
    """A finding on an operation. Only fixes that give a meaning get one without."""

    def __init__(
        self, operation: Operation, finding: Finding, target: Target, analysis: Analysis
    ) -> None:
        self.operation = operation
        self.finding = finding
        self.target = target
        self.has_read_values = False  # or else a match holds for every operation of this form
        self._analysis = analysis

    @property
    def analysis(self) -> Analysis:
        self.has_read_values = True
        return self._analysis

    @property
    def operator(self) -> str:
        return self.operation.operator

    @property
    def op(self) -> Op:
        return self.analysis.op(self.operation)

    @property
    def types(self) -> tuple[Type, ...]:
        return self.operation.form.operand_types + self.operation.form.result_types

    @property
    def is_static(self) -> bool:
        return all(type.size for type in self.types)


class Fix(NamedTuple):
    """`check` and `repair` ask the same `matches`. `rewrite` gets the operations that matched."""

    id: str
    safety: Safety
    description: str
    matches: Callable[[Site], object]
    rewrite: Callable[[FixPass, Sequence[Operation]], None]
    assumption: str | None = None
    within_limits: str = "which is proved"  # what follows the assumption if inputs have limits


def replacing(*patterns: Pattern) -> Callable[[FixPass, Sequence[Operation]], None]:
    """The rewrite that replaces each operation by the first pattern that the target takes."""

    def rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
        for operation in worklist:
            fix_pass.replace(operation, *patterns)

    return rewrite


@cache
def fix_named(id: str) -> Fix:
    members = vars(import_module(f".{FIXES[id].file}", __name__)).values()
    return next(each for each in members if isinstance(each, Fix) and each.id == id)


@cache
def fixes_for(rule: str) -> Sequence[str]:
    return tuple(id for id, entry in FIXES.items() if rule in entry.rules)


def matching_fix(site: Site, *, has_meaning: bool = True) -> str | None:
    ids = [id for id in fixes_for(site.finding.rule) if has_meaning or FIXES[id].gives_meaning]
    if any(type.has_scales_by_axis for type in site.types):
        ids = [id for id in ids if FIXES[id].keeps_axes]
    return next((id for id in ids if fix_named(id).matches(site)), None)


def has_later_fix(
    id: str, operation: Operation, finding: Finding, target: Target, analysis: Analysis
) -> bool:
    """Only later ones count, so that no two fixes hand work back and forth."""
    is_sound = finding.rule in FIXABLE and analysis.is_sound(operation)
    other = matching_fix(Site(operation, finding, target, analysis)) if is_sound else None
    if other is None or fix_named(other).safety is not Safety.EQUIVALENT:
        return False
    return list(FIXES).index(other) > list(FIXES).index(id)
