"""Finds the labels that are really lists of labels."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from hitopk import _core
from hitopk._utils.checks import without_surrogates


def lists_among(labels: Collection[Any], sep: str, marks: str) -> Iterator[str]:
    """Yield each label that is two paths with one of `marks` between them.

    A name may hold any mark, so the other labels must know one side or the other.
    """

    def path(text: str) -> tuple[str, ...]:
        return tuple(_core.fold(name) for name in without_surrogates(text).split(sep))

    texts = [label for label in labels if isinstance(label, str)]
    paths = set(map(path, texts))
    tops = {each[0] for each in paths}
    for text in texts:
        for mark in re.finditer(rf"(?!{re.escape(sep)})[{re.escape(marks)}]", text):
            left, right = path(text[: mark.start()]), path(text[mark.end() :])
            is_known = right[0] in tops or (left in paths and mark[0] in ";|\n")
            if (is_known and len(left) > 1 < len(right)) or {left, right} <= paths:
                yield text
                break
