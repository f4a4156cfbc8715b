"""The `hitopk` command."""

import sys

from hitopk._utils.dependencies import needing_dependencies as _needing_dependencies

__all__ = ["main"]


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. A fault in the input ends it with one message and the status 1."""
    try:
        with _needing_dependencies("the hitopk command"):
            from hitopk.cli._app import run
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error}")
    run(arguments)
