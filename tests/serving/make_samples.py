"""Writes the samples of the current file format, each with its answers.

Run it once, as that format is released: `python -m tests.serving.make_samples`.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hitopk
from hitopk.serving._format import VERSION
from tests.tables import INPUTS, KINDS, shop
from tests.texts import noisy_texts
from tests.toy_encoder import examples, write_static

BLANK = dict.fromkeys(INPUTS)


def samples():
    """Yield each sample's name, what it is compiled from, and rows to ask it about."""
    rows = [*shop(3, seed=1)[0], BLANK | {"title": "CAFE\u0301", "brand": "acme", "price": 1e6}]
    yield "table", hitopk.TextClassifier(inputs=INPUTS).fit(*shop()), rows

    with TemporaryDirectory() as folder:
        write_static(Path(folder, "topics"))
        fitted = hitopk.TextClassifier(encoder=Path(folder, "topics")).fit(*examples(10))
    yield "static", fitted, ["MD", "two Pippins, 护士", "?"]

    pruned = hitopk.TextClassifier().fit(*noisy_texts(1600))
    yield "pruned", pruned, noisy_texts(3, seed=1)[0]

    texts, y = noisy_texts(1200)
    index = {"staff nurse": y[0], "either": set(y[1:3])}
    coding = hitopk.TextClassifier(precision=0.5, min_depth=1).fit(texts, y, index=index)
    yield "coding", coding, ["Staff Nurse", "either", "qqq zzz", *noisy_texts(8, seed=1)[0]]

    rng, classes = np.random.default_rng(0), list(KINDS)
    decoder = hitopk.Decoder(hitopk.Taxonomy.from_paths(classes), classes=classes)
    scores = (rng.normal(size=(400, 4)) + np.tile(np.eye(4), (100, 1))).round(2)
    yield (
        "calibrator",
        hitopk.Calibrator(decoder, 2).fit(scores, classes * 100),
        scores[:3].tolist(),
    )


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"v{VERSION}")
    folder.mkdir(exist_ok=True)
    for name, fitted, rows in samples():
        model = hitopk.compile(fitted, metadata={"note": "kept for good"})
        model.save(folder / f"{name}.safetensors")
        top = fitted.predict_topk(rows, 3)
        answers = {
            key: getattr(top, key).tolist() for key in ("labels", "rewards", "expected_loss")
        }
        if name == "coding":
            answers["decisions"] = model.decide(rows).to_dict()
        (folder / f"{name}.json").write_text(json.dumps({"rows": rows} | answers) + "\n")
