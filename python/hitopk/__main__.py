"""Runs the commands as ``python -m hitopk``."""

from hitopk.cli import main

if __name__ == "__main__":
    main()
