from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from hitopk import Calibrator, Decoder, Taxonomy

CLASSES = np.array([f"t{i // 4} > c{i}" for i in range(12)])
SCORES = np.random.default_rng(0).normal(size=(300, 12)).round(3)
Y = CLASSES[(SCORES + np.random.default_rng(1).gumbel(size=SCORES.shape)).argmax(axis=1)]
DECODE = "decode new.npy --taxonomy classes.txt --classes classes.txt -k 2 --held-out"


@pytest.fixture(autouse=True)
def files(run):
    Path("classes.txt").write_text("\n".join(CLASSES))
    Path("labels.txt").write_text("\r\n".join(Y).upper())
    np.save("held.npy", SCORES)
    np.save("new.npy", SCORES[:9])
    sparse.save_npz("held.npz", sparse.csr_array(np.where(SCORES, SCORES, 1e-300)))
    pd.DataFrame(SCORES[:9], columns=CLASSES).to_csv("new.csv", index=False)
    table = pd.DataFrame(SCORES[:, ::-1], columns=CLASSES[::-1]).assign(Label=Y, truth=Y)
    table.to_csv("held.csv", index=False)


@pytest.mark.parametrize(
    "command",
    [
        f"{DECODE} held.npy --held-out-labels labels.txt",
        f"{DECODE} held.npz --held-out-labels held.csv --label truth",
        f"{DECODE} held.csv",
        "decode new.csv --taxonomy classes.txt -k 2 --held-out held.csv --label truth",
    ],
)
def test_the_command_gives_the_calibrators_picks(run, command):
    calibrator = Calibrator(Decoder(Taxonomy.from_paths(CLASSES), classes=CLASSES), 2)
    top = calibrator.fit(SCORES, Y).predict_topk(SCORES[:9], 2)

    result = run(command)

    assert [[row["pick_1"], row["pick_2"]] for row in result.rows] == top.labels.tolist()
    losses = [float(row["expected_loss"]) for row in result.rows]
    assert losses == pytest.approx(top.expected_loss, rel=1e-4)
    assert "on 300 rows: a loss of" in result.err


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (Y[1:], "has 299 labels, and held.npy has 300 rows"),
        ([*Y[1:], "5"], "line 300: '5' is not in the taxonomy"),
        (None, "--held-out-labels"),
    ],
)
def test_labels_that_do_not_fit_are_named_and_nothing_is_written(run, labels, message):
    Path("labels.txt").write_text("" if labels is None else "\n".join(labels))

    result = run(
        f"{DECODE} held.npy -o out.csv" + " --held-out-labels labels.txt" * (labels is not None)
    )

    assert (result.status, message in result.err, Path("out.csv").exists()) == (1, True, False)


def test_a_bad_held_out_score_is_named_by_its_row(run):
    np.save("held.npy", np.where(np.arange(300)[:, None] == 6, np.nan, SCORES))

    assert (
        "held.npy, row 7: the score" in run(f"{DECODE} held.npy --held-out-labels labels.txt").err
    )


def test_a_label_under_a_known_branch_is_a_new_class_and_is_reported(run):
    Path("labels.txt").write_text("\n".join([*Y[:-1], "t0 > new"]))

    result = run(f"{DECODE} held.npy --held-out-labels labels.txt")

    assert (len(result.rows), "'t0 > new' (line 300)" in result.err) == (9, True)
