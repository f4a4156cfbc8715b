"""`hitopk evaluate`: a saved model against labelled rows."""

from pathlib import Path

from hitopk._taxonomy import graph_of, require_tree
from hitopk.cli._comparison import print_comparison, tell
from hitopk.cli._console import progress
from hitopk.cli._labelled import labelled_rows, labels_in
from hitopk.cli._saved import SavedModel
from hitopk.io import NodeFinder, Reading, batch_size, open_table
from hitopk.metrics import labels_are_paths
from hitopk.report import Evaluation, template_engine, write_report


def run(
    model_path: Path,
    path: Path,
    reading: Reading,
    labels: list[str],
    costs: list[float] | None,
    k: int,
    min_reward: float | None,
    report: Path | None,
) -> None:
    """Print the comparison of the three methods, and write the report if asked."""
    if report is not None:
        template_engine()
    model = SavedModel(model_path, costs)
    require_tree(model.decoder.taxonomy, "hitopk evaluate")
    finder = NodeFinder(model.decoder.taxonomy, model.notes.sep)
    labels = labels or model.notes.labels
    if not labels:
        raise ValueError(f"{model_path} was not made by `hitopk fit`, so name the labels: --label")
    with open_table(path, [*model.kinds, *labels], reading) as table:
        features = model.reader(table, reading)
        places, rows = [table.find(name) for name in labels], list(table.rows)
    rows = labelled_rows(table, rows, places)
    grow = labels_are_paths(graph_of(finder.taxonomy))
    truths = labels_in(finder, table.file, rows, places, grow=grow)
    if all(truth not in finder.taxonomy for truth in truths):
        raise ValueError(
            f"{table.file}: no label is in the model's taxonomy, whose classes are like "
            f"{model.decoder.classes[0]!r}. Check --label."
        )

    size = batch_size(len(model.decoder.classes))
    with progress(f"Scoring {len(rows):,} rows"):
        evaluation = Evaluation(
            truths,
            (model.proba(features, rows[i : i + size]) for i in range(0, len(rows), size)),
            k,
            decoder=model.decoder,
            min_reward=min_reward,
            texts=[" · ".join(filter(None, (r.cells[i] for i in features.places))) for r in rows],
        )
    print_comparison(f"On {len(rows):,} rows, K = {evaluation.k}:", evaluation)
    if report is not None:
        with progress("Drawing the report"):
            write_report(evaluation, report, title=f"{model_path.name} on {path.name}")
        tell(f"Wrote {report}.")
