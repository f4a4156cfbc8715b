"""The features that `hitopk fit` makes of each kind of column."""

from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

# With fewer rows than this, even a piece of a word that is seen once is worth keeping.
_MANY_ROWS = 1000
_MOST_TERMS = 200_000


def is_usable(values: Iterable[Any], kind: str) -> bool:
    """Whether a column holds anything to learn from."""
    if kind == "text":
        return any(letter.isalnum() for value in values for letter in value)
    return any(value != "" and value == value for value in values)


def make_pipeline(X: NDArray[Any], kinds: Sequence[str], classifier: Any) -> Pipeline:
    """Return an unfitted pipeline for the columns of X."""
    parts: list[tuple[str, Any, Any]] = []
    for place, kind in enumerate(kinds):
        if not is_usable(X[:, place], kind):
            continue
        if kind == "text":
            shared = {"sublinear_tf": True, "strip_accents": "unicode", "max_features": _MOST_TERMS}
            words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"(?u)\b\w+\b", **shared)
            # Pieces of words are what let a typo or a plural find its class.
            least = 2 if sum(map(bool, X[:, place])) >= _MANY_ROWS else 1
            pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=least, **shared)
            parts += [(f"words {place}", words, place), (f"pieces {place}", pieces, place)]
        elif kind == "category":
            parts.append((f"category {place}", OneHotEncoder(handle_unknown="ignore"), [place]))
        else:
            steps = [("fill", SimpleImputer(strategy="median")), ("scale", StandardScaler())]
            parts.append((f"number {place}", Pipeline(steps), [place]))
    features = ColumnTransformer(parts, sparse_threshold=1.0)
    return Pipeline([("features", features), ("classifier", classifier)])
