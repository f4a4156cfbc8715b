"""Prints how a model did, and how the three methods compare."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from hitopk.cli._console import printable
from hitopk.report import Evaluation
from hitopk.report._diagnosis import Listing, diagnose
from hitopk.report._summary import summarize

_MOST_NAMED = 5


def tell(text: str) -> None:
    """Print a line of a command's result, as it is."""
    Console(markup=False, emoji=False, highlight=False, soft_wrap=True).print(text)


def print_diagnosis(heading: str, evaluation: Evaluation) -> None:
    """Print the headlines and the tables under them."""
    headlines, decisions, confused, unreachable, coverage = diagnose(evaluation)
    tell(f"{heading}\n")
    for value, title, remark in headlines:
        tell(f"  {title:<14}{value:>6}  {remark}")
    tell("")
    if decisions.rows:
        print_listing(decisions)
    print_listing(confused)
    if unreachable.rows:
        print_listing(unreachable)
    print_listing(coverage)


def print_listing(listing: Listing) -> None:
    """Print a table under its title."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(f"{listing.title}. {listing.caption}")
    table = Table(box=box.SIMPLE_HEAD)
    for place, name in enumerate(listing.header):
        if place < listing.names:
            table.add_column(name, overflow="fold")
        else:
            table.add_column(name, justify="right", no_wrap=True)
    for row in listing.rows[: _MOST_NAMED if listing.names else None]:
        table.add_row(*map(printable, row))
    console.print(table if listing.rows else "")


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
