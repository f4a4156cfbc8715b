"""Follows columns through fitted transformers, and notes what Rust must compute.

What flows from step to step is a table with a line for each column. A column is
`x * scale + shift`, where x is a raw input or a *feature*: a term's weight or a
category's indicator. Scaling and selecting only edit the table, and so end up in the
linear models' weights at no cost to a prediction.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import text
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted

from hitopk import _core
from hitopk._utils.checks import is_missing, without_surrogates
from hitopk.serving._alphabet import alphabet, drops_the_rest, parse_token_pattern
from hitopk.serving._format import Tensors, f64, u32
from hitopk.serving._inputs import plain_cell
from hitopk.serving._writer import numbers_tensors
from hitopk.serving.from_sklearn._steps import Step

Table: TypeAlias = NDArray[np.void]

_COLUMN = np.dtype(
    [
        ("raw", bool),
        ("source", np.intp),  # The position of a raw input, or else the number of a feature.
        ("scale", float),
        ("shift", float),
        ("standard", bool),  # Whether it has been centred and scaled.
        ("imputed", bool),
        ("missing", object),
        ("fill", object),
    ]
)
_STRIPPERS = {None: None, "ascii": text.strip_accents_ascii, "unicode": text.strip_accents_unicode}
_SELECTORS = (
    *("GenericUnivariateSelect", "RFE", "RFECV", "SelectFdr", "SelectFpr", "SelectFromModel"),
    *("SelectFwe", "SelectKBest", "SelectPercentile", "SequentialFeatureSelector"),
    "VarianceThreshold",
)


def table_of(sources: NDArray[np.intp], *, raw: bool) -> Table:
    """Return the columns that are these inputs or features, unchanged."""
    table = np.zeros(len(sources), _COLUMN)
    table["raw"], table["source"], table["scale"] = raw, sources, 1
    table["missing"] = table["fill"] = np.nan
    return table


def scale(step: Step, table: Table) -> Table:
    """Follow a `StandardScaler`."""
    scaler, table = step.estimator, table.copy()
    if scaler.with_mean:
        table["shift"] -= scaler.mean_
    if scaler.with_std:
        table["scale"] /= scaler.scale_
        table["shift"] /= scaler.scale_
    table["standard"] = scaler.with_mean and scaler.with_std
    return table


def select(step: Step, table: Table) -> Table:
    """Follow a feature selector."""
    return table[step.estimator.get_support()]


# The steps that need no work in Rust, so that each node may have its own.
FOLDED: dict[type, Callable[[Step, Table], Table]] = {
    StandardScaler: scale,
    **{getattr(feature_selection, name): select for name in _SELECTORS},
}


class Features:
    """The parts of a model's features, gathered step by step."""

    def __init__(self) -> None:
        self.parts: list[dict[str, Any]] = []
        self.tensors: Tensors = {}
        self.count = 0
        self.bounded = True
        """Whether every feature is of modest size, so that float32 weights will do."""
        self.known: list[list[Any]] = []
        """Each part's terms or categories, of which the file has only hashes."""
        self._kinds: dict[int, str] = {}
        self._counts: Table | None = None
        """The latest vectorizer's columns, until something weighs them."""

    def follow(self, step: Step, table: Table) -> Table:
        """Return the columns that `step` makes of those in `table`."""
        rules: dict[type, Callable[[Step, Table], Table]] = {
            **FOLDED,
            ColumnTransformer: self._by_column,
            FeatureUnion: self._side_by_side,
            OneHotEncoder: self._one_hot,
            SimpleImputer: self._impute,
            text.CountVectorizer: self._count,
            text.TfidfTransformer: self._weigh,
            text.TfidfVectorizer: self._count_and_weigh,
        }
        for part in step.unwrap():
            rule = rules.get(type(part.estimator))
            if rule is None:
                part.refuse("there is no Rust version of it")
            if rule != self._side_by_side and getattr(part.estimator, "vocabulary", None) is None:
                check_is_fitted(part.estimator, msg=f"step {part.name!r} (%(name)s) is not fitted")
            table = rule(part, table)
        return table

    def finish(self, table: Table) -> tuple[Table, dict[int, str]]:
        """Return `table` with its raw columns as features too, and each input's kind."""
        table, raw = table.copy(), table["raw"].copy()
        numbers = table[raw]
        flagged = [part["input"] for part in self.parts]
        for position in (*numbers["source"].tolist(), *flagged):
            self._kinds.setdefault(position, "number")
        positions = sorted(self._kinds)
        for part in self.parts:
            part["input"] = int(np.searchsorted(positions, part["input"]))
        if raw.any():
            self.bounded = bool(numbers["standard"].all())
            fields = {field: numbers[field] for field in ("missing", "fill", "scale", "shift")}
            inputs = np.searchsorted(positions, numbers["source"])
            self.tensors |= numbers_tensors(self._next_name(), inputs, **fields)
            table[raw] = self._add({"kind": "numbers"}, len(numbers), [])
        return table, {position: self._kinds[position] for position in positions}

    def _next_name(self) -> str:
        return f"parts.{len(self.parts)}"

    def _add(self, part: dict[str, Any], size: int, known: list[Any]) -> Table:
        self.parts.append(part)
        self.known.append(known)
        self.count += size
        return table_of(np.arange(self.count - size, self.count), raw=False)

    def _by_column(self, step: Step, table: Table) -> Table:
        places = step.estimator._transformer_to_input_indices
        branches = step.estimator.transformers_
        return self._join(step, [(name, inner, table[places[name]]) for name, inner, _ in branches])

    def _side_by_side(self, step: Step, table: Table) -> Table:
        branches = step.estimator.transformer_list
        return self._join(step, [(name, inner, table) for name, inner in branches])

    def _join(self, step: Step, branches: list[tuple[str, Any, Table]]) -> Table:
        tables = []
        for name, estimator, columns in branches:
            if len(columns) and not (isinstance(estimator, str) and estimator == "drop"):
                table = self.follow(step.inner(name, estimator), columns.copy()).copy()
                weight = (step.estimator.transformer_weights or {}).get(name, 1)
                table["scale"] *= weight
                table["shift"] *= weight
                tables.append(table)
        return np.concatenate(tables)

    def _text_input(self, step: Step, table: Table) -> int:
        if len(table) != 1 or not is_plain(table) or table["imputed"].any():
            step.refuse("it does not read one column of raw text")
        self._kinds[int(table["source"][0])] = "text"
        return int(table["source"][0])

    def _count(self, step: Step, table: Table) -> Table:
        vectorizer, name = step.estimator, self._next_name()
        for option in ("analyzer", "preprocessor", "strip_accents", "tokenizer"):
            unused = option == "tokenizer" and vectorizer.analyzer != "word"
            if callable(getattr(vectorizer, option)) and not unused:
                step.refuse(f"its {option} is a Python function")
        if vectorizer.input != "content":
            step.refuse(f"it reads from files (input={vectorizer.input!r})")
        if type(vectorizer) is text.CountVectorizer and np.dtype(vectorizer.dtype).itemsize < 2:
            step.refuse(f"its counts overflow in {np.dtype(vectorizer.dtype)}")
        if vectorizer.ngram_range[0] < 1:
            step.refuse("its n-grams may be empty")
        position = self._text_input(step, table)
        words, stop_words = None, ()
        if vectorizer.analyzer == "word":
            words = parse_token_pattern(vectorizer.token_pattern)
            stop_words = vectorizer.get_stop_words() or ()
            if words is None:
                step.refuse(
                    f"its token_pattern, {vectorizer.token_pattern!r}, is not a run of one class "
                    r"of characters, like \b\w\w+\b, \S+ or [a-z]{3,}"
                )

        terms = list(map(without_surrogates, vectorizer.get_feature_names_out()))
        if len(set(terms)) < len(terms):
            step.refuse("two of its terms differ only in lone surrogates, which are not Unicode")
        lowercase, strip = bool(vectorizer.lowercase), _STRIPPERS[vectorizer.strip_accents]
        self.tensors |= alphabet(name, words, lowercase, strip)
        # In the order of the hashes, a term's neighbours tell nothing of its spelling.
        hashes, ranks = np.unique(_core.hash_terms(terms), return_inverse=True)
        stop_hashes = _core.hash_terms(list(map(without_surrogates, stop_words)))
        self.tensors[f"{name}.terms"] = hashes
        self.tensors[f"{name}.stop_words"] = np.unique(stop_hashes)
        self.tensors[f"{name}.idf"] = f64(np.ones(len(terms)))
        least, most = map(int, vectorizer.ngram_range)
        part = {
            "kind": "text",
            "input": position,
            "analyzer": vectorizer.analyzer,
            "lowercase": lowercase,
            "ascii_only": drops_the_rest(strip),
            "ngrams": [least, max(least, min(most, max(map(len, terms))))],
            "min_length": words.min_length if words else 1,
            "tf": "binary" if vectorizer.binary else "count",
            "norm": None,
        }
        self._counts = self._add(part, len(terms), [terms[at] for at in ranks.argsort()])[ranks]
        return self._counts

    def _weigh(self, step: Step, table: Table) -> Table:
        """Follow a `TfidfTransformer`, by changing the part that counted the terms."""
        if table is not self._counts:
            step.refuse("it does not come straight after a CountVectorizer")
        # A TfidfVectorizer goes by the options that it had when it was fitted.
        weigher, part = getattr(step.estimator, "_tfidf", step.estimator), self.parts[-1]
        part["norm"], self._counts = weigher.norm, None
        if weigher.sublinear_tf and part["tf"] == "count":  # Binary counts stay at 1 + ln 1.
            part["tf"] = "log"
        if weigher.use_idf:
            idf = f64(weigher.idf_)[table["source"].argsort()]
            self.tensors[f"parts.{len(self.parts) - 1}.idf"] = idf
        return table

    def _count_and_weigh(self, step: Step, table: Table) -> Table:
        return self._weigh(step, self._count(step, table))

    def _impute(self, step: Step, table: Table) -> Table:
        imputer, marker = step.estimator, step.estimator.missing_values
        marker = np.nan if _is_nan(marker) else marker
        indicated = imputer.indicator_.features_ if imputer.add_indicator else []
        changed = (table["scale"] != 1) | (table["shift"] != 0) | ~table["raw"]
        if marker is not np.nan and changed.any():
            step.refuse(f"it looks for {marker!r} in columns that an earlier step has computed")
        if (
            isinstance(marker, float)
            and marker is not np.nan
            and float(np.float32(marker)) != marker
        ):
            step.refuse(f"its missing value, {marker!r}, is another number in float32; use NaN")
        if any(earlier is not marker for earlier in table["missing"][table["imputed"]]):
            step.refuse("it follows an imputer of other missing values")

        flags = [
            self._categories(step, table[column], {marker: 0}, size=1, unknown=1)
            for column in indicated
        ]
        table, fills = table.copy(), imputer.statistics_
        # An imputer fills in the type of its training data, which may be integer.
        dtype = getattr(imputer, "_fill_dtype", fills.dtype)
        kept = np.array([imputer.keep_empty_features or not _is_nan(fill) for fill in fills])
        table, changed, fills = table[kept], changed[kept], fills[kept].astype(dtype).astype(object)
        scales = np.where(table["scale"] == 0, 1, table["scale"])  # At 0, any fill will do.
        fills[changed] = (fills[changed] - table["shift"][changed]) / scales[changed]
        gaps = table["raw"] & ~table["imputed"]
        table["missing"][gaps], table["fill"][gaps] = marker, fills[gaps]
        table["imputed"] |= gaps
        return np.concatenate([table, *flags])

    def _one_hot(self, step: Step, table: Table) -> Table:
        encoder, tables = step.estimator, []
        if not is_plain(table):
            step.refuse("it encodes columns that an earlier step has computed")
        if any(categories.dtype.kind in "mM" for categories in encoder.categories_):
            step.refuse("its categories are dates or times")
        rare = getattr(encoder, "infrequent_categories_", [None] * len(table))
        dropped = [None] * len(table) if encoder.drop_idx_ is None else encoder.drop_idx_
        for column, *fitted in zip(table, encoder.categories_, rare, dropped, strict=True):
            slots, size, rare_slot = _slots(*fitted)
            unknown = {"error": None, "ignore": size}.get(encoder.handle_unknown, rare_slot)
            self._kinds.setdefault(int(column["source"]), "category")
            if column["imputed"]:
                slots.pop(column["missing"], None)
                filled = slots.get(column["fill"], unknown)
                slots |= {} if filled is None else {column["missing"]: filled}
            tables.append(self._categories(step, column, slots, size=size, unknown=unknown))
        return np.concatenate(tables)

    def _categories(
        self,
        step: Step,
        column: np.void,
        slots: dict[Any, int],
        *,
        size: int,
        unknown: int | None,
    ) -> Table:
        """Add a part that maps a raw column's values to slots."""
        name, position = self._next_name(), int(column["source"])
        # A data frame makes NaN of None, so the two are alike unless training told them apart.
        for one, other in ((None, np.nan), (np.nan, None)):
            if other in slots:
                slots.setdefault(one, slots[other])
        keys = []
        for key in slots:
            try:
                keys.append(plain_cell(key))
            except TypeError:
                step.refuse(f"the category {key!r} is not a str, a float or an int of 128 bits")
        # In the order of the hashes, a category's neighbours tell nothing of its spelling.
        hashes = _core.hash_categories(keys, False)
        order = hashes.argsort()
        in_order = np.array(list(slots.values()))[order].tolist()
        ranks = np.argsort(list(dict.fromkeys(x for x in [*in_order, *range(size)] if x < size)))
        renumbered = [*ranks.tolist(), size]
        self.tensors[f"{name}.values"] = hashes[order]
        self.tensors[f"{name}.slots"] = u32([renumbered[slot] for slot in in_order])
        present = [key for key in keys if not is_missing(key)]
        part = {
            "kind": "category",
            "input": position,
            "size": size,
            "unknown": None if unknown is None else renumbered[unknown],
            "numeric": bool(present) and not any(isinstance(key, str) for key in present),
        }
        return self._add(part, size, keys)[ranks]


def _slots(categories: Any, rare: Any, dropped: int | None) -> tuple[dict[Any, int], int, int]:
    """Return each category's slot, the number of features, and the rare categories' slot.

    The slot after the last feature stands for none.
    """
    keys = [np.nan if _is_nan(key) else key for key in categories.tolist()]
    grouped = set() if rare is None else {np.nan if _is_nan(key) else key for key in rare.tolist()}
    common = {key: slot for slot, key in enumerate(key for key in keys if key not in grouped)}
    slots = {key: common.get(key, len(common)) for key in keys}
    size = len(common) + bool(grouped)
    if dropped is not None:
        gone, size = slots[keys[dropped]], size - 1
        slots = {key: size if slot == gone else slot - (slot > gone) for key, slot in slots.items()}
    return slots, size, slots[next(iter(grouped))] if grouped else size


def _is_nan(value: object) -> bool:
    return value is not None and is_missing(value)


def is_plain(table: Table) -> bool:
    """Whether these columns are raw inputs, as they came."""
    return bool((table["raw"] & (table["scale"] == 1) & (table["shift"] == 0)).all())
