"""The loss as a score for scikit-learn's model selection."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hitopk._decoding.request import Method, make_request
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._taxonomy.weights import NodeWeights
from hitopk._utils.pipelines import has_topk, transform, unwrap
from hitopk.metrics._classes import check_loss, make_decoder
from hitopk.metrics._evaluator import Evaluator
from hitopk.metrics._loss import row_weights
from hitopk.metrics._truths import as_truths


def topk_scorer(
    k: int,
    *,
    costs: Iterable[float] | None = None,
    weights: NodeWeights | None = None,
    taxonomy: Taxonomy | None = None,
    sep: str | None = None,
    method: Method = "kh",
) -> Callable[..., float]:
    """Return a `scoring` argument for `GridSearchCV` or `cross_val_score`.

    The score is minus the top-K hierarchical loss, since scikit-learn maximises.
    It suits any classifier with `predict_proba` and `classes_`. A test label
    that a fold's training rows lack is scored as in `compare_methods`.

    Parameters
    ----------
    k : int
        The number of picks.
    costs, weights : optional
        One or the other, as in `Decoder`.
    taxonomy : Taxonomy, optional
    sep : str, optional
        What separates the names in a label, where there is no taxonomy.
    method : {"kh", "h_only", "k_only"}, default="kh"

    Notes
    -----
    What is not given here is taken from the classifier, if it is one of
    hitopk's. Otherwise labels are paths split at ">", under the default costs.
    Those depend on the depth, which a fold can miss, so give `costs` or
    `taxonomy` where the deepest classes are rare.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 4, ["Fruit > Apple", "Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]
    >>> topk_scorer(2, costs=[10, 2])(DummyClassifier().fit(X, y), X, y)
    -0.5
    """
    make_request(k, method)
    if costs is not None and weights is not None:
        raise ValueError("pass costs or weights, not both")
    if isinstance(costs, Iterator):  # It is read once per fold.
        costs = tuple(costs)
    # A search would turn an error in scoring into NaN, and settle on its first candidate.
    check_loss(taxonomy, costs, weights)
    return TopKScorer(int(k), costs, weights, taxonomy, sep, method)


@dataclass(frozen=True, eq=False)
class TopKScorer:
    """What `topk_scorer` returns. Unlike a closure it can be pickled, with a fitted search."""

    k: int
    costs: Any
    weights: Any
    taxonomy: Taxonomy | None
    sep: str | None
    method: Method

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        truths, (*steps, (_, final)) = as_truths(y_true, sets=True), unwrap(estimator, has_topk)
        params = final.get_params(deep=False) if hasattr(final, "decoder_") else {}
        costs, weights = self.costs, self.weights
        if costs is None and weights is None:
            costs, weights = params.get("costs"), params.get("weights")
        decoder = make_decoder(
            estimator.classes_,
            taxonomy=params.get("taxonomy") if self.taxonomy is None else self.taxonomy,
            costs=costs,
            weights=weights,
            sep=params.get("sep", ">") if self.sep is None else self.sep,
            y_true=truths,
            warn=True,
        )
        if hasattr(final, "decoder_") and decoder == final.decoder_:
            # Under a calibrator or an index, its picks do not follow from its probabilities.
            top = final.predict_topk(transform(steps, X), self.k, method=self.method)
        else:
            top = decoder.topk(estimator.predict_proba(X), self.k, method=self.method)
        shares = row_weights(sample_weight, len(truths))
        losses, _ = Evaluator(truths, decoder, weights).score(top.indices)
        return -float(np.average(losses, weights=shares))

    def get_metadata_routing(self) -> Any:
        """Ask for `sample_weight` where metadata routing is on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Tell a search that the weights given to its `fit` can be passed on."""
        return True
