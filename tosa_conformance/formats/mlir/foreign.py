"""Other dialects' custom syntax, which is passed over by its structure alone.

Such an operation ends where the next one starts or its region closes. Its own regions are read
like any other, so no TOSA operation inside them is lost.
"""

from __future__ import annotations

import re

from ...ir import UNKNOWN, Value
from ...ir.messages import TosaInputError
from ...ir.operations import Nested
from .parser import Argument, Parser, Parts
from .scanner import STRING, SUFFIX, WORD, Scanner

_TOKEN = re.compile(rf"%{SUFFIX}(?:#[0-9]+)?|[#!@^]{SUFFIX}|{STRING}|{WORD}|[0-9][\w.]*|->|[^\"]")
_OPERATION_NAME = re.compile(r"[A-Za-z_][\w$]*\.|(?:module|return|call|call_indirect)$")
_BARE_NAME = re.compile(WORD)
_TERMINATOR = re.compile(r"\b(?:yield|return|terminator)$")
_MOST_SHARED_ARGUMENTS = 64  # more would make many regions cost the square of their number
_LOOP_BOUNDS = ("max", "min", "affine_map")  # words that follow `%i =` in a loop
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CONTINUING = (",", "=", ":", "->")
_LAST_TOKEN = re.compile(r"[)\]}]|[%\"].*|!\w+\.\w+|[su]?i(?:1|8|16|32|64)|b?f16|f32|f64|index")
_PROSE = re.compile(r"(?<=[\r\n])(?:[A-Z][A-Za-z]+[ :]|[\w/.-]+:[ 0-9])")  # as a log's lines start
_SIGNS_OF_IR = ("%", "@", "^", "{", "}")


def operation(parser: Parser, name: str, parts: Parts, start: int) -> Nested[list[Value]]:
    """Gives the operands. `start` is where the operation's results are named."""
    scanner = parser.scanner
    if scanner.sees(":") and scanner.position == scanner.token_end:  # as in `model.py:12: error`
        raise _no_operation(scanner, start)
    if name == "torch.operator":  # the quoted name that follows is not that of the next operation
        scanner.require(_TOKEN, "the name of an operator")
    at_top = parser.depth == 0
    operands: list[Value] = []
    new_names: dict[str, None] = {}  # presumably the arguments of its regions
    awaited: list[str] = []
    previous = ""
    has_type = False
    looks_like_ir = scanner.text.startswith("%", start)
    while awaited or not _ends_here(scanner, previous, at_top=at_top):
        if scanner.sees("{") and _opens_region(scanner):
            parser.foreign_depth += 1
            yield parser.region(parts, [Argument(new, UNKNOWN) for new in new_names])
            parser.foreign_depth -= 1
            if len(new_names) > _MOST_SHARED_ARGUMENTS:
                new_names.clear()
            previous, looks_like_ir = "}", True
            continue
        if scanner.sees("<"):
            scanner.bracketed()
            previous = ">"
            continue
        if scanner.sees(("tosa.", '"tosa.')) and _starts_operation(scanner):
            raise scanner.error(f"cannot tell what this TOSA operation is to the {name} around it")

        offset = scanner.position
        previous = token = scanner.require(_TOKEN, f"the rest of {name}")[0]
        has_type = token in (":", "->") or (has_type and token != "=")
        looks_like_ir = looks_like_ir or token.startswith(_SIGNS_OF_IR)
        if token in _CLOSERS:
            awaited.append(_CLOSERS[token])
        elif token in _CLOSERS.values() and (not awaited or awaited.pop() != token):
            raise scanner.error(f"this '{token}' closes nothing", offset)
        elif token.startswith("%"):
            if value := parser.scopes.find(token):
                operands.append(value)
            else:
                new_names[token] = None

    ends_the_input = scanner.at_end and not scanner.text[scanner.token_end :].strip(" ")
    could_be_last = (previous == ">" and has_type) or _LAST_TOKEN.fullmatch(previous)
    if previous in _CONTINUING or (ends_the_input and previous and not could_be_last):
        raise scanner.expected(f"the rest of {name}")
    if at_top and not looks_like_ir:
        raise _no_operation(scanner, start)
    return operands


def _no_operation(scanner: Scanner, start: int) -> TosaInputError:
    """For prose, such as a line of a log, whose first word happens to hold a dot."""
    scanner.move_to(start)
    return scanner.expected("an operation")


def _peek(scanner: Scanner, count: int) -> list[str]:
    """The next tokens, padded with empty strings."""
    ahead = scanner.fork()
    return [_next_token(ahead) for _ in range(count)]


def _next_token(scanner: Scanner) -> str:
    token = scanner.take(_TOKEN)
    return token[0] if token else ""


def _ends_here(scanner: Scanner, previous: str, *, at_top: bool) -> bool:
    if scanner.at_end or scanner.sees(("}", "{-#")):
        return True
    if previous in _CONTINUING:
        return False
    if at_top and _PROSE.match(scanner.text, scanner.position):
        return True
    if not previous and scanner.sees('"') and "." not in _peek(scanner, 1)[0]:
        return False  # the name of a callee
    if scanner.sees("loc") and _peek(scanner, 2) == ["loc", "("]:
        return True
    if at_top and scanner.sees(("#", "!")):
        return _peek(scanner, 2)[1] == "="
    return _starts_block(scanner) or _starts_operation(scanner)


def _opens_region(scanner: Scanner) -> bool:
    ahead = scanner.fork()
    ahead.expect("{")
    if ahead.sees("^") or _starts_operation(ahead):
        return True
    return bool(ahead.take(_BARE_NAME)) and _starts_operation(ahead)  # one without its dialect


def _starts_block(scanner: Scanner) -> bool:
    """Whether a label comes next, and not a branch's mention of one."""
    if not scanner.sees("^"):
        return False
    ahead = scanner.fork()
    ahead.take(_TOKEN)
    if ahead.sees("("):
        ahead.bracketed()
    return ahead.sees(":")


def _starts_operation(scanner: Scanner) -> bool:
    if scanner.sees("%"):
        return _starts_results(scanner)
    first, second = _peek(scanner, 2)
    if first.startswith('"'):
        return second == "(" and _has_plain_operands(scanner)
    if not _OPERATION_NAME.match(first):
        return False
    if second == "}":  # else the last name in a dictionary
        return _TERMINATOR.search(first) is not None
    return second not in ("=", ",")


def _has_plain_operands(scanner: Scanner) -> bool:
    """Whether `"name"(%a, %b)` comes next, and not a pattern's `"name"(%a : type)`."""
    ahead = scanner.fork()
    ahead.take(_TOKEN)
    ahead.expect("(")
    while ahead.sees(("%", ",")):
        ahead.take(_TOKEN)
    return not ahead.sees(":")


def _starts_results(scanner: Scanner) -> bool:
    """Whether `%a, %b:2 = name` comes next, and not `%i = 0` or `%i = max ...` as in a loop."""
    ahead = scanner.fork()
    while _next_token(ahead).startswith("%"):
        if ahead.accept(":") and not _next_token(ahead).isdigit():
            return False
        if ahead.accept("="):
            name = _next_token(ahead)
            return re.match(r'["A-Za-z_]', name) is not None and name not in _LOOP_BOUNDS
        if not ahead.accept(","):
            break
    return False
