import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import pair_losses, random_costs, random_paths
from scipy import sparse
from scipy.special import softmax

from hitopk import Calibrator, Decoder, Taxonomy
from hitopk.calibration._temperature import TEMPERATURES, choose_temperature
from hitopk.metrics import topk_hierarchical_loss

pytestmark = pytest.mark.filterwarnings("error")
PATHS = [(f"t{i // 20}", f"m{i // 5}", f"c{i}") for i in range(60)]
CLASSES = np.array([" > ".join(path) for path in PATHS])
DECODER = Decoder(Taxonomy.from_paths(CLASSES), classes=CLASSES)
LOSSES = pair_losses(PATHS, DECODER.costs)


def draw(rows, seed=0):
    """Return true logits, in which relatives go together, and columns drawn from them."""
    rng = np.random.default_rng(seed)
    logits = sum(rng.normal(size=(rows, 60 // n)).repeat(n, axis=1) for n in (20, 5, 1))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


LOGITS, Y = draw(600)
NEW, _ = draw(1500, seed=1)
FITTED = Calibrator(DECODER, 3).fit(LOGITS, CLASSES[Y])


def true_loss(picks):
    return (softmax(NEW, axis=1) * LOSSES.T[picks].min(axis=1)).sum(axis=1).mean()


def plain(scores, k):
    return np.argsort(-scores, axis=1, kind="stable")[:, :k]


def with_model(decoder, depths, *, log=False, centres=0.0, unit=1.0, coefficients, temperature=1.0):
    """Return a calibrator that has learned just this, by way of its stored form."""
    model = (log, False, tuple(np.zeros(len(decoder.classes)) + centres), unit, tuple(coefficients))
    calibrator = Calibrator.__new__(Calibrator)
    learned = (depths, (*model, temperature, 0.0), *FITTED.__getstate__()[3][2:])
    calibrator.__setstate__((1, decoder, 5, learned))
    return calibrator


def top_of(scores, counts):
    ranks = np.argsort(np.argsort(-scores, axis=1), axis=1)
    return np.where(ranks < counts, scores, -np.inf)


KINDS = {
    "probabilities": lambda z: softmax(z, axis=1),
    "too even": lambda z: softmax(z / 4, axis=1),
    "too sure": lambda z: softmax(z * 6, axis=1).astype(np.float32),
    "margins": lambda z: z / 10 - 1,
    "similarities": lambda z: np.tanh(z / 5),
    "huge": lambda z: z * 1e12 + 1e15,
    "biased": lambda z: z + 3 * np.cos(np.arange(60)),
    "tied": lambda z: np.round(z),
    "masked": lambda z: np.where(z > -1, z, np.finfo(float).min),
    "the top few": lambda z: top_of(z, 8 + np.arange(len(z))[:, None] % 12),
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_scores_come_near_the_best_loss_and_know_their_own(kind):
    calibrator = Calibrator(DECODER, 3).fit(KINDS[kind](LOGITS), CLASSES[Y])

    top = calibrator.predict_topk(KINDS[kind](NEW), 3)

    best, loss = true_loss(DECODER.topk(NEW, 3, logits=True).indices), true_loss(top.indices)
    assert loss < best + (true_loss(plain(NEW, 3)) - best) / 2
    assert top.expected_loss.mean() == pytest.approx(loss, rel=0.1)
    assert calibrator.comparison_["calibrated"].loss == pytest.approx(loss, rel=0.15)


def test_the_plain_figures_are_those_of_the_scores_own_order():
    ours, theirs = FITTED.comparison_["calibrated"], FITTED.comparison_["plain"]

    assert theirs.loss == pytest.approx(LOSSES[Y[:, None], plain(LOGITS, 3)].min(axis=1).mean())
    assert ours.saving == pytest.approx(theirs.loss - ours.loss)
    assert f"{ours.saving / theirs.loss:.1%} ±" in repr(FITTED)


@pytest.mark.parametrize("log", [False, True])
def test_the_probabilities_follow_the_stored_format(log):
    rng = np.random.default_rng(0)
    coefficients, centres = -rng.random(13) / 2, rng.integers(2, size=60) / 8
    scores = top_of(rng.integers(1, 90, (21, 60)) / 4, 3 * np.arange(1, 22)[:, None])

    def oracle(row):
        values = np.log(row, where=row > 0, out=np.full(60, -np.inf)) if log else row
        values, out = values - centres, np.isinf(row)
        gap = 0.7 * (values.max() - np.maximum(values, values[~out].min())) + out
        above = np.minimum((values >= values[:, None]).sum(axis=1), 20)
        spread = np.sort(gap[~out])[:20].max()
        rank = np.log1p(above)
        features = [gap, rank, gap > 0, np.log1p(gap), gap / (spread + 0.4), above == 20, out]
        for size in (5, 20):
            best = [each.reshape(-1, size).min(axis=1).repeat(size) for each in (gap, rank)]
            features += [*best, best[0] > 0]
        return softmax(coefficients @ np.array(features))

    calibrator = with_model(
        DECODER, (2, 1), log=log, centres=centres, unit=0.7, coefficients=coefficients
    )

    assert_allclose(calibrator.predict_proba(scores), list(map(oracle, scores)), rtol=1e-4)


@pytest.mark.parametrize("temperature", [1.0, 0.4, 0.0])
@pytest.mark.parametrize("seed", range(8))
def test_picks_are_valued_under_the_probabilities_at_any_temperature(seed, temperature):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, 40)
    costs, k = random_costs(rng, paths), int(rng.integers(1, 8))
    decoder = Decoder(Taxonomy.from_paths(paths), classes=paths, costs=costs)
    calibrator = with_model(decoder, (), coefficients=-rng.random(7), temperature=temperature)
    scores = top_of(rng.integers(-9, 9, (11, len(paths))) / 3, rng.integers(0, 40, (11, 1)))

    top, proba = calibrator.predict_topk(scores, k), calibrator.predict_proba(scores)

    after = np.minimum.accumulate(pair_losses(paths, costs).T[top.indices], axis=1)
    expected = np.einsum("nkc,nc->nk", after, proba)
    assert_allclose(top.expected_loss, expected[:, -1], atol=1e-4)
    assert_allclose(top.rewards, -np.diff(expected, prepend=costs[0]), atol=1e-4)
    assert_allclose(top.probabilities, np.take_along_axis(proba, top.indices, 1), rtol=1e-5)
    assert np.isnan(top.gap).all() == (temperature != 1)
    if temperature:
        sharp = proba ** (1 / temperature)
        least = decoder.topk(sharp, k).expected_loss / sharp.sum(axis=1)
        assert_allclose(np.average(after[:, -1], axis=1, weights=sharp), least, atol=1e-4)
    else:
        assert_array_equal(top.indices, plain(scores, k))
    cut = calibrator.predict_topk(scores, k, min_reward=0.31)
    assert_array_equal(cut.counts, np.cumprod(top.rewards >= 0.31, axis=1).sum(axis=1))


def test_it_keeps_the_plain_order_where_that_is_never_wrong():
    calibrator = Calibrator(DECODER, 3).fit(LOGITS, CLASSES[LOGITS.argmax(axis=1)])

    assert calibrator.temperature_ == 0
    assert_array_equal(calibrator.predict_topk(NEW, 7).indices, plain(NEW, 7))
    assert "keeps the plain top-3" in repr(calibrator)


def test_a_temperature_is_lowered_only_on_clear_evidence():
    def choose(rows_saved):
        losses = {
            each: np.arange(400) >= n for each, n in zip(TEMPERATURES, rows_saved, strict=True)
        }
        losses = {each: loss * 1.0 for each, loss in losses.items()} | {0: np.ones(400)}
        return choose_temperature(losses, np.full(400, 1 / 400))

    assert choose([10, 20, 40, 60, 40, 20]) == TEMPERATURES[3]
    assert choose([10, 10, 10, 12, 10, 10]) == 1
    assert choose([0] * 6) == 0


@pytest.mark.parametrize("rows", [1, 2, 7, 40])
@pytest.mark.parametrize("odd", [0.0, 1.0, -np.inf, "one-hot", "extreme"])
def test_few_rows_and_rows_that_say_little_give_probabilities(rows, odd):
    made = {"one-hot": np.eye(60)[Y], "extreme": np.sign(LOGITS) * np.finfo(float).max}
    scores = made[odd] if odd in made else np.full_like(LOGITS, odd)

    with np.errstate(all="raise", under="ignore"):
        calibrator = Calibrator(DECODER).fit(scores[:rows], CLASSES[Y[:rows]])

    for batch in (scores[:9], softmax(NEW[:9], axis=1)):
        assert_allclose(calibrator.predict_proba(batch).sum(axis=1), 1, rtol=3e-7)  # In float32.
        assert np.isfinite(calibrator.predict_topk(batch, 5).expected_loss).all()


def test_it_learns_the_share_of_the_classes_left_out():
    calibrator = Calibrator(DECODER).fit(top_of(LOGITS, 4), CLASSES[Y])
    scores = top_of(NEW, 4)

    share = calibrator.predict_proba(scores)[np.isinf(scores)].sum()

    assert share == pytest.approx(softmax(NEW, axis=1)[np.isinf(scores)].sum(), rel=0.1)


def test_every_form_of_a_short_list_gives_the_same_result():
    dense = top_of(LOGITS[:100], np.arange(100)[:, None] % 7)
    dicts = [{CLASSES[c]: row[c] for c in np.flatnonzero(row > -np.inf)} for row in dense]
    hits = [[{"label": a, "score": b + d} for d in (0, -1) for a, b in r.items()] for r in dicts]
    expected = Calibrator(DECODER).fit(dense, CLASSES[Y[:100]]).predict_proba(dense)

    for form in (dicts, hits, sparse.csr_array(np.where(dense > -np.inf, dense, 0))):
        calibrator = Calibrator(DECODER).fit(form, CLASSES[Y[:100]])
        assert_array_equal(calibrator.predict_proba(form), expected)
    assert_array_equal(calibrator.predict_proba(dicts[3]), expected[3])
    assert calibrator.predict_topk(hits[3], 2).labels.shape == (2,)


def test_a_row_does_not_depend_on_its_batch_or_on_threads():
    batch = np.tile(NEW, (3, 1))
    top = FITTED.predict_topk(batch, 4, threads=1)

    for other in (np.asfortranarray(batch), batch):
        assert_array_equal(FITTED.predict_topk(other, 4, threads=3).rewards, top.rewards)
    assert_array_equal([FITTED.predict_topk(row, 4).rewards for row in NEW[:9]], top.rewards[:9])
    assert FITTED.predict_topk(NEW[:0], 4).indices.shape == (0, 4)


@pytest.mark.parametrize("labels", ["unlisted", "inner", "finer"])
def test_labels_that_are_no_columns_count_in_the_expected_loss(labels):
    (logits, y), classes, names = draw(2400), CLASSES, CLASSES
    if labels == "unlisted":
        logits, classes = logits[:, np.arange(60) % 3 > 0], CLASSES[np.arange(60) % 3 > 0]
    elif labels == "inner":
        names = np.array([name.rsplit(" > ", 1)[0] for name in CLASSES])
    else:
        logits = logits.reshape(-1, 12, 5).max(axis=2)
        classes = [path[:2] for path in PATHS[::5]]
    calibrator = Calibrator(Decoder(DECODER.taxonomy, classes=classes), 3)

    top = calibrator.fit(logits[:800], names[y[:800]]).predict_topk(logits[800:], 3)

    actual = topk_hierarchical_loss(names[y[800:]], top)
    assert top.expected_loss.mean() == pytest.approx(actual, rel=0.08)


def test_it_works_on_a_dag_under_weights():
    edges = [*DECODER.taxonomy.edges, *(("t0 > m0", name) for name in CLASSES[30:40])]
    taxonomy = Taxonomy.from_edges(edges, dag=True)
    weights = {child: 1 + len(child) % 3 for _, child in edges}
    decoder = Decoder(taxonomy, classes=CLASSES, weights=weights)

    calibrator = Calibrator(decoder, 3).fit(LOGITS, CLASSES[Y])

    top, own = calibrator.predict_topk(NEW, 3), decoder.topk(calibrator.predict_proba(NEW), 3)
    assert calibrator.comparison_["calibrated"].saving > 0
    assert_allclose([top.expected_loss, top.gap], [own.expected_loss, own.gap], atol=1e-3)


def test_a_row_with_no_weight_is_not_there_and_the_weights_scale_is_idle():
    y = np.concatenate([Y, np.zeros(600, int)])

    weighted = Calibrator(DECODER, 3).fit(
        np.tile(LOGITS, (2, 1)), CLASSES[y], [9] * 600 + [0] * 600
    )

    assert_allclose(weighted.predict_proba(NEW), FITTED.predict_proba(NEW))


def test_it_pickles_and_applies_with_numpy_alone():
    code = (
        "import pickle, sys; sys.modules.update(scipy=None, sklearn=None); "
        "print(pickle.load(sys.stdin.buffer).predict_topk(list(range(60)), 3).indices)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(FITTED), capture_output=True
    )

    assert done.stdout.decode().strip() == str(FITTED.predict_topk(range(60), 3).indices)
    assert repr(copy.deepcopy(Calibrator(DECODER))) == "Calibrator(60 classes, k=5: not fitted)"
    with pytest.raises(ValueError, match="format 2"):
        Calibrator(DECODER).__setstate__((2, *FITTED.__getstate__()[1:]))


def spoiled(value):
    scores = LOGITS.copy()
    scores[17, 2] = value
    return scores


@pytest.mark.parametrize(
    ("scores", "y", "message"),
    [
        (spoiled(np.nan), CLASSES[Y], r"scores\[17, 2\] \(class 't0 > m0 > c2'\) is nan"),
        (sparse.csr_array(spoiled(np.inf)), CLASSES[Y], r"scores\[17, 2\] .* is inf"),
        (LOGITS[:, 1:], CLASSES[Y], "scores has 59 columns"),
        (LOGITS, CLASSES[Y[1:]], "y has 599 rows, and scores has 600"),
        (LOGITS, Y, "Both must be strings"),
        (LOGITS, Y.astype(str), r"y\[0\] is '\d+', and no label"),
        ([], [], "y is empty"),
    ],
)
def test_a_bad_fit_is_named_and_changes_nothing(scores, y, message):
    calibrator = copy.copy(FITTED)

    with pytest.raises(ValueError, match=message):
        calibrator.fit(scores, y)

    assert_array_equal(calibrator.predict_proba(NEW[0]), FITTED.predict_proba(NEW[0]))


@pytest.mark.parametrize("listed", [60, 10])
def test_distances_are_refused(listed):
    similarities = top_of(LOGITS[:200], listed)
    distances = np.where(similarities > -np.inf, 9 - similarities, -np.inf)

    with pytest.raises(ValueError, match="If these are distances, negate them"):
        Calibrator(DECODER).fit(distances, CLASSES[Y[:200]])


def test_bad_use_is_named():
    with pytest.raises(ValueError, match="not fitted"):
        Calibrator(DECODER).predict_topk(NEW, 3)
    with pytest.raises(ValueError, match=r"scores\[17, 2\] .* is inf"):
        FITTED.predict_proba(spoiled(np.inf))
    with pytest.raises(ValueError, match="fitted on probabilities"):
        Calibrator(DECODER).fit(softmax(LOGITS[:50], axis=1), CLASSES[Y[:50]]).predict_topk(NEW, 3)
