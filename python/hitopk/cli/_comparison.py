"""Prints how the three methods compare."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from hitopk.report import Evaluation, summarize


def tell(text: str) -> None:
    """Print a line of a command's result, as it is."""
    Console(markup=False, emoji=False, highlight=False, soft_wrap=True).print(text)


def print_comparison(heading: str, evaluation: Evaluation) -> None:
    """Print the table of the methods, and the verdict."""
    summary = summarize(evaluation)
    first, *rest = summary.header
    table = Table(first, *(Column(name, justify="right") for name in rest), box=box.SIMPLE_HEAD)
    for place, row in enumerate(summary.rows):
        table.add_row(*row, style=None if place else "bold")
    tell(heading)
    Console().print(table)
    tell("\n".join([summary.verdict, *summary.notes]))
