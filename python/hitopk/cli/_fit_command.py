"""The arguments of `hitopk fit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hitopk.cli import _options as opt
from hitopk.cli._console import check_output
from hitopk.cli._taxonomy_options import TaxonomyOptions
from hitopk.io._table import Reading


def fit(
    output: Annotated[Path, Option("--output", "-o", help="Where to write the model.")],
    table: Annotated[
        Path | None,
        Argument(
            help="Labelled rows: CSV, TSV, xlsx, Parquet or JSON Lines. Without them, the model "
            "learns from the names in --taxonomy."
        ),
    ] = None,
    label: Annotated[
        opt.Columns,
        Option(
            metavar="COLUMN",
            help="A column of paths, or of ids with --taxonomy. Or repeat it for each level.",
        ),
    ] = None,
    text: Annotated[
        opt.Columns, Option(metavar="COLUMN", help="A column of text. Repeat it for more.")
    ] = None,
    category: Annotated[
        opt.Columns, Option(metavar="COLUMN", help="A column of categories.")
    ] = None,
    number: Annotated[opt.Columns, Option(metavar="COLUMN", help="A column of numbers.")] = None,
    taxonomy: Annotated[Path | None, Option(help="The file that the labels are ids of.")] = None,
    description: Annotated[
        opt.Columns,
        Option(
            metavar="COLUMN",
            help="A column of definitions or synonyms in the taxonomy. Repeat it for more.",
        ),
    ] = None,
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A sentence-transformers model's name or folder, to learn from meaning too.",
        ),
    ] = None,
    costs: opt.Costs = None,
    k: Annotated[
        int, Option("-k", min=1, metavar="K", help="The number of picks in the comparison.")
    ] = 5,
    holdout: Annotated[
        float,
        Option(min=0, max=0.5, metavar="SHARE", help="Rows held out to compare on. 0 skips that."),
    ] = 0.2,
    jobs: Annotated[
        int | None,
        Option(min=1, metavar="N", help="How many cores to train on. By default all."),
    ] = None,
    sep: opt.Sep = ">",
    layout: opt.Layout = None,
    layout_column: opt.LayoutColumns = None,
    taxonomy_sheet: opt.TaxonomySheet = None,
    taxonomy_encoding: opt.TaxonomyEncoding = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Train a model on labelled rows, and compare K-H with the plain top-K."""
    check_output(output, table, taxonomy)
    file = TaxonomyOptions(sep, layout, layout_column, taxonomy_sheet, taxonomy_encoding)
    if description and not taxonomy:
        raise ValueError("--description names a column of a taxonomy's file, so pass --taxonomy")
    if description and table and not text:
        raise ValueError("descriptions are text to learn from, so --description needs --text")
    if encoder is not None and table and not text:
        raise ValueError("an encoder embeds text, so --encoder needs --text")
    tree, descriptions = file.read_optional(taxonomy, descriptions=description)
    from hitopk.cli._fit import Training, run

    features = {"text": text or [], "category": category or [], "number": number or []}
    training = Training(tree, descriptions, sep, opt.parse_costs(costs), k, holdout, jobs)
    run(table, Reading(encoding, sheet, decimal), features, label or [], training, encoder, output)
