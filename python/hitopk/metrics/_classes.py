"""The decoder for a model's classes, where the taxonomy may have to come from the labels."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from hitopk._decoding.decoder import Decoder, list_classes
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._taxonomy.weights import NodeWeights, core_weights, resolve_weights
from hitopk._utils.checks import as_list


def plain_labels(labels: Any) -> list[Any]:
    """Return labels as a list, with the bools and whole floats that scikit-learn allows as ints."""
    return [
        int(label)
        if isinstance(label, bool) or (isinstance(label, float) and label.is_integer())
        else label
        for label in as_list(labels, "the labels")
    ]


def check_loss(taxonomy: Taxonomy | None, costs: Any, weights: NodeWeights | None) -> None:
    """Refuse what is wrong with a loss whatever the labels, before a long fit finds it."""
    if taxonomy is None:
        if costs is None:
            return
        taxonomy = Taxonomy.from_paths(["any"])
    if not isinstance(costs, Iterator):  # That can be read only once.
        core_weights(taxonomy, resolve_weights(taxonomy, costs, weights))


def make_decoder(
    classes: Any,
    *,
    taxonomy: Taxonomy | None,
    costs: Iterable[float] | None,
    weights: NodeWeights | None,
    sep: str,
    y_true: Iterable[Any] = (),
    warn: bool = False,
) -> Decoder:
    """Return the decoder of `classes`.

    Without a taxonomy, the classes are paths, and they alone make it. `y_true` only
    shows whether `sep` is right, where no class holds it. With `warn`, classes that
    turn out flat get a warning.
    """
    classes = plain_labels(list_classes(classes))
    if taxonomy is None:
        taxonomy = Taxonomy.from_paths(classes, sep=sep)
        if taxonomy.depth == 1 and not any(sep in str(label) for label in y_true):
            costs = costs if costs is None or hasattr(costs, "items") else as_list(costs, "costs")
            _check_flat(taxonomy, costs, weights, sep)
            if warn and costs is None and weights is None:
                warn_of_flat_labels(taxonomy, sep)
        if weights is not None and not isinstance(weights, str) and hasattr(weights, "items"):
            # A fold can miss some nodes.
            weights = {node: weight for node, weight in weights.items() if node in taxonomy}
    return Decoder(taxonomy, classes=classes, costs=costs, weights=weights)


def warn_of_flat_labels(taxonomy: Taxonomy, sep: str) -> None:
    """Warn of scoring labels that may be ids of a taxonomy that was not passed."""
    if taxonomy.depth == 1 and len(taxonomy.classes) > 1 and taxonomy._graph.sep:
        warnings.warn(
            f"there is no taxonomy, and no label holds sep={sep!r}, so every wrong pick counts as "
            "a complete miss. If the labels are ids, pass their taxonomy=. If they have no "
            "hierarchy, pass taxonomy=Taxonomy.from_paths(labels).",
            stacklevel=4,
        )


def _check_flat(taxonomy: Taxonomy, costs: Any, weights: Any, sep: str) -> None:
    """Refuse a loss that was meant for deeper paths, which the wrong `sep` has left flat."""

    def refuse(what: str, label: object) -> NoReturn:
        raise ValueError(
            f"{what}, but no label holds sep={sep!r}, so labels such as {label!r} are flat. Pass "
            "the sep that they use, or a taxonomy."
        )

    if costs is not None and len(costs) > 1:
        refuse(f"there are {len(costs)} costs", taxonomy.classes[0])
    for node, _ in weights.items() if hasattr(weights, "items") else ():
        if isinstance(node, str) and node not in taxonomy:
            for label in map(str, taxonomy.classes):
                rest = label.removeprefix(node).lstrip()
                if label.startswith(node) and rest and not rest[0].isalnum():
                    refuse(f"weights names {node!r}", label)
