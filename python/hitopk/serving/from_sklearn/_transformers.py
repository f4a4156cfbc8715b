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

from hitopk._training.embedding import Embedding
from hitopk._training.text_features import TextFeatures
from hitopk._utils.checks import without_surrogates
from hitopk.serving import _format
from hitopk.serving._alphabet import alphabet, drops_the_rest, parse_token_pattern
from hitopk.serving._format import KINDS, Tensors, f64, strings, u8, u32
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
        self.embedding: Embedding | None = None
        """Its features come after all the parts'. Until `finish`, they count from the end."""
        self._kinds: dict[int, str] = {}
        self._counts: Table | None = None
        """The latest vectorizer's columns, until something weighs them."""

    def follow(self, step: Step, table: Table) -> Table:
        """Return the columns that `step` makes of those in `table`."""
        rules: dict[type, Callable[[Step, Table], Table]] = {
            **FOLDED,
            ColumnTransformer: self._by_column,
            Embedding: self._embed,
            FeatureUnion: self._side_by_side,
            OneHotEncoder: self._one_hot,
            SimpleImputer: self._impute,
            TextFeatures: self._own_text,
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

    def finish(self, table: Table) -> tuple[Table, list[int]]:
        """Return `table` with its raw columns as features too, and the positions read."""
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
            name = self._next_name()
            self.tensors[f"{name}.inputs"] = u32(np.searchsorted(positions, numbers["source"]))
            for field in ("missing", "fill", "scale", "shift"):
                self.tensors[f"{name}.{field}"] = f64(numbers[field])
            table[raw] = self._add({"kind": "numbers"}, len(numbers))
        if self.embedding is not None:
            table["source"][table["source"] < 0] += self.count + len(self.embedding.mean_)
        self.tensors["inputs.positions"] = u32(positions)
        self.tensors["inputs.kinds"] = u8([KINDS.index(self._kinds[at]) for at in positions])
        return table, positions

    def _next_name(self) -> str:
        return f"parts.{len(self.parts)}"

    def _add(self, part: dict[str, Any], size: int) -> Table:
        self.parts.append(part)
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
        if len(table) != 1 or not _is_plain(table) or table["imputed"].any():
            step.refuse("it does not read one column of raw text")
        self._kinds[int(table["source"][0])] = "text"
        return int(table["source"][0])

    def _own_text(self, step: Step, table: Table) -> Table:
        text, tables = {"kind": "text", "input": self._text_input(step, table)}, []
        for keys, tensors in step.estimator.parts_:
            self.tensors |= {self._next_name() + name: own for name, own in tensors.items()}
            tables.append(self._add(text | keys, len(tensors[".idf"])))
        return np.concatenate(tables)

    def _embed(self, step: Step, table: Table) -> Table:
        columns = (
            [table[[at]] for at in step.estimator.columns] if step.estimator.columns else [table]
        )
        read = [self._text_input(step, column) for column in columns]
        if read != sorted(at for at, kind in self._kinds.items() if kind == "text"):
            step.refuse("it does not read every column of text")
        if self.embedding is not None:
            step.refuse("a model has room for one embedding")
        self.embedding = step.estimator
        return table_of(np.arange(-len(step.estimator.mean_), 0), raw=False)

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
        self.tensors |= strings(f"{name}.terms", terms)
        self.tensors |= strings(
            f"{name}.stop_words", sorted({*map(without_surrogates, stop_words)})
        )
        self.tensors[f"{name}.idf"] = f64(np.ones(len(terms)))
        part = {
            "kind": "text",
            "input": position,
            "analyzer": vectorizer.analyzer,
            "lowercase": lowercase,
            "ascii_only": drops_the_rest(strip),
            "ngrams": list(map(int, vectorizer.ngram_range)),
            "min_length": words.min_length if words else 1,
            "tf": "binary" if vectorizer.binary else "count",
            "norm": None,
        }
        self._counts = self._add(part, len(terms))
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
            self.tensors[f"parts.{len(self.parts) - 1}.idf"] = f64(weigher.idf_)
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
        if not _is_plain(table):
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
        keys = [without_surrogates(key) if isinstance(key, str) else key for key in slots]
        try:
            self.tensors |= _format.values(f"{name}.values", keys)
        except TypeError as error:
            step.refuse(f"the category {error}")
        self.tensors[f"{name}.slots"] = u32(list(slots.values()))
        part = {"kind": "category", "input": position, "size": size, "unknown": unknown}
        return self._add(part, size)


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
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return type(value).__name__ == "NAType"


def _is_plain(table: Table) -> bool:
    return bool((table["raw"] & (table["scale"] == 1) & (table["shift"] == 0)).all())
