"""The arguments of `hitopk evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hitopk.cli import _options as opt
from hitopk.cli._console import check_output
from hitopk.io import Reading


def evaluate(
    model: opt.Model,
    table: Annotated[Path, Argument(help="Labelled rows that the model was not trained on.")],
    k: opt.K = 5,
    report: Annotated[Path | None, Option(help="Where to write a report, as HTML.")] = None,
    label: Annotated[
        opt.Columns,
        Option(
            metavar="COLUMN",
            help="As in `fit`. By default, the columns that the model was fitted on.",
        ),
    ] = None,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Score K-H and its baselines on labelled rows."""
    check_output(report, model, table)
    from hitopk.cli._evaluate import run

    reading = Reading(encoding, sheet, decimal)
    run(model, table, reading, label or [], opt.parse_costs(costs), k, min_reward, report)
