"""`TextClassifier` on a table."""

import pickle
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

import hitopk
from hitopk import TextClassifier
from hitopk.metrics import topk_scorer
from tests.tables import INPUTS, shop

ROWS, Y = shop()
NEW = shop(20, seed=1)[0]
BLANK = dict.fromkeys(INPUTS)


@pytest.fixture(scope="module")
def model():
    return TextClassifier(inputs=INPUTS).fit(ROWS, Y)


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, lambda x: pd.DataFrame(x).convert_dtypes()],
)
def test_every_kind_of_table_gives_the_same_model(model, frame):
    extra = [{"id": number} | dict(reversed(row.items())) for number, row in enumerate(ROWS)]
    other = TextClassifier(inputs=INPUTS).fit(frame(extra), Y)
    assert_array_equal(other.predict_proba(frame(NEW)), model.predict_proba(NEW))
    assert hitopk.compile(other).inputs == INPUTS


def test_none_and_nan_and_an_empty_text_are_the_same(model):
    rows = [BLANK, dict.fromkeys(INPUTS, np.nan), BLANK | {"title": "", "note": " ", "brand": ""}]
    assert len(np.unique(model.predict_proba(rows), axis=0)) == 1


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        ({"brand": " acme"}, "Pets > Leash"),
        ({"brand": "STRASSE  CO"}, "Pets > Bowl"),
        ({"brand": 7.0}, "Café > Mug"),
        ({"brand": "07.00"}, "Café > Mug"),
        ({"price": 35}, "Café > Beans"),
        ({"note": "mugs"}, "Café > Mug"),
    ],
)
def test_each_column_counts(model, cells, label):
    assert model.predict([BLANK | cells]) == [label]


def test_a_word_from_one_text_column_counts_in_another():
    rows = [{"title": word, "note": ""} for word in ("zebra", "quokka")]
    model = TextClassifier(inputs={"title": "text", "note": "text"}).fit(rows, [1, 2])
    swapped = [{"title": "", "note": word} for word in ("zebra", "quokka")]
    assert model.predict(swapped).tolist() == [1, 2]


def test_a_number_beyond_the_training_range_counts_as_at_its_edge(model):
    prices = [row["price"] for row in ROWS if row["price"] is not None]
    for edge, far in [(max(prices), 1e9), (min(prices), -1e9)]:
        rows = [BLANK | {"title": "leash", "price": price} for price in (edge, far)]
        assert_array_equal(*model.predict_proba(rows))


def test_a_skewed_number_needs_no_preparation():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=600)
    rows = [{"price": price} for price in 100.0 ** (y + rng.uniform(0, 0.9, 600))]
    model = TextClassifier(inputs={"price": "number"}).fit(rows[:400], y[:400])
    assert model.score(rows[400:], y[400:]) > 0.85


def test_it_pickles_and_cross_validates(model):
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(NEW), model.predict_proba(NEW)
    )
    assert cross_val_score(model, pd.DataFrame(ROWS), Y, scoring=topk_scorer(1), cv=2).min() > -0.2


def test_a_file_holds_no_word_of_a_training_row(tmp_path):
    secrets = ["4111111111111111", "xylophonist", "ann@example.org"]
    rows = [{"title": f"card {secrets[0]} of the {secrets[1]}", "brand": secrets[2]}] * 3
    rows = [BLANK | row for row in rows]
    hitopk.compile(TextClassifier(inputs=INPUTS).fit(ROWS + rows, Y + Y[:3])).save(tmp_path / "m")
    contents = (tmp_path / "m").read_bytes()
    assert b"Leash" in contents  # Plain text can be found.
    assert not [word for word in [*secrets, "xylo", "acme", "ACME"] if word.encode() in contents]
    assert len(zlib.compress(contents)) < len(contents)  # And none hides behind compression.


@pytest.mark.parametrize(
    ("inputs", "X", "message"),
    [
        (["title"], ROWS, "must map each column's name to its kind"),
        ({}, ROWS, "inputs is empty"),
        ({"title": "txt"}, ROWS, r"inputs\['title'\] is 'txt'"),
        ({"titel": "text"}, ROWS, "row 0 has no key 'titel'"),
        ({"titel": "text"}, pd.DataFrame(ROWS), "X has no column 'titel'"),
        ({"price": "text"}, ROWS, r"row \d+, column 'price' is [\d.]+, .*text"),
        ({"title": "number"}, ROWS, "row 0, column 'title' is .*number"),
        ({"price": "number"}, [{"price": np.inf}] * len(Y), "row 0, column 'price'"),
        (INPUTS, ROWS[0], r"pass \[row\]"),
    ],
)
def test_a_mistake_is_named(inputs, X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TextClassifier(inputs=inputs).fit(X, Y)
