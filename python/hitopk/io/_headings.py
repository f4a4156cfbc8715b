"""What a column's heading and values hint at."""

import re
from collections.abc import Sequence

from hitopk.io._names import fold

# What a heading hints at, once it is in lower case with spaces between its words.
PARENT = r"(\w+ )?(parent|broader|hypernym)s?( \w+){0,3}|pid|parent(id|code)|sub ?(class|type) of"
CHILD = r"(child(ren)?|narrower|sub ?(categor|class|type)\w*)( (id|code|uri)s?)?"
ID = r"(\w+ ){0,3}(id|q?code|key|gid|uid|uri|notation)|child|node"
NAME = r"(\w+ ){0,3}(name|title|label|term)( \w\w){0,2}|text"
INDEX = r"|(unnamed|seq|sort|row|line)\b.*|index|idx|no|nr"
DEPTH = r"(\w+ )?(level|lvl|depth|indent|ebene|niveau|nivel)"
NOTE = r"(\w+ )*(description|definition|note|comment|remark|example|synonym|keyword)s?( \w\w){0,2}"
DETAIL = rf"{NOTE}|{DEPTH}|(\w+ )*(url|count|date|status|version|language|split|attributes?|alt .*)"
NUMBERED = (
    r"(?:\w+ )?(?:level|lvl|tier|l|cat|category|rank|depth|ebene|niveau)(?: name| id)? ?(\d+)"
)
TIER = (
    r"(\w+ )?(sub ?|super ?)*(category|class|group|sector|topic|section|division|segment|family)"
    r"|(sub ?|super|infra)?(kingdom|phylum|class|order|tribe|genus|species|major)"
    r"|(\w+ )?region|department|minor|industry|chapter|domain"
)
_OTHER = r"(\w+ )?(type|path|taxonomy)|breadcrumbs?|source|target|from|to"
_HEADINGS = [PARENT, ID, NAME, DETAIL, f"{NUMBERED}.*", rf"({TIER})( \w\w)?", _OTHER]


def words(heading: str) -> str:
    """Return a heading as the patterns above expect it."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))))


def is_heading(cell: str, patterns: Sequence[str] = _HEADINGS) -> bool:
    """Whether a cell reads as the name of a column."""
    return len(cell) < 60 and any(re.fullmatch(pattern, words(cell)) for pattern in patterns)


def is_header(cells: Sequence[str]) -> bool:
    """Whether most of a row's cells read as the names of columns."""
    cells = list(filter(None, cells))
    return sum(map(is_heading, cells)) > len(cells) / 2


def looks_coded(values: Sequence[str]) -> bool:
    """Whether most values are ids rather than names: one word, with a digit or a scheme."""
    sample = values[:: 1 + len(values) // 1000]
    coded = sum(" " not in value and bool(re.search(r"\d|://|^/", value)) for value in sample)
    return coded > len(sample) / 2
