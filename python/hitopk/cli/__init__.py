"""The `hitopk` command. Each command imports what it needs when it runs."""

from importlib import import_module

import typer

__all__ = ["main"]

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.callback()
def _root() -> None:
    """Suggest the K classes of a taxonomy with the lowest expected hierarchical loss."""


@app.command()
def demo() -> None:
    """Train on a real taxonomy and show what K-H does."""
    import_module("hitopk.cli._demo").run()


def main() -> None:
    """Run the command line."""
    app(prog_name="hitopk")
