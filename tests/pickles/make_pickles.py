"""Pickles one of everything that a user can store, each with its answers.

Run it with a released hitopk installed, to add that release's file:

    python -m tests.pickles.make_pickles
"""

import lzma
import pickle
from pathlib import Path

import numpy as np
import sklearn
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import hitopk
from hitopk import Decoder, FlatClassifier, HierarchicalClassifier, Taxonomy, TextClassifier
from hitopk.ensembles import BinaryTreeClassifier, CARMClassifier, RootedDAGClassifier
from hitopk.estimators import ConditionalLogitClassifier
from hitopk.metrics import Comparison, compare_methods, topk_scorer
from tests import toy_encoder

CLASSES = ["Fruit", "Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]


def answers(thing, X, y):
    """Return what `thing` says, as a list of plain arrays and strings."""
    if isinstance(thing, Taxonomy | Comparison):
        return [str(thing)]
    if isinstance(thing, hitopk.TopK):
        fields = ("indices", "labels", "probabilities", "rewards", "expected_loss", "gap")
        return [getattr(thing, name) for name in fields]
    if isinstance(thing, hitopk.Deepest):
        return [thing.labels, thing.names, thing.probabilities, thing.depths]
    if isinstance(thing, Decoder):
        return answers(thing.topk(X, 2), X, y)
    said = [thing.predict_proba(X)]
    if hasattr(thing, "score"):
        said += [thing.predict(X), thing.score(X, y)]
    if hasattr(thing, "export_text"):
        said += [thing.export_text()]
    if not isinstance(thing, CARMClassifier):
        said += answers(hitopk.predict_topk(thing, X, 2), X, y)
    return said


def cases():
    """Yield each object's name, the object, and rows to ask it about."""
    rng = np.random.default_rng(0)
    codes = np.arange(120) % 4
    X, y = 3 * np.eye(4)[codes] + rng.normal(size=(120, 4)), np.array(CLASSES)[codes]
    counts = sparse.csr_array(X * (X > 1))
    taxonomy = Taxonomy.from_paths(CLASSES)
    scaled = make_pipeline(StandardScaler(), LogisticRegression())
    scorer = topk_scorer(2, taxonomy=taxonomy, costs=[10, 2])
    grid = {"calibrate": [False, True]}
    for name, model, rows in [
        ("default_dense", HierarchicalClassifier(), X),
        ("default_sparse", HierarchicalClassifier(costs=[10, 2]), counts),
        ("own_estimator", HierarchicalClassifier(GaussianNB(), weights="height"), X),
        ("calibrated", HierarchicalClassifier(scaled, taxonomy=taxonomy, calibrate=True), X),
        ("flat", FlatClassifier(GaussianNB()), X),
        ("flat_calibrated", FlatClassifier(LinearSVC(random_state=0), calibrate=True), X),
        ("default_calibrated", HierarchicalClassifier(calibrate=True), counts),
        ("logistic", HierarchicalClassifier(LogisticRegression()), counts),
        ("conditional", ConditionalLogitClassifier(CLASSES), X[:, :, None]),
        ("binary_tree", BinaryTreeClassifier(prune=False, bagging=2, random_state=0), X),
        ("balanced_tree", BinaryTreeClassifier(split="balanced"), X),
        ("rooted_dag", RootedDAGClassifier(), X),
        ("carm", CARMClassifier(), X),
        ("search", GridSearchCV(HierarchicalClassifier(scaled), grid, scoring=scorer, cv=2), X),
    ]:
        yield name, model.fit(rows, y), rows[:8], y[:8]

    texts, topics = toy_encoder.examples()
    asked = [*toy_encoder.examples(5, seed=1)[0], "Café  GALA\tpears", "护士", "", "?"]
    codes_of = {label: code for code, label in enumerate(toy_encoder.WORDS)}
    numbered = Taxonomy.from_paths({code: label for label, code in codes_of.items()})
    for name, model, labels in [
        ("text", TextClassifier(descriptions={"Nut": "praline"}, costs=[10, 2]), topics),
        ("text_of_ids", TextClassifier(numbered, weights="height"), [*map(codes_of.get, topics)]),
        ("text_with_encoder", TextClassifier(encoder=toy_encoder.Topics()), topics),
    ]:
        truths = labels[: len(asked)]
        yield name, model.fit(texts, labels), asked, truths
        yield f"compiled_{name}", hitopk.compile(model), asked, truths

    edges = [(None, "x"), (None, "y"), ("x", 1), ("y", 1), ("x", 2), ("y", 3), ("y", 4)]
    dag = Taxonomy.from_edges(edges, dag=True, names={1: "one"})
    proba, decoder = rng.dirichlet(np.ones(4), 8), Decoder(taxonomy, classes=CLASSES)
    for name, thing in {
        "compiled": hitopk.compile(HierarchicalClassifier().fit(X, y)),
        "taxonomy": dag,
        "decoder": Decoder(taxonomy, classes=CLASSES, weights="height"),
        "dag_decoder": Decoder(dag, classes=dag.classes, costs=[10, 2]),
        "topk": decoder.topk(proba, 3, min_reward=0.1),
        "deepest": decoder.deepest(proba, 0.5),
        "calibrator": hitopk.Calibrator(decoder).fit(rng.dirichlet(np.ones(4), 120), y),
        "comparison": compare_methods(y[:8], proba, 2, classes=CLASSES),
    }.items():
        yield name, thing, proba, y[:8]


if __name__ == "__main__":
    stored = {
        name: pickle.dumps((thing, X, y, answers(thing, X, y))) for name, thing, X, y in cases()
    }
    name = f"hitopk-{hitopk.__version__}_scikit-learn-{sklearn.__version__}.pickle.xz"
    Path(__file__).with_name(name).write_bytes(lzma.compress(pickle.dumps(stored)))
