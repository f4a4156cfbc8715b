"""The rules by which a model decides: its index, what is unknown, and what is sure enough."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._decoding.decoder import Decoder
from hitopk._training.default import HeldOutShares
from hitopk._training.features import TableFeatures
from hitopk._utils.checks import without_surrogates
from hitopk.metrics._classes import plain_labels
from hitopk.metrics._confidence import prove_confidence
from hitopk.metrics._decisions import decision_rates
from hitopk.metrics._evaluator import Evaluator
from hitopk.metrics._truths import as_pairs
from hitopk.serving._format import u32
from hitopk.serving._inputs import Cells
from hitopk.serving._model import CompiledModel
from hitopk.serving._writer import Stage

# The share of real rows that may be called unknown, and the fewest rows that can show it.
_UNKNOWN_SHARE, _FEWEST_ROWS = 0.017, 10
# And the share more that may be, for having no text.
_BLANK_SHARE = 0.005


def read_index(index: Any) -> tuple[list[str], list[Any]]:
    """Return each entry's text once for each of its labels, and those labels."""
    if index is None:
        return [], []
    if not hasattr(index, "items") or getattr(index, "ndim", 1) > 1:
        raise TypeError(f"index must map each text to its label, not be a {type(index).__name__}")
    entries = list(index.items())
    for text, label in entries:
        if isinstance(label, list):
            raise TypeError(f"index has a list for {text!r:.60}. Give several labels as a set.")
        if not isinstance(text, str):
            raise TypeError(f"index has the key {text!r:.60}, and an entry must be a str")
        text = without_surrogates(text)
        if len(text.encode()) > _core.MOST_ENTRY_BYTES or not _core.fold(text):
            raise ValueError(
                f"index has the entry {text!r:.60}, which is blank or over 4,096 bytes"
            )
    pairs = as_pairs([label for _, label in entries], "the labels of index")
    return [without_surrogates(entries[row][0]) for row in pairs.rows], pairs.labels


def entry_keys(texts: Sequence[Any]) -> NDArray[np.uint64]:
    """Return the hashes by which an index knows texts."""
    return _core.hash_terms([_core.fold(x) if isinstance(x, str) else "" for x in texts])


def index_stage(texts: Sequence[str], labels: Sequence[Any], decoder: Decoder) -> Stage:
    """Describe an index, whose labels are among the decoder's classes."""
    columns = {node: column for column, node in enumerate(decoder._class_nodes.tolist())}
    nodes = decoder._graph.nodes(plain_labels(list(labels)), "index").tolist()
    pairs = sorted(
        set(zip(entry_keys(texts).tolist(), map(columns.__getitem__, nodes), strict=True))
    )
    hashes, places = zip(*pairs, strict=True)
    return Stage({}, {"index.hashes": np.array(hashes, "<u8"), "index.columns": u32(places)})


def unknown_stage(
    X: Any, features: TableFeatures, held_out: Sequence[HeldOutShares], cosines: Any
) -> Stage:
    """Describe the rule that calls unknown the least familiar of rows like the held-out ones.

    A row's familiarity is the squared length of its known terms, times its best cosine. A row
    with no text is unknown if hardly any of the held-out rows lacks one.
    """
    count, lengths = features.term_count, []
    terms, least = X[:, :count], features.least_rows[:count]
    for fold in held_out:
        known = np.bincount(terms[~fold.held & features.is_first].indices, minlength=count) >= least
        rows = terms[fold.rows].power(2)
        lengths.append(np.where(np.diff(rows.indptr) > 0, rows @ known, np.nan))
    familiar = np.concatenate([[], *lengths]) * np.maximum(cosines, 0)
    is_blank = np.isnan(familiar)
    familiar = np.sort(familiar[~is_blank])
    if len(familiar) < _FEWEST_ROWS:
        return Stage({}, {})
    rank = int(_UNKNOWN_SHARE * (len(familiar) + 1))
    below = familiar[rank - 1] if rank else familiar[0] / 2
    rule = {"terms": count, "below": float(below), "blank": bool(is_blank.mean() < _BLANK_SHARE)}
    return Stage({"unknown": rule}, {})


def prove_precision(
    model: CompiledModel,
    cells: list[Any],
    truths: list[Any],
    samples: Sequence[NDArray[np.bool_]],
    precision: float,
    min_depth: int | None,
) -> CompiledModel:
    """Return `model` with the lowest confidence that each of the `samples` of these rows proves.

    The file records the figures of the last sample. If one proves none, this raises a
    `HitopkError` of the kind "unproved".
    """
    decoder, batch = model.decoder, model._inputs.convert(Cells(cells, single=False))
    graph, evaluator = decoder._graph, Evaluator(truths, decoder, name="y")
    proba, by_model = model._core.proba(batch, None), model.decide(batch).status == "review"
    is_coded = np.array(graph.depths) >= (min_depth or np.inf)
    is_branch = np.zeros(len(graph), bool)
    for node in decoder._class_nodes.tolist():
        while node and not is_branch[node := graph.parents[node]]:
            is_branch[node] = True
    is_coded |= ~is_branch

    @cache
    def answers(confidence: float) -> tuple[Any, Any]:
        nodes = decoder.deepest(proba, confidence)._fields[0]
        nodes = np.where(by_model & is_coded[nodes], nodes, 0)
        return nodes > 0, evaluator.is_right(nodes)

    def count(rows: NDArray[np.bool_], confidence: float) -> tuple[int, int]:
        answered, right = answers(confidence)
        return int(answered[rows].sum()), int(right[rows].sum())

    confidence = max(prove_confidence(partial(count, x), precision, int(x.sum())) for x in samples)
    rule = {"confidence": confidence, "min_depth": min_depth}
    decisions = model._amended({"auto": rule}).decide(batch)
    rates = decision_rates(evaluator, decisions.status, decisions._nodes, samples[-1])
    return model._amended({"auto": rule, "fit": model._fit | {"proof": rates}})
