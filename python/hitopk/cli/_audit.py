"""`hitopk audit`: a table's rows, with the most suspect labels first."""

from pathlib import Path
from typing import Annotated

from hitopk.cli import _options as opt
from hitopk.cli._command import Argument
from hitopk.cli._console import check_output
from hitopk.cli._training import TrainingOptions
from hitopk.io._output import open_extended, output_format
from hitopk.report import audit_labels

_ADDED = {
    "line": int,
    "label_score": float,
    "suggestion": str,
    "suggestion_name": str,
    "probability": float,
}


def audit(
    table: Annotated[Path, Argument(help="Labelled rows.")],
    output: opt.Output = None,
    form: opt.Formats = None,
    *,
    options: TrainingOptions,
) -> None:
    """Rank a table's rows by how likely their label is wrong, with the class to suggest.

    Each row is judged by a model that never saw it. Its label_score is its label's probability
    over the suggestion's: at 1 the model agrees, and near 0 it does not.
    """
    check_output(output, table, options.taxonomy, options.like, streams=True)
    output = None if str(output) == "-" else output
    kind = output_format(output, form)
    classifier, (labelled,), X, y, *_ = options.prepare([table])
    suspects, taxonomy = audit_labels(X, y, classifier), classifier.taxonomy

    rows = [labelled.rows[at] for at in suspects.rows.tolist()]
    cells = [
        [row.line, float(f"{score:.4g}"), str(label), str(taxonomy.name(label)), float(f"{p:.4g}")]
        for row, score, label, p in zip(rows, *(x.tolist() for x in suspects[1:]), strict=True)
    ]
    with open_extended(output, kind, labelled.table, _ADDED, [row.line for row in rows]) as write:
        write(rows, cells)
