"""Long texts, many classes with no tree, start-up, loading, and a large set beside two peers."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import hitopk
from benches.data import DATA, is_test, labelled_texts
from benches.harness import SMOKE, best, in_fresh_process, kept, measure
from benches.text_models import K
from benches.text_peers import napkin_tree, omikuji_forest
from hitopk._training.features import TableFeatures
from hitopk._training.names import name_rows
from hitopk._training.table import check_inputs
from hitopk.metrics import topk_hierarchical_loss

pytestmark = pytest.mark.skipif(SMOKE, reason="it needs the library's records")


def library(name, column):
    """Return the training texts, each one's set of labels, and the same for the test rows."""
    table = pd.read_csv(DATA / f"text/library-{name}.csv.gz", keep_default_na=False)
    texts, test = table[column].to_numpy(object), table["title"].map(is_test).to_numpy(bool)
    labels = table["labels"].str.split(" | ", regex=False).to_numpy(object)
    return texts[~test], labels[~test], texts[test], labels[test]


def first(labels):
    return np.array([each[0] for each in labels], object)


@pytest.fixture(scope="module")
def abstracts(folder):
    train, y, test, _ = library("abstracts", "abstract")
    if not (path := folder / "abstracts.hitopk").exists():
        hitopk.compile(hitopk.TextClassifier().fit(train, first(y))).save(path)
    return path, train, test[:300].tolist()


def bench_long_text(report, race, abstracts):
    path, train, test = abstracts
    model, words = hitopk.load(path), TfidfVectorizer().fit(train)
    calls = {
        "ours": lambda text: model.predict_topk(text, K),
        "words": lambda text: words.transform([text]),
    }
    times = race({name: (call, test) for name, call in calls.items()}, turns=4)
    ours, theirs = best(times["ours"]), best(times["words"])
    report(f"One abstract takes {ours * 1e6:.0f} µs, {ours / theirs:.1f}× the vectorizer alone.")


def load_cost(path):
    return measure(lambda: hitopk.load(path) and None)[2] * 2**20


def bench_loading(report, abstracts):
    path, size = abstracts[0], abstracts[0].stat().st_size
    report(
        f"Loading {size / 1e6:.0f} MB peaks at "
        f"{in_fresh_process(load_cost, path) / size:.2f}× that."
    )


def bench_start_up(report, race, folder):
    train, y_train, _, _ = labelled_texts("job-titles")
    if not (path := folder / "jobs.hitopk").exists():
        hitopk.compile(hitopk.TextClassifier().fit(train, y_train)).save(path)

    def run(*arguments):
        return lambda: subprocess.run(
            [sys.executable, *arguments], input=b"nurse\n", capture_output=True, check=True
        )

    times = race(
        {"predict": run("-m", "hitopk", "predict", path), "numpy": run("-c", "import numpy")}
    )
    report(f"One line takes {best(times['predict']) / best(times['numpy']):.1f}× `import numpy`.")


def bench_no_tree(report):
    train, y_train, test, y = labelled_texts("naics")
    seconds = []
    for spell in (str, lambda label: label.replace(" > ", " / ")):
        start = time.process_time()
        model = hitopk.TextClassifier().fit(train, list(map(spell, y_train)))
        seconds.append(time.process_time() - start)
    picks = model.predict_topk(test, K).labels
    hits = np.mean([spell(label) in row for label, row in zip(y, picks, strict=True)])
    report(f"With no tree, a fit takes {seconds[1] / seconds[0]:.1f}×, for {hits:.1%} top-5 hits.")


def fit_library(peer, several, folder):
    """Return the picks for the test rows, and the fit's seconds, peak and file size in MB."""
    train, y, test, _ = library("titles", "title")
    y = [set(each) for each in y] if several else first(y)
    if peer is None:
        model, seconds, peak = measure(lambda: hitopk.TextClassifier().fit(train, y))
        hitopk.compile(model).save(folder / "titles.hitopk")
        return (
            model.predict_topk(test, K).labels,
            seconds,
            peak,
            (folder / "titles.hitopk").stat().st_size / 1e6,
        )

    def fit():
        sets = y if several else [{label} for label in y]
        classes = np.array(sorted(set().union(*sets)), object)
        names, labels, _ = name_rows(hitopk.Taxonomy.from_paths(classes), classes, None)
        features = TableFeatures(check_inputs(None), [*train, *names])
        codes = [np.searchsorted(classes, sorted(each)).tolist() for each in [*sets, *zip(labels)]]
        return classes, features, peer(features.transform([*train, *names]), codes, folder)

    (classes, features, (predict, size)), seconds, peak = measure(fit)
    return classes[predict(features.transform(list(test)), K)], seconds, peak, size / 1e6


@pytest.mark.parametrize("several", [False, True], ids=["first-label", "all-labels"])
@pytest.mark.parametrize("title", ["hitopk", "napkinXC", "Omikuji"])
def bench_library(report, folder, several, title):
    peer = {"napkinXC": napkin_tree, "Omikuji": omikuji_forest}.get(title)
    picks, seconds, peak, size = kept(
        folder / f"{title}{several}", lambda: in_fresh_process(fit_library, peer, several, folder)
    )
    _, y_train, _, y = library("titles", "title")
    taxonomy = hitopk.Taxonomy.from_paths(sorted(set().union(*y_train, *y)))
    truths = [set(each if several else each[:1]) for each in y]
    recall = np.mean(
        [len(truth & set(row)) / len(truth) for truth, row in zip(truths, picks, strict=True)]
    )
    loss = topk_hierarchical_loss(truths if several else first(y), picks, taxonomy=taxonomy)
    report(
        {
            "library titles, " + ("all labels" if several else "first label"): title,
            "loss": f"{loss:.4f}",
            "recall at 5": f"{recall:.1%}",
        }
        | {"fit, s": f"{seconds:.0f}", "peak MB": f"{peak:,.0f}", "file MB": f"{size:.0f}"}
    )
