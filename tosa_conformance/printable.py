"""Keeps text from the input from acting on a terminal."""


def printable(text: str) -> str:
    """The text, with control and invisible formatting characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
