import difflib
import random
import string

import pytest

from hitopk import Taxonomy


@pytest.fixture(scope="module")
def large():
    """100,000 paths that differ in little."""
    return Taxonomy.from_paths(
        f"Department {i // 2000} > Group {i // 40 % 50} > Article number {i}" for i in range(10**5)
    )


@pytest.fixture
def compared(monkeypatch):
    """The product of the lengths of each pair of names that difflib is given."""
    sizes, given = [], difflib.get_close_matches

    def spy(word, names, **options):
        sizes.extend(len(word) * len(name) for name in names)
        return given(word, names, **options)

    monkeypatch.setattr(difflib, "get_close_matches", spy)
    return sizes


@pytest.mark.parametrize("place", [0, 5, 17, 30, 40])
def test_a_typo_is_found_among_many_classes_by_comparing_few(large, compared, place):
    label = large.classes[76_543]
    with pytest.raises(ValueError, match=f"Did you mean '{label}'"):
        large.path(f"{label[:place]}#{label[place + 1 :]}")
    assert 0 < len(compared) < 50


def test_hints_agree_with_a_search_of_every_label():
    rng = random.Random(0)
    labels = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(6, 30))) for _ in range(2000)
    ]
    taxonomy = Taxonomy.from_paths(labels)
    for label in labels[:40]:
        at = rng.randrange(len(label))
        typo = label[:at] + rng.choice(["", "X", f"X{label[at]}"]) + label[at + 1 :]
        (best,) = difflib.get_close_matches(typo, labels, n=1, cutoff=0.8)
        with pytest.raises(ValueError, match=f"Did you mean '{best}'"):
            taxonomy.path(typo)


def test_a_very_long_label_costs_no_more_and_is_not_quoted_whole(compared):
    taxonomy = Taxonomy.from_paths(["ab" * 10**5 + str(i) for i in range(100)])
    with pytest.raises(
        ValueError, match=r"not in the taxonomy. Did you mean 'abab.*ab77'"
    ) as error:
        taxonomy.path("A" + taxonomy.classes[77][1:])
    assert len(str(error.value)) < 500
    assert 0 < sum(compared) < 200_000


def test_nothing_is_suggested_where_nothing_is_close(large):
    for label in ("", "zebra", 7):
        with pytest.raises(ValueError, match=r"not in the taxonomy\.$"):
            large.path(label)
