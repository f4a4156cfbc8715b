"""Categories, numbers, and the forms in which rows arrive."""

from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from serving_cases import assert_parity, labels, numbers, per_parent, request_pipeline, requests
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hitopk


@pytest.fixture(scope="module")
def model():
    return hitopk.compile(request_pipeline())


def fit(*steps, X):
    return make_pipeline(*steps, per_parent()).fit(X, labels(X.shape[0]))


def test_text_with_a_category_and_a_number():
    model = assert_parity(request_pipeline(), requests(seed=1))
    assert model.inputs == {"text": "text", "area": "category", "budget": "number"}


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("drop", [None, "first", "if_binary", ["rare", 1, True, 0.5]])
@pytest.mark.parametrize("min_frequency", [None, 3])
@pytest.mark.parametrize("handle_unknown", ["ignore", "infrequent_if_exist", "warn"])
def test_one_hot_options(drop, min_frequency, handle_unknown):
    if min_frequency and isinstance(drop, list):
        drop = ["z", *drop[1:]]  # scikit-learn refuses to drop a rare category by name.
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "word": ["a", "rare", *rng.choice(["x", "y", "z"], 88)],
            "code": rng.choice([1, 2, 2**60 + 1], 90),
            "flag": rng.random(90) < 0.5,
            "size": rng.choice([0.5, 2.0, np.nan], 90),
        }
    )
    encoder = OneHotEncoder(drop=drop, min_frequency=min_frequency, handle_unknown=handle_unknown)
    unseen = pd.DataFrame({"word": ["new"], "code": [2**60], "flag": [True], "size": [0.25]})
    assert_parity(fit(encoder, X=frame), pd.concat([frame, unseen]))


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer()],
        [SimpleImputer(strategy="median", add_indicator=True), StandardScaler()],
        [SimpleImputer(strategy="constant", fill_value=3, keep_empty_features=True)],
        [SimpleImputer(), StandardScaler(with_mean=False), SelectKBest(k=3)],
        [make_union(SimpleImputer(), SimpleImputer(strategy="most_frequent")), StandardScaler()],
    ],
)
def test_imputing_and_scaling(steps):
    X = numbers() + 3
    X[::4, 1] = X[::7, 2] = X[:, 4] = np.nan
    assert_parity(fit(*steps, X=X), X)


def test_imputing_after_scaling():
    X = numbers() + 3
    X[::4, 1] = np.nan
    assert_parity(fit(StandardScaler(), SimpleImputer(strategy="constant", fill_value=2), X=X), X)


def test_a_marker_other_than_nan_in_integers():
    X = np.random.default_rng(0).integers(-1, 4, (90, 4))
    assert_parity(fit(SimpleImputer(missing_values=-1, add_indicator=True), X=X), X)


@pytest.mark.parametrize("strategy", ["most_frequent", "constant"])
def test_an_imputed_category_and_scaled_indicators(strategy):
    imputer = SimpleImputer(strategy=strategy, add_indicator=False)
    areas = make_pipeline(imputer, OneHotEncoder(sparse_output=False), StandardScaler())
    columns = make_column_transformer(
        (areas, ["area"]),
        (SimpleImputer(add_indicator=True), make_column_selector("bud")),
        ("drop", ["text"]),
        remainder="passthrough",
    )
    assert_parity(fit(columns, StandardScaler(), X=requests()), requests(seed=1))


def test_large_numbers_that_cancel_keep_their_precision():
    X = numbers()
    pipeline = per_parent().fit(X, labels(90))
    for node in pipeline.nodes_:
        if node.estimator is not None:
            node.estimator.intercept_ -= node.estimator.coef_.sum(axis=1) * 1e7
    shifted = hitopk.compile(pipeline).predict_proba(X + 1e7)
    np.testing.assert_allclose(shifted, per_parent().fit(X, labels(90)).predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("steps", [[], [StandardScaler(with_mean=False)], [SelectKBest(k=9)]])
def test_sparse_and_dense_arrays(steps):
    X = sparse.random_array((90, 30), density=0.1, format="csr", rng=0)
    model = assert_parity(fit(*steps, X=X), X)
    dense, expected = X.toarray(), model.predict_proba(X)
    parts = (np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), X.indptr * 2)
    forms = [dense, np.asfortranarray(dense), dense.astype(">f8"), dense.tolist(), X.tocsc()]
    forms += [sparse.csr_array(parts, X.shape), X.astype(np.float32), pd.DataFrame(dense)]
    for form in forms:
        np.testing.assert_allclose(model.predict_proba(form), expected, atol=1e-6)
    for row in (dense[3], dense[3].tolist(), tuple(dense[3]), X[3]):
        np.testing.assert_array_equal(model.predict_proba(row), expected[3])


def test_every_form_of_a_table_gives_one_answer(model):
    frame = requests(seed=2)
    expected, records = model.predict_topk(frame, 3), frame.to_dict("records")
    with_none = frame.astype(object).where(frame.notna(), None).to_dict("records")
    forms = [records, with_none, tuple(records), iter(records), map(MappingProxyType, records)]
    forms += [frame.iloc[:, ::-1], frame.convert_dtypes(), frame.to_numpy(), frame.values.tolist()]
    for form in forms:
        np.testing.assert_array_equal(model.predict_topk(form, 3).rewards, expected.rewards)
    for row in (records[5], frame.iloc[5], frame.iloc[5].tolist()):
        one = model.predict_topk(row, 3)
        assert one.labels.tolist() == expected.labels[5].tolist()
        assert one.expected_loss == expected.expected_loss[5]


@pytest.mark.parametrize(("module", "maker"), [("polars", "DataFrame"), ("pyarrow", "table")])
def test_other_frames(model, module, maker):
    columns = {"text": ["big data", ""], "area": ["tax", None], "budget": [None, 3.5]}
    frame = getattr(pytest.importorskip(module), maker)(columns)
    expected = model.predict_proba(pd.DataFrame(columns))
    np.testing.assert_array_equal(model.predict_proba(frame), expected)


def test_tensors_and_arrow_arrays():
    torch, pyarrow = pytest.importorskip("torch"), pytest.importorskip("pyarrow")
    X = np.arange(24.0).reshape(8, 3) % 5
    model = hitopk.compile(per_parent().fit(X, ["A > x", "A > y", "B", "B"] * 2))
    tensor = torch.tensor(X, requires_grad=True).bfloat16()

    for form in (tensor, list(tensor), tensor.long(), pyarrow.array(X.tolist())):
        np.testing.assert_array_equal(model.predict_proba(form), model.predict_proba(X))


def test_any_kind_of_number_will_do(model):
    kinds = (4, 4.0, np.int8(4), np.float32(4), Decimal(4))
    proba = model.predict_proba([{"text": "", "area": "tax", "budget": x} for x in kinds])
    assert (proba == proba[0]).all()


def test_every_form_of_texts_gives_one_answer():
    texts = requests()["text"]
    model = hitopk.compile(fit(TfidfVectorizer(), X=texts))
    expected = model.predict_topk(texts.tolist(), 2)
    for form in (texts, texts.to_frame(), texts.to_numpy(), np.array(texts.tolist()), iter(texts)):
        np.testing.assert_array_equal(model.predict_topk(form, 2).rewards, expected.rewards)
    assert model.predict_topk(texts[1], 2).labels.tolist() == expected.labels[1].tolist()
    column = texts.to_frame().to_numpy()
    np.testing.assert_array_equal(model.predict_topk(column, 2).rewards, expected.rewards)
    assert model.predict_topk([], 2).labels.shape == (0, 2)
    with pytest.raises(TypeError, match="row 1 is None, and the model reads text there"):
        model.predict_topk(["a", None], 2)


def test_a_series_is_a_row_if_it_has_the_text_column_s_name():
    frame = requests()
    model = hitopk.compile(fit(make_column_transformer((TfidfVectorizer(), "text")), X=frame))
    expected = model.predict_proba(frame)
    np.testing.assert_array_equal(model.predict_proba(frame["text"]), expected)
    for row in (frame.iloc[4], frame["text"][4]):
        np.testing.assert_array_equal(model.predict_proba(row), expected[4], strict=True)


def test_dates_as_categories_are_refused():
    frame = pd.DataFrame({"day": pd.to_datetime(np.arange(90) % 3, unit="D")})
    with pytest.raises(TypeError, match=r"'onehotencoder'.*dates"):
        hitopk.compile(fit(OneHotEncoder(), X=frame))


def test_columns_name_those_of_an_array():
    X = requests().to_numpy()
    columns = ColumnTransformer([("text", TfidfVectorizer(), 1), ("budget", SimpleImputer(), [3])])
    pipeline = fit(columns, StandardScaler(with_mean=False), X=X)
    assert assert_parity(pipeline, X).inputs == {1: "text", 3: "number"}
    named = hitopk.compile(pipeline, columns=list(requests()))
    proba = named.predict_proba(requests().to_dict("records"))
    np.testing.assert_allclose(proba, pipeline.predict_proba(X), atol=1e-6)
    with pytest.raises(ValueError, match="4 distinct names"):
        hitopk.compile(pipeline, columns=["text", "budget"])


GOOD = {"text": "data", "area": "tax", "budget": 1}


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([GOOD, {"text": "a", "budget": 1}], ValueError, "row 1 has no key 'area'"),
        (
            [GOOD, GOOD | {"budget": "12"}],
            TypeError,
            "row 1, column 'budget' is '12', and .* number",
        ),
        (GOOD | {"budget": np.inf}, ValueError, "column 'budget' is inf"),
        (GOOD | {"budget": 10**400}, TypeError, "column 'budget' has type int"),
        (GOOD | {"text": b"data"}, TypeError, "column 'text' has type bytes.*Decode"),
        (GOOD | {"area": ["tax"]}, TypeError, "column 'area' has type list"),
        ("data", TypeError, "a dict with the keys"),
        (None, TypeError, "X has type NoneType"),
        ([GOOD, "data"], TypeError, "row 1 has type str"),
        ([[1, "data"]], ValueError, "row 0 has 2 columns, and the model was fitted on 4"),
        (np.zeros((2, 3)), ValueError, "X has 3 columns, and the model was fitted on 4"),
        (np.zeros((1, 1, 4)), ValueError, "one axis or two"),
        (np.zeros((1, 4), complex), TypeError, "complex"),
        (requests().drop(columns="area"), ValueError, "X has no column 'area'"),
        (requests().rename(columns={"id": "area"}), ValueError, "two columns named 'area'"),
    ],
)
def test_bad_rows_are_named(model, X, error, message):
    with pytest.raises(error, match=message):
        model.predict_topk(X, 2)


def test_bad_categories_and_numbers_are_named():
    frame = pd.DataFrame({"code": np.arange(90) % 3, "x": numbers()[:, 0]})
    columns = make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough")
    model = hitopk.compile(fit(columns, X=frame))
    with pytest.raises(ValueError, match="column 'code' is 7, a category that training never saw"):
        model.predict_topk({"code": 7, "x": 0}, 1)
    with pytest.raises(TypeError, match="column 'code' is '1', and the model reads a number"):
        model.predict_topk({"code": "1", "x": 0}, 1)
    with pytest.raises(ValueError, match="column 'x' is missing"):
        model.predict_topk({"code": 1, "x": None}, 1)


def test_scores_that_overflow_are_an_error():
    X = numbers()
    model = hitopk.compile(fit(StandardScaler(), X=X / 1e6))
    for call in (model.predict_proba, lambda rows: model.predict_topk(rows, 2)):
        with pytest.raises(ValueError, match="scores of row 1 overflow"):
            call([X[0], [1e308] * 6])


def test_a_bad_sparse_index_is_an_error():
    X = sparse.csr_array(numbers())
    model = hitopk.compile(fit(X=X))
    X.indices[7] = 6
    with pytest.raises(ValueError, match="row 1 of the sparse matrix"):
        model.predict_topk(X, 1)
