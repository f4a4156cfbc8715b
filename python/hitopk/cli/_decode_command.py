"""The arguments of `hitopk decode`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hitopk.cli import _options as opt
from hitopk.cli._console import check_output
from hitopk.cli._taxonomy_options import TaxonomyOptions
from hitopk.io import Reading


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
    dag: Annotated[
        bool, Option("--dag", help="Let a node have several parents, and write each row's gap.")
    ] = False,
    output: opt.Output = None,
    form: opt.Formats = None,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    method: opt.Methods = opt.Method.kh,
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
    check_output(output, scores, taxonomy, classes, streams=True)
    from hitopk.cli._decode import run

    picking = opt.picking(k, method, min_reward, output, form)
    file = TaxonomyOptions(sep, layout, layout_column, taxonomy_sheet, taxonomy_encoding)
    tree = file.read(taxonomy, dag=dag).taxonomy
    reading = Reading(encoding, sheet, decimal)
    run(scores, reading, tree, classes, opt.parse_costs(costs), picking, logits=logits, gap=dag)
