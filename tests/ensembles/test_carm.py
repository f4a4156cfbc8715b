from collections import Counter
from decimal import Decimal
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from benches import uci
from hitopk.ensembles import CARMClassifier


def test_rules_equal_those_worked_out_by_hand():
    rows = (
        [("sun", "calm", "play")] * 3
        + [("sun", "gale", "stay"), ("sun", "gale", "play")]
        + [("rain", "gale", "stay")] * 2
        + [("rain", "calm", "read")] * 2
        + [("rain", "calm", "stay")]
    )
    frame = pd.DataFrame(rows, columns=["sky", "wind", "plan"])
    y = frame.pop("plan")

    carm = CARMClassifier(min_support=0.2, min_confidence=0.6).fit(frame, y)

    # Ranked: sun+calm 3/3, rain+gale 2/2, sun 4/5, gale 3/4, rain+calm 2/3, rain 3/5. "gale"
    # and "rain" find no rows left. With a default, the first 0 to 4 of the others make
    # 6, 3, 3, 2 and 2 errors, so the list ends after three, and leaves the rain+calm rows.
    assert [(r.conditions, r.label, r.support, r.confidence) for r in carm.rules_] == [
        (("sky = sun", "wind = calm"), "play", 0.3, 1.0),
        (("sky = rain", "wind = gale"), "stay", 0.2, 1.0),
        (("sky = sun",), "play", 0.4, 0.8),
        ((), "read", 0.2, 2 / 3),
    ]
    new = pd.DataFrame({"sky": ["sun", "fog", None], "wind": ["gale", "gale", "calm"]})
    np.testing.assert_allclose(
        carm.predict_proba(new), [[0.8, 0, 0.2], [0, 2 / 3, 1 / 3], [0, 2 / 3, 1 / 3]]
    )


def brute_force(X, y, min_rows, min_confidence, max_length):
    """Try every rule, one row at a time, and skip nothing."""

    def commonest(rows):
        counts = Counter(y[row] for row in rows)
        return min(counts.items(), key=lambda item: (-item[1], item[0]), default=(None, 0))

    ranked = []
    for length in range(1, max_length + 1):
        for columns in combinations(range(X.shape[1]), length):
            for values in product("abc", repeat=length):
                met = {row for row in range(len(y)) if tuple(X[row, columns]) == values}
                label, hits = commonest(met)
                if hits >= min_rows and hits / len(met) >= min_confidence and len(met) < len(y):
                    items = tuple(zip(columns, values, strict=True))
                    ranked.append((-Fraction(hits, len(met)), -hits, length, items, label, met))
    left, right, rules = set(range(len(y))), 0, []
    endings = [(commonest(left)[1], [((), commonest(left)[0])])]
    for *_, items, label, met in sorted(ranked):
        if gained := sum(y[row] == label for row in met & left):
            left, right = left - met, right + gained
            rules.append((tuple(f"x{column} = {value}" for column, value in items), label))
            default, hits = commonest(left)
            endings.append((right + hits, [*rules, ((), default)]))
    return max(endings, key=lambda ending: ending[0])[1]


@pytest.mark.parametrize("seed", range(24))
def test_rules_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    rows, min_rows, length = rng.choice([12, 70, 200]), rng.integers(1, 5), rng.integers(1, 5)
    X = rng.choice(np.array(["a", "b", "c", None]), (rows, 4), p=[0.5, 0.3, 0.15, 0.05])
    y = np.where(rng.random(rows) < 0.5, X[:, 0] == X[:, 1], rng.integers(3, size=rows))
    options = {"min_confidence": rng.choice([0, 0.5, 0.8]), "max_length": length}

    carm = CARMClassifier(min_support=min_rows / rows, **options).fit(X, y)

    expected = brute_force(X, y, min_rows, **options)
    assert [(rule.conditions, rule.label) for rule in carm.rules_] == expected
    for row, predicted in zip(X, carm.predict(X), strict=True):
        facts = {f"x{column} = {value}" for column, value in enumerate(row)}
        assert predicted == next(label for needs, label in expected if facts >= set(needs))


def test_numbers_are_binned_into_equal_counts():
    X = np.array([1, 2, 4, 8, 16, 32, 64, 128, np.nan, np.nan])[:, None]
    carm = CARMClassifier().fit(X, list("aabbccddee"))
    assert [rule.conditions for rule in carm.rules_] == [
        ("x0 <= 3",),
        ("3 < x0 <= 12",),
        ("12 < x0 <= 48",),
        ("x0 > 48",),
        (),
    ]
    assert carm.predict([[-9], [3], [3.1], [1e9], [np.nan]]).tolist() == list("aabde")


@pytest.mark.parametrize("values", [[0, 1, 2], [1, np.nextafter(1, 2), 1e308], [5, -1, -2]])
def test_a_rare_value_among_few_gets_its_own_bin(values):
    X, y = np.repeat(values, [96, 2, 2])[:, None], np.repeat([0, 1, 2], [96, 2, 2])
    assert CARMClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cell", [7.0, np.nan, "same"])
def test_a_table_with_nothing_to_tell_gets_the_default_rule(cell):
    carm = CARMClassifier().fit([[cell]] * 4, list("abbb"))
    assert carm.export_text() == "otherwise b (support 0.75, confidence 0.75)"


def test_a_frame_can_mix_its_types():
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["x", "y", None, "y"]),
            "count": pd.array([1, None, 3, 4], dtype="Int64"),
            "flag": [True, False, False, True],
            "day": pd.to_datetime(["2020-01-01", None, "2020-01-02", "2020-01-01"]),
        }
    )
    assert CARMClassifier().fit(frame, list("abcd")).predict(frame).tolist() == list("abcd")


def test_numbers_declared_as_categories_are_not_binned():
    codes = [10, 20, 30, 40, 50, 60]
    carm = CARMClassifier().fit(pd.DataFrame({"zip": pd.Categorical(codes)}), list("ababab"))
    assert carm.rules_[0].conditions == ("zip = 10",)
    assert carm.predict(pd.DataFrame({"zip": codes})).tolist() == list("ababab")
    assert carm.predict(pd.DataFrame({"zip": [10, None, 30]})).tolist() == list("aba")


def test_a_category_is_met_as_an_int_or_a_float():
    carm = CARMClassifier().fit([[2], [4], ["more"]], list("abc"))
    assert carm.predict(np.array([[2.0], [4.0]])).tolist() == ["a", "b"]


def test_decimals_are_numbers():
    carm = CARMClassifier().fit([[Decimal("1.5")], [Decimal("2.5")]], list("ab"))
    assert carm.predict([[Decimal("1.6")], [Decimal("2.4")]]).tolist() == ["a", "b"]


def test_rules_show_every_digit_of_a_long_cut():
    carm = CARMClassifier().fit(1_700_000_000_000 + np.array([[0], [2], [3]]), list("abc"))
    assert carm.rules_[1].conditions == ("1700000000001 < x0 <= 1700000000002.5",)


def test_a_wide_table_stops_at_the_limit():
    X = np.random.default_rng(0).normal(size=(200, 3000))
    with pytest.warns(UserWarning, match="2 conditions.*max_candidates=1,000,000"):
        carm = CARMClassifier().fit(X, X[:, 1234] > np.median(X[:, 1234]))
    assert "x1234" in carm.rules_[0].conditions[0]
    with pytest.raises(ValueError, match="Select fewer columns"):
        carm.fit(sparse.eye(10_000), np.arange(10_000) % 2)


def test_bad_cells_are_placed():
    carm = CARMClassifier().fit([[1, "a"], [2, "b"]], [0, 1])
    with pytest.raises(ValueError, match=r"X\[1, 0\] is 'two'.*numbers"):
        carm.predict([[1, "a"], ["two", "b"]])
    with pytest.raises(ValueError, match=r"X\[0, 0\] is infinity"):
        carm.predict([[np.inf, "a"]])


def test_nursery_is_40_points_above_the_majority_class(data):
    X, y = uci.read("nursery")
    test = np.random.default_rng(0).random(len(y)) < 0.3
    majority = max(Counter(y[test]).values()) / test.sum()
    assert CARMClassifier().fit(X[~test], y[~test]).score(X[test], y[test]) > majority + 0.4
