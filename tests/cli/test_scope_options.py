"""Scopes, sure nodes, flags and explanations in `predict` and `decode`."""

from pathlib import Path

import pytest

import hitopk

CLASSES = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan", "Herb; dried > Sage"]


@pytest.fixture
def decode(run):
    Path("classes.txt").write_text("\n".join(CLASSES))

    def decode(options, *cells):
        lines = [",".join(["scope", *CLASSES]), *(f'"{x}",0.5,0.25,0.125,0.125' for x in cells)]
        Path("scores.csv").write_text("\n".join(lines))
        return run(f"decode scores.csv --taxonomy classes.txt --costs 10,2 -k 2 {options}")

    return decode


@pytest.fixture
def model(run):
    fitted = hitopk.TextClassifier(hitopk.Taxonomy.from_paths(CLASSES)).fit([], [])
    hitopk.compile(fitted).save("model")
    return hitopk.load("model")


def test_a_column_gives_each_row_its_scope(decode):
    cells = [
        "Fruit",
        "",
        "Nut | Fruit > Pear",
        "Fruit",
        "Herb; dried",
        "Nut;Fruit>Pear",
        '[""Nut""]',
    ]
    rows = decode("--within-column scope", *cells).rows
    assert [(row["probability_1"], row["pick_2"]) for row in rows] == [
        ("0.666667", "Fruit > Pear"),
        ("0.5", "Nut > Pecan"),
        ("0.666667", "Nut > Pecan"),
        ("0.666667", "Fruit > Pear"),
        ("1.0", ""),
        ("0.666667", "Nut > Pecan"),
        ("1.0", ""),
    ]


def test_exclusions_add_up_and_may_leave_nothing(decode):
    options = "--within Fruit --exclude Fruit>Apple --exclude-column scope"
    rows = decode(options, "", "Fruit > Pear").rows
    assert [(x["pick_1"], x["expected_loss"]) for x in rows] == [("Fruit > Pear", "0.0"), ("", "")]


def test_the_sure_node_is_a_column(decode):
    rows = decode("--confidence 0.7 --within-column scope", "", "Nut", "Nut|Herb; dried").rows
    found = [(row["sure"], row["sure_probability"], row["sure_depth"]) for row in rows]
    assert found == [("Fruit", "0.75", "1"), ("Nut > Pecan", "1.0", "2"), ("", "", "0")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--within-column scope", "column 'scope', line 3: 'Fruits' is not in the taxonomy"),
        ("--exclude-column scope", "line 2: 'Nut' is a branch and not a class"),
        ("--within Frut", "--within: 'Frut' is not in the taxonomy"),
        ("--within Fruit,Nut", "several labels. Repeat --within for each."),
        ("--within-column branch", "has no column 'branch'"),
        ("--within-column scop", "has no column 'scop'. Did you mean 'scope'?"),
        ("--within Nut --within-column scope", "pass only one"),
        ("--confidence 90", "--confidence is 90"),
    ],
)
def test_a_wrong_scope_is_named(decode, options, message):
    result = decode(options, "Nut", "Fruits")
    assert (result.status, result.out) == (1, "")
    assert message in " ".join(result.err.split())


@pytest.mark.parametrize("costs", ["", "--costs 1,1"])
def test_predict_flags_a_row_that_the_model_knows_nothing_in(run, model, costs):
    assert "line 2: the model knows nothing" in run(f"predict model {costs}", "pear\nωω\n").err
    result = run(f"predict model --flag --confidence 0.01 {costs}", "pear\nωω\n")
    found = [(row["sure"], row["no_features"]) for row in result.rows]
    assert (found, result.err) == ([("Fruit > Pear", "0"), ("", "1")], "")


def test_predict_takes_scopes_and_explains(run, model):
    table = "text,branch\nripe pear,Fruit\nripe pear,Nut\n"
    first, second = run("predict model -k 2 --within-column branch --explain", table).rows
    why = model.explain("ripe pear", "Fruit > Pear", within="Fruit").levels[1]
    assert first["why_1"].startswith(
        f"Fruit (100%, reward 0.5) > Pear ({why.probability:.0%}, reward"
    )
    assert "'pear'" in first["why_1"]
    assert first["why_2"].startswith("Fruit (100%, covered) > Apple")
    assert (second["pick_1"], second["why_2"]) == ("Nut > Pecan", "")
    assert "drop --method" in run("predict model --explain --method k_only", table).err
