"""MLIR text with its weights left where they are, and the scanner that moves over it.

Weights are long hex strings. They are jumped over, and the parser gets the small text that
remains, with a numbered marker in place of each.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any, AnyStr, cast

from ...ir.messages import TosaInputError
from ..files import Bytes

Data = str | Bytes


class _LazyPattern:
    def __init__(self, source: Any, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> Any:
        member = vars(self)[name] = getattr(re.compile(*self._arguments), name)
        return member


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`. Compiling those that a small file never needs took a tenth of its check."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(source, flags))


_MARKER = "\x1f"  # a hex string that starts with this is cut too, so the markers are ours alone
_SHORTEST_CUT = 256
_WEIGHTS = f'"0x(?=[0-9A-Fa-f]{{{_SHORTEST_CUT}}}|{_MARKER})'
_WEIGHTS_IN_TEXT, _WEIGHTS_IN_BYTES = re.compile(_WEIGHTS), re.compile(_WEIGHTS.encode())
_MARKED = lazy_pattern(_MARKER + r"(\d{1,9})")
_MARKED_STRING = lazy_pattern(f'{_MARKER}(?<="0x{_MARKER})' + r"(\d{1,9})")
_WINDOW = 1 << 18  # small enough to stay in the processor's cache
_BYTE_ORDER_MARK = "\ufeff"

# Bytes that are no UTF-8 do no harm in a comment or a string, and are written back as they were.
ENCODING = ("utf-8", "surrogateescape")

STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
WORD = r"[A-Za-z_][\w$.]*"
SUFFIX = r"[\w$.-]+"  # what follows %, ^, # or !

_SPACE = re.compile(r"\s*(?://[^\r\n]*\s*)*")
_COMMENT_OR_STRING = lazy_pattern(rf"({STRING})|//[^\r\n]*")
_STRUCTURE = lazy_pattern(rf'[()\[\]{{}}]|(?<!-)>|<(?!=)|{STRING}|//[^\r\n]*|"')
_FLAT_ANGLES = lazy_pattern(r'<[^<>"/(){}]*(?<!-)>')
_PRETTY_LOCATION = lazy_pattern(r'[^\s"]{1,500}:\d+:\d+\s|\[unknown\]')  # in place of `loc(...)`
_ESCAPE = lazy_pattern(rb"\\([0-9A-Fa-f]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


class Source:
    """`copied` has the end of each weight, by its start, that need not be searched for its end."""

    def __init__(self, data: Data, file: str | None = None, copied: Mapping[int, int] = {}) -> None:
        self.file = file
        self.is_str = isinstance(data, str)
        self._data: Any = data
        self._cuts: list[tuple[int, int]] = []
        kept = self._without_weights(copied)
        self.text = kept.removeprefix(_BYTE_ORDER_MARK)
        self.prefix = kept[: len(kept) - len(self.text)]

    def hex_digits(self, digits: str) -> str:
        """The digits of a hex string in `text`, fetched from the input if they were cut."""
        if (cut := self._cut(digits)) is None:
            return digits
        whole = self._data[cut[0] : cut[1]]
        return whole if isinstance(whole, str) else str(whole, "latin-1")

    def hex_pieces(self, digits: str, skip: int) -> Iterator[str | bytes]:
        """The same from an offset on, in pieces, so that a weight's text is never held whole."""
        start, end = self._cut(digits) or (0, len(digits))
        data = self._data if self._cut(digits) else digits
        return (data[at : min(at + _WINDOW, end)] for at in range(start + skip, end, _WINDOW))

    def restored(self, text: str) -> str:
        """A part of `text` as the input has it."""
        return _MARKED_STRING.sub(lambda marker: self.hex_digits(marker[0]), text)

    def hex_length(self, digits: str) -> int:
        cut = self._cut(digits)
        return len(digits) if cut is None else cut[1] - cut[0]

    def with_weights(self, text: str) -> Iterator[str | bytes]:
        """Parts of `text` in pieces, with the weights back in place of their markers."""
        for index, piece in enumerate(_MARKED_STRING.split(text)):
            if index % 2 == 0:
                yield piece
                continue
            start, end = self._cuts[int(piece)]
            for position in range(start, end, _WINDOW):
                yield self._data[position : min(position + _WINDOW, end)]

    def line_and_column(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        start = self._line_starts[line - 1]
        # Only the cuts between the line's start and the offset shift the column.
        marks, hidden = self._hidden_lengths
        shift = hidden[bisect_right(marks, offset)] - hidden[bisect_right(marks, start)]
        return line, offset - start + shift + 1

    def excerpt(self, offset: int, length: int) -> str:
        """At most `length` characters from an offset to the end of its line."""
        line = self.text[offset : offset + length].partition("\n")[0].partition("\r")[0].rstrip()
        return abridged(line)

    def error(self, offset: int, cause: str) -> TosaInputError:
        return TosaInputError(cause, self.file, *self.line_and_column(offset))

    @cached_property
    def _line_starts(self) -> list[int]:
        newlines = r"\r\n?|\n" if "\r" in self.text else r"\n"  # the second is far quicker
        return [0, *(newline.end() for newline in re.finditer(newlines, self.text))]

    @cached_property
    def _hidden_lengths(self) -> tuple[list[int], list[int]]:
        marks = list(_MARKED_STRING.finditer(self.text)) if self._cuts else []
        lengths = (self.hex_length(mark[0]) - len(mark[0]) for mark in marks)
        return [mark.end() for mark in marks], [0, *accumulate(lengths)]

    def _cut(self, digits: str) -> tuple[int, int] | None:
        marked = _MARKED.fullmatch(digits)
        return self._cuts[int(marked[1])] if marked else None

    def _without_weights(self, copied: Mapping[int, int]) -> str:
        data, is_text = self._data, self.is_str
        weights: re.Pattern[Any] = _WEIGHTS_IN_TEXT if is_text else _WEIGHTS_IN_BYTES
        kept: list[Any] = []
        position, cut_start = 0, None  # the former counts from the window's start
        for base in range(0, len(data), _WINDOW):
            if cut_start is not None and base + _WINDOW <= copied.get(cut_start, 0):
                position = 0
                continue
            window = data[base : base + _WINDOW + 2 * _SHORTEST_CUT]
            while position < _WINDOW:
                if cut_start is not None:
                    if (end := _end_of_string(window, position)) is None:
                        break
                    self._cuts.append((cut_start, base + end))
                    position, cut_start = end, None
                elif (found := weights.search(window, position)) and found.start() < _WINDOW:
                    marker = f"{_MARKER}{len(self._cuts)}"
                    kept += [window[position : found.end()], marker if is_text else marker.encode()]
                    position, cut_start = found.end(), base + found.end()
                else:
                    kept.append(window[position:_WINDOW])
                    break
            position = max(position - _WINDOW, 0)
        if cut_start is not None:
            self._cuts.append((cut_start, len(data)))
        return "".join(kept) if is_text else b"".join(kept).decode(*ENCODING)


def abridged(text: str) -> str:
    """Text to show, with dots for its weights."""
    shown = _MARKED.sub("...", text) if _MARKER in text else text
    return shown if shown.isascii() else shown.encode(errors="replace").decode()


def _end_of_string(window: Any, position: int) -> int | None:
    """The next quote, or the end of the line if that comes first, as it may in a comment."""
    quote, newline = ('"', "\n") if isinstance(window, str) else (b'"', b"\n")
    end: int = window.find(quote, position)
    line_end: int = window.find(newline, position, len(window) if end < 0 else end)
    return line_end if line_end >= 0 else end if end >= 0 else None


class Scanner:
    """`position` always rests on a token: each step also passes the space and comments after it."""

    def __init__(self, source: Source, position: int = 0) -> None:
        self.source = source
        self.text = source.text
        self.position = self.token_end = position  # the latter is where the last token ended
        self.move_to(position)

    def fork(self) -> Scanner:
        """A scanner to look ahead with."""
        return Scanner(self.source, self.position)

    def since(self, start: int) -> str:
        """The text from an offset to the end of the last token."""
        return self.text[start : self.token_end]

    def move_to(self, end: int) -> None:
        self.token_end = end
        self.position = _SPACE.match(self.text, end).end()  # type: ignore[union-attr]

    @property
    def at_end(self) -> bool:
        return self.position >= len(self.text)

    def sees(self, token: str | tuple[str, ...]) -> bool:
        return self.text.startswith(token, self.position)

    def accept(self, token: str) -> bool:
        if not self.text.startswith(token, self.position):
            return False
        self.move_to(self.position + len(token))
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(f"'{token}'")

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.position)
        if match:
            self.move_to(match.end())
        return match

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        match = self.take(pattern)
        if match is None:
            raise self.expected(what)
        return match

    def entries(self, closer: str) -> Iterator[None]:
        """Stop at each entry of a list between commas, and at last pass its closing bracket."""
        if self.accept(closer):
            return
        yield
        while not self.accept(closer):
            self.expect(",")
            yield

    def bracketed(self) -> str:
        """Pass the bracket at the position and all that it holds; return the inside."""
        start = self.position
        flat = _FLAT_ANGLES.match(self.text, start)
        self.move_to(flat.end() if flat else self._end_of_bracket(start))
        return self.text[start + 1 : self.token_end - 1]

    def error(self, cause: str, offset: int | None = None) -> TosaInputError:
        return self.source.error(self.position if offset is None else offset, cause)

    def expected(self, what: str) -> TosaInputError:
        if self.at_end:
            return self.error(f"expected {what}, but the input ends here; is it cut short?")
        if self.sees("\x1b"):
            return self.error("the text holds terminal colour codes; save it without them")
        if _PRETTY_LOCATION.match(self.text, self.position):
            return self.error("pretty locations cannot be read; print without pretty_debug_info")
        return self.error(f"expected {what}, found {self.source.excerpt(self.position, 24)!r}")

    def _end_of_bracket(self, start: int) -> int:
        awaited: list[str] = []
        for found in _STRUCTURE.finditer(self.text, start):
            token = found[0]
            if token in _CLOSERS:
                awaited.append(_CLOSERS[token])
            elif token == '"':
                raise self.error("this string is never closed", found.start())
            elif awaited and token == awaited[-1]:
                awaited.pop()
                if not awaited:
                    return found.end()
            elif token in (")", "]", "}"):  # a stray ">" is a comparison, as in an affine set
                wanted = f"'{awaited[-1]}'" if awaited else "an opening bracket"
                raise self.error(f"expected {wanted}, found '{token}'", found.start())
        opening = self.text[start : start + 1]
        raise self.error(f"this '{opening}' is never closed; is the input cut short?", start)


def without_comments(text: str) -> str:
    return _COMMENT_OR_STRING.sub(r"\1", text) if "//" in text else text


def unquote(token: str, errors: str = "backslashreplace") -> str:
    """The text of a string literal; a bare name stands for itself."""
    if not token.startswith('"'):
        return token
    if "\\" not in token and token.isascii():
        return token[1:-1]
    data = _ESCAPE.sub(_unescape, token[1:-1].encode(*ENCODING))
    return data.decode(errors=errors)


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 16)]) if len(code) == 2 else _ESCAPED.get(code, code)


def quoted(text: str) -> str:
    def escaped(byte: int) -> str:
        return chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:02X}"

    is_plain = text.isascii() and text.isprintable() and '"' not in text and "\\" not in text
    return f'"{text if is_plain else "".join(map(escaped, text.encode(*ENCODING)))}"'
