"""The layout in which a code holds its parent's: 11 and 111, 1.2 and 1.2.10, 7100 and 7110."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from hitopk.io._names import first_few
from hitopk.io.taxonomy._cells import DEPTH, DETAIL, ID, SHOWN, WEAK, Cells, Column, Proposal
from hitopk.io.taxonomy._nodes import Draft

_LONGEST_CODE = 256


def propose_codes(cells: Cells) -> Iterator[Proposal]:
    """Find the columns in which most codes have a parent, and nearly all the others are tops."""
    least = 0.75  # Codes that repeat beside ones that do not refer to another classification.
    coded = [x for x in cells.columns if x.is_coded]
    for column in sorted(coded, key=lambda x: (x.holds(".*://.*"), not x.says(ID))):
        if column.variety < least or column.says(DETAIL) or column.holds("[/[].*"):
            continue
        parents = _parents(cells, column, [])
        if sum(map(bool, parents.values())) >= 0.4 * len(parents):
            # Ids that were merely handed out in turn can begin one another by chance.
            counted = column.holds(r"\D*[1-9]\d{0,8}") and len(set(map(len, parents))) > 1
            loose = counted and list(parents) != sorted(parents) and not _restart(column)
            lengths = {len(code) for code, parent in parents.items() if not parent}
            chance = loose and ("0" in "".join(parents) or max(map(len, parents)) < 3)
            if len(_strays(parents)) <= len(parents) / 20 and not (loose and len(lengths) > 1):
                columns = [column, cells.name_beside(column)]
                doubt = "" if _restart(column) else _crossing(cells, column, parents)
                least = least if chance else column.variety
                yield Proposal(WEAK if chance or doubt else SHOWN, "codes", columns, doubt)


def _restart(column: Column) -> str:
    """Describe where sorted codes start again, as 01 to 09 and then 10 do without their zeros."""
    numbers = [x for x in column.cells if x.isdigit()]
    falls = [(a, b) for a, b in pairwise(numbers[:-1]) if a > b]
    if len(falls) > 2 or any(x != str(int(x)) for x in numbers):
        return ""
    return next((f"{b} follows {a}" for a, b in falls if b in ("0", "1", "10") and a[1:]), "")


def _crossing(cells: Cells, code: Column, parents: dict[str, str | None]) -> str:
    """Describe a column of depths or of groups that some codes' parents contradict."""
    links = [(own, above) for own, above in parents.items() if above in code.values]
    for column in (x for x in cells.columns if x.is_full and 1 < len(x.values) < len(x.cells) / 2):
        group = dict(zip(code.cells, column.cells, strict=True))
        depths = column.says(DEPTH) and column.holds(r"\d+")
        odd = [(own, above) for own, above in links if (group[own] == group[above]) == depths]
        even = max(Counter(column.cells).values()) < 0.6 * len(column.cells)
        grouped = even and not column.says(DETAIL)
        if 0 < len(odd) < len(links) * (0.6 if depths else 0.4 * grouped):
            return "{!r} is under {!r} by its code, but not by {!r}".format(*odd[0], column.title)
    return ""


def read_codes(draft: Draft, code: Column, name: Column | None = None) -> None:
    """Read codes, with their names."""
    orphans: list[str] = []
    parents, cells = _parents(draft.cells, code, orphans), draft.cells
    if restart := _restart(code):
        raise ValueError(
            f"{draft.file}: the codes in {code.title!r} seem to have lost their leading zeros, "
            f"since {restart}. Save them as text."
        )
    if guesses := [f"{x} is under {parents[x] or 'the root'}" for x in orphans]:
        draft.notes.append(
            f"{draft.file}: some codes' parents have no row, so {first_few(guesses)}."
        )
    if strays := _strays(parents):
        draft.notes.append(
            f"{draft.file}: codes with no parent are at the top: {first_few(strays)}."
        )
    above = map(parents.get, code.cells)
    draft.from_links(zip(cells.lines, above, code.cells, cells.texts(name), strict=True))


def _parents(cells: Cells, column: Column, orphans: list[str]) -> dict[str, str | None]:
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


def _strays(parents: dict[str, str | None]) -> list[str]:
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
        stem = ""
        for end in range(min(len(low), _LONGEST_CODE) - 1, 0, -1):
            joined = (counted or end in marks) and code[end - 1 : end + 1].isdigit()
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
        cuts = [end, *range(width - 1, min(ends, default=1) - 1, -1)] * bool(end)
        stems = [x for cut in cuts if (x := digits[:cut].ljust(width, "0")) != digits]
        parents[code] = next((owners[x] for x in stems if x in owners), None)
        if stems and stems[0] not in owners:
            orphans.append(code)
            # SOC's 29-1221 is a tenth child of 29-1210: it follows 29-1218, or such another.
            full = owners.get(before) in orphans and before[:end] == digits[:end]
            if end == width - 1 and (full or (before[-1:] > "6" and int(digits) - int(before) < 5)):
                parents[code] = parents[owners[before]]
    return parents if ends else None
