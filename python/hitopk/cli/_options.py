"""The options that several commands share, and how a message spells an option."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from hitopk._utils.errors import Message, Remedy
from hitopk.cli._command import Argument, Option

_FLAGS = {
    "columns": "--layout-column",
    "calibrator": "--held-out",
    "dag": "--dag to `hitopk decode` or `hitopk info`",
}
"""The flags that are not simply Python's keywords."""


class Method(StrEnum):
    kh = "kh"
    h_only = "h_only"
    k_only = "k_only"


class Format(StrEnum):
    csv = "csv"
    tsv = "tsv"
    jsonl = "jsonl"
    xlsx = "xlsx"
    parquet = "parquet"


def parse_costs(text: str | None) -> list[float] | None:
    """Read "100,20" as one cost per depth."""
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--costs is {text!r}, and it must be numbers such as 100,20") from None


def with_flags(message: object) -> str:
    """Return an error, a warning or a part of one as text, with each remedy spelled as flags."""
    if isinstance(message, Message):
        return "".join(map(with_flags, message.parts))
    if not isinstance(message, Remedy):
        return str(message)
    words = []
    for name, given in message.options.items():
        for value in given if isinstance(given, list) else [given]:
            words.append(_FLAGS.get(name, f"--{name.replace('_', '-')}"))
            if isinstance(value, tuple):
                words.append(",".join(map(str, value)))
            elif type(value) in (str, int):
                words.append(shlex.quote(str(value)))
    return " ".join(words)


Model = Annotated[Path, Argument(help="A file that `hitopk fit` or `model.save` wrote.")]
Columns = list[str] | None
K = Annotated[int, Option("-k", min=1, metavar="K", help="The number of picks.")]
Costs = Annotated[
    str | None,
    Option(help="The loss for going wrong at each depth, from the top, as in 100,20."),
]
MinReward = Annotated[
    float | None,
    Option(min=0, help="Stop at the first pick whose reward is below this, which may leave none."),
]
Methods = Annotated[
    Method,
    Option(
        help="kh is Algorithm K-H: the K classes that together have the lowest expected loss, "
        "where a near miss costs less than a far one. k_only is the plain top-K, and h_only the K "
        "that would each be best alone."
    ),
]
Confidence = Annotated[
    float | None,
    Option(help="Add the deepest node that has at least this probability, as the column `sure`."),
]
Output = Annotated[
    Path | None, Option("--output", "-o", help="Where to write, in place of standard output.")
]
Formats = Annotated[
    Format | None, Option("--format", help="By default, what the output's name implies, or csv.")
]
Encoder = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The name or folder of the model's encoder. By default, the local cache's.",
    ),
]
NewRows = Annotated[
    bool, Option(help="Treat the rows as new, even where they repeat the training texts.")
]
