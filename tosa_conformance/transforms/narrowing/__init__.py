"""Computes in another element type: i32 for i64, and f32 for f64, bf16 or f16.

An island changes as a whole, or stays as a whole unless it is shown to compute the same.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from ...ir import Attribute, Constant, Number, Operation, Type, Value, elements, other_type, walk
from ...validator.options import Safety
from .. import CannotRewriteError
from ..builder import Builder
from ..fix_pass import FixPass
from ..fixes.wiring import folded
from ..islands import Islands
from .constants import ConstantCheck, saturated
from .proof import Claim, Prover
from .roundings import is_relied_on, rounds_to
from .signs import is_sign_test, keep_signs_only

LARGEST_ROUNDED = 2.0**100  # above it, the product in a split could overflow


def retype(fix_pass: FixPass, worklist: Sequence[Operation], old: str, new: str) -> None:
    """Integers are proved to fit here. Floats are left to the verifier, which runs each island."""
    narrows = elements.bit_width(new) < elements.bit_width(old)
    constants = ConstantCheck(fix_pass, old, new) if narrows else None
    if constants and _fold_large_constants(fix_pass, constants):
        return  # the rest is done in the next sweep, without those constants
    islands = Islands(fix_pass.graph, old)
    claims = []
    found = islands.around(worklist)
    for members in found:
        claim = Claim(members, islands.operations_of(members))
        try:
            islands.require_free(members)
            fix_pass.require_not_taken_back(claim.affected)
        except CannotRewriteError as obstacle:
            _leave(fix_pass, claim, obstacle)
            continue
        claim.sign_tests = {each for each in claim.operations if is_sign_test(fix_pass, each)}
        try:
            claim.saturation = constants.require_fit(claim.operations) if constants else None
        except CannotRewriteError as obstacle:
            if not _is_forced(fix_pass, claim, obstacle):
                continue
        claims.append(claim)
    if old == "i64":
        claims = _proved(fix_pass, claims, suggests=len(claims) == len(found))
    else:
        fix_pass.record.islands = [each.members for each in claims]
    for claim in claims:
        fix_pass.record.inexact |= claim.inexact
        fix_pass.record.remarks |= claim.saturation.remarks if claim.saturation else {}
    _Retyper(fix_pass, old, new).change(claims)


def _fold_large_constants(fix_pass: FixPass, constants: ConstantCheck) -> bool:
    ends = list(filter(constants.ends_large_constants, walk(fix_pass.graph.roots)))
    kept = ("extension-required", "element-type", "level-rank", "device-rank", "device-type")
    folds = [fix_pass.replace(each, folded, tolerating=kept) for each in ends]
    return any(folds)


def _proved(fix_pass: FixPass, claims: list[Claim], *, suggests: bool) -> list[Claim]:
    """Those that hold, or are forced. Ranges are worth suggesting if nothing else is in the way."""
    prover = Prover(fix_pass)
    reasons = prover.refuted(claims)
    kept = [
        each for each in claims if each not in reasons or _is_forced(fix_pass, each, reasons[each])
    ]
    limits = prover.limits_that_prove(claims) if reasons else None
    if len(kept) < len(claims):
        fix_pass.suggested_ranges = limits if suggests else None
    elif reasons:
        fix_pass.record.input_limits = limits or prover.nothing_proved()
    if proved := [each for each in claims if each not in reasons]:
        prover.record(proved)
    return kept


def _is_forced(fix_pass: FixPass, claim: Claim, obstacle: object) -> bool:
    if fix_pass.safety is Safety.APPROXIMATE:
        fix_pass.change_results(obstacle)
        return True
    _leave(fix_pass, claim, f'{obstacle}; the safety "approximate" forces it')
    return False


def _leave(fix_pass: FixPass, claim: Claim, reason: object) -> None:
    for operation in claim.affected:
        fix_pass.leave(operation, reason)


class _Retyper:
    def __init__(self, fix_pass: FixPass, old: str, new: str) -> None:
        self.fix_pass = fix_pass
        self.rewriter = fix_pass.rewriter
        self.old, self.new = old, new
        self.sign_tests: set[Operation] = set()
        self._changed: dict[Operation, None] = {}
        self._roundings: set[Operation] = set()

    def change(self, claims: list[Claim]) -> None:
        members = [member for claim in claims for member in claim.members]
        self.sign_tests = {each for claim in claims for each in claim.sign_tests}
        self._roundings = {
            each for each in members if isinstance(each, Operation) and self._must_round(each)
        }
        for member in members:
            if isinstance(member, Operation):
                self._changed[member] = None
            elif (producer := self.rewriter.producers.get(member)) and producer.form.data:
                self._convert_constant(producer, self.rewriter.users_of(member))
            else:
                self.rewriter.retype(member, self._converted(member.type))
                self.fix_pass.note(self.rewriter.owner_of(member))
        self._finish()

    def _finish(self) -> None:
        """The constants come last, when it is known which of their users have changed."""
        operands = (operand for operation in self._changed for operand in operation.operands)
        for value in dict.fromkeys(each for each in operands if each.type.element == self.old):
            producer = self.rewriter.producers.get(value)
            users = [user for user in self.rewriter.users_of(value) if user in self._changed]
            if producer and producer.form.data:
                self._convert_constant(producer, users)
        # In the order of the text, so that a constant that is made for one can serve the next.
        for operation in filter(self._changed.__contains__, list(walk(self.fix_pass.graph.roots))):
            if changed := dict(self._attributes(operation)):
                self.rewriter.set_attributes(operation, changed)
            if operation in self.sign_tests:
                keep_signs_only(self.fix_pass, operation)
            elif operation in self._roundings:
                self._round_result(operation)
                self._drop_if_needless(operation)
            elif operation.name == "tosa.cast" and self.fix_pass.analysis.is_sound(operation):
                self._drop_if_needless(operation)
            elif operation.name == "tosa.arithmetic_right_shift" and self.old == "i64":
                self._limit_shift(operation)

    def _converted(self, type: Type) -> Type:
        return type.with_element(self.new)

    def _must_round(self, operation: Operation) -> bool:
        if self.old not in ("bf16", "f16") or not rounds_to(operation, self.old):
            return False
        is_kept = operation in self.fix_pass.keeping_rounding
        return is_kept or is_relied_on(operation, self.fix_pass.graph, self.fix_pass.analysis)

    def _round_result(self, operation: Operation) -> None:
        (value,), siblings = operation.results, self.rewriter.blocks[operation].operations
        users, following = self.rewriter.users_of(value), siblings[siblings.index(operation) + 1]
        rounded = self.fix_pass.build_before(
            following, partial(self._rounded, value=value), shares=False
        )
        self.rewriter.replace_uses(value, rounded, users)
        self.fix_pass.remark(f"a value above 2^100 need not be rounded to {self.old}")

    def _rounded(self, builder: Builder, value: Value) -> Value:
        """Veltkamp's split gives the leading bits of an f32, rounded to the nearest even."""
        dropped_bits = elements.SIGNIFICANT_BITS["f32"] - elements.SIGNIFICANT_BITS[self.old]
        scaled = builder.elementwise("mul", value, 2**dropped_bits + 1)
        leading = builder.elementwise("sub", scaled, builder.elementwise("sub", scaled, value))
        can_split = builder.elementwise(
            "greater", LARGEST_ROUNDED, builder.elementwise("abs", value)
        )
        return builder.elementwise("select", can_split, leading, value)

    def _convert_constant(self, constant: Operation, users: list[Operation]) -> None:
        data, (value,) = constant.form.data, constant.results
        assert data is not None
        if data.is_missing:
            self.fix_pass.leave(constant, "its data is elided, so it cannot be converted")
            self._cast_for(value, users)
            return
        converted = Constant(self._converted(data.type), partial(_converted_data, data, self.new))
        if len(users) == len(self.rewriter.users_of(value)):
            self.rewriter.set_attributes(constant, {"values": converted})
            self.rewriter.retype(value, converted.type)
        else:
            copy = self.fix_pass.build_before(constant, partial(Builder.holding, data=converted))
            self.rewriter.replace_uses(value, copy, users)
        for operation in (constant, *users):
            if operation.name != "func.return":
                self.fix_pass.note(operation)

    def _cast_for(self, value: Value, users: list[Operation]) -> None:
        for user in users:
            if user.name == "tosa.cast":
                self.fix_pass.leave(
                    user, "the data that it casts is elided, so it cannot be converted"
                )
            else:
                cast = self.fix_pass.build_before(
                    user, partial(Builder.emit, name="cast", operands=[value], element=self.new)
                )
                self.rewriter.replace_uses(value, cast, [user])
                self.fix_pass.note(user)

    def _attributes(self, operation: Operation) -> Iterator[tuple[str, Attribute]]:
        for name, attribute in operation.form.attributes.items():
            is_bound = operation.name == "tosa.clamp" and name in ("min_val", "max_val")
            if is_bound and isinstance(attribute, Number) and attribute.type == self.old:
                array = saturated(elements.as_array([attribute.value], self.old), self.new)
                yield name, Number(elements.to_scalars(array)[0], self.new)
            elif name == "acc_type" and attribute == other_type(self.old):
                yield name, other_type(self.new)

    def _drop_if_needless(self, cast: Operation) -> None:
        if cast.operator != "cast":
            return
        (source,), (result,) = cast.operands, cast.results
        if source.type == result.type:
            self.rewriter.replace_uses(result, source)
            self.rewriter.erase(cast)
            self.fix_pass.note(cast)
        elif source.type.element == result.type.element:  # it only tells more about the shape
            self.fix_pass.replace(cast, lambda builder, _: builder.emit("identity", [source]))

    def _limit_shift(self, shift: Operation) -> None:
        """Beyond 31, every amount leaves only the sign of a value that fits i32."""
        amount = shift.operands[1]
        if self.fix_pass.analysis.bounds(amount).highest > 31:
            limited = self.fix_pass.build_before(
                shift,
                lambda builder: builder.elementwise("minimum", amount, 31),
            )
            self.rewriter.set_operand(shift, 1, limited)


def _converted_data(data: Constant, element: str) -> bytes | None:
    flat = data.flat()
    return None if flat is None else elements.from_array(saturated(flat, element), element)
