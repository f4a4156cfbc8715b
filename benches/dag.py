"""How close greedy picks on real DAGs are to optimal, and their time: python -m benches.dag"""

import timeit

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benches.arff import genes, preprocessor
from benches.data import DATA, SHARPNESS, draw_rows, tree
from hitopk import Decoder, Taxonomy

K = 5


def report(name, dag, spanning, classes, proba):
    """Print a line of the table. `spanning` is the tree to compare the time with."""
    decoders = [Decoder(taxonomy, classes=classes) for taxonomy in (dag, spanning)]
    seconds = [
        min(timeit.repeat(lambda d=d: d.topk(proba, K, threads=1), number=1, repeat=7))
        for d in decoders
    ]
    top = decoders[0].topk(proba, K)
    print(
        f"| {name} | {np.mean(top.gap == 0):.1%} | {top.expected_loss.mean():.3f} | "
        f"{top.gap.mean():.5f} | {top.gap.mean() / top.expected_loss.mean():.2%} | "
        f"{top.gap.max():.4f} | {seconds[0] / len(proba) * 1e6:.1f} | "
        f"{seconds[0] / seconds[1]:.1f}× |"
    )


def imagenet():
    lines = (DATA / "taxonomies" / "imagenet1k-is_a.txt").read_text().splitlines()
    dag, spanning = Taxonomy.from_edges(map(str.split, lines), dag=True), tree("imagenet")
    classes = sorted(spanning.classes)
    for shape in SHARPNESS:
        proba = draw_rows(spanning, classes, 10_000, shape)
        report(f"ImageNet, {shape} rows", dag, spanning, classes, proba)


def gene_ontology():
    """Decode a flat logistic regression's test rows, trained on each gene's deepest label."""
    train, test = genes("go/eisen_GO")
    dag = Taxonomy.from_edges((edge.split("/") for edge in train.hierarchy), dag=True)
    y = [max(labels, key=lambda label: len(dag.path(label))) for labels in train.labels]
    model = make_pipeline(preprocessor(), LogisticRegression(C=0.01)).fit(train.features, y)
    spanning = Taxonomy.from_paths({label: dag.path(label) for label in model.classes_})
    proba = model.predict_proba(test.features).astype(np.float32)
    report(f"Gene Ontology, {len(model.classes_)} classes", dag, spanning, model.classes_, proba)


if __name__ == "__main__":
    print(
        "| DAG | proved optimal | mean expected loss | mean gap | gap / loss | largest gap "
        "| µs a row | against its tree |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    imagenet()
    gene_ontology()
