"""The benchmarks' data and tables. `python -m benches --smoke` runs the benchmarks themselves."""

import pytest

import benches.data
from benches.data import TEXT_SETS, labelled_texts
from benches.harness import markdown
from benches.made_up import write_data


@pytest.mark.parametrize(
    ("name", "rows", "classes", "depth"),
    [
        ("job-titles", 52_485, 867, 4),
        ("naics", 20_373, 1010, 5),
        ("products", 5836, 316, 3),
        ("customs", 5613, 1229, 3),
        ("clinc150", 19_500, 150, 2),
        ("vacancies", 30_216, 1552, 5),
        ("shop-offers", 16_050, 284, 3),
    ],
)
def test_the_text_sets_have_their_published_sizes(data, name, rows, classes, depth):
    train, y_train, test, y_test = labelled_texts(name)
    assert len(train) + len(test) == rows
    assert 0.18 < len(test) / rows < 0.24
    assert len({*y_train, *y_test}) == classes
    assert {label.count(" > ") for label in y_train} == {depth - 1}


def test_a_job_title_is_on_one_side_of_the_split(data):
    train, _, test, _ = labelled_texts("job-titles")
    assert len(test) == 10_456
    assert not {*map(str.lower, train)} & {*map(str.lower, test)}


def test_each_text_set_has_a_made_up_twin(tmp_path, monkeypatch):
    write_data(tmp_path)
    monkeypatch.setattr(benches.data, "DATA", tmp_path)
    for name in TEXT_SETS:
        _, y_train, _, y_test = labelled_texts(name)
        assert {*y_train} >= {*y_test} > set()


def test_numbers_are_aligned_to_the_right():
    rows = [{"tree": "20x5", "time": "1.5×"}, {"tree": "google", "time": -2}]
    assert markdown(rows) == "| tree | time |\n|---|--:|\n| 20x5 | 1.5× |\n| google | -2 |"
