"""The peer to beat: MiniLM fine-tuned with a linear head, on the same rows, names included."""

import time

import numpy as np
import pytest

import hitopk
from benches.data import labelled_texts
from benches.encoder import NAME
from benches.harness import SMOKE, kept
from benches.text_models import K, loss, plain
from hitopk._training.names import name_rows

EPOCHS, BATCH = {"products": 4, "job-titles": 3}, 32


def fine_tune(texts, codes, epochs):
    """Return a function from texts to logits. It trains by AdamW, in mixed precision."""
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    body = pytest.importorskip("sentence_transformers").SentenceTransformer(NAME)
    head = torch.nn.Linear(384, codes.max() + 1)

    def logits(batch):
        tokens = body.tokenizer(list(batch), padding=True, truncation=True, return_tensors="pt")
        return head(body(dict(tokens))["sentence_embedding"] * 10)

    rates, steps = [1e-4, 3e-3], epochs * -(-len(texts) // BATCH)
    optimizer = torch.optim.AdamW(
        [{"params": each.parameters()} for each in (body, head)], fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, rates, steps, pct_start=0.1, anneal_strategy="linear"
    )
    rng, lengths = np.random.default_rng(0), np.array([len(text) for text in texts])
    body.train()
    for _ in range(epochs):
        # Texts of about one length share a batch, so that little of it is padding.
        order = np.argsort(lengths * rng.uniform(0.8, 1.2, len(texts)))
        for start in rng.permutation(range(0, len(texts), BATCH)):
            rows = order[start : start + BATCH]
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.bfloat16):
                surprise = torch.nn.functional.cross_entropy(
                    logits(texts[rows]), torch.tensor(codes[rows])
                )
            surprise.backward()
            optimizer.step()
            schedule.step()
    body.eval()
    return torch.inference_mode()(lambda batch: logits(batch).numpy())


def trial(folder, name):
    """Return the loss of the plain top-5 and of K-H, and the fit's minutes of CPU."""

    def run():
        train, y_train, test, y = labelled_texts(name)
        taxonomy = hitopk.Taxonomy.from_paths(sorted(set(y_train)))
        decoder = hitopk.Decoder(taxonomy, classes=sorted(taxonomy.classes))
        names, labels, _ = name_rows(taxonomy, y_train, None)
        codes = np.searchsorted(np.array(decoder.classes, object), [*y_train, *labels])
        start = time.process_time()
        logits = fine_tune(np.array([*train, *names], object), codes, EPOCHS[name])
        minutes = (time.process_time() - start) / 60
        scores = np.vstack([logits(test[at : at + 64]) for at in range(0, len(test), 64)])
        tops = plain(scores, decoder), decoder.topk(scores, K, logits=True)
        return *(loss(y, top, decoder) for top in tops), minutes

    return kept(folder / name, run)


@pytest.mark.skipif(SMOKE, reason="it needs the real encoder")
@pytest.mark.parametrize("name", EPOCHS)
def bench_loss(report, folder, name):
    by_plain, by_kh, minutes = trial(folder, name)
    report(
        {"fine-tuned MiniLM": name, "plain top-5": f"{by_plain:.4f}", "K-H": f"{by_kh:.4f}"}
        | {"fit, CPU minutes": f"{minutes:.0f}"}
    )
