"""The calibrator."""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk import _core
from hitopk._decoding.decoder import Decoder, check_decoder
from hitopk._decoding.deepest import Deepest
from hitopk._decoding.reader import Kind
from hitopk._decoding.request import Method, Picker, as_threads
from hitopk._decoding.scope import Nodes, ScopeReader
from hitopk._decoding.scores import Csr
from hitopk._decoding.topk import TopK
from hitopk._utils.checks import as_count
from hitopk._utils.errors import HitopkError
from hitopk._utils.frozen import Versioned
from hitopk.calibration._likelihood import AS_GIVEN, choose_scale, keeping_order, sample_choices
from hitopk.calibration._parameters import Model, choose_depths, make_core
from hitopk.calibration._sample import Rows, find_columns, run_backwards
from hitopk.calibration._temperature import PLAIN, choose_temperature, pick_out_of_fold
from hitopk.metrics import Comparison, MethodScore
from hitopk.metrics._compare import score_method
from hitopk.metrics._evaluator import Evaluator
from hitopk.metrics._loss import row_weights
from hitopk.metrics._truths import as_truths

# More rows would move the twenty or so coefficients too little to be worth their time.
_MOST_ROWS = 5000


class _Fitted(NamedTuple):
    depths: tuple[int, ...]
    model: Model
    core: _core.Calibrator
    calibration: _core.Calibration
    comparison: Comparison


class Calibrator(Versioned, Picker):
    """Learns to turn any model's scores into probabilities that are fit for K-H.

    K-H adds up the small probabilities under a parent, which most models get wrong. A few
    hundred held-out rows mend them. Where those rows show no gain, the picks are the scores'
    own plain top-K. Threads can share a fitted calibrator.

    Parameters
    ----------
    decoder : Decoder
        Has the classes of the scores' columns, and the loss.
    k : int, default=5
        The number of picks to tune for.

    Attributes
    ----------
    comparison_ : Comparison
        How the "calibrated" picks and the scores' "plain" top-K did on the rows given to
        `fit`, by five-fold cross-validation.
    temperature_ : float
        Below 1, K-H picks from a sharper row than `predict_proba`'s. At 0, the picks are the
        plain top-K.

    Examples
    --------
    >>> from hitopk import Taxonomy
    >>> classes = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]
    >>> decoder = Decoder(Taxonomy.from_paths(classes), classes=classes, costs=[10, 2])
    >>> margins, y = [[0.4, -0.1, -2.0]] * 400, [classes[0], classes[1], *classes] * 80
    >>> calibrator = Calibrator(decoder, k=2).fit(margins, y)
    >>> calibrator.predict_proba([0.4, -0.1, -2.0]).round(1)
    array([0.4, 0.4, 0.2])
    >>> calibrator.predict_topk([0.4, -0.1, -2.0], 2).labels.tolist()
    ['Fruit > Apple', 'Nut > Pecan']
    """

    __module__ = "hitopk"
    # The decoder, k, and once fitted the groups' depths, a `Model` and two `MethodScore`s.
    _state: tuple[Decoder, int, tuple[Any, ...] | None]

    def __init__(self, decoder: Decoder, k: int = 5) -> None:
        self._restore(check_decoder(decoder), as_count(k, "k"), None)

    @property
    def decoder(self) -> Decoder:
        """The decoder that the calibrated rows go to."""
        return self._state[0]

    @property
    def k(self) -> int:
        """The number of picks that `fit` tunes for."""
        return self._state[1]

    @property
    def comparison_(self) -> Comparison:
        """What calibrating gained on the held-out rows."""
        return self._require_fitted(AttributeError).comparison

    @property
    def temperature_(self) -> float:
        """How sharp a row K-H picks from: 1 for the probabilities, and 0 for the plain order."""
        return self._require_fitted(AttributeError).model.temperature

    def fit(self, scores: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from rows that the model was not trained on. At most 5,000 are used.

        Parameters
        ----------
        scores : n rows, in any form that `Decoder.topk` takes
            Probabilities, logits, margins or similarities: higher is likelier. A class is
            left out of a row by -inf, or by having no entry in a dict or a sparse row.
        y : array-like of shape (n,)
            The true labels. Any node of the taxonomy will do, whether or not it is a column.
        sample_weight : array-like of shape (n,), optional

        Raises
        ------
        ValueError
            If the true classes clearly tend to have the lower scores, as with distances.
        """
        return self._fit(scores, y, sample_weight)

    def _fit(self, scores: Any, y: Any, sample_weight: Any, *, consistent: bool = False) -> Self:
        """With `consistent`, probabilities keep the scores' order wherever the picks do."""
        decoder, depths = self.decoder, choose_depths(self.decoder)
        core, truths = make_core(decoder, depths), as_truths(y, "y")
        rows = self._read_rows(scores, row_weights(sample_weight, len(truths), "y"))
        Evaluator(truths, decoder, name="y").require_known(truths, decoder)
        evaluator = Evaluator([truths[row] for row in rows.numbers], decoder)
        rows = find_columns(rows, evaluator.nodes, decoder)
        shares = rows.weights / rows.weights.sum()
        if run_backwards(rows):
            raise HitopkError(
                "the true classes tend to have the lower scores, and higher must be likelier. "
                "If these are distances, negate them.",
                kind="reversed_scores",
            )

        model = choose_scale(core, len(depths), rows)
        choices = sample_choices(core, model, rows)
        picked = pick_out_of_fold(core, model, rows, choices, self.k)
        outcomes = {each: evaluator.score(picks, shares) for each, (picks, _) in picked.items()}
        chosen = choose_temperature({each: found[0] for each, found in outcomes.items()}, shares)

        # The probabilities know only of columns. Other true classes cost more than their stand-ins.
        stand_ins = Evaluator([decoder.classes[column] for column in rows.columns], decoder)
        extra = outcomes[chosen].losses - stand_ins.score(picked[chosen][0]).losses
        unlisted = max(0.0, float(shares @ extra))
        if in_order := consistent and chosen == PLAIN:
            depths, model = (), keeping_order(model)
            choices = sample_choices(make_core(decoder, depths), model, rows)
        coefficients = choices.fit(falling=in_order)
        model = model._replace(
            coefficients=coefficients, temperature=chosen, unlisted_loss=unlisted
        )
        figures = [
            astuple(
                score_method(outcomes[each], outcomes[PLAIN], picked[each][1] + unlisted, shares)
            )
            for each in (chosen, PLAIN)
        ]
        self._restore(decoder, self.k, (depths, tuple(model), *figures))
        return self

    def predict_proba(self, scores: Any, *, threads: int | None = None) -> NDArray[np.float64]:
        """Return each class's probability, of shape (n, C) or (C,).

        Parameters
        ----------
        scores : one row, or n rows
            As in `predict_topk`.
        threads : int, optional
            The most threads for a large batch.
        """
        return self._run(self._require_fitted().core.proba, scores, as_threads(threads))

    def predict_topk(
        self,
        scores: Any,
        k: int,
        *,
        method: Method = "kh",
        min_reward: float | None = None,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
        threads: int | None = None,
    ) -> TopK:
        """Return the best `k` classes for one row or for each of many, best first.

        The probabilities, the rewards and the expected loss are those under `predict_proba`,
        whatever `temperature_` is. With no scope, the expected loss also counts true classes
        that are no column, as often as `fit` met them.

        Parameters
        ----------
        scores : one row or n rows
            From the same model as in `fit`, and of the same kind.
        k : int
            The number of picks. It need not be the one that was tuned for.
        method, min_reward, within, exclude, threads
            As in `Decoder.topk`. The baseline methods rank by `predict_proba`.
        """
        request, table = self._request(k, method, min_reward, within, exclude, threads)
        fields = self._run(self._require_fitted().core.topk, scores, request)
        return TopK(fields, table, self.decoder)

    def predict_deepest(
        self,
        scores: Any,
        confidence: float,
        *,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
        threads: int | None = None,
    ) -> Deepest:
        """Return `Decoder.deepest` of `predict_proba`.

        Parameters
        ----------
        scores : one row, or n rows
            As in `predict_topk`.
        confidence : float
            The least probability: above 0, and at most 1.
        within : collection of nodes, optional
            Allow only the classes at or under these.
        exclude : collection of classes, optional
            Rule these out.
        threads : int, optional
            The most threads for a large batch.
        """
        proba = self.predict_proba(scores, threads=threads)
        return self.decoder.deepest(
            proba, confidence, within=within, exclude=exclude, threads=threads
        )

    def __repr__(self) -> str:
        gain = "not fitted" if self._fitted is None else describe_gain(self)
        return f"Calibrator({len(self.decoder.classes)} classes, k={self.k}: {gain})"

    @property
    def _scopes(self) -> ScopeReader:
        return self.decoder._scopes

    def _restore(self, *state: Any) -> None:
        decoder, k, learned = state
        fitted = None
        if learned is not None:
            depths, fields, ours, plain = learned
            model = Model(*fields)
            scores = {"calibrated": MethodScore(*ours), "plain": MethodScore(*plain)}
            core = make_core(decoder, depths)
            fitted = _Fitted(depths, model, core, model.to_core(), Comparison(scores))
        self._state, self._fitted = (decoder, k, learned), fitted
        self._table = decoder._table

    def _require_fitted(self, error: type[Exception] = ValueError) -> _Fitted:
        if self._fitted is None:
            raise error("this Calibrator is not fitted. Call fit(scores, y) on held-out rows.")
        return self._fitted

    def _read_rows(self, scores: Any, weights: NDArray[np.float64]) -> Rows:
        """Check the scores, and return a shuffled sample of the rows that have a weight."""
        reader = self.decoder._reader
        values, single = reader.read(scores, "scores")
        values = values[None] if single and not isinstance(values, Csr) else values
        if values.shape[0] != len(weights):
            raise ValueError(f"y has {len(weights)} rows, and scores has {values.shape[0]}")
        reader.check_scores(values)
        numbers = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:_MOST_ROWS]
        weights = weights[numbers] / weights[numbers].max()
        # On this scale, the weights sum to the number of equal rows that would say as much.
        return Rows(values, numbers, weights * weights.sum() / (weights @ weights), numbers)

    def _run(self, call: Callable[..., Any], scores: Any, option: object) -> Any:
        fitted = self._require_fitted()
        kind: Kind = "shares" if fitted.model.probabilities else "scores"
        return self.decoder._reader.run(call, scores, kind, fitted.calibration, option)


def uncalibrated(decoder: Decoder) -> Calibrator:
    """Return a calibrator that keeps the plain order, and leaves probabilities as they are."""
    calibrator, unknown = Calibrator(decoder), (np.nan,) * 7 + ((),)
    model = Model(True, True, (0.0,) * len(decoder.classes), 1.0, AS_GIVEN, PLAIN)
    calibrator._restore(decoder, calibrator.k, ((), tuple(model), unknown, unknown))
    return calibrator


def describe_gain(calibrator: Calibrator) -> str:
    """Say what a fitted calibrator gained on its held-out rows."""
    (ours, plain), k = calibrator.comparison_.values(), calibrator.k
    if calibrator.temperature_ == PLAIN:
        return f"no gain was shown, so it keeps the plain top-{k}, at a loss of {plain.loss:.4g}"
    return (
        f"a loss of {ours.loss:.4g}, {ours.saving / plain.loss:.1%} ± "
        f"{ours.saving_error / plain.loss:.1%} below the plain top-{k}'s"
    )
