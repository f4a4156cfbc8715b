"""Makes a click command of a function whose parameters are annotated with their options."""

import inspect
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click


class Option:
    """Marks a parameter as an option. By default its flag is its name."""

    def __init__(
        self,
        *flags: str,
        help: str,
        metavar: str | None = None,
        min: float | None = None,
        max: float | None = None,
        section: str = "Options",
    ) -> None:
        self.flags, self.help, self.metavar = flags, help, metavar
        self.min, self.max, self.section = min, max, section


class Argument(Option):
    """Marks a parameter as positional."""


class Command(click.Command):
    """A parameter that is annotated with a class stands for all that class's own parameters."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._marks: dict[click.Parameter, Option] = {}
        call = self._collect(function, "")
        super().__init__(
            function.__name__,
            callback=lambda **values: call(values),
            params=list(self._marks),
            help=inspect.getdoc(function),
        )

    def _collect(self, function: Callable[..., Any], prefix: str) -> Callable[[Any], Any]:
        """Note the parameters of `function`, and return what calls it with their values."""
        readers: dict[str, Callable[[Any], Any]] = {}
        for name, given in inspect.signature(function).parameters.items():
            if isinstance(given.annotation, type):
                readers[name] = self._collect(given.annotation, f"{prefix}{name}_")
                continue
            kind, mark = get_args(given.annotation)
            self._marks[_parameter(prefix + name, given, kind, mark)] = mark
            readers[name] = _reader(prefix + name)
        return lambda values: function(**{name: read(values) for name, read in readers.items()})

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter, mark in self._marks.items():
            if isinstance(mark, Argument):
                sections["Arguments"].append((parameter.human_readable_name, mark.help))
            elif record := parameter.get_help_record(ctx):
                sections.setdefault(mark.section, []).append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)

    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """They are among `format_options`' sections."""


def _reader(name: str) -> Callable[[Any], Any]:
    """A repeatable option gives a list, or None where it was not given."""
    return lambda values: list(x) or None if isinstance(x := values[name], tuple) else x


def _parameter(name: str, given: inspect.Parameter, kind: Any, mark: Option) -> click.Parameter:
    if isinstance(kind, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if repeats := get_origin(kind) is list:
        (kind,) = get_args(kind)
    if kind is Path:
        kind = click.Path(path_type=Path, readable=False)
    elif issubclass(kind, Enum):
        kind = click.Choice([member.value for member in kind])
    elif mark.min is not None:
        bounded: Any = click.IntRange if kind is int else click.FloatRange
        kind = bounded(mark.min, mark.max)
    settings: dict[str, Any] = {"required": given.default is given.empty}
    if kind is not bool:  # In click 8.2.0, a flag with a type is never set.
        settings["type"] = kind
    if given.default not in (given.empty, None):
        settings["default"] = getattr(given.default, "value", given.default)
    if isinstance(mark, Argument):
        return click.Argument([name], nargs=-1 if repeats else 1, **settings)
    flags = mark.flags or [f"--{given.name.replace('_', '-')}"]
    settings |= {"is_flag": True} if kind is bool else {"multiple": repeats, "show_default": True}
    return click.Option([*flags, name], help=mark.help, metavar=mark.metavar, **settings)
