"""The `hitopk` command."""

from hitopk.cli._app import main

__all__ = ["main"]
