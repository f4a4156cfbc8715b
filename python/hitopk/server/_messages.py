"""The bodies of requests and answers, and their limits."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, WithJsonSchema

MAX_BODY_BYTES = 4 * 2**20
MAX_ROWS = 1000
MAX_K = 100
MAX_PICKS = 20_000
"""Rows times k, which bounds the size of an answer."""
MAX_TEXT = 10_000
MAX_LABELS = 1000

# `Suggester.read` checks rows and `Catalog.find` labels, since both depend on the model.
Row = Annotated[Any, WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "object"}]})]
NodeId = int | Annotated[str, StringConstraints(max_length=MAX_TEXT)]
NodeIds = Annotated[list[NodeId], Field(max_length=MAX_LABELS)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^\P{Cc}*$"),
]


class Refusal(Exception):
    """A request that cannot be met, with the HTTP status that says why."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class _Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Suggest(_Body):
    """Rows to suggest classes for. Each is a text, or an object with a key for each input."""

    rows: Annotated[list[Row], Field(min_length=1, max_length=MAX_ROWS)]
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 5
    within: NodeIds | None = None
    exclude: NodeIds | None = None


class Search(_Body):
    """Words of a name, or the start of a code."""

    text: Annotated[str, StringConstraints(max_length=200)]


class Choice(_Body):
    """A label that someone chose, the labels on their screen, and the model that put them there."""

    label: NodeId
    shown: NodeIds | None = None
    model: Name | None = None


class Pick(Choice):
    """A choice for any row. `id` is the client's own key, which makes a retry safe."""

    id: Name | int
    row: Row
    by: Name | None = None


class Coder(_Body):
    """A person who works on the queue."""

    by: Name


class Turn(Coder):
    """A person, and the number of a row of the queue."""

    number: Annotated[int, Field(ge=1, lt=2**31)]


class Accept(Turn, Choice):
    """A choice for a row of the queue."""


class Node(BaseModel):
    id: str
    name: str


class Suggestion(BaseModel):
    label: int | str
    name: str
    path: list[Node]
    probability: float
    reward: float


class Result(BaseModel):
    status: Literal["index", "auto", "review", "unknown"]
    decision: int | str | None
    expected_loss: float | None
    picks: list[Suggestion]


class Suggestions(BaseModel):
    model: str
    results: list[Result]


class Columns(BaseModel):
    """One text's suggestions."""

    labels: list[int | str]
    rewards: list[float]
    probabilities: list[float]
    paths: list[list[Node]]
    no_features: bool


class Found(BaseModel):
    label: int | str
    name: str
    path: list[Node]
    is_branch: bool


class Recorded(BaseModel):
    """`added` is false for a retry."""

    id: int | str
    added: bool


class Problem(BaseModel):
    """Why a request was not met."""

    detail: str
