"""`hitopk predict`: from a saved model and a table to picks."""

import sys
from pathlib import Path
from typing import Annotated

from hitopk.cli import _options as opt
from hitopk.cli._command import Argument, Option
from hitopk.cli._console import check_output
from hitopk.cli._picking import Picking
from hitopk.cli._saved import SavedModel
from hitopk.cli._table_options import TableOptions
from hitopk.io._score_files import batch_size
from hitopk.io._source import STDIN
from hitopk.io._table import open_table


def predict(
    model: opt.Model,
    table: Annotated[
        Path, Argument(help="The rows. By default standard input: a table, or one text a line.")
    ] = Path("-"),
    *,
    picking: Picking,
    costs: opt.Costs = None,
    decide: Annotated[
        bool, Option(help="Add each row's status (index, auto, review or unknown) and its code.")
    ] = False,
    flag: Annotated[
        bool, Option("--flag", help="Add a column that marks rows with no known word or value.")
    ] = False,
    explain: Annotated[
        bool, Option("--explain", help="Add each pick's levels, with their words and rewards.")
    ] = False,
    encoder: opt.Encoder = None,
    tables: TableOptions,
) -> None:
    """Write each row of a table again, with its K picks."""
    check_output(picking.output, model, table, streams=True)
    if explain and picking.method != opt.Method.kh:
        raise ValueError("--explain is of K-H's picks: drop --method")
    picking.flag, picking.explain = flag, explain
    saved = SavedModel(model, opt.parse_costs(costs), encoder)
    reading = tables.reading
    one_text = list(saved.kinds.values()) == ["text"]
    with open_table(table, list(map(str, saved.kinds)), reading, bare_lines=one_text) as source:
        typed = one_text and str(table) == STDIN and sys.stdin.isatty()
        size = 1 if typed else batch_size(len(saved.decoder.classes))
        features = saved.reader(source, reading)
        batches = ((rows, saved.inputs(features, rows)) for rows in source.batches(size))
        picking.write(batches, saved.picker(decides=decide), source)
