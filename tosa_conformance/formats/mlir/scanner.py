"""A position in MLIR text, and the lexical steps that move it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...ir.errors import TosaInputError
from .source import ENCODING, Source

STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
WORD = r"[A-Za-z_][\w$.]*"
SUFFIX = r"[\w$.-]+"  # what follows %, ^, # or !

_SPACE = re.compile(r"\s*(?://[^\r\n]*\s*)*")
_COMMENT_OR_STRING = re.compile(rf"({STRING})|//[^\r\n]*")
_STRUCTURE = re.compile(rf'[()\[\]{{}}]|(?<!-)>|<(?!=)|{STRING}|//[^\r\n]*|"')
_FLAT_ANGLES = re.compile(r'<[^<>"/(){}]*(?<!-)>')
_PRETTY_LOCATION = re.compile(r'[^\s"]{1,500}:\d+:\d+\s|\[unknown\]')  # in place of `loc(...)`
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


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
