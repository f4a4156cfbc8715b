"""Writes docs/api.md from the docstrings: python scripts/api.py"""

import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import hitopk

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
SCIKIT_LEARN = ("fit", "predict", "predict_proba")
HEADER = """\
# API reference

`scripts/api.py` writes this page from the docstrings. `help(name)` adds each argument and an
example. Bad values raise `ValueError`, and wrong types `TypeError`. A name after "also" is as
above, or as in scikit-learn.
"""


def entry(name, thing, *, called=True):
    """Return a name with its signature, less `self` and types, and its docstring's first line."""
    if called:
        kept = [
            parameter.replace(annotation=parameter.empty)
            for parameter in inspect.signature(thing).parameters.values()
            if parameter.name != "self"
        ]
        name += str(inspect.Signature(kept)).replace("'", '"')
    summary = " ".join(inspect.getdoc(thing).split("\n\n")[0].split())
    return f"`{name}`: {summary}"


def members(cls, seen):
    """Yield a line for each member that hitopk defines, and one for all the familiar ones."""
    if issubclass(cls, tuple):  # A named tuple's fields have no docstrings of their own.
        yield f"Its fields are {', '.join(f'`{name}`' for name in cls._fields)}."
        return
    ours = [base for base in cls.__mro__ if base.__module__.startswith("hitopk")]
    repeated = []
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        member = getattr(cls, name)
        if name.startswith("set_") or name.endswith("_"):
            continue  # scikit-learn's routing methods, and fitted state.
        line = entry(name, member, called=callable(member))
        if line in seen or (name in SCIKIT_LEARN and hasattr(cls, "fit")):
            repeated.append(f"`{name}`")
        else:
            seen.add(line)
            yield line
    if repeated:
        yield f"Also {', '.join(repeated)}."


def page():
    names = [module.name for module in pkgutil.iter_modules(hitopk.__path__)]
    public = [f"hitopk.{name}" for name in names if name[0] != "_" and name != "cli"]
    lines, things, seen = [HEADER], set(), set()
    for module in map(import_module, ["hitopk", *public]):
        lines += [f"## {module.__name__}", ""]
        repeated = [name for name in module.__all__ if getattr(module, name) in things]
        for name in module.__all__:
            if name in repeated:
                continue
            things.add(thing := getattr(module, name))
            # A class whose docstring has no parameters is not built by calling it.
            called = not inspect.isclass(thing) or "Parameters\n" in inspect.getdoc(thing)
            lines.append(f"- {entry(name, thing, called=called)}")
            if inspect.isclass(thing):
                lines += [f"  - {line}" for line in members(thing, seen)]
        if repeated:
            lines.append(f"- Also {', '.join(f'`{name}`' for name in repeated)}.")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
