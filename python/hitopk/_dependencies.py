"""What an install with numpy alone says when it is asked for more."""

from collections.abc import Iterator
from contextlib import contextmanager

_SAME_NAME = ("chardet", "clevercsv", "joblib", "rich", "scipy", "threadpoolctl", "typer", "xopen")
_PACKAGES = {"sklearn": "scikit-learn"} | {name: name for name in _SAME_NAME}


@contextmanager
def needing_dependencies(purpose: str) -> Iterator[None]:
    """Explain a failure to import one of the packages that hitopk is normally installed with."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = _PACKAGES.get((error.name or "").partition(".")[0])
        if package is None:
            raise
        raise ModuleNotFoundError(
            f"{purpose} needs the {package} package, which is not installed. Install hitopk with "
            "its dependencies, without --no-deps.",
            name=error.name,
        ) from error
