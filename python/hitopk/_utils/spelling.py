"""The hint in an error about a name that is not known."""

from collections.abc import Callable, Iterable
from itertools import repeat
from operator import contains
from typing import Any

import numpy as np

from hitopk._utils.checks import quote

# difflib's time is cubic in a name's length at worst. So it sees only the ends of a long name,
# and only so many characters of the known names: those with the most pieces in common.
_END, _CHARACTERS, _PIECES = 64, 1024, 12


def did_you_mean(
    name: object, known: Iterable[Any], *, spell: Callable[[Any], str] = str, cutoff: float = 0.6
) -> str:
    """Return a sentence that suggests the closest known name, or "" if none is close.

    Names are compared as `spell` writes them, and are close from the similarity `cutoff` on.
    """
    from difflib import get_close_matches

    text, names = _ends(spell(name)), list(known)
    spellings = [_ends(spell(other)) for other in names]
    size = max(2, len(text) // _PIECES)
    shared = np.zeros(len(names), np.intp)
    for start in np.unique(np.linspace(0, max(len(text) - size, 0), _PIECES, dtype=int)):
        shared += np.fromiter(map(contains, spellings, repeat(text[start : start + size])), bool)
    lengths = np.fromiter(map(len, spellings), np.intp)
    best = np.lexsort((abs(lengths - len(text)), -shared))[: _CHARACTERS // max(len(text), 1)]
    shortlist = {spellings[place]: names[place] for place in best[::-1]}
    close = get_close_matches(text, shortlist, n=1, cutoff=cutoff)
    return f" Did you mean {quote(shortlist[close[0]])}?" if close else ""


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _END else text[:_END] + text[-_END:]
