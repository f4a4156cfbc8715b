"""The arguments of `hitopk predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from hitopk.cli import _options as opt
from hitopk.cli._console import check_output
from hitopk.io import Reading


def predict(
    model: opt.Model,
    table: Annotated[
        Path, Argument(help="The rows. By default standard input: a table, or one text a line.")
    ] = Path("-"),
    k: opt.K = 5,
    output: opt.Output = None,
    form: opt.Formats = None,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    method: opt.Methods = opt.Method.kh,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Write each row of a table again, with its K picks."""
    check_output(output, model, table, streams=True)
    from hitopk.cli._predict import run

    picking = opt.picking(k, method, min_reward, output, form)
    run(model, table, Reading(encoding, sheet, decimal), opt.parse_costs(costs), picking)
