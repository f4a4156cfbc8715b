"""Finds the hierarchy in codes such as 11, 111, 1111 or 1, 1.2, 1.2.10."""

import re
from collections.abc import Sequence

_LAST_NUMBER = re.compile(r"(.*?)([1-9]\d{1,8})")
_LONGEST_CODE = 256


def looks_coded(values: Sequence[str]) -> bool:
    """Whether most values are ids rather than names: one word, with a digit or a scheme."""
    coded = sum(" " not in value and bool(re.search(r"\d|://", value)) for value in values)
    return coded > len(values) / 2


def code_parents(codes: Sequence[str]) -> list[str | None]:
    """Return each code's parent: the longest other code that begins it."""
    owners = {code: code for code in codes}
    owners.update({code.rstrip("."): code for code in codes})
    for code in codes:
        # NAICS has sectors such as "31-33", which is the parent of 311 and of 339.
        if (span := re.fullmatch(r"(\d\d)[-–](\d\d)", code)) and span[1] not in owners:
            for number in range(int(span[1]), int(span[2]) + 1):
                owners.setdefault(f"{number:02}", code)

    counted = _counts_past_nine(codes)
    # Where 1 goes on as 1.1, a digit after it makes another number: 10 is not under 1.
    dots = {dot.start() for code in codes for dot in re.finditer(r"\.(?=.)", code)}
    parents: list[str | None] = []
    for code in codes:
        ends = range(min(len(code), _LONGEST_CODE) - 1, 0, -1)
        stems = (
            code[:end]
            for end in ends
            if not ((counted or end in dots) and code[end - 1 : end + 1].isdigit())
        )
        parents.append(next((owners[s] for s in stems if owners.get(s, code) != code), None))
    return parents


def _counts_past_nine(codes: Sequence[str]) -> bool:
    """Whether 1.10 follows 1.9, as in an outline or a row number, rather than refining 1.1."""
    known = {code.rstrip(".") for code in codes}
    numbered = [match for code in known if (match := _LAST_NUMBER.fullmatch(code))]
    numbered = [match for match in numbered if not match[1][-1:].isdigit()]
    following = sum(f"{match[1]}{int(match[2]) - 1}" in known for match in numbered)
    # 11 to 19 under 1 follow one another too, but they never pass through 10 or 20.
    return following > 0.8 * len(numbered) and any(match[2][-1] == "0" for match in numbered)


def are_nested(codes: Sequence[str]) -> bool:
    """Whether prefixes explain the codes: nearly all but the shortest have a parent."""
    if not looks_coded(codes) or len(set(codes)) < 0.9 * len(codes):
        return False
    parents = code_parents(codes)
    used = set(parents)
    top = min((len(code) for code in codes if code in used), default=0)
    strays = sum(
        parent is None and code not in used and len(code) > top + 1
        for code, parent in zip(codes, parents, strict=True)
    )
    return sum(map(bool, parents)) >= len(codes) / 2 and strays <= len(codes) / 20
