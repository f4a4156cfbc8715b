"""Other text classifiers, each as `fit(X, codes, strength)`, which returns a scorer of rows."""

import io
import itertools
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.datasets import dump_svmlight_file
from sklearn.svm import LinearSVC

from hitopk import _core
from hitopk._training.problem import FeatureRows, Problem

LISTED = 100  # The label trees score this many classes a row.


def flat_logistic(X, codes, strength):
    """One softmax, by hitopk's trainer: L-BFGS would need gigabytes and hours for the same."""
    classes, rows = codes.max() + 1, np.arange(len(codes), dtype=np.uint32)
    examples = (rows, codes.astype(np.uint32), np.ones(len(codes)))
    problem = Problem(*examples, 30 * strength, classes, 1.0, X.shape[1], 0.003, 50 * len(codes))
    start = np.zeros((len(codes), classes + -classes % 8), np.float32)
    fit = _core.NodeFit(FeatureRows.of(X), problem, start, tuple)

    def scores(X):
        logits = fit.terms(FeatureRows.of(X), np.arange(X.shape[0], dtype=np.uint32))[:classes].T
        return np.exp(log_softmax(logits, axis=1))

    return scores


def linear_svc(X, codes, strength):
    """With liblinear's own default tolerance."""
    model = LinearSVC(C=strength / 3, tol=0.1, dual=True, random_state=0).fit(X, codes)
    return lambda X: model.decision_function(X).astype(np.float32)


def napkinxc(X, codes, strength):
    from napkinxc.models import PLT

    folder = tempfile.TemporaryDirectory()
    model = PLT(folder.name, seed=0, threads=1, liblinear_c=10 * strength)
    model.fit(sparse.csr_matrix(X), [[code] for code in codes.tolist()])

    def scores(X, folder=folder):
        return _table(model.predict_proba(sparse.csr_matrix(X), top_k=LISTED), codes)

    return scores


def omikuji(X, codes, strength):
    from omikuji import Model

    options, lines = Model.default_hyper_param(), io.BytesIO()
    options.linear_c = strength
    dump_svmlight_file(X, codes, lines)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        path.write_bytes(
            f"{len(codes)} {X.shape[1]} {codes.max() + 1}\n".encode() + lines.getvalue()
        )
        model = Model.train_on_data(str(path), options, n_threads=1)

    def scores(X):
        model.init_prediction_thread_pool(1)
        return _table([model.predict(row, top_k=LISTED) for row in _pairs(X)], codes)

    return scores


def napkin_tree(X, labels, folder):
    """Fit at its defaults on rows with several labels. Return a picker, and the model's bytes."""
    from napkinxc.models import PLT

    model = PLT(str(folder / "napkin"), seed=0, threads=1)
    model.fit(sparse.csr_matrix(X), labels)
    size = sum(path.stat().st_size for path in (folder / "napkin").iterdir())
    return lambda X, k: np.array(model.predict(sparse.csr_matrix(X), top_k=k)), size


def omikuji_forest(X, labels, folder):
    """The same for Omikuji, whose default is three trees."""
    from omikuji import Model

    with open(folder / "train.txt", "w") as file:
        print(*X.shape, max(map(max, labels)) + 1, file=file)
        for own, row in zip(labels, _pairs(X), strict=True):
            print(",".join(map(str, own)), *(f"{at}:{value:.5g}" for at, value in row), file=file)
    model = Model.train_on_data(str(folder / "train.txt"), n_threads=1)
    model.init_prediction_thread_pool(1)
    with tempfile.TemporaryDirectory() as saved:
        model.save(saved)
        size = sum(path.stat().st_size for path in Path(saved).iterdir())
    return lambda X, k: np.array(
        [[at for at, _ in model.predict(row, top_k=k)] for row in _pairs(X)]
    ), size


def _pairs(X):
    rows = (slice(*ends) for ends in itertools.pairwise(X.indptr))
    return (list(zip(X.indices[row].tolist(), X.data[row].tolist(), strict=True)) for row in rows)


def _table(listed, codes):
    scores = np.zeros((len(listed), codes.max() + 1), np.float32)
    for row, pairs in zip(scores, listed, strict=True):
        row[[code for code, _ in pairs]] = [score for _, score in pairs]
    return scores


PEERS = {
    "flat logistic": flat_logistic,
    "LinearSVC": linear_svc,
    "napkinXC": napkinxc,
    "Omikuji": omikuji,
}
