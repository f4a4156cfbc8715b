import pickle
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils import estimator_checks

import hitopk
from hitopk import Taxonomy, TextClassifier
from hitopk._training.features import TableFeatures
from hitopk._training.table import check_inputs
from hitopk.metrics import topk_scorer

TAXONOMY = Taxonomy.from_paths(["Fruit > Apple", "Fruit > Pear", "Nut > Pecan", "Nut > Almond"])
TEXTS = ["granny smith", "golden delicious", "conference", "anjou", "praline pie"] * 3
LABELS = (["Fruit > Apple"] * 2 + ["Fruit > Pear"] * 2 + ["Nut > Pecan"]) * 3


def test_on_plain_words_the_features_are_scikit_learns():
    rng = np.random.default_rng(0)
    texts = [
        " ".join("".join(rng.choice(list("abC1"), n)) for n in rng.integers(1, 6, 5))
        for _ in range(60)
    ]
    ours = TableFeatures(check_inputs(None), texts).transform(texts).toarray()
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\b\w+\b", sublinear_tf=True)
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    theirs = np.hstack([each.fit(texts).transform(texts).toarray() for each in (words, pieces)])
    assert ours.shape == theirs.shape
    assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-5)  # The columns' order differs.


def test_a_new_word_weakens_the_others_as_a_rare_one_does():
    features = TableFeatures(check_inputs(None), ["aa", "aa bb", "aa cc"])
    rare, new = features.transform(["bb aa", "zz aa"]).toarray()[:, 0]  # The commonest is "aa".
    assert new == pytest.approx(rare)
    assert new < features.transform(["aa"])[0, 0] / 2


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    "words",
    [
        ["dừa", "dứa", "dưa", "dua"],
        ["バス", "パス", "ハス"],
        ["ข้าว", "ข่าว", "ขาว"],
        ["दिन", "दान", "दीन"],
        ["мой", "мои"],
    ],
)
def test_marks_that_change_a_word_stay(words, form):
    model = TextClassifier().fit(words, range(len(words)))
    typed = [unicodedata.normalize(form, word).upper() for word in words]
    assert model.predict(typed).tolist() == list(range(len(words)))
    assert hitopk.compile(model).predict_topk(typed, 1).labels.ravel().tolist() == list(
        range(len(words))
    )


def test_a_word_is_found_without_its_accents_and_in_any_width_or_case():
    model = TextClassifier().fit(["café", "cage", "Straße", "ﾊﾟｽ", "茶叶罐", "咖啡杯"], range(6))
    assert model.predict(["cafe", "ＣＡＧＥ", "STRASSE", "パス", "绿茶", "玻璃杯"]).tolist() == [
        *range(6)
    ]


def test_names_alone_give_a_working_model():
    model = TextClassifier(TAXONOMY).fit([], [])
    assert model.classes_.tolist() == sorted(TAXONOMY.classes)
    assert model.predict(["ripe pears", "almnd"]).tolist() == ["Fruit > Pear", "Nut > Almond"]
    assert set(model.predict_topk(["nuts"], 2, method="k_only").labels[0]) == set(
        TAXONOMY.leaves("Nut")
    )


def test_the_classes_are_the_taxonomys_and_any_others_in_y():
    model = TextClassifier(TAXONOMY).fit([*TEXTS, "trail mix"], [*LABELS, "Nut"])
    assert model.classes_.tolist() == sorted([*TAXONOMY.classes, "Nut"])
    assert model.predict(["almonds", "anjou"]).tolist() == ["Nut > Almond", "Fruit > Pear"]


def test_a_class_spelled_another_way_is_still_one_class():
    model = TextClassifier(TAXONOMY).fit(["anjou"], ["Fruit>Pear"])
    assert model.classes_.tolist() == ["Fruit > Apple", "Fruit>Pear", "Nut > Almond", "Nut > Pecan"]


def test_descriptions_teach_classes_and_inner_nodes_that_have_only_codes():
    taxonomy = Taxonomy.from_edges([(None, 1), (None, 2), (1, 11), (1, 12), (2, 21), (2, 22)])
    descriptions = {11: "registered nurse", 12: ["surgeon", "physician"], 2: "building trades"}
    model = TextClassifier(taxonomy, descriptions=descriptions).fit([], [])
    assert model.classes_.tolist() == [11, 12, 21, 22]
    assert model.classes_.dtype.kind == "i"
    assert model.predict(["nurses", "physicians"]).tolist() == [11, 12]
    assert set(model.predict_topk(["builder"], 2, method="k_only").labels[0]) == {21, 22}


@pytest.mark.parametrize("names", [["4K", "8K", "1080p"], ["737", "747", "777"]])
def test_names_of_digits_tell_classes_apart(names):
    model = TextClassifier(Taxonomy.from_paths([f"Model > {name}" for name in names])).fit([], [])
    assert model.predict([f"the {name} model" for name in names]).tolist() == [
        f"Model > {name}" for name in names
    ]


def test_descriptions_that_no_label_has_are_named_and_missing_ones_skipped():
    descriptions = {"Fruit > Paer": "bosc", "Fruit > Apple": ["gala", np.nan], "Nut": None}
    with pytest.warns(UserWarning, match=r"names \['Fruit > Paer'\]"):
        model = TextClassifier(descriptions=descriptions).fit(TEXTS, LABELS)
    assert model.predict(["gala"]) == ["Fruit > Apple"]


def test_a_row_of_weight_zero_is_absent_and_the_weights_scale_is_nothing():
    expected = TextClassifier().fit(TEXTS, LABELS).predict_proba(TEXTS)
    model = TextClassifier().fit([*TEXTS, "anjou"], [*LABELS, "Veg > Leek"], [1024] * 15 + [0])
    assert_array_equal(model.predict_proba(TEXTS), expected)


def test_it_compiles_pickles_and_takes_a_column_of_any_kind():
    model = TextClassifier(TAXONOMY, costs=[9, 2]).fit(pd.DataFrame({"title": TEXTS}), LABELS)
    texts = ["", "Ånjou \ud800 pie", "almond"]
    expected = model.predict_proba(texts)
    assert_allclose(hitopk.compile(model).predict_proba(texts), expected, atol=1e-6)
    assert hitopk.compile(model).decoder.costs == (9, 2)
    for column in (np.array(texts), pd.Series(texts, dtype=object), iter(texts)):
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(column), expected)


def test_a_search_tunes_it():
    search = GridSearchCV(
        TextClassifier(TAXONOMY),
        {"descriptions": [None, {"Nut > Almond": "marzipan"}]},
        scoring=topk_scorer(1),
        cv=KFold(3),
    ).fit(["marzipan", *TEXTS], ["Nut > Almond", *LABELS])
    assert hitopk.compile(search).predict_topk("marzipan", 1).labels == ["Nut > Almond"]
    assert search.best_index_ == 1


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (TextClassifier(), [], [], "no rows.*pass a taxonomy"),
        (TextClassifier(), ["", " "], [1, 2], "every text is empty"),
        (TextClassifier(), "a text", ["A"], r"pass \[text\]"),
        (TextClassifier(), ["a", None], ["A", "B"], r'X\[1\] is None.*Put ""'),
        (TextClassifier(), np.array([["a", "b"]]), ["A"], "one text per row"),
        (TextClassifier(), ["a"], ["A", "B"], "X has 1 rows, and y has 2"),
        (TextClassifier(TAXONOMY), ["a"], ["Nut > Pecen"], r"y\[0\].*Did you mean"),
        (TextClassifier(TAXONOMY, descriptions={"Leek": "x"}), [], [], "descriptions is 'Leek'"),
        (TextClassifier(TAXONOMY, descriptions={"Nut": [1]}), [], [], "must be a str or a list"),
        (TextClassifier(TAXONOMY, descriptions=["x"]), [], [], "must map each node"),
    ],
)
def test_a_mistake_is_named(model, X, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        clone(model).fit(X, y)


# scikit-learn's other checks pass numbers as X.
@pytest.mark.parametrize(
    "check",
    [
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_estimators_unfitted",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_scikit_learn_conventions(check):
    getattr(estimator_checks, check)("TextClassifier", TextClassifier())
