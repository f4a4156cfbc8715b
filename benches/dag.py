"""How close greedy picks on real DAGs are to optimal, and their time beside a tree's."""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benches.arff import genes, preprocessor
from benches.data import DATA, draw_rows, tree
from benches.harness import best, sized
from hitopk import Decoder, Taxonomy

K = 5


def imagenet(shape):
    """Return the DAG, a tree on the same classes, those classes, and their probabilities."""
    lines = (DATA / "taxonomies" / "imagenet1k-is_a.txt").read_text().splitlines()
    dag, spanning = Taxonomy.from_edges(map(str.split, lines), dag=True), tree("imagenet")
    classes = sorted(spanning.classes)
    return dag, spanning, classes, draw_rows(spanning, classes, sized(10_000, 50), shape)


def gene_ontology():
    """Return the same for a flat logistic regression, trained on each gene's deepest label."""
    train, test = genes("go/eisen_GO")
    dag = Taxonomy.from_edges((edge.split("/") for edge in train.hierarchy), dag=True)
    y = [max(labels, key=lambda label: len(dag.path(label))) for labels in train.labels]
    model = make_pipeline(preprocessor(), LogisticRegression(C=0.01)).fit(train.features, y)
    spanning = Taxonomy.from_paths({label: dag.path(label) for label in model.classes_})
    return dag, spanning, model.classes_, model.predict_proba(test.features).astype(np.float32)


CASES = {
    "imagenet-peaked": partial(imagenet, "peaked"),
    "imagenet-flat": partial(imagenet, "flat"),
    "gene-ontology": gene_ontology,
}


@pytest.mark.parametrize("name", CASES)
def bench_greedy(race, report, name):
    *taxonomies, classes, proba = CASES[name]()
    on_dag, on_tree = (
        partial(Decoder(taxonomy, classes=classes).topk, proba, K, threads=1)
        for taxonomy in taxonomies
    )
    times, top = race({"dag": on_dag, "tree": on_tree}), on_dag()
    report(
        {
            "DAG": name,
            "proved optimal": f"{np.mean(top.gap == 0):.1%}",
            "mean expected loss": f"{top.expected_loss.mean():.3f}",
            "mean gap / loss": f"{top.gap.mean() / top.expected_loss.mean():.2%}",
            "largest gap": f"{top.gap.max():.4f}",
            "µs a row": f"{best(times['dag']) / len(proba) * 1e6:.1f}",
            "against a tree": f"{best(times['dag']) / best(times['tree']):.1f}×",
        }
    )
