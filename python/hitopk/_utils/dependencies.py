"""What an install with --no-deps says when it is asked for what it lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

_SAME_NAME = "chardet clevercsv joblib numpy rich scipy threadpoolctl click xopen"
_PACKAGES = {"sklearn": "scikit-learn"} | {name: name for name in _SAME_NAME.split()}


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
