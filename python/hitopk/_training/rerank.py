"""Fits the rerank on held-out rows. Rust finds its candidates and their features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from hitopk import _core
from hitopk._decoding.decoder import Decoder
from hitopk._training.default import DefaultFit, HeldOutShares
from hitopk._training.examples import Examples
from hitopk._training.product import PathProduct
from hitopk.serving._encoder import Vectors
from hitopk.serving._format import f64
from hitopk.serving._inputs import Inputs
from hitopk.serving._linear import LinearModel
from hitopk.serving._writer import Stage, decoder_stage, inputs_stage, linear_stage

_CANDIDATES, _FEATURES, _REST_FEATURES = 32, 13, 3
# A candidate has at least this share of the likeliest class's probability. Hashed terms know little
# that the first stage does not, so a longer list would only take time. An embedding knows more.
_FLOOR, _EMBEDDED_FLOOR = 0.015, 1e-4
# The weights for an embedding of names alone, which has no row to hold out, in the order of
# rust/core/src/rerank. They were fitted on the training rows of five sets of texts.
_FOR_NAMES = np.array([-0.47, 0, 0, 0, 0, 0, 0.69, -0.16, 0, 0, 0.76, 0, 0, -0.3, 0.18, -1.12])
# The pull towards those weights, or with many rows towards no change. Few rows add to it.
_PULL, _FEW_ROWS = 0.5, 300
# About what the weights gain by chance alone, in nats over all the held-out rows.
_CHANCE_GAIN = 5.0
_CHECKED_ROWS = 200


class Choices(NamedTuple):
    """Held-out rows, their candidates, and which of those agree with the truth to each depth."""

    probabilities: NDArray[np.float32]
    """Of shape (rows, candidates), with 0 in an unused place."""
    features: NDArray[np.float32]
    """Of shape (features, rows, candidates)."""
    rest: NDArray[np.float64]
    rest_features: NDArray[np.float64]
    agree: NDArray[np.float32]
    """Of shape (rows, depths, candidates)."""
    rest_agrees: NDArray[np.float64]
    """The share of the rest's probability that agrees, of shape (rows, depths)."""
    weights: NDArray[np.float64]

    def loss(self, weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        """Return the sum over rows of the mean log loss of the true nodes, and its gradient."""
        scores = np.tensordot(weights[:_FEATURES].astype(np.float32), self.features, 1)
        scores[self.probabilities == 0] = -np.inf
        shares = self.probabilities * np.exp(scores - scores.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        odds = self.rest * np.exp((self.rest_features @ weights[_FEATURES:]).clip(-30, 30))
        rest = (odds / (odds + np.maximum(1 - self.rest, 1e-12)))[:, None]
        listed = (self.agree @ shares[..., None])[..., 0]
        true = (1 - rest) * listed + rest * self.rest_agrees + 1e-7
        slopes = self.weights[:, None] / true / true.shape[1]
        pulls = (slopes[:, None].astype(np.float32) @ self.agree)[:, 0]
        by_score = (1 - rest) * shares * (pulls - (slopes * listed).sum(axis=1, keepdims=True))
        by_odds = (slopes * (self.rest_agrees - listed) * rest * (1 - rest)).sum(axis=1)
        gradient = self.features.reshape(_FEATURES, -1) @ by_score.ravel().astype(np.float32)
        loss = -float(self.weights @ np.log(true).mean(axis=1))
        return loss, -np.append(gradient, by_odds @ self.rest_features)

    def fit(self, prior: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the weights with the lowest loss, under a light pull towards `prior`."""
        # Features that move together would take L-BFGS hundreds of steps, so it gets them whitened.
        shares = self.probabilities / self.probabilities.sum(axis=1, keepdims=True)
        gaps = self.features - (self.features * shares).sum(axis=2, keepdims=True)
        gaps = (gaps * np.sqrt(shares * self.weights[:, None])).reshape(_FEATURES, -1)
        rests = self.rest_features.T * np.sqrt(self.weights * self.rest * (1 - self.rest).clip(0))
        pull = _PULL + _FEW_ROWS / max(self.weights.sum(), 1)
        curvature = pull * np.eye(len(prior))
        curvature[:_FEATURES, :_FEATURES] += gaps @ gaps.T
        curvature[_FEATURES:, _FEATURES:] += rests @ rests.T
        basis = np.linalg.inv(np.linalg.cholesky(curvature)).T

        def objective(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            move = basis @ point
            loss, gradient = self.loss(prior + move)
            return float(loss + pull * (move @ move) / 2), (gradient + pull * move) @ basis

        options = {"maxiter": 50, "gtol": 0.01}
        found = minimize(objective, 0 * prior, jac=True, method="L-BFGS-B", options=options)
        return prior + basis @ found.x


def fit_rerank(
    fit: DefaultFit,
    held_out: Sequence[HeldOutShares],
    decoder: Decoder,
    vectors: Vectors,
    is_example: NDArray[np.bool_],
    sketch: tuple[int, float] | None,
) -> tuple[Stage, Any]:
    """Return the rerank of a model, and the best cosine of each held-out row.

    Where it gains nothing on those rows, the stage is empty and the cosines are 1.
    `vectors` are the rows' embeddings or, with `sketch` as a file has it, their sketches.
    """
    examples = Examples(vectors, fit.codes, fit.trainer.hashes, len(decoder.classes))
    keys = {"rerank": {"floor": _FLOOR if sketch else _EMBEDDED_FLOOR, "sketch": sketch}}
    counts = fit.folds.evidence * is_example
    trust = 0 if sketch else fit.name_share  # Hashed terms add little to a model of names.
    weights, gain, cosines = trust * _FOR_NAMES, 0.0, np.zeros(0)

    def stage(counts: NDArray[np.float64]) -> Stage:
        return Stage(keys, examples.tensors(counts) | {"rerank.weights": f64(weights)})

    if held_out:
        parts = [
            choices_of(fold, stage(counts * ~fold.held), fit.nodes, decoder, vectors[fold.rows])
            for fold in held_out
        ]
        fields = zip(Choices._fields, zip(*parts, strict=True), strict=True)
        choices = Choices(*(np.concatenate(x, axis=int(name == "features")) for name, x in fields))
        weights, cosines = choices.fit(weights), choices.rest_features[:, -1]
        gain = choices.loss(0 * weights)[0] - choices.loss(weights)[0]
        # Holding a row out takes an example from its class, so where rows say nothing, being far
        # from the examples seems a good sign. Refuse weights under which a row that is an
        # example has twice the loss.
        few = held_out[0].first(_CHECKED_ROWS)
        inside, outside = (
            choices_of(few, stage(each), fit.nodes, decoder, vectors[few.rows])
            for each in (counts, counts * ~few.held)
        )
        if inside._replace(weights=outside.weights).loss(weights)[0] > 2 * outside.loss(weights)[0]:
            gain = -np.inf
    # Where most rows are names, it is the few held-out ones that must prove the prior wrong.
    is_kept = gain > _CHANCE_GAIN * (1 - 2 * trust)
    return (stage(counts), cosines) if is_kept else (Stage({}, {}), 1.0)


def choices_of(
    fold: HeldOutShares, rerank: Stage, nodes: Sequence[Any], decoder: Decoder, vectors: Vectors
) -> Choices:
    """Return the choices of one fold's rows, whose examples are in `rerank`."""
    blank = [LinearModel.constant(np.zeros(len(node.outputs))) for node in nodes]
    stages = [inputs_stage(Inputs(None, [0], None, ["text"])), Stage({"parts": []}, {})]
    stages += [linear_stage(blank, nodes, 0), rerank]
    model = _core.Model(decoder_stage(decoder, np.dtype(object)).join(*stages).pack())
    shares = [fold.shares[node.node] for node in nodes]
    table = model.describe_rerank(np.ascontiguousarray(np.vstack(shares).T, np.float64), vectors)
    by_candidate, rest = np.split(table, [(2 + _FEATURES) * _CANDIDATES], axis=1)
    columns, probabilities, *features = by_candidate.reshape(len(table), -1, _CANDIDATES).swapaxes(
        0, 1
    )

    with np.errstate(divide="ignore"):
        product = PathProduct(nodes, decoder._class_nodes.tolist())
        proba = product.multiply(
            lambda node: np.log(fold.shares[node.node]), len(table), np.float32
        )
    rows, places = np.nonzero(columns >= 0)
    proba[rows, columns[rows, places].astype(np.intp)] = 0
    ancestors = _ancestors(decoder)
    truths = ancestors[:, fold.codes, None]
    agree = (ancestors[:, columns.astype(np.intp)] == truths).swapaxes(0, 1).astype(np.float32)
    under = [
        (proba * (level == true)).sum(axis=1) for level, true in zip(ancestors, truths, strict=True)
    ]
    rest_agrees = np.transpose(under) / np.maximum(proba.sum(axis=1), 1e-30)[:, None]
    return Choices(
        probabilities.astype(np.float32),
        np.array(features, np.float32),
        rest[:, 0],
        rest[:, 1:],
        agree,
        rest_agrees,
        # A class whose only rows are held out would teach that having no example is a good sign.
        fold.weights * (np.diff(rerank.tensors["rerank.starts"]) > 1)[fold.codes],
    )


def _ancestors(decoder: Decoder) -> NDArray[np.int64]:
    """Return each class's node at each depth. Below its own, a class stands for itself."""
    graph, nodes = decoder._graph, decoder._class_nodes
    parents = np.array([graph.parents.get(node, 0) for node in range(len(graph))])
    depths, levels = np.array(graph.depths), []
    for depth in range(depths[nodes].max(), 0, -1):
        nodes = np.where(depths[nodes] > depth, parents[nodes], nodes)
        levels.append(np.where(depths[nodes] == depth, nodes, -nodes))
    return np.array(levels)
