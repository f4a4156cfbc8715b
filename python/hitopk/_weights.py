"""From the user's costs to the core's weights."""

from collections.abc import Iterable, Mapping

from hitopk import _core
from hitopk._checks import as_list, as_number
from hitopk._taxonomy import Taxonomy


def check_taxonomy(taxonomy: object) -> Taxonomy:
    """Return `taxonomy`, which must be one."""
    if not isinstance(taxonomy, Taxonomy):
        raise TypeError(
            f"taxonomy must be a Taxonomy, not {type(taxonomy).__name__}. Build one with "
            "Taxonomy.from_paths or Taxonomy.from_edges."
        )
    return taxonomy


def resolve_costs(taxonomy: Taxonomy, costs: Iterable[float] | None) -> tuple[float, ...]:
    """Return `costs` as floats, or the default: from 1 down in equal steps."""
    if costs is None:
        return tuple(left / taxonomy.depth for left in range(taxonomy.depth, 0, -1))
    if isinstance(costs, Mapping):
        raise TypeError("costs must be a sequence with one number per depth, not a mapping")
    return tuple(as_number(cost, f"costs[{i}]") for i, cost in enumerate(as_list(costs, "costs")))


def core_weights(taxonomy: Taxonomy, costs: tuple[float, ...]) -> _core.Weights:
    """Return each node's weight under `costs`."""
    return _core.Weights.from_costs(taxonomy._core, costs)
