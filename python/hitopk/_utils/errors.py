"""Errors and warnings that carry their kind, place and remedy as data.

A message is a sequence of parts: text, places and remedies. `str` spells them for Python. The
commands spell a remedy as flags, and never search the text, which may quote a user's file.
"""

from typing import Any, NamedTuple


class Cell(NamedTuple):
    """A place in the argument `array`, from 0. A single row has no number."""

    array: str
    row: int | None
    column: int

    def __str__(self) -> str:
        index = self.column if self.row is None else f"{self.row}, {self.column}"
        return f"{self.array}[{index}]"


class Line(NamedTuple):
    """A place in a file, from 1. The `unit` of a file that has no lines is "row"."""

    file: str
    number: int
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"


class Remedy(NamedTuple):
    """Keyword arguments that would mend a fault. A value of None is for the user to choose."""

    options: dict[str, Any]
    in_python: str | None = None
    """What to say instead, where Python has no such keyword."""

    def __str__(self) -> str:
        pairs = self.options.items()
        keywords = (f"{name}=" if value is None else f"{name}={value!r}" for name, value in pairs)
        return self.in_python or ", ".join(keywords)


Part = str | Cell | Line | Remedy


class Message(Exception):
    """What an error and a warning share. `kind` names the fault, as in "two_parents"."""

    def __init__(self, *parts: Part, kind: str | None = None) -> None:
        super().__init__("".join(map(str, parts)))
        self.parts, self.kind = parts, kind  # A pickle restores these as the `__dict__`.

    @property
    def place(self) -> Cell | Line | None:
        """Where the fault is, if it is in one place."""
        return next((part for part in self.parts if isinstance(part, Cell | Line)), None)

    @property
    def remedies(self) -> list[Remedy]:
        """Each way to mend the fault."""
        return [part for part in self.parts if isinstance(part, Remedy)]


class HitopkError(Message, ValueError):
    """A bad value."""


class HitopkWarning(Message, UserWarning):
    """A doubtful value that was used all the same."""


def with_prefix(error: ValueError, *prefix: Part) -> HitopkError:
    """Return `error` with more before its message, and with any data that it carries."""
    if isinstance(error, HitopkError):
        return HitopkError(*prefix, *error.parts, kind=error.kind)
    return HitopkError(*prefix, str(error))
