"""The arguments of `hitopk decode`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hitopk.cli import _options as opt
from hitopk.cli._console import check_output
from hitopk.cli._taxonomy_options import TaxonomyOptions
from hitopk.io._table import Reading


def decode(
    scores: Annotated[
        Path, Argument(help="Any model's probabilities, a column per class: .npy, .npz or a table.")
    ],
    taxonomy: Annotated[Path, Option(help="The taxonomy's file, as its publisher ships it.")],
    classes: Annotated[
        Path | None, Option(help="The class of each column, in order, unless a header names them.")
    ] = None,
    k: opt.K = 5,
    logits: Annotated[bool, Option("--logits", help="Take each row's softmax first.")] = False,
    held_out: Annotated[
        Path | None,
        Option(help="Calibrate on these scores, of any kind, for rows that the model never saw."),
    ] = None,
    held_out_labels: Annotated[
        Path | None,
        Option(help="Their true labels, in a table or a .txt file, unless they have them."),
    ] = None,
    label: Annotated[str, Option(help="The column of those true labels.")] = "label",
    dag: Annotated[
        bool, Option("--dag", help="Let a node have several parents, and write each row's gap.")
    ] = False,
    output: opt.Output = None,
    form: opt.Formats = None,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    method: opt.Methods = opt.Method.kh,
    within: opt.Within = None,
    exclude: opt.Exclude = None,
    within_column: opt.WithinColumn = None,
    exclude_column: opt.ExcludeColumns = None,
    confidence: opt.Confidence = None,
    sep: opt.Sep = ">",
    layout: opt.Layout = None,
    layout_column: opt.LayoutColumns = None,
    taxonomy_sheet: opt.TaxonomySheet = None,
    taxonomy_encoding: opt.TaxonomyEncoding = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Turn another model's scores into K picks a row."""
    check_output(output, scores, taxonomy, classes, held_out, held_out_labels, streams=True)
    if not held_out and (held_out_labels or label != "label"):
        raise ValueError("true labels serve to calibrate, which needs their scores in --held-out")
    from hitopk.cli._decode import run
    from hitopk.cli._held_out import HeldOut
    from hitopk.cli._scope import ScopeOptions

    scope = ScopeOptions(within, exclude, within_column, exclude_column)
    picking = opt.picking(k, method, min_reward, output, form, scope, confidence)
    file = TaxonomyOptions(sep, layout, layout_column, taxonomy_sheet, taxonomy_encoding)
    tree = file.read(taxonomy, dag=dag).taxonomy
    reading = Reading(encoding, sheet, decimal)
    held = HeldOut(held_out, held_out_labels, label) if held_out else None
    loss = opt.parse_costs(costs)
    run(scores, reading, tree, classes, loss, picking, logits=logits, gap=dag, held_out=held)
