"""Whether a constant that is too large for the narrower type may become that type's limit.

It may as a fill value, which operators only choose among, until one of these ends its way:

    minimum(x, huge), clamp(fill, lowest, highest)   the other value is chosen
    greater(x, fill), argmax(fill)                   the order is the same
    exp(fill), tanh(fill), cast(fill) -> i8          the result no longer depends on it
    exp(masked - reduce_max(masked))                 a softmax, where masked may be x + fill
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...dialect import families
from ...dialect.bounds import Bounds
from ...dialect.view import Op
from ...ir import Operation, Scalar, Value, elements
from .. import CannotRewriteError
from ..fix_pass import FixPass
from .scenarios import Scenario

_FLATTENING = ("exp", "sigmoid", "tanh", "erf")


class _Fill(NamedTuple):
    number: Scalar
    is_computed: bool = False  # it has been added or multiplied, so it is only still very large

    @property
    def is_high(self) -> bool:
        return self.number > 0

    @property
    def is_type_limit(self) -> bool:
        largest = elements.LARGEST_FLOAT["f64"] if isinstance(self.number, float) else 1 << 63
        return abs(self.number) >= 0.99 * largest


class Saturation:
    """`reached` has the values that may hold a fill."""

    def __init__(self, fix_pass: FixPass, new: str, limits: Bounds) -> None:
        self.reached: dict[Value, set[_Fill]] = {}
        self.remarks: dict[str, None] = {}
        self._fix_pass = fix_pass
        self._new = new
        self._limits = limits
        self._compared: dict[Operation, list[Scalar]] = {}  # with the limits that must not tie

    def add(self, constant: Value, number: Scalar) -> None:
        self.note(number)
        self.reached.setdefault(constant, set()).add(_Fill(number))

    def note(self, number: Scalar) -> None:
        limit = self._limit_for(number)
        shown = f"{limit:.9g}" if isinstance(limit, float) else limit
        self.remarks[f"{shown} serves in place of the fill value or bound {number}"] = None

    def follow(self, island: Collection[Operation]) -> None:
        """Through its operations in order. Raises CannotRewriteError where a size matters."""
        if not self.reached:
            return
        for operation in island:
            fills = {fill for each in operation.operands for fill in self.reached.get(each, ())}
            for fill in sorted(fills):
                if not self._fix_pass.analysis.is_sound(operation):
                    raise self._refusal(fill, operation)
                if onward := self._through(self._fix_pass.analysis.op(operation), fill, fills):
                    self.reached.setdefault(operation.results[0], set()).add(onward)
        for value, fills in self.reached.items():
            for user in self._fix_pass.rewriter.users_of(value):
                if user.name == "func.return":
                    raise self._refusal(min(fills), user)

    def tie_at(self, op: Op, scenario: Scenario) -> str | None:
        """How a real value may equal the limit that a fill has become."""
        for limit in self._compared.get(op.operation, ()):
            if any(low <= limit <= high for low, high in self._real_bounds(op.data, scenario)):
                return f"can meet {limit}, which would also stand for a larger constant"
        return None

    def _through(self, op: Op, fill: _Fill, fills: set[_Fill]) -> _Fill | None:
        """What the result holds in turn; None if it is the same for the fill and for the limit."""
        others = [each for each in op.data if each not in self.reached]
        if op.name in _FLATTENING or (op.name == "cast" and self._saturates(op, fill)):
            return None
        has_rival = any(
            each.number != fill.number and each.is_high == fill.is_high for each in fills
        )
        is_data = any(fill in self.reached.get(each, ()) for each in op.data)
        if not is_data or (has_rival and op.name not in families.MOVING):
            raise self._refusal(fill, op.operation)

        if op.name == ("minimum" if fill.is_high else "maximum") and others:
            return None
        if op.name == "clamp" and self._fits(
            op.attribute("max_val" if fill.is_high else "min_val")
        ):
            return None
        if op.name in families.CHOOSING:
            return fill
        if op.name in (*families.COMPARISONS, *families.SEARCHES) and not fill.is_computed:
            self._note_tie(op, fill, others)
            return None
        if isinstance(fill.number, float) and self._is_masking(op, fill, others):
            return fill._replace(is_computed=True)
        raise self._refusal(fill, op.operation)

    def _saturates(self, cast: Op, fill: _Fill) -> bool:
        result = cast.result.type.element
        is_narrow = result == "f16" or (elements.integer_bits(result) or 64) <= 32
        return result == "i1" or (isinstance(fill.number, float) and is_narrow)

    def _is_masking(self, op: Op, fill: _Fill, others: list[Value]) -> bool:
        """Whether the result is, on either side, far below whatever is not masked."""
        if fill.is_high or op.name not in ("add", "sub", "mul"):
            return False
        first, second = op.data
        if op.name == "add":  # two limits overflow in either type, and two lesser fills do not
            return bool(others) or fill.is_type_limit
        if op.name == "sub":
            return others == [second] or self._is_maximum_of(second, first)
        is_written = not fill.is_computed and fill.is_type_limit  # as in (1 - mask) * finfo.min
        return is_written and bool(others)

    def _is_maximum_of(self, maximum: Value, value: Value) -> bool:
        producer = self._fix_pass.rewriter.producers.get(maximum)
        while producer and producer.operator in ("reshape", "reduce_max"):
            if producer.operator == "reduce_max" and producer.operands[0] is value:
                return True
            producer = self._fix_pass.rewriter.producers.get(producer.operands[0])
        return False

    def _note_tie(self, op: Op, fill: _Fill, others: list[Value]) -> None:
        """A real value at the limit would tie with what the fill becomes."""
        limit = self._limit_for(fill.number)
        if op.name in ("greater", "greater_equal") and others:
            is_fill_first = op.data[0] in self.reached
            if (op.name == "greater") == (is_fill_first != fill.is_high):
                return  # a tie gives the same answer
        self._compared.setdefault(op.operation, []).append(limit)

    def _real_bounds(self, values: Sequence[Value], scenario: Scenario) -> Iterator[Bounds]:
        """Of all that these values may hold besides fills."""
        pending, seen = list(values), set(values)
        while pending:
            if (value := pending.pop()) not in self.reached:
                yield scenario.bounds(value)
            elif data := (producer := self._fix_pass.rewriter.producers[value]).form.data:
                yield from (Bounds(each, each) for each in data.values() or () if self._fits(each))
            else:
                sources = set(self._fix_pass.analysis.op(producer).data) - seen
                pending += sources
                seen |= sources

    def _limit_for(self, number: Scalar) -> Scalar:
        return self._limits.highest if number > 0 else self._limits.lowest

    def _fits(self, number: Scalar) -> bool:
        return self._limits.lowest <= number <= self._limits.highest

    def _refusal(self, fill: _Fill, user: Operation) -> CannotRewriteError:
        where = "a result" if user.name == "func.return" else f"a {user.name}"
        return CannotRewriteError(
            f"the constant {fill.number} does not fit {self._new}, and reaches {where}"
        )
