"""The arguments of `hitopk evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hitopk.cli import _options as opt
from hitopk.cli._console import check_output
from hitopk.io._table import Reading


def evaluate(
    model: opt.Model,
    table: Annotated[Path, Argument(help="Labelled rows that the model was not trained on.")],
    k: opt.K = 5,
    report: Annotated[Path | None, Option(help="Where to write a report, as HTML.")] = None,
    precision: Annotated[
        float | None,
        Option(
            help="Find the threshold for `predict --confidence` at which this share of the "
            "answered rows is right, as in 0.9."
        ),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print all the figures as one JSON object.")
    ] = False,
    label: Annotated[
        opt.Columns,
        Option(
            metavar="COLUMN",
            help="As in `fit`. By default, the columns that the model was fitted on.",
        ),
    ] = None,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    encoder: opt.Encoder = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Diagnose a model on labelled rows, and score K-H against its baselines.

    Algorithm K-H picks the K classes that together have the lowest expected
    loss, where a near miss costs less than a far one. The plain top-K takes the
    most probable, and H-only the K that would each be best alone.
    """
    check_output(report, model, table)
    if precision is not None and not 0 < precision < 1:
        raise ValueError(f"--precision is {precision:g}, and it must be above 0 and below 1")
    from hitopk.cli._evaluate import Asked, run

    asked = Asked(k, min_reward, precision, report, as_json)
    reading = Reading(encoding, sheet, decimal)
    run(model, table, reading, label or [], opt.parse_costs(costs), asked, encoder)
