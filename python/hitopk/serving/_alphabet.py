"""What this Python makes of each character, as tables for the file.

Asking Python itself is what makes the compiled tokenizer agree with it on every
code point, whichever version of Unicode it has.
"""

import re
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple
from unicodedata import category as category_of
from unicodedata import is_normalized, normalize

import numpy as np
from numpy.typing import NDArray

from hitopk.serving._format import Tensors, strings, u32

_TOKEN, _SPOILER, _SPACE, _CASED, _CASE_IGNORABLE, _ACCENT, _ALONE = 1 << np.arange(7, dtype="u1")

# Marks that writers often leave out: the accents of Latin, Greek and Cyrillic, the vowel
# points of Hebrew and Arabic, and invisible hints on hyphens, joins and glyphs.
_ACCENTS = (
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"
    "\u1ab0-\u1aff\u1dc0-\u1dff\xad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff]"
)
_IDEOGRAPHS = "[\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003ffff]"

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
    """Return the tensors that classify and fold characters as scikit-learn does."""
    flags = _SPACE * _matching(r"\s")
    if words is not None:
        run = _matching(words.run)
        flags |= _TOKEN * run | _SPOILER * (run & ~_matching(words.allowed))
    if lowercase:
        flags |= _case_flags()
    return _tensors(name, flags, _folds(lowercase, strip))


@cache
def own_alphabet() -> Tensors:
    """Return the tensors of hitopk's own features: without case, and with marks set apart.

    Every mark is part of its word. Only accents may be dropped, since a vowel sign or a
    voicing mark is as much a letter as any.
    """
    every = _every_character()
    folds: dict[str, str] = {}
    flags = _TOKEN * _matching(r"[^\W_]")
    marks = np.flatnonzero(flags[:0x20000] == 0).tolist()
    flags[[code for code in marks if category_of(every[code])[0] == "M"]] = _TOKEN
    for start in range(128, 0x30000, 128):
        block = every[start : start + 128]
        if not is_normalized("NFKD", block) or block.casefold() != block:
            folded = (normalize("NFKD", normalize("NFKD", one).casefold()) for one in block)
            folds |= {one: other for one, other in zip(block, folded, strict=True) if one != other}
    flags |= _SPACE * _matching(r"[\s_]") | _ALONE * _matching(_IDEOGRAPHS)
    return _tensors("alphabet", flags | (_ACCENT | _TOKEN) * _matching(_ACCENTS), folds)


def _tensors(name: str, flags: NDArray[Any], folds: dict[str, str]) -> Tensors:
    changes = np.append(0, np.flatnonzero(np.diff(flags)) + 1)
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
    every = _every_character()
    planes = every[:0x40000] + every[0xE0000:0xF0000]  # The rest are private or empty.
    return "".join([c for c in planes if category_of(c) not in {"Cn", "Co", "Cs"}])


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
