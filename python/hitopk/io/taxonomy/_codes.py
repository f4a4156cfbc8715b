"""The layout in which a code holds its parent's: 11 and 111, 1.2 and 1.2.10, 7100 and 7110."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from hitopk.io._names import Names, first_few
from hitopk.io.taxonomy._cells import Cells, Column
from hitopk.io.taxonomy._nodes import Draft

_LONGEST_CODE = 256
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_MANGLED = re.compile(rf"\d([.,]\d+)?E[-+]\d+|\d\d?-{_MONTH}|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d")


def read_codes(
    draft: Draft, code: Column, name: Column | None = None, *, levels: Sequence[int] | None
) -> None:
    """Read codes, with their names. `levels` are the lengths of the groups' codes."""
    cells, orphans = draft.cells, list[str]()
    refuse_mangled(cells, code)
    rows = list(zip(cells.lines, code.cells, cells.texts(name), strict=True))
    if levels or (draft.sep != ">" and any(draft.sep in x for x in code.values)):
        if levels:
            paths = code_paths(dict(zip(code.cells, cells.lines, strict=True)), levels, draft.file)
        else:
            paths = {x: _stems(x, draft.sep, code.values) for x in code.cells}
        return draft.from_links(
            (line, above, node, called if node == own else "")
            for line, own, called in rows
            for above, node in zip((None, *paths[own]), paths[own], strict=False)
        )
    if fall := restart(code):
        raise lost_zeros(cells, code, fall)
    parents = code_parents(cells, code, orphans)
    if guesses := [f"{x} is under {parents[x] or 'the root'}" for x in orphans]:
        draft.notes.append(
            f"{draft.file}: some codes' parents have no row, so {first_few(guesses)}."
        )
    if alone := strays(parents):
        draft.notes.append(
            f"{draft.file}: codes with no parent are at the top: {first_few(alone)}."
        )
    draft.from_links((line, parents.get(own), own, called) for line, own, called in rows)


def check_levels(levels: Iterable[int]) -> list[int]:
    """Return the lengths of the levels' codes, which must rise."""
    levels = list(levels)
    if not levels or not all(isinstance(b, int) and a < b for a, b in pairwise([0, *levels])):
        raise ValueError(f"the code levels are {levels}, and they must be rising lengths, as 1,2,4")
    return levels


def code_paths(lines: dict[str, int], levels: Sequence[int], file: str) -> dict[str, Names]:
    """Return each code's groups and then the code. A level's length counts letters and digits."""
    paths, longest = {}, re.sub(r"[^\W_]", "9", max(lines, key=len))
    for code, line in lines.items():
        ends = [match.end() for match in re.finditer(r"[^\W_]", code)]
        if not longest.startswith(re.sub(r"[^\W_]", "9", code)):
            raise ValueError(
                f"{file}, line {line}: {code!r} is not laid out as {max(lines, key=len)!r} is, so "
                "their levels have no fixed lengths. Give their separator as sep instead."
            )
        if len(ends) < levels[-1] and len(ends) not in levels:
            raise ValueError(
                f"{file}, line {line}: the code {code!r} has {len(ends)} letters and digits, and "
                "no level has. Has it lost a leading zero?"
            )
        paths[code] = (*(code[: ends[level - 1]] for level in levels if level < len(ends)), code)
    return paths


def refuse_mangled(cells: Cells, column: Column) -> None:
    """Refuse codes of which a spreadsheet has made some into numbers or dates."""
    rows = zip(cells.lines, column.cells, strict=True)
    found = [f"{x} (line {line})" for line, x in rows if _MANGLED.fullmatch(x)]
    are_dates = all(re.match(r"\d{4}-", x) for x in found)  # Then most must be codes.
    if 0 < len(found) < len(column.filled) / (2 if are_dates else 1):
        raise ValueError(
            f"{cells.file}: a spreadsheet seems to have turned codes in {column.title!r} into "
            f"numbers or dates: {first_few(found)}. Import the original with that column as text."
        )


def lost_zeros(cells: Cells, column: Column, sign: str) -> ValueError:
    """Return the error for codes that were saved as numbers."""
    return ValueError(
        f"{cells.file}: the codes in {column.title!r} seem to have lost their leading zeros, "
        f"since {sign}. Save them as text."
    )


def last_numbers(codes: Iterable[str]) -> list[set[int]]:
    """Return the numbers after the last dot, for each stem that has both x.1 and x.10."""
    numbers = defaultdict(set)
    for found in filter(None, (re.fullmatch(r"(.*\.)([1-9]\d{0,8})\.?", x) for x in codes)):
        numbers[found[1]].add(int(found[2]))
    return [x for x in numbers.values() if x >= {1, 10}]


def _stems(code: str, sep: str, known: set[str]) -> Names:
    """Return a code as far as each separator, and then whole. A group's may end in one."""
    cuts = re.finditer(f"{re.escape(sep)}(?=.)", code[:_LONGEST_CODE])
    return (*(code[: x.end() if code[: x.end()] in known else x.start()] for x in cuts), code)


def restart(column: Column) -> str:
    """Describe where sorted codes start again, as 01 to 09 and then 10 do without their zeros."""
    numbers = [x for x in column.cells if x.isdigit()]
    falls = [(a, b) for a, b in pairwise(numbers[:-1]) if a > b]
    if len(falls) > 2 or any(x != str(int(x)) for x in numbers):
        return ""
    return next((f"{b} follows {a}" for a, b in falls if b in ("0", "1", "10") and a[1:]), "")


def code_parents(cells: Cells, column: Column, orphans: list[str]) -> dict[str, str | None]:
    """Return each code's parent, in the order of the rows. Guessed ones are added to `orphans`."""
    codes = list(dict.fromkeys(column.filled))
    parents = _unpadded(codes, orphans) or _prefixed(codes)
    # ESCO's 2654.1 is under the group 2654, which has no row but stands in another column.
    stems = {x: x.rpartition(".")[0] for x in codes if not parents[x]}
    if len(stems) < len(codes) and set(stems.values()) in (x.values for x in cells.columns):
        return parents | stems
    # NACE and ISIC put each lettered section on the row above its first numbered division.
    used = set(parents.values())
    tops = [code for code in codes if not parents[code]]
    lettered = {x for x in tops if x not in used and re.fullmatch(r"(?i:section )?[A-Z]+", x)}
    numbered = [x for x in tops if x not in lettered]
    kinds = "".join("s" if x in lettered else "n" if x[0].isdigit() else "?" for x in tops)
    if re.fullmatch("(sn+)+", kinds) and numbered == sorted(numbered):
        for before, code in pairwise(tops):
            parents[code] = None if code in lettered else parents[before] or before
    return parents


def strays(parents: dict[str, str | None]) -> list[str]:
    """Return the codes with no parent that are not written as the top codes are."""
    used, shapes = set(parents.values()), {x: re.sub(r"\d", "9", x) for x in parents}
    tops = [shapes[x] for x in parents if x in used and not parents[x]]
    usual, numbered = min(map(len, tops), default=0), all(x[0] == "9" for x in tops)
    return [
        code
        for code, parent in parents.items()
        if not (parent or _span(code))
        if len(code) > usual + 1
        or re.search(r"\d\.\d+$", code)
        or (numbered and code.isalpha() and code not in used)
    ]


def _span(code: str) -> tuple[str, str] | None:
    """Return the ends of a range such as NAICS's 31-33 or ICD's A00-A09."""
    ends = re.fullmatch(r"([A-Z]?\d\w{1,2})[-–]([A-Z]?\d\w{1,2})", code)
    return (ends[1], ends[2]) if ends and len(ends[1]) == len(ends[2]) else None


def _prefixed(codes: Sequence[str]) -> dict[str, str | None]:
    """Give each code the longest other code that begins it, or else the narrowest range."""
    # A group may end in a wild card: MSC's 03-XX and 03Bxx, or PACS's 02.10.-v and 87.14.E-.
    wild = r"(?i:(?<=.)-?xx|(?<=\d\.)-[a-z])$|(?<=\d\.)([A-Z])-$" + r"|0\.$" * ("00." in codes)
    owners = {x: c for c in codes for x in (c, re.sub(wild, lambda m: (m[1] or "").lower(), c))}
    owners |= {code.rstrip(".-"): code for code in codes}
    places = {stem: place for place, stem in enumerate(owners)}
    spans = {code: ends for code in codes if (ends := _span(code))}
    if len(spans) > 1000 or any(
        places.get(x[0], len(places)) < places[c] for c, x in spans.items()
    ):
        spans = {}  # 01-02 after 01 is its child.
    # Where 1 goes on as 1.1, a digit after it makes another number: 10 is not under 1.
    marks = {x.start() for c in codes if c not in spans for x in re.finditer(r"[-./](?=.)", c)}

    widest = max((len(low) for low, _ in spans.values()), default=0)

    def parent(code: str, counted: bool) -> str | None:
        low, high = spans.get(code, (code, code))
        words = re.finditer(r"(?<=[-./])[A-Za-z]+(?![^-./])", code)
        stem, within_words = "", {end for x in words for end in range(x.start() + 1, x.end())}
        for end in range(min(len(low), _LONGEST_CODE) - 1, 0, -1):
            joined = (counted or end in marks) and code[end - 1 : end + 1].isdigit()
            # Letters after a separator count on too: 1.A.aa follows 1.A.z, and 2.ii follows 2.i.
            joined |= end in within_words and owners.get(code[:end]) == code[:end]
            if not joined and owners.get(code[:end], code) != code and high[:end] == low[:end]:
                stem = code[:end]
                break
        around = [
            x
            for x, (a, b) in (spans.items() if len(stem) < widest else ())
            if a <= low and high[: len(b)] <= b and x != code and len(a) > len(stem)
        ]
        around.sort(key=lambda x: spans[x][1])
        return max(around, key=lambda x: spans[x][0], default=owners.get(stem) if stem else None)

    parents = {code: parent(code, False) for code in codes}
    # 1.10 may follow 1.9, as in an outline or a row number, rather than refine 1.1. The codes
    # 11 to 19 under 1 follow one another too, but they never pass through 10 or 20.
    links = ((x.rstrip("."), len(up.rstrip("."))) for x, up in parents.items() if up)
    longer = [x for x, end in links if x[end - 1 : end + 1].isdigit()]
    numbers = [re.fullmatch(r"(.*\D|)([1-9]\d{1,8})", code) for code in longer]
    following = sum(f"{x[1]}{int(x[2]) - 1}" in owners for x in numbers if x) / (len(longer) or 1)
    passes_nine = any(x and x[2][-1] == "0" and f"{x[1]}{int(x[2]) - 1}" in owners for x in numbers)
    padded = any(re.search(r"(?<!\d)0\d", code) for code in longer)
    counted = passes_nine and following > (0.8 if padded else 0.5)
    runs = last_numbers(codes)  # An outline may skip a number or two.
    counted |= not padded and sum(map(len, runs)) > 0.75 * sum(map(max, runs))
    # Ids that are joined into a path, as 1/32/3237, come in many widths.
    counted |= len({len(x[-1]) for c in codes if len(x := re.split(r"[./]", c)) > 2}) > 3
    return {code: parent(code, True) for code in codes} if counted else parents


def _unpadded(codes: Sequence[str], orphans: list[str]) -> dict[str, str | None] | None:
    """Find the parents of codes that zeros fill to one width, perhaps before a check digit."""
    bare = [re.fullmatch(r"(?:\w+:)?(\d\d-?\d{1,10})(-\d)?", x.replace(" ", "")) for x in codes]
    owners = {x[1].replace("-", ""): code for x, code in zip(bare, codes, strict=True) if x}
    width = len(next(iter(owners), ""))
    if len(owners) < len(codes) or {len(x) for x in owners} != {width}:
        return None
    if int(max(owners)) - int(min(owners)) < 2 * len(owners):  # Serial numbers.
        return None

    def fit(start: int, end: int) -> float:
        """Return the share of longer codes that have a node up to `end`, with digits of its own."""
        below = [x for x in owners if x[end:].strip("0")]
        below = [x for x in below if not start or x[:start].ljust(width, "0") in owners]
        own = (x for x in below if not start or x[start:end].strip("0"))
        return sum(x[:end].ljust(width, "0") in owners for x in own) / (len(below) or 1)

    # Where the levels end: as many as fit, the best fitting, and then the latest.
    chains: list[tuple[float, tuple[int, ...]]] = [(0, (0,))]
    for end in range(1, width):
        fits = [(fit(x[-1], end), score, x) for score, x in chains if end - x[-1] <= 3]
        longer = [(score + share, (*x, end)) for share, score, x in fits if share >= 0.93]
        chains += [max(longer)] if longer else []
    ends = max(chains)[1][:0:-1]
    parents: dict[str, str | None] = {}
    for (digits, code), before in zip(owners.items(), ["", *owners], strict=False):
        end = next((x for x in ends if digits[x:].strip("0")), 0)
        # A group may take more digits than its level's others, as SOC's 15-1200 does.
        upper = next((x for x in ends if x < end), end)
        cuts = [end, *range(width - 1, end, -1), upper, *range(end, min(ends, default=1) - 1, -1)]
        stems = [x for cut in cuts * bool(end) if (x := digits[:cut].ljust(width, "0")) != digits]
        parents[code] = next((owners[x] for x in stems if x in owners), None)
        if stems and stems[0] not in owners:
            orphans.append(code)
            # SOC's 29-1221 is a tenth child of 29-1210: it follows 29-1218, or such another.
            full = owners.get(before) in orphans and before[:end] == digits[:end]
            if end == width - 1 and (full or (before[-1:] > "6" and int(digits) - int(before) < 5)):
                parents[code] = parents[owners[before]]
    return parents if ends else None
