import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from hitopk import Decoder, Taxonomy

PATHS = [(a, b) for a in range(6) for b in range(3 + 7 * a)]
WIDE = Decoder(Taxonomy.from_paths(PATHS), classes=PATHS)
ROWS = np.random.default_rng(0).dirichlet(np.full(len(PATHS), 0.1), 2001)


def assert_same(ours, theirs):
    for field in ("indices", "labels", "probabilities", "rewards", "expected_loss"):
        assert_array_equal(getattr(ours, field), getattr(theirs, field), strict=True)


def read_only(rows, _):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


def mapped(rows, folder):
    np.save(folder / "rows.npy", rows)
    return np.load(folder / "rows.npy", mmap_mode="r")


def packed_field(rows, _):
    records = np.zeros(rows.shape, [("p", rows.dtype), ("flag", "u1")])
    records["p"] = rows
    return records["p"]


IN_PLACE = {
    "C order": lambda rows, _: rows,
    "Fortran order": lambda rows, _: np.asfortranarray(rows),
    "strided": lambda rows, _: rows.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda rows, _: rows[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "memory-mapped": mapped,
    "CSR": lambda rows, _: sparse.csr_array(rows),
}
CONVERTED = {
    "packed field": packed_field,
    "unaligned": lambda rows, _: np.frombuffer(b"." + rows.tobytes(), rows.dtype, offset=1).reshape(
        rows.shape
    ),
    "byte-swapped": lambda rows, _: rows.astype(rows.dtype.newbyteorder()),
    "COO": lambda rows, _: sparse.coo_matrix(rows),
    "frame": lambda rows, _: pd.DataFrame(rows, columns=WIDE.classes).iloc[:, ::-1],
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", IN_PLACE | CONVERTED)
def test_every_form_gives_the_same_bits(form, dtype, tmp_path):
    rows = ROWS[:21].astype(dtype)
    assert_same(WIDE.topk((IN_PLACE | CONVERTED)[form](rows, tmp_path), 5), WIDE.topk(rows, 5))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", IN_PLACE)
def test_arrays_are_read_without_a_copy(form, dtype, tmp_path):
    rows = ROWS.astype(dtype)
    given = IN_PLACE[form](rows, tmp_path)
    tracemalloc.start()
    WIDE.topk(given, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < rows.nbytes / 4


def test_lists_halves_and_integers_are_converted():
    rows = ROWS[:4]
    assert_same(WIDE.topk(rows.tolist(), 3), WIDE.topk(rows, 3))
    half = rows.astype(np.float16)
    assert_same(WIDE.topk(half, 3), WIDE.topk(half.astype(np.float32), 3))
    votes = (rows * 100).astype(int)
    assert_same(WIDE.topk(votes, 3), WIDE.topk(votes.astype(float), 3))


def test_torch_tensors():
    torch = pytest.importorskip("torch", reason="torch is installed only for the benchmarks")
    tensor = torch.tensor(ROWS[:4], dtype=torch.float32, requires_grad=True)
    assert_same(WIDE.topk(tensor, 3), WIDE.topk(ROWS[:4].astype(np.float32), 3))
    assert_same(WIDE.topk(tensor.bfloat16(), 3), WIDE.topk(tensor.bfloat16().float(), 3))


def test_one_row_has_no_row_axis():
    row = ROWS[0]
    series = pd.Series(row, WIDE.classes).iloc[::-1]
    for given in (list(row), series, sparse.csr_array(row)):
        assert_same(WIDE.topk(given, 4), WIDE.topk(row, 4))
        assert WIDE.rewards(given).shape == row.shape
    assert WIDE.topk(row, 4).labels.shape == (4,)
    assert np.isscalar(WIDE.topk(row, 4).expected_loss)


def test_zero_rows_give_empty_results():
    for empty in (ROWS[:0], [], sparse.csr_array(ROWS[:0])):
        top = WIDE.topk(empty, 3)
        assert (top.labels.shape, top.expected_loss.shape) == ((0, 3), (0,))
        assert WIDE.node_proba(empty).shape == (0, len(WIDE.nodes))


def test_a_large_k_returns_every_class(decoder):
    assert sorted(decoder.topk([0.2] * 5, 10**30).indices) == [0, 1, 2, 3, 4]


def test_repeated_sparse_entries_add_up(decoder):
    matrix = sparse.csr_array(([0.25, 0.25, 0.5], [3, 0, 3], [0, 3]), shape=(1, 5))
    assert_same(decoder.topk(matrix, 3), decoder.topk([[0.25, 0, 0, 0.75, 0]], 3))


def test_negative_zero_is_zero():
    rows = np.where(ROWS[:9] < 1e-3, 0.0, ROWS[:9])
    assert_same(WIDE.topk(np.where(rows == 0, -0.0, rows), 60), WIDE.topk(rows, 60))


def test_series_are_matched_by_name_whatever_the_names():
    classes = ["columns", "detach", "tocsr"]
    decoder = Decoder(Taxonomy.from_paths(classes), classes=classes)
    series = pd.Series({"tocsr": 0.7, "detach": 0.2, "columns": 0.1})
    for given in (series, [series], pd.DataFrame([series])):
        assert decoder.topk(given, 1).labels.item() == "tocsr"


def test_integer_labels_match_a_frames_text_columns():
    decoder = Decoder(Taxonomy.from_paths({7: "A > x", 9: "B"}), classes=np.array([7, 9]))
    labels = decoder.topk(pd.DataFrame({"9": [0.9], "7": [0.1]}), 1).labels
    assert_array_equal(labels, np.array([[9]]), strict=True)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("value", "rule"),
    [(np.nan, "nan, .* finite"), (np.inf, "inf, .* finite"), (-2.5, "-2.5, .* logits=True")],
)
def test_a_bad_probability_is_named(value, rule, form):
    rows = ROWS.copy()
    rows[[812, 1990], 3] = value
    with pytest.raises(ValueError, match=rf"proba\[812, 3\] \(class '1 > 0'\) is {rule}"):
        WIDE.topk(form(rows), 5, threads=4)
    assert_same(WIDE.topk(form(ROWS[:3]), 5), WIDE.topk(ROWS[:3], 5))


def bad_index():
    matrix = sparse.csr_array(np.eye(5))
    matrix.indices[2] = 5
    return matrix


EVEN = [0.2] * 5


@pytest.mark.parametrize(
    ("proba", "options", "error", "message"),
    [
        ([0.5, 0.5], {}, ValueError, "2 columns, and the decoder has 5 classes"),
        ([EVEN, [0.5]], {}, ValueError, "row 1 of proba has 1 values"),
        ([[EVEN]], {}, ValueError, r"shape \(1, 1, 5\)"),
        (list("abcde"), {}, TypeError, "real numbers"),
        (np.ones(5, complex), {}, TypeError, "real numbers"),
        (None, {}, TypeError, "not a NoneType"),
        ([0.2, None, 0, 0, 0], {}, TypeError, r"proba\[1\] is None"),
        (np.ma.masked_equal([1, 2, 3, 4, 5.0], 3), {}, ValueError, r"proba\[2\] is masked"),
        (np.full(5, 3e38, np.float32), {}, ValueError, "row 0 overflows"),
        (pd.DataFrame([EVEN]), {}, ValueError, "no column named 'RS > CS'"),
        (bad_index(), {}, ValueError, "row 2 of the sparse matrix"),
        ([EVEN, [-np.inf] * 5], {"logits": True}, ValueError, "every logit in row 1"),
        ([0, np.inf, 0, 0, 0], {"logits": True}, ValueError, r"proba\[1\] \(class 'RS > EE'\)"),
        ([0, np.nan, 0, 0, 0], {"logits": True}, ValueError, "a logit must be finite or -inf"),
        (sparse.csr_array([EVEN]), {"logits": True}, ValueError, "sparse logits"),
        (EVEN, {"logits": 1}, TypeError, "logits must be True or False"),
        (EVEN, {"k": 0}, ValueError, "k must be at least 1"),
        (EVEN, {"k": 2.0}, TypeError, "k must be an int"),
        (EVEN, {"k": True}, TypeError, "k must be an int"),
        (EVEN, {"threads": -1}, ValueError, "threads must be at least 1"),
        (EVEN, {"method": "best"}, ValueError, "method must be one of"),
        (EVEN, {"min_reward": np.nan}, ValueError, "min_reward is nan"),
    ],
)
def test_bad_input_is_explained(decoder, proba, options, error, message):
    with pytest.raises(error, match=message):
        decoder.topk(proba, **{"k": 2} | options)
