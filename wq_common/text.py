"""Users' text, made safe to print and to store."""

from typing import TextIO


def printable(text: str) -> str:
    """Spell out control characters, which would otherwise steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def printable_lines(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))


def say(text: object, file: TextIO | None = None) -> None:
    """Print text that may hold users' names."""
    print(printable_lines(text), file=file)


def storable(text: str) -> str:
    """Spell out the bytes of a file's name that are not UTF-8, which Parquet cannot hold."""
    return text.encode(errors="backslashreplace").decode()
