"""What this Python makes of each character, as tables for the file.

Asking Python itself is what makes the compiled tokenizer agree with it on every
code point, whichever version of Unicode it has.
"""

import re
import sys
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk.serving._format import Tensors, strings, u32

_TOKEN, _SPOILER, _SPACE, _CASED, _CASE_IGNORABLE = (np.uint8(1 << bit) for bit in range(5))

_RUN = re.compile(
    r"""
    (?P<flags> \(\?[ua]\) )?
    (?P<boundary> \\b )?
    (?P<atom> \\[wWsSdD] | \[ \^? (?: [^\]\\] | \\. )+ \] )
    (?P<repeats> (?P=atom)* )
    (?: \+ | (?P<star> \* ) | \{ (?P<least> [0-9]+ ) , \} )
    (?(boundary) \\b )
    """,
    re.VERBOSE,
)


class Words(NamedTuple):
    """Words as the longest runs of `run` that are long enough and hold only `allowed`."""

    run: str
    allowed: str
    min_length: int


def parse_token_pattern(pattern: str) -> Words | None:
    """Return the words that `pattern` finds, if it is a run of one class of characters."""
    match = _RUN.fullmatch(pattern)
    if match is None:
        return None
    flags, atom = match["flags"] or "", match["atom"]
    least = 0 if match["star"] else int(match["least"] or 1)
    least += len(match["repeats"]) // len(atom)
    words = Words(flags + (r"\w" if match["boundary"] else atom), flags + atom, least)
    within_runs = not (_matching(words.allowed) & ~_matching(words.run)).any()
    return words if least and within_runs else None


def alphabet(
    name: str, words: Words | None, lowercase: bool, strip: Callable[[str], str] | None
) -> Tensors:
    """Return the tensors that classify and fold characters."""
    flags = _SPACE * _matching(r"\s")
    if words is not None:
        run = _matching(words.run)
        flags |= _TOKEN * run | _SPOILER * (run & ~_matching(words.allowed))
    if lowercase:
        flags |= _case_flags()
    changes = np.append(0, np.flatnonzero(np.diff(flags)) + 1)
    folds = _folds(lowercase, strip)
    return {
        f"{name}.flag_starts": u32(changes),
        f"{name}.flags": flags[changes],
        f"{name}.unfolded": u32(list(map(ord, folds))),
        **strings(f"{name}.folded", folds.values()),
    }


def _every_character() -> str:
    codes = np.arange(sys.maxunicode + 1, dtype="<u4")
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _assigned() -> str:
    """Return the characters that can have a case or a decomposition."""
    unused = {"Cn", "Co", "Cs"}
    return "".join([c for c in _every_character() if unicodedata.category(c) not in unused])


@cache
def _matching(atom: str) -> NDArray[np.bool_]:
    """Return whether each code point matches a class of characters."""
    matches = np.zeros(sys.maxunicode + 1, bool)
    for run in re.finditer(f"{atom}+", _every_character()):
        matches[run.start() : run.end()] = True
    return matches


@cache
def _case_flags() -> NDArray[Any]:
    """Return the properties that `unicodedata` lacks, as `str.lower` shows them on a sigma."""
    flags = np.zeros(sys.maxunicode + 1, np.uint8)
    for character in _assigned():
        if f"A{character}Σ".lower()[-1] == "ς":
            cased = f"{character}Σ".lower()[-1] == "ς"
            flags[ord(character)] = _CASED if cased else _CASE_IGNORABLE
    return flags


@cache
def _folds(lowercase: bool, strip: Callable[[str], str] | None) -> dict[str, str]:
    """Return what each character past ASCII becomes, where that is not itself or dropped.

    One character at a time gives what a whole text would: normalising reorders only
    combining marks, and both ways of stripping accents drop those.
    """
    folds, drops = {}, drops_the_rest(strip)
    for character in _assigned()[128:]:
        folded = character.lower() if lowercase else character
        folded = folded if strip is None else strip(folded)
        if folded != ("" if drops else character):
            folds[character] = folded
    return folds


def drops_the_rest(strip: Callable[[str], str] | None) -> bool:
    """Return whether stripping drops the characters that it has no ASCII for."""
    return strip is not None and not strip("\uffff")
