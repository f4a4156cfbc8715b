"""The arguments of `hitopk demo`."""


def demo() -> None:
    """Train on a real taxonomy and show what K-H does."""
    from hitopk.cli._demo import run

    run()
