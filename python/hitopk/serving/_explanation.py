"""Why a class stands where it does among a row's picks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hitopk._decoding.decoder import Decoder
from hitopk._utils.display import as_html

_SHOWN_WORDS = 4


class Level(NamedTuple):
    """A node on the path to a class: see `Explanation`."""

    node: Any
    name: Any
    probability: float
    conditional: float
    reward: float
    covered_by: Any
    words: dict[str, float]


class Explanation(NamedTuple):
    """Why a class stands where it does among a row's picks. Print it for a table.

    Attributes
    ----------
    label
        The class.
    rank : int
        Its place among K-H's picks, from 1.
    probability : float
    reward : float
        The sum of the levels' rewards.
    levels : tuple
        One for each node on its path, from the top. A class at an inner node has one more,
        for itself apart from the classes under it. Each has:

        - `node` and `name`
        - `probability`: the total at or under the node
        - `conditional`: the same, given the level above
        - `reward`: the node's weight times its probability, or 0 if it is covered
        - `covered_by`: the earlier pick that had that reward, or None
        - `words`: for each word, how far the logarithm of the node's odds against its
          siblings falls without it, the heaviest first. A negative one speaks against
          the node. An input that is not text counts whole, under its name, and
          so does an encoder's reading of the text, as "(embedding)".
    """

    label: Any
    rank: int
    probability: float
    reward: float
    levels: tuple[Level, ...]

    def __str__(self) -> str:
        lines = [[name, *cells] for name, cells in self._columns().items()]
        padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in lines]
        title = (
            f"{self.label} is pick {self.rank}, with probability {self.probability:.3g} and "
            f"reward {self.reward:.3g}."
        )
        return "\n".join([title, *("  ".join(row).rstrip() for row in zip(*padded, strict=True))])

    def _repr_html_(self) -> str:
        return as_html(self._columns())

    def _columns(self) -> dict[str, list[str]]:
        levels, nodes = self.levels, [None, *(level.node for level in self.levels)]
        return {
            "level": [
                f"{x.name}{' itself' * (x.node == nodes[at])}" for at, x in enumerate(levels)
            ],
            "probability": [f"{x.probability:.3f}" for x in levels],
            "given parent": [f"{x.conditional:.3f}" for x in levels],
            "reward": [
                f"{x.reward:.3g}" if x.covered_by is None else f"went to {x.covered_by}"
                for x in levels
            ],
            "words": [
                ", ".join(f"{word} {x.words[word]:+.2f}" for word in [*x.words][:_SHOWN_WORDS])
                for x in levels
            ],
        }


def explanation_from(
    decoder: Decoder, inputs: Mapping[Any, str], column: int, position: int, levels: list[Any]
) -> Explanation:
    """Put labels to what the core found. `inputs` has the model's columns and their kinds."""
    graph, columns, named = decoder._graph, list(inputs.items()), []

    def call(place: int, word: str | None) -> str:
        key, kind = columns[place]
        if kind == "text" and word is None:
            return "(embedding)"
        name = key if isinstance(key, str) else f"column {key}"
        return name if word is None else word if len(inputs) == 1 else f"{name}: {word}"

    for node, probability, conditional, reward, earlier, evidence in levels:
        covered_by = None if earlier is None else decoder.classes[earlier]
        words = {call(place, word): weight for place, word, weight in evidence}
        figures = (probability, conditional, reward)
        named.append(Level(graph.key(node), graph.names[node], *figures, covered_by, words))
    probability, reward = named[-1].probability, sum(level.reward for level in named)
    return Explanation(decoder.classes[column], position + 1, probability, reward, tuple(named))
