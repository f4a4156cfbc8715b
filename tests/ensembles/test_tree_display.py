import sys
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from hitopk import BinaryTreeClassifier


def balanced(labels, **options):
    X = np.arange(3.0 * len(labels))[:, None]
    return BinaryTreeClassifier(split="balanced", **options).fit(X, np.repeat(labels, 3))


def test_text_can_stop_at_a_depth_and_abridges_long_groups():
    assert balanced(range(20), bagging=3).export_text(max_depth=1).splitlines() == [
        "3 classifiers (0, 1, 2, 3, 4, 5, 6, and 3 more) (10, 11, 12, 13, 14, 15, 16, and 3 more) "
        "[60 rows]",
        "├── 3 classifiers ... (0, 1, 2, 3, 4) (5, 6, 7, 8, 9) [30 rows]",
        "└── 3 classifiers ... (10, 11, 12, 13, 14) (15, 16, 17, 18, 19) [30 rows]",
    ]


def test_a_leaf_of_frequencies_lists_its_commonest_class_first():
    tree = BinaryTreeClassifier().fit(np.ones((6, 1)), list("abbbcc"))
    assert tree.export_text() == "Frequencies (b, c, a) [6 rows]"


@pytest.mark.parametrize("size", [(10, 5), (4, 2)])
def test_the_picture_has_a_box_for_each_node_and_none_overlap(size):
    labels = [r"$\no$", *"bcdefg"]
    figure = Figure(size)
    ax = figure.subplots()

    assert balanced(labels).plot(ax=ax) is ax

    FigureCanvasAgg(figure).draw()
    texts = [text.get_text() for text in ax.texts]
    assert sum(text.startswith("Classifier") for text in texts) == 6
    assert [text for text in texts if text in labels] == labels
    assert len(ax.lines) == 12
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_drawing_without_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ModuleNotFoundError, match=r"matplotlib.*'plot' extra"):
        balanced(list("abc")).plot()
